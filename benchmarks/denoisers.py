"""bayesden and its peers behind one signature, for benchmarks.quality."""

import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import soundfile

import bayesden
from bayesden.reports.comparison import find_lag


@dataclass(frozen=True)
class Case:
    """Signals are (frames, channels). Only the denoisers named "tuned" look at `clean`."""

    clean: np.ndarray
    noisy: np.ndarray
    rate: float
    kind: str
    # Seconds that hold only noise, if the user named any.
    region: tuple[float, float] | None

    @property
    def noise_only(self) -> slice:
        return slice(*(round(seconds * self.rate) for seconds in self.region))


@dataclass(frozen=True)
class Denoiser:
    run: Callable[[Case], np.ndarray]
    # Any of "audio", "speech" and "region": what the inputs must be, or come with.
    needs: tuple[str, ...] = ()


def own(case: Case, **options: object) -> np.ndarray:
    return bayesden.denoise(case.noisy, case.rate, kind=case.kind, **options).signal


def own_with_region(case: Case) -> np.ndarray:
    return own(case, noise_region=case.region)


def through_shell(case: Case, command: str) -> np.ndarray:
    """Runs a command from in.wav to out.wav, and takes out its delay."""
    # sox clips at full scale, even in floating point.
    headroom = max(1, 2 * np.abs(case.noisy).max())
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(f"{folder}/in.wav", case.noisy / headroom, round(case.rate), "FLOAT")
        subprocess.run(command, shell=True, check=True, cwd=folder)
        output = soundfile.read(f"{folder}/out.wav", always_2d=True)[0] * headroom
    output = output[max(0, find_lag(case.noisy.T, output.T)) :][: len(case.noisy)]
    # Both tools lose the last few milliseconds. The input's stand in, so that it costs them little.
    return np.concatenate([output, case.noisy[len(output) :]])


def afftdn(case: Case, settings: str = "") -> np.ndarray:
    return through_shell(
        case, f"ffmpeg -v error -i in.wav -af afftdn{settings} -c pcm_f32le out.wav"
    )


def afftdn_tuned(case: Case) -> np.ndarray:
    settings = product(range(-60, -19, 5), (12, 25))
    outputs = (afftdn(case, f"=nf={floor}:nr={reduction}") for floor, reduction in settings)
    return min(outputs, key=lambda output: np.sum((output - case.clean) ** 2))


def sox_noisered(case: Case) -> np.ndarray:
    start, end = case.region
    profile = f"sox -V1 in.wav -n trim {start} ={end} noiseprof"
    return through_shell(case, f"{profile} | sox -V1 in.wav out.wav noisered - 0.21")


def noisereduce(case: Case, stationary: bool = False) -> np.ndarray:
    from noisereduce import reduce_noise

    sample = case.noisy[case.noise_only].T if stationary else None
    return reduce_noise(case.noisy.T, round(case.rate), stationary=stationary, y_noise=sample).T


def rnnoise(case: Case) -> np.ndarray:
    from benchmarks.rnnoise import rnnoise

    return rnnoise(case.noisy, round(case.rate))


def butterworth(case: Case) -> np.ndarray:
    from benchmarks.series_peers import butterworth_tuned

    return np.column_stack(list(map(butterworth_tuned, case.noisy.T, case.clean.T)))


def wavelets(case: Case) -> np.ndarray:
    from benchmarks.series_peers import wavelet

    return np.column_stack(list(map(wavelet, case.noisy.T)))


DENOISERS = {
    "Input": Denoiser(lambda case: case.noisy),
    "bayesden": Denoiser(own),
    "bayesden --prior speech": Denoiser(partial(own, prior="speech"), ("audio", "speech")),
    "bayesden --live": Denoiser(partial(own, live=True), ("audio", "speech")),
    "RNNoise": Denoiser(rnnoise, ("audio", "speech")),
    "ffmpeg afftdn": Denoiser(afftdn, ("audio",)),
    "noisereduce": Denoiser(noisereduce, ("audio",)),
    "Wavelet": Denoiser(wavelets),
    "bayesden --noise-region": Denoiser(own_with_region, ("region",)),
    "sox noisered, same region": Denoiser(sox_noisered, ("audio", "region")),
    "noisereduce, same region": Denoiser(
        partial(noisereduce, stationary=True), ("audio", "region")
    ),
    "ffmpeg afftdn, tuned": Denoiser(afftdn_tuned, ("audio",)),
    "Butterworth, tuned": Denoiser(butterworth),
}
