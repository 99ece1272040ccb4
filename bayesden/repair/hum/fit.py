"""The hum in one segment of a signal, if there is any that can be told from the signal itself."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Block, Complexes, Floats
from bayesden.dsp.bins import bin_energies
from bayesden.dsp.quantiles import quantile
from bayesden.repair.hum.amplitudes import TINY, moving_amplitudes
from bayesden.repair.hum.comb import LEAKAGE, MARGINS, Comb, Segment, folded, rotations
from bayesden.repair.hum.detection import is_hum
from bayesden.repair.hum.search import search
from bayesden.repair.hum.track import Track, pooled, pooling, refine

# The phase is followed on this many harmonics. More are then fitted, and more again while two in
# the top third of those hold hum.
_TRACKED, _FITTED = 12, (22, 48, 100)
# Harmonics above Nyquist are sought up to this one. A frame tells them from its baseline and from
# each other by these shares of the frame rate. Lower ones get frames this many times as long.
_MOST_FOLDED, _LOWEST_FOLDED, _LEAST_APART, _LONGER = 9, 0.55, 0.9, 4
# Within this share of the frame rate of Nyquist, a harmonic cannot be told from its mirror image.
_NYQUIST_MARGIN = 0.06
# A harmonic that strays from the comb by this share of the frame rate cannot be rebuilt.
_MOST_STRAY = 0.28
# The comb is tuned to the hum in steps of this share of the frame rate, so that segments share it.
_TUNING_SHARE = 0.0008
# Fewer hops leave too few frames to tell a tone from chance.
LEAST_HOPS = 5
# A line's size is what it reaches in all but this share of the frames, and so is a quiet swing.
_RARE_SHARE = 0.1
# Levels are taken from about so many runs of a hop.
_PROBED_HOPS = 64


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


def subtract_hum(segment: Segment, combs: Sequence[Comb], part: slice) -> tuple[Block, Hum | None]:
    """That part of the samples, without the hum of whichever of the `combs` shows any."""
    leads = []
    for comb in combs:
        if _is_at_nyquist(comb):
            # There it has no phase to follow, only an amplitude that beats.
            frames = segment.samples.shape[1] // comb.hop - 1
            on = np.ones(frames, bool)[:: pooling(comb)]
            return _subtract(segment, comb, Track(np.zeros(frames), on), part)
        unfolded = _unfolded(comb, _TRACKED)
        tracked = replace(comb, orders=unfolded) if unfolded else _resolvable(comb, ())[0]
        values, unit = tracked.analyse(segment)
        _drop_leakage(values)
        if found := search(tracked, values, segment.usable(comb.hop)):
            leads.append((*found, unit))
    for _, channel, lines, rough, unit in sorted(leads, key=lambda lead: -lead[0]):
        swings = np.ptp(_probes(segment, lines.comb.hop)[channel], axis=1) / unit[channel, 0]
        track = refine(rough, lines)
        if track and is_hum(lines, track, float(quantile(swings, _RARE_SHARE)) / 2):
            return _subtract(segment, lines.comb, track, part)
    return segment.samples[:, part], None


def _unfolded(comb: Comb, most: int) -> tuple[int, ...]:
    """The orders up to `most` that lie clear below Nyquist."""
    return tuple(
        range(
            1,
            1
            + min(most, int((comb.rate / 2 - _NYQUIST_MARGIN * comb.frame_rate) / comb.frequency)),
        )
    )


def _resolvable(comb: Comb, unfolded: tuple[int, ...]) -> list[Comb]:
    """Combs for those and the folded orders, each with members that its frames can tell apart."""
    combs = [replace(comb, orders=unfolded or (1,))]
    for order in range(combs[0].orders[-1] + 1, 0 if _is_at_nyquist(comb) else _MOST_FOLDED + 1):
        place = folded(order * comb.frequency, comb.rate)
        hop = comb.hop * (1 if place > _LOWEST_FOLDED * comb.frame_rate else _LONGER)
        if place > _LOWEST_FOLDED * comb.rate / hop:
            for at, other in enumerate([*combs, replace(comb, hop=hop, orders=())]):
                apart = np.abs(folded(np.array(other.orders) * comb.frequency, comb.rate) - place)
                if other.hop == hop and (apart > _LEAST_APART * other.frame_rate).all():
                    combs[at : at + 1] = [replace(other, orders=(*other.orders, order))]
                    break
    return combs


def _is_at_nyquist(comb: Comb) -> bool:
    return comb.rate / 2 - folded(comb.frequency, comb.rate) < _NYQUIST_MARGIN * comb.frame_rate


def _drop_leakage(lines: Complexes) -> None:
    """Leakage turns with the line that it comes from, and would mislead the track."""
    sizes = quantile(np.abs(lines), 1 - _RARE_SHARE)
    places = np.arange(lines.shape[1])
    leaked = sizes[:, None] * LEAKAGE / np.maximum(np.abs(places[:, None] - places), 1)
    lines[sizes <= leaked.max(axis=2)] = 0


def _probes(segment: Segment, hop: int) -> Block:
    """(channels, a few hops, their samples)."""
    count = segment.samples.shape[1] // hop
    hops = segment.samples[:, : count * hop].reshape(-1, count, hop)
    return hops[:, :: 1 + count // _PROBED_HOPS]


class _Fit(NamedTuple):
    """The `comb` has the harmonics that hold hum. Amplitudes are in each channel's unit."""

    comb: Comb
    phase: Floats
    amplitudes: Complexes
    unit: Floats


