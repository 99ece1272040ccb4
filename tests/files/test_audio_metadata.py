"""Tags, pictures, chapters and speakers, with ffmpeg as the second opinion."""

import shutil
import struct
import subprocess

import numpy as np
import pytest
import soundfile

from bayesden.files.audio.tags import read_tags
from tests.files.audio_helpers import (
    chunk,
    copy,
    decoded,
    ffmpeg,
    ffprobe,
    fmt,
    needs_ffmpeg,
    read,
    tones,
    wav,
    write,
)

TAGS = {"title": "Größe", "artist": "東京", "album": "Ñu", "composer": "Björk", "mood": "sombre"}
LOUDNESS = {"REPLAYGAIN_TRACK_GAIN": "-7 dB", "R128_TRACK_GAIN": "-512", "iTunSMPB": "0 840 1CA"}
CHAPTERS = [(0.0, "One"), (0.25, "Zwölf")]
SAMPLES = chunk(b"data", bytes(2000))


def tags_of(path):
    probe = ffprobe(path)
    found = probe["format"].get("tags", {}) | probe["streams"][0].get("tags", {})
    return {name.lower(): value for name, value in found.items()}


def fields_of(path):
    return dict(read_tags(read(path)[1].metadata)[0])


@pytest.fixture(scope="module")
def tagged(tmp_path_factory):
    """An MP3 with everything, and a cover that spans several Ogg pages."""
    folder = tmp_path_factory.mktemp("tagged")
    write(folder / "in.wav", tones(24000, 2), 48000)
    ffmpeg("-f", "lavfi", "-i", "color=s=300x300,noise=alls=90", "-frames", 1, folder / "cover.png")
    lines = [";FFMETADATA1", *(f"{name}={value}" for name, value in (TAGS | LOUDNESS).items())]
    for start, title in CHAPTERS:
        times = [f"START={1000 * start:.0f}", f"END={1000 * start + 250:.0f}"]
        lines += ["[CHAPTER]", "TIMEBASE=1/1000", *times, f"title={title}"]
    (folder / "tags").write_text("\n".join(lines), "utf-8")
    inputs = [word for name in ("in.wav", "cover.png", "tags") for word in ("-i", folder / name)]
    for version in (3, 4):
        options = f"-map 0 -map 1 -c:v copy -map_metadata 2 -id3v2_version {version}".split()
        ffmpeg(*inputs, *options, folder / f"v{version}.mp3")
    return folder


@needs_ffmpeg
@pytest.mark.parametrize(
    ("format", "version"),
    [
        ("mp3", 3),
        ("mp3", 4),
        ("flac", 3),
        ("ogg", 4),
        ("opus", 4),
        ("aiff", 4),
        ("wav", 4),
        ("m4a", 4),
    ],
)
def test_tags_cover_and_chapters_pass_through_any_format(tagged, tmp_path, format, version):
    first, second, last = (tmp_path / name for name in (f"a.{format}", f"b.{format}", "c.mp3"))
    for source, target in (tagged / f"v{version}.mp3", first), (first, second), (second, last):
        copy(source, target)
    for path in (second, last):
        tags = tags_of(path)
        is_partial = format == "m4a" or (format, path) == ("wav", second)  # ffmpeg prefers INFO.
        assert all(tags.get(name) == TAGS[name] for name in list(TAGS)[: 3 if is_partial else None])
        assert not tags.keys() & set(map(str.lower, LOUDNESS))
        chapters = ffprobe(path)["chapters"]
        assert [(float(each["start_time"]), each["tags"]["title"]) for each in chapters] == CHAPTERS
        cover = ffmpeg("-i", path, "-map", "0:v", "-c", "copy", "-f", "rawvideo", "-")
        assert cover == (tagged / "cover.png").read_bytes()


@needs_ffmpeg
@pytest.mark.parametrize("format", ["flac", "ogg", "opus", "caf", "aiff", "mka"])
def test_loudness_goes_where_the_format_stays(tagged, tmp_path, format):
    source, target = tmp_path / f"in.{format}", tmp_path / f"out.{format}"
    ffmpeg("-i", tagged / "v4.mp3", "-vn", "-map_chapters", -1, "-write_id3v2", 1, source)
    copy(source, target)
    assert "replaygain_track_gain" in tags_of(source)
    assert not tags_of(target).keys() & set(map(str.lower, LOUDNESS))
    assert TAGS.items() <= tags_of(target).items()


@pytest.mark.parametrize("version", [1, 2])
def test_broadcast_loudness_is_marked_unknown(tmp_path, version):
    def file(loudness, xml):
        body = b"Scene 4".ljust(346, b"\0") + struct.pack("<H64x5h180x", version, *loudness)
        return wav(chunk(b"bext", body), chunk(b"iXML", b"<X>%s</X>" % xml), fmt(), SAMPLES)

    measured = [-2300, 500, -100, -1800, -2000] if version == 2 else [0] * 5
    (tmp_path / "in.wav").write_bytes(file(measured, b"<LOUDNESS>-23</LOUDNESS>"))
    copy(tmp_path / "in.wav", tmp_path / "out.wav")
    assert (tmp_path / "out.wav").read_bytes() == file([0x7FFF * (version == 2)] * 5, b"")


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
@pytest.mark.parametrize("title", ["é", "Größe", "©2020 Søren", "Café del Mar, ¿sí?"])
def test_info_text_in_either_encoding(tmp_path, encoding, title):
    info = chunk(b"LIST", b"INFO" + chunk(b"INAM", title.encode(encoding) + b"\0"))
    (tmp_path / "in.wav").write_bytes(wav(fmt(), SAMPLES, info))
    copy(tmp_path / "in.wav", tmp_path / "out.flac")
    with soundfile.SoundFile(tmp_path / "out.flac") as sound:
        assert sound.title == title


