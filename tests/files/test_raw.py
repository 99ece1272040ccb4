import os

import numpy as np
import pytest
import soundfile

from bayesden.files.audio import open_audio, open_audio_writer
from bayesden.files.audio.encoding import RAW_ENCODINGS
from bayesden.files.inputs import open_input
from tests.files.audio_helpers import chunk, ffmpeg, fmt, needs_ffmpeg, tones, wav, write

UNCHANGED = "denoise --max-reduction 0 --no-report"


@needs_ffmpeg
def test_every_format_is_ffmpegs_and_comes_back_unchanged(command, tmp_path):
    write("in.wav", samples := tones(4000, 2), 8000)
    ffmpeg("-i", "in.wav", *(word for name in RAW_ENCODINGS for word in ("-f", name, name)))
    for name, encoding in RAW_ENCODINGS.items():
        line = f"{UNCHANGED} {name} --raw {name}:8k:2 -f -o out --residual rest.wav"
        assert command(line).status == 0
        assert (tmp_path / "out").read_bytes() == (tmp_path / name).read_bytes()
        found = encoding.decode((tmp_path / name).read_bytes(), 2).T
        assert np.allclose(found, samples, atol=0.02 if encoding.width == 1 else 1e-4), name


def test_output_may_be_any_format_and_any_input_may_become_raw(command, tmp_path):
    samples = np.arange(-4000, 4000, dtype=">i2")
    (tmp_path / "in.pcm").write_bytes(samples.tobytes() + b"1")
    assert "last 1 byte" in command(f"{UNCHANGED} in.pcm --raw s16be:8000:1 -o out.flac").err
    assert np.array_equal(soundfile.read("out.flac", dtype="int16")[0], samples)
    assert "has a header" in command(f"{UNCHANGED} out.flac --raw u8:100:1 -o back.raw").err
    assert np.array_equal(np.fromfile("back.raw", "<i2"), samples)


def test_folders_take_raw_files_once_they_are_described(command, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/a.pcm").write_bytes(data := bytes(range(200)))
    assert command(f"{UNCHANGED} in --out-dir out").status == 1
    assert (
        command(f"{UNCHANGED} in --out-dir out --raw mulaw:8000:1 --sample-format pcm16").status
        == 0
    )
    assert (tmp_path / "out/a.pcm").stat().st_size == 2 * len(data)


@pytest.mark.parametrize(
    "spec", ["s16le", "s17:8000:1", "u8:0:1", "u8:8000.5:1", "u8:8000:0", "u8:8k:x"]
)
def test_bad_description_is_wrong_usage(command, tmp_path, spec):
    (tmp_path / "in.raw").write_bytes(bytes(100))
    ran = command(f"denoise in.raw --raw {spec} -o out.wav")
    assert (ran.status, ran.err.count("\n"), "--raw" in ran.err) == (2, 1, True)


@pytest.mark.parametrize("size", [None, 0, 0x7FFFF000, 32000])
def test_a_live_pipe_passes_on_each_millisecond(size):
    """It would hang if anything waited for more."""
    (source_end, microphone), (speaker, sink_end) = os.pipe(), os.pipe()
    os.write(
        microphone, (b"" if size is None else wav(fmt(), chunk(b"data", b"", size))) + bytes(16)
    )
    with open_input(f"/dev/fd/{source_end}") as source, open(sink_end, "wb") as file:
        audio = open_audio(source, "s16le:8000:1", live=True)
        blocks, sent = audio.stream.blocks(), bytes(16)
        with open_audio_writer(file, "out", audio.stream, audio, "raw") as writer:
            for number in range(5):
                writer.write(next(blocks))
                assert os.read(speaker, 1000) == sent
                os.write(microphone, sent := bytes([number]) * 16)
    for end in (source_end, microphone, speaker):
        os.close(end)
