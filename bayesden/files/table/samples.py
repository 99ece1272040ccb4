"""A table's signals as samples on an even grid, and the way back to its cells."""

from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

from bayesden.arrays import Block, Floats, Integers, Mask
from bayesden.files.table.angles import Angle, unwrapped
from bayesden.files.table.clocks.timing import Timing
from bayesden.files.table.groups import Groups
from bayesden.files.table.table import Edits, Table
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
    """One denoised column, with an entry in each array for each row that has a place.

    `places` are among the samples of its `channels`, laid end to end, and -1 in a group that has no
    reading. Where rows share a place, `scatter` has each reading less their mean.
    """

    at: int
    channels: slice
    places: Integers
    known: Mask
    angle: Angle | None
    scatter: Floats | None = None

    def cells(self, block: Block) -> Floats:
        picked = block[self.channels].reshape(-1)[self.places].astype(float, copy=False)
        picked[self.places < 0] = np.nan
        return picked

    def kept_scatter(self, removed: Floats) -> Floats:
        """As much of the scatter as is too large for the noise that was `removed`."""
        if self.scatter is None or not self.scatter.any():
            return np.zeros(1)
        scale = np.abs(self.scatter).max()
        # Two readings lie apart from their mean by half the variance of one.
        variance = 2 * np.mean((self.scatter[self.scatter != 0] / scale) ** 2)
        noise = np.mean((np.minimum(np.abs(removed[self.known]), 1e6 * scale) / scale) ** 2)
        return self.scatter * max(1 - noise / variance, 0)


@dataclass(frozen=True)
class Signals:
    """`samples` is (channels, frames) in rising time, with NaN wherever there is no reading.

    A column has a channel for each group that it has readings of. Angles are unwrapped. `rate` is
    in Hz, or None if the table has no time.
    """

    table: Table
    timing: Timing
    columns: list[Column]
    names: list[str]
    samples: Block
    rate: float | None
    fills_gaps: bool

    @property
    def notes(self) -> list[str]:
        return self.table.notes

    @property
    def warnings(self) -> list[str]:
        return self.table.warnings

    @property
    def format(self) -> str:
        return self.table.format

    @property
    def axis(self) -> Axis | None:
        rows, placing, clock = self.timing
        if not clock:
            return None
        dated, last = clock.origin is not None, clock.columns[-1]
        values = (clock.seconds if dated else clock.values)[rows]
        known = ~np.isnan(values) & (placing.lanes == np.bincount(placing.lanes).argmax())
        frames, firsts = np.unique(placing.slots[known], return_index=True)
        values = values[known][firsts]
        # Time that turns back goes on instead.
        if placing.grid and (np.diff(values) < 0).any():
            values = values[0] + frames * placing.grid.step * (clock.unit or 1) ** dated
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
                deviations[column.at] = self._by_row(np.where(np.isnan(new), np.nan, errors))
            unchanged = (new == old) & column.known & (not is_residual)
            if column.scatter is not None and is_residual:
                new += column.scatter - column.kept_scatter(new)
            elif column.scatter is not None:
                new += column.kept_scatter(old - new)
            if column.angle and not is_residual:
                new = column.angle.wrap(new)
            new[unchanged] = np.nan
            changed[column.at] = self._by_row(new)
        return Edits(changed, deviations)

    def write(
        self,
        file: BinaryIO,
        values: Block,
        deviation: Block | None = None,
        format: str | None = None,
        is_residual: bool = False,
    ) -> None:
        """Write the table as it was, with `values` in the cells where they differ from `samples`.

        `deviation` is added as a `<name>_sd` column for each signal.
        """
        write_table(file, self.table, self.edits(values, deviation, is_residual), format)

    def _by_row(self, cells: Floats) -> Floats:
        if len(cells) == self.table.row_count:
            return cells
        spread = np.full(self.table.row_count, np.nan)
        spread[self.timing.rows] = cells
        return spread


def to_samples(
    table: Table,
    timing: Timing,
    groups: Groups,
    values: dict[int, Floats],
    periods: dict[int, float],
) -> tuple[list[Column], list[str], Block]:
    """Each column's readings in its channels. Those that share a slot give their mean."""
    rows, (lanes, slots, *_) = timing.rows, timing.placing
    frames, grouped = int(slots.max()) + 1, bool(lanes.any())
    labels = [f" ({name})" for name in groups.names(table)] if grouped else [""]
    kept = {}
    for at in values:
        values[at] = values[at][rows] if len(rows) < table.row_count else values[at]
        kept[at] = np.unique(lanes[~np.isnan(values[at])]) if grouped else np.zeros(1, int)
    samples = np.full((sum(map(len, kept.values())), frames), np.nan)
    shared = not (slots[1:] > slots[:-1]).all()
    columns: list[Column] = []
    names: list[str] = []
    for at, used in kept.items():
        channels = slice(len(names), len(names) + len(used))
        names += [table.names[at] + labels[lane] for lane in used]
        places = slots
        if grouped:
            places = np.where(
                np.isin(lanes, used), np.searchsorted(used, lanes) * frames + slots, -1
            )
        block, own = samples[channels], values.pop(at)
        known = ~np.isnan(own)
        filled = slice(None) if known.all() else known
        block.reshape(-1)[places[filled]] = own[filled]
        angle = unwrapped(table, at, block, periods.get(at))
        column = Column(at, channels, places, known, angle)
        columns.append(_averaged(column, block.reshape(-1), own) if shared else column)
    return columns, names, samples


def _averaged(column: Column, samples: Floats, values: Floats) -> Column:
    """Moves each sample, in place, to the mean of the readings in its slot."""
    places = column.places[column.known]
    # Readings near the largest number are too far apart to subtract.
    apart = 2 * np.clip(values[column.known] / 2 - samples[places] / 2, -1e300, 1e300)
    if column.angle:
        apart -= column.angle.period * np.rint(apart / column.angle.period)
    counts = np.bincount(places)[places]
    if counts.max(initial=0) < 2:
        return column
    shifts = np.bincount(places, apart)[places] / counts
    samples[places] += shifts
    scatter = np.zeros(len(values))
    scatter[column.known] = apart - shifts
    return column._replace(scatter=scatter)
