"""Many short runs of bytes, cut and joined without a Python object for each."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import orjson
from numpy.typing import NDArray

from bayesden.arrays import Floats, Integers

Bytes: TypeAlias = NDArray[np.uint8]

# Cells handled at a time: enough to hide Python's overhead, few enough to stay in the cache.
BATCH_CELLS = 16384


class Pieces(NamedTuple):
    """Runs of `pool`. `starts` and `lengths` broadcast to one shape, with a run for each entry."""

    pool: Bytes
    starts: Integers
    lengths: Integers


def batches(rows: int, columns: int = 1) -> Iterator[slice]:
    size = max(1, BATCH_CELLS // max(columns, 1))
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def as_bytes(text: bytes | bytearray) -> Bytes:
    return np.frombuffer(text, np.uint8)


def from_texts(texts: Sequence[bytes]) -> Pieces:
    lengths = np.fromiter(map(len, texts), np.intp, len(texts))
    return Pieces(as_bytes(b"".join(texts)), np.cumsum(lengths) - lengths, lengths)


def from_numbers(values: Floats | Integers) -> Pieces:
    """The shortest text that reads back as each value, in its own precision. NaN is empty."""
    # orjson formats floats 18 times as fast as repr does.
    listed = orjson.dumps(values.ravel(), option=orjson.OPT_SERIALIZE_NUMPY)
    pool = as_bytes(listed[1:-1] + b",-inf")
    ends = np.flatnonzero(pool == ord(","))[: values.size]
    lengths = np.diff(ends, prepend=-1) - 1
    starts = ends - lengths
    odd = np.flatnonzero(~np.isfinite(values))
    lengths[odd] = np.isinf(values.flat[odd]) * (len("inf") + (values.flat[odd] < 0))
    starts[odd] = len(pool) - lengths[odd]
    return Pieces(pool, starts.reshape(values.shape), lengths.reshape(values.shape))


def gather(pieces: Pieces) -> Bytes:
    """The runs, end to end."""
    starts, lengths = pieces.starts.ravel(), pieces.lengths.ravel()
    sources = np.repeat(starts + lengths - np.cumsum(lengths), lengths)
    sources += np.arange(len(sources))
    return pieces.pool.take(sources)


def interleave(parts: Sequence[Pieces]) -> bytes:
    """The first run of every part, then the second of every part, and so on."""
    shape = np.broadcast_shapes(*(np.shape(x) for part in parts for x in part[1:]))
    starts, lengths = np.empty((2, *shape, len(parts)), np.intp)
    offset = 0
    for at, part in enumerate(parts):
        starts[..., at] = part.starts + offset
        lengths[..., at] = part.lengths
        offset += len(part.pool)
    return gather(Pieces(np.concatenate([part.pool for part in parts]), starts, lengths)).tobytes()
