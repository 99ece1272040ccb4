"""Zero-phase filters that follow a wanted gain curve, by the Kaiser window method."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp import kaiser
from bayesden.dsp.bins import bin_frequencies, fast_length

# (groups, n), at n ascending frequencies in Hz.
Gain = Callable[[Floats], Floats]

# 0.01 dB, as a share of the gain.
_TOLERANCE = 0.00115
# Ripple this far under a step keeps the stopband below -90 dB where two edges add up.
_LEAST_ATTENUATION_DB = 100.0
# Beyond this the ripple is lost in float32's rounding.
_MOST_ATTENUATION_DB = 150.0
# The ripple has to stay this far under the smallest gain to keep it within the tolerance.
_RIPPLE_MARGIN_DB = 68.0
# Sampling the curve widens each step by a bin; the window's lobe gets the rest of the width.
_LOBE_SHARE = 0.88
# A curve too jagged to follow stops lengthening the filter here, before it costs real time.
_MOST_REFINED_TAPS = 1 << 16
_ACROSS_A_BIN = (np.arange(256) + 0.5) / 256 - 0.5
# A long filter's grid is the largest thing that a stream ever holds, so it is worked in parts.
_POINTS_AT_ONCE = 1 << 16


class ZeroPhaseFilter(NamedTuple):
    """`right` is (groups, margin + 1): the middle tap, then those that are mirrored on its left."""

    right: Floats
    transition: float
    # How far, in dB, its ripple lies under its largest step.
    attenuation: float
    # From this many cycles per sample up, each group has its `flat_gain`, but for that ripple.
    flat_above: float
    flat_gain: Floats

    @property
    def margin(self) -> int:
        return self.right.shape[1] - 1

    def response(self, length: int) -> Floats:
        """The real gain in each bin of a transform of `length` > 2·margin."""
        return 2 * np.fft.rfft(self.right, length).real - self.right[:, :1]


def design_filter(
    gain_at: Gain, rate: float, edges: Sequence[float], transition: float, most_taps: int
) -> ZeroPhaseFilter:
    """A filter within 0.01 dB of `gain_at` wherever it is over `transition` / 2 Hz from an edge."""
    attenuation = _attenuation_for(gain_at, rate, edges, transition)
    lobe = kaiser.lobe_bins(attenuation) / _LOBE_SHARE
    taps = min(lobe * rate / transition, most_taps)
    while True:
        length = fast_length(2 * taps + 4)
        wanted = _sampled(gain_at, rate, length, edges)
        right = _windowed(wanted, kaiser.right_half(int(np.ceil(taps / 2)), attenuation))
        last_change = np.flatnonzero((wanted != wanted[:, -1:]).any(axis=0)).max(initial=0)
        flat_above = last_change / length + lobe / taps / 2
        found = ZeroPhaseFilter(
            right, lobe * rate / taps, attenuation, flat_above, wanted[:, -1].copy()
        )
        if 2 * taps > min(most_taps, _MOST_REFINED_TAPS):
            return found
        frequencies = bin_frequencies(length, rate)
        allowed = np.where(wanted > 0, _TOLERANCE * wanted, 2 * 10 ** (-_LEAST_ATTENUATION_DB / 20))
        missed = (np.abs(found.response(length) - wanted) > allowed).any(axis=0)
        for edge in edges:
            missed &= np.abs(frequencies - edge) > transition / 2
        if not missed.any():
            return found
        taps *= 2


def design_steps(
    gain_at: Gain, rate: float, edges: Sequence[float], transition: float, most_taps: int
) -> ZeroPhaseFilter:
    """The same for a gain that is flat from edge to edge, whose shape a batch designs only once."""
    levels = gain_at(np.add([0, *edges], [*edges, rate / 2]) / 2)
    peak = levels.max() or 1.0
    shape = tuple(map(tuple, (levels / peak).tolist()))
    unit = _steps(shape, rate, tuple(edges), transition, most_taps)
    return unit._replace(right=peak * unit.right, flat_gain=peak * unit.flat_gain)


@lru_cache(1)
def _steps(levels: Any, rate: float, edges: Sequence[float], *limits: Any) -> ZeroPhaseFilter:
    return design_filter(
        lambda at: np.take(levels, np.searchsorted(edges, at), 1), rate, edges, *limits
    )


def _attenuation_for(
    gain_at: Gain, rate: float, edges: Sequence[float], transition: float
) -> float:
    beside_edges = np.add.outer(edges, [-transition / 2, transition / 2]).ravel()
    probes = np.concatenate([bin_frequencies(512, rate), beside_edges.clip(0, rate / 2)])
    gains = gain_at(np.sort(probes))
    passed = gains[gains > 0]
    span = 20 * (np.log10(passed.max()) - np.log10(passed.min())) if passed.size else 0
    return float(np.clip(span + _RIPPLE_MARGIN_DB, _LEAST_ATTENUATION_DB, _MOST_ATTENUATION_DB))


def _sampled(gain_at: Gain, rate: float, length: int, edges: Sequence[float]) -> Floats:
    """The curve on a grid. A bin that holds an edge gets its mean, which centres the transition."""
    frequencies = bin_frequencies(length, rate)
    parts = (
        frequencies[at : at + _POINTS_AT_ONCE] for at in range(0, length // 2 + 1, _POINTS_AT_ONCE)
    )
    wanted = np.concatenate([gain_at(part) for part in parts], axis=1)
    if held := sorted({round(edge * length / rate) for edge in edges} - {0, length // 2}):
        across = gain_at(np.add.outer(held, _ACROSS_A_BIN).ravel() * rate / length)
        wanted[:, held] = across.reshape(len(across), len(held), -1).mean(axis=2)
    return wanted


def _windowed(wanted: Floats, window: Floats) -> Floats:
    right = np.stack([np.fft.irfft(row)[: len(window)] * window for row in wanted])
    # The gain at 0 Hz is made exact, because an offset can be far larger than the signal.
    missing = wanted[:, :1] - (2 * right.sum(axis=1, keepdims=True) - right[:, :1])
    return right + missing * window / (2 * window.sum() - 1)
