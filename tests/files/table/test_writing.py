"""Splicing changes only the denoised cells, and new files hold their numbers exactly."""

import csv
import io
import subprocess
import sys

import numpy as np
import pytest

from bayesden.files.table.plain import spreadsheet_text, write_columns
from tests.files.table.samples import signals_of, table_of, written


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "t,v\r\n0.0, 1 \r\n1.0,\r\n2.0,NaN\n3.0,2.50",
            "t,v\r\n0.0, 2.5 \r\n1.0,\r\n2.0,NaN\n3.0,2.50",
        ),
        ('t,v,n\n0,"4",a\n1,"5","b,c"\n', 't,v,n\n0,"2.5",a\n1,"2.5","b,c"\n'),
        ("t;v\n0;1.000,5\n1;3\n", "t;v\n0;2,5\n1;2,5\n"),
        ('t,v\n0,"1,5"\n1,3\n', 't,v\n0,"2,5"\n1,"2,5"\n'),
        ("t,v\n0,1.5 µV\n1,3 µV\n", "t,v\n0,2.5 µV\n1,2.5 µV\n"),
        (
            "t,a,b\r\n0,1.5,3.5\r\n1,3\r\n2,4,4.5\r\n",
            "t,a,b\r\n0,2.5,2.5\r\n1,2.5\r\n2,2.5,2.5\r\n",
        ),
    ],
)
def test_only_changed_cells_are_rewritten(text, expected):
    signals = signals_of(text)
    assert written(signals, np.full(signals.samples.shape, 2.5)).decode() == expected


def test_values_return_to_their_rows_across_gaps_and_falling_time():
    signals = signals_of("time,v\n5,0.5\n4,0.5\n3,0.5\n1,0.5\n0,0.5\n")
    assert written(signals, np.arange(6.0)[None]) == b"time,v\n5,5.0\n4,4.0\n3,3.0\n1,1.0\n0,0.0\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "t,=v,n\r\n0,1.5,x\r\n1,\r\n2,2.5\r\n",
            "t,=v,n,'=v_sd\r\n0,1.5,x,0.5\r\n1,,,\r\n2,2.5,,0.5\r\n",
        ),
        ("t;v;\n0;1,5;\n1;2,5;\n", "t;v;v_sd;\n0;1,5;0,5;\n1;2,5;0,5;\n"),
        ("v\n1,5\n2,25", "v;v_sd\n1,5;0,5\n2,25;0,5"),
        ("t v\n0 1.5\n1 NaN\n", "t v v_sd\n0 1.5 0.5\n1 NaN NaN\n"),
    ],
)
def test_deviation_columns_line_up(text, expected):
    signals = signals_of(text)
    assert (
        written(signals, signals.samples, np.full(signals.samples.shape, 0.5)).decode() == expected
    )


@pytest.mark.parametrize(("rows", "columns"), [(40_000, 2), (12, 2000)])
def test_long_and_wide_tables_keep_float64_accuracy(rows, columns, rng):
    file = io.BytesIO()
    write_columns(file, {f"c{at}": rng.normal(size=rows) for at in range(columns)})
    signals = signals_of(file.getvalue(), columns=[str(at + 1) for at in range(columns)][::-1])
    values = 1e9 + rng.normal(size=(columns, rows))
    result = np.loadtxt(io.BytesIO(written(signals, values)), delimiter=",", skiprows=1)
    np.testing.assert_array_equal(result.T[::-1], values)


def test_write_columns():
    file = io.BytesIO()
    columns = {
        "=name": ["=1+1", 'a,"b"', "é\n", "#3"],
        "n": np.arange(8)[::2],
        "single": np.array([0.1, np.nan, np.inf, 1e-20], np.float32),
        "double": np.array([1 / 3, -np.inf, 0, np.nan]),
    }
    write_columns(file, columns)
    assert list(csv.reader(io.StringIO(file.getvalue().decode()))) == [
        ["'=name", "n", "single", "double"],
        ["'=1+1", "0", "0.1", repr(1 / 3)],
        ['a,"b"', "2", "", "-inf"],
        ["é\n", "4", "inf", "0.0"],
        ["#3", "6", "1e-20", ""],
    ]
    assert table_of(file.getvalue()).row_count == 4


@pytest.mark.parametrize("text", ["=1+1", "+1", "-2+3", "@SUM(A1)", " =1", "\t=1"])
def test_formulas_stay_text(text):
    assert spreadsheet_text(text) == "'" + text


def test_writing_a_report_does_not_import_the_reader():
    script = "import sys, bayesden.files.table.plain; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "bayesden.files.table.plain" in modules
    assert not {"bayesden.files.table.reader", "charset_normalizer"} & set(modules)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "t,v\r\n0,1.5\r\n1,\r\n2,NaN\r\n3,-1\r\n5,1\r\n",
            "t,v\r\n0,2.5\r\n1,2.5\r\n2,2.5\r\n3,2.5\r\n5,2.5\r\n",
        ),
        ("t,n,a,b\n0,x,1.5,1.5\n1\n2,x,3,3\n", "t,n,a,b\n0,x,2.5,2.5\n1,,2.5,2.5\n2,x,2.5,2.5\n"),
        ("v\r\n1.5\r\n\r\n3\r\n4\r\n", "v\r\n2.5\r\n2.5\r\n2.5\r\n2.5\r\n"),
        ('t;v\n0;1,5 V\n1;""\n2;3 V\n', "t;v\n0;2,5 V\n1;2,5 V\n2;2,5 V\n"),
    ],
)
def test_empty_and_coded_cells_are_filled_when_asked_and_no_row_is_added(text, expected):
    signals = signals_of(text, missing=-1, fill_gaps=True)
    assert written(signals, np.full(signals.samples.shape, 2.5)).decode() == expected


def test_a_code_for_no_reading_is_a_gap_that_keeps_its_cell():
    signals = signals_of("v\n1.5\n0\n3\n", missing=0)
    np.testing.assert_array_equal(signals.samples, [[1.5, np.nan, 3]])
    assert written(signals, np.full((1, 3), 2.5)) == b"v\n2.5\n0\n2.5\n"
