"""How samples are laid out as bytes, and reading them."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from bayesden.arrays import Block
from bayesden.errors import BayesdenError
from bayesden.files.audio.companding import levels

Kind = Literal["pcm", "float", "ulaw", "alaw"]
Order = Literal["<", ">"]

_WIDTHS = {"pcm": (1, 2, 3, 4), "float": (4, 8), "alaw": (1,), "ulaw": (1,)}
_RAW_KINDS: dict[str, Kind] = {"s": "pcm", "u": "pcm", "f": "float"}
_RAW_ORDERS: dict[str, Order] = {"le": "<", "be": ">"}


@dataclass(frozen=True)
class Encoding:
    """Interleaved samples of `width` bytes, of which the top `bits` are in use."""

    kind: Kind
    width: int
    bits: int
    order: Order = "<"
    unsigned: bool = False

    def __str__(self) -> str:
        names = {"pcm": f"{self.bits}-bit PCM", "float": f"{self.bits}-bit float"}
        return (names | {"ulaw": "µ-law", "alaw": "A-law"})[self.kind]

    @property
    def name(self) -> str:
        """The name for --sample-format."""
        return f"{self.kind}{8 * self.width}" if self.kind in ("pcm", "float") else self.kind

    @property
    def dtype(self) -> np.dtype[Any]:
        """The narrowest float that holds every sample exactly."""
        wide = self.bits > (32 if self.kind == "float" else 24)
        return np.dtype(np.float64 if wide else np.float32)

    @property
    def unpadded(self) -> "Encoding":
        return replace(self, bits=8 * self.width)

    def stored_in(self, format: str, order: Order) -> "Encoding":
        """WAV and its kin hold PCM of one byte without a sign."""
        unsigned = self.name == "pcm8" and format not in ("aiff", "caf", "au")
        return replace(self, order=order, unsigned=unsigned)

    def with_sign_flipped(self, data: bytes | memoryview) -> memoryview:
        """From unsigned samples to signed ones, or back."""
        flipped = np.frombuffer(data, "u1").copy()
        flipped[self.width - 1 if self.order == "<" else 0 :: self.width] ^= 0x80
        return flipped.data

    def pairs_up(self, channels: int) -> bool:
        """A frame of 16-bit stereo is one 32-bit word. Shifts take half the time of strides."""
        return (self.kind, self.width, self.order, channels) == ("pcm", 2, "<", 2)

    def decode(self, data: bytes | memoryview, channels: int) -> Block:
        frames = len(data) // (self.width * channels)
        block = np.empty((channels, frames), self.dtype)
        if self.kind in ("ulaw", "alaw"):
            return levels(self.kind).take(_planar(data, "u1", block), out=block, mode="wrap")
        if self.kind == "float":
            block[:] = _planar(data, f"{self.order}f{self.width}", block)
            return block
        if self.unsigned:
            data = self.with_sign_flipped(data)
        if self.width == 3:
            # Each sample is read as four bytes, and the byte that is its neighbour's is cleared.
            padded = b"".join((b"\0", data) if self.order == "<" else (data, b"\0"))
            words = np.empty(block.shape, np.int32)
            words[:] = np.ndarray(block.shape, f"{self.order}i4", padded, strides=(3, 3 * channels))
            words >>= 8
            block[:] = words
        elif self.pairs_up(channels):
            pairs = np.frombuffer(data, "<i4", frames)
            block[0], block[1] = pairs.astype(np.int16), pairs >> 16
        else:
            block[:] = _planar(data, f"{self.order}i{self.width}", block)
        block *= 2.0 ** (1 - 8 * self.width)
        return block


ENCODINGS = {
    encoding.name: encoding
    for encoding in (
        *(Encoding("pcm", width, 8 * width) for width in (1, 2, 3, 4)),
        *(Encoding("float", width, 8 * width) for width in (4, 8)),
        Encoding("ulaw", 1, 8),
        Encoding("alaw", 1, 8),
    )
}
# Under ffmpeg's names.
RAW_ENCODINGS = {
    f"{letter}{8 * width}{suffix * (width > 1)}": Encoding(
        kind, width, 8 * width, order, letter == "u"
    )
    for letter, kind in _RAW_KINDS.items()
    for width in _WIDTHS[kind]
    for suffix, order in _RAW_ORDERS.items()
} | {"mulaw": ENCODINGS["ulaw"], "alaw": ENCODINGS["alaw"]}


def stated_encoding(kind: Kind, width: int, bits: int, order: Order) -> Encoding | None:
    """What a header states, or None where only ffmpeg reads that."""
    if (kind, width, bits) == ("pcm", 8, 64):
        return None
    if width not in _WIDTHS[kind] or not 0 < bits <= 8 * width:
        problem = f"holds {bits}-bit {kind.upper()} samples, which are not supported"
        raise BayesdenError(problem, "export it as PCM of up to 32 bits, or as float")
    return Encoding(kind, width, bits if kind == "pcm" else 8 * width, order)


def _planar(data: bytes | memoryview, dtype: str, like: Block) -> np.ndarray[Any, Any]:
    return np.frombuffer(data, dtype, like.size).reshape(like.shape[::-1]).T
