"""The hum in one stretch of a signal, if there is any that can be told from the signal itself."""

from dataclasses import dataclass, replace

import numpy as np

from bayesden.arrays import Block, Complexes, Floats, Integers, Mask
from bayesden.noise.hum.amplitudes import (
    moving_amplitudes,
)
from bayesden.noise.hum.comb import LEAKAGE, Comb, rotations
from bayesden.noise.hum.track import Track, refine, search
from bayesden.noise.hum.verdict import is_hum
from bayesden.spectral.gaps import bridge_gaps

# The phase is followed on this many harmonics. More are then fitted, and many more if the top
# third of those still holds hum.
_TRACKED, _FITTED, _MOST_FITTED = 12, 24, 100
# A harmonic that strays this many Hz from its tooth of the comb cannot be rebuilt.
_MOST_STRAY = 7.0
# A frame is used if this share of its samples is present.
_PRESENT_SHARE = 0.6
_QUIET_SHARE = 0.1


@dataclass(frozen=True)
class Hum:
    samples: Block
    # The fundamental in Hz, in each frame in which the hum is on.
    frequencies: Floats
    orders: Integers


def fit_hum(samples: Block, rate: float, candidates: tuple[float, ...]) -> Hum | None:
    bridged = bridge_gaps(samples)
    leads = []
    for mains in candidates:
        comb = Comb.for_mains(mains, rate)
        usable = _usable(samples, comb, has_gaps=bridged is not samples)
        lines, scale = _unit_lines(comb, bridged, _TRACKED)
        lines *= _more_than_leakage(lines)
        if found := search(lines, usable, comb.frame_rate):
            leads.append((*found, comb, lines, scale, usable))
    for _, rough, comb, lines, scale, usable in sorted(leads, key=lambda lead: -lead[0]):
        track = refine(rough, lines, usable)
        if track and is_hum(lines, usable, track, comb.frame_rate, _quiet(bridged, comb, scale)):
            return _rebuild(bridged, comb, track, usable)
    return None


def _usable(samples: Block, comb: Comb, has_gaps: bool) -> Mask:
    if not has_gaps:
        return np.ones((len(samples), 1, samples.shape[1] // comb.hop - 1), bool)
    present = ~np.isnan(samples[:, : samples.shape[1] // comb.hop * comb.hop])
    shares = present.reshape(len(samples), 1, -1, comb.hop).mean(axis=3)
    return shares[..., 1:] + shares[..., :-1] >= 2 * _PRESENT_SHARE


def _more_than_leakage(lines: Complexes) -> Mask:
    """Leakage turns with the line that it comes from, and would mislead the track."""
    sizes = np.quantile(np.abs(lines), 1 - _QUIET_SHARE, axis=2)
    places = np.arange(lines.shape[1])
    leaked = sizes[:, None] * LEAKAGE / np.maximum(np.abs(places[:, None] - places), 1)
    return (sizes > leaked.max(axis=2))[..., None]


def _quiet(samples: Block, comb: Comb, scale: Floats) -> Floats:
    hops = samples[:, : samples.shape[1] // comb.hop * comb.hop].reshape(len(samples), -1, comb.hop)
    swings = np.quantile(np.ptp(hops[:, ::3], axis=2), _QUIET_SHARE, axis=1) / 2
    return np.divide(swings, scale[:, 0, 0], out=np.zeros(len(swings)), where=scale[:, 0, 0] > 0)


def _unit_lines(comb: Comb, samples: Block, most: int) -> tuple[Complexes, Floats]:
    lines = comb.analyse(samples, most)
    scale = np.abs(lines).max(axis=(1, 2), keepdims=True)
    # A constant channel leaves only rounding errors, which are as steady as any hum.
    rounding = 64 * np.finfo(samples.dtype).eps * np.abs(samples[:, :: comb.hop]).max(axis=1)
    audible = scale > rounding[:, None, None]
    return np.divide(lines, scale, out=np.zeros_like(lines), where=audible), scale


def _rebuild(samples: Block, nominal: Comb, track: Track, usable: Mask) -> Hum | None:
    offsets = track.offsets(nominal.frame_rate)
    # Rounded, so that most stretches share one comb.
    shift = round(float(np.median(offsets[track.on])) * 50) / 50
    comb = replace(nominal, frequency=nominal.frequency + shift)
    phase = track.phase - 2 * np.pi * shift * np.arange(len(offsets)) / comb.frame_rate
    stray = np.quantile(np.abs(offsets - shift)[track.on], 0.98)
    within_reach = max(1, int(_MOST_STRAY / max(stray, 1e-3)))

    for most in (_FITTED, _MOST_FITTED):
        orders = comb.orders(min(most, within_reach))
        if not len(orders):
            return None
        lines, scale = _unit_lines(comb, samples, len(orders))
        strays = np.clip(orders[:, None] * (offsets - shift), -_MOST_STRAY, _MOST_STRAY)
        still = lines * rotations(orders, -phase) / comb.response(strays)
        amplitudes = moving_amplitudes(still, usable & track.on)
        found = np.count_nonzero(amplitudes, axis=(0, 2)) > 0
        if len(orders) < most or found[2 * most // 3 :].sum() < 2:
            break
    if not found.any():
        return None

    margins = (2, 3)
    amplitudes = np.pad(amplitudes[:, found] * scale * track.on, ((0, 0), (0, 0), margins), "edge")
    amplitudes *= rotations(orders[found], np.pad(phase, margins, "reflect", reflect_type="odd"))
    hum = comb.synthesise(amplitudes, orders[found], samples)
    return Hum(hum, nominal.frequency + offsets[track.on], orders[found])
