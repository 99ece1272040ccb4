"""Speech with drifting hum: the hum stage alone, beside notch filters that are tuned on the truth.

python -m benchmarks.hum          (BAYESDEN_DATA holds speech/dev/clean)
python -m benchmarks.hum speed    (the hum stage alone)
"""

import os
import sys
import tempfile
import time as clock
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import filtfilt, iirnotch

from bayesden.dsp.stages import run
from bayesden.dsp.stream import Stream
from bayesden.jobs.cores import one_blas_thread
from bayesden.repair.hum import Dehum
from benchmarks.material import write_recording

RATE, SECONDS, CLIPS, HARMONICS, INPUT_DB = 16000, 30, 4, 10, 10
# The fundamental, and how far it swings in Hz over how many seconds.
CASES = (
    (50, 0.02, 20),
    (50, 0.1, 20),
    (60, 0.1, 20),
    (50, 0.3, 10),
    (16.7, 0.03, 20),
    (400, 0.8, 20),
    (400, 2.4, 10),
)
NOTCH_WIDTHS = (0.5, 1, 2, 4, 8, 16, 32, 64)
TIMED, TIMED_SECONDS, REPEATS = ((8000, 1), (44100, 2), (96000, 8)), 180, 7


def hum(rng: np.random.Generator, mains: float, swing: float, period: float) -> np.ndarray:
    time = np.arange(SECONDS * RATE) / RATE
    frequency = mains + swing * np.sin(2 * np.pi * (time / period + rng.random()))
    phase = 2 * np.pi * np.cumsum(frequency) / RATE
    total = sum(np.cos(k * phase + 2 * np.pi * rng.random()) / k for k in range(1, HARMONICS + 1))
    return total / total.std()


def notched(noisy: np.ndarray, mains: float, width: float) -> np.ndarray:
    for k in range(1, HARMONICS + 1):
        noisy = filtfilt(*iirnotch(k * mains, k * mains / width, RATE), noisy)
    return noisy


def scores(clean: np.ndarray, noisy: np.ndarray, mains: float) -> tuple[float, float]:
    def snr(other: np.ndarray) -> float:
        return 10 * np.log10(np.sum(clean**2) / np.sum((other - clean) ** 2))

    stage = Dehum(RATE, [None if mains in (50, 60) else mains])
    ours = np.hstack([block[0] for block, _ in run(stage, Stream.of_array(noisy[None], RATE))])
    return max(snr(notched(noisy, mains, width)) for width in NOTCH_WIDTHS), snr(ours)


@one_blas_thread()
def stage_seconds(rate: int, channels: int, amplitude: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = write_recording(Path(folder, "in.wav"), TIMED_SECONDS, rate, channels, hum=amplitude)
        samples = soundfile.read(path, dtype="float32", always_2d=True)[0].T.copy()
    times = []
    for _ in range(REPEATS):
        start = clock.process_time()
        tallies = [tally for _, tally in run(Dehum(rate, [None]), Stream.of_array(samples, rate))]
        times.append(clock.process_time() - start)
        assert bool(tallies[0][0][None]) == bool(amplitude)
    return float(np.median(times))


def speed() -> None:
    print("| Input | With hum | Without |\n|---|---|---|")
    for rate, channels in TIMED:
        cells = (f"{stage_seconds(rate, channels, amplitude):.2f}" for amplitude in (0.01, 0))
        print(f"| {rate / 1000:g} kHz × {channels} | {' | '.join(cells)} |")


def quality() -> None:
    files = sorted(Path(os.environ["BAYESDEN_DATA"], "speech/dev/clean").iterdir())
    speech = np.concatenate([soundfile.read(path)[0] for path in files])
    clips = speech[: CLIPS * SECONDS * RATE].reshape(CLIPS, -1)
    rng = np.random.default_rng(0)
    print(
        "| Fundamental, Hz | Swing | Tuned notches | `--hum`, mean | Worst |\n" + "|---" * 5 + "|"
    )
    for mains, swing, period in CASES:
        gain = 10 ** (-INPUT_DB / 20)
        pairs = [
            (clip, clip + hum(rng, mains, swing, period) * clip.std() * gain) for clip in clips
        ]
        notches, ours = np.transpose([scores(*pair, mains) for pair in pairs])
        print(
            f"| {mains} | ±{swing} Hz in {period} s | {notches.mean():.1f} "
            f"| {ours.mean():.1f} | {ours.min():.1f} |"
        )


if __name__ == "__main__":
    speed() if sys.argv[1:] == ["speed"] else quality()
