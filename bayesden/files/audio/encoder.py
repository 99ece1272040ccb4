"""Samples to bytes: rounded to the nearest step, clipped and counted."""

from typing import Any

import numpy as np

from bayesden.arrays import Block, Integers
from bayesden.errors import BayesdenError
from bayesden.files.audio.companding import nearest_codes
from bayesden.files.audio.encoding import Encoding


class Encoder:
    """With `bounded`, floats are clipped at full scale, as integers always are."""

    def __init__(self, encoding: Encoding, name: str, bounded: bool = False) -> None:
        self.encoding = encoding
        self.clipped = 0
        self.peak = 0.0
        self._name = name
        self._bounded = bounded
        self._buffers: dict[str, Integers] = {}

    def twin(self) -> "Encoder":
        """An encoder with its own count and scratch space."""
        return Encoder(self.encoding, self._name, self._bounded)

    def encode(self, block: Block) -> memoryview:
        """The block's bytes, valid until the next call."""
        encoding = self.encoding
        if encoding.kind == "float":
            limit = 1.0 if self._bounded else float(np.finfo(encoding.dtype).max)
            inside = self._clipped(block, -limit, limit, 0.0)
            return _bytes(self._interleaved(inside, f"{encoding.order}f{encoding.width}"))
        if encoding.kind != "pcm":
            samples = self._interleaved(self._rounded(block, 16), "u2")
            return _bytes(nearest_codes(encoding.kind).take(samples))

        words = self._rounded(block, encoding.bits)
        stored_width = 4 if (encoding.width, encoding.order) == (3, ">") else encoding.width
        if unused := 8 * stored_width - encoding.bits:
            words <<= unused
        if encoding.width == 1:
            words += 128
            return _bytes(self._interleaved(words, "u1"))
        if encoding.width == 3:
            return self._three_bytes_each(self._interleaved(words, "i4"))
        if (encoding.width, encoding.order, len(words)) == (2, "<", 2):
            return self._stereo_pairs(words)
        return _bytes(self._interleaved(words, f"{encoding.order}i{encoding.width}"))

    def _rounded(self, block: Block, bits: int) -> Integers:
        """Integers whose low `bits` bits are the rounded samples. The rest are not defined."""
        step = 2.0 ** (1 - bits)
        # Adding a number whose last place is one step makes the processor round to a step, and
        # leaves the integer in the low bits. That is one pass for scaling, rounding and casting.
        single = block.dtype == np.float32 and bits < np.finfo(np.float32).nmant
        floats = np.finfo(np.float32 if single else np.float64)
        if bits > 24:
            block = block.astype(np.float64, copy=False)  # float32 cannot hold the top step.
        inside = self._clipped(block, -1.0, 1.0 - step, step / 2)
        sums = self._buffer("sums", block.shape, floats.dtype)
        np.add(inside, 1.5 * 2.0**floats.nmant * step, out=sums, dtype=floats.dtype)
        return sums.view(np.int32 if single else np.int64)

    def _clipped(self, block: Block, low: float, high: float, slack: float) -> Block:
        """Samples within `slack` of the range would round into it, so they are not counted."""
        least, most = float(block.min()), float(block.max())
        if not np.isfinite([least, most]).all():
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
        if len(planar) > planar.shape[1]:
            frames[:] = planar.T
            return frames
        # numpy would make the channels the inner loop of a transposed copy, which is far slower.
        for channel, samples in enumerate(planar):
            frames[:, channel] = samples
        return frames

    def _stereo_pairs(self, words: Integers) -> memoryview:
        """The commonest format, without strided access: one 32-bit word holds a frame."""
        left, right = words
        left &= 0xFFFF
        right <<= 16
        left |= right
        return _bytes(left.astype("<i4", copy=False))

    def _three_bytes_each(self, words: Integers) -> memoryview:
        """Words are written three bytes apart, in order, each over the last one's spare byte."""
        packed = self._buffer("packed", (3 * words.size + 1,), "u1")
        overlapping = np.ndarray(words.size, f"{self.encoding.order}i4", packed, strides=(3,))
        overlapping[:] = words.ravel()
        return _bytes(packed[:-1])

    def _buffer(self, use: str, shape: tuple[int, ...], dtype: Any) -> np.ndarray[Any, Any]:
        """Scratch space is kept: fresh memory costs more in page faults than the arithmetic."""
        size = np.dtype(dtype).itemsize * shape[0] * (shape[1] if len(shape) > 1 else 1)
        if use not in self._buffers or len(self._buffers[use]) < size:
            self._buffers[use] = np.empty(size, np.uint8)
        return np.ndarray(shape, dtype, self._buffers[use])


def _bytes(array: np.ndarray[Any, Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data
