"""Reading every format but uncompressed WAV, with libsndfile as the codec."""

from collections.abc import Generator
from contextlib import ExitStack, suppress
from dataclasses import replace

import numpy as np
import soundfile

from bayesden.arrays import Block
from bayesden.files.audio import flac
from bayesden.files.audio.audio_input import (
    AudioInput,
    block_frames,
    check_shape,
    recovered,
    unreadable,
)
from bayesden.files.audio.encoding import ENCODINGS, Encoding
from bayesden.files.audio.libsndfile import (
    CONTAINERS,
    SUBTYPES,
    LibraryThread,
    Sequential,
    VirtualFile,
    carrier,
)
from bayesden.files.audio.wav_reader import WavReader
from bayesden.files.audio.wav_tags import TAG_NAMES
from bayesden.files.inputs import Input
from bayesden.spectral.stream import Stream

_LOSSLESS = {subtype: ENCODINGS[name] for name, subtype in SUBTYPES.items()} | {
    "PCM_U8": ENCODINGS["pcm8"],
    "ALAC_16": ENCODINGS["pcm16"],
    "ALAC_20": ENCODINGS["pcm24"],
    "ALAC_24": ENCODINGS["pcm24"],
    "ALAC_32": ENCODINGS["pcm32"],
}
_FORMAT_OF = {container: name for name, container in CONTAINERS.items() if name != "opus"}
_ENDLESS = 1 << 60


def open_with_library(source: Input, wav: WavReader | None, cleanup: ExitStack) -> AudioInput:
    flac_blocks: list[bytes] = []
    if source.head.startswith(flac.FLAC_SIGNATURE):
        flac_blocks = flac.worth_keeping(flac.read_blocks(source.read, source.name)[0])
    else:
        source.spool()
    decoder = _Decoder(source, cleanup)
    sound = decoder.sound
    check_shape(source.name, sound.samplerate, sound.channels)
    warnings = wav.warnings if wav else []
    unopened = [decoder]

    def blocks() -> Generator[Block, None, None]:
        reader = unopened.pop() if unopened else _Decoder(source, cleanup)
        found = yield from reader.blocks()

    on_disk = source.size is not None
    stream = Stream(sound.samplerate, sound.channels, None, decoder.carrier.dtype, blocks, on_disk)
    encoding = _LOSSLESS.get(sound.subtype)
    format = "opus" if sound.subtype == "OPUS" else _FORMAT_OF.get(sound.format, "wav")
    description = f"{sound.format}, {encoding or sound.subtype_info}"
    riff = wav.riff if wav else None
    return AudioInput(
        stream, format, description, encoding, warnings, riff, flac_blocks, decoder.tags
    )


class _Decoder:
    def __init__(self, source: Input, cleanup: ExitStack) -> None:
        self._name = source.name
        self._bytes = _Bytes(source)
        self._thread = LibraryThread()
        cleanup.callback(self._thread.stop)
        self.sound = self._thread.submit(lambda: Sequential(self._bytes)).result()
        self.tags = {tag: text for tag in TAG_NAMES if (text := getattr(self.sound, tag))}
        self.carrier, self._dtype = carrier(_LOSSLESS.get(self.sound.subtype, ENCODINGS["float32"]))

    def blocks(self) -> Generator[Block, None, None]:
        while (block := self._thread.submit(self._read).result()).size:
            yield block

    def _read(self) -> Block:
        channels = self.sound.channels
        data = self.sound.read(block_frames(channels), self._dtype).ravel().view("u1").data
        return self.carrier.decode(memoryview(data), channels)


class _Bytes(VirtualFile):
    def __init__(self, source: Input) -> None:
        super().__init__(source.size or _ENDLESS)
        self._source = source

    def read(self, count: int) -> bytes:
        data = self.attempt(lambda: self._source.read(self.position, count), b"")
        self.position += len(data)
        return data
