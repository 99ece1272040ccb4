"""In every format, all the sound is read or the user is told how much was not."""

import re

import numpy as np
import pytest

from bayesden.errors import BayesdenError
from bayesden.files.audio import audio_input, ogg
from tests.files.audio_helpers import decoded, ffmpeg, needs_ffmpeg, piped, read, tones, write

RATE = 48000
UNCOMPRESSED = ["wav", "w64", "aiff", "caf", "au"]
LOSSY = ["mp3", "ogg", "opus"]


@pytest.fixture
def made(tmp_path, rng):
    def make(format, seconds=2, **options):
        path = tmp_path / f"in.{format}"
        samples = tones(seconds * RATE + 1, 2) + rng.normal(0, 0.02, (seconds * RATE + 1, 2))
        write(path, samples, RATE, sample_format=None if format in LOSSY else "pcm16", **options)
        return path, path.read_bytes(), read(path)[0]

    return make


def seconds_in(warning):
    return [float(number) for number in re.findall(r"([\d.]+) s\b", warning)]


def pages_of(path):
    return list(ogg.read_pages([path.read_bytes()]))


def joined(pages):
    return b"".join(ogg.pack_pages(pages, 7))


@pytest.mark.parametrize("format", [*UNCOMPRESSED, *LOSSY, "flac"])
@pytest.mark.parametrize("block_bytes", [1 << 16, 1 << 21], ids=["long", "short"])
def test_cut_file_is_read_as_far_as_it_goes(made, format, capfd, block_bytes, monkeypatch):
    monkeypatch.setattr(audio_input, "_BLOCK_BYTES", block_bytes)
    path, data, whole = made(format)
    path.write_bytes(data := data[: -len(data) // 10])
    with piped(data) as pipe:
        for samples, audio in map(read, (path, pipe)):
            assert 0.45 * len(whole) < len(samples) < len(whole)
            assert np.array_equal(samples, whole[: len(samples)])
            (warning,) = audio.warnings
            assert "cut short" in warning
            assert seconds_in(warning)[-1] == pytest.approx(len(samples) / RATE, abs=0.01)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("format", [*UNCOMPRESSED, "flac"])
def test_joined_lossless_files_are_refused(made, format):
    path, data, _ = made(format)
    path.write_bytes(2 * data)
    with piped(2 * data) as pipe:
        for name in (path, pipe):
            with pytest.raises(BayesdenError, match=r"second file|past its declared end"):
                read(name)


@pytest.mark.parametrize("format", UNCOMPRESSED)
def test_samples_past_a_stale_size_are_read(made, format):
    path, data, whole = made(format)
    path.write_bytes(data + data[-40000:])
    samples, audio = read(path)
    assert np.array_equal(samples, np.vstack([whole, whole[-10000:]]))
    assert "not closed properly" in audio.warnings[0]


@pytest.mark.parametrize("format", LOSSY)
def test_joined_lossy_files_are_read_to_the_end(made, format):
    path, data, whole = made(format)
    path.write_bytes(3 * data)
    samples, audio = read(path)
    assert np.array_equal(samples, np.vstack(3 * [whole]))
    assert audio.warnings == []


@pytest.mark.parametrize("format", LOSSY)
@pytest.mark.parametrize("filler", ["zeros", "noise", "nothing"])
def test_damage_in_the_middle_costs_only_itself(made, rng, format, filler, capfd):
    path, data, whole = made(format, seconds=6)
    at, size = len(data) // 2, len(data) // 20
    filling = {"zeros": bytes(size), "noise": rng.bytes(size), "nothing": b""}[filler]
    path.write_bytes(data[:at] + filling + data[at + size :])
    samples, audio = read(path)
    assert len(samples) > 0.6 * len(whole)
    assert np.allclose(samples[-RATE:-2000].std(), whole[-RATE:-2000].std(), rtol=0.01)
    (warning,) = audio.warnings
    expected, found = seconds_in(warning)
    assert expected - found == pytest.approx((len(whole) - len(samples)) / RATE, abs=0.06)
    assert capfd.readouterr().err == ""


def test_mp3_decoder_gets_no_half_frame_to_complain_of(made, rng):
    path, data, whole = made("mp3")
    for at in range(3000, len(data) - 6000, 1500):
        path.write_bytes(data[:at] + rng.bytes(1500) + data[at + 1500 :])
        samples, audio = read(path)
        assert abs(samples).max() < 1.2 * abs(whole).max()
        assert len(audio.warnings) == 1


def test_stray_padding_between_mp3_frames_costs_nothing(made):
    path, data, whole = made("mp3")
    at = data.index(data[:2], len(data) // 2)
    path.write_bytes(data[:at] + b"\0" + data[at:])
    samples, audio = read(path)
    assert (np.array_equal(samples, whole), audio.warnings) == (True, [])


@pytest.mark.parametrize("format", LOSSY)
def test_the_shortest_file_needs_no_ffmpeg(tmp_path, format, monkeypatch):
    monkeypatch.setenv("PATH", "")
    write(path := tmp_path / f"in.{format}", tones(5, 1), RATE)
    assert len(read(path)[0]) == 5


@needs_ffmpeg
def test_damage_is_measured_in_an_mp3_that_states_no_length(made):
    path, *_ = made("wav", seconds=4)
    data = ffmpeg("-i", path, "-b:a", "128k", "-write_xing", 0, "-f", "mp3", "-")
    path.write_bytes(data[:20000] + bytes(16000) + data[36000:])
    assert seconds_in(read(path)[1].warnings[0]) == pytest.approx([4, 3], abs=0.1)


def test_flac_that_is_damaged_in_the_middle_is_refused(made):
    path, data, _ = made("flac")
    path.write_bytes(data[: len(data) // 2] + bytes(3000) + data[len(data) // 2 + 3000 :])
    with pytest.raises(BayesdenError, match=r"damaged soon after [01]\.\d s of 2.0 s.*ffmpeg -i"):
        read(path)


@needs_ffmpeg
@pytest.mark.parametrize(
    "options",
    ["-b:a 128k", "-q:a 5", "-ar 44100 -b:a 32k -ac 1", "-ar 24000 -b:a 8k", "-ar 8000 -q:a 9",
     "-ar 22050 -write_xing 0", "-f mp2 -c:a mp2", "-f wav -c:a mp3"],
)  # fmt: skip
def test_mp3_gives_what_ffmpeg_does(made, tmp_path, options):
    ffmpeg("-i", made("wav")[0], *options.split(), path := tmp_path / "out.mp3")
    samples, audio = read(path)
    assert np.allclose(samples, decoded(path, samples.shape[1]), atol=2e-4)
    assert (audio.stream.frames, audio.warnings) == (len(samples), [])


def _with_head(pages, offset, data):
    (head,) = pages[0].packets
    return [
        pages[0]._replace(packets=[head[:offset] + data + head[offset + len(data) :]]),
        *pages[1:],
    ]


OPUS_ODDITIES = {
    "no original rate": lambda pages: _with_head(pages, 12, bytes(4)),
    "low original rate": lambda pages: _with_head(pages, 12, (8000).to_bytes(4, "little")),
    "early end flag": lambda pages: [
        page._replace(flags=page.flags | 4 * (place == 2)) for place, page in enumerate(pages)
    ],
    "late start": lambda pages: [
        page._replace(position=page.position and page.position + 10**6) for page in pages
    ],
}


@pytest.mark.parametrize("oddity", OPUS_ODDITIES)
def test_odd_opus_gives_the_same_sound(made, oddity):
    path, _, whole = made("opus")
    path.write_bytes(joined(OPUS_ODDITIES[oddity](pages_of(path))))
    samples, audio = read(path)
    assert np.array_equal(samples, whole)
    assert (audio.stream.rate, audio.warnings) == (RATE, [])


@pytest.mark.parametrize("back", [0, 5000, RATE])
def test_opus_with_a_short_last_position_is_read_whole(made, back):
    path, _, whole = made("opus")
    *pages, last = pages_of(path)
    path.write_bytes(joined([*pages, last._replace(position=pages[-1].position - back)]))
    assert np.array_equal(read(path)[0][: len(whole)], whole)


@needs_ffmpeg
def test_opus_has_ffmpegs_gain_start_and_end(made):
    path, _, whole = made("opus")
    path.write_bytes(
        joined(_with_head(pages_of(path), 16, (-6 * 256).to_bytes(2, "little", signed=True)))
    )
    samples = read(path)[0]
    assert np.allclose(samples, decoded(path, 2), atol=2e-3)
    assert samples.std() == pytest.approx(whole.std() / 2, rel=0.01)


@pytest.mark.parametrize("format", ["ogg", "opus"])
def test_different_outputs_have_different_serial_numbers(tmp_path, format):
    serials = set()
    for level in (0.5, 1):
        write(
            path := tmp_path / f"out.{format}",
            np.r_[np.zeros((RATE, 1)), level * tones(RATE, 1)],
            RATE,
        )
        serials |= {page.serial for page in pages_of(path)}
    assert len(serials) == 2


@pytest.mark.parametrize("format", ["flac", *LOSSY, *UNCOMPRESSED[1:]])
def test_any_damage_gives_samples_or_our_error(tmp_path, rng, format, monkeypatch):
    monkeypatch.setenv("PATH", "")
    path = tmp_path / f"in.{format}"
    write(path, tones(6000, 1))
    original, errors = path.read_bytes(), 0
    for _ in range(80):
        damaged = bytearray(original)
        damaged[rng.integers(100)] = rng.choice([0, 255, rng.integers(256)])
        path.write_bytes(damaged[: rng.choice([rng.integers(1, 120), len(damaged)])])
        try:
            assert np.isfinite(read(path)[0]).all()
        except BayesdenError:
            errors += 1
    assert 0 < errors < 80
