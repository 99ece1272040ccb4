"""Reading FLAC, Ogg, MP3 and compressed WAV. libsndfile decodes, and its lengths are checked."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain

import numpy as np
import soundfile

from bayesden.arrays import Block
from bayesden.dsp.stream import Stream
from bayesden.files.audio import flac, id3, mp3, ogg
from bayesden.files.audio.audio_input import (
    AudioInput,
    Metadata,
    Unusual,
    block_frames,
    check_shape,
    recovered,
    unreadable,
    warn_once,
)
from bayesden.files.audio.encoding import ENCODINGS
from bayesden.files.audio.libsndfile import Callbacks, Compressed, Link, Sequential, carrier
from bayesden.files.audio.pcm_reader import PcmReader
from bayesden.files.audio.wav import holds_mp3
from bayesden.files.audio.windows import Window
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
    first = thread.submit(_Decoder, found, found.links[0]).result()
    sound, unread = first.sound, [first]
    frames = found.frames
    if sound.format == "FLAC" and source.size is not None:
        frames = thread.submit(lambda: _Decoder(found, found.links[0]).sure_length()).result()
    elif sound.format not in ("FLAC", "OGG", "MP3"):
        frames = sound.frames
    if container:
        decoded = found.frames or sound.frames
        container.check_length((container.end - container.start) / decoded if decoded else 1)

    def blocks() -> Iterator[Block]:
        for link in found.links:
            decoder = unread.pop() if unread else thread.submit(_Decoder, found, link).result()
            if (decoder.sound.samplerate, decoder.sound.channels) != shape:
                raise unreadable(source.name, "changes its rate or channels part of the way")
            # Each block is decoded while the caller works on the last.
            pending = thread.submit(decoder.read)
            while (block := pending.result()) is not None:
                pending = thread.submit(decoder.read)
                if block.size:
                    yield block

    shape = (sound.samplerate, sound.channels)
    stream = Stream(*shape, frames, first.carrier.dtype, blocks, source.size is not None)
    format = _FORMATS.get(sound.subtype) or _FORMATS.get(sound.format, "wav")
    format = container.format if container else format
    coding = first.encoding or _SHORT_NAMES.get(sound.subtype, sound.subtype_info)
    speakers = container.shape.speakers if container else found.speakers
    warnings = container.warnings if container else found.warnings
    rest = (first.encoding, warnings, found.metadata, speakers, found.bitrate)
    return AudioInput(stream, format, f"{sound.format}, {coding}", *rest)


def _scanned(source: Input) -> Compressed:
    start = id3.after_tags(source)
    signature = source.read(start, 4)
    if start or signature != flac.FLAC_SIGNATURE:
        source.spool()
    end = source.size or ENDLESS
    if signature == flac.FLAC_SIGNATURE:
        return flac.scan_flac(source, start)
    if signature == ogg.OGG_SIGNATURE:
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


class _Decoder:
    def __init__(self, found: Compressed, link: Link) -> None:
        self._found, self._link, self._source = found, link, found.source
        self._window = Window(found.source, link.start, link.end)
        self._file = Callbacks(self._window)
        try:
            self.sound = Sequential(self._file, "r")
        except soundfile.LibsndfileError as error:
            raise Unusual("is in no format that can be read") from error
        finally:
            self._file.check()
        check_shape(self.sound.samplerate, self.sound.channels)
        self.encoding = ENCODINGS.get(_LOSSLESS.get(self.sound.subtype, ""))
        self.carrier, self._dtype = carrier(self.encoding)
        self._stop = self.sound.frames if link.frames is None else link.skip + link.frames
        self._done, self._ended = 0, False

    def sure_length(self) -> int | None:
        """FLAC's header stays as it was when the file is cut."""
        try:
            self.sound.seek(self._stop - 1)
        except soundfile.LibsndfileError:
            return None
        return self._stop if self._stop < ENDLESS else None

    def read(self) -> Block | None:
        channels, done = self.sound.channels, self._done
        most = block_frames(channels, self.carrier.dtype) if self._source.size else _PIPE_FRAMES
        # Asked for more than there is, the FLAC decoder stumbles over a tag after the audio.
        frames = np.empty(
            (0 if self._ended else min(most, self._stop - done), channels), self._dtype
        )
        try:
            count = len(self.sound.read(out=frames)) if frames.size else 0
        except soundfile.LibsndfileError as error:
            count, self._ended = self._after_failure(error) - done, True
        finally:
            self._file.check()
        self._source.release(self._offset - _READ_AHEAD)
        self._done += count
        if not count:
            self._check_end()
            return None
        wanted = frames[max(0, self._link.skip - done) : count]
        block = self.carrier.decode(wanted.ravel().view("u1").data, channels)
        return block[self._found.places] if self._found.places else block

    @property
    def _offset(self) -> int:
        return self._link.start + self._window.position

    def _after_failure(self, error: Exception) -> int:
        """How far it got, if the cause is only that the file ends inside a frame."""
        position, rate = self.sound.tell(), self.sound.samplerate
        has_more = self._offset < self._link.end and self._source.read(self._offset, 1)
        if has_more or position >= self._stop:
            whole = f" of {self._stop / rate:.1f} s" if self._stop < ENDLESS else ""
            problem = f"is damaged soon after {position / rate:.1f} s{whole}"
            raise unreadable(self._source.name, problem) from error
        if self._stop >= ENDLESS:
            cut = f"the file is cut short, and states no length: {position / rate:.3f} s were read"
            warn_once(self._found.warnings, cut)
        return position

    def _check_end(self) -> None:
        source, offset = self._source, self._offset
        if self._done < self._stop < ENDLESS:
            short = recovered(self._stop, self._done, self.sound.samplerate)
            warn_once(self._found.warnings, short)
        if self.sound.format != "FLAC":
            return
        # Its decoder stops at the declared length, whatever follows.
        start = max(self._link.start + 1, offset - _READ_AHEAD)
        rest = source.read(offset, _READ_AHEAD)
        closing = source.read(max(0, source.size - _TRIFLE), _TRIFLE) if source.size else b""
        is_tag = rest.startswith(b"ID3") or re.search(rb"APETAGEX|LYRICS200", closing)
        goes_on = len(rest) - rest.count(0) > _TRIFLE and not is_tag
        if goes_on or _SECOND_FLAC.search(source.read(start, 2 * _READ_AHEAD)):
            raise unreadable(source.name, f"goes on past its declared end, near byte {offset}")
