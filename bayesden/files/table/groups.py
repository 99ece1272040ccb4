"""The series in a long table, told apart by their labels."""

import re
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats, Integers
from bayesden.files.table.kinds import Kind
from bayesden.files.table.spelling import distinct_cells, unquote
from bayesden.files.table.table import Table

# Names for what is measured, or for what measures it.
_SOURCE = re.compile(
    r"sensor|device|station|site|node|probe|channel|variable|parameter|metric|measurement|quantity"
    r"|series|signal|subject|participant|patient|location|room|id|name|tag|topic|entity|field"
)
# Beside a year, these part rows that are still one series.
_SEASON = re.compile(r"period|season|quarter|qtr|month|mon|monat|week|weekday|day")
# A label with fewer rows than this for each of its values names rows, not series.
_FEWEST_ROWS = 8
# Splitting must shrink the steps between values to this share: the second with other evidence.
# A label that only sorts noise into high and low gets to about 0.6.
_SMOOTHER, _SOMEWHAT_SMOOTHER = 0.5, 0.9
# Labels are judged on this many of the earliest rows, and on this many signals.
_JUDGED_ROWS, _JUDGED_SIGNALS = 50_000, 4


class Groups(NamedTuple):
    """`codes` has each row's group, counted from 0."""

    columns: list[int]
    codes: Integers

    def names(self, table: Table) -> list[str]:
        firsts = np.unique(self.codes, return_index=True)[1] if self.columns else slice(0)
        labels = [table.texts(at, firsts) for at in self.columns]
        return [" ".join(parts).strip(" :=>") or "no label" for parts in zip(*labels, strict=True)]

    def split_by(self, other: "Groups") -> "Groups":
        codes = _combined(self.codes, other.codes) if self.columns else other.codes
        return Groups(self.columns + other.columns, codes)


def group_by(table: Table, columns: list[int]) -> Groups:
    groups = Groups([], np.broadcast_to(0, table.row_count))
    for at in columns:
        cells, numbers = distinct_cells(table.cells(at))
        labels: dict[str, int] = {}
        codes = np.array([labels.setdefault(_plain(cell), len(labels)) for cell in cells])
        groups = groups.split_by(Groups([at], codes[numbers]))
    return groups


def find_groups(
    table: Table, labels: list[int], times: Floats | None, signals: dict[int, Floats]
) -> Groups:
    """By those of the `labels` that part rows of one time, or make the `signals` smoother."""
    groups, most = group_by(table, []), table.row_count // _FEWEST_ROWS
    if {"year", "yr", "jahr"} & {name.casefold() for name in table.names}:
        labels = [at for at in labels if not _SEASON.fullmatch(table.bare_names[at])]
    left = [group_by(table, [at]) for at in labels if _may_repeat(table, at)]
    if not (left := [label for label in left if 0 < label.codes.max() < most]):
        return groups
    # A latitude and a longitude may tell the series apart only together.
    codes = {label.columns[0]: label.codes for label in left}
    if times is not None and len(together := coordinates(codes, times)) > 1:
        left.append(group_by(table, together))
    stamps = np.arange(float(table.row_count)) if times is None else times
    rows = np.argsort(stamps, kind="stable")[:_JUDGED_ROWS]
    judged = [values[rows] for values in [*signals.values()][:_JUDGED_SIGNALS]]

    def is_series_label(label: Groups) -> bool:
        split = groups.split_by(label).codes
        if not groups.codes.max() < split.max() < most:
            return False
        repeats, steps = _roughness(groups.codes[rows], stamps[rows], judged)
        fewer, smaller = _roughness(split[rows], stamps[rows], judged)
        share = np.divide(smaller, steps, out=np.ones(len(steps)), where=steps > 0).min()
        distinct = len(rows) - repeats
        parts_stamps = repeats > 2 * fewer + distinct / 20
        # Under a coarse clock any label does this much, whether or not it marks series.
        parts_some = parts_stamps or repeats - fewer > distinct / 2
        one_after_another = np.count_nonzero(np.diff(split)) == split.max()
        if table.has_word(at := label.columns[0], _SOURCE):
            return bool(parts_some or one_after_another or share < _SOMEWHAT_SMOOTHER)
        smoother = share < (_SOMEWHAT_SMOOTHER if parts_some else _SMOOTHER)
        return bool(smoother or (parts_stamps and table.kind(at) is Kind.TEXT))

    while found := next(filter(is_series_label, left), None):
        groups = groups.split_by(found)
    return groups._replace(columns=list(dict.fromkeys(groups.columns)))


def coordinates(columns: Mapping[int, Floats | Integers], times: Floats) -> list[int]:
    """The `columns` that take each of a few values as often at each time, as a depth may."""
    if (times[1:] > times[:-1]).all():
        return []
    rows = np.argsort(times, kind="stable")[:_JUDGED_ROWS]
    stamps = np.unique(times[rows], return_inverse=True)[1]
    most = min(2 * np.median(np.bincount(stamps)) - 1, len(times) / _FEWEST_ROWS)

    def is_coordinate(at: int) -> bool:
        levels, codes = np.unique(columns[at][rows], return_inverse=True)
        if not 1 < len(levels) <= most:
            return False
        counts = np.bincount(_combined(stamps, codes))
        return bool(np.median(counts) == counts.max() <= most / len(levels))

    return list(filter(is_coordinate, columns)) if most > 1 else []


def _may_repeat(table: Table, column: int) -> bool:
    """Judged by a few cells: those of a row's own name or number differ, and often rise."""
    sample = table.sample(column)
    few = len(set(sample)) < len(sample) or len(sample) < _FEWEST_ROWS
    return few or table.has_word(column, _SOURCE)


def _plain(cell: bytes) -> str:
    """One label, however it was typed. Short ones, such as `t` and `T`, differ by their case."""
    label = " ".join(unicodedata.normalize("NFKC", unquote(cell.decode())).rstrip(".?").split())
    return label.casefold() if len(label) > 2 else label


def _combined(codes: Integers, more: Integers) -> Integers:
    return np.unique(codes * (more.max() + 1) + more, return_inverse=True)[1]


def _roughness(codes: Integers, times: Floats, signals: list[Floats]) -> tuple[int, Floats]:
    """Within the groups: how many rows repeat a time, and each signal's mean step."""
    order = np.argsort(codes, kind="stable")
    same = np.diff(codes[order]) == 0
    # Halved, the largest numbers still have a difference.
    steps = [np.abs(np.diff(values[order] / 2))[same] for values in signals]
    means = [np.nansum(x / max(np.count_nonzero(~np.isnan(x)), 1)) for x in steps]
    return int((np.diff(times[order])[same] == 0).sum()), np.array(means)
