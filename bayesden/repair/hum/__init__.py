"""Mains hum: Σ_k Re(a_k·exp(i·k·φ(t))), with one drifting phase φ and slow amplitudes a_k.

Given φ this is the Gaussian linear model on a sinusoid basis. A stream is fitted in overlapping
stretches that lie at fixed places, so its blocks do not change the result.
"""

import math
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from bayesden.arrays import Block, Mask
from bayesden.dsp.gaps import bridge_gaps
from bayesden.dsp.stream import Stream, joined
from bayesden.errors import BayesdenError
from bayesden.repair.hum.backlog import Backlog
from bayesden.repair.hum.cells import Cells
from bayesden.repair.hum.comb import Comb
from bayesden.repair.hum.findings import HumFindings
from bayesden.repair.hum.fit import FITTED, Hum, fit_hum
from bayesden.repair.hum.stretches import Layout, Stretch, stretches

__all__ = ["HumFindings", "remove_hum"]

_MAINS = (50.0, 60.0)
# Where only one of two stretches found hum, it fades over this share of their overlap.
_EDGE_SHARE = 0.05
# In less time than this a sung vowel passes for hum. A user who names the mains knows better.
_LEAST_SECONDS, _LEAST_SECONDS_NAMED = 1.5, 0.2


def remove_hum(stream: Stream, mains: float | None) -> tuple[Stream, HumFindings]:
    """`mains` is in Hz, or None for 50 or 60. Without hum, the samples pass untouched."""
    rate, findings = stream.rate, HumFindings()
    named = _MAINS if mains is None else (mains,)
    cells = Cells.keeping(FITTED * max(named), rate)
    candidates = [f for f in named if rate > 2 * f and Comb.for_mains(f, cells).harmonics(1)]
    if not candidates:
        if mains is not None:
            raise BayesdenError(
                f"hum at {mains:g} Hz needs a sample rate clearly above {2 * mains:g} Hz, "
                f"not {rate:g} Hz: it is at or above Nyquist",
                "check the sample rate, or leave out --hum",
            )
        findings.obstacle = f"the rate of {rate:g} Hz is too low to hold it"
        return stream, findings

    least = _LEAST_SECONDS if mains is None else _LEAST_SECONDS_NAMED

    def cleaned(source: Stream, missing: Mask | None) -> Iterator[Block]:
        # A stream may be read twice, or only in part.
        seen = HumFindings()
        yield from _without_hum(source, missing, cells, candidates, seen)
        vars(findings).update(vars(seen))

    def blocks() -> Iterator[Block]:
        head, rest = stream.peek(math.ceil(least * rate))
        if head.shape[1] < least * rate:
            findings.obstacle = f"that takes {least:g} s of signal"
            return rest.blocks()
        if not stream.gaps:
            return cleaned(rest, None)
        samples = rest.whole()
        missing = np.isnan(samples)
        whole = joined(list(cleaned(Stream.of_array(bridge_gaps(samples), rate), missing)))
        return iter([np.where(missing, samples, whole)])

    return replace(stream, blocks=blocks), findings


def _without_hum(
    stream: Stream, missing: Mask | None, cells: Cells, candidates: list[float], seen: HumFindings
) -> Iterator[Block]:
    layout = Layout.of(cells, stream.channels)
    # The last stretch's hum from its step on, and how many of its samples are still to go out.
    earlier: Hum | None = None
    waiting = 0
    with ExitStack() as cleanup:
        backlog = Backlog(cleanup)
        for stretch in stretches(stream, missing, cells, layout, backlog):
            if hum := _fitted(stretch, candidates, earlier):
                seen.add(hum)
            if waiting:
                _cross_fade(earlier, hum, layout.overlap)
            waiting = stretch.frames - layout.step
            del stretch
            for start in range(0, layout.step + min(waiting, 0), layout.piece):
                piece = _less(backlog.pop(), hum, start)
                yield _less(piece, earlier, start) if start < layout.overlap else piece
            earlier = _from(hum, layout.step) if hum else None
            del hum
        for start in range(0, waiting, layout.piece):
            yield _less(backlog.pop(), earlier, start)


def _fitted(stretch: Stretch, candidates: list[float], earlier: Hum | None) -> Hum | None:
    """Hum that goes on is most likely on the same mains, and the other is then not searched."""
    likely = [mains for mains in candidates if earlier and mains == earlier.mains]
    return fit_hum(stretch, likely) or fit_hum(stretch, [f for f in candidates if f not in likely])


def _from(hum: Hum, start: int) -> Hum:
    return hum._replace(values=hum.values[:, hum.cells.size(start) :].copy())


def _less(piece: Block, hum: Hum | None, start: int) -> Block:
    """The piece, which lies at `start` in the hum, without it."""
    if not hum:
        return piece
    first, frames = hum.cells.size(start), piece.shape[1]
    samples = hum.cells.expand(hum.values[:, first : first + hum.cells.size(frames)])[:, :frames]
    return np.subtract(piece, samples, out=samples)


def _cross_fade(earlier: Hum | None, later: Hum | None, overlap: int) -> None:
    """Over the start of both, in place."""
    for hum, other in ((earlier, later), (later, earlier)):
        if hum:
            place = (hum.cells.times(overlap) / overlap).astype(np.float32)
            inward = place if hum is later else 1 - place
            rise = np.sin(np.pi / 2 * (inward if other else np.minimum(inward / _EDGE_SHARE, 1)))
            hum.values[:, : len(rise)] *= rise**2
