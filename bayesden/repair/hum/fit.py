"""The hum in one segment of a signal, if there is any that can be told from the signal itself."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Block
from bayesden.dsp.frames import whole_blocks
from bayesden.dsp.quantiles import quantile
from bayesden.repair.hum.amplitudes import moving_amplitudes
from bayesden.repair.hum.comb import Comb, Segment, folded, phasors
from bayesden.repair.hum.detection import is_hum
from bayesden.repair.hum.track import Track, refine, search

# The phase is followed on this many harmonics. More are then fitted, and more again while two in
# the top third of those hold hum.
_TRACKED, _FITTED = 12, (22, 48, 100)
# Harmonics above Nyquist are sought up to this one. One that folds under this share of the frame
# rate would pass for the baseline, and gets frames this many times as long.
_MOST_FOLDED, _LOWEST_FOLDED, _LONGER = 9, 0.55, 4
# Within this share of the frame rate of Nyquist, a harmonic cannot be told from its mirror image.
_NYQUIST_MARGIN = 0.06
# A harmonic that strays from the comb by this share of the frame rate cannot be rebuilt.
_MOST_STRAY = 0.28
# The comb is tuned to the hum in steps of this share of the frame rate, so that segments share it.
_TUNING_SHARE = 0.0008
# Fewer hops leave too few frames to tell a tone from chance.
LEAST_HOPS = 5
# Any sinusoid leaks up to this share of its amplitude into the harmonics.
_LEAKAGE = 0.01
# Levels are taken from about so many of the hops, and so many of their samples.
_PROBED = 64, 128


class Hum(NamedTuple):
    """What was removed."""

    # The fundamental in Hz, over the frames in which the hum is on.
    frequency: float
    lowest: float
    highest: float
    frames: int
    # Their share of all the frames.
    on: float
    orders: set[int]
    # Its power over the input's, in the channel where that is highest.
    share: float

    @classmethod
    def overall(cls, hums: "list[Hum]") -> "Hum":
        means, lows, highs, frames, ons, orders, shares = zip(*hums, strict=True)
        mean, on, share = np.average([means, ons, shares], axis=1, weights=frames).tolist()
        return cls(mean, min(lows), max(highs), sum(frames), on, set().union(*orders), share)

    def __str__(self) -> str:
        count, level = len(self.orders), 10 * np.log10(self.share)
        return (
            f"{self.frequency:.2f} Hz (from {self.lowest:.2f} to {self.highest:.2f}), "
            f"{count} harmonic{'s' * (count != 1)}, {level:.1f} dB relative to the input"
        )


def subtract_hum(segment: Segment, combs: Sequence[Comb]) -> tuple[Block, Hum | None]:
    """The samples without the hum of whichever of the `combs` shows any."""
    if not (track := _track(segment, combs)):
        return segment.samples, None
    comb, frequencies = track.comb, track.frequencies
    # The very ends of a track are extrapolated.
    low, middle, high = quantile(frequencies, np.array([0.02, 0.5, 0.98])).tolist()
    grain = _TUNING_SHARE * comb.frame_rate
    comb = replace(comb, frequency=grain * round(middle / grain))
    reach = max(1, int(_MOST_STRAY * comb.frame_rate / max(high - middle, middle - low, grain)))
    for most in _FITTED:
        fitted = _up_to(comb, min(most, reach))
        samples, orders = _subtract(segment, fitted, track)
        if len(fitted.orders) < most or sum(order > 2 * most // 3 for order in orders) < 2:
            break
    # Folded harmonics may lie too close for a frame to tell apart, so they go one by one.
    for order in range(len(fitted.orders) + 1, 0 if _is_at_nyquist(comb) else _MOST_FOLDED + 1):
        least = _LOWEST_FOLDED * comb.rate / max(folded(order * comb.frequency, comb.rate), grain)
        hop = comb.hop if least < comb.hop else _LONGER * comb.hop
        if least < hop <= samples.shape[1] / LEAST_HOPS:
            alone = replace(comb, hop=hop, orders=(order,))
            samples, more = _subtract(Segment(samples, segment.missing), alone, track)
            orders += more
    if not orders:
        return segment.samples, None
    before, after = (_probes(each, comb.hop).astype(float) for each in (segment.samples, samples))
    shares = (before - after).var(axis=(1, 2)) / before.var(axis=(1, 2)).clip(np.finfo(float).tiny)
    found = (len(frequencies), track.on.mean(), set(orders), min(shares.max(), 1))
    return samples, Hum(frequencies.mean(), low, high, *found)


def _track(segment: Segment, combs: Sequence[Comb]) -> Track | None:
    candidates = []
    for comb in combs:
        harmonics = _up_to(comb, _TRACKED).analyse(segment)
        _, values, usable, unit = harmonics
        if _is_at_nyquist(comb):
            # There it has no phase to follow, only an amplitude that beats.
            return Track(comb, np.zeros(usable.shape[2]), np.ones(usable.shape[2], bool))
        # A harmonic that seldom rises above the leakage of quiet moments would mislead the track.
        quiet = quantile(np.ptp(_probes(segment.samples, comb.hop), axis=2), 0.1) / 2
        values[quantile(np.abs(values), 0.9) * unit[:, 0] < _LEAKAGE * quiet[:, None]] = 0
        if found := search(harmonics):
            score, channel, rough = found
            candidates.append((score, rough, values[channel], usable[channel, 0]))
    for _, rough, *channel_data in sorted(candidates, key=lambda each: -each[0]):
        if (track := refine(rough, *channel_data)) and is_hum(track, *channel_data):
            return track
    return None


def _subtract(segment: Segment, comb: Comb, track: Track) -> tuple[Block, list[int]]:
    """Also the orders that held hum."""
    _, values, usable, unit = comb.analyse(segment)
    frames, pooling = values.shape[2], comb.pooling
    # Synthesis needs two more frames before, and three after.
    phase, on = track.at(comb.centres(frames + 3, -2))
    offsets = np.gradient(phase)[2:-3] / (2 * np.pi) - comb.frequency / comb.frame_rate
    bins = 2 * np.outer(comb.orders, offsets).astype(np.float32).clip(-_MOST_STRAY, _MOST_STRAY)
    # This undoes what a Hann window loses of a sinusoid that lies so many bins off.
    values = track.demodulate(comb, values * ((1 - bins**2) / np.sinc(bins)))
    amplitudes = moving_amplitudes(values, usable & on[2:-3:pooling], _is_at_nyquist(comb))
    found = amplitudes[..., 0].any(axis=0)
    if not (orders := np.array(comb.orders)[found].tolist()):
        return segment.samples, []
    nearest = (np.arange(-2, frames + 3) + pooling // 2) // pooling
    values = amplitudes[:, found].take(nearest, axis=2, mode="clip") * (on * phasors(orders, phase))
    hum = replace(comb, orders=tuple(orders)).synthesise(values, unit)[
        :, : segment.samples.shape[1]
    ]
    return np.subtract(segment.samples, hum, out=hum), orders


def _up_to(comb: Comb, most: int) -> Comb:
    """With the fundamental, and up to `most` harmonics that lie clear below Nyquist."""
    below = int((comb.rate / 2 - _NYQUIST_MARGIN * comb.frame_rate) / comb.frequency)
    return replace(comb, orders=tuple(range(1, 1 + max(1, min(most, below)))))


def _is_at_nyquist(comb: Comb) -> bool:
    return comb.rate / 2 - folded(comb.frequency, comb.rate) < _NYQUIST_MARGIN * comb.frame_rate


def _probes(samples: Block, hop: int) -> Block:
    """(channels, a few hops, a few of their samples)."""
    hops = whole_blocks(samples, hop)
    return hops[:, :: 1 + hops.shape[1] // _PROBED[0], :: 1 + hop // _PROBED[1]]
