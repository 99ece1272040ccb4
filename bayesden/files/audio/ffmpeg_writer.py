"""Writing any other format: ffmpeg encodes the clean sound, and copies all else from the input."""

import io
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, BinaryIO, cast

from bayesden.errors import BayesdenError
from bayesden.files.audio import ffmpeg, ffmpeg_codecs
from bayesden.files.audio.audio_input import AudioInput
from bayesden.files.audio.choices import Output
from bayesden.files.audio.encoding import ENCODINGS
from bayesden.files.audio.ffmpeg_codecs import MP4_MUXERS, Coding, choose_coding, writing_to
from bayesden.files.audio.pcm_writer import wav_writer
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


class FfmpegWriter:
    """`others` are more tracks of the input, each with the WAV file that holds its clean sound."""

    def __init__(
        self,
        file: BinaryIO,
        output: Output,
        others: Sequence[tuple[AudioInput, str]],
        cleanup: ExitStack,
    ) -> None:
        format, shape, _, metadata, like, bitrate, notes, self._warnings = output
        self._file, self._format, self._muxing = file, format, muxing_of(format)
        folder = ffmpeg.scratch_folder(cleanup)
        # ffmpeg goes back to complete a file, so it needs one with a name.
        name = getattr(file, "name", None)
        self._copy = None if isinstance(name, str) and file.seekable() else f"{folder}/output"

        sounds = [(like, shape, ["-f", "wav", "-i", "pipe:0"])]
        sounds += [(other, other.shape, ffmpeg.reading(path)) for other, path in others]
        codings = [choose_coding(format, its, each, bitrate, folder) for each, its, _ in sounds]
        notes += dict.fromkeys(coding.note for coding in codings)
        self.is_lossy = codings[0].is_lossy
        own = like.encoding if like and like.encoding else ENCODINGS["pcm16" if like else "pcm24"]
        shape = shape._replace(encoding=ENCODINGS["float32"] if self.is_lossy else own)

        track = like.track if like else None
        is_broadcast = track is not None and track.is_broadcast
        command = ["ffmpeg", "-y"] if is_broadcast else ["ffmpeg", "-y", "-copyts"]
        for _, _, source in sounds:
            command += ["-guess_layout_max", "0", *source]
        if like and like.track:
            tracks = [each.track for each, _, _ in sounds if each and each.track]
            command += [*ffmpeg.reading(like.track.path), *self._streams(tracks, codings, like)]
        else:
            command += ["-map", "0:a", *codings[0].options(0)]
            if self._muxing.muxer in _COVER_MUXERS:
                command += ["-map", "0:v?", "-c:v", "copy"]
        may_shift = track is not None and track.demuxer != "matroska"
        command += writing_to(self._copy or os.path.abspath(str(name)), format, may_shift)
        if is_broadcast:  # Its 0 is the start of the streams in use, so the old sound must be one.
            command += ["-map", f"{len(sounds)}:a", "-c", "copy", "-f", "null", "-"]
        self._running = ffmpeg.Process(command, cleanup, stdin=subprocess.PIPE)
        self._pipe = cast(BinaryIO, io.BufferedWriter(cast(Any, self._running.process.stdin)))
        widen_pipe(self._pipe)
        with self._failing():
            self._wav = wav_writer(self._pipe, shape, None, metadata)
        self.encoding = self._wav.encoding

    def write(self, data: memoryview) -> None:
        with self._failing():
            self._wav.write(data)

    def finish(self) -> None:
        with suppress(BrokenPipeError):
            self._pipe.close()
        self._wait()
        if self._copy:
            with open(self._copy, "rb") as whole:
                shutil.copyfileobj(whole, self._file)

    def _streams(
        self, tracks: list[ffmpeg.Track], codings: list[Coding], like: AudioInput
    ) -> list[str]:
        """The input's streams in their order, with the clean sound in place of `tracks`."""
        probe, source = tracks[0].probe, str(len(tracks))
        cleaned = [track.stream["index"] for track in tracks]
        is_same = muxing_of(like.format).muxer == self._muxing.muxer
        options = ["-copy_unknown", "-map_metadata", source, "-map_chapters", source]
        options += _cleared("-metadata", probe["format"])
        kept = [stream for stream in probe["streams"] if self._keeps(stream, cleaned, is_same)]
        for place, stream in enumerate(kept):
            index = stream["index"]
            options += [f"-map_metadata:s:{place}", f"{source}:s:{index}"]
            flags = "+".join(flag for flag, is_set in stream["disposition"].items() if is_set)
            options += [f"-disposition:{place}", flags or "0"]
            if index in cleaned:
                number = cleaned.index(index)
                options += ["-map", f"{number}:a", *codings[number].options(place)]
                options += _cleared(f"-metadata:s:{place}", stream)
            else:
                codec = "copy"
                if stream["codec_type"] == "subtitle" and not is_same:
                    codec = _SUBTITLES[self._muxing.muxer]
                options += ["-map", f"{source}:{index}", f"-c:{place}", codec]
                if ffmpeg.is_video(stream):
                    options += ffmpeg_codecs.in_its_place(tracks[0], stream, place)
        if self._muxing.muxer in MP4_MUXERS:
            options += self._mp4_flags(tracks[0], kept)
        return options

    def _keeps(self, stream: dict[str, Any], cleaned: list[int], is_same: bool) -> bool:
        kind, code = stream.get("codec_type", "data"), stream.get("codec_tag_string")
        if stream["index"] in cleaned or (kind == "data" and code in _REMADE):
            return kind != "data"
        if kind == "audio":
            keeps = "codec_name" in stream
            if not self._muxing.has_tracks:  # The job has said so.
                return False
        elif stream["disposition"].get("attached_pic"):
            keeps = is_same or self._muxing.muxer in _COVER_MUXERS
        elif kind in ("video", "subtitle"):
            if not (is_same or self._muxing.has_video):  # A format for sound alone asks for that.
                return False
            keeps = kind == "video" or is_same or self._muxing.muxer in _SUBTITLES
        else:
            keeps = is_same and (kind != "data" or code == "gpmd")
        if not keeps:
            what = f"stream {stream['index']} ({kind}, {stream.get('codec_name', code)})"
            self._warnings.append(f"ffmpeg cannot put {what} in {self._format}: left out")
        return keeps

    def _mp4_flags(self, track: ffmpeg.Track, kept: list[dict[str, Any]]) -> list[str]:
        with open(track.path, "rb") as file:
            flags = "+faststart" * (b"moov" in file.read(256))
        names = [
            name for name in track.probe["format"].get("tags", ()) if not _MP4_TAGS.fullmatch(name)
        ]
        has_cover = any(stream["disposition"].get("attached_pic") for stream in kept)
        if names and (has_cover or not any(map(ffmpeg.is_video, kept))):
            self._warnings.append(f"ffmpeg cannot write the tags {', '.join(names)}: left out")
        elif names:
            flags += "+use_metadata_tags"
        return ["-movflags", flags] * bool(flags)

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            self._wait()
            raise BayesdenError("ffmpeg stopped before the end of the sound") from None

    def _wait(self) -> None:
        if complaint := self._running.wait(f"ffmpeg cannot write it as {self._format}"):
            self._warnings.append(f"ffmpeg wrote it, but complained: {complaint}")


def _cleared(option: str, holder: dict[str, Any]) -> list[str]:
    names = filter(_OUTDATED.match, holder.get("tags", ()))
    return [word for name in names for word in (option, f"{name}=")]
