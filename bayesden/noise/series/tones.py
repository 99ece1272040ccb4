"""Strong tones, which gaps would scatter over all frequencies and so disguise as noise."""

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.dsp.bins import bin_energies, fast_length

# Tones are fitted to stretches of up to so many rows, if this share of the rows is missing.
_STRETCH, _MISSING = 1 << 14, 0.1
# A tone holds this share of what the stronger ones leave, and this many readings' worth of it.
_LEAST_SHARE, _LEAST_READINGS, _MOST_TONES = 0.2, 24, 5
# Between successive readings the strongest turns by this many cycles. Slower ones hide no noise.
_LEAST_CYCLES = 0.05
# Its frequency is found to this fraction of a bin. An amplitude that is a polynomial of this degree
# makes up for the rest.
_PADDING, _DEGREE = 8, 3


def without_tones(values: Floats, times: Integers) -> Floats:
    """One column's readings, less the few tones that dominate them, if any do."""
    rows = times[-1] - times[0] + 1
    if len(times) > (1 - _MISSING) * rows:
        return values
    left, stretches = values.copy(), (times - times[0]) * -(-rows // _STRETCH) // rows
    for part in np.split(np.arange(len(times)), np.flatnonzero(np.diff(stretches)) + 1):
        if not np.any(tones := _tones(values[part], times[part] - times[part[0]])):
            break
        left[part] -= tones
    return left


def _tones(values: Floats, times: Integers) -> Floats | float:
    """By least squares, adding the periodogram's highest peak each time."""
    count, length = len(times), fast_length(_PADDING * (times[-1] + 1))
    if not (unit := np.ptp(values)):
        return 0.0
    centred = left = (values - values.mean()) / unit
    envelopes = np.polynomial.legendre.legvander(2 * times / times[-1] - 1, _DEGREE)
    design = np.ones((count, 1))
    for found in range(_MOST_TONES):
        energies = bin_energies(np.fft.rfft(np.bincount(times, left), length))
        cycles = energies.argmax() / length
        is_slow = not found and cycles * times[-1] / count < _LEAST_CYCLES
        if is_slow or 2 * energies.max() <= max(_LEAST_SHARE * count, _LEAST_READINGS) * (
            left @ left
        ):
            break
        phase = 2 * np.pi * cycles * times[:, None]
        design = np.hstack([design, envelopes * np.cos(phase), envelopes * np.sin(phase)])
        left = centred - design @ np.linalg.lstsq(design, centred)[0]
    return (centred - left) * unit
