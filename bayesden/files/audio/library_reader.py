"""Reading every format but uncompressed WAV. libsndfile decodes, and its lengths are checked."""

import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack

from bayesden.arrays import Block
from bayesden.dsp.stream import Stream
from bayesden.files.audio import aiff, flac, mp3, ogg
from bayesden.files.audio.audio_input import AudioInput, recovered, unreadable
from bayesden.files.audio.decoder import ENDLESS, Decoder, Span
from bayesden.files.audio.libsndfile import CONTAINERS, LibraryThread
from bayesden.files.audio.riff import UNKNOWN_SIZE
from bayesden.files.audio.wav_reader import WavReader
from bayesden.files.audio.wav_tags import TAG_NAMES, read_tags
from bayesden.files.inputs import Input

_FORMAT_OF = {container: name for name, container in CONTAINERS.items() if name != "opus"}
_SHORT_NAMES = {"MPEG_LAYER_III": "Layer III", "MPEG_LAYER_II": "Layer II"}
# libsndfile mentions a file that is cut short only in its log.
_LOGGED_SIZES = re.compile(r"(?:SSND|Data Size|data) *: (\d+) \(should be (\d+)\)")
# From this size on, a header was written to a pipe and means "unknown".
_PLACEHOLDER = 0x7F000000
# Fewer unread bytes than this are a tag or padding.
_TRIFLE = 1 << 10
_LOOKAHEAD = 1 << 16
_CLOSING_TAG = re.compile(rb"APETAGEX|LYRICS200")


class LibraryReader:
    """MP3 and Ogg files may be several streams joined end to end; they are read as one."""

    def __init__(self, source: Input, wav: WavReader | None, cleanup: ExitStack) -> None:
        self._source, self._wav = source, wav
        self._warnings = wav.warnings if wav else []
        if not source.head.startswith(flac.FLAC_SIGNATURE):
            source.spool()
        self._end = wav.end if wav else source.size or ENDLESS
        self._thread = LibraryThread()
        cleanup.callback(self._thread.stop, wait=source.size is not None)

        start = wav.start if wav else mp3.after_tags(source, 0)
        signature = b"" if wav else source.read(start, 4)
        self._is_ogg = signature == ogg.OGG_SIGNATURE
        self._is_mp3 = wav.format.is_mp3 if wav else not signature.startswith((b"fLaC", b"OggS"))
        self._metadata: list[bytes] = []
        if signature == flac.FLAC_SIGNATURE:
            blocks = flac.read_blocks(lambda at, size: source.read(start + at, size), source.name)
            self._metadata = flac.worth_keeping(blocks)
        elif signature == aiff.AIFF_SIGNATURE:
            self._metadata = aiff.read_chunks(source)

        link = self._link_at(start if wav or self._is_ogg else 0)
        self._is_mp3 &= link is not None
        if self._is_mp3:
            self._metadata = mp3.read_tag(source)
        if link is None and wav:
            size = struct.pack(f"{wav.riff.order}I", min(wav.end - wav.start, UNKNOWN_SIZE))
            link = Span(0, wav.end, patch_at=wav.start - 4, patch=size)
        self._first = Decoder(source, link or Span(start, self._end), self._thread)
        self._unread = [self._first]

    def audio(self) -> AudioInput:
        first, sound = self._first, self._first.sound
        on_disk = self._source.size is not None
        frames = first.declared if on_disk and not (self._is_ogg or self._is_mp3) else None
        dtype = first.carrier.dtype
        stream = Stream(sound.samplerate, sound.channels, frames, dtype, self._blocks, on_disk)
        if first.encoding and (logged := _LOGGED_SIZES.search(sound.extra_info)):
            claimed, present = int(logged[1]), int(logged[2])
            if present < claimed < _PLACEHOLDER:
                missing = -((present - claimed) // (first.encoding.width * sound.channels))
                self._warn_short(sound.frames + missing, sound.frames)

        riff = self._wav.riff if self._wav else None
        tags = {tag: text for tag in TAG_NAMES if (text := getattr(sound, tag))}
        coding = first.encoding or _SHORT_NAMES.get(sound.subtype, sound.subtype_info)
        return AudioInput(
            stream,
            "opus" if sound.subtype == "OPUS" else _FORMAT_OF.get(sound.format, "wav"),
            f"{sound.format}, {coding}",
            first.encoding,
            self._warnings,
            riff,
            self._metadata,
            read_tags(riff) if riff else tags,
        )

    def _blocks(self) -> Iterator[Block]:
        first, source = self._first, self._source
        decoder = self._unread.pop() if self._unread else Decoder(source, first.span, self._thread)
        while True:
            found = 0
            for block in decoder.blocks():
                found += block.shape[1]
                yield block
            self._check_length(decoder, found)
            following = self._link_at(decoder.span.end if self._is_ogg else decoder.offset)
            if following is None or following.start <= decoder.span.start:
                self._check_rest(decoder)
                return
            decoder = Decoder(source, following, self._thread)
            shapes = [(part.sound.samplerate, part.sound.channels) for part in (first, decoder)]
            if shapes[0] != shapes[1]:
                raise unreadable(source.name, "changes its rate or channels part of the way")

    def _link_at(self, start: int) -> Span | None:
        """The MP3 or Ogg stream that begins here, if there is one."""
        source = self._source
        if start >= self._end:
            return None
        if self._is_ogg:
            end, is_cut = ogg.link_end(source, start, self._end)
            if is_cut:
                self._warn("the file is cut short or damaged, and was read as far as it goes")
            return Span(start, end)
        frame = mp3.first_frame(source, start) if self._is_mp3 else None
        if frame is None or (start and self._end - frame < _TRIFLE and not self._wav):
            return None
        # The tag gives the title, but libsndfile needs the frames to follow it directly.
        start = start if start == 0 and frame == mp3.after_tags(source, 0) else frame
        counted = mp3.counted_bytes(source, frame)
        told = frame - start + counted if counted else mp3.ample_size(self._end - start)
        return Span(start, self._end, told)

    def _check_length(self, decoder: Decoder, found: int) -> None:
        declared, span = decoder.declared, decoder.span
        guessed = span.told_size == mp3.ample_size(span.end - span.start)
        if declared is None or found >= declared or guessed:
            return
        if self._is_mp3 or self._is_ogg:
            self._warn_short(declared, found)
        else:
            problem = f"is cut short: it holds {found} of its {declared} frames"
            raise unreadable(self._source.name, problem)

    def _check_rest(self, decoder: Decoder) -> None:
        """The MP3 and FLAC decoders stop at the declared length, whatever follows."""
        source = self._source
        if not (self._is_mp3 or decoder.sound.format == "FLAC"):
            return
        rest = source.read(decoder.offset, max(0, min(_LOOKAHEAD, self._end - decoder.offset)))
        closing = source.read(max(0, source.size - _TRIFLE), _TRIFLE) if source.size else b""
        is_tag = rest.startswith(b"ID3") or _CLOSING_TAG.search(closing)
        if len(rest) - rest.count(0) > _TRIFLE and not is_tag:
            problem = f"goes on past its declared end, near byte {decoder.offset}"
            raise unreadable(source.name, problem)

    def _warn_short(self, declared: int, found: int) -> None:
        self._warn(recovered(declared, found, self._first.sound.samplerate))

    def _warn(self, warning: str) -> None:
        if warning not in self._warnings:  # Every pass finds the same faults.
            self._warnings.append(warning)
