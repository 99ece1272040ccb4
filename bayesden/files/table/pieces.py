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
# By sign.
_WORDS = np.array([b"", b"inf", b"-inf"], object)


class Pieces(NamedTuple):
    """Runs of `pool`. `starts` and `lengths` broadcast to one shape, with a run for each entry."""

    pool: Bytes
    starts: Integers
    lengths: Integers

    @classmethod
    def of(cls, texts: Sequence[bytes]) -> "Pieces":
        lengths = np.fromiter(map(len, texts), np.intp, len(texts))
        return cls(as_bytes(b"".join(texts)), np.cumsum(lengths) - lengths, lengths)


def batches(rows: int, columns: int = 1) -> Iterator[slice]:
    size = max(1, BATCH_CELLS // max(columns, 1))
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def as_bytes(text: bytes | bytearray) -> Bytes:
    return np.frombuffer(text, np.uint8)


def number_cells(joined: bytes, numbers: dict[bytes, int]) -> Integers:
    """For each NUL-separated cell, its number among the distinct ones. New ones join `numbers`."""
    first, count = joined.partition(b"\0")[0], joined.count(b"\0") + 1
    if (len(first) + 1) * count == len(joined) + 1 and joined + b"\0" == (first + b"\0") * count:
        return np.full(count, numbers.setdefault(first, len(numbers)))
    cells = joined.split(b"\0")
    for cell in dict.fromkeys(cells):
        numbers.setdefault(cell, len(numbers))
    return np.fromiter(map(numbers.__getitem__, cells), np.intp, count)


def spell_numbers(values: Floats | Integers) -> bytes:
    """`1.5,2` or `1.5,2],[3,4`: the shortest text that reads back as each value. NaN is empty."""
    # orjson formats floats 18 times as fast as repr does. It writes null for NaN and infinity.
    listed = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY)
    words = tuple(_WORDS[np.nan_to_num(np.sign(values[~np.isfinite(values)])).astype(int)])
    listed = listed[values.ndim : -values.ndim]
    return listed.replace(b"null", b"%b") % words if words else listed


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
