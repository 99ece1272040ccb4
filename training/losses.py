"""How far shrunk speech is from clean speech, by four measures, all taken on bands."""

import numpy as np
import torch

from bayesden.priors.speech.features import BAND_OF_BIN, BAND_WIDTHS, BINS, band_means
from training.sound import HERTZ

# Magnitudes are compared at this power, so that quiet bins count too.
COMPRESSION = 0.4
PHASE_SHARE = 0.3
# An error 45 dB under the speech is as good as none.
LEAST_ERROR = 10**-4.5
WEIGHTS = {"spectral": 10.0, "error": 0.6, "audible": 0.7, "envelope": 4.0}


def _tensor(values):
    return torch.tensor(values, dtype=torch.float32)


def _pooling(edges):
    """The matrix from band means to the share of the power between each two edges, in Hz."""
    low, high = HERTZ[:, None] - HERTZ[1] / 2, HERTZ[:, None] + HERTZ[1] / 2
    overlap = np.clip(np.minimum(high, edges[1:]) - np.maximum(low, edges[:-1]), 0, None)
    return _tensor((band_means(overlap.T / HERTZ[1]) * BAND_WIDTHS).T / BINS)


_SHARES = _tensor(np.bincount(BAND_OF_BIN) / BINS)
_EMPHASIS = _SHARES.sqrt() / _SHARES.sqrt().sum()
_THIRD_OCTAVES = _pooling(150 * 2 ** (np.arange(-0.5, 15) / 3))

_BARK_STEP = 0.5
_BARK_EDGES = 650 * np.sinh(np.arange(1, 45) * _BARK_STEP / 7)
_BARKS = _pooling(_BARK_EDGES)
_KILOHERTZ = (_BARK_EDGES[1:] + _BARK_EDGES[:-1]) / 2000
# Terhardt's threshold of hearing, as a power.
_THRESHOLD = _tensor(
    10 ** (0.364 * _KILOHERTZ**-0.8 - 0.65 * np.exp(-0.6 * (_KILOHERTZ - 3.3) ** 2) - 0.2)
)
# Speech is heard at about 90 dB above that threshold, going by its power over 300 Hz.
_LISTENING_POWER = 1.5e9
_ABOVE_BASS = _tensor(_KILOHERTZ > 0.3)
_BASS_CUT = _tensor(1 / (1 + (0.1 / _KILOHERTZ) ** 4))


def losses(log_ratios, noisy, clean, cross):
    """Each term of WEIGHTS, averaged over clips, for the network's log(σ²/ν²)."""
    gain = torch.sigmoid(log_ratios)
    shrunk = gain.square() * noisy
    error = ((shrunk - 2 * gain * cross + clean) @ _SHARES).mean(1).clamp(min=0)
    # The last two measures mean nothing for a clip with next to no speech.
    spoken = ((clean @ _SHARES).mean(1) > 0.02).float()
    return {
        "spectral": _spectral(shrunk, noisy, clean, cross).mean(),
        "error": torch.log(error + LEAST_ERROR).mean(),
        "audible": (spoken * _audible(shrunk @ _BARKS, clean @ _BARKS)).mean(),
        "envelope": (spoken * _envelope(shrunk @ _THIRD_OCTAVES, clean @ _THIRD_OCTAVES)).mean(),
    }


def _power(values, exponent):
    # Several times faster than torch.pow with a fractional exponent.
    return torch.exp(exponent * torch.log(values))


def _spectral(shrunk, noisy, clean, cross):
    """Squared error of compressed magnitudes, in part as complex numbers."""
    got, wanted = (_power(energy + 1e-8, COMPRESSION / 2) for energy in (shrunk, clean))
    cosine = cross * torch.rsqrt(noisy * clean + 1e-20)
    squares = (got - wanted).square() + got * (2 * PHASE_SHARE * wanted * (1 - cosine))
    return (squares @ _EMPHASIS).mean(1)


def _audible(got, wanted):
    """Differences in loudness, with added sound and bad moments counting most, as in PESQ."""
    level = _LISTENING_POWER / ((wanted @ _ABOVE_BASS).mean(1) + 1e-3)
    scale = level[:, None, None] * _BASS_CUT
    got, wanted = got * scale, wanted * scale
    # Listeners forgive a steady colouring and slow changes of gain.
    colouring = (got.mean(1, keepdim=True) + 1e3) / (wanted.mean(1, keepdim=True) + 1e3)
    wanted = wanted * colouring.clamp(0.5, 2)
    frame_power = wanted.sum(2, keepdim=True)
    got = got * ((frame_power + 5e3) / (got.sum(2, keepdim=True) + 5e3)).clamp(3e-4, 3)

    heard, meant = (0.187 * _power(_THRESHOLD + power, 0.23) for power in (got, wanted))
    masked = 0.25 * (torch.minimum(heard, meant) - 0.187 * _power(2 * _THRESHOLD, 0.23)).relu()
    difference = ((heard - meant).abs() - masked).relu() * _BARK_STEP
    excess = _power((got + 50) / (wanted + 50), 1.2).clamp(max=12)
    excess = excess * (excess - 2).clamp(0, 1)
    barks = _BARK_STEP * difference.shape[2]
    either = (barks * difference.square().sum(2) + 1e-6).sqrt()
    added = (difference * excess).sum(2)
    frames = torch.stack([either, added]) * _power(
        (frame_power[..., 0].detach() + 1e5) / 1e7, -0.04
    )
    # Saturates where a frame is spoilt anyway.
    frames = 60 * torch.tanh(frames / 60)
    syllables = (frames.square().pow(3).unfold(2, 16, 8).mean(3) + 1e-6).pow(1 / 3)
    either, added = syllables.mean(2).sqrt()
    return 0.1 * either + 0.031 * added


def _envelope(got, wanted):
    """One minus the correlation of third-octave envelopes over 0.4 s, as in STOI."""
    got, wanted = ((power + 1e-9).sqrt().unfold(1, 24, 8) for power in (got, wanted))
    active = (wanted.square().sum(2).median(2).values > 1e-4).float()
    got, wanted = (part - part.mean(3, keepdim=True) for part in (got, wanted))
    spreads = (got.square().sum(3) + 1e-7) * (wanted.square().sum(3) + 1e-7)
    correlation = (got * wanted).sum(3) * torch.rsqrt(spreads)
    return ((1 - correlation.mean(2)) * active).sum(1) / (active.sum(1) + 1)
