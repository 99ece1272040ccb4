"""Opening audio by its content, and the checks that hold for every format."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np

from bayesden.arrays import Block
from bayesden.errors import BayesdenError, UsageError, naming
from bayesden.files.audio import id3
from bayesden.files.audio.audio_input import AudioInput, Metadata, NeedsFfmpeg
from bayesden.files.audio.chunks import CHUNKED_SIGNATURE
from bayesden.files.audio.pcm_reader import PcmReader, read_raw
from bayesden.files.audio.tags import with_id3
from bayesden.files.inputs import Input

# How a fmt chunk begins if a WAV holds these.
_MPEG_TAGS, _GSM_TAG = (b"\x50\0", b"\x55\0"), b"\x31\0"
_GSM_BLOCK_BYTES, _GSM_BLOCK_FRAMES = 65, 320


def open_audio(
    source: Input, raw: str | None = None, track: str | None = None, live: bool = False
) -> AudioInput:
    """The options are the recipe's. A header is believed over `raw`."""
    with naming(source.name):
        is_raw = raw and not source.has_audio_signature
        audio = read_raw(source, raw) if raw and is_raw else _read(source, track, live)
        if audio.stream.frames == 0:
            raise BayesdenError("holds no samples")
    checked = replace(audio.stream, blocks=lambda: _checked_blocks(audio, source.name))
    return audio._replace(stream=checked, name=source.name)


def _read(source: Input, track: str | None, live: bool) -> AudioInput:
    start, container = id3.after_tags(source), None
    if CHUNKED_SIGNATURE.match(source.read(start, 12)):
        # Some taggers treat any file as an MP3.
        tags = id3.tags_around(source, start).before if start else []
        container = PcmReader(source.copy_of(source.pieces(start)) if start else source, live)
        container.metadata.before.extend(tags)
    if container and container.shape.encoding:
        return container.audio(container.shape.encoding)
    if live and source.size is None:
        raise UsageError("--live cannot wait for a compressed pipe", "send WAV, or give --raw")
    try:
        return _read_contained(container) if container else _read_compressed(source, start)
    except NeedsFfmpeg:
        from bayesden.files.audio.ffmpeg_reader import read_with_ffmpeg

        return read_with_ffmpeg(source, track)


def _read_compressed(source: Input, start: int) -> AudioInput:
    # Imported here, so that plain WAV never waits for libsndfile to load.
    from bayesden.files.audio import flac, libsndfile, mp3, ogg

    signature = source.read(start, 4)
    if start or signature != b"fLaC":
        source.spool()
    around, end = id3.tags_around(source, start), source.size or 0
    if signature in (b"fLaC", b"OggS"):
        audio = (flac.read_flac if signature == b"fLaC" else ogg.read_ogg)(source, start)
        return audio._replace(metadata=with_id3(audio.metadata, around, audio.format))
    if mp3.starts_mp3(source, start):
        return mp3.read_mp3(source, start, end, around)
    # libsndfile knows some rarer formats too.
    return libsndfile.decode(source, "wav", [libsndfile.Part(start, end)], Metadata([], []))


def _read_contained(container: PcmReader) -> AudioInput:
    """Compressed samples in a file of chunks."""
    from bayesden.files.audio import libsndfile, mp3

    source, framing, metadata = container.source, container.framing, container.metadata
    start, end = container.start, container.end
    if metadata.find(b"fmt ").startswith(_MPEG_TAGS):
        audio = mp3.read_mp3(source, start, end, metadata)
    else:
        if end > start + container.declared_size and framing.format != "au":
            # libsndfile would stop at the stale size.
            header = framing.header(framing.samples_id, min(framing.lead + end - start, 1 << 31))
            head = source.read(0, start - framing.lead - len(header)) + header
            source = source.copy_of(chain([head], source.pieces(len(head), end)))
        part = libsndfile.Part(0, source.size or 0)
        if metadata.find(b"fmt ").startswith(_GSM_TAG):  # It would play the padding as a block.
            part = part._replace(frames=(end - start) // _GSM_BLOCK_BYTES * _GSM_BLOCK_FRAMES)
        audio = libsndfile.decode(source, "wav", [part], metadata)
    if audio.stream.frames:
        container.check_length((end - start) / audio.stream.frames)
    audio.warnings.extend(container.warnings)
    return audio._replace(format=framing.format, speakers=container.shape.speakers)


def _checked_blocks(audio: AudioInput, name: str) -> Iterator[Block]:
    stream, position = audio.stream, 0
    always_finite = audio.encoding is not None and audio.encoding.kind != "float"
    with naming(name):
        for block in stream.blocks():
            if not (always_finite or np.isfinite(block).all()):
                frame, channel = np.argwhere(~np.isfinite(block.T))[0]
                place = f"{(position + frame) / stream.rate:.6g} s in channel {channel + 1}"
                problem = f"holds a sample that is not finite ({block[channel, frame]}) at {place}"
                raise BayesdenError(problem, "repair or cut out that part")
            position += block.shape[1]
            yield block
        if not position:
            raise BayesdenError("holds no samples")
        if stream.frames not in (None, position):
            problem = f"gave {position} of its {stream.frames} frames"
            raise BayesdenError(problem, "it is damaged, or changed while it was read")
