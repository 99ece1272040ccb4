"""Named columns, whatever file or data frame they come from."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

from bayesden.arrays import Floats, Integers
from bayesden.errors import BayesdenError
from bayesden.files.table.kinds import Kind, kind_of, spread
from bayesden.files.table.spelling import Spelling, is_missing, unquote
from bayesden.files.table.units import bare_name, split_unit, words

# A column's kind and spelling are judged by this many of its cells; all are checked when read.
_SAMPLE_CELLS = 24
# Cells handled at a time: enough to hide Python's overhead, few enough to stay in the cache.
_BATCH_CELLS = 16384
_LISTED_NAMES = 12


class Header(NamedTuple):
    """`row` holds the names. `labels` and `units` have a cell for each column, perhaps empty."""

    row: int | None
    labels: list[str]
    units: list[str]


class Edits(NamedTuple):
    """New `values` by column, with NaN to leave a cell as it is. `deviations` become columns."""

    values: Mapping[int, Floats]
    deviations: Mapping[int, Floats]


class Table:
    """Columns are read when asked for. They, and positions among the `rows`, count from 0.

    `rows` has the place of each row of data in its file. `notes` and `warnings` are for the user.
    """

    format = "csv"
    # Columns that label the rows, as a data frame's index does.
    index_columns: frozenset[int] = frozenset()

    def __init__(self, name: str, header: Header, rows: Integers) -> None:
        self.name, self.header, self.rows, self.row_count = name, header, rows, len(rows)
        self.names = _distinct_names(header.labels)
        self.bare_names = list(map(bare_name, header.labels))
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self._known: defaultdict[str, dict[int, Any]] = defaultdict(dict)

    def numbers(self, column: int) -> Floats:
        """The column as float64, with NaN where a cell is empty or says that it is missing."""
        return self._once(self._numbers, column)

    def forget_numbers(self) -> None:
        self._known[self._numbers.__name__].clear()

    def kind(self, column: int) -> Kind:
        """What most of the column's filled cells hold."""
        return self._once(self._kind, column)

    def sample(self, column: int) -> list[str]:
        """Some of the column's filled cells, from first to last."""
        return self._once(self._sample, column)

    def spelling(self, column: int) -> Spelling:
        return self._once(self._spelling, column)

    def _once(self, method: Callable[[int], Any], column: int) -> Any:
        # With functools.cache, a table would stay in memory until the next search for garbage.
        if column not in (known := self._known[method.__name__]):
            known[column] = method(column)
        return known[column]

    def write(self, file: BinaryIO, edits: Edits) -> None:
        """The table in its own format, with nothing changed but for the `edits`."""
        raise NotImplementedError

    def stated_rate(self) -> tuple[float, str] | None:
        """The rate that a heading gives, and its label there."""
        return None

    def _cells(self, column: int, rows: Integers) -> bytes:
        raise NotImplementedError

    def _numbers(self, column: int) -> Floats:
        raise NotImplementedError

    def _spelling(self, column: int) -> Spelling:
        return Spelling()

    def cells(self, column: int, positions: Integers | slice = slice(None)) -> bytes:
        """The column's cells as UTF-8, padded and quoted as they are, with NULs between them."""
        rows = self.rows[positions]
        return b"\0".join(self._cells(column, rows[batch]) for batch in batches(len(rows)))

    def texts(self, column: int, positions: Integers | slice = slice(None)) -> list[str]:
        return list(map(unquote, self.cells(column, positions).decode().split("\0")))

    def _sample(self, column: int) -> list[str]:
        cells = self.texts(column, spread(self.row_count, _SAMPLE_CELLS))
        filled = [cell for cell in cells if not is_missing(cell)]
        if 2 * len(filled) < len(cells) < self.row_count:
            distinct = map(unquote, dict.fromkeys(self.cells(column).decode().split("\0")))
            return list(islice((cell for cell in distinct if not is_missing(cell)), _SAMPLE_CELLS))
        return filled

    def _kind(self, column: int) -> Kind:
        return max(Kind, key=list(map(kind_of, self.sample(column))).count)

    def columns_of(self, *kinds: Kind) -> list[int]:
        return [at for at in range(len(self.names)) if self.kind(at) in kinds]

    def numeric_columns(self) -> list[int]:
        return self.columns_of(Kind.NUMBER)

    def find(self, column: str) -> int:
        """The column at this position, or of this name in any case, with or without its unit."""
        wanted = " ".join(column.split())
        for by_name in self._lookups:
            found = by_name.get(wanted.casefold(), [])
            found = [at for at in found if self.header.labels[at] == wanted] or found
            if wanted and len(found) == 1:
                return found[0]
        if re.fullmatch(r"[0-9]{1,9}", wanted) and 1 <= int(wanted) <= len(self.names):
            return int(wanted) - 1
        remedy = f"choose from {listing(self.names)}, or a position from 1 to {len(self.names)}"
        raise BayesdenError(f"no column is named {column!r}", remedy, self.name)

    @cached_property
    def _lookups(self) -> list[dict[str, list[int]]]:
        without_units = [split_unit(name)[0] for name in self.names]
        lookups: list[dict[str, list[int]]] = []
        for names in (self.names, self.header.labels, without_units, self.header.units):
            lookups.append({})
            for at, name in enumerate(names):
                lookups[-1].setdefault(name.casefold(), []).append(at)
        return lookups

    def unit(self, column: int) -> str:
        """From the cells, a row of units or the name."""
        in_cells = self.spelling(column).after if self.kind(column) is Kind.NUMBER else ""
        in_row = self.header.units[column].strip("()[]-")
        return in_cells.strip().strip(";") or in_row or split_unit(self.header.labels[column])[1]

    def has_word(self, column: int, word: re.Pattern[str]) -> bool:
        return any(map(word.fullmatch, words(self.header.labels[column])))

    def deviation_name(self, column: int) -> str:
        name = f"{self.names[column]}_sd"
        while name.casefold() in self._lookups[0]:
            name += "_"
        return name

    def cell_error(
        self, position: int, column: int, problem: str, remedy: str = "correct it or leave it empty"
    ) -> BayesdenError:
        """An error about one cell, named by its row in the file as a spreadsheet counts them."""
        (cell,) = self.texts(column, slice(position, position + 1))
        shown = cell if len(cell) <= 40 else cell[:37] + "..."
        place = f"row {self.rows[position] + 1}, column {self.names[column]!r}"
        return BayesdenError(f"{place}: {shown!r} {problem}", remedy, self.name)


def batches(rows: int, columns: int = 1) -> Iterator[slice]:
    size = max(1, _BATCH_CELLS // max(columns, 1))
    return (slice(start, start + size) for start in range(0, rows, size))


def listing(names: list[str]) -> str:
    more = len(names) - _LISTED_NAMES
    return ", ".join(names[:_LISTED_NAMES]) + (f" and {more} more" if more > 0 else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _distinct_names(labels: list[str]) -> list[str]:
    """Distinct in any letter case: a repeated name gets its position added."""
    names = [label or f"column {at}" for at, label in enumerate(labels, 1)]
    while len(counts := Counter(map(str.casefold, names))) < len(names):
        names = [f"{x} {at}" if counts[x.casefold()] > 1 else x for at, x in enumerate(names, 1)]
    return names
