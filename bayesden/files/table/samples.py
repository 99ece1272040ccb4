"""A table's signals as samples on an even grid, and the way back to its cells."""

from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

from bayesden.arrays import Block, Floats, Integers, Mask
from bayesden.files.table.angles import Angle, unwrapped
from bayesden.files.table.grid.placing import Placing
from bayesden.files.table.table import Edits, Table, listing
from bayesden.files.table.writer import write_table


class Axis(NamedTuple):
    """What the rows run along. Its `values` are seconds since 1970 if it is `dated`."""

    name: str
    unit: str
    dated: bool
    frames: Integers
    values: Floats

    def at(self, frames: Floats | Integers) -> Floats:
        return np.interp(frames, self.frames, self.values)


class Column(NamedTuple):
    """One denoised column, with an entry in each array for each row.

    `places` are among the samples of its `channels`, laid end to end, or -1 for a row with none.
    Where rows share a place, `scatter` has each reading less their mean.
    """

    at: int
    channels: slice
    places: Integers
    known: Mask
    angle: Angle | None
    scatter: Floats | None

    def cells(self, block: Block) -> Floats:
        picked = block[self.channels].reshape(-1)[self.places].astype(float, copy=False)
        picked[self.places < 0] = np.nan
        return picked

    def signal_in(self, scatter: Floats, removed: Floats) -> Floats:
        """As much of the scatter as is too large for the noise `removed` from the means."""
        counts = np.bincount(places := self.places[self.known])[places]
        with np.errstate(all="ignore"):
            # A mean of k readings has 1/k of their variance, and the scatter has the rest.
            noise = np.mean(counts * removed[self.known] ** 2)
            variance = np.sum(scatter**2) / np.sum(1 - 1 / counts, where=scatter[self.known] != 0)
            return scatter * np.fmax(1 - noise / variance, 0)


@dataclass
class Signals:
    """`samples` is (channels, frames) in rising time, with NaN wherever there is no reading.

    A column has a channel for each group that it has readings of. Angles are unwrapped. `rate` is
    in Hz, or None if the table has no time.
    """

    table: Table
    timing: Placing
    columns: list[Column]
    names: list[str]
    samples: Block
    rate: float | None
    fills_gaps: bool

    def __post_init__(self) -> None:
        table = self.table
        self.notes, self.warnings, self.format = table.notes, table.warnings, table.format

    @property
    def axis(self) -> Axis | None:
        lanes, slots, clock, grid, *_ = self.timing
        if not clock:
            return None
        dated, last = clock.origin is not None, clock.columns[-1]
        known = ~np.isnan(clock.values)
        known &= lanes == np.bincount(lanes[known]).argmax()
        frames, firsts = np.unique(slots[known], return_index=True)
        values = (clock.seconds if dated else clock.values)[known][firsts]
        # Time that turns back goes on instead.
        if grid and (np.diff(values) < 0).any():
            values = values[0] + frames * grid.step * (clock.unit or 1) ** dated
        unit = "" if dated else "s" if clock.unit == 1 else self.table.unit(last)
        return Axis(self.table.names[last], unit, dated, frames, values)

    def edits(
        self, values: Block, deviation: Block | None = None, is_residual: bool = False
    ) -> Edits:
        """The cells for `values`, which stand for `samples` or for what was removed from them."""
        changed, deviations = {}, {}
        for column in self.columns:
            old, new = column.cells(self.samples), column.cells(values)
            if not self.fills_gaps:
                new[~column.known] = np.nan
            if deviation is not None:
                errors = column.cells(np.broadcast_to(deviation, self.samples.shape))
                deviations[column.at] = np.where(np.isnan(new), np.nan, errors)
            unchanged = (new == old) & column.known & (not is_residual)
            if (scatter := column.scatter) is not None:
                kept = column.signal_in(scatter, new if is_residual else old - new)
                new += scatter - kept if is_residual else kept
            if column.angle and not is_residual:
                new = column.angle.wrap(new)
            new[unchanged] = np.nan
            changed[column.at] = new
        return Edits(changed, deviations)

    def write(
        self,
        file: BinaryIO,
        values: Block,
        deviation: Block | None = None,
        format: str | None = None,
        is_residual: bool = False,
    ) -> None:
        """The table as it was, but for these `edits`. `deviation` adds `<name>_sd` columns."""
        edits = self.edits(values, deviation, is_residual)
        write_table(file, self.table, edits, format or self.format)


def to_samples(
    table: Table,
    placing: Placing,
    series: list[str],
    values: dict[int, Floats],
    periods: dict[int, float],
) -> tuple[list[Column], list[str], Block]:
    """Each column's readings in its channels, and their names. It empties `values` as it goes."""
    lanes, slots, placed = placing.lanes, placing.slots, placing.slots >= 0
    frames, is_grouped = int(slots.max()) + 1, bool(lanes.any())
    may_share = not (slots[1:] > slots[:-1]).all()
    knowns = {at: placed & ~np.isnan(x) for at, x in values.items()}
    used = {at: np.unique(lanes[x]) if is_grouped else [0] for at, x in knowns.items()}
    samples = np.full((sum(map(len, used.values())), frames), np.nan)
    columns: list[Column] = []
    names: list[str] = []
    for at, known in knowns.items():
        channels, places = slice(len(names), len(names) + len(used[at])), slots
        names += [table.names[at] + (f" ({series[x]})" if is_grouped else "") for x in used[at]]
        if is_grouped:
            starts = np.searchsorted(used[at], lanes) * frames
            places = np.where(placed & np.isin(lanes, used[at]), starts + slots, -1)
        filled, flat = slice(None) if known.all() else known, samples[channels].reshape(-1)
        flat[places[filled]] = own = values.pop(at)[filled]
        angle, scatter = unwrapped(table, at, samples[channels], periods.get(at)), None
        if may_share and np.bincount(places[filled]).max(initial=0) > 1:
            scatter = np.zeros(len(known))
            scatter[filled] = _move_to_means(flat, places[filled], own, angle)
        columns.append(Column(at, channels, places, known, angle, scatter))
    if angles := {table.names[x.at]: x.angle.period for x in columns if x.angle}:
        turns = [f"{name} (a turn is {period:.4g})" for name, period in angles.items()]
        table.notes.append(f"angles: {listing(turns)}")
    return columns, names, samples


def _move_to_means(
    samples: Floats, places: Integers, values: Floats, angle: Angle | None
) -> Floats:
    """Makes each sample the mean of the readings in its place. Gives their scatter about it."""
    # Readings near the largest number are too far apart to subtract.
    apart = 2 * np.clip(values / 2 - samples[places] / 2, -1e300, 1e300)
    if angle:
        apart -= angle.period * np.rint(apart / angle.period)
    shifts = np.bincount(places, apart)[places] / np.bincount(places)[places]
    samples[places] += shifts
    return apart - shifts
