"""bayesden beside its peers, on any folders: python -m benchmarks.quality CLEAN [NOISY]"""

import re
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

import click
import numpy as np

from bayesden.dsp.bins import bin_energies
from bayesden.dsp.frames import Frames
from bayesden.errors import BayesdenError
from bayesden.files.signals import open_signal
from bayesden.recipe import Recipe
from bayesden.reports.comparison import Scorer
from benchmarks.denoisers import DENOISERS, Case

# Each column: its title, the score it sums up, how, and the decimals shown.
COLUMNS = [
    ("SNR", "snr", np.mean, 1),
    ("Worst SNR", "snr", np.min, 1),
    ("Worst change", "change", np.min, 1),
    ("SI-SDR", "si_sdr", np.mean, 1),
    ("PESQ", "pesq", np.mean, 2),
    ("STOI", "stoi", np.mean, 3),
    ("Kurtosis ratio", "kurtosis", np.median, 2),
]


def read(path: Path) -> tuple[np.ndarray, float, str]:
    with open_signal(str(path), Recipe()) as file:
        stream = file.signal.stream
        kind = "audio" if file.signal.is_audio else "series"
        return stream.whole().T.astype(float), stream.rate, kind


def cases(
    clean_folder: Path, noisy_folder: Path | None, white: float | None, region: str | None
) -> Iterator[tuple[str, Case]]:
    seconds = tuple(map(float, region.split("-"))) if region else None
    paths = sorted(path for path in clean_folder.rglob("*") if path.is_file())
    for seed, path in enumerate(paths):
        name = path.relative_to(clean_folder)
        clean, rate, kind = read(path)
        noisy = read(noisy_folder / name)[0] if noisy_folder else clean
        if noisy.shape != clean.shape:
            raise BayesdenError(f"is {clean.shape} clean, but {noisy.shape} noisy", file=str(name))
        if white is not None:
            power = np.mean(clean**2) if kind == "audio" else clean.var(axis=0)
            noise = np.random.default_rng(seed).standard_normal(clean.shape)
            noisy = noisy + noise * np.sqrt(power / 10 ** (white / 10))
        yield str(name), Case(clean, noisy, rate, kind, seconds)


def scores(case: Case, output: np.ndarray, speech: bool) -> dict[str, float]:
    before, after = (Scorer(output.shape[1], about_mean=case.kind == "series") for _ in range(2))
    before.add(case.clean.T, case.noisy.T)
    after.add(case.clean.T, output.T)
    found = {"snr": after.overall().snr_db, "si_sdr": after.overall().si_sdr_db}
    if case.noisy is not case.clean:
        found["change"] = found["snr"] - before.overall().snr_db
    if speech:
        found |= speech_scores(case.clean.mean(axis=1), output.mean(axis=1), round(case.rate))
    if case.region and case.kind == "audio":
        left, noise = (kurtosis(each[case.noise_only], case.rate) for each in (output, case.noisy))
        found["kurtosis"] = left / noise
    return found


def speech_scores(clean: np.ndarray, output: np.ndarray, rate: int) -> dict[str, float]:
    """PESQ is wide-band at 16 kHz, or narrow-band at 8 kHz for rates that hold no more."""
    from pesq import pesq
    from pystoi import stoi
    from scipy.signal import resample_poly

    target, mode = (16000, "wb") if rate >= 16000 else (8000, "nb")
    pair = (resample_poly(each, target, rate) for each in (clean, output))
    return {"pesq": pesq(target, *pair, mode), "stoi": stoi(clean, output, rate)}


def kurtosis(noise: np.ndarray, rate: float) -> float:
    """Of the energies over time, averaged over the bins. Warbling raises it."""
    frames = Frames.lasting(0.032, rate)
    energies = bin_energies(frames.analyse(noise[: len(noise) // frames.hop * frames.hop].T))
    mean, mean_square = energies.mean(axis=1), (energies**2).mean(axis=1)
    return float(np.mean(mean_square[mean > 0] / mean[mean > 0] ** 2))


def print_table(rows: dict[str, list[dict[str, float]]]) -> None:
    columns = [column for column in COLUMNS if column[1] in next(iter(rows.values()))[0]]
    print("| Method |", " | ".join(title for title, *_ in columns), "|")
    print("|---" * (len(columns) + 1) + "|")
    for name, files in rows.items():
        cells = (
            f"{sum_up([file[key] for file in files]):.{decimals}f}"
            for _, key, sum_up, decimals in columns
        )
        print(f"| {name} |", " | ".join(cells), "|")


def checked_region(_context: object, _option: object, text: str | None) -> str | None:
    if text and not re.fullmatch(r"\d*\.?\d+-\d*\.?\d+", text):
        raise click.BadParameter("give seconds, like 0-0.4")
    return text


FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("clean", type=FOLDER)
@click.argument("noisy", type=FOLDER, required=False)
@click.option("--white", type=float, metavar="DB", help="Add seeded white noise at this SNR.")
@click.option("--noise-region", callback=checked_region, help="Seconds of noise alone, like 0-0.4.")
@click.option("--speech", is_flag=True, help="Add PESQ and STOI, and denoisers made for speech.")
@click.option("--only", multiple=True, metavar="GLOB", help="Methods to run, like 'bayesden*'.")
@click.option("--each", is_flag=True, help="A row for each file and method.")
def main(
    clean: Path,
    noisy: Path | None,
    white: float | None,
    noise_region: str | None,
    speech: bool,
    only: tuple[str, ...],
    each: bool,
) -> None:
    """Scores the audio files or tables in NOISY against those of the same name in CLEAN.

    Without NOISY or --white, the clean files are the input: the scores then show the harm done.
    """
    rows: dict[str, list[dict[str, float]]] = {}
    try:
        for file, case in cases(clean, noisy, white, noise_region):
            given = {"audio": case.kind == "audio", "speech": speech, "region": noise_region}
            for name, denoiser in DENOISERS.items():
                wanted = any(fnmatch(name, pattern) for pattern in only or "*")
                if wanted and all(given[need] for need in denoiser.needs):
                    found = scores(case, denoiser.run(case), speech)
                    rows.setdefault(f"{file}, {name}" if each else name, []).append(found)
    except BayesdenError as error:
        raise click.ClickException(str(error)) from None
    if not rows:
        raise click.ClickException("there is no file, or no method for it")
    print_table(rows)


if __name__ == "__main__":
    main()
