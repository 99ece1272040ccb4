import io
import struct

import numpy as np
import pytest
import soundfile

from bayesden.errors import BayesdenError
from bayesden.files.audio import open_audio_writer, pcm_writer
from tests.files.audio_helpers import (
    chunk,
    copy,
    drained,
    extensible,
    fmt,
    pcm16,
    piped,
    read,
    wav,
    write,
)

BEXT = chunk(b"bext", b"Scene 4, take 2" + bytes(587))
IXML = chunk(b"iXML", b"<BWFXML>odd</BWFXML>!")
CUES = chunk(b"cue ", struct.pack("<III4sIII", 1, 1, 40, b"data", 0, 0, 40))
INFO = chunk(b"LIST", b"INFO" + chunk(b"INAM", "Größe\0".encode()))


@pytest.fixture
def recording(tmp_path, rng):
    """A path, and its bytes."""
    samples = chunk(b"data", rng.bytes(3 * 3 * 1001))
    data = wav(
        BEXT, extensible(3, 24, 24, 0x0B), IXML, samples, CUES, INFO, chunk(b"smpl", bytes(36))
    )
    (tmp_path / "in.wav").write_bytes(data)
    return tmp_path / "in.wav", data


def test_chunks_and_channel_mask_are_kept_byte_for_byte(tmp_path, recording):
    path, data = recording
    copy(path, tmp_path / "out.wav")
    assert (tmp_path / "out.wav").read_bytes() == data


def test_a_pipe_gets_the_true_length_where_it_is_known(recording):
    path, data = recording
    received = bytearray()
    with drained(received) as name:
        copy(path, name)
    assert received == data


def test_chunks_pass_from_a_pipe_to_a_file(tmp_path, recording):
    _, data = recording
    with piped(data) as name:
        copy(name, tmp_path / "out.wav")
    assert (tmp_path / "out.wav").read_bytes() == wav(chunk(b"JUNK", bytes(28)), data[12:])


def test_between_pipes_closing_chunks_are_not_sent_as_samples(recording):
    path, data = recording
    received = bytearray()
    with piped(data) as source, drained(received) as target:
        writer = copy(source, target)
    assert np.array_equal(soundfile.read(io.BytesIO(received))[0], soundfile.read(path)[0])
    assert BEXT in received
    assert "LIST, cue, smpl" in writer.warnings[0]


def test_another_sample_format_keeps_chunks_and_mask(tmp_path, recording):
    path, _ = recording
    copy(path, tmp_path / "out.wav", sample_format="float32")
    written = (tmp_path / "out.wav").read_bytes()
    assert all(kept in written for kept in (BEXT, IXML, CUES, INFO))
    assert struct.unpack_from("<I", written, written.index(b"fmt ") + 28) == (0x0B,)
    assert soundfile.info(tmp_path / "out.wav").subtype == "FLOAT"
    assert np.array_equal(soundfile.read(tmp_path / "out.wav")[0], soundfile.read(path)[0])


def test_chunks_about_the_old_samples_go(tmp_path, rng):
    samples = chunk(b"data", pcm16(rng, 10).tobytes())
    (tmp_path / "in.wav").write_bytes(
        wav(fmt(), chunk(b"PEAK", bytes(16)), BEXT, samples, chunk(b"MD5 ", bytes(16)))
    )
    copy(tmp_path / "in.wav", tmp_path / "out.wav")
    assert (tmp_path / "out.wav").read_bytes() == wav(fmt(), BEXT, samples)


def test_each_file_keeps_its_own_tags(tmp_path, recording):
    copy(recording[0], tmp_path / "first.wav")
    plain = wav(fmt(), chunk(b"data", b"\1\0"))
    (tmp_path / "plain.wav").write_bytes(plain)
    copy(tmp_path / "plain.wav", tmp_path / "second.wav")
    assert (tmp_path / "second.wav").read_bytes() == plain


def test_title_passes_to_flac_and_back_and_the_rest_is_noted(tmp_path, recording):
    assert "bext" in copy(recording[0], tmp_path / "out.flac").notes[0]
    copy(tmp_path / "out.flac", tmp_path / "back.wav")
    assert INFO in (tmp_path / "back.wav").read_bytes()


@pytest.mark.parametrize(("step", "bits"), [(16, 12), (1, 16)])
def test_valid_bits_are_kept_unless_the_file_uses_more(tmp_path, step, bits):
    data = wav(extensible(1, 16, 12, 4), chunk(b"data", np.arange(0, 999, step, "<i2").tobytes()))
    (tmp_path / "in.wav").write_bytes(data)
    writer = copy(tmp_path / "in.wav", tmp_path / "out.wav")
    assert (tmp_path / "out.wav").read_bytes() == wav(extensible(1, 16, bits, 4), data[60:])
    assert writer.stored(np.array([[0.3]])) == round(0.3 * 2 ** (bits - 1)) / 2 ** (bits - 1)


