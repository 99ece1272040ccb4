"""How far shrunk sound is from clean sound, by six measures, all taken on bands."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from bayesden.arrays import Floats
from bayesden.dsp.frames import sine_window
from bayesden.priors.trained.features import BAND_WIDTHS, BANDS, FRAME_SECONDS
from bayesden.priors.trained.network import PATCHES, VOICE, WANTED
from training.sound import BINS, LOW_BINS

# Magnitudes are compared at this power, so that quiet bins count too.
COMPRESSION = 0.4
PHASE_SHARE = 0.3
# An error 48 dB under the sound is as good as none. Where nothing is to be kept, 33 dB will do.
LEAST_ERROR, LEAST_ERROR_OF_SILENCE = 10**-4.8, 10**-3.3
# Live use hears only the frames at a clip's end, so they count this many times over.
LIVE_FRAMES, LIVE_WEIGHT = 3, 4
WEIGHTS = {
    "spectral": 10.0,
    "error": 0.6,
    "audible": 1.1,
    "envelope": 4.0,
    "share": 0.6,
    "noise": 0.035,
}


def _tensor(values: Floats) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


def _pooling(edges: Floats) -> Tensor:
    """The matrix from band means to the share of the power between each two edges, in Hz."""
    high = np.cumsum(BAND_WIDTHS)[:, None] - 0.5
    low, edges = high - BAND_WIDTHS[:, None], edges * FRAME_SECONDS
    return _tensor((np.minimum(high, edges[1:]) - np.maximum(low, edges[:-1])).clip(0) / BINS)


_SHARES = _tensor(BAND_WIDTHS / BINS)
# Wider bands count more, but the treble's no more than those just under 8 kHz.
_EMPHASIS = _tensor(np.sqrt(BAND_WIDTHS.clip(max=8)) / 160)
_THIRD_OCTAVES = _pooling(150 * 2 ** (np.arange(-0.5, 15) / 3))

# Bands of one and two bins are judged after synthesis. The bins just over them are their margin.
_EXACT_BANDS = np.count_nonzero(BAND_WIDTHS <= 2)
_BAND_OF_BIN = np.arange(BANDS).repeat(BAND_WIDTHS)[:LOW_BINS]
_SPREAD = _tensor(np.arange(_BAND_OF_BIN[-1] + 1)[:, None] == _BAND_OF_BIN)
_MEANS = (_SPREAD.T / _SPREAD.sum(1)).repeat_interleave(2, 0)[:, :_EXACT_BANDS]
_WINDOW = _tensor(sine_window(2 * LOW_BINS - 2))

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


def losses(
    log_odds: Tensor,
    noisy: Tensor,
    clean: Tensor,
    cross: Tensor,
    noisy_bins: Tensor,
    clean_bins: Tensor,
    voice_only: Tensor,
    is_speech: Tensor,
) -> dict[str, Tensor]:
    """Each term of WEIGHTS, averaged over clips, from the network's outputs and the `Targets`."""
    odds = torch.where(voice_only[:, None, None], log_odds[VOICE], log_odds[WANTED])
    gain, rest = torch.sigmoid(odds), torch.sigmoid(-odds)
    shrunk, noise = gain.square() * noisy, (noisy - 2 * cross + clean).relu()
    # Written in what is taken away, which keeps its digits on clean input.
    errors = rest.square() * noisy - 2 * rest * (noisy - cross) + noise
    cosine = cross * torch.rsqrt(noisy * clean + 1e-20)
    share = _cross_entropy(odds, noisy, cross)
    low = _after_synthesis(rest, noisy_bins, clean_bins)
    shrunk, clean, errors = (
        torch.cat([exact, rough[..., _EXACT_BANDS:]], 2)
        for exact, rough in zip(low, (shrunk, clean, errors), strict=True)
    )
    frames = torch.ones(noisy.shape[1])
    frames[-LIVE_FRAMES:] = LIVE_WEIGHT
    frames = frames / frames.sum()
    is_heard = (clean @ _SHARES).mean(1) > 0.02
    least = torch.where(is_heard, LEAST_ERROR, LEAST_ERROR_OF_SILENCE)
    # Two of the measures mean something only for speech.
    spoken = (is_speech & is_heard).float()
    weight = torch.where(is_heard, 1, 0.5)
    return {
        "spectral": (_spectral(shrunk, clean, cosine) @ frames).mean(),
        "error": (weight * torch.log(((errors @ _SHARES) @ frames).relu() + least)).mean(),
        "audible": (spoken * _audible(shrunk @ _BARKS, clean @ _BARKS)).mean(),
        "envelope": (spoken * _envelope(shrunk @ _THIRD_OCTAVES, clean @ _THIRD_OCTAVES)).mean(),
        "share": share.mean(),
        "noise": (~voice_only * _level_error(rest * noisy, noise)).mean(),
    }


