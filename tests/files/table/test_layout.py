"""However a table is laid out, it gives the clean file's numbers, and goes back as it came."""

import numpy as np
import pytest

from bayesden.errors import BayesdenError
from tests.files.table.samples import (
    CLEAN,
    ROWS,
    A,
    B,
    body,
    signals_of,
    table_of,
    with_line,
    written,
)

GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SETTINGS = "".join(f"Setting {name},{at}\n" for at, name in enumerate("ABCDEFGHIJKL"))
BESIDE = ["Record Length,60", "Sample Interval,0.02", "Source,CH1", "Vertical Scale,0.5"]

SAME_TABLE = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "crcrlf": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": "    time        a        b\n" + body("{t:8.2f} {a:9} {b:9}  "),
    "tabs and spaces": "time a b\n" + body("{t:.2f} {a}\t {b}"),
    "space after comma": CLEAN.replace(",", ", "),
    "comma and tab": CLEAN.replace(",", ",\t"),
    "decimal comma": GERMAN,
    "decimal comma, tabs": GERMAN.replace(";", "\t"),
    "decimal comma, spaces": GERMAN.replace(";", "  "),
    "decimal comma, quoted": "time,a,b\n"
    + body('"{t}"|"{a}"|"{b}"').replace(".", ",").replace("|", ","),
    "quoted": '"time","a","b"\n' + body('"{t}","{a}","{b}"', "\r\n"),
    "exponents": "time,a,b\n" + body("{t:.5E},{a:+.6e},{b:.6e}"),
    "fortran": "time a b\n" + body("{t:.5E} {a:.6E} {b:.6E}").replace("E", "D"),
    "typographic minus": CLEAN.replace("-", "−"),
    "units in cells": "time,a,b\n" + body("{t} s,{a} mV,{b}°C"),
    "sizes in cells": "time,a,b\n" + body("{t},{a} MiB,{b} kB"),
    "any unit after a fraction": "time,a,b\n" + body("{t},{a:.4f} V DC,{b:.4f} %RH"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "leading separator": ",time,a,b\n" + body(",{t},{a},{b}"),
    "title": "Run 5, bench 2\n\n" + CLEAN,
    "spreadsheet title": "Results,,\n,,\n" + CLEAN + ",,\n,,\n",
    "sep line": "sep=;\n" + GERMAN,
    "settings": "Date,2024-01-05\n" + SETTINGS + CLEAN,
    "numbers in the heading": "60\n0,0.02,3\n" + CLEAN,
    "settings under the names": "time,a,b\nRange =,10,10\nOffset =,0,0\n" + body(),
    "comments": '# 5" pipe\n# 1,2,3\n'
    + CLEAN.replace("\n0.50", "\n# paused, 2\n\n0.50")
    + "# end\n",
    "commented header": "# made by savetxt\n# time a b\n" + body("{t} {a} {b}"),
    "matlab comments": "%Board = Cyton\n%time, a, b\n" + body(),
    "units row": "time,a,b\ns,mV,°C\n" + body(),
    "bracketed units row": "time;a;b\n[s];[bananas];[-]\n" + body("{t};{a};{b}"),
    "dashes for units": "time,a,b\n-,-,-\n" + body(),
    "groups above names": "Clock,Probe,Probe\n" + CLEAN,
    "section mark": "time,a,b\n[Data]\n" + body(),
    "markdown": "| time | a | b |\n|---|---:|---|\n" + body("| {t} | {a} | {b} |"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "footer": CLEAN + "End of data\nRows,60\n",
    "totals": CLEAN + "Total,1.5,2.5\nMean,0.5,0.1\n",
    "statistics below": CLEAN + "\nn,mean,sd\n60,0.5,0.1\n",
    "header written again": CLEAN.replace("\n0.50", "\ntime,a,b\n0.50"),
    "heading written again": ("Logger 2\n" + CLEAN).replace("\n0.50", "\nLogger 2\ntime,a,b\n0.50"),
    "half-written last row": CLEAN + "1.",
    "padding of a crashed logger": CLEAN + "\0" * 700,
    "end-of-file mark": CLEAN + "\x1a",
    "row numbers": ",time,a,b\n" + body("{i},{t},{a},{b}"),
    "r's row names": '"time" "a" "b"\n' + body('"{n}" {t} {a} {b}', n=range(1, ROWS + 1)),
    "notes": "time,a,note,b\n" + body("{t},{a},{n},{b}", n=['"x, ""y""\nz"', "", '5" pipe'] * 20),
    "mixed labels": "id,time,a,b\n"
    + body("{n},{t},{a},{b}", n=["A1", "B2", "7", "8", "9", "C3"] * 10),
    "labels and a total": "site,time,a,b\n" + body("north,{t},{a},{b}") + "Total,,3.5,4.5\n",
    "remarks after some rows": CLEAN.replace("\n0.50", ",door opened\n0.50"),
    "time last": "a,b,time\n" + body("{a},{b},{t}"),
    "labelled": body("time:{t},a:{a},b:{b}"),
    "labelled with spaces": "Sensor ready\r\n" + body("time: {t}  a: {a}\tb: {b} ", "\r\n"),
    "labelled with units": body("time={t}s; a={a}mV; b={b}°C"),
    "labelled after a stamp": body("12:00:{t:06.3f} -> a:{a} b:{b}"),
    "rows that end in a semicolon": "time,a,b\n" + body(end=";\n"),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "euros in windows-1252": GERMAN.replace("\n", " €\n").replace("b €", "b").encode("cp1252"),
    "minus signs beside words": "time,site,a,b\n" + body("{t},north,{a},{b}").replace("-", "−"),
    "windows-1252": ("Prüfstand 3 – Maß in µm\n" + GERMAN).encode("cp1252"),
}

NAMED_OTHERWISE = {
    "no header": (body(), ["column 2", "column 3"]),
    "half-captured first row": ("5,20.31\n" + body(), ["column 2", "column 3"]),
    "serial monitor": (body("12:00:{t:06.3f} -> {a},{b}", "\r\n"), ["column 3", "column 4"]),
    "terminal": (body("[2024-03-05 12:00:{t:06.3f}] {a},{b}"), ["column 2", "column 3"]),
    "tuples": (body("({t}, {a}, {b})"), ["column 3", "column 4"]),
    "padded arrays": (body("[{t} {a:7} {b:7}]"), ["column 3", "column 4"]),
    "title alone": ("Bench test\n" + body(), ["column 2", "column 3"]),
    "setting alone": ("Gain:,4\n" + body(), ["column 2", "column 3"]),
    "repeated names": ("time,v,V\n" + body(), ["v 2", "V 3"]),
    "numbers as names": ("time,400,410\n" + body(), ["400", "410"]),
    "units alone": ("Second,Volt,Ampere\n" + body(), ["Volt", "Ampere"]),
    "spaced names": ("t (s) U (V) I [A]\n" + body("{t} {a} {b}"), ["U (V)", "I [A]"]),
    "aligned names": (
        "time  left arm  right arm\n" + body("{t} {a} {b}"),
        ["left arm", "right arm"],
    ),
    "two-line names": ('time,"a\n(V)",b\n' + body(), ["a (V)", "b"]),
    "labels in the margin": (
        "Name,t,a,b\nSize,60,60,60\nGain,1,1,1\nOffset,0,0,0\n" + body(",{t},{a},{b}"),
        ["a", "b"],
    ),
    "two comment lines": (
        "#  decimal     left    right\n#     time      arm      arm\n"
        + body("{t:10.2f} {a:8} {b:8}"),
        ["left arm", "right arm"],
    ),
    "names and units in comments": (
        "#t   a    b\n#s   mV   degC\n" + body("{t} {a} {b}"),
        ["a", "b"],
    ),
    "formulas": ("time,=1+1,$x$\n" + body(), ["=1+1", "$x$"]),
    "heading beside": (
        body("{n},,{t},{a},{b},", n=BESIDE + [","] * (ROWS - len(BESIDE))),
        ["column 5", "column 6"],
    ),
    "logger with three header rows": (
        '"TOA5","Site","CR1000","1"\n"TIME","RECORD","a","b"\n"s","RN","Volts","Deg C"\n'
        '"","","Smp","Avg"\n' + body("{t},{i},{a},{b}"),
        ["a", "b"],
    ),
}
CASES = {name: (text, ["a", "b"]) for name, text in SAME_TABLE.items()} | NAMED_OTHERWISE


@pytest.mark.parametrize("case", CASES)
def test_reads_the_clean_numbers_and_writes_in_the_same_form(case):
    text, names = CASES[case]
    signals = signals_of(text)
    assert (signals.names, signals.rate) == (names, 50)
    np.testing.assert_array_equal(signals.samples, [A, B])
    assert written(signals, signals.samples) == (text if isinstance(text, bytes) else text.encode())

    new = written(signals, signals.samples / 3, np.abs(signals.samples) / 7)
    np.testing.assert_array_equal(signals_of(new).samples[:2], [A / 3, B / 3])
    table = table_of(new)
    added = [table.numbers(at) for at in table.numeric_columns()[-2:]]
    np.testing.assert_array_equal(added, [abs(A) / 7, abs(B) / 7])


@pytest.mark.parametrize("number", [2, 3, 4, 30, ROWS, ROWS + 1])
@pytest.mark.parametrize("word", ["oops", "#DIV/0!", "1.5x", "1_0", "inf"])
def test_stray_word_is_named_wherever_it_stands(number, word):
    text = with_line(CLEAN, number, f"{(number - 2) / 50},{word},3")
    with pytest.raises(BayesdenError, match=f"^in.csv: row {number}, column 'a': '{word}' is not"):
        signals_of(text)


@pytest.mark.parametrize("number", [2, 3, 4, 30, ROWS])
def test_stray_word_in_the_first_column_does_not_cut_the_table_short(number):
    with pytest.raises(BayesdenError, match=f"row {number}, column 'time': 'oops'"):
        signals_of(with_line(CLEAN, number, "oops,1,2"))


@pytest.mark.parametrize("number", [3, 4, 30, ROWS])
@pytest.mark.parametrize("text", [CLEAN, "a\n" + body("{a}")], ids=["wide", "one column"])
def test_a_row_of_words_among_the_data_is_named(text, number):
    with pytest.raises(BayesdenError, match=f"row {number}, column"):
        signals_of(with_line(text, number, "sensor timeout"))


@pytest.mark.parametrize("word", ["#DIV/0!", "about 2.5", "<0.1"])
def test_a_spoilt_first_value_is_not_taken_for_the_name(word):
    with pytest.raises(BayesdenError, match="row 2, column 'a'"):
        signals_of(with_line("a\n" + body("{a}"), 2, word))


def test_blank_line_in_one_column_is_an_empty_cell():
    signals = signals_of(with_line("a\n" + body("{a}"), 5, "") + "\n\n")
    np.testing.assert_array_equal(signals.samples[0], np.where(np.arange(ROWS) == 3, np.nan, A))


@pytest.mark.parametrize("text", ["0,1,2\n" + body(), ",0,1,2\n" + body("{i},{t},{a},{b}")])
def test_default_names_of_a_data_frame_are_no_data(text):
    np.testing.assert_array_equal(signals_of(text).samples, [A, B])


@pytest.mark.parametrize(
    "settings",
    [
        "Name,Sam\nRecorded Date,2024-01-05 10:00:00 +0100\nSymptoms,\nSoftware Version,1.90\n"
        'Device,"Watch5,4"\nSample Rate,50 hertz\n\n\nLead,Lead I\nUnit,µV\n\n',
        "Gain,4\nSample rate,50\nOffset,0.5\n",
        "Gain\t4\nSample rate\t50\nPoints\t60\nData\n",
        "Gain: 4\nSample rate: 50\nPoints: 60\n",
        "gain=4\nfs=50\n",
        "Gain\n4\nSample rate\n50\nData\n",
        "Sample rate\n50\nPoints\n60\n\n",
        "1709632800.000000\n50.000000\n",
    ],
)
def test_settings_above_one_column(settings):
    signals = signals_of(settings + body("{a}"))
    assert signals.rate == 50
    np.testing.assert_array_equal(signals.samples, [A])


@pytest.mark.parametrize("first", ["2030-01-01", "2030-01-01 06:00"])
def test_a_column_of_stamps_is_not_split_at_their_spaces(first):
    table = table_of(f"date\n{first}\n2030-07-01 12:00\n")
    assert (table.names, table.texts(0)) == (["date"], [first, "2030-07-01 12:00"])


def test_double_spacing_is_not_empty_cells():
    np.testing.assert_array_equal(signals_of(body("{a}", "\n\n")).samples[0], A)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("time,a\n", "no rows of numbers"),
        ("Dear reader,\nthis is a letter.\n", "no rows of numbers"),
        (with_line(CLEAN, 9, "0.14,1,5,2.5"), "row 9 has a number beyond"),
        (with_line(CLEAN, 9, '0.14,"1.5,2.5'), "line 9 opens a quote"),
        (with_line(CLEAN, 9, "0.14,2.5").replace(",", " "), "row 9 has too few values"),
        (CLEAN.replace(".", ","), "row 1 names 3 columns, but row 2 has 6"),
        (CLEAN + CLEAN.upper(), "row 62, .* split the file"),
        ("1.5," * 500 + "\n", "500 columns in 1 row look transposed"),
        ("1," * 60_000 + "\n", "over the limit of 50,000"),
        ("1" * 9_000_000, "over the limit of 8 MiB"),
        (CLEAN + "x" * 200_000, "over the limit of 131,072"),
        (bytes(range(256)) * 9, "--encoding"),
    ],
    ids=lambda x: x[:24] if isinstance(x, str) else "binary",
)
def test_what_is_no_table_gets_the_reason(text, message):
    with pytest.raises(BayesdenError, match=f"^in.csv: .*{message}"):
        signals_of(text)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("x,y\n1,2\n", [[1], [2]]),
        ("4\n", [[4]]),
        ("4,1\n1,3\n", [[4, 1], [1, 3]]),
        ("1,0,0\n0,1,0\n0,0,1\n", np.eye(3)),
        ("2 0.5\n0.5 2\n", [[2, 0.5], [0.5, 2]]),
        ("0,1\n0.1,0.99\n", [[0, 0.1], [1, 0.99]]),
    ],
)
def test_tiny_tables_and_matrices(text, columns):
    table = table_of(text)
    np.testing.assert_array_equal([table.numbers(at) for at in table.numeric_columns()], columns)


