"""Video, phone memos and whatever else goes through ffmpeg."""

import os
import shlex
from pathlib import Path

import numpy as np
import pytest
import soundfile

from bayesden.files.audio.ffmpeg_codecs import choose_coding
from tests.files.audio_helpers import decoded, ffmpeg, ffprobe, needs_ffmpeg, piped, read, write
from tests.material import files_in

pytestmark = needs_ffmpeg

RATE = 48000
PICTURE = "-f lavfi -i testsrc=size=64x48:rate=25:d=2"
LOWPASS = "denoise --band 0-3000:1 --noise-var 1e-6 --no-report"


@pytest.fixture
def make(command, rng):
    """Runs ffmpeg where noise.wav is, whose every moment can be told from the others."""
    write("noise.wav", rng.normal(0, 0.1, (2 * RATE, 2)), RATE, sample_format="pcm16")
    return lambda line: ffmpeg(*shlex.split(line))


def packets(path, stream):
    return ffmpeg("-i", path, "-map", f"0:{stream}", "-c", "copy", "-f", "md5", "-")


def treble(path, track=0):
    sound = decoded(path, 2, "f32le", "-map", f"0:a:{track}")[RATE // 2 : RATE, 0]
    return abs(np.fft.rfft(sound * np.hanning(len(sound)), norm="ortho"))[2500:5000].mean()


def lag(before, after):
    one, other = (decoded(path, 2)[:, 0] for path in (before, after))
    match = np.correlate(other[RATE - 4000 : RATE + 8000], one[RATE : RATE + 4000])
    return match.argmax() - 4000


def sound_after_picture(path):
    """In seconds, from the first frame of the one to the first sample of the other."""
    first = {}
    options = "-vsync passthrough -enc_time_base 1/90000 -f framecrc -"
    for line in ffmpeg("-copyts", "-i", path, *options.split()).decode().splitlines():
        if not line.startswith("#"):
            first.setdefault(line[0], int(line.split(",")[2]) / 90000)
    return first["1"] - first["0"]


@pytest.mark.parametrize(
    ("name", "codecs", "offset"),
    [
        ("in.mp4", "mpeg4 aac", 0),
        ("in.mp4", "mpeg4 aac", 0.3),
        ("in.mov", "mpeg4 pcm_s24be", 0),
        ("in.mkv", "mpeg4 aac", 0),
        ("in.mkv", "mpeg4 ac3", 0.3),
        ("in.webm", "libvpx libopus", 0),
        ("in.webm", "libvpx libvorbis", 0),
        ("in.avi", "mpeg4 mp3", 0),
        ("in.ts", "mpeg2video mp2", 0),
        ("in.wmv", "wmv2 wmav2", 0),
    ],
)
def test_video_keeps_its_picture_codec_and_timing(command, make, name, codecs, offset):
    video, audio = codecs.split()
    make(f"{PICTURE} -itsoffset {offset} -i noise.wav -c:v {video} -c:a {audio} -b:a 192k {name}")
    ran = command(f"{LOWPASS} {name} -o", out := "out" + name[2:])
    assert (ran.status, "warning" in ran.err) == (0, False), ran.err
    assert packets(out, "v") == packets(name, "v")
    assert treble(out) < 0.05 * treble(name)
    assert abs(lag(name, out)) <= 1
    assert sound_after_picture(out) == pytest.approx(sound_after_picture(name), abs=0.00101)
    assert ffprobe(out)["streams"][1]["codec_name"] == ffprobe(name)["streams"][1]["codec_name"]


def durations(path):
    return [float(stream["duration"]) for stream in ffprobe(path)["streams"]]


@pytest.mark.parametrize("start", [0, 0.5, 0.51])
def test_trimmed_video_keeps_the_lengths_of_picture_and_sound(command, make, start):
    make(f"{PICTURE} -i noise.wav -c:v mpeg4 -g 100 -bf 2 whole.mp4")
    make(f"-ss {start} -i whole.mp4 -c copy in.mp4")
    assert command(f"{LOWPASS} in.mp4 -o out.mp4").status == 0
    assert durations("out.mp4") == pytest.approx(durations("in.mp4"), abs=0.001)
    assert packets("out.mp4", "v") == packets("in.mp4", "v")
    assert abs(lag("in.mp4", "out.mp4")) <= 1


def test_plain_aac_gets_more_bits_than_efficient_aac_had(make):
    make("-i noise.wav -b:a 32k in.m4a")
    audio = read("in.m4a")[1]
    for profile, bitrate in ("LC", 32), ("HE-AACv2", 192):
        audio.track.stream["profile"] = profile
        coding = choose_coding("m4a", audio.shape, audio, None, ".")
        assert coding.bitrate == pytest.approx(bitrate, rel=0.1)


def test_a_table_keeps_24_bits_in_a_lossless_codec(make, rng):
    write("out.wv", values := rng.normal(0, 1e-4, (999, 1)))
    assert np.allclose(decoded("out.wv", 1), values, rtol=0, atol=2**-24)


def test_aac_does_not_grow_by_its_padding(command, make):
    for source, out in ("noise.wav", "a.m4a"), ("a.m4a", "b.m4a"), ("b.m4a", "c.wav"):
        assert command(f"{LOWPASS} {source} -o {out}").status == 0
        assert durations(out) == [2]


@pytest.fixture
def film(make):
    Path("text.srt").write_text("1\n00:00:00,100 --> 00:00:01,000\nHello\n")
    chapter = "[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=20\ntitle=One"
    Path("tags").write_text(f";FFMETADATA1\ntitle=Talk\ncom.example.lens=wide\n{chapter}\n")

    def made(name, options=""):
        inputs = f"{PICTURE} -i noise.wav -i text.srt -i tags -map 0 -map 1 -map 1 -map 2"
        tags = "-map_metadata 3 -metadata:s:a:1 language=deu"
        tags += " -disposition:a:0 0 -disposition:a:1 default"
        make(f"{inputs} {tags} -c:v mpeg4 -c:a aac -b:a:0 200k -b:a:1 96k {options} {name}")
        return name

    return made


@pytest.mark.parametrize(
    ("name", "options"), [("in.mkv", ""), ("in.mp4", "-c:s mov_text -movflags use_metadata_tags")]
)
def test_each_track_is_cleaned_and_all_else_is_copied(command, film, name, options):
    ran = command(f"{LOWPASS} {film(name, options)} -o", out := "out" + name[2:])
    assert (ran.status, "track 2" in ran.err, "warning" in ran.err) == (0, True, False), ran.err
    assert all(treble(out, track) < 0.05 * treble(name, track) for track in (0, 1))
    assert packets(out, "s") == packets(name, "s")

    def facts(path):
        probe = ffprobe(path)
        tags = {name.lower(): value for name, value in probe["format"]["tags"].items()}
        streams = [
            (each["codec_name"], each["disposition"], each["tags"].get("language"))
            for each in probe["streams"]
        ]
        chapters = [(each["start_time"], each["tags"]) for each in probe["chapters"]]
        return tags["title"], tags["com.example.lens"], streams, chapters

    assert facts(out) == facts(name)


def test_one_track_can_be_chosen(command, film):
    assert command(f"{LOWPASS} {film('in.mkv')} --track 2 -o out.mp4").status == 0
    assert packets("out.mp4", "a:0") == packets("in.mkv", "a:0")
    assert treble("out.mp4", 1) < 0.05 * treble("in.mkv", 1)
    told = command(f"{LOWPASS} in.mkv -o out.wav").err
    assert all(part in told for part in ("only one of its 2 audio tracks", "without the picture"))
    refused = command(f"{LOWPASS} in.mkv --track 3 -o other.wav")
    assert (refused.status, "has 2 audio track" in refused.err) == (2, True)


@pytest.mark.parametrize("name", ["in.m4a", "in.mka"])
def test_memo_keeps_its_bit_rate_and_gives_the_same_bytes_again(command, make, name):
    make(f"-i noise.wav -c:a aac -b:a 64k {name}")
    for out, options in ("a", ""), ("b", ""), ("c", "--bitrate 160k"):
        assert command(f"denoise --max-reduction 0 {name} {options} -o {out}{name[2:]}").status == 0
    first, again, larger = (Path(out + name[2:]).read_bytes() for out in "abc")
    assert first == again
    assert len(first) == pytest.approx(os.path.getsize(name), rel=0.15)
    assert len(larger) > 2 * len(first)


def test_lossless_codec_keeps_every_sample_through_a_pipe(command, make):
    make("-i noise.wav -c:a alac in.m4a")
    with piped(Path("in.m4a").read_bytes()) as pipe:
        assert command(f"denoise --max-reduction 0 {pipe} -o out.m4a").status == 0
    assert np.array_equal(decoded("out.m4a", 2), soundfile.read("noise.wav")[0])


def test_a_gap_in_the_sound_does_not_put_it_out_of_step(command, make):
    gap = "-af aselect='not(between(t\\,0.5\\,0.8))'"
    make(f"{PICTURE} -i noise.wav {gap} -c:v mpeg4 -c:a pcm_s16le in.mkv")
    command("denoise --max-reduction 0 in.mkv -o out.wav")
    assert abs(lag("noise.wav", "out.wav")) <= RATE // 1000


def test_broadcast_whose_clock_jumps_back_stays_in_step(command, make):
    make(f"{PICTURE} -i noise.wav -output_ts_offset 500 half.ts")
    Path("in.ts").write_bytes(2 * Path("half.ts").read_bytes())
    assert command(f"{LOWPASS} in.ts -o out.mp4").status == 0
    for stream in ffprobe("out.mp4")["streams"]:
        assert (float(stream["start_time"]), float(stream["duration"])) == pytest.approx(
            (0, 4), abs=0.1
        )


def test_folders_take_them_and_names_are_only_names(command, make):
    os.mkdir("in")
    make("-i noise.wav file:in/-y.m4a")
    make("-i noise.wav 'file:in/concat:a b%d.m4a'")
    assert command(f"{LOWPASS} in --out-dir out -j 1").status == 0
    assert files_in("out") == files_in("in")
    os.rename("in/concat:a b%d.m4a", "pipe:0")
    assert command(f"{LOWPASS} pipe:0 -o pipe:1.m4a").status == 0
    assert treble("file:pipe:1.m4a") < 0.05 * treble("noise.wav")


def test_a_playlist_opens_nothing(command, make, rng):
    Path("list.mp4").write_bytes(
        b"ffconcat version 1.0\nfile noise.wav\n#"
        + rng.bytes(3000).replace(b"\n", b"").replace(b"\r", b"")
    )
    ran = command("denoise list.mp4 -o out.wav")
    assert (ran.status, "playlist" in ran.err) == (1, True)


def test_cut_file_is_read_with_both_lengths(command, make):
    make("-i noise.wav -movflags faststart in.m4a")
    os.truncate("in.m4a", os.path.getsize("in.m4a") // 2)
    assert "were read of the 2.000 s" in command(f"{LOWPASS} in.m4a -o out.wav").err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("silent.mp4 -o out.mp4", "has no audio track"),
        ("cut.mp4 -o out.mp4", "moov atom not found"),
        ("in.mp4 -o out.webm", "cannot write it as webm"),
    ],
)
def test_failure_is_one_line_and_leaves_nothing(command, make, line, message):
    make(f"{PICTURE} -i noise.wav -c:v mpeg4 in.mp4 -an -c:v mpeg4 silent.mp4")
    Path("cut.mp4").write_bytes(Path("in.mp4").read_bytes()[:9000])
    before, ran = files_in("."), command(f"{LOWPASS} {line}")
    assert (ran.status, ran.err.count("\n"), files_in(".")) == (1, 1, before)
    assert message in ran.err


def test_without_ffmpeg_the_error_says_how_to_install_it(command, make, monkeypatch):
    make("-i noise.wav in.m4a in.opus")
    monkeypatch.setenv("PATH", "")
    for line in ("in.m4a -o out.wav", "noise.wav -o out.m4a"):
        assert "install ffmpeg" in command(f"{LOWPASS} {line}").err
    assert command(f"{LOWPASS} in.opus -o out.mp3").status == 0
