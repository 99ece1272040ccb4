"""Reading FLAC, Ogg, MP3 and compressed WAV. libsndfile decodes, and its lengths are checked."""

import re
import shlex
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import chain
from typing import Any

import numpy as np
import soundfile

from bayesden.arrays import Block
from bayesden.dsp.stream import Stream
from bayesden.errors import BayesdenError
from bayesden.files.audio import audio_input, flac, id3, mp3, ogg, ogg_pages
from bayesden.files.audio.audio_input import AudioInput, Metadata, Unusual, block_frames, recovered
from bayesden.files.audio.encoding import ENCODINGS
from bayesden.files.audio.libsndfile import Compressed, Link, Sequential, VirtualFile, carrier
from bayesden.files.audio.pcm_reader import PcmReader
from bayesden.files.audio.speakers import OGG_PLACES
from bayesden.files.audio.wav import holds_mp3
from bayesden.files.inputs import ENDLESS, Input

_LOSSLESS = {
    "PCM_S8": "pcm8", "PCM_U8": "pcm8", "PCM_16": "pcm16", "PCM_24": "pcm24", "PCM_32": "pcm32",
    "ALAC_16": "pcm16", "ALAC_20": "pcm24", "ALAC_24": "pcm24", "ALAC_32": "pcm32",
    "FLOAT": "float32", "DOUBLE": "float64", "ULAW": "ulaw", "ALAW": "alaw",
}  # fmt: skip
_FORMATS = {"FLAC": "flac", "MP3": "mp3", "VORBIS": "ogg", "OPUS": "opus"}
_SHORT_NAMES = {"MPEG_LAYER_III": "Layer III", "MPEG_LAYER_II": "Layer II"}
# A read returns only when it is full, so a pipe gets short ones.
_PIPE_FRAMES = 8192
# FLAC's decoder reads no further ahead than this.
_READ_AHEAD = 1 << 16
_SECOND_FLAC = re.compile(rb"fLaC[\0\x80]\0\0\x22")
# Fewer unread bytes than this are a tag or padding.
_TRIFLE = 1 << 10


def read_compressed(source: Input, container: PcmReader | None, cleanup: ExitStack) -> AudioInput:
    found = _in_container(source, container) if container else _scanned(source)
    thread = ThreadPoolExecutor(1)
    cleanup.callback(lambda: thread.shutdown(wait=source.size is not None))
    sound, _ = thread.submit(_opened, found.source, found.links[0]).result()
    audio_input.check_shape(sound.samplerate, sound.channels)
    frames = thread.submit(_sure_length, found, sound).result()
    if container:
        container.check_length((container.end - container.start) / frames if frames else 1)
    encoding = ENCODINGS.get(_LOSSLESS.get(sound.subtype, ""))

    def blocks() -> Iterator[Block]:
        """Each is decoded while the caller works on the last."""
        decoded = chain.from_iterable(_decoded(found, link, audio) for link in found.links)
        pending = thread.submit(next, decoded, None)
        while (block := pending.result()) is not None:
            pending = thread.submit(next, decoded, None)
            yield block

    dtype, on_disk = carrier(encoding)[0].dtype, source.size is not None
    audio = AudioInput(
        Stream(sound.samplerate, sound.channels, frames, dtype, blocks, on_disk),
        container.format
        if container
        else _FORMATS.get(sound.subtype) or _FORMATS.get(sound.format, "wav"),
        f"{sound.format}, {encoding or _SHORT_NAMES.get(sound.subtype, sound.subtype_info)}",
        encoding,
        container.warnings if container else found.warnings,
        found.metadata,
        container.shape.speakers if container else found.speakers,
        found.bitrate,
    )
    return audio


def _scanned(source: Input) -> Compressed:
    start = id3.after_tags(source)
    signature = source.read(start, 4)
    if start or signature != flac.FLAC_SIGNATURE:
        source.spool()
    end = source.size or ENDLESS
    if signature == flac.FLAC_SIGNATURE:
        return flac.scan_flac(source, start)
    if signature == ogg_pages.OGG_SIGNATURE:
        return ogg.scan_ogg(source, start)
    if mp3.starts_mp3(source, start):
        return mp3.scan_mp3(source, start, end, mp3.read_id3_tags(source))
    return Compressed(source, [Link(start, end)], Metadata(), [])


