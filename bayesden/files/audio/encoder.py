"""Samples to bytes: rounded to the nearest step, clipped and counted."""

import math
from typing import Any

import numpy as np

from bayesden.arrays import Block, Integers
from bayesden.errors import BayesdenError
from bayesden.files.audio.companding import nearest_codes
from bayesden.files.audio.encoding import Encoding


class Encoder:
    """With `bounded`, floats are clipped at full scale, as integers always are."""

    def __init__(self, encoding: Encoding, name: str, bounded: bool = False) -> None:
        self.encoding, self._name = encoding, name
        self.clipped, self.peak = 0, 0.0
        self._buffers: dict[str, Integers] = {}
        # The largest value that is not clipped.
        self.ceiling = 1.0 - 2.0 ** (1 - (encoding.bits if encoding.kind == "pcm" else 16))
        if encoding.kind == "float":
            self.ceiling = 1.0 if bounded else float(np.finfo(encoding.dtype).max)

    def encode(self, block: Block) -> memoryview:
        """The block's bytes, valid until the next call."""
        encoding = self.encoding
        if encoding.kind == "float":
            inside = self._clipped(block, -self.ceiling, self.ceiling, 0.0)
            return _bytes(self._interleaved(inside, f"{encoding.order}f{encoding.width}"))
        if encoding.kind != "pcm":
            samples = self._interleaved(self._rounded(block, 16), "u2")
            return _bytes(nearest_codes(encoding.kind).take(samples))

        data = self._signed(block)
        return encoding.with_sign_flipped(data) if encoding.unsigned else data

    def _signed(self, block: Block) -> memoryview:
        encoding = self.encoding
        words = self._rounded(block, encoding.bits)
        if unused := 8 * encoding.width - encoding.bits:
            words <<= unused
        if encoding.width == 3:
            return self._three_bytes_each(words)
        if encoding.pairs_up(len(words)):
            left, right = words
            left &= 0xFFFF
            right <<= 16
            left |= right
            return _bytes(left.astype("<i4", copy=False))
        return _bytes(self._interleaved(words, f"{encoding.order}i{encoding.width}"))

    def _rounded(self, block: Block, bits: int) -> Integers:
        """Integers whose low `bits` bits are the rounded samples. The rest are not defined."""
        step = 2.0 ** (1 - bits)
        if bits > 24:
            block = block.astype(np.float64, copy=False)  # float32 cannot hold the top step.
        inside = self._clipped(block, -1.0, 1.0 - step, step / 2)
        floats = self._buffer("floats", block.shape, block.dtype)
        places = np.finfo(block.dtype).nmant
        if bits < places:
            # Adding a number whose last place is one step rounds to a step, and leaves the integer
            # in the low bits: one pass in place of three.
            np.add(inside, 1.5 * 2.0**places * step, out=floats)
            return floats.view(f"i{floats.itemsize}")
        np.rint(np.multiply(inside, 1 / step, out=floats), out=floats)
        words = self._buffer("words", block.shape, np.int32)
        words[:] = floats
        return words

    def _clipped(self, block: Block, low: float, high: float, slack: float) -> Block:
        """Samples within `slack` of the range would round into it, so they are not counted."""
        least, most = float(block.min()), float(block.max())
        if not (math.isfinite(least) and math.isfinite(most)):
            problem = "the result holds values that are not finite"
            raise BayesdenError(problem, "scale the input down", self._name)
        self.peak = max(self.peak, most, -least)
        if low <= least and most <= high:
            return block
        inside = np.clip(block, low, high)
        self.clipped += int(np.count_nonzero(np.abs(block - inside) > slack))
        return inside

    def _interleaved(self, planar: np.ndarray[Any, Any], dtype: str) -> np.ndarray[Any, Any]:
        frames = self._buffer("frames", planar.shape[::-1], dtype)
        _copy_by_channel(planar, frames)
        return frames

    def _three_bytes_each(self, words: Integers) -> memoryview:
        """Whole words go three bytes apart, each channel over the last one's spare byte."""
        words = words.astype(np.int32, copy=False)
        if self.encoding.order == ">":
            words = (words << 8).byteswap()
        # The last channel's spare byte falls on the next frame, so it is given that byte's value.
        words[-1] &= 0xFFFFFF
        words[-1, :-1] |= words[0, 1:] << 24
        packed = self._buffer("frames", (3 * words.size + 1,), "u1")
        frames = np.ndarray(words.shape[::-1], "<i4", packed, strides=(3 * len(words), 3))
        _copy_by_channel(words, frames)
        return _bytes(packed[:-1])

    def _buffer(self, use: str, shape: tuple[int, ...], dtype: Any) -> np.ndarray[Any, Any]:
        """Scratch space is kept: fresh memory costs more in page faults than the arithmetic."""
        size = np.dtype(dtype).itemsize * math.prod(shape)
        if use not in self._buffers or len(self._buffers[use]) < size:
            self._buffers[use] = np.empty(size, np.uint8)
        return np.ndarray(shape, dtype, self._buffers[use])


def _copy_by_channel(planar: np.ndarray[Any, Any], frames: np.ndarray[Any, Any]) -> None:
    """A transposed copy would have the channels as its inner loop, which is far slower."""
    for channel, samples in enumerate(planar):
        frames[:, channel] = samples


def _bytes(array: np.ndarray[Any, Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data
