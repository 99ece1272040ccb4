"""Reading any other format: ffmpeg decodes one track, and pipes it here as WAV."""

import io
import os
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import cast

from bayesden.arrays import Block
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


def read_with_ffmpeg(source: Input, wanted: str | None) -> AudioInput:
    track = _chosen_track(source, wanted)
    stream, encoding = track.stream, _encoding_of(track)
    carrier, codec = encoding or ENCODINGS["float32"], stream.get("codec_name")
    command = ["ffmpeg", *reading(track.path), "-map_metadata", "-1"]
    command += ["-map", f"0:{stream['index']}"]
    command += ["-af", _KEEP_IN_STEP] * track.has_video
    command += ["-c:a", f"pcm_{'f' if carrier.kind == 'float' else 's'}{8 * carrier.width}le"]
    stated = float(stream.get("duration") or track.probe["format"].get("duration", 0))
    is_padded = track.demuxer == "mov" and "duration" in stream and not encoding
    problem, warnings = f"ffmpeg cannot decode its {codec} sound", list[str]()

    def start() -> tuple[Process, AudioInput]:
        running = Process([*command, "-f", "wav", "pipe:1"], source.cleanup, stdout=subprocess.PIPE)
        pipe = Input(source.name, cast(io.FileIO, running.stdout), source.cleanup)
        if not pipe.head:
            raise BayesdenError(problem, running.finish(problem))
        return running, PcmReader(pipe, live=True).audio(carrier)

    def blocks() -> Iterator[Block]:
        (running, decoded), frames = unread.pop() if unread else start(), 0
        rate, found = decoded.stream.rate, decoded.stream.blocks()
        for block in _without_padding(found, round(stated * rate)) if is_padded else found:
            frames += block.shape[1]
            yield block
        complaint = running.finish(problem)
        if not frames:
            raise BayesdenError(problem, complaint or "it is empty, or needs a newer ffmpeg")
        if complaint:
            whole = f" of the {stated:.3f} s that it states" if stated else ""
            read = f"{frames / rate:.3f} s were read{whole}"
            warnings.append(f"the file is cut short or damaged ({complaint}): {read}")

    unread = [start()]
    first, format = unread[0][1], format_of(source.name) or ""
    if format not in FFMPEG_FORMATS:
        format = _FORMAT_OF_DEMUXER.get(track.demuxer, track.demuxer)
    which = f", track {track.number} of {len(track.all)}" * (len(track.all) > 1)
    samples = replace(first.stream, blocks=blocks, replayable=True)
    bitrate = None if encoding else _bitrate(track)
    rest = (warnings, _metadata(track), first.speakers, bitrate, track)
    return AudioInput(samples, format, f"{format.upper()}{which}, {codec}", encoding, *rest)


def _chosen_track(source: Input, wanted: str | None) -> Track:
    if (path := source.path) is None:
        path = os.path.join(scratch_folder(source.cleanup), "input")
        source.spool()
        with writing(f"a copy of {source.name}"), open(path, "wb") as copy:
            copy.writelines(source.pieces())
    packets = ("-read_intervals", "%+#64", "-show_entries", "packet=stream_index,flags")
    none = Track(path, probe(path, "-show_streams", "-show_format", "-show_chapters", *packets), 0)
    if not (count := len(none.all)):
        raise BayesdenError("has no audio track")
    if wanted and not (wanted.isdecimal() and 1 <= int(wanted) <= count):
        raise UsageError(f"has {count} audio track(s), and --track is {wanted}", "count from 1")
    return none._replace(number=int(wanted or min(none.others, default=1)))


def _without_padding(blocks: Iterator[Block], left: int) -> Iterator[Block]:
    """MP4 states where the sound ends within the last packet, but ffmpeg may decode all of that."""
    beyond = []
    for block in blocks:
        if left:
            yield block[:, :left]
        if block.shape[1] > left:
            beyond.append(block[:, left:])
        left = max(0, left - block.shape[1])
        if sum(part.shape[1] for part in beyond) >= _LARGEST_PACKET:
            yield from chain(beyond, blocks)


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
