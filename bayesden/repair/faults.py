"""What `inspect` calls a fault, and the options that mend each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Block, Floats, Integers
from bayesden.dsp.bins import fast_length
from bayesden.dsp.frames import centred_energies
from bayesden.dsp.gaps import bridge_gaps
from bayesden.dsp.quantiles import quantile
from bayesden.dsp.stages import Piece
from bayesden.dsp.stream import Stream
from bayesden.repair.framing import frames_of
from bayesden.repair.hum import Dehum
from bayesden.repair.hum.comb import folded
from bayesden.repair.hum.detection import MAINS, SHORTEST_SECONDS
from bayesden.repair.hum.fit import Hum
from bayesden.repair.scan import Count, Scan

# Clean speech has fewer clicks than this, and no clean sound so many samples at one level.
_CLICKS_A_SECOND, _FEWEST_CLICKS, _FEWEST_CLIPPED = 0.5, 4, 8
# Once a fault is certain, one window in so many is enough to count it.
_SCAN_EVERY = 8
# Noise alone never moves from one reading to the next by this many of the usual steps.
_SPIKE_STEPS = 8.0
# A heartbeat or a tremor does, but has other steps nearly as large around it.
_SPIKE_RATIO, _AROUND_SPIKE = 4.0, np.r_[-12:-2, 2:12][:, None]
# A spectrum's floor is what it reaches in all but this share of its frames, which are this long.
_FLOOR_SHARE, _FRAME_SECONDS, _FEWEST_FRAMES = 0.2, 0.25, 4
# A whine's floor is this many times that of so many bins around it, and this share of the power.
_WHINE_RATIO, _WHINE_BINS, _FAINTEST, _MOST_WHINES = 30.0, 15, 1e-5, 3
# Within this many semitones of a note it is a drone, unless it fills this quietest share of frames.
_CONCERT_A, _HIGHEST_NOTE, _IN_TUNE, _PAUSE_SHARE = 440, 4200, 0.2, 0.05
# It is on for this share of the time. With more than this share of the power it is the signal.
_WHINE_ON, _WHINE_SHARE = 0.9, 0.6
# Music has little under this many Hz. Rumble's floor there has this share of all the power, and of
# the mean there, which a bass drum's does not.
_RUMBLE_HERTZ, _RUMBLE_SHARE, _RUMBLE_STEADINESS = 30, 0.025, 0.3
# It is cut where the spectrum has fallen this much, and at most here, under the lowest voices.
_RUMBLE_FALL, _HIGHEST_CUT = 100.0, 80


class Fault(NamedTuple):
    name: str
    description: str
    options: str
    # Where it lies in time, or else in frequency.
    frames: Integers = np.zeros(0, int)
    tones: tuple[float, ...] = ()
    below: float = 0


def scanning(stream: Stream, thorough: bool) -> Scan:
    counts = Count(_CLICKS_A_SECOND, _FEWEST_CLICKS), Count(0, _FEWEST_CLIPPED)
    return Scan(stream, *counts, 1, 1 if thorough else _SCAN_EVERY)


def impulsive(scan: Scan) -> list[Fault]:
    """Clipping and clicks, once the scan's stream has been read."""
    found, clipped, clicks = [], scan.clipped, scan.clicks
    if clipped.serious:
        share = f"about {100 * clipped.found / (clipped.seconds * scan.stream.rate):.2g}%"
        frames = np.array([*clipped.frames])
        found.append(Fault("clipping", f"{share} of the samples", "--declip", frames))
    if clicks.serious:
        count = f"at least {round(clicks.found / clicks.seconds, 1):g} a second"
        found.append(Fault("clicks", count, "--declick", np.array([*clicks.frames])))
    return found


def spikes(samples: Block, threads: int) -> list[Fault]:
    """All that `--despike` would take, in the columns that have one beyond doubt."""
    from bayesden.repair.spikes import find_spikes

    columns = (column[None] for column in samples if _has_lone_leap(column[~np.isnan(column)]))
    places = [at for column in columns for at in np.flatnonzero(find_spikes(column, threads))]
    count = f"{len(places):,} reading{'s' * (len(places) > 1)}"
    return [Fault("spikes", count, "--despike", np.array(places))] if places else []


def _has_lone_leap(readings: Floats) -> bool:
    steps = np.abs(np.diff(readings))
    if not steps.any():
        return False
    leaps = 1 + np.flatnonzero(steps > _SPIKE_STEPS * quantile(steps[steps > 0], 0.5))
    beside = readings.take(leaps + np.array([[-2], [2]]), mode="clip")
    heights = np.abs(readings[leaps] - beside).min(axis=0)
    around = steps.take(leaps + _AROUND_SPIKE, mode="clip").max(axis=0)
    return bool((heights > _SPIKE_RATIO * around).any())


def gaps(places: Integers) -> list[Fault]:
    count = f"{len(places):,} cell{'s' * (len(places) > 1)} without a reading"
    return [Fault("gaps", count, "--fill-gaps", places)] if len(places) else []


