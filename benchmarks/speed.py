"""bayesden beside sox and ffmpeg, as whole processes: python -m benchmarks.speed [CASE...]"""

import compileall
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import bayesden
from bayesden.jobs.cores import usable_cores
from benchmarks.material import write_recording
from benchmarks.sweep import features, formats, growth
from benchmarks.timing import BAYESDEN, FFMPEG, clear_outputs, ffmpeg_band, print_race, race

DENOISE = f"{BAYESDEN} denoise -q"


def long_recording() -> None:
    if not os.path.exists("long.wav"):
        write_recording(Path("long.wav"), 600, 48000, 2)
        subprocess.run("sox long.wav -n trim 0 0.4 noiseprof long.prof", shell=True, check=True)
        os.sync()


def bands() -> None:
    long_recording()
    commands = {
        "bayesden, given energies": f"{DENOISE} long.wav -o out/a.wav "
        "--band 300-3400:0.01 --noise-var 4e-4",
        "sox sinc": "sox long.wav out/a.wav sinc 300-3400",
        "ffmpeg firequalizer": f"{FFMPEG} -i long.wav -af {ffmpeg_band(300, 3400)} out/a.wav",
        "bayesden, learned energies": f"{DENOISE} long.wav -o out/a.wav --band 300-3400",
    }
    print_race("A band, 10 minutes of 48 kHz stereo", race(commands, 9, clear_outputs))


def priors() -> None:
    long_recording()
    commands = {
        "bayesden": f"{DENOISE} long.wav -o out/a.wav",
        "ffmpeg afftdn": f"{FFMPEG} -i long.wav -af afftdn out/a.wav",
        "sox noisered": "sox long.wav out/a.wav noisered long.prof 0.21",
        "bayesden --prior speech": f"{DENOISE} long.wav -o out/a.wav --prior speech",
    }
    rnnoise = f"{sys.executable} {Path(__file__).with_name('rnnoise.py')} long.wav out/a.wav"
    # RNNoise is so far behind that one round settles it.
    timings = race(commands, 5, clear_outputs) | race({"RNNoise": rnnoise}, 1, clear_outputs)
    print_race("Learned priors, 10 minutes of 48 kHz stereo", timings)


def batch() -> None:
    os.mkdir("clips")
    for index in range(800):
        write_recording(Path(f"clips/{index:03}.wav"), 2 + index / 800, 16000, 1, seed=index)
    subprocess.run("sox clips/000.wav -n trim 0 0.4 noiseprof clips.prof", shell=True, check=True)
    each_clip = f"ls clips | xargs -P {usable_cores()} -I @ sox clips/@ out/@"
    commands = {
        "bayesden --no-report": f"{DENOISE} clips --out-dir out --no-report",
        "xargs -P, sox noisered": f"{each_clip} noisered clips.prof 0.21",
        "bayesden, with reports": f"{DENOISE} clips --out-dir out",
    }
    print_race("800 clips of 2 to 3 s at 16 kHz", race(commands, 5, clear_outputs))
    band = f"{DENOISE} clips --out-dir out --no-report --band 300-3400"
    commands = {
        "bayesden, given energies": f"{band}:0.01 --noise-var 4e-4",
        "xargs -P, sox sinc": f"{each_clip} sinc 300-3400",
        "bayesden, learned energies": band,
    }
    print_race("The same with a band", race(commands, 5, clear_outputs))


def startup() -> None:
    write_recording(Path("short.wav"), 2, 16000, 1)
    # bayesden starts BLAS with one thread, so the bare import gets the same help.
    bare = f"{sys.executable} -c 'import click, numpy, soundfile'"
    commands = {
        "bayesden": f"{DENOISE} short.wav -o out/a.wav",
        "import click, numpy, soundfile": bare,
        "the same, one BLAS thread": f"OPENBLAS_NUM_THREADS=1 {bare}",
        "bayesden --help": f"{BAYESDEN} --help",
    }
    print_race("A 2 s clip", race(commands, 21, clear_outputs))


def tables() -> None:
    from benchmarks.tables import main

    main()


def fit() -> None:
    from benchmarks.fit import main

    main()


CASES: dict[str, Callable[[], None]] = {
    case.__name__: case
    for case in (bands, priors, batch, startup, features, formats, growth, tables, fit)
}


def main(names: list[str]) -> None:
    if not set(names) <= CASES.keys():
        raise SystemExit(f"the cases are: {' '.join(CASES)}")
    # As installing does. Compiling the sources again would otherwise be timed with every run.
    compileall.compile_dir(bayesden.__path__[0], quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in names or CASES:
            CASES[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
