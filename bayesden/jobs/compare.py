"""`compare`: how far one signal is from its clean original."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from bayesden.arrays import Block
from bayesden.dsp.frames import unit_scale
from bayesden.dsp.stream import SAME_RATE, Stream, segments
from bayesden.errors import BayesdenError, UsageError
from bayesden.files.signals import SignalFile, open_signal
from bayesden.recipe import Recipe
from bayesden.reports.comparison import Comparison, Scorer, find_lag

# Samples of all channels in which the lag is sought.
_LAG_SAMPLES = 1 << 19
_STEP_FRAMES = 1 << 16


def compare_files(clean_path: str, other_path: str, recipe: Recipe) -> tuple[Comparison, list[str]]:
    """The scores over the frames that both have, and warnings."""
    if clean_path == other_path == "-":
        raise UsageError("standard input can be read only once", "name a file for one of them")
    with (
        open_signal(clean_path, recipe, spool=True) as clean_file,
        open_signal(other_path, recipe, spool=True) as other_file,
    ):
        clean, other = clean_file.signal.stream, _matched(clean_file, other_file)
        clean, other = map(_late, (clean, other), _frames_before_both(clean_file, other_file))
        head = max(_STEP_FRAMES, _LAG_SAMPLES // clean.channels)
        if np.float64 in (clean.dtype, other.dtype):
            clean, other = _in_range(clean, other, clean_file.table is not None)
        lag = find_lag(clean.peek(head)[0], other.peek(head)[0])
        about_mean = not clean_file.audio
        as_they_are, lengths = _score(clean, other, about_mean)
        if not as_they_are.has_samples:
            raise BayesdenError(f"has no value where {clean_file.source.name} has one")
        aligned = None
        if lag:
            aligned = _score(_late(clean, -lag), _late(other, lag), about_mean)[0].overall()

        warnings = clean_file.warnings + other_file.warnings
        if lengths[0] != lengths[1]:
            warnings.append(
                f"the lengths differ, {lengths[0]:,} and {lengths[1]:,} frames; "
                f"the first {min(lengths):,} are compared"
            )
        rate = clean.rate if clean_file.signal.timed else None
        channels = dict(zip(clean_file.signal.names, as_they_are.by_channel(), strict=True))
        return Comparison(as_they_are.overall(), channels, lag, rate, aligned), warnings


def _matched(clean_file: SignalFile, other_file: SignalFile) -> Stream:
    """The other signal, with its channels in the clean one's order."""
    clean, other = clean_file.signal, other_file.signal
    rates, name = (other.stream.rate, clean.stream.rate), clean_file.source.name
    if clean.timed and other.timed and not math.isclose(*rates, rel_tol=SAME_RATE):
        raise BayesdenError(
            f"its rate is {rates[0]:g} Hz, but {name} has {rates[1]:g}", "resample one"
        )
    names = [each.casefold() for each in other.names]
    if other_file.table and all(each.casefold() in names for each in clean.names):
        rows = [names.index(each.casefold()) for each in clean.names]
        return Stream.of_array(other.stream.whole()[rows], other.stream.rate)
    if len(names) != len(clean.names):
        raise BayesdenError(
            f"it has {len(names)} channel(s), but {name} has {len(clean.names)}",
            "choose them with --columns" if other_file.table else "mix one down first",
        )
    return other.stream


def _frames_before_both(*files: SignalFile) -> list[int]:
    """Tables whose times overlap are compared from where both have begun."""
    axes = [file.table.axis for file in files if file.table and file.table.axis]
    if len(axes) == 2 and axes[0].unit == axes[1].unit:
        start = max(axis.values[0] for axis in axes)
        if start < min(axis.values[-1] for axis in axes):
            return [round(np.interp(start, axis.values, axis.frames)) for axis in axes]
    return [0, 0]


def _in_range(clean: Stream, other: Stream, is_table: bool) -> list[Stream]:
    """Both scaled alike, so that their squares neither overflow nor vanish."""
    heads = [s.whole() if is_table else s.peek(_STEP_FRAMES)[0] for s in (clean, other)]
    scale = unit_scale(np.nan_to_num(np.hstack(heads)), linked=not is_table)[:, None]

    def scaled(stream: Stream) -> Stream:
        return replace(stream, blocks=lambda: (block * scale for block in stream.blocks()))

    return [scaled(clean), scaled(other)]


def _late(stream: Stream, frames: int) -> Stream:
    """From `frames` after its start, if that is positive."""

    def blocks() -> Iterator[Block]:
        left = frames
        for block in stream.blocks():
            if left < block.shape[1]:
                yield block[:, left:]
            left = max(0, left - block.shape[1])

    return replace(stream, frames=None, blocks=blocks) if frames > 0 else stream


def _score(clean: Stream, other: Stream, about_mean: bool) -> tuple[Scorer, list[int]]:
    scorer, lengths = Scorer(clean.channels, about_mean), [0, 0]
    pieces = [segments(stream.blocks(), _STEP_FRAMES) for stream in (clean, other)]
    for first, second in zip_longest(*pieces, fillvalue=np.empty((clean.channels, 0))):
        lengths = [lengths[0] + first.shape[1], lengths[1] + second.shape[1]]
        scorer.add(first[:, : second.shape[1]], second[:, : first.shape[1]])
    return scorer, lengths
