"""Tables that the tests make, all holding the same two signals."""

import io

import numpy as np

from bayesden.files.table.reader import read_table
from bayesden.files.table.signals import find_signals
from bayesden.recipe import Recipe

ROWS = 60
A, B = np.random.default_rng(1).normal([[0], [20]], 3, (2, ROWS)).round(4)
TIME = np.arange(ROWS) / 50


def body(row="{t:.2f},{a},{b}", end="\n", **columns):
    """A line for each sample, with the fields i, t, a, b and any given `columns`."""
    columns = {"i": range(ROWS), "t": TIME, "a": A, "b": B, **columns}
    rows = zip(*columns.values(), strict=True)
    return "".join(row.format(**dict(zip(columns, x, strict=True))) + end for x in rows)


CLEAN = "time,a,b\n" + body()


def with_line(text, number, line):
    """`text` with its line `number`, counted from 1, replaced."""
    lines = text.split("\n")
    lines[number - 1] = line
    return "\n".join(lines)


def table_of(text, **options):
    return read_table(text if isinstance(text, bytes) else text.encode(), "in.csv", **options)


def signals_of(text, **options):
    return find_signals(table_of(text), Recipe.of(options))


def written(signals, values, deviation=None):
    file = io.BytesIO()
    signals.write(file, values, deviation)
    return file.getvalue()


def slots_of(signals):
    return signals.timing.slots
