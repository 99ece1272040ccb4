import os
import struct
import tracemalloc

import numpy as np
import pytest
import soundfile

from bayesden.errors import BayesdenError
from bayesden.files.audio import open_audio
from bayesden.files.inputs import open_input
from tests.files.audio_helpers import chunk, extensible, fmt, pcm16, piped, read, wav

INFO = chunk(b"LIST", b"INFO" + chunk(b"INAM", b"Take 1\0"))


@pytest.fixture(params=["file", "pipe"])
def read_bytes(request, tmp_path):
    def from_file(data):
        (tmp_path / "in.wav").write_bytes(data)
        return read(tmp_path / "in.wav")

    def from_pipe(data):
        with piped(data) as name:
            return read(name)

    return from_file if request.param == "file" else from_pipe


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64", "RIFX"])
@pytest.mark.parametrize(
    "subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE", "ULAW", "ALAW"]
)
def test_samples_equal_libsndfiles(tmp_path, rng, read_bytes, container, subtype):
    path = tmp_path / "made.wav"
    layout = {"format": "WAV", "endian": "BIG"} if container == "RIFX" else {"format": container}
    soundfile.write(path, rng.uniform(-1, 1, (3001, 3)), 8000, subtype, **layout)
    samples, audio = read_bytes(path.read_bytes())
    assert np.array_equal(samples, soundfile.read(path)[0])
    assert samples.dtype == (np.float64 if subtype in ("PCM_32", "DOUBLE") else np.float32)
    assert audio.warnings == []


@pytest.mark.parametrize("declared", [0, 2000, 30000])
@pytest.mark.parametrize("riff_size", [None, 0, 36])
def test_wrong_size_is_recovered_with_both_lengths(rng, read_bytes, declared, riff_size):
    pcm = pcm16(rng, 9000)
    samples, audio = read_bytes(wav(fmt(), chunk(b"data", pcm.tobytes(), declared), size=riff_size))
    assert np.array_equal(samples * 32768, pcm)
    if declared or audio.stream.replayable:
        (warning,) = audio.warnings
        assert f"hold {declared // 2} frames" in warning
        assert "9000 (1.125 s)" in warning


def test_stale_size_is_recovered_when_silence_follows(read_bytes):
    pcm = np.r_[np.ones(1000), np.zeros(80000), np.ones(1000)].astype("<i2")
    samples, _ = read_bytes(wav(fmt(), chunk(b"data", pcm.tobytes(), 2000), size=2036))
    assert np.array_equal(samples[:, 0] * 32768, pcm)


def test_file_cut_inside_a_frame_keeps_its_whole_frames(rng, read_bytes):
    pcm = pcm16(rng, 100, 2)
    samples, audio = read_bytes(wav(fmt(2), chunk(b"data", pcm.tobytes()))[:-5])
    assert np.array_equal(samples * 32768, pcm[:98])
    assert "is cut short" in audio.warnings[0]


@pytest.mark.parametrize("placeholder", [0xFFFFFFFF, 0x7FFFF000, 0x7FFFEFFC, 0x80000000])
@pytest.mark.parametrize("closing", [b"", INFO])
def test_unknown_length_is_read_to_the_end(rng, read_bytes, placeholder, closing):
    pcm = pcm16(rng, 200_000)
    data = wav(fmt(), chunk(b"data", pcm.tobytes(), placeholder), closing, size=placeholder)
    samples, audio = read_bytes(data)
    assert np.array_equal(samples * 32768, pcm)
    assert audio.warnings == []


def test_file_goes_on_past_its_placeholder_size(tmp_path):
    path = tmp_path / "sparse.wav"
    path.write_bytes(wav(fmt(), chunk(b"data", b"", 0x7FFFF000), size=0x7FFFF024))
    os.truncate(path, 44 + 3 * 2**30)
    with open_input(str(path)) as source:
        audio = open_audio(source)
        assert audio.stream.frames == 3 * 2**29


@pytest.mark.parametrize(
    "tail",
    [bytes(3000), b"TAG" + b"x" * 125, b"ID3\3\0\0\0\0\0\5hello", INFO, INFO + bytes(10), b"\n"],
    ids=["padding", "id3v1", "id3v2", "chunk", "chunk-and-padding", "newline"],
)
def test_what_was_appended_is_not_played(rng, read_bytes, tail):
    pcm = pcm16(rng, 5000)
    samples, _ = read_bytes(wav(fmt(), chunk(b"data", pcm.tobytes())) + tail)
    assert np.array_equal(samples * 32768, pcm)


def test_cut_closing_chunk_is_left_out_with_a_warning(rng, read_bytes):
    pcm = pcm16(rng, 50)
    samples, audio = read_bytes(wav(fmt(), chunk(b"data", pcm.tobytes()), INFO)[:-6])
    assert len(samples) == 50
    assert "no whole chunk" in audio.warnings[0]


