"""Renders random pieces, as music that is known to be clean.

python -m training.render SOUNDFONT DIR     (needs fluidsynth)
"""

import struct
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np
import soundfile
from numpy.random import Generator

RATE = 48000
SECONDS = 10
# In MIDI's default tempo, with 500 ticks a beat, a tick is a millisecond.
TICKS_A_BEAT = 500
NOTE_ON, NOTE_OFF, CONTROL, PROGRAM = 0x90, 0x80, 0xB0, 0xC0
REVERB, DRUM_CHANNEL = 91, 9
# General MIDI programs. Pianos, guitars and basses come up more often, and effects never.
CHOIRS = (52, 53)
INSTRUMENTS = [*range(52), *range(55, 85), *range(86, 119), *[0, 1, 4, 24, 25, 26, 32, 33] * 4]
KITS = (0, 0, 8, 16, 24, 25, 32, 40, 48)
SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 6, 7, 10, 11))

# The time in seconds, and the message.
Event = tuple[float, bytes]


def _note(channel: int, key: int, start: float, seconds: float, force: float) -> list[Event]:
    pressed = bytes([NOTE_ON + channel, key, int(np.clip(force, 20, 127))])
    return [(start, pressed), (start + seconds, bytes([NOTE_OFF + channel, key, 0]))]


def _part(rng: Generator, channel: int, keys: list[int], beat: float) -> Iterator[Event]:
    """A walk over the scale, in single notes or chords."""
    step, held = beat * rng.choice([0.25, 0.5, 1, 1, 2, 4]), rng.choice([0.4, 0.9, 1, 2])
    chord = [0, 2, 4, 7][: rng.choice([1, 1, 2, 3, 4])]
    time, place, force = 0.0, rng.integers(len(keys) - 7), rng.uniform(50, 110)
    while time < SECONDS:
        seconds = step * rng.choice([1, 1, 1, 2, 3])
        place = np.clip(place + rng.integers(-3, 4), 0, len(keys) - 8)
        for interval in chord if rng.random() < 0.88 else []:
            start = time + rng.uniform(0, 0.02)
            yield from _note(
                channel, keys[place + interval], start, seconds * held, rng.normal(force, 12)
            )
        time += seconds


def _drums(rng: Generator, beat: float) -> Iterator[Event]:
    usual = [36, 38, rng.choice([42, 44, 46, 51, 69, 70])] if rng.random() < 0.8 else []
    for key in [*usual, *rng.integers(35, 82, rng.integers(1, 4))]:
        bar = rng.random(16) < rng.choice([0.1, 0.25, 0.6])
        force = rng.uniform(50, 115)
        for tick in np.flatnonzero(np.resize(bar, int(4 * SECONDS / beat))):
            yield from _note(DRUM_CHANNEL, key, tick * beat / 4, beat / 4, rng.normal(force, 12))


def _piece(rng: Generator, is_sung: bool) -> Iterator[Event]:
    beat, root, scale = rng.uniform(0.35, 1), rng.integers(12), SCALES[rng.integers(len(SCALES))]
    has_drums = not is_sung and rng.random() < 0.5
    parts = rng.choice([1, 2] if is_sung else [0, 1, 2, 3, 4, 5] if has_drums else [1, 1, 2, 3, 5])
    for channel in range(parts):
        lowest = root + 12 * rng.integers(*((3, 5) if is_sung else (2, 6)))
        keys = [lowest + 12 * octave + degree for octave in range(3) for degree in scale]
        yield 0, bytes([PROGRAM + channel, rng.choice(CHOIRS if is_sung else INSTRUMENTS)])
        yield 0, bytes([CONTROL + channel, REVERB, rng.integers(128)])
        yield from _part(rng, channel, keys, beat * (1 + is_sung))
    if has_drums:
        yield 0, bytes([PROGRAM + DRUM_CHANNEL, rng.choice(KITS)])
        yield from _drums(rng, beat)


def _midi(events: Iterator[Event]) -> bytes:
    track, now = b"", 0
    for time, message in sorted(events, key=lambda event: event[0]):
        wait = round(1000 * min(time, SECONDS)) - now
        now += wait
        if time < SECONDS or message[0] & 0xF0 == NOTE_OFF:
            track += bytes([0x80 | wait >> 7, wait & 0x7F]) + message
    track += b"\0\xff\x2f\0"
    return struct.pack(">4sI3H4sI", b"MThd", 6, 0, 1, TICKS_A_BEAT, b"MTrk", len(track)) + track


@click.command(context_settings={"show_default": True})
@click.argument("soundfont", type=click.Path(exists=True, dir_okay=False))
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--pieces", default=300)
def main(soundfont: str, folder: Path, pieces: int) -> None:
    """Write FOLDER/music and FOLDER/singing with a General MIDI SOUNDFONT."""
    for number in range(pieces):
        is_sung = number % 15 == 0
        path = folder / ("singing" if is_sung else "music") / f"{number:03}.flac"
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as scratch:
            score, sound = Path(scratch, "score.mid"), Path(scratch, "sound.wav")
            score.write_bytes(_midi(_piece(np.random.default_rng(number), is_sung)))
            options = f"-niq -r {RATE} -O float -o synth.dynamic-sample-loading=1".split()
            subprocess.run(["fluidsynth", *options, "-F", sound, soundfont, score], check=True)
            samples = soundfile.read(sound, SECONDS * RATE)[0].mean(axis=1)
        if samples.any():
            soundfile.write(path, 0.9 * samples / np.abs(samples).max(), RATE, "PCM_24")


if __name__ == "__main__":
    main()
