"""The samples that wait while their hum is fitted."""

from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from io import BufferedRandom
from typing import Any, NamedTuple

import numpy as np

from bayesden.arrays import Block
from bayesden.errors import BayesdenError

# Holds a stretch of 96 kHz stereo. Beyond it, memory would grow with the rate and the channels.
_MOST_BYTES = 16 << 20


class _Stored(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class Backlog:
    """A queue of pieces of one size, but for the last. What memory may not hold goes to a file."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup
        self._pieces: deque[Block | _Stored] = deque()
        self._held = 0
        self._free: list[int] = []
        self._end = 0

    def __iter__(self) -> Iterator[Block]:
        return (self._load(each) if isinstance(each, _Stored) else each for each in self._pieces)

    def append(self, piece: Block) -> None:
        # Once the file is needed it takes every piece, which leaves the memory to the prior.
        if self._end or self._held + piece.nbytes > _MOST_BYTES:
            self._pieces.append(self._store(piece))
        else:
            self._pieces.append(piece)
            self._held += piece.nbytes

    def pop(self) -> Block:
        """The oldest piece."""
        piece = self._pieces.popleft()
        if isinstance(piece, _Stored):
            self._free.append(piece.offset)
            return self._load(piece)
        self._held -= piece.nbytes
        return piece

    @cached_property
    def _file(self) -> BufferedRandom:
        from bayesden.scratch import scratch_file

        return scratch_file(self._cleanup)

    def _store(self, piece: Block) -> _Stored:
        offset = self._free.pop() if self._free else self._end
        self._end = max(self._end, offset + piece.nbytes)
        try:
            self._file.seek(offset)
            self._file.write(np.ascontiguousarray(piece).data)
            self._file.flush()
        except OSError as error:
            raise BayesdenError(
                f"cannot keep the input while its hum is fitted: {error.strerror}",
                "set TMPDIR to a folder with more room",
            ) from None
        return _Stored(offset, piece.shape, piece.dtype)

    def _load(self, stored: _Stored) -> Block:
        piece = np.empty(stored.shape, stored.dtype)
        self._file.seek(stored.offset)
        self._file.readinto(piece.data)
        return piece
