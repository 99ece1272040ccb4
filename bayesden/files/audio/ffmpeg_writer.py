"""Writing any other format: ffmpeg encodes the clean sound, and copies all else from the input."""

import io
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO, cast

from bayesden.files.audio import ffmpeg
from bayesden.files.audio.audio_input import AudioInput
from bayesden.files.audio.audio_output import AudioOutput, Destination
from bayesden.files.audio.encoding import ENCODINGS
from bayesden.files.audio.ffmpeg import Track
from bayesden.files.audio.ffmpeg_codecs import MP4_MUXERS, Coding, choose_coding, writing_to
from bayesden.files.audio.pcm_writer import write_pcm
from bayesden.files.audio.tags import OUTDATED_NAME
from bayesden.files.formats import muxing_of
from bayesden.files.inputs import widen_pipe

_SUBTITLES = dict.fromkeys(MP4_MUXERS, "mov_text") | {"matroska": "srt", "webm": "webvtt"}
_COVER_MUXERS = ("mp4", "ipod", "matroska")
# The tags that ffmpeg can write to MP4 in the usual way. Its other way holds any, but no cover.
_MP4_TAGS = re.compile(
    "title|artist|album|album_artist|composer|date|encoder|comment|genre|copyright|grouping|lyrics"
    "|description|synopsis|show|episode_id|network|keywords|.*_sort|season_number|media_type"
    "|hd_video|gapless_playback|compilation|track|disc|tmpo|location.*|creation_time|timecode"
    f"|major_brand|minor_version|compatible_brands|({OUTDATED_NAME}).*",
    re.I,
)
# With Matroska's statistics of the old track.
_OUTDATED = re.compile(f"{OUTDATED_NAME}|bps|number_of_|_statistics_", re.I)
# ffmpeg makes these data tracks afresh, from the time code and the chapters.
_REMADE = ("tmcd", "text")


@contextmanager
def write_with_ffmpeg(
    file: BinaryIO, output: AudioOutput, others: Sequence[tuple[AudioInput, str]]
) -> Iterator[Destination]:
    """`others` are more tracks of the input, each with the WAV file that holds its clean sound."""
    format, shape, _, metadata, notes, warnings, like, bitrate = output

    def wait() -> None:
        if complaint := running.finish(f"ffmpeg cannot write it as {format}"):
            warnings.append(f"ffmpeg wrote it, but complained: {complaint}")

    @contextmanager
    def explained() -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            wait()
            raise

    with ExitStack() as cleanup:
        folder = ffmpeg.scratch_folder(cleanup)
        # ffmpeg goes back to complete a file, so it needs one with a name.
        is_named = isinstance(getattr(file, "name", None), str) and file.seekable()
        path = os.path.abspath(file.name) if is_named else f"{folder}/output"
        sounds = [(shape, like), *((other.shape, other) for other, _ in others)]
        codings = [choose_coding(format, *sound, bitrate, folder) for sound in sounds]
        notes += dict.fromkeys(coding.note for coding in codings)
        command = _command(output, codings, others, path)
        running = ffmpeg.Process(command, cleanup, stdin=subprocess.PIPE)
        widen_pipe(pipe := io.BufferedWriter(cast(Any, running.stdin)))

        own = like.encoding if like and like.encoding else ENCODINGS["pcm16" if like else "pcm24"]
        shape = shape._replace(encoding=None if codings[0].is_lossy else own)
        with explained():
            as_wav = AudioOutput("wav", shape, None, metadata, [], [])
            wav = cleanup.enter_context(write_pcm(pipe, as_wav))
        yield Destination(wav.encoding, explained()(wav.write), codings[0].is_lossy)
        with explained():
            pipe.close()
        wait()
        if not is_named:
            with open(path, "rb") as whole:
                shutil.copyfileobj(whole, file)


def _command(
    output: AudioOutput, codings: list[Coding], others: Sequence[tuple[AudioInput, str]], path: str
) -> list[str]:
    """Its inputs are the clean sounds, of which the first is piped, and then the original."""
    sounds = [*ffmpeg.NO_GUESSED_LAYOUT, "-f", "wav", "-i", "pipe:0"]
    sounds += [word for _, wav in others for word in ffmpeg.reading(wav)]
    if not (output.like and (track := output.like.track)):
        cover = ["-map", "0:v?", "-c:v", "copy"] * (muxing_of(output.format).muxer in _COVER_MUXERS)
        streams = ["-map", "0:a", *codings[0].options(0), *cover]
        return ["ffmpeg", "-copyts", *sounds, *streams, *writing_to(path, output.format)]
    cleaned = [track.stream, *(other.track.stream for other, _ in others if other.track)]
    is_same = muxing_of(output.like.format).muxer == muxing_of(output.format).muxer
    command = [*sounds, *ffmpeg.reading(track.path)]
    command += _streams(output, track, [each["index"] for each in cleaned], codings, is_same)
    command += writing_to(path, output.format, may_shift=track.demuxer != "matroska")
    if track.is_broadcast:  # Its 0 is where the streams in use start, so use the old sound too.
        return ["ffmpeg", *command, "-map", f"{len(codings)}:a", "-c", "copy", "-f", "null", "-"]
    return ["ffmpeg", "-copyts", *command]