def _in_container(source: Input, container: PcmReader) -> Compressed:
    start, end, metadata = container.start, container.end, container.metadata
    if holds_mp3(metadata):
        found = mp3.scan_mp3(source, start, end, metadata)
        container.warnings += found.warnings
        return found
    chunks, framing = container.chunks, container.chunks.framing
    if end > start + chunks.declared_size and metadata.magic != b".snd":
        # libsndfile would stop at the stale size.
        header = framing.header(framing.samples_id, min(framing.lead + end - start, 1 << 31))
        head = source.read(0, start - framing.lead - len(header)) + header
        source = source.copy_of(chain([head], source.pieces(len(head), end)))
    return Compressed(source, [Link(0, source.size or 0)], metadata, container.warnings)


def _opened(source: Input, link: Link) -> tuple[Sequential, VirtualFile]:
    size = link.end - link.start

    def read(position: int, buffer: Any) -> int:
        data = source.read(link.start + position, max(0, min(len(buffer), size - position)))
        data = data.ljust(len(buffer), b"\0") if link.padding else data
        buffer[: len(data)] = data
        return len(data)

    file = VirtualFile(read, size + link.padding)
    with file, suppress(soundfile.LibsndfileError):
        return Sequential(file, "r"), file
    raise Unusual("is in no format that can be read")


def _sure_length(found: Compressed, sound: Sequential) -> int | None:
    if found.links[0].frames:
        return sum(link.frames or 0 for link in found.links)
    if sound.format not in ("FLAC", "OGG", "MP3"):
        return sound.frames
    if sound.format == "FLAC" and found.source.size and sound.frames < ENDLESS:
        with suppress(soundfile.LibsndfileError):  # Its header stays as it was when it is cut.
            return sound.seek(sound.frames - 1) + 1
    return None


def _decoded(found: Compressed, link: Link, audio: AudioInput) -> Iterator[Block]:
    source, (_, rate, channels, speakers) = found.source, audio.shape
    sound, file = _opened(source, link)
    if (sound.samplerate, sound.channels) != (rate, channels):
        raise _unreadable(source, "changes its rate or channels part of the way")
    encoding, dtype = carrier(audio.encoding)
    places = OGG_PLACES.get(channels) if sound.format == "OGG" and speakers else None
    step = block_frames(channels, encoding.dtype) if source.size else _PIPE_FRAMES
    done, stop = 0, sound.frames if link.frames is None else link.skip + link.frames
    is_cut = False
    while done < stop and not is_cut:
        # Asked for more than there is, the FLAC decoder stumbles over a tag after the audio.
        frames = np.empty((min(step, stop - done), channels), dtype)
        try:
            with file:
                count = len(sound.read(out=frames))
        except soundfile.LibsndfileError as error:
            count, is_cut = sound.tell() - done, True
            offset = link.start + file.tell()
            if done + count >= stop or (offset < link.end and source.read(offset, 1)):
                whole = f" of {stop / rate:.1f} s" if stop < ENDLESS else ""
                problem = f"is damaged soon after {(done + count) / rate:.1f} s{whole}"
                raise _unreadable(source, problem) from error
        if not count:
            break
        source.release(link.start + file.tell() - _READ_AHEAD)
        if len(wanted := frames[max(0, link.skip - done) : count]):
            block = encoding.decode(wanted.ravel().view("u1").data, channels)
            yield block[places] if places else block
        done += count
    if is_cut or done < stop < ENDLESS:
        audio.warnings.append(recovered(stop if stop < ENDLESS else None, done, rate))
    if sound.format == "FLAC":
        _check_flac_ends(source, link.start, link.start + file.tell())


def _check_flac_ends(source: Input, start: int, offset: int) -> None:
    """Its decoder stops at the declared length, whatever follows. It has read up to `offset`."""
    rest = source.read(offset, _READ_AHEAD)
    closing = source.read(max(0, source.size - _TRIFLE), _TRIFLE) if source.size else b""
    is_tag = rest.startswith(b"ID3") or re.search(rb"APETAGEX|LYRICS200", closing)
    goes_on = len(rest) - rest.count(0) > _TRIFLE and not is_tag
    around = source.read(max(start + 1, offset - _READ_AHEAD), 2 * _READ_AHEAD)
    if goes_on or _SECOND_FLAC.search(around):
        raise _unreadable(source, f"goes on past its declared end, near byte {offset}")


def _unreadable(source: Input, problem: str) -> BayesdenError:
    name = "FILE" if source.name == "standard input" else shlex.quote(source.name)
    pipe = f"ffmpeg -i {name} -c:a pcm_s24le -f wav - | bayesden denoise -o clean.wav"
    return BayesdenError(problem, f"let ffmpeg decode it: {pipe}", source.name)
