"""Mains hum: Σ_k Re(a_k·exp(i·k·φ(t))), with one drifting phase φ and slow amplitudes a_k.

Given φ this is the Gaussian linear model on a sinusoid basis. A stream is fitted in overlapping
stretches, each on its own, so neither its blocks nor the threads change the result.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from bayesden.arrays import Block
from bayesden.errors import BayesdenError
from bayesden.noise.hum.comb import Comb
from bayesden.noise.hum.fit import Hum, fit_hum
from bayesden.noise.hum.verdict import SHORTEST_SECONDS
from bayesden.spectral.parallel import ordered_map, threads_for
from bayesden.spectral.stream import Stream, segments

_MAINS = (50.0, 60.0)
# Hum that starts too late in one stretch to be believed lies wholly in the next.
_STEP_SECONDS, _OVERLAP_SECONDS = 14.0, SHORTEST_SECONDS + 1
# Where only one of two stretches found hum, it fades over this share of their overlap.
_EDGE_SHARE = 0.05
# In less time than this a sung vowel passes for hum. A user who names the mains knows better.
_LEAST_SECONDS, _LEAST_SECONDS_NAMED = 1.5, 0.2
# At high rates and channel counts the step shrinks toward the overlap, to hold about this many
# samples in a stretch.
_STRETCH_SAMPLES = 1 << 21
_BLOCK_FRAMES = 1 << 16


@dataclass
class HumFindings:
    """What has been removed. It is complete once the stream has been read through."""

    # Why hum could not be looked for.
    obstacle: str = ""
    lowest: float = np.inf
    highest: float = -np.inf
    harmonics: set[int] = field(default_factory=set)
    _frequency_sum: float = 0.0
    _frames: int = 0
    _share_sum: float = 0.0

    @property
    def found(self) -> bool:
        return self._frames > 0

    @property
    def frequency(self) -> float:
        return self._frequency_sum / self._frames if self.found else np.nan

    @property
    def level_db(self) -> float:
        """The hum's power relative to the input's, in the channel where that is highest."""
        return 10 * np.log10(self._share_sum / self._frames) if self.found else -np.inf

    def describe(self) -> str:
        if not self.found:
            return f"not sought, as {self.obstacle}" if self.obstacle else "none found"
        count = len(self.harmonics)
        return (
            f"{self.frequency:.2f} Hz (from {self.lowest:.2f} to {self.highest:.2f}), "
            f"{count} harmonic{'s' * (count != 1)}, {self.level_db:.1f} dB relative to the input"
        )

    def _add(self, hum: Hum, share: float) -> None:
        # The very ends of a track are extrapolated.
        low, high = np.quantile(hum.frequencies, (0.02, 0.98)).tolist()
        self.lowest, self.highest = min(self.lowest, low), max(self.highest, high)
        self.harmonics.update(hum.orders.tolist())
        self._frequency_sum += float(hum.frequencies.sum())
        self._frames += len(hum.frequencies)
        self._share_sum += share * len(hum.frequencies)


def remove_hum(stream: Stream, mains: float | None, threads: int) -> tuple[Stream, HumFindings]:
    """`mains` is in Hz, or None for 50 or 60. Without hum, the samples pass untouched."""
    rate, findings = stream.rate, HumFindings()
    named = _MAINS if mains is None else (mains,)
    candidates = tuple(f for f in named if rate > 2 * f and len(Comb.for_mains(f, rate).orders(1)))
    if not candidates:
        if mains is not None:
            raise BayesdenError(
                f"hum at {mains:g} Hz needs a sample rate clearly above {2 * mains:g} Hz, "
                f"not {rate:g} Hz: it is at or above Nyquist",
                "check the sample rate, or leave out --hum",
            )
        findings.obstacle = f"the rate of {rate:g} Hz is too low to hold it"
        return stream, findings

    step, overlap = round(_STEP_SECONDS * rate), round(_OVERLAP_SECONDS * rate)
    step = min(step, max(overlap, _STRETCH_SAMPLES // stream.channels - overlap))
    least = _LEAST_SECONDS if mains is None else _LEAST_SECONDS_NAMED
    workers = threads_for((step + overlap) * stream.channels, threads)

    def fitted(stretch: Block) -> tuple[Block, Hum | None]:
        if stretch.shape[1] < least * rate:
            findings.obstacle = f"that takes {least:g} s of signal"
            return stretch, None
        return stretch, fit_hum(stretch, rate, candidates)

    def blocks() -> Iterator[Block]:
        seen = HumFindings()
        head, rest = stream.peek(overlap + 1)
        stretches = segments(rest.blocks(), step, overlap) if head.shape[1] > overlap else [head]
        del head, rest
        tail: Block | None = None
        hum_tail: Block | None = None
        for stretch, hum in ordered_map(fitted, stretches, workers, live=not stream.replayable):
            if hum:
                seen._add(hum, _share(hum.samples, stretch))
            removed = hum.samples if hum else None
            if tail is not None and (hum or hum_tail is not None):
                removed = _joined(hum_tail, removed, stretch, overlap)
            # Copies and short blocks, so that no view keeps a whole stretch in memory.
            tail = stretch[:, step:].copy()
            hum_tail = hum.samples[:, step:].copy() if hum else None
            for start in range(0, min(step, stretch.shape[1]), _BLOCK_FRAMES):
                part = slice(start, min(start + _BLOCK_FRAMES, step))
                yield stretch[:, part] - (0 if removed is None else removed[:, part])
            del stretch, hum, removed
        if tail is not None and tail.size:
            yield tail if hum_tail is None else tail - hum_tail
        if seen.found:
            vars(findings).update(vars(seen))

    return replace(stream, blocks=blocks), findings


def _joined(earlier: Block | None, later: Block | None, stretch: Block, overlap: int) -> Block:
    """The stretch's hum, faded in from the earlier stretch's."""
    place = np.linspace(0, 1, overlap, dtype=stretch.dtype)
    if later is None:
        later, place = np.zeros_like(stretch), (place - 1) / _EDGE_SHARE + 1
    elif earlier is None:
        place /= _EDGE_SHARE
    rise = np.sin(np.pi / 2 * place.clip(0, 1)) ** 2
    later[:, :overlap] *= rise
    if earlier is not None:
        later[:, :overlap] += earlier * (1 - rise)
    return later


def _share(hum: Block, stretch: Block) -> float:
    # A few thousand samples, spaced so as not to keep step with the mains, are enough.
    places = np.random.default_rng(0).integers(0, hum.shape[1], 4096)
    shares = [0.0]
    for part, whole in zip(hum[:, places], stretch[:, places].astype(float), strict=True):
        if part.any() and (scale := np.nanmax(np.abs(whole), initial=0)):
            shares.append(np.var(part / scale) / max(np.nanvar(whole / scale), 1e-30))
    return max(*shares, 1e-30)
