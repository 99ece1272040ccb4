"""Seeded properties: any bytes give a result or our own error, and cells agree with `csv`."""

import csv
import io
import random

import numpy as np

from bayesden.errors import BayesdenError
from bayesden.files.table.delimited.cells import split_cells, split_lines
from tests.files.table.samples import signals_of, written
from tests.files.table.test_layout import CASES

TOKENS = [
    *',,,;;\t  \n\n\n\r""#.-+:/e()%|\0\x1f\xa0µ−\ufeff',
    *["0", "1", "7", "25", "1.5", "1,234", "1e308", "-1e308", "1e-320", "9" * 30, "NaN", "inf"],
    *["time", "date", "t (ms)", "year", "month", "hour", "x", "V", "Total", "Sample rate", "dt"],
    *["2024-01-05", "01/02/2024", "12:30:59", "20240105", "5 Jan 2024", "1700000000", "59:59.9"],
]


def check(data):
    """Whether `data` was read. If so, it must go back unchanged, and take new values."""
    try:
        signals = signals_of(data)
    except BayesdenError as error:
        assert error.file == "in.csv" and "\n" not in str(error)
        return False
    assert signals.rate is None or 0 < signals.rate < np.inf
    assert written(signals, signals.samples) == data
    new = np.full(signals.samples.shape, 0.4375)
    assert b"4375" in written(signals, new, new).replace(b"\0", b"")
    return True


def token_soup(draw):
    return "".join(draw.choices(TOKENS, k=draw.randrange(40))).encode()


def odd_columns(draw):
    """A table in shape, whose columns each draw on a few tokens or count up from one."""
    pools = [draw.choices(TOKENS[-32:], k=draw.randint(1, 3)) for _ in range(draw.randint(1, 4))]
    lines = [[draw.choice(TOKENS[-18:-7]) for _ in pools]]
    for row in range(draw.randint(1, 14)):
        lines.append(
            [draw.choice(pool).replace("5", str(row), draw.random() < 0.8) for pool in pools]
        )
    return "\n".join(map(draw.choice(",;\t ").join, lines)).encode()


def damaged_table(draw):
    text, _ = draw.choice(list(CASES.values()))
    data = bytearray(text if isinstance(text, bytes) else text.encode())[: draw.randrange(500)]
    for _ in range(draw.randrange(5)):
        at = draw.randrange(len(data) + 1)
        patch = draw.choice(TOKENS).encode() if draw.random() < 0.9 else draw.randbytes(2)
        data[at : at + draw.randrange(4)] = patch
    return bytes(data)


def odd_rows(draw):
    """Times, labels and readings that repeat, cycle, turn back, overflow or are missing."""
    rng, rows = np.random.default_rng(draw.randrange(2**30)), draw.choice([2, 5, 13, 40, 200])
    steps = np.arange(rows)
    kinds = [
        *(steps, steps // 3, steps % 3, steps % 17, rng.integers(0, 3, rows)),
        *(rng.exponential(size=rows).cumsum(), rng.lognormal(0, 30, rows).cumsum()),
        *(rng.uniform(0, 360, rows), rng.choice([1e308, -1e308, 0, 1e-320], rows)),
    ]
    names = ["time", "sensor", "heading", "depth", "v", "x", "year", ""]
    columns = [
        [
            draw.choice(names),
            *(str(x) * (draw.random() < 0.97) for x in values[:: draw.choice([1, -1])]),
        ]
        for values in draw.choices(kinds, k=draw.randint(1, 4))
    ]
    return "\n".join(map(",".join, zip(*columns, strict=True))).encode()


def test_any_bytes_give_a_result_or_our_error():
    draw = random.Random(4)
    for make in (token_soup, odd_columns, damaged_table, odd_rows):
        read = sum(check(make(draw)) for _ in range(200))
        assert 5 < read < 195, "the inputs should reach both outcomes"


def test_cells_are_those_of_the_csv_module():
    draw = random.Random(5)
    for _ in range(300):
        rows = [
            [
                "".join(draw.choices('ab ,"\n\ré', k=draw.randrange(4)))
                for _ in range(draw.randint(2, 4))
            ]
            for _ in range(draw.randint(1, 5))
        ]
        file = io.StringIO()
        csv.writer(file, quoting=draw.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])).writerows(rows)
        text = file.getvalue().encode()
        cells = split_cells(split_lines(text), ",")
        assert [*map(cells.row, range(cells.row_count))] == [[c.strip() for c in r] for r in rows]