def _streams(
    output: AudioOutput, track: Track, cleaned: list[int], codings: list[Coding], is_same: bool
) -> list[str]:
    """The input's streams in their order, with the clean sound in place of those `cleaned`."""
    probe, source, muxer = track.probe, str(len(cleaned)), muxing_of(output.format).muxer
    options = ["-copy_unknown", "-map_metadata", source, "-map_chapters", source]
    options += _cleared("-metadata", probe["format"])
    kept = [s for s in probe["streams"] if s["index"] in cleaned or _is_copied(s, output, is_same)]
    for place, stream in enumerate(kept):
        index = stream["index"]
        flags = "+".join(flag for flag, is_set in stream["disposition"].items() if is_set)
        options += [f"-map_metadata:s:{place}", f"{source}:s:{index}"]
        options += [f"-disposition:{place}", flags or "0"]
        if index in cleaned:
            number = cleaned.index(index)
            options += ["-map", f"{number}:a", *codings[number].options(place)]
            options += _cleared(f"-metadata:s:{place}", stream)
        else:
            is_converted = stream.get("codec_type") == "subtitle" and not is_same
            codec = _SUBTITLES[muxer] if is_converted else "copy"
            options += ["-map", f"{source}:{index}", f"-c:{place}", codec]
            options += _in_its_place(track, stream, place) if ffmpeg.is_video(stream) else []
    if muxer == "adts" and is_same and probe["format"].get("tags"):
        options += ["-write_id3v2", "1"]
    return options + (_mp4_flags(output, track, kept) if muxer in MP4_MUXERS else [])


def _is_copied(stream: dict[str, Any], output: AudioOutput, is_same: bool) -> bool:
    """Where the choice of a format for sound alone leaves it out, there is no warning."""
    kind, code = stream.get("codec_type", "data"), stream.get("codec_tag_string")
    muxing = muxing_of(output.format)
    if kind == "audio":
        is_wanted, fits = muxing.has_tracks, "codec_name" in stream
    elif ffmpeg.is_cover(stream):
        is_wanted, fits = True, (is_same and muxing.has_tracks) or muxing.muxer in _COVER_MUXERS
    elif kind in ("video", "subtitle"):
        is_wanted = is_same or muxing.has_video
        fits = is_same or kind == "video" or muxing.muxer in _SUBTITLES
    else:
        is_wanted, fits = code not in _REMADE, is_same and (kind != "data" or code == "gpmd")
    if is_wanted and not fits:
        what = f"stream {stream['index']} ({kind}, {stream.get('codec_name', code)})"
        output.warnings.append(f"ffmpeg cannot put {what} in {output.format}: left out")
    return is_wanted and fits


def _mp4_flags(output: AudioOutput, track: Track, kept: list[dict[str, Any]]) -> list[str]:
    with open(track.path, "rb") as file:
        flags = "+faststart" * (b"moov" in file.read(256))
    names = [
        name for name in track.probe["format"].get("tags", ()) if not _MP4_TAGS.fullmatch(name)
    ]
    if names and (any(map(ffmpeg.is_cover, kept)) or not any(map(ffmpeg.is_video, kept))):
        output.warnings.append(f"ffmpeg cannot write the tags {', '.join(names)}: left out")
    elif names:
        flags += "+use_metadata_tags"
    return ["-movflags", flags] * bool(flags)


def _in_its_place(track: Track, stream: dict[str, Any], place: int) -> list[str]:
    """Where an MP4 is trimmed within a picture, ffmpeg moves the rest up. This moves it back."""
    packets = (each for each in track.probe["packets"] if each["stream_index"] == stream["index"])
    if not (track.demuxer == "mov" and any("D" in each["flags"] for each in packets)):
        return []
    start = float(stream.get("start_time", 0))
    options = ["-advanced_editlist", "0", "-select_streams", str(stream["index"])]
    options += ["-read_intervals", f"%{start + 1}", "-show_entries", "packet=pts_time"]
    packets = ffmpeg.probe(track.path, *options)["packets"]
    delays = (float(each.get("pts_time", "-inf")) - start for each in packets)
    delay = min((delay for delay in delays if delay >= 0), default=0)
    return [f"-bsf:{place}", f"setts=pts=PTS+{delay:f}/TB:dts=DTS+{delay:f}/TB"] if delay else []


def _cleared(option: str, holder: dict[str, Any]) -> list[str]:
    names = filter(_OUTDATED.match, holder.get("tags", ()))
    return [word for name in names for word in (option, f"{name}=")]
