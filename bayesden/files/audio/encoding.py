"""How samples are laid out as bytes, and reading them."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from bayesden.arrays import Block
from bayesden.files.audio.companding import levels

Kind = Literal["pcm", "float", "ulaw", "alaw"]


@dataclass(frozen=True)
class Encoding:
    """Interleaved samples of `width` bytes, of which the top `bits` are in use.

    As in WAV, PCM of one byte is unsigned.
    """

    kind: Kind
    width: int
    bits: int
    order: Literal["<", ">"] = "<"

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
        if self.width == 1:
            block[:] = _planar(data, "u1", block)
            block -= 128
        elif self.width == 3:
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


def _planar(data: bytes | memoryview, dtype: str, like: Block) -> np.ndarray[Any, Any]:
    return np.frombuffer(data, dtype, like.size).reshape(like.shape[::-1]).T