def test_columns_are_found_by_name_unit_or_position():
    table = table_of('Time (s),Speed,note,speed\n0,1,"a ""b""",2\n')
    wanted = ("time (S)", "time", "Speed", "speed 4", "3")
    assert [table.find(name) for name in wanted] == [0, 0, 1, 3, 2]
    assert table.texts(2) == ['a "b"']
    with pytest.raises(BayesdenError, match=r"no column is named '5'; choose from Time \(s\), "):
        table.find("5")


def test_real_exports(data_folder):
    expected = {
        "co2-weekly-gaps.csv": (1 / 604800, 1, 2284),
        "imu-jittered.csv": (100, 9, 3000),
        "no-header.csv": (None, 1, 4000),
        "no-time-column.csv": (1e4, 2, 1200),
        "rigol-ds1052e.csv": (5e8, 2, 8192),
        "rigol-ds1054z.csv": (2e9, 4, 1200),
        "rigol-ds1102e.csv": (5e5, 2, 600),
        "siglent.csv": (5e5, 1, 3000),
        "tektronix.CSV": (250, 1, 2500),
    }
    for name, facts in expected.items():
        data = (data_folder / "tables" / name).read_bytes()
        signals = signals_of(data)
        assert (signals.rate, len(signals.names), signals.table.row_count) == facts
        assert written(signals, signals.samples) == data
