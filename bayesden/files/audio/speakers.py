"""Speaker layouts, as WAV's channel mask. Channels are always held in the order of its bits."""

import struct

from bayesden.files.audio.audio_input import Chunk, Shape

# By the number of channels (RFC 9639, section 9.1.3).
FLAC_SPEAKERS = {1: 0x4, 2: 0x3, 3: 0x7, 4: 0x33, 5: 0x607, 6: 0x60F, 7: 0x70F, 8: 0x63F}
# Vorbis and Opus (Vorbis I, section 4.3.9), and the place of each of our channels among theirs.
OGG_SPEAKERS = FLAC_SPEAKERS | {5: 0x37, 6: 0x3F}
OGG_PLACES = {
    3: [0, 2, 1],
    5: [0, 2, 1, 3, 4],
    6: [0, 2, 1, 5, 3, 4],
    7: [0, 2, 1, 6, 5, 3, 4],
    8: [0, 2, 1, 7, 5, 6, 3, 4],
}
_BACK, _SIDES = 0x30, 0x600

# Core Audio gives a layout's number, or says that a mask follows. These are in the mask's order.
_APPLE_LAYOUTS = {100: 0x4, 101: 0x3, 108: 0x33, 113: 0x7, 115: 0x107, 117: 0x607, 121: 0x60F}
_APPLE_LAYOUTS |= {126: 0x6CF, 131: 0x103, 132: 0x603, 133: 0xB, 136: 0xF, 137: 0x10F}
_APPLE_MASK, _APPLE_DISCRETE = 1, 147


def surrounds_at_back(speakers: int) -> int:
    """A lone pair of surround speakers is called "side" by some formats and "back" by others."""
    is_lone = speakers & (_BACK | _SIDES) == _SIDES and speakers.bit_count() <= 6
    return speakers ^ _SIDES | _BACK if is_lone else speakers


def parse_apple_layout(body: bytes) -> int | None:
    if len(body) < 8:
        return None
    layout, mask = struct.unpack_from(">H2xI", body)
    return mask if layout == _APPLE_MASK else _APPLE_LAYOUTS.get(layout, 0)


def pack_apple_layout(chunk_id: bytes, shape: Shape) -> list[Chunk]:
    _, _, channels, speakers = shape
    if speakers is None or (channels <= 2 and speakers == FLAC_SPEAKERS[channels]):
        return []
    layout = (_APPLE_MASK, 0) if speakers else (_APPLE_DISCRETE, channels)
    return [Chunk(chunk_id, struct.pack(">HHII", *layout, speakers, 0))]
