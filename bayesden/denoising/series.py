"""The adaptive prior for sensor series."""

import numpy as np

from bayesden.denoising.task import Outcome, Shrinking, Task
from bayesden.gaussian.shrinkage import expected_error, wiener_gain
from bayesden.spectral.bins import bin_energies, bin_frequencies, mean_square
from bayesden.spectral.gains import AppliedGains
from bayesden.spectral.gaps import bridge_gaps

FRAME = 64


def shrink_series(task: Task) -> Shrinking:
    samples = task.stream.whole()
    rows = bridge_gaps(samples.astype(float))
    columns, count = rows.shape
    mean = rows.mean(axis=1, keepdims=True) if task.mean is None else task.mean
    hop = FRAME // 4
    window = np.sin(np.pi * (np.arange(FRAME) + 0.5) / FRAME) * np.sqrt(2)
    padded = np.pad(rows - mean, ((0, 0), (FRAME, FRAME + -count % hop)), "symmetric")
    frames = np.lib.stride_tricks.sliding_window_view(padded, FRAME, axis=1)[:, ::hop]
    spectra = np.fft.rfft(frames * window, norm="ortho")
    energies = bin_energies(spectra)
    if task.noise is None:
        noise = np.quantile(np.median(energies, axis=1), 0.2, axis=1)[:, None, None] / np.log(2)
    else:
        noise = task.noise.at(bin_frequencies(FRAME, task.stream.rate))[:, None]
    noise = np.broadcast_to(noise, energies.shape)
    smooth = sum(np.roll(energies, shift, axis=1) for shift in range(-4, 5)) / 9
    signal = np.maximum(smooth - noise, 0)
    gain = wiener_gain(signal, noise, task.floor or 0.0)
    cut = np.fft.irfft(spectra * (1 - gain), norm="ortho") * window / 4
    removed = np.zeros_like(padded)
    for part in range(4):
        piece = cut[:, :, part * hop : (part + 1) * hop].reshape(columns, -1)
        removed[:, part * hop : part * hop + piece.shape[1]] += piece
    yield (samples - removed[:, FRAME : FRAME + count]).astype(samples.dtype)
    error = expected_error(gain, signal, noise).mean(axis=1)
    gains = AppliedGains(FRAME, signal.mean(axis=1), noise.mean(axis=1), gain.mean(axis=1), error)
    deviation = np.sqrt(mean_square(error, FRAME))[:, None] + 0 * samples
    return Outcome(gains, deviation if task.uncertainty else None)
