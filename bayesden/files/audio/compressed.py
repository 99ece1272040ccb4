"""Finding what libsndfile is to decode, and the metadata that it would drop."""

from contextlib import ExitStack
from itertools import chain

from bayesden.files.audio import flac, id3, mp3, ogg
from bayesden.files.audio.audio_input import AudioInput, Metadata
from bayesden.files.audio.libsndfile import Compressed, Part, read_with_libsndfile
from bayesden.files.audio.pcm_reader import PcmReader
from bayesden.files.audio.tags import with_id3
from bayesden.files.inputs import Input

# How a fmt chunk begins if a WAV holds MPEG audio.
_MPEG_TAGS = (b"\x50\0", b"\x55\0")


def read_compressed(source: Input, container: PcmReader | None, cleanup: ExitStack) -> AudioInput:
    if container is None:
        return read_with_libsndfile(_scanned(source), cleanup)
    audio = read_with_libsndfile(_in_container(source, container), cleanup)
    if audio.stream.frames:
        container.check_length((container.end - container.start) / audio.stream.frames)
    audio.warnings.extend(container.warnings)
    return audio._replace(format=container.framing.format, speakers=container.shape.speakers)


def _scanned(source: Input) -> Compressed:
    start = id3.after_tags(source)
    signature = source.read(start, 4)
    if start or signature != b"fLaC":
        source.spool()
    around, end = id3.tags_around(source, start), source.size or 0
    if signature in (b"fLaC", b"OggS"):
        found = (flac.scan_flac if signature == b"fLaC" else ogg.scan_ogg)(source, start)
        if around.before or around.after:
            return found._replace(metadata=with_id3(found.metadata.before, around, found.format))
        return found
    if mp3.starts_mp3(source, start):
        return mp3.scan_mp3(source, start, end, around)
    return Compressed(source, "wav", [Part(start, end)], Metadata(around.before, []), [])


def _in_container(source: Input, container: PcmReader) -> Compressed:
    start, end, framing = container.start, container.end, container.framing
    if container.metadata.find(b"fmt ").startswith(_MPEG_TAGS):
        return mp3.scan_mp3(source, start, end, container.metadata)
    if end > start + container.declared_size and framing.format != "au":
        # libsndfile would stop at the stale size.
        header = framing.header(framing.samples_id, min(framing.lead + end - start, 1 << 31))
        head = source.read(0, start - framing.lead - len(header)) + header
        source = source.copy_of(chain([head], source.pieces(len(head), end)))
    return Compressed(source, framing.format, [Part(0, source.size or 0)], container.metadata, [])
