"""How samples are laid out as bytes, and the way between those and blocks of floats."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from bayesden.arrays import Block, Floats, Integers

_LAWS = {"ulaw": "µ-law", "alaw": "A-law"}


class Encoding(NamedTuple):
    """Interleaved samples of `width` bytes, of which the top `bits` are in use."""

    kind: str  # "pcm", "float", "ulaw" or "alaw"
    width: int
    bits: int
    order: str = "<"
    unsigned: bool = False

    def __str__(self) -> str:
        return _LAWS.get(self.kind, f"{self.bits}-bit {'PCM' if self.kind == 'pcm' else 'float'}")

    @property
    def name(self) -> str:
        """The name for --sample-format."""
        return self.kind if self.kind in _LAWS else f"{self.kind}{8 * self.width}"

    @property
    def dtype(self) -> np.dtype[Any]:
        """The narrowest float that holds every sample exactly."""
        is_wide = self.bits > (32 if self.kind == "float" else 24)
        return np.dtype(np.float64 if is_wide else np.float32)

    @property
    def step(self) -> float:
        """To which samples are rounded. µ-law and A-law are first rounded to 16 bits."""
        return {"float": 0.0, "pcm": 2.0 ** (1 - self.bits)}.get(self.kind, 2.0**-15)

    def stored_in(self, format: str, order: str) -> "Encoding":
        """WAV and its kin hold PCM of one byte without a sign."""
        unsigned = self.name == "pcm8" and format not in ("aiff", "caf", "au")
        return self._replace(order=order, unsigned=unsigned)

    def decode(self, data: bytes | memoryview, channels: int) -> Block:
        block = np.empty((channels, len(data) // (self.width * channels)), self.dtype)
        data = self._sign_flipped(data) if self.unsigned else data
        if self.kind in _LAWS:
            return levels(self.kind).take(_planar(data, "u1", block.shape), out=block, mode="wrap")
        if self.kind == "float":
            block[:] = _planar(data, f"{self.order}f{self.width}", block.shape)
            return block
        if self.width == 3:
            # Each sample is read as four bytes, and the one that is its neighbour's is shifted out.
            padded = b"".join((b"\0", data) if self.order == "<" else (data, b"\0"))
            block[:] = _planar(padded, f"{self.order}i4", block.shape, 3).astype("i4", "C") >> 8
        elif self._pairs_up(channels):
            pairs = np.frombuffer(data, "<i4", block.shape[1])
            block[0], block[1] = pairs.astype(np.int16), pairs >> 16
        else:
            block[:] = _planar(data, f"{self.order}i{self.width}", block.shape)
        block *= 2.0 ** (1 - 8 * self.width)
        return block

    def encode(self, block: Block) -> memoryview:
        """The samples must be within range. They are rounded to the nearest step."""
        if self.kind == "float":
            return _interleaved(block, f"{self.order}f{self.width}", self.width)
        words = _rounded(block, self.step)
        if self.kind in _LAWS:
            return _interleaved(_nearest_codes(self.kind).take(words.astype("u2")), "u1", 1)
        if unused := 8 * self.width - self.bits:
            words <<= unused
        if self.width == 3:
            # Whole words go three bytes apart, each channel over the last one's spare byte. The
            # last channel's spare byte falls on the next frame, so it is given that byte's value.
            words = words if self.order == "<" else (words << 8).astype(np.int32).byteswap()
            words[-1] &= 0xFFFFFF
            words[-1, :-1] |= words[0, 1:] << 24
            data = _interleaved(words, "<i4", 3)
        elif self._pairs_up(len(words)):
            left, right = words
            left &= 0xFFFF
            right <<= 16
            left |= right
            data = left.astype("<i4", copy=False).view("u1").data
        else:
            data = _interleaved(words, f"{self.order}i{self.width}", self.width)
        return self._sign_flipped(data) if self.unsigned else data

    def _sign_flipped(self, data: bytes | memoryview) -> memoryview:
        flipped = np.frombuffer(data, "u1").copy()
        flipped[self.width - 1 if self.order == "<" else 0 :: self.width] ^= 0x80
        return flipped.data

    def _pairs_up(self, channels: int) -> bool:
        """A frame of 16-bit stereo is one 32-bit word. Shifts take half the time of strides."""
        return (self.width, self.order, channels) == (2, "<", 2)


_WIDTHS = {"pcm": (1, 2, 3, 4), "float": (4, 8), "ulaw": (1,), "alaw": (1,)}
_PLAIN = [Encoding(kind, width, 8 * width) for kind in _WIDTHS for width in _WIDTHS[kind]]
ENCODINGS = {encoding.name: encoding for encoding in _PLAIN}
# Under ffmpeg's names.
RAW_ENCODINGS = {
    f"{letter}{8 * width}{end * (width > 1)}": Encoding(
        kind, width, 8 * width, order, letter == "u"
    )
    for letter, kind in (("s", "pcm"), ("u", "pcm"), ("f", "float"))
    for width in _WIDTHS[kind]
    for end, order in (("le", "<"), ("be", ">"))
} | {"mulaw": ENCODINGS["ulaw"], "alaw": ENCODINGS["alaw"]}


@cache
def levels(law: str) -> Floats:
    """The value of each of the 256 codes of ITU-T G.711, at a full scale of 1."""
    codes = np.arange(256)
    bits = codes ^ (0xFF if law == "ulaw" else 0x55)
    segment, step = (bits >> 4) & 7, bits & 15
    if law == "ulaw":
        size = ((8 * step + 132) << segment) - 132
    else:
        size = np.where(segment, ((16 * step + 264) << segment) >> 1, 16 * step + 8)
    return (np.where(codes & 0x80, size, -size) / 32768).astype(np.float32)


@cache
def _nearest_codes(law: str) -> Integers:
    """The nearest code to each 16-bit sample, indexed by the sample's bits."""
    order = np.argsort(levels(law), kind="stable")
    rising = levels(law)[order]
    samples = np.arange(1 << 16, dtype=np.uint16).view(np.int16) / 32768
    # From the right, so that of µ-law's two zeros silence gets the usual one, 0xFF.
    return order[np.searchsorted((rising[:-1] + rising[1:]) / 2, samples, "right")].astype("u1")


def _rounded(block: Block, step: float) -> Integers:
    """Integers whose low bits count the steps. The bits above full scale are not defined."""
    places = 2.0 ** np.finfo(block.dtype).nmant
    if step * places > 2:
        # Adding a number whose last place is one step rounds to a step, and leaves the integer in
        # the low bits: one pass in place of three.
        return np.add(block, 1.5 * places * step, order="C").view(f"i{block.itemsize}")
    steps = block * (1 / step)
    return np.rint(steps, out=steps).astype(np.int32, "C")


def _planar(data: Any, dtype: str, shape: tuple[int, ...], width: int = 0) -> np.ndarray[Any, Any]:
    """A view of interleaved samples, `width` bytes apart, with a row for each channel."""
    width = width or np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, data, strides=(width, width * shape[0]))


def _interleaved(planar: np.ndarray[Any, Any], dtype: str, width: int) -> memoryview:
    """A transposed copy would have the channels as its inner loop, which is far slower."""
    data = np.empty(width * planar.size + 1, "u1")  # With room for a spare byte.
    for row, samples in zip(_planar(data, dtype, planar.shape, width), planar, strict=True):
        row[:] = samples
    return data[:-1].data
