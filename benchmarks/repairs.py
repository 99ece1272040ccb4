"""`--declick` and `--declip` beside ffmpeg's filters, on real recordings with known damage.

python -m benchmarks.repairs          (BAYESDEN_DATA holds music/ and speech/)
python -m benchmarks.repairs speed    (whole runs, the default denoiser included)
"""

import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import soundfile

from bayesden.dsp.stream import Stream
from bayesden.kind import sampled
from bayesden.recipe import Recipe
from bayesden.repair.chain import repaired
from benchmarks.timing import BAYESDEN, FFMPEG, time_once

SECONDS, TIMED_REPEATS = 5, 3
CLICKS_A_SECOND, CRACKLES_A_SECOND = 20, 200


def recordings() -> dict[str, tuple[np.ndarray, int]]:
    data = Path(os.environ["BAYESDEN_DATA"])
    groups = {path.stem: [path] for path in sorted((data / "music").iterdir())}
    groups["speech, 16 kHz"] = sorted((data / "speech/dev/clean").iterdir())[:4]
    groups["speech, 48 kHz"] = sorted((data / "speech/fullband").iterdir())[4:8]
    found = {}
    for name, paths in groups.items():
        parts, rates = zip(*(soundfile.read(path, always_2d=True) for path in paths), strict=True)
        samples = np.concatenate(parts)[: SECONDS * rates[0], 0]
        found[name] = (0.25 * samples / np.abs(samples).max()).astype(np.float32), rates[0]
    return found


def with_clicks(shape, clean, rate, rng, size=3.0, a_second=CLICKS_A_SECOND):
    damaged = clean.copy()
    for at in rng.integers(0, len(clean) - rate // 400, a_second * len(clean) // rate):
        click = shape(rng, rate)
        damaged[at : at + len(click)] += rng.normal(0, size * clean.std()) * click
    return damaged


def tick(rng, rate):
    return 0.6 ** np.arange(8)


def ring(rng, rate):
    along = np.linspace(0, 1, round(rng.uniform(0.0003, 0.002) * rate))
    hertz = rng.uniform(1500, min(9000, 0.4 * rate))
    return np.exp(-4 * along) * np.cos(
        2 * np.pi * hertz / rate * np.arange(len(along)) + rng.random()
    )


def burst(rng, rate):
    along = np.linspace(0, 1, round(rng.uniform(0.0001, 0.002) * rate))
    return np.exp(-rng.uniform(0, 4) * along) * rng.normal(0, 0.6, len(along))


def speck(rng, rate):
    return rng.standard_normal(rng.integers(1, 4))


def clipped(share, clean, *_):
    level = np.quantile(np.abs(clean), 1 - share)
    return clean.clip(-level, level)


CASES = [
    ("declick", "Ticks of 8 samples", partial(with_clicks, tick)),
    ("declick", "Ringing clicks, 0.3 to 2 ms", partial(with_clicks, ring)),
    ("declick", "Bursts of noise, 0.1 to 2 ms", partial(with_clicks, burst)),
    ("declick", "Crackle", partial(with_clicks, speck, size=0.5, a_second=CRACKLES_A_SECOND)),
    ("declick", "None", lambda clean, *_: clean),
    *(("declip", f"{share:.1%} clipped", partial(clipped, share)) for share in (0.005, 0.02, 0.1)),
]
TIMED = [CASES[at] for at in (0, 1, 3, 5, 6)]


def ours(option: str, samples: np.ndarray, rate: int) -> np.ndarray:
    signal = sampled(Stream.of_array(samples[None], rate))
    return repaired(signal, Recipe.of({option: True}), 1).stream.whole()[0]


def ffmpeg(name: str, samples: np.ndarray, rate: int) -> np.ndarray:
    line = f"ffmpeg -v error -f f32le -ar {rate} -i - -af {name} -f f32le -"
    done = subprocess.run(line.split(), input=samples.tobytes(), capture_output=True, check=True)
    return np.frombuffer(done.stdout, np.float32)[: len(samples)]


def snr_db(clean: np.ndarray, other: np.ndarray) -> float:
    return -10 * np.log10(max(np.sum((other - clean) ** 2) / np.sum(clean**2), 1e-10))


def quality() -> None:
    print("| Damage | Input | ffmpeg | bayesden | Least gain over ffmpeg |\n" + "|---" * 5 + "|")
    for option, name, damage in CASES:
        scores = []
        for clean, rate in recordings().values():
            damaged = damage(clean, rate, np.random.default_rng(0))
            outputs = damaged, ffmpeg(f"a{option}", damaged, rate), ours(option, damaged, rate)
            scores.append([snr_db(clean, output) for output in outputs])
        cells = np.min(scores, axis=0) if name == "None" else np.mean(scores, axis=0)
        cells = [*cells, min(row[2] - row[1] for row in scores)]
        print(f"| {name} | {' | '.join(f'{cell:.1f}' for cell in cells)} |", flush=True)


def timed(command: str) -> tuple[float, float]:
    """Seconds on the clock and of CPU."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return time_once(command).seconds, sum(
        resource.getrusage(resource.RUSAGE_CHILDREN)[:2]
    ) - before


def speed() -> None:
    clips = [
        soundfile.read(path)
        for path in sorted(Path(os.environ["BAYESDEN_DATA"], "music").iterdir())
    ]
    music, rate = (
        np.concatenate([0.25 * clip / np.abs(clip).max() for clip, _ in clips]),
        clips[0][1],
    )
    print(
        f"{len(music) / rate:.0f} s of stereo\n\n| Damage | ffmpeg, s | CPU | bayesden, s | CPU |"
    )
    print("|---" * 5 + "|")
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "in.wav"), Path(folder, "out.wav")
        for option, name, damage in TIMED:
            rng = np.random.default_rng(0)
            soundfile.write(source, np.transpose([damage(row, rate, rng) for row in music.T]), rate)
            commands = (
                f"{FFMPEG} -y -i {source} -af a{option} {output}",
                f"{BAYESDEN} denoise {source} -o {output} -fq --{option}",
            )
            times = np.median([[timed(line) for line in commands] for _ in range(TIMED_REPEATS)], 0)
            print(f"| {name} | {' | '.join(f'{cell:.2f}' for cell in times.ravel())} |", flush=True)


if __name__ == "__main__":
    speed() if sys.argv[1:] == ["speed"] else quality()
