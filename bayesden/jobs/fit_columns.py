"""A table's columns as the regressors of a fit: numbers, times, dates and factors."""

import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, cast

import numpy as np

from bayesden.arrays import Floats
from bayesden.errors import BayesdenError, UsageError
from bayesden.files.inputs import read_text_input
from bayesden.files.table.clocks.clock import Clock, find_clock
from bayesden.files.table.kinds import Kind, kind_of
from bayesden.files.table.missing import readings
from bayesden.files.table.plain import Column
from bayesden.files.table.reader import read_table
from bayesden.notation import number, plain
from bayesden.regression.regressors import ROW_NUMBER, Regressor, time_of
from bayesden.regression.settings import Settings
from bayesden.reports.text import one_line


class Columns:
    def __init__(self, path: str, missing: Sequence[str] = (), **spelling: Any) -> None:
        self._missing = [number(code, "--missing") for code in missing]
        data, name = read_text_input(path, "is not a text table", "save it as CSV")
        self.table = table = read_table(data, name, **spelling)
        self._clock = cache(lambda at: cast(Clock, find_clock(table, at)))

    def warnings(self, *more: str) -> list[str]:
        return [f"{self.table.name}: {each}" for each in (*self.table.warnings, *more)]

    def matrix(self) -> Floats:
        return np.column_stack([self.table.numbers(at) for at in range(len(self.table.names))])

    def readings(self, at: int) -> Floats:
        return readings(self.table, at, self._missing)

    def choose(
        self, named: Sequence[str], taken: Mapping[int, str], settings: Settings
    ) -> list[Regressor]:
        """The `named` regressors, or the default ones. `taken` has the columns of other options."""
        table, kinds = self.table, settings.kinds
        if kinds in ({"constant"}, {"identity"}):
            if named:
                raise UsageError(f"--basis {min(kinds)} takes no --x", "leave out one of the two")
            return [ROW_NUMBER] * ("identity" in kinds)
        chosen = [table.find(column) for column in named]
        for at in set(chosen) & set(taken):
            problem = f"the column {table.names[at]} is both {taken[at]} and --x"
            raise UsageError(problem, "leave it out of --x", table.name)
        has_powers = bool(kinds & {"linear", "poly"})
        if has_powers and not named:
            chosen = [at for at in table.numeric_columns() if at not in taken]
            # pandas and R save the rows' numbers first, in a column with no name.
            if len(chosen) > 1 and not table.header.labels[0] and any(table.header.labels):
                chosen = [at for at in chosen if at]
            if "poly" in kinds and len(chosen) > 1:
                listed = ", ".join(table.names[at] for at in chosen)
                problem = f"the polynomial could be in any of {listed}"
                raise UsageError(problem, "choose with --x", table.name)
        time = self._time_among(chosen)
        regressors = [self._regressor(at, time) for at in chosen]

        # Sinusoids follow the table's time, unless --x names what they follow.
        numeric = [each for each in regressors if not each.levels]
        has_unit = any(isinstance(period, str) for period in settings.seasons)
        lacks_time = time_of(regressors) is None or (time and len(time.columns) > 1)
        seasonal = settings.seasons and lacks_time and (has_unit or not (named and numeric))
        if chosen and not seasonal:
            return regressors
        clock = find_clock(table, exclude=list(taken))
        if not (clock or chosen or kinds != {"linear"}):
            remedy = "use --basis constant for a level, or poly:1 for a trend over the rows"
            raise BayesdenError("has no other numeric column to fit against", remedy, table.name)
        added = self._time(clock) if clock else ROW_NUMBER
        return [*regressors, added._replace(only_for_sinusoids=bool(chosen))]

    def design(
        self, regressors: Sequence[Regressor], is_new: bool = False
    ) -> tuple[Floats, list[tuple[str, Column]]]:
        """The regressors' values, and their columns as the table has them."""
        table = self.table
        x = np.empty((table.row_count, len(regressors)), order="F")
        shown: dict[str, Column] = {}
        # A table with no header has no names to match, so its one column serves one regressor.
        is_bare = len(regressors) == len(table.names) == 1 and not table.header.labels[0]
        for values, regressor in zip(x.T, regressors, strict=True):
            if regressor._replace(only_for_sinusoids=False) == ROW_NUMBER and not is_new:
                values[:] = shown[regressor.name] = np.arange(float(len(x)))
                continue
            at = 0 if is_bare else table.find(regressor.name)
            if regressor.levels:
                shown[regressor.name] = texts = table.texts(at)
                counts = {level: count for count, level in enumerate(regressor.levels)}
                numbers = {text: counts.get(_level(text), np.nan) for text in set(texts)}
                values[:] = [numbers[text] for text in texts]
            elif regressor.origin is not None or table.kind(at) is Kind.STAMP:
                clock, is_dated = self._clock(at), regressor.origin is not None
                if is_dated != (clock.origin is not None):
                    problem = f"the column {regressor.name} holds dates in only one of the tables"
                    raise BayesdenError(problem, "write both alike", table.name)
                values[:] = regressor.days(clock.seconds) if is_dated else clock.values
                shown |= {table.names[each]: table.texts(each) for each in clock.columns}
            else:
                values[:] = table.numbers(at) if regressor.is_time else self.readings(at)
                shown[regressor.name] = values
        table.forget_numbers()
        return x, list(shown.items())

    def _time_among(self, chosen: list[int]) -> Clock | None:
        """The time that one of the `chosen` columns of numbers is, or is a part of."""
        table = self.table
        others = [at for at in range(len(table.names)) if at not in chosen]
        stamps = table.columns_of(Kind.STAMP)
        # A column that is not fitted may hold anything.
        with suppress(BayesdenError):
            return find_clock(table, exclude=others + stamps) or find_clock(table, exclude=stamps)
        return None

    def _regressor(self, at: int, time: Clock | None) -> Regressor:
        name, kind = self.table.names[at], self.table.kind(at)
        if kind is Kind.TEXT:
            texts = set(map(_level, set(self.table.texts(at)))) - set(map(plain, self._missing))
            # Among treatments, "none" is the control and not a missing value.
            levels = (t for t in texts if kind_of(t) is not Kind.MISSING or t.lower() == "none")
            return Regressor(name, levels=sorted(levels))
        if kind is Kind.STAMP:
            return self._time(self._clock(at))
        if time and time.columns == (at,):
            return self._time(time)
        return Regressor(name, is_time=bool(time and at == time.columns[0]))

    def _time(self, clock: Clock) -> Regressor:
        """A column of numbers keeps its own unit, unless they spell dates, as 20240131 does."""
        first = clock.columns[0]
        name, is_number = self.table.names[first], self.table.kind(first) is Kind.NUMBER
        is_plain = is_number and np.array_equal(clock.values, self.table.numbers(first), True)
        if is_plain or clock.origin is None:
            return Regressor(name, True, clock.unit)
        return Regressor.of_dates(name, clock.seconds)


def _level(text: str) -> str:
    """Cells that look the same are one level."""
    return " ".join(one_line(unicodedata.normalize("NFC", text)).split())
