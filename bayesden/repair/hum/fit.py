"""The hum in one stretch of a signal, if there is any that can be told from the signal itself."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Block, Complexes, Floats, Integers, Mask
from bayesden.dsp.bins import bin_energies
from bayesden.dsp.quantiles import quantile
from bayesden.repair.hum.amplitudes import moving_amplitudes
from bayesden.repair.hum.cells import Cells
from bayesden.repair.hum.comb import LEAKAGE, MARGINS, Comb, rotations
from bayesden.repair.hum.search import search
from bayesden.repair.hum.stretches import Stretch
from bayesden.repair.hum.track import Lines, Track, refine
from bayesden.repair.hum.verdict import is_hum

# The phase is followed on this many harmonics. More are then fitted, and more again while two in
# the top third of those hold hum.
_TRACKED, FITTED, _MORE_FITTED = 12, 22, (48, 100)
# A harmonic that strays this many Hz from its tooth of the comb cannot be rebuilt.
_MOST_STRAY = 7.0
# A line's size is what it reaches in all but this share of the frames.
_LOUD_SHARE = 0.1


class Hum(NamedTuple):
    # The nominal frequency that it lies near.
    mains: float
    cells: Cells
    # At the cells' nodes.
    values: Block
    # The fundamental in Hz, in each frame in which the hum is on.
    frequencies: Floats
    orders: Integers
    # Its power over the input's, in the channel where that is highest.
    share: float


def fit_hum(stretch: Stretch, candidates: Sequence[float]) -> Hum | None:
    leads = []
    for mains in candidates:
        comb = Comb.for_mains(mains, stretch.cells)
        values, unit = _analysed(stretch, comb, comb.harmonics(_TRACKED))
        values[~_more_than_leakage(values)] = 0
        lines = Lines.of(values, stretch.usable(comb.hop), comb.frame_rate)
        if found := search(lines):
            leads.append((*found, comb, lines, unit))
    for _, rough, comb, lines, unit in sorted(leads, key=lambda lead: -lead[0]):
        track = refine(rough, lines)
        if track and is_hum(lines, track, stretch.quiet() / unit[:, 0, 0]):
            return _rebuild(stretch, comb, track, lines.usable)
    return None


def _more_than_leakage(lines: Complexes) -> Mask:
    """Leakage turns with the line that it comes from, and would mislead the track."""
    sizes = quantile(np.abs(lines), 1 - _LOUD_SHARE)
    places = np.arange(lines.shape[1])
    leaked = sizes[:, None] * LEAKAGE / np.maximum(np.abs(places[:, None] - places), 1)
    return sizes > leaked.max(axis=2)


def _analysed(stretch: Stretch, comb: Comb, harmonics: int) -> tuple[Complexes, Floats]:
    lines, unit = comb.analyse(stretch.sums(comb.cells), harmonics)
    # A constant channel leaves only rounding errors, which are as steady as any hum.
    rounding = 64 * np.finfo(unit.dtype).eps * np.abs(stretch.probes).max(axis=1)
    lines[unit[:, 0, 0] <= rounding] = 0
    return lines, unit


def _rebuild(stretch: Stretch, nominal: Comb, track: Track, usable: Mask) -> Hum | None:
    offsets = track.offsets(nominal.frame_rate)
    # Rounded, so that most stretches share one comb.
    shift = round(float(quantile(offsets[track.on], 0.5)) * 50) / 50
    comb = replace(nominal, frequency=nominal.frequency + shift)
    phase = track.phase - 2 * np.pi * shift * np.arange(len(offsets)) / comb.frame_rate
    stray = float(quantile(np.abs(offsets - shift)[track.on], 0.98))
    within_reach = comb.harmonics(max(1, int(_MOST_STRAY / max(stray, 1e-3))))
    if not within_reach:
        return None

    def fitted(comb: Comb, harmonics: int) -> tuple[Complexes, Floats]:
        lines, unit = _analysed(stretch, comb, harmonics)
        strays = np.outer(np.arange(1, harmonics + 1), offsets - shift)
        kept = comb.response(strays.clip(-_MOST_STRAY, _MOST_STRAY))
        lines *= rotations(harmonics, -phase) * (1 / kept)
        return moving_amplitudes(lines, usable & track.on), unit

    harmonics = min(FITTED, within_reach)
    amplitudes, unit = fitted(comb, harmonics)
    for more in _MORE_FITTED:
        if harmonics == within_reach or (_orders(amplitudes) > 2 * harmonics // 3).sum() < 2:
            break
        harmonics = min(more, within_reach)
        amplitudes, unit = fitted(_reaching(comb, harmonics), harmonics)
    orders = _orders(amplitudes)
    if not len(orders):
        return None

    amplitudes = amplitudes[:, orders - 1] * track.on
    share = _share(amplitudes, stretch.probes / unit[:, 0])
    frames = np.arange(-MARGINS[0], len(phase) + MARGINS[1])
    phase = np.pad(phase, MARGINS, "reflect", reflect_type="odd")
    amplitudes = amplitudes.take(frames, axis=2, mode="clip")
    amplitudes *= rotations(orders[-1], phase)[orders - 1]
    comb = _reaching(comb, orders[-1])
    values = comb.synthesise(amplitudes, orders).astype(unit.dtype, copy=False)
    values *= unit[:, 0]
    frequencies = nominal.frequency + offsets[track.on]
    return Hum(nominal.frequency, comb.cells, values, frequencies, orders, share)


def _orders(amplitudes: Complexes) -> Integers:
    return np.flatnonzero(amplitudes[..., 0].any(axis=0)) + 1


def _reaching(comb: Comb, harmonics: int) -> Comb:
    """With just the nodes that so many harmonics need."""
    return replace(comb, cells=comb.cells.reaching(int(harmonics) * comb.frequency))


def _share(amplitudes: Complexes, probes: Block) -> float:
    powers = bin_energies(amplitudes).mean(axis=2).sum(axis=1) / 2
    has_hum = powers > 0
    return float((powers[has_hum] / np.maximum(probes[has_hum].var(axis=1), powers[has_hum])).max())