def _subtract(
    segment: Segment, nominal: Comb, track: Track, part: slice
) -> tuple[Block, Hum | None]:
    offsets = track.offsets(nominal)[:: pooling(nominal)][track.on]
    # The very ends of a track are extrapolated.
    low, middle, high = quantile(offsets, np.array([0.02, 0.5, 0.98])).tolist()
    grain = _TUNING_SHARE * nominal.frame_rate
    shift = grain * round(middle / grain)
    comb = replace(nominal, frequency=nominal.frequency + shift)
    turned = 2 * np.pi * shift * np.arange(len(track.phase)) / comb.frame_rate
    track = Track(track.phase - turned, track.on)
    reach = max(1, int(_MOST_STRAY * comb.frame_rate / max(high - shift, shift - low, grain)))
    for most in _FITTED:
        unfolded = _unfolded(comb, min(most, reach))
        first, *others = _resolvable(comb, unfolded)
        fit = _fit(segment, first, track)
        if len(unfolded) < most or sum(order > 2 * most // 3 for order in fit.comb.orders) < 2:
            break

    # Each further comb is fitted to what the ones before have left.
    others = [each for each in others if each.hop * LEAST_HOPS <= segment.samples.shape[1]]
    span = slice(0, segment.samples.shape[1]) if others else part
    samples, probes = segment.samples[:, span], _probes(segment, comb.hop)
    orders: set[int] = set()
    shares = np.zeros(len(samples))
    for later in [*others, None]:
        if fit.comb.orders:
            hum = _waveform(fit, span)
            samples = np.subtract(samples, hum, out=hum)
            orders.update(fit.comb.orders)
            powers = bin_energies(fit.amplitudes).mean(axis=2).sum(axis=1) / 2
            rows = np.flatnonzero(powers)
            shares[rows] += powers[rows] / (probes[rows] / fit.unit[rows]).var(axis=(1, 2)).clip(
                TINY
            )
        if later:
            fit = _fit(Segment(samples, segment.missing), later, _sparser(track, comb, later))
    mean, low, high = (nominal.frequency + offset for offset in (offsets.mean(), low, high))
    found = Hum(mean, low, high, len(offsets), track.on.mean(), orders, min(shares.max(), 1))
    return samples[:, part] if others else samples, found if orders else None


def _fit(segment: Segment, comb: Comb, track: Track) -> _Fit:
    lines, unit = comb.analyse(segment)
    limit, count = _MOST_STRAY * comb.frame_rate, pooling(comb)
    kept = comb.response(np.outer(comb.orders, track.offsets(comb)).clip(-limit, limit))
    lines *= rotations(comb.orders, -track.phase) * (1 / kept)
    usable = segment.usable(comb.hop)[:, None, ::count] & track.on
    amplitudes = moving_amplitudes(pooled(lines, count), usable, _is_at_nyquist(comb))
    found = np.flatnonzero(amplitudes[..., 0].any(axis=0))
    comb = replace(comb, orders=tuple(comb.orders[at] for at in found))
    return _Fit(comb, track.phase, amplitudes[:, found] * track.on, unit)


def _sparser(track: Track, comb: Comb, other: Comb) -> Track:
    """For the frames of a comb whose hop is a multiple of this one's."""
    step = other.hop // comb.hop
    frames = np.arange(1, (len(track.phase) + 1) // step) * step - 1
    return Track(track.phase[frames], track.on[frames[:: pooling(other)] // pooling(comb)])


def _waveform(fit: _Fit, span: slice) -> Block:
    comb = fit.comb
    frames, count = np.arange(-MARGINS[0], len(fit.phase) + MARGINS[1]), pooling(comb)
    amplitudes = fit.amplitudes.take((frames + count // 2) // count, axis=2, mode="clip")
    amplitudes *= rotations(comb.orders, np.pad(fit.phase, MARGINS, "reflect", reflect_type="odd"))
    hum = comb.synthesise(amplitudes, range(span.start // comb.hop, -(-span.stop // comb.hop)))
    hum = hum[:, span.start % comb.hop :][:, : span.stop - span.start].astype(
        fit.unit.dtype, copy=False
    )
    hum *= fit.unit[:, 0]
    return hum
