"""Speaker layouts, as WAV's channel mask. Channels are always held in the order of its bits."""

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
# By Core Audio's number for the layout. These are the ones in the mask's order.
APPLE_SPEAKERS = {100: 0x4, 101: 0x3, 108: 0x33, 113: 0x7, 115: 0x107, 117: 0x607, 121: 0x60F}
APPLE_SPEAKERS |= {126: 0x6CF, 131: 0x103, 132: 0x603, 133: 0xB, 136: 0xF, 137: 0x10F}
_BACK, _SIDES = 0x30, 0x600


def surrounds_at_back(speakers: int) -> int:
    """A lone pair of surround speakers is called "side" by some formats and "back" by others."""
    is_lone = speakers & (_BACK | _SIDES) == _SIDES and speakers.bit_count() <= 6
    return speakers ^ _SIDES | _BACK if is_lone else speakers
