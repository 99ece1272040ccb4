"""The formats other than WAV that need no ffmpeg."""

import io
import struct

import numpy as np
import pytest
import soundfile

from bayesden.dsp.stream import Stream
from bayesden.errors import BayesdenError, UsageError
from bayesden.files.audio import audio_input, open_audio, open_audio_writer
from bayesden.files.formats import SAMPLE_FORMATS
from bayesden.files.inputs import open_input
from tests.files.audio_helpers import (
    copy,
    decoded,
    drained,
    ffmpeg,
    needs_ffmpeg,
    piped,
    read,
    tones,
    write,
)

LOSSLESS = [("flac", name) for name in SAMPLE_FORMATS[:3]] + [
    (format, name) for format in ("wav", "aiff", "w64", "caf", "au") for name in SAMPLE_FORMATS
]
RATE = 48000


@pytest.fixture
def music(tmp_path, rng):
    """Quiet after a loud start, so that an MP3's first frame understates its length."""
    samples = tones(2 * RATE, 2)
    samples[:9000] += rng.normal(0, 0.1, (9000, 2))
    soundfile.write(tmp_path / "music.wav", samples, RATE)
    return tmp_path / "music.wav"


def converted(source, extension):
    target = source.with_suffix(f".{extension}")
    copy(source, target)
    return target


@pytest.mark.parametrize(("format", "sample_format"), LOSSLESS)
@pytest.mark.parametrize("channels", [1, 2])
def test_lossless_formats_read_back_as_stored(tmp_path, rng, format, sample_format, channels):
    samples = rng.uniform(-1.1, 1.1, (1001, channels))
    path = tmp_path / f"out.{format}"
    stored = write(path, samples, sample_format=sample_format).stored(samples.T).T
    assert np.array_equal(soundfile.read(path, always_2d=True)[0], stored)
    assert np.array_equal(read(path)[0], stored)
    copy(path, tmp_path / "unnamed")
    assert (tmp_path / "unnamed").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("format", ["AIFF", "W64", "CAF", "AU"])
@pytest.mark.parametrize("endian", ["FILE", "LITTLE"])
def test_every_coding_reads_as_in_libsndfile(tmp_path, format, endian):
    subtypes = soundfile.available_subtypes(format)
    offered = [name for name in subtypes if soundfile.check_format(format, name, endian)]
    for subtype in (name for name in offered if not name.startswith("DWVW")):
        soundfile.write(tmp_path / "in", tones(5000, 1), 8000, subtype, endian, format)
        samples, audio = read(tmp_path / "in")
        with soundfile.SoundFile(tmp_path / "in") as sound:
            assert np.allclose(samples[:, 0], sound.read(sound.frames), atol=1e-7), subtype
        assert audio.warnings == []


@needs_ffmpeg
@pytest.mark.parametrize("blocks", [20, 21])
def test_a_call_recorded_as_gsm_ends_without_a_burst(tmp_path, blocks):
    write(tmp_path / "in.wav", tones(320 * blocks, 1))
    ffmpeg("-i", tmp_path / "in.wav", "-c:a", "gsm_ms", path := tmp_path / "call.wav")
    samples, audio = read(path)
    assert (len(samples), audio.warnings) == (320 * blocks, [])


@pytest.mark.parametrize(("name", "codec"), [("note.oga", "OPUS"), ("note.opus", "VORBIS")])
def test_a_voice_note_that_is_named_as_ogg_stays_opus(tmp_path, name, codec):
    write(tmp_path / name, tones(RATE, 1), RATE, "opus")
    copy(tmp_path / name, tmp_path / "out.ogg")
    assert soundfile.info(tmp_path / "out.ogg").subtype == codec


@pytest.mark.parametrize("format", ["flac", "ogg", "mp3"])
def test_a_long_file_gives_what_a_short_one_does(music, format, monkeypatch):
    short, first = read(path := converted(music, format))[0], path.read_bytes()
    monkeypatch.setattr(audio_input, "_BLOCK_BYTES", 1 << 16)
    samples, audio = read(path)
    assert np.array_equal(samples, short)
    assert audio.stream.frames == (None if format == "ogg" else len(short))
    assert converted(music, format).read_bytes() == first


@needs_ffmpeg
@pytest.mark.parametrize(("format", "sample_format"), LOSSLESS[::3])
def test_ffmpeg_reads_what_is_written(tmp_path, format, sample_format):
    samples, path = tones(1001, 3), tmp_path / f"out.{format}"
    stored = write(path, samples, sample_format=sample_format).stored(samples.T).T
    assert np.array_equal(decoded(path, 3, "f64le"), stored)