def test_id3v1_is_kept_and_carried_over(tmp_path):
    write(path := tmp_path / "in.mp3", tones(8000, 1))
    tag = b"TAG" + "Größe".encode("latin-1").ljust(30, b"\0") + b"Me".ljust(94, b"\0") + b"\x08"
    path.write_bytes(path.read_bytes() + tag)
    for format in ("mp3", "flac", "caf"):
        copy(path, tmp_path / f"out.{format}")
        assert fields_of(tmp_path / f"out.{format}") == {
            "TITLE": "Größe",
            "ARTIST": "Me",
            "GENRE": "Jazz",
        }
    assert (tmp_path / "out.mp3").read_bytes().endswith(tag)
    assert "au has no place for the input's tags" in copy(path, tmp_path / "out.au").notes


@needs_ffmpeg
@pytest.mark.parametrize("format", ["flac", "ogg", "wav", "aac"])
def test_id3_in_front_of_another_format_is_kept(tagged, tmp_path, format):
    source, target = tmp_path / f"in.{format}", tmp_path / f"out.{format}"
    ffmpeg("-i", tagged / "in.wav", "-metadata", "genre=Own", source)
    samples, tag = read(source)[0], read(tagged / "v3.mp3")[1].metadata.find(b"ID3 ")
    source.write_bytes(tag + source.read_bytes())
    assert np.array_equal(read(source)[0], samples)
    copy(source, target)
    assert (TAGS | {"genre": "Own"} if format != "aac" else TAGS).items() <= {
        (name.lower(), value) for name, value in fields_of(target).items()
    }
    assert b"REPLAYGAIN" not in target.read_bytes()


def test_every_info_field_passes_to_another_format(tmp_path):
    texts = chunk(b"IENG", b"Ada\0") + chunk(b"ITCH", b"Bo\0") + chunk(b"ISFT", b"Editor\0")
    (tmp_path / "in.wav").write_bytes(wav(fmt(), SAMPLES, chunk(b"LIST", b"INFO" + texts)))
    copy(tmp_path / "in.wav", tmp_path / "out.flac")
    assert fields_of(tmp_path / "out.flac") == {"ENGINEER": "Ada", "ITCH": "Bo"}


@needs_ffmpeg
@pytest.mark.parametrize("layout", ["5.1", "5.1(side)", "7.1", "2.1", "quad"])
def test_speakers_pass_from_format_to_format(tmp_path, layout):
    silence = ["-f", "lavfi", "-i", f"anullsrc=cl={layout}:d=0.1"]
    ffmpeg(*silence, path := tmp_path / "in.wav")
    for format in ("flac", "caf", "w64", "aiff", "wav"):
        assert copy(path, path := tmp_path / f"out.{format}").warnings == []
        assert ffprobe(path)["streams"][0]["channel_layout"] == layout


@needs_ffmpeg
def test_layout_that_ogg_cannot_state_is_warned_of(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "anullsrc=cl=2.1:d=0.1", tmp_path / "in.wav")
    assert "its own layout" in copy(tmp_path / "in.wav", tmp_path / "out.ogg").warnings[0]


@needs_ffmpeg
def test_opus_channels_without_speakers_keep_their_order_and_treble(tmp_path):
    samples = tones(24000, 6, rate=8000)
    write(tmp_path / "in.wav", samples, 48000)
    ffmpeg("-i", tmp_path / "in.wav", "-mapping_family", 255, "-b:a", "600k", tmp_path / "in.opus")
    copy(tmp_path / "in.opus", tmp_path / "out.opus")
    for found in read(tmp_path / "in.opus")[0], decoded(tmp_path / "out.opus", 6):
        assert np.std(found - samples, axis=0).max() < 0.03


@pytest.mark.skipif(not shutil.which("flac"), reason="flac is not installed")
@pytest.mark.parametrize(("channels", "sample_format"), [(2, "pcm24"), (6, "pcm16"), (2, "pcm16")])
def test_flac_takes_our_wav_without_a_warning(tmp_path, channels, sample_format):
    soundfile.write(tmp_path / "in.wav", tones(100, channels), 8000, f"PCM_{sample_format[3:]}")
    copy(tmp_path / "in.wav", tmp_path / "out.wav")
    subprocess.run(["flac", "-s", "-w", tmp_path / "out.wav"], check=True)
    is_plain = (channels, sample_format) == (2, "pcm16")
    assert soundfile.info(tmp_path / "out.wav").format == ("WAV" if is_plain else "WAVEX")
