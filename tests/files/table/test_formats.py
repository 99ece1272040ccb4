"""Workbooks, Parquet, arrays and compressed text give the CSV's signals, and keep all the rest."""

import gc
import gzip
import io
import sys
import weakref
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.chart import LineChart, Reference

from bayesden.errors import BayesdenError
from bayesden.files import inputs
from tests.files.table.samples import CLEAN, ROWS, TIME, A, B, signals_of, written

FRAME = pd.DataFrame(
    {
        "time": pd.Timestamp("2024-03-05") + pd.to_timedelta(20 * np.arange(ROWS), "ms"),
        "site": "roof",
        "a": A,
        "b": B,
    }
)
PACKINGS = {"gz": "gzip", "bz2": "bz2", "xz": "xz", "zip": "zip"}
FORMATS = ["csv", "xlsx", "parquet", "npy", *(f"csv.{end}" for end in PACKINGS)]


def saved(frame, format):
    file = io.BytesIO()
    if format == "npy":
        np.save(file, frame.to_records(index=False, column_dtypes={"site": "U4"}))
    elif format in ("xlsx", "parquet"):
        (frame.to_excel if format == "xlsx" else frame.to_parquet)(file, index=False)
    else:
        frame.to_csv(file, index=False, compression=PACKINGS.get(format[4:]))
    return file.getvalue()


def loaded(data, format):
    file = io.BytesIO(data)
    if format == "npy":
        return pd.DataFrame(np.load(file))
    if format in ("xlsx", "parquet"):
        return (pd.read_excel if format == "xlsx" else pd.read_parquet)(file)
    return pd.read_csv(file, compression=PACKINGS.get(format[4:]))


@pytest.mark.parametrize("source", FORMATS)
@pytest.mark.parametrize("target", [None, "csv", "xlsx", "parquet", "npy", "csv.gz"])
def test_every_format_is_read_and_written(source, target):
    signals = signals_of(saved(FRAME, source))
    assert (signals.names, signals.rate) == (["a", "b"], 50)
    np.testing.assert_array_equal(signals.samples, [A, B])
    signals.write(io.BytesIO(), signals.samples / 7, is_residual=True)
    signals.write(file := io.BytesIO(), signals.samples / 3, abs(signals.samples), target)
    out = loaded(file.getvalue(), target or source)
    assert list(out) == [*FRAME, "a_sd", "b_sd"] and (out.site == "roof").all()
    assert (pd.to_datetime(out.time) == FRAME.time).all()
    np.testing.assert_allclose(out.iloc[:, 2:].T, [A / 3, B / 3, abs(A), abs(B)], rtol=1e-14)


def test_a_workbook_keeps_its_other_sheets_styles_formulas_and_charts():
    book = openpyxl.Workbook()
    book.active["A1"] = "Notes"
    sheet = book.create_sheet("Log")
    for row in [
        ["Bench 2"],
        [],
        ["time", "=a<", "twice"],
        *([t, a, "=2*B4"] for t, a in zip(TIME, A, strict=True)),
    ]:
        sheet.append(row)
    sheet["B3"].data_type = "s"
    sheet["B5"].number_format, sheet["B6"] = "0.00", None
    chart = LineChart()
    chart.add_data(Reference(sheet, 2, 4, 2, 60))
    sheet.add_chart(chart)
    book.save(file := io.BytesIO())

    signals = signals_of(file.getvalue(), fill_gaps=True)
    new = written(signals, np.full((1, ROWS), 2.5), np.ones((1, ROWS)))
    before, after = (zipfile.ZipFile(x) for x in (file, io.BytesIO(new)))
    changed = {name for name in before.namelist() if before.read(name) != after.read(name)}
    assert changed <= {"xl/worksheets/sheet2.xml", "xl/workbook.xml"}
    sheet = openpyxl.load_workbook(io.BytesIO(new))["Log"]
    assert [cell.value for cell in sheet[6]] == [TIME[2], 2.5, "=2*B4", 1]
    assert (sheet["A1"].value, sheet["B5"].number_format) == ("Bench 2", "0.00")
    assert (sheet["D3"].value, sheet["D3"].data_type) == ("=a<_sd", "s")


def test_a_table_anywhere_on_its_sheet():
    FRAME.to_excel(file := io.BytesIO(), index=False, startrow=4, startcol=2)
    signals = signals_of(file.getvalue())
    out = pd.read_excel(io.BytesIO(written(signals, -signals.samples)), skiprows=4)
    np.testing.assert_array_equal(out[["a", "b"]].T, [-A, -B])


def test_text_never_becomes_a_formula():
    signals = signals_of(saved(FRAME.assign(site="=1+1"), "csv"))
    signals.write(file := io.BytesIO(), signals.samples, format="xlsx")
    assert openpyxl.load_workbook(file).active["B2"].data_type == "s"


def test_parquet_keeps_its_types_index_and_nulls():
    frame = FRAME.assign(
        time=FRAME.time.dt.tz_localize("Europe/Paris"),
        site=FRAME.site.astype("category"),
        a=FRAME.a.astype("float32"),
        b=(100 * FRAME.b).round().astype("Int16").mask(FRAME.index == 3),
        tags=[[1, 2]] * ROWS,
    ).set_index("time")
    signals = signals_of(frame.to_parquet())
    out = loaded(written(signals, signals.samples + 0.5), "parquet")
    expected = frame.assign(a=frame.a + 0.5, b=frame.b.astype(float) + 0.5)
    pd.testing.assert_frame_equal(out, expected, check_freq=False)


@pytest.mark.parametrize(
    "array", [A.astype("f4"), A[:, None], np.c_[TIME, A], (9 * A).astype("i2")]
)
def test_an_array_keeps_its_shape(array):
    np.save(file := io.BytesIO(), array)
    signals = signals_of(file.getvalue())
    out = np.load(io.BytesIO(written(signals, np.full((1, ROWS), 0.5))))
    assert (out.shape, out.dtype) == (array.shape, "f4" if array.dtype == "f4" else "f8")
    assert (out.reshape(ROWS, -1)[:, -1] == 0.5).all()


@pytest.mark.parametrize("format", FORMATS[1:])
def test_a_damaged_file_gets_one_line(format):
    data = saved(FRAME, format)
    with pytest.raises(BayesdenError, match=r"^in.csv: cannot be read as [^\n]*$"):
        signals_of(data[: len(data) // 2])


@pytest.mark.parametrize("format", ["csv.gz", "csv.zip", "xlsx", "parquet"])
def test_a_file_that_unpacks_past_the_limit_is_refused(format, monkeypatch):
    data = saved(FRAME.iloc[[0] * 3000], format)
    monkeypatch.setattr(inputs, "MAX_TABLE_BYTES", 90_000)
    assert len(data) < 90_000
    with pytest.raises(BayesdenError, match="larger than"):
        signals_of(data)


def test_a_missing_library_is_named(monkeypatch):
    data = saved(FRAME, "parquet")
    monkeypatch.delitem(sys.modules, "bayesden.files.table.containers.parquet", raising=False)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(BayesdenError, match=r"needs pyarrow.*\.\[tables\]"):
        signals_of(data)


def test_a_table_is_freed_at_once_so_that_a_batch_holds_only_one():
    gc.disable()
    try:
        table = weakref.ref(signals_of(CLEAN).table)
        assert table() is None
    finally:
        gc.enable()


def test_compressed_text_keeps_its_bytes():
    text = ("Bench 2\n" + CLEAN).encode("utf-16")
    signals = signals_of(gzip.compress(text))
    assert gzip.decompress(written(signals, signals.samples)) == text
