"""Making audio files byte by byte, and passing them through the readers and writers."""

import json
import os
import shutil
import struct
import subprocess
import threading
from contextlib import contextmanager, suppress

import numpy as np
import pytest

from bayesden.dsp.stream import Stream
from bayesden.files.audio import open_audio, open_audio_writer
from bayesden.files.formats import format_of
from bayesden.files.inputs import open_input
from bayesden.files.outputs import Outputs

needs_ffmpeg = pytest.mark.skipif(not shutil.which("ffmpeg"), reason="ffmpeg is not installed")
needs_sox = pytest.mark.skipif(not shutil.which("sox"), reason="sox is not installed")


def ffmpeg(*arguments):
    command = ["ffmpeg", "-nostdin", "-v", "error", "-y", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout


def decoded(path, channels, format="f32le", *options):
    """By ffmpeg, as (frames, channels)."""
    data = ffmpeg("-i", path, *options, "-f", format, "-")
    return np.frombuffer(data, "<f4" if format == "f32le" else "<f8").reshape(-1, channels)


def ffprobe(path):
    entries = ["-show_streams", "-show_format", "-show_chapters"]
    command = ["ffprobe", "-v", "error", *entries, "-of", "json", f"file:{path}"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def chunk(name, body, size=None):
    return (
        name + struct.pack("<I", len(body) if size is None else size) + body + bytes(len(body) % 2)
    )


def fmt(channels=1, rate=8000, bits=16, tag=1, extension=b""):
    frame = channels * -(-bits // 8)
    fields = struct.pack("<HHIIHH", tag, channels, rate, rate * frame % 2**32, frame, bits)
    return chunk(b"fmt ", fields + extension)


def extensible(channels, bits, valid, mask):
    guid = bytes.fromhex("0100000000001000800000aa00389b71")
    return fmt(channels, 8000, bits, 0xFFFE, struct.pack("<HHI", 22, valid, mask) + guid)


def wav(*chunks, size=None):
    return chunk(b"RIFF", b"WAVE" + b"".join(chunks), size)[: 12 + sum(map(len, chunks))]


def pcm16(rng, frames, channels=1):
    return rng.integers(-32768, 32768, (frames, channels)).astype("<i2")


def tones(frames, channels, rate=48000):
    """(frames, channels), with another pitch in each channel."""
    return 0.4 * np.sin(
        2 * np.pi * np.outer(np.arange(frames), 400 + 90 * np.arange(channels)) / rate
    )


@contextmanager
def piped(data):
    """The name of a pipe that gives `data`, as the shell's <(...) does."""
    reading, writing = os.pipe()

    def feed():
        with suppress(BrokenPipeError), open(writing, "wb") as pipe:
            pipe.write(data)

    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        yield f"/dev/fd/{reading}"
    finally:
        os.close(reading)
        feeder.join()


@contextmanager
def drained(received):
    """The name of a pipe whose contents are added to the bytearray `received`."""
    reading, writing = os.pipe()
    with open(reading, "rb") as pipe:
        drain = threading.Thread(target=lambda: received.extend(pipe.read()))
        drain.start()
        try:
            yield f"/dev/fd/{writing}"
        finally:
            os.close(writing)
            drain.join()


def read(path):
    """The samples as (frames, channels), and the `AudioInput`."""
    with open_input(str(path)) as source:
        audio = open_audio(source)
        return audio.stream.whole().T, audio


def copy(source_path, target, format=None, sample_format=None, bitrate=None):
    with open_input(str(source_path)) as source:
        audio = open_audio(source)
        return _write(str(target), audio.stream, audio, format, sample_format, bitrate)


def write(target, samples, rate=8000, format=None, sample_format=None):
    return _write(str(target), Stream.of_array(samples.T, rate), None, format, sample_format)


def _write(name, stream, like, format, *choices):
    with (
        Outputs(force=True) as outputs,
        open_audio_writer(
            outputs.open(name), name, stream, like, format or format_of(name), *choices
        ) as writer,
    ):
        for block in stream.blocks():
            writer.write(block)
    return writer