def _after_synthesis(rest: Tensor, noisy: Tensor, clean: Tensor) -> list[Tensor]:
    """The low bands' energies in the output, the clean sound and the error, as they are heard.

    Overlapping frames cancel part of each other's error, and fill in each other's valleys.
    """
    taken = rest[..., : len(_SPREAD)] @ _SPREAD
    error, clean = _resynthesised(noisy - clean - taken * noisy), _resynthesised(clean)
    return [each.square() @ _MEANS for each in (clean + error, clean, error)]


def _resynthesised(spectra: Tensor) -> Tensor:
    """The spectra of the samples that these give, with real and imaginary parts in turn."""
    first, second = (torch.fft.irfft(spectra) * _WINDOW).chunk(2, 2)
    hops = pad(first, (0, 0, 0, 1)) + pad(second, (0, 0, 1, 0))
    frames = torch.cat([hops[:, :-1], hops[:, 1:]], 2) * _WINDOW
    return torch.view_as_real(torch.fft.rfft(frames)).flatten(2)


def _cross_entropy(odds: Tensor, noisy: Tensor, cross: Tensor) -> Tensor:
    """Against the best gain, by energy. It alone still pulls on a gain stuck at 0 or 1."""
    best, weights = (cross / (noisy + 1e-12)).clamp(0, 1), noisy * _SHARES
    entropy = binary_cross_entropy_with_logits(odds, best, reduction="none")
    return (entropy * weights).sum((1, 2)) / (weights.sum((1, 2)) + 1)


def _level_error(found: Tensor, true: Tensor) -> Tensor:
    """How far the mean ν² is from the noise, in each patch and in all, on a log scale."""
    found, true = (
        (each.mean(1) * _SHARES).unflatten(1, (PATCHES, -1)).sum(2) for each in (found, true)
    )
    in_patches = torch.log((found + 1e-6) / (true + 1e-6)).abs().mean(1)
    return 2 * in_patches + 2 * torch.log((found.sum(1) + 1e-5) / (true.sum(1) + 1e-5)).abs()


def _power(values: Tensor, exponent: float) -> Tensor:
    # Several times faster than torch.pow with a fractional exponent.
    return torch.exp(exponent * torch.log(values))


def _spectral(shrunk: Tensor, clean: Tensor, cosine: Tensor) -> Tensor:
    """Squared error of compressed magnitudes, in part as complex numbers."""
    got, wanted = (_power(energy + 1e-8, COMPRESSION / 2) for energy in (shrunk, clean))
    squares = (got - wanted).square() + got * (2 * PHASE_SHARE * wanted * (1 - cosine))
    return squares @ _EMPHASIS


def _audible(got: Tensor, wanted: Tensor) -> Tensor:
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
    halves = frames.square().pow(3).unflatten(2, (-1, 8)).mean(3)
    syllables = ((halves[..., 1:] + halves[..., :-1]) / 2 + 1e-6).pow(1 / 3)
    either, added = syllables.mean(2).sqrt()
    return 0.1 * either + 0.031 * added


def _envelope(got: Tensor, wanted: Tensor) -> Tensor:
    """One minus the correlation of third-octave envelopes over 0.4 s, as in STOI."""

    def mean(values: Tensor) -> Tensor:
        thirds = values.unflatten(1, (-1, 8)).mean(2)
        return (thirds[:, :-2] + thirds[:, 1:-1] + thirds[:, 2:]) / 3

    active = (mean((wanted.sum(2) > 1e-4).float()) > 0.5).float()
    got, wanted = (got + 1e-9).sqrt(), (wanted + 1e-9).sqrt()
    centres = mean(got), mean(wanted)
    spreads = [(mean(x * x) - 0.999 * c * c) for x, c in zip((got, wanted), centres, strict=True)]
    covariance = mean(got * wanted) - centres[0] * centres[1]
    correlation = covariance * torch.rsqrt((spreads[0] + 4e-9) * (spreads[1] + 4e-9))
    return ((1 - correlation.mean(2)) * active).sum(1) / (active.sum(1) + 1)