@pytest.mark.parametrize("through_pipe", [False, True])
def test_output_past_the_limit_of_riff_is_rf64(tmp_path, recording, monkeypatch, through_pipe):
    monkeypatch.setattr(pcm_writer, "_LARGEST_RIFF", 5000)
    path, data = recording
    with piped(data) as name:
        copy(name if through_pipe else path, tmp_path / "out.wav")
    written = (tmp_path / "out.wav").read_bytes()
    assert struct.unpack_from("<4s8x4s4xQQQ", written) == (
        b"RF64", b"ds64", len(written) - 8, 9009, 1001,
    )  # fmt: skip
    samples, audio = read(tmp_path / "out.wav")
    assert np.array_equal(samples, soundfile.read(path)[0])
    assert len(audio.metadata.after) == 3


def test_table_values_beyond_full_scale_are_kept_or_refused(tmp_path):
    values = np.array([[1013.25], [-3.5]])
    assert "players will clip" in write(tmp_path / "out.wav", values).warnings[0]
    assert np.array_equal(soundfile.read(tmp_path / "out.wav", always_2d=True)[0], values)
    with pytest.raises(BayesdenError, match=r"values reach 1013\.25"):
        write(tmp_path / "out.flac", values)
    assert not (tmp_path / "out.flac").exists()
    assert write(tmp_path / "out.flac", values, sample_format="pcm16").clipped == 2


def test_rate_must_be_whole(tmp_path):
    write(tmp_path / "out.wav", np.zeros((4, 1)), rate=1 / 0.0000226757)
    assert soundfile.info(tmp_path / "out.wav").samplerate == 44100
    for rate in (12.5, 0.01):
        with pytest.raises(BayesdenError, match=f"whole number of samples a second, not {rate}"):
            write(tmp_path / "out.wav", np.zeros((4, 1)), rate=rate)


def test_real_files_keep_their_samples_and_chunks(tmp_path, data_folder):
    paths = sorted((data_folder / "wav").iterdir())
    readable = [
        path for path in paths if not path.stem.endswith(("36bit", "45bit", "53bit", "64bit"))
    ]
    assert readable
    for path in readable:
        copy(path, tmp_path / "out.wav")
        assert np.array_equal(soundfile.read(tmp_path / "out.wav")[0], soundfile.read(path)[0])
        before, after = (read(file)[1].metadata for file in (path, tmp_path / "out.wav"))
        lost = set(before.before + before.after) - set(after.before + after.after)
        has_loudness = b"LOUDNESS_VALUE>" in before.find(b"iXML")
        outdated = {b"PEAK", b"ds64", b"fact", b"fmt ", *[b"bext", b"iXML"] * has_loudness}
        assert {name for name, _ in lost} <= outdated


@pytest.mark.parametrize(
    ("format", "magic", "warnings"), [("wav", b"RIFF", 1), ("rf64", b"RF64", 0)]
)
def test_long_pipe_of_unknown_length(rng, monkeypatch, format, magic, warnings):
    monkeypatch.setattr(pcm_writer, "_LARGEST_RIFF", 5000)
    pcm, received = pcm16(rng, 9000), bytearray()
    with piped(wav(fmt(), chunk(b"data", pcm.tobytes()))) as source, drained(received) as target:
        assert len(copy(source, target, format).warnings) == warnings
    assert received.startswith(magic)
    with piped(received) as name:
        samples, audio = read(name)
    assert np.array_equal(samples * 32768, pcm)
    assert audio.warnings == []


@pytest.mark.parametrize(
    ("stored_as", "asked"),
    [("ulaw", None), ("alaw", None), ("pcm24", "pcm16"), ("pcm16", "ulaw"), ("pcm16", "pcm24")],
)
def test_output_and_residual_add_up_to_the_input(tmp_path, rng, stored_as, asked):
    write(tmp_path / "in.wav", rng.uniform(-0.9, 0.9, (500, 1)), sample_format=stored_as)
    samples, like = read(tmp_path / "in.wav")
    files, clean = (io.BytesIO(), io.BytesIO()), 0.3 * samples.T
    choices = (like.stream, like, None, asked)
    with (
        open_audio_writer(files[0], "out", *choices) as output,
        open_audio_writer(files[1], "rest", *choices, is_residual=True) as rest,
    ):
        output.write(clean)
        rest.write(samples.T - output.stored(clean))
    total = sum(soundfile.read(io.BytesIO(file.getvalue()))[0] for file in files)
    assert np.array_equal(total, samples[:, 0])