def mains(excerpts: Sequence[Block], rate: float) -> list[Fault]:
    result = _without([bridge_gaps(each) for each in excerpts], rate, None)
    return [_tone_fault(result[1], rate, None)] if result else []


def steady(excerpts: Sequence[Block], rate: float) -> list[Fault]:
    """Mains hum, whines and rumble."""
    length, glimpse = fast_length(_FRAME_SECONDS * rate), round(SHORTEST_SECONDS * rate)
    if excerpts[0].shape[1] < _FEWEST_FRAMES * length:
        return mains(excerpts, rate)
    excerpts = [bridge_gaps(each) for each in excerpts]
    energies, spacing = _spectrogram(excerpts, length), rate / length
    peaks = _steady_peaks(energies, spacing) if excerpts[0].shape[1] >= glimpse else ()
    found: list[Fault] = []
    tries = _MOST_WHINES
    # Lowest first, so that a harmonic is not taken for a fundamental. None stands for the mains.
    for tone in sorted([None, *peaks], key=lambda hertz: hertz or 0.9 * MAINS[0]):
        if tone:
            known = np.array([hertz for fault in found for hertz in fault.tones])
            if not tries or (np.abs(known - tone) < spacing).any():
                continue
            tries -= 1
            if not _without([excerpts[0][:, :glimpse]], rate, tone):
                continue
        if result := _without(excerpts, rate, tone):
            excerpts, hum = result
            found.append(_tone_fault(hum, rate, tone))
    return found + _rumble(_spectrogram(excerpts, length) if found else energies, spacing)


def _tone_fault(hum: Hum, rate: float, tone: float | None) -> Fault:
    tones = tuple(folded(order * hum.frequency, rate) for order in sorted({1, *hum.orders}))
    name, value = ("whine", f"{round(hum.frequency, 1):g}") if tone else ("hum", "auto")
    return Fault(name, str(hum), f"--hum {value}", tones=tones)


def _without(
    excerpts: Sequence[Block], rate: float, tone: float | None
) -> tuple[list[Block], Hum] | None:
    """Mains may come and go, but another tone that does is more likely a note."""
    stage, cleaned, hums = Dehum(rate, [tone]), [], []
    for excerpt in excerpts:
        samples, steps = stage.process(Piece(excerpt, slice(0, excerpt.shape[1]), 0))
        cleaned.append(samples)
        for hum in (step[tone] for step in steps if tone in step):
            if tone and not (hum and hum.on > _WHINE_ON and hum.share < _WHINE_SHARE):
                return None
            hums += [hum] if hum else []
    return (cleaned, Hum.overall(hums)) if hums else None


def _spectrogram(excerpts: Sequence[Block], length: int) -> Floats:
    """(bins, frames), summed over the channels, in units of its own."""
    window = np.hanning(length) / (max(np.ptp(each) for each in excerpts) or 1)
    return np.concatenate([centred_energies(each, window).sum(axis=0) for each in excerpts]).T


def _steady_peaks(energies: Floats, spacing: float) -> Iterator[float]:
    """The frequencies of narrow peaks that are there all the time, but for a drone on a note."""
    # A peak may wander by a bin.
    padded, powers = np.pad(energies, ((1, 1), (0, 0))), energies.sum(axis=0)
    floor = quantile(np.maximum.reduce([padded[:-2], energies, padded[2:]]), _FLOOR_SHARE)
    around = frames_of(np.pad(floor, _WHINE_BINS, "reflect"), 2 * _WHINE_BINS + 1, 1)
    least = np.maximum(_WHINE_RATIO * quantile(around, _FLOOR_SHARE), _FAINTEST * powers.mean())
    in_pauses = _FLOOR_SHARE * quantile(powers, _PAUSE_SHARE)
    edges = np.flatnonzero(np.diff(floor > least, prepend=False, append=False))
    for start, stop in edges.reshape(-1, 2):
        if start > 1 and (typical := quantile(energies[start:stop], 0.5)).any():
            hertz = spacing * float(np.average(np.arange(start, stop), weights=typical))
            semitones = 12 * np.log2(hertz / _CONCERT_A)
            is_note = abs(semitones - round(semitones)) < _IN_TUNE and hertz < _HIGHEST_NOTE
            if not is_note or typical.max() > in_pauses:
                yield hertz


def _rumble(energies: Floats, spacing: float) -> list[Fault]:
    low = round(_RUMBLE_HERTZ / spacing) + 1
    under, mean = energies[:low].sum(axis=0), energies.mean(axis=1)
    if quantile(under, _FLOOR_SHARE) <= max(
        _RUMBLE_SHARE * mean.sum(), _RUMBLE_STEADINESS * under.mean()
    ):
        return []
    fallen = np.append(mean[low:] < mean[:low].max() / _RUMBLE_FALL, True).argmax() + low
    cut = min(round(fallen * spacing, -1), _HIGHEST_CUT)
    level = f"{10 * np.log10(under.mean() / mean.sum()):.1f} dB relative to the input"
    options = f"--prior adaptive --band {cut:g}-"
    return [Fault("rumble", f"under {_RUMBLE_HERTZ} Hz, {level}", options, below=cut)]