@needs_ffmpeg
@pytest.mark.parametrize("format", ["aiff", "w64", "caf", "au", "flac"])
def test_what_ffmpeg_pipes_is_read_whole(music, format):
    with piped(ffmpeg("-i", music, "-f", format, "-")) as name:
        samples, audio = read(name)
    assert np.array_equal(samples, read(music)[0])
    assert audio.warnings == []


@needs_ffmpeg
@pytest.mark.parametrize(
    ("format", "rate", "channels", "bitrate"),
    [
        ("mp3", 44100, 2, 320),
        ("mp3", 44100, 1, 48),
        ("mp3", 16000, 1, 32),
        ("mp3", 8000, 1, 64),
        ("opus", 48000, 2, 200),
        ("opus", 48000, 1, 24),
        ("ogg", 44100, 2, 256),
        ("ogg", 16000, 1, 32),
    ],
)
def test_bit_rate_is_the_inputs_or_the_one_asked_for(
    tmp_path, rng, format, rate, channels, bitrate
):
    samples = rng.normal(0, 0.1, (3 * rate, channels))
    write(tmp_path / "in.wav", samples, rate)
    source, same, asked = (tmp_path / f"{name}.{format}" for name in ("in", "same", "asked"))
    ffmpeg("-i", tmp_path / "in.wav", "-b:a", f"{bitrate}k", source)
    copy(source, same)
    copy(tmp_path / "in.wav", asked, bitrate=bitrate)
    for path in (same, asked):
        assert 0.7 < path.stat().st_size / source.stat().st_size < 1.5
        assert decoded(path, channels).shape == pytest.approx(samples.shape, abs=130)


@pytest.mark.parametrize("format", ["ogg", "opus", "mp3"])
def test_lossy_formats_keep_length_and_alignment(tmp_path, format):
    samples = tones(70001, 2)
    write(tmp_path / f"out.{format}", samples, RATE)
    found, audio = read(tmp_path / f"out.{format}")
    assert found.shape == samples.shape
    assert np.std(found - samples) < 0.02
    assert (audio.encoding, audio.warnings) == (None, [])


@pytest.mark.parametrize("format", ["ogg", "opus", "mp3", "aiff", "flac"])
def test_same_bytes_each_time_and_same_samples_through_pipes(music, format):
    path = converted(music, format)
    first = path.read_bytes()
    assert converted(music, format).read_bytes() == first
    received = bytearray()
    with drained(received) as name:
        copy(music, name, format)
    assert np.array_equal(soundfile.read(io.BytesIO(received))[0], soundfile.read(path)[0])
    with piped(first) as name:
        assert np.array_equal(read(name)[0], read(path)[0])


@pytest.mark.parametrize(("name", "subtype"), [("in.mp3", None), ("in.wav", "IMA_ADPCM")])
def test_lossy_input_becomes_pcm_wav_with_a_note(tmp_path, name, subtype):
    soundfile.write(tmp_path / name, tones(8000, 1), 8000, subtype)
    writer = copy(tmp_path / name, tmp_path / "unnamed")
    written = soundfile.info(tmp_path / "unnamed")
    assert (written.format, written.subtype) == ("WAV", "PCM_16")
    assert "lossy" in writer.notes[0]


def test_adpcm_with_a_stale_size_is_recovered(tmp_path):
    path = tmp_path / "in.wav"
    soundfile.write(path, tones(8080, 1), 8000, "IMA_ADPCM")
    whole, data = read(path)[0], bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"data") + 4, 512)
    path.write_bytes(data)
    samples, audio = read(path)
    assert np.array_equal(samples, whole)
    assert "hold 1010 frames" in audio.warnings[0]


def flac_block(kind, body):
    return bytes([kind]) + len(body).to_bytes(3) + body


def test_flac_keeps_tags_and_pictures(tmp_path, music, rng):
    tags = flac_block(4, struct.pack("<I4sII", 4, b"mine", 1, 11) + b"MOOD=sombre")
    image = rng.bytes(100_000)
    picture = flac_block(6, struct.pack(">II9s20xI", 3, 9, b"image/png", len(image)) + image)
    plain = converted(music, "flac").read_bytes()
    audio = plain[46 + int.from_bytes(plain[43:46]) :]
    tagged = plain[:42] + tags + picture + flac_block(0x81, bytes(64)) + audio
    (tmp_path / "in.flac").write_bytes(tagged)
    with piped(tagged) as name:
        for source in (tmp_path / "in.flac", name):
            copy(source, tmp_path / "out.flac")
            assert tags + b"\x86" + picture[1:] in (tmp_path / "out.flac").read_bytes()
            assert np.array_equal(soundfile.read(tmp_path / "out.flac")[0], read(music)[0])


