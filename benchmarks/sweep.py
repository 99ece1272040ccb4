"""Every feature by every route, and every shape of input, for finding the worst gap."""

import os
import statistics
from pathlib import Path

import numpy as np
import soundfile

import bayesden
from benchmarks.material import write_recording
from benchmarks.timing import (
    BAYESDEN,
    FFMPEG,
    clear_outputs,
    ffmpeg_band,
    print_heading,
    print_row,
    race,
    seconds,
)

RATE, USUAL_SECONDS = 44100, 180
BAND = {"band": "250-5000:0.01", "noise_var": 4e-4}

# The fastest peer of each kind, for in.wav.
PEERS = {
    "afftdn": f"{FFMPEG} -i in.wav -af afftdn out/a.wav",
    "firequalizer": f"{FFMPEG} -i in.wav -af {ffmpeg_band(250, 5000)} out/a.wav",
    "sox spectrogram": "sox in.wav -n spectrogram -o out/a.png",
    "sox stats": "sox in.wav -n stats",
    "copy": "cp in.wav out/a.wav",
}

FEATURES = {
    "adaptive": ({}, "afftdn"),
    "stationary": ({"prior": "stationary"}, "afftdn"),
    "speech": ({"prior": "speech"}, "afftdn"),
    "noise-region": ({"noise_region": "0-0.4"}, "afftdn"),
    "hum": ({"hum": "auto"}, "afftdn"),
    "band, given": (BAND, "firequalizer"),
    "band, learned": ({"band": "250-5000"}, "firequalizer"),
    "band, exact": (BAND | {"exact": True}, "firequalizer"),
    "reference": ({"reference": "example.wav", "noise_var": 4e-4}, "firequalizer"),
}

OTHER_COMMANDS = {
    "inspect": ("inspect {}", "sox stats"),
    "compare": ("compare in.wav {}", "copy"),
    "denoise --plot": ("denoise -q {} -o out/a.wav --plot out/a.png", "sox spectrogram"),
}

# Rate, channels, subtype and extension. The first is the one that the others are held against.
SHAPES = [
    (48000, 2, "PCM_16", "wav"),
    (48000, 2, "FLOAT", "wav"),
    (8000, 1, "ULAW", "wav"),
    (16000, 1, "PCM_16", "wav"),
    (96000, 2, "PCM_24", "wav"),
    (96000, 8, "DOUBLE", "wav"),
    (44100, 2, "PCM_16", "flac"),
]
SHAPE_SAMPLES = 30_000_000


def denoise(options: dict[str, object], source: str = "in.wav", output: str = "out/a.wav") -> str:
    flags = (f"--{name.replace('_', '-')} {value}" for name, value in options.items())
    return f"{BAYESDEN} denoise -q {source} -o {output} {' '.join(flags).replace(' True', '')}"


def api_seconds(samples: np.ndarray, rate: float, options: dict[str, object]) -> float:
    return statistics.median(
        seconds(lambda: bayesden.denoise(samples, rate, **options)) for _ in range(3)
    )


def print_routes(
    title: str,
    source: str,
    signal: tuple[np.ndarray, float],
    features: dict[str, tuple[dict[str, object], str]],
    commands: dict[str, tuple[str, str]],
    peers: dict[str, str],
) -> None:
    """Times `source` as a file and in a pipe, and its `signal` in Python, beside each one's peer.

    `features` are settings of `denoise`, and `commands` are command lines with {} for the input.
    """
    theirs = {name: timing.seconds for name, timing in race(peers, 3, clear_outputs).items()}
    print_heading(title, "Feature", "File", "Pipe", "API", "Peak MB", "Peer", "Its time", "Ratio")
    rows = {
        name: (denoise(its, source, f"out/{source}"), denoise(its, "-", "-") + " | cat", its, peer)
        for name, (its, peer) in features.items()
    } | {
        name: (*(f"{BAYESDEN} {line.format(each)}" for each in (source, "-")), None, peer)
        for name, (line, peer) in commands.items()
    }
    for name, (direct, piped, options, peer) in rows.items():
        routes = {"file": direct, "pipe": f"cat {source} | {piped}"}
        file, pipe = race(routes, 3, clear_outputs).values()
        api = "" if options is None else api_seconds(*signal, options)
        memory, ratio = round(max(file.megabytes, pipe.megabytes)), theirs[peer] / file.seconds
        print_row(name, file.seconds, pipe.seconds, api, memory, peer, theirs[peer], ratio)


def features() -> None:
    write_recording(Path("example.wav"), 5, RATE, 2)
    write_recording(Path("in.wav"), USUAL_SECONDS, RATE, 2, hum=0.01)
    signal = soundfile.read("in.wav", dtype="float32")
    title = f"Seconds for {USUAL_SECONDS} s of 44.1 kHz stereo"
    print_routes(title, "in.wav", signal, FEATURES, OTHER_COMMANDS, PEERS)


def formats() -> None:
    band = {"band": "250-3500:0.01", "noise_var": 4e-4}
    cases = {"adaptive": {}, "band": band}
    files = {}
    for rate, channels, subtype, extension in SHAPES:
        path = Path(f"shape{len(files)}.{extension}")
        length = SHAPE_SAMPLES / rate / channels
        write_recording(path, length, rate, channels, subtype)
        files[f"{rate / 1000:g} kHz × {channels}, {subtype} {extension}"] = path
    os.sync()
    columns = []
    for options in cases.values():
        commands = {name: denoise(options, str(at), f"out/{at}") for name, at in files.items()}
        columns.append(list(race(commands, 3, clear_outputs).values()))
    title = "Nanoseconds for each sample, whole process, and the ratio to the first row"
    print_heading(title, "Input", *cases, "Peak MB")
    rows = list(zip(*columns, strict=True))
    for (name, path), row in zip(files.items(), rows, strict=True):
        cells = [
            f"{its.seconds / SHAPE_SAMPLES * 1e9:.0f} ({its.seconds / first.seconds:.1f}×)"
            for its, first in zip(row, rows[0], strict=True)
        ]
        print_row(name, *cells, round(max(timing.megabytes for timing in row)))
        path.unlink()