def test_forgotten_pad_bytes(read_bytes):
    data = wav(fmt(bits=8), chunk(b"note", b"odd")[:-1], chunk(b"data", b"\x80\x81\x82")[:-1], INFO)
    samples, audio = read_bytes(data)
    assert (samples[:, 0] * 128).tolist() == [0, 1, 2]
    assert [name for name, _ in audio.metadata.after] == [b"LIST"]


def test_format_after_the_samples(rng, read_bytes):
    pcm = pcm16(rng, 50, 2)
    samples, _ = read_bytes(wav(chunk(b"data", pcm.tobytes()), fmt(2)))
    assert np.array_equal(samples * 32768, pcm)


def test_passes_over_a_file_are_independent(tmp_path, rng):
    pcm = pcm16(rng, 300_000)
    (tmp_path / "in.wav").write_bytes(wav(fmt(), chunk(b"data", pcm.tobytes())))
    with open_input(str(tmp_path / "in.wav")) as source:
        audio = open_audio(source)
        pairs = list(zip(audio.stream.blocks(), audio.stream.blocks(), strict=True))
    for blocks in zip(*pairs, strict=True):
        assert np.array_equal(np.hstack(blocks).T * 32768, pcm)


def test_pipe_gives_blocks_before_it_ends(rng):
    reading, writing = os.pipe()
    os.write(writing, wav(fmt(), chunk(b"data", pcm16(rng, 8000).tobytes(), 0xFFFFFFFF)))
    with open_input(f"/dev/fd/{reading}") as source:
        audio = open_audio(source)
        assert next(audio.stream.blocks()).shape[1] > 4000
    os.close(reading)
    os.close(writing)


def test_pipe_is_read_in_constant_memory():
    with piped(wav(fmt(), chunk(b"data", bytes(40 << 20), 0xFFFFFFFF))) as name:
        tracemalloc.start()
        with open_input(name) as source:
            audio = open_audio(source)
            frames = sum(block.shape[1] for block in audio.stream.blocks())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert frames == 20 << 20
    assert peak < 8 << 20


def _floats_with(value):
    samples = np.zeros((16000, 2), "<f4")
    samples[12000, 1] = value
    return wav(fmt(2, bits=32, tag=3), chunk(b"data", samples.tobytes()))


SOME = chunk(b"data", bytes(range(120)))
FAULTS = {
    r"not finite \(nan\) at 1.5 s in channel 2": _floats_with(np.nan),
    r"not finite \(-inf\) at 1.5 s in channel 2": _floats_with(-np.inf),
    "holds no samples": wav(fmt(), chunk(b"data", b""), INFO),
    "before any samples": wav(fmt(), SOME)[:30],
    "no complete fmt": wav(SOME),
    "has 0 channels": wav(fmt(0), SOME),
    "has 30,000 channels": wav(fmt(30000), SOME),
    "rate of 0 Hz": wav(fmt(rate=0), SOME),
    "rate of 4,000,000,000 Hz": wav(fmt(rate=4_000_000_000), SOME),
    "36-bit PCM": wav(fmt(bits=36), SOME),
    "ffmpeg": wav(fmt(tag=0x2000), SOME),
    "second file": 2 * wav(fmt(), SOME),
    "more than 64 MiB or 10,000 chunks": wav(fmt(), 10_001 * chunk(b"JUNK", b""), SOME),
    "metadata|before any samples": wav(fmt(), chunk(b"iXML", b"", 2**31), SOME, size=2**32 - 1),
}


@pytest.mark.parametrize("message", FAULTS)
def test_faults_are_named(read_bytes, message):
    with pytest.raises(BayesdenError, match=message):
        read_bytes(FAULTS[message])


def test_any_damage_gives_the_same_samples_or_an_error_from_file_and_pipe(tmp_path, rng):
    data = chunk(b"data", pcm16(rng, 3000, 2).tobytes())
    ds64 = chunk(b"ds64", struct.pack("<QQQI", 12100, 12000, 3000, 0))
    originals = [
        wav(fmt(2), chunk(b"bext", b"abc"), data, INFO),
        wav(extensible(2, 24, 20, 3), INFO, data),
        b"RF64" + wav(ds64, fmt(2), data)[4:],
    ]

    def outcome(name):
        try:
            return read(name)[0].tobytes()
        except BayesdenError:
            return None

    outcomes = []
    for _ in range(600):
        damaged = bytearray(originals[rng.integers(3)])
        for _ in range(rng.integers(1, 4)):
            place = rng.integers(4, 90) if rng.random() < 0.8 else -rng.integers(1, 30)
            damaged[place] = rng.choice([0, 1, 127, 255, rng.integers(256)])
        if rng.random() < 0.3:
            del damaged[rng.integers(1, rng.choice([100, len(damaged)])) :]
        (tmp_path / "in.wav").write_bytes(damaged)
        outcomes.append(outcome(tmp_path / "in.wav"))
        with piped(damaged) as name:
            assert outcome(name) == outcomes[-1], damaged[:100]
    assert 100 < outcomes.count(None) < 500
