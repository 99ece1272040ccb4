"""bayesden beside sox and ffmpeg, as whole processes: python -m benchmarks.speed [CASE...]

With no case it runs the headline ones. BAYESDEN_DATA holds speech/dev/noisy.
"""

import compileall
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
import soundfile

import bayesden
from bayesden.jobs.cores import usable_cores
from benchmarks.material import write_clips, write_recording
from benchmarks.sweep import features, formats
from benchmarks.timing import (
    BAYESDEN,
    FFMPEG,
    at_real_pace,
    clear_outputs,
    ffmpeg_band,
    machine,
    print_heading,
    print_race,
    print_row,
    race,
)

DENOISE = f"{BAYESDEN} denoise -q"
GIVEN = ":0.01 --noise-var 4e-4"
RATE = 48000


def recording(minutes: int, hum: float = 0) -> str:
    name = f"{minutes}-minutes-{hum}.wav"
    if not os.path.exists(name):
        write_recording(Path(name), 60 * minutes, RATE, 2, hum=hum)
        os.sync()
    return name


def bands() -> None:
    given = [(10, *band, GIVEN) for band in ((300, 3400), (100, 200), (80, 16000))]
    names = ("Minutes", "Band", "Energies", "bayesden", "Peak MB", "firequalizer", "Ratio")
    print_heading("Seconds for a band, 48 kHz stereo", *names, "sox sinc", "Ratio")
    for minutes, low, high, energies in [*given, (10, 300, 3400, ""), (3, 300, 3400, "")]:
        source, band = recording(minutes), f"{low}-{high}"
        commands = {
            "bayesden": f"{DENOISE} {source} -o out/a.wav --band {band}{energies}",
            "ffmpeg": f"{FFMPEG} -i {source} -af {ffmpeg_band(low, high)} out/a.wav",
            "sox": f"sox {source} out/a.wav sinc {band}",
        }
        ours, *peers = race(commands, 3, clear_outputs).values()
        theirs = (cell for peer in peers for cell in (peer.seconds, peer.seconds / ours.seconds))
        how = "given" if energies else "learned"
        print_row(minutes, band, how, ours.seconds, round(ours.megabytes), *theirs)


def priors() -> None:
    source = recording(10)
    subprocess.run(f"sox {source} -n trim 0 0.4 noiseprof long.prof", shell=True, check=True)
    commands = {
        "bayesden": f"{DENOISE} {source} -o out/a.wav",
        "ffmpeg afftdn": f"{FFMPEG} -i {source} -af afftdn out/a.wav",
        "sox noisered": f"sox {source} out/a.wav noisered long.prof 0.21",
        "bayesden --prior speech": f"{DENOISE} {source} -o out/a.wav --prior speech",
        "bayesden inspect": f"{BAYESDEN} inspect {source}",
    }
    print_race("Learned priors, 10 minutes of 48 kHz stereo", race(commands, 3, clear_outputs))


def batch() -> None:
    write_clips(Path("clips"), 800)
    subprocess.run("sox clips/000.wav -n trim 0 0.4 noiseprof clips.prof", shell=True, check=True)
    ours = f"{DENOISE} clips --out-dir out"
    each_clip = f"ls clips | xargs -P {usable_cores()} -I @ sox clips/@ out/@"
    commands = {
        "bayesden --no-report": f"{ours} --no-report",
        "xargs -P, sox noisered": f"{each_clip} noisered clips.prof 0.21",
        "bayesden, with reports": ours,
    }
    print_race("800 clips of 2 to 3 s at 16 kHz", race(commands, 3, clear_outputs))
    commands = {
        "bayesden, given energies": f"{ours} --no-report --band 300-3400{GIVEN}",
        "xargs -P, sox sinc": f"{each_clip} sinc 300-3400",
        "bayesden, learned energies": f"{ours} --no-report --band 300-3400",
    }
    print_race("The same with a band", race(commands, 3, clear_outputs))


def hour() -> None:
    repairs = "-o out/a.wav --hum auto --declick --declip"
    commands = {
        f"{minutes} minutes": f"{DENOISE} {recording(minutes, hum=0.01)} {repairs}"
        for minutes in (6, 60)
    }
    print_race("Every repair, 48 kHz stereo with hum", race(commands, 1, clear_outputs))


def live() -> None:
    names = ("Channels", "Median lag, ms", "99th percentile, ms", "Share of a core")
    print_heading("--live at 48 kHz, fed 10 ms at a time at a microphone's pace", *names)
    for channels in (1, 2):
        samples, _ = soundfile.read(write_recording(Path("live.wav"), 8, RATE, channels))
        command = f"{DENOISE} --live --raw f64le:{RATE}:{channels}"
        lags, share = at_real_pace(command, samples.reshape(-1, RATE // 100 * channels), 0.01)
        print_row(channels, *np.percentile(1000 * lags, [50, 99]), share)


def startup() -> None:
    write_recording(Path("short.wav"), 2, 16000, 1)
    commands = {
        "bayesden": f"{DENOISE} short.wav -o out/a.wav",
        "bayesden --band": f"{DENOISE} short.wav -o out/a.wav --band 300-3400",
        # bayesden starts BLAS with one thread, so the bare import gets the same help.
        "import click, numpy": f"OPENBLAS_NUM_THREADS=1 {sys.executable} -c 'import click, numpy'",
        "bayesden --help": f"{BAYESDEN} --help",
    }
    print_race("A 2 s clip", race(commands, 9, clear_outputs))


def rnnoise() -> None:
    source, script = recording(3), Path(__file__).with_name("rnnoise.py")
    commands = {
        "bayesden --prior speech": f"{DENOISE} {source} -o out/a.wav --prior speech",
        "RNNoise": f"{sys.executable} {script} {source} out/a.wav",
    }
    print_race("3 minutes of 48 kHz stereo", race(commands, 1, clear_outputs))


HEADLINE = {case.__name__: case for case in (bands, priors, batch, hour, live, startup)}
CASES = HEADLINE | {case.__name__: case for case in (rnnoise, features, formats)}
CASES["tables"] = lambda: import_module("benchmarks.tables").main()
CASES["fit"] = lambda: import_module("benchmarks.fit").main()


def main(names: list[str]) -> None:
    if not set(names) <= CASES.keys():
        raise SystemExit(f"the cases are: {' '.join(CASES)}")
    print(machine())
    # As installing does. Compiling the sources again would otherwise be timed with every run.
    compileall.compile_dir(bayesden.__path__[0], quiet=1)
    if "BAYESDEN_DATA" in os.environ:
        os.environ["BAYESDEN_DATA"] = os.path.abspath(os.environ["BAYESDEN_DATA"])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in names or HEADLINE:
            CASES[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