def test_aiff_keeps_its_markers(tmp_path, music):
    marker = b"MARK" + struct.pack(">IHHI", 12, 1, 1, 500) + b"\3hit"
    body = converted(music, "aiff").read_bytes()[8:] + marker
    data = b"FORM" + len(body).to_bytes(4) + body
    (tmp_path / "in.aiff").write_bytes(data)
    copy(tmp_path / "in.aiff", tmp_path / "out.aiff")
    assert (tmp_path / "out.aiff").read_bytes() == data


def test_flac_of_unknown_length(tmp_path, music):
    received = bytearray()
    with piped(music.read_bytes()) as source, drained(received) as target:
        copy(source, target, "flac")
    (tmp_path / "in.flac").write_bytes(received)
    with piped(received) as name:
        for path in (tmp_path / "in.flac", name):
            samples, audio = read(path)
            assert audio.stream.frames is None
            assert np.array_equal(samples, read(music)[0])


@pytest.mark.parametrize("format", ["flac", "mp3"])
def test_id3_tags_at_either_end_are_skipped(music, format):
    path = converted(music, format)
    expected = read(path)[0]
    path.write_bytes(b"ID3\3\0\0\0\0\1\0" + bytes(128) + path.read_bytes() + b"TAG" + b"x" * 125)
    assert np.array_equal(read(path)[0], expected)


@needs_ffmpeg
@pytest.mark.parametrize("cut", [0, 50])
def test_variable_rate_mp3_without_a_xing_header_is_read_whole(tmp_path, music, cut):
    data = ffmpeg("-i", music, "-q:a", 2, "-write_xing", 0, "-f", "mp3", "-")
    (tmp_path / "in.mp3").write_bytes(data[: len(data) - cut])
    assert soundfile.info(tmp_path / "in.mp3").frames < RATE
    assert len(read(tmp_path / "in.mp3")[0]) >= 2 * RATE - 1152


@needs_ffmpeg
@pytest.mark.parametrize("channels", [3, 6, 7, 8])
def test_surround_channels_keep_their_speakers_in_ogg(tmp_path, channels):
    samples = tones(RATE // 2, channels, rate=10 * RATE)  # Low enough for the LFE channel.
    write(tmp_path / "out.ogg", samples, RATE)
    for found in decoded(tmp_path / "out.ogg", channels), read(tmp_path / "out.ogg")[0]:
        assert np.std(found[:20000] - samples[:20000]) < 0.05


def test_passes_over_a_flac_are_independent(music, monkeypatch):
    monkeypatch.setattr(audio_input, "_BLOCK_BYTES", 1 << 16)
    with open_input(str(converted(music, "flac"))) as source:
        audio = open_audio(source)
        head, stream = audio.stream.peek(10)
        assert np.array_equal(audio.stream.whole(), stream.whole())
        assert np.array_equal(head.T, read(music)[0][:10])


def test_float_to_flac_warns_of_the_loss(tmp_path):
    write(tmp_path / "in.wav", tones(100, 1))
    assert "24-bit PCM" in copy(tmp_path / "in.wav", tmp_path / "out.flac").warnings[0]


@pytest.mark.parametrize(
    ("name", "rate", "channels", "message"),
    [
        ("out.opus", 44100, 1, "not 44100"),
        ("out.mp3", 96000, 1, "not 96000"),
        ("out.mp3", 48000, 3, "at most 2 channels"),
        ("out.flac", 48000, 9, "at most 8 channels"),
        ("out.flac", 1_000_000, 1, "rates up to"),
        ("out.flac", 100_001, 1, "multiples of 10"),
        ("out.ogg", 384_000, 1, "rates up to"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, name, rate, channels, message):
    with pytest.raises(BayesdenError, match=message):
        write(tmp_path / name, tones(100, channels), rate)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["out.flac", "out.mp3"])
def test_sample_format_that_does_not_apply_is_wrong_usage(tmp_path, name):
    with pytest.raises(UsageError):
        write(tmp_path / name, tones(100, 1), sample_format="float32")


@pytest.mark.parametrize("format", ["flac", "ogg", "mp3", "aiff"])
def test_failure_in_the_last_block_is_not_swallowed(tmp_path, format):
    samples = tones(20000, 1)
    write(tmp_path / "whole", samples, RATE, format, None if format != "aiff" else "pcm16")
    room = (tmp_path / "whole").stat().st_size - 1

    class NearlyFull(io.BytesIO):
        def write(self, data):
            if self.tell() + len(data) > room:
                raise OSError(28, "No space left on device")
            return super().write(data)

    with (
        pytest.raises(BayesdenError, match="out: cannot be written: No space left"),
        open_audio_writer(
            NearlyFull(), "out", Stream.of_array(samples.T, RATE), None, format
        ) as writer,
    ):
        writer.write(samples.T)
