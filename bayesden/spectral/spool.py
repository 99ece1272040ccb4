"""A second pass over a stream that can be read only once."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from bayesden.arrays import Block
from bayesden.errors import BayesdenError
from bayesden.spectral.stream import Stream, segments

_BLOCK_FRAMES = 1 << 16


def replayable(stream: Stream, cleanup: ExitStack) -> Stream:
    """The stream itself, or its copy in a nameless temporary file that `cleanup` closes."""
    if stream.replayable:
        return stream
    frames = 0
    try:
        file = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        for block in segments(stream.blocks(), _BLOCK_FRAMES):
            file.write(np.ascontiguousarray(block).data)
            frames += block.shape[1]
        file.flush()
    except OSError as error:
        raise BayesdenError(
            f"cannot keep the piped input for a second pass: {error.strerror}",
            "set TMPDIR to a folder with more room",
        ) from None

    def blocks() -> Iterator[Block]:
        for start in range(0, frames, _BLOCK_FRAMES):
            block = np.empty((stream.channels, min(_BLOCK_FRAMES, frames - start)), stream.dtype)
            file.seek(start * stream.channels * block.itemsize)
            file.readinto(block.data)
            yield block

    return replace(stream, frames=frames, blocks=blocks, replayable=True)
