"""Whether a recording or an array is sound, or comes from a sensor."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.average import mean_energies
from bayesden.dsp.bins import bin_frequencies, fast_length
from bayesden.dsp.signal import HIGHEST_AUDIO_RATE, Signal
from bayesden.dsp.stream import Stream
from bayesden.estimators.blind_noise import audio_noise
from bayesden.estimators.task import Task

# The telephone's. Sound is seldom recorded at less, and vibration and muscle signals often are.
_LOWEST_AUDIO_RATE = 8000
# The start of the first channel is judged: this long, if that is no more than these samples in all.
_SECONDS, _MOST_SAMPLES = 2, 1 << 18
# Less than this has no frames that resolve what lies under the range of hearing.
_FRAME_SECONDS, _FEWEST_SECONDS = 0.125, 0.25
_INFRASOUND_HZ = 20
# A slow signal has at least this share of its power in infrasound, and nothing over this frequency
# but a floor, which is flat within this ratio or has less than this share of the power.
_SLOW_SHARE, _SLOW_HZ, _FLAT_RATIO, _NO_FLOOR = 0.2, 300, 2.0, 1e-5
# Pulses that all point one way, as heartbeats do, have this skewness in each of these parts, and
# this share of their power in infrasound. Sound swings both ways, and microphones block infrasound.
_SKEWNESS, _PARTS, _PULSE_SHARE = 1.5, 6, 0.01
# Those of sound equipment. Instruments have others, such as 12, 20, 25.6 or 51.2 kHz.
_SOUND_RATES = {8000, 11025, 16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000, 176400}
# The network finds no sound to speak of where it takes this share of the power for noise.
_NOISE_SHARE = 0.6


def sampled(stream: Stream, kind: str | None = None, timed: bool = True) -> Signal:
    """A signal with numbered channels. Its rate and its start tell its kind, unless `kind` does."""
    names = tuple(str(number + 1) for number in range(stream.channels))
    if kind or not _LOWEST_AUDIO_RATE <= stream.rate <= HIGHEST_AUDIO_RATE:
        return Signal(stream, names, kind == "audio", timed)
    frames = min(round(_SECONDS * stream.rate), _MOST_SAMPLES // stream.channels)
    if frames < _FEWEST_SECONDS * stream.rate:
        return Signal(stream, names, True, timed)
    head, resumed = stream.peek(frames)
    stream = replace(stream, blocks=resumed.blocks)
    is_sensor = _is_from_sensor(head[0], stream.rate) or _is_vibration(head[0], stream.rate)
    return Signal(stream, names, not is_sensor, timed)


def _is_vibration(samples: Floats, rate: float) -> bool:
    """A machine's vibration is noise to the network. At an instrument's rate, it is the signal."""
    if rate in _SOUND_RATES or rate > max(_SOUND_RATES) or not 0 < np.ptp(samples) < np.inf:
        return False
    scaled = (samples / np.abs(samples).max()).astype(np.float32)
    noise = audio_noise(Task(Stream.of_array(scaled[None], rate))).measured()
    return bool(noise.energies.mean() > _NOISE_SHARE * scaled.var())


def _is_from_sensor(samples: Floats, rate: float) -> bool:
    """Only on signs that no microphone gives: whatever is in doubt is sound."""
    peak = np.abs(samples).max(initial=0)
    if len(samples) < _FEWEST_SECONDS * rate or not 0 < peak < np.inf:
        return False
    centred = (samples / peak).astype(np.float32)
    centred -= centred.mean()
    is_one_sided = _is_one_sided(centred)
    # Means over half a period of infrasound keep over a third of its power, and spare most sound
    # the transform.
    block = round(rate / _INFRASOUND_HZ / 2)
    sums = np.add.reduceat(centred, np.arange(0, len(centred), block))
    if not is_one_sided and sums @ sums < block * (centred @ centred) * _SLOW_SHARE / 3:
        return False
    length = fast_length(_FRAME_SECONDS * rate)
    stream = Stream.of_array(centred[None], rate)
    energies = mean_energies(stream, length, np.zeros(1), cover_ends=False)[0][0]
    frequencies = bin_frequencies(length, rate)
    total, infrasound = energies.sum(), energies[frequencies < _INFRASOUND_HZ].sum()

    # Up to where an anti-aliasing filter may begin.
    edges = np.searchsorted(frequencies, np.geomspace(_SLOW_HZ, 0.4 * rate, 7))
    floors = [energies[low:high].mean() for low, high in pairwise(edges)]
    flat = max(floors) < _FLAT_RATIO * min(floors)
    faint = energies[edges[0] :].sum() < _NO_FLOOR * total
    is_slow = infrasound > _SLOW_SHARE * total and (flat or faint)
    return bool(is_slow or (is_one_sided and infrasound > _PULSE_SHARE * total))


def _is_one_sided(samples: Floats) -> bool:
    parts = samples[: len(samples) // _PARTS * _PARTS].reshape(_PARTS, -1)
    parts = parts - parts.mean(axis=1, keepdims=True)
    cubes = np.vecdot(parts * parts, parts)
    limits = _SKEWNESS * np.vecdot(parts, parts) ** 1.5 / parts.shape[1] ** 0.5
    return bool((cubes > limits).all() or (cubes < -limits).all())
