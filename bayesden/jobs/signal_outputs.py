"""Running the denoiser into a job's output and residual."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from bayesden.arrays import Block
from bayesden.errors import UsageError
from bayesden.files.formats import AUDIO_FORMATS, format_of
from bayesden.files.outputs import temporary_copy, writing
from bayesden.files.signals import SignalFile
from bayesden.files.sinks import Sink
from bayesden.pipeline import Denoising

if TYPE_CHECKING:
    from bayesden.reports.traces import Trace

# Receives the share of the signal that is done.
Progress = Callable[[float], None]


def output_format(
    file: BinaryIO, path: str, asked: str | None, opened: SignalFile, live: bool
) -> str | None:
    """None is the input's own."""
    format = asked
    if opened.audio and not asked:
        # A batch has chosen the name, and has changed it if the input is lossy.
        format = named if (named := format_of(path)) in AUDIO_FORMATS else None
        format = "wav" if path == "-" and opened.audio.format != "raw" else format
    if file.isatty() and (format or (opened.table and opened.table.format)) != "csv":
        raise UsageError("only text is written to a terminal", "give -o FILE, or a pipe")
    if live and format not in (None, "wav", "rf64", "au", "raw", "csv") and not file.seekable():
        raise UsageError(f"--live cannot wait for --format {format}", "use wav or raw")
    return format


def write_signals(
    denoising: Denoising,
    sinks: Sequence[Sink],
    traces: "Sequence[Trace]" = (),
    progress: Progress | None = None,
) -> None:
    """The sinks are the output's and perhaps the residual's. The traces get input and output."""
    output, with_input = sinks[0], bool(len(sinks) > 1 or traces)
    pairs = _with_progress(denoising, with_input, progress)
    # Floats hold any peak.
    if denoising.recipe.declip and output.ceiling <= 1:
        pairs = _turned_down(pairs, output, with_input)
    for original, clean in pairs:
        output.write(clean)
        for residual in sinks[1:]:
            residual.write(original - output.stored(clean))
        for trace, block in zip(traces, (original, clean), strict=False):
            trace.add(block)


def _with_progress(
    denoising: Denoising, with_input: bool, progress: Progress | None
) -> Iterator[tuple[Block, Block]]:
    total = denoising.signal.stream.frames
    for pair in denoising.pairs(with_input=with_input):
        yield pair
        if progress and total:
            progress(denoising.frames / total)


def _turned_down(
    pairs: Iterable[tuple[Block, Block]], output: Sink, with_input: bool
) -> Iterator[tuple[Block, Block]]:
    """By one gain, just enough for the restored peaks. The input gets it too, for the residual."""
    with ExitStack() as cleanup:
        file, label = temporary_copy("the output", cleanup)
        count, excess = 0, 1.0
        for original, clean in pairs:
            excess = max(excess, float(clean.max()) / output.ceiling, -float(clean.min()))
            with writing(label):
                np.save(file, np.stack([original, clean]) if with_input else clean[None])
            count += 1
        if excess > 1:
            lowered = f"turned down by {20 * math.log10(excess):.2f} dB"
            output.notes.append(f"{lowered}, so that the restored peaks are not clipped again")
        with writing(label):
            file.seek(0)
        for _ in range(count):
            blocks = np.load(file)
            if excess > 1:  # In double precision, no peak is rounded past the ceiling.
                blocks = blocks.astype(float) / excess
            yield blocks[0], blocks[-1]
