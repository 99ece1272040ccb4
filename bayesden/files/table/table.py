"""Named columns, whatever file or data frame they come from."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import BinaryIO, NamedTuple

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.errors import BayesdenError
from bayesden.files.table.delimited.heading import StatedRate
from bayesden.files.table.kinds import Kind, kind_of, spread
from bayesden.files.table.spelling import Spelling, unquote
from bayesden.files.table.units import split_unit, words

# A column's kind and spelling are judged by this many of its cells; all are checked when read.
_SAMPLE_CELLS = 24
_LISTED_NAMES = 12


class Header(NamedTuple):
    """`row` holds the names. `labels` and `units` have a cell for each column, perhaps empty."""

    row: int | None
    labels: list[str]
    units: list[str]


class Edits(NamedTuple):
    """A value for each row of some columns. NaN leaves a cell as it is.

    `deviations` become new columns, each named after the column that is its key.
    """

    values: Mapping[int, Floats]
    deviations: Mapping[int, Floats]


class Table(ABC):
    """Columns are read when asked for. They, and positions among the `rows`, count from 0.

    `rows` has the place of each row of data in its file. `notes` and `warnings` are for the user.
    """

    format = "csv"
    # Whether the file has rows besides the names and the data.
    has_other_rows = False
    # Columns that label the rows, as a data frame's index does.
    index_columns: frozenset[int] = frozenset()

    def __init__(self, name: str, header: Header, rows: Integers) -> None:
        self.name, self.header, self.rows, self.row_count = name, header, rows, len(rows)
        self.names = _distinct_names(header.labels)
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self._sampled = spread(np.arange(len(rows)), _SAMPLE_CELLS)
        self._samples: dict[int, list[str]] = {}
        self._kinds: dict[int, Kind] = {}
        self._numbers: dict[int, Floats] = {}

    @abstractmethod
    def raw_cells(self, rows: Integers, index: int) -> Iterator[tuple[slice, bytes]]:
        """Batches of a column's cells as text, with a NUL between each and the next."""

    @abstractmethod
    def _read_numbers(self, index: int) -> Floats: ...

    @abstractmethod
    def write(self, file: BinaryIO, edits: Edits) -> None:
        """The table in its own format, with nothing changed but for the `edits`."""

    def stated_rate(self) -> StatedRate | None:
        return None

    def spelling(self, index: int) -> Spelling:
        return Spelling()

    def numbers(self, index: int) -> Floats:
        """The column as float64, with NaN where a cell is empty or says that it is missing."""
        if index not in self._numbers:
            self._numbers[index] = self._read_numbers(index)
        return self._numbers[index]

    def forget_numbers(self) -> None:
        self._numbers.clear()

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
        raise BayesdenError(
            f"no column is named {column!r}",
            f"choose from {listing(self.names)}, or a position from 1 to {len(self.names)}",
            self.name,
        )

    def texts(self, index: int, positions: Integers | slice = slice(None)) -> list[str]:
        joined = (raw.decode() for _, raw in self.raw_cells(self.rows[positions], index))
        return [unquote(cell) for batch in joined for cell in batch.split("\0")]

    def columns_of(self, *kinds: Kind) -> list[int]:
        return [at for at in range(len(self.names)) if self.kind(at) in kinds]

    def numeric_columns(self) -> list[int]:
        return self.columns_of(Kind.NUMBER)

    def kind(self, index: int) -> Kind:
        if index not in self._kinds:
            self._kinds[index] = self._find_kind(index)
        return self._kinds[index]

    def sample(self, index: int) -> list[str]:
        """Some of the column's filled cells, from first to last."""
        if index not in self._samples:
            cells = self.texts(index, self._sampled)
            filled = [cell for cell in cells if kind_of(cell) is not Kind.MISSING]
            if 2 * len(filled) < len(cells) < self.row_count:
                filled = self._sparse_sample(index)
            self._samples[index] = filled
        return self._samples[index]

    def unit(self, index: int) -> str:
        """From the cells, a row of units or the name."""
        in_cells = self.spelling(index).after.strip(" ;") if self.kind(index) is Kind.NUMBER else ""
        in_row = self.header.units[index].strip("()[]-")
        return in_cells or in_row or split_unit(self.header.labels[index])[1]

    def bare_name(self, index: int) -> str:
        """In lower-case words, without its unit."""
        return " ".join(words(split_unit(self.header.labels[index])[0]))

    def has_word(self, index: int, word: re.Pattern[str]) -> bool:
        return any(map(word.fullmatch, words(self.header.labels[index])))

    def deviation_name(self, index: int) -> str:
        name = f"{self.names[index]}_sd"
        while name.casefold() in self._lookups[0]:
            name += "_"
        return name

    def cell_error(
        self, position: int, index: int, problem: str, remedy: str = "correct it or leave it empty"
    ) -> BayesdenError:
        """An error about one cell, named by its row in the file as a spreadsheet counts them."""
        (cell,) = self.texts(index, slice(position, position + 1))
        shown = cell if len(cell) <= 40 else cell[:37] + "..."
        place = f"row {self.rows[position] + 1}, column {self.names[index]!r}"
        return BayesdenError(f"{place}: {shown!r} {problem}", remedy, self.name)

    def _find_kind(self, index: int) -> Kind:
        """What most of the column's filled cells hold."""
        return max(Kind, key=list(map(kind_of, self.sample(index))).count)

    @cached_property
    def _lookups(self) -> list[dict[str, list[int]]]:
        bare_names = [split_unit(name)[0] for name in self.names]
        lookups: list[dict[str, list[int]]] = []
        for names in (self.names, self.header.labels, bare_names, self.header.units):
            lookups.append({})
            for at, name in enumerate(names):
                lookups[-1].setdefault(name.casefold(), []).append(at)
        return lookups

    def _sparse_sample(self, index: int) -> list[str]:
        found: list[str] = []
        for _, joined in self.raw_cells(self.rows, index):
            distinct = (unquote(raw.decode()) for raw in dict.fromkeys(joined.split(b"\0")))
            found += [cell for cell in distinct if kind_of(cell) is not Kind.MISSING]
            if len(found) >= _SAMPLE_CELLS:
                break
        return [found[at] for at in spread(np.arange(len(found)), _SAMPLE_CELLS)]


def listing(names: list[str]) -> str:
    more = len(names) - _LISTED_NAMES
    return ", ".join(names[:_LISTED_NAMES]) + (f" and {more} more" if more > 0 else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _distinct_names(labels: list[str]) -> list[str]:
    """Distinct in any letter case: a repeated name gets its position added."""
    names = [label or f"column {at}" for at, label in enumerate(labels, 1)]
    while len(counts := Counter(map(str.casefold, names))) < len(names):
        names = [
            f"{name} {at}" if counts[name.casefold()] > 1 else name
            for at, name in enumerate(names, 1)
        ]
    return names
