"""Reading any other format: ffmpeg decodes one track, and pipes it here as WAV."""

import io
import os
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import cast

from bayesden.arrays import Block
from bayesden.dsp.stream import Stream
from bayesden.errors import BayesdenError, UsageError
from bayesden.files.audio import comments, ffmpeg, id3
from bayesden.files.audio.audio_input import AudioInput, Metadata
from bayesden.files.audio.encoding import ENCODINGS, Encoding
from bayesden.files.audio.ffmpeg import Process, Track, probe, reading, scratch_folder
from bayesden.files.audio.pcm_reader import PcmReader
from bayesden.files.formats import FFMPEG_FORMATS, format_of
from bayesden.files.inputs import Input
from bayesden.files.outputs import writing

_FORMAT_OF_DEMUXER = {"mov": "mp4", "matroska": "mkv", "asf": "wmv"}
# Beside a picture, a jump in the sound's time stamps is filled or cut, to stay in step. Smaller
# ones than a frame of video are the jitter of a recorder's clock.
_KEEP_IN_STEP = "aresample=async=1:min_hard_comp=0.04"
# In frames, as HE-AAC has it. More than this past the stated end is sound.
_LARGEST_PACKET = 2048


def read_with_ffmpeg(source: Input, wanted: str | None, cleanup: ExitStack) -> AudioInput:
    path = source.path
    if path is None:
        path = os.path.join(scratch_folder(cleanup), "input")
        source.spool()
        with writing(f"a copy of {source.name}"), open(path, "wb") as copy:
            copy.writelines(source.pieces())
    first_packets = ("-read_intervals", "%+#64", "-show_entries", "packet=stream_index,flags")
    found = probe(path, "-show_streams", "-show_format", "-show_chapters", *first_packets)
    track = Track(path, found, 1)
    count = len(track.all)
    if not count:
        raise BayesdenError("has no audio track")
    if wanted and not (wanted.isdecimal() and 1 <= int(wanted) <= count):
        raise UsageError(f"has {count} audio track(s), and --track is {wanted}", "count from 1")
    decodable = track._replace(number=0).others or [1]
    return read_track(source.name, track._replace(number=int(wanted or decodable[0])), cleanup)


def read_track(name: str, track: Track, cleanup: ExitStack) -> AudioInput:
    stream, encoding = track.stream, _encoding_of(track)
    carrier = encoding or ENCODINGS["float32"]
    codec = f"pcm_{'f' if carrier.kind == 'float' else 's'}{8 * carrier.width}le"
    command = ["ffmpeg", *reading(track.path), "-map_metadata", "-1"]
    command += ["-map", f"0:{stream['index']}", *["-af", _KEEP_IN_STEP] * track.has_video]
    command += ["-c:a", codec, "-f", "wav", "pipe:1"]
    warnings: list[str] = []

    def start() -> tuple[Process, AudioInput]:
        running = Process(command, cleanup, stdout=subprocess.PIPE)
        pipe = Input(name, cast(io.FileIO, running.stdout), cleanup)
        if not pipe.head:
            running.finish("ffmpeg cannot decode it")
            raise BayesdenError("holds no samples")
        return running, PcmReader(pipe, live=True).audio(carrier)

    def blocks() -> Iterator[Block]:
        running, decoded = unread.pop() if unread else start()
        frames = 0
        for block in _without_padding(decoded.stream, track):
            frames += block.shape[1]
            yield block
        if complaint := running.finish("ffmpeg cannot decode it"):
            stated = stream.get("duration") or track.probe["format"].get("duration")
            whole = f" of the {float(stated):.3f} s that it states" if stated else ""
            read = f"{frames / decoded.stream.rate:.3f} s were read{whole}"
            warnings.append(f"the file is cut short or damaged ({complaint}): {read}")

    unread = [start()]
    first, demuxer = unread[0][1], track.demuxer
    format = format_of(name)
    format = format if format in FFMPEG_FORMATS else _FORMAT_OF_DEMUXER.get(demuxer, demuxer)
    which = f", track {track.number} of {len(track.all)}" * (len(track.all) > 1)
    return AudioInput(
        replace(first.stream, blocks=blocks, replayable=True),
        format,
        f"{format.upper()}{which}, {stream.get('codec_name')}",
        encoding,
        warnings,
        _metadata(track),
        first.speakers,
        None if encoding else _bitrate(track),
        track,
    )


def _without_padding(decoded: Stream, track: Track) -> Iterator[Block]:
    """MP4 states where the sound ends within the last packet, but ffmpeg may decode all of that."""
    is_padded = track.demuxer == "mov" and not _encoding_of(track)
    stated = float(track.stream.get("duration", 0)) if is_padded else 0
    left, excess = round(stated * decoded.rate), 0
    held: list[Block] = []
    for block in decoded.blocks():
        if left:
            yield block[:, :left]
        held.append(block[:, left:])
        left, excess = max(0, left - block.shape[1]), excess + held[-1].shape[1]
        if excess >= _LARGEST_PACKET or not stated or not excess:
            yield from (part for part in held if part.size)
            held.clear()


def _encoding_of(track: Track) -> Encoding | None:
    stream = track.stream
    if not stream.get("codec_name", "").startswith(ffmpeg.LOSSLESS_CODECS):
        return None
    held = stream.get("sample_fmt", "").removesuffix("p")
    name = {"flt": "float32", "dbl": "float64", "s32": "pcm32", "s64": "float64"}.get(held, "pcm16")
    is_24 = name == "pcm32" and 0 < int(stream.get("bits_per_raw_sample", 0)) <= 24
    return ENCODINGS["pcm24" if is_24 else name]


def _bitrate(track: Track) -> float | None:
    """Matroska and Ogg state none, so there the packets are added up."""
    if stated := track.stream.get("bit_rate"):
        return int(stated) / 1000
    options = ("-select_streams", str(track.stream["index"]), "-read_intervals", "%+600")
    packets = probe(track.path, *options, "-show_entries", "packet=size,pts_time")["packets"]
    times = [float(packet.get("pts_time", 0)) for packet in packets] or [0]
    size, seconds = sum(int(packet["size"]) for packet in packets[:-1]), times[-1] - times[0]
    return 8e-3 * size / seconds if seconds > 0 else None


def _metadata(track: Track) -> Metadata:
    """For an output that ffmpeg does not write. Ogg keeps its tags with the stream."""
    whole = track.probe["format"]
    tags = track.stream.get("tags", {}) if track.demuxer == "ogg" else whole.get("tags", {})
    chapters = [
        (float(chapter["start_time"]), chapter.get("tags", {}).get("title", ""))
        for chapter in track.probe["chapters"]
    ]
    fields = [(name.upper(), value) for name, value in tags.items()]
    fields += comments.chapter_fields(chapters)
    if any(map(ffmpeg.is_cover, track.probe["streams"])):
        with open(track.path, "rb") as file:
            fields += [f for f in id3.read_with_tinytag(file) if f[0] == comments.PICTURE_NAME]
    return Metadata([(comments.COMMENTS, comments.join_comments(comments.as_entries(fields)))], [])
