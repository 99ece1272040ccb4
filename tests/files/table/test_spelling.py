"""Decimal marks, thousands and missing values: read rightly, or asked about."""

import numpy as np
import pytest

from bayesden.errors import BayesdenError, UsageError
from tests.files.table.samples import table_of

NAN = np.nan


def last_column(text, **options):
    table = table_of(text, **options)
    return table.numbers(len(table.names) - 1)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('i,v\n1,"1,234.5"\n2,987.25\n3,"1,000,000"\n', [1234.5, 987.25, 1e6]),
        ("i;v\n1;1.234,5\n2;987,25\n3;2.000\n", [1234.5, 987.25, 2000]),
        ("i;v\n1;1\xa0234,5\n2;12\u202f000\n3;5 000,1\n", [1234.5, 12000, 5000.1]),
        ("i;v\n1;1'234.5\n2;7\n", [1234.5, 7]),
        ("i;v\n1;1,234\n2;2,345\n", [1.234, 2.345]),
        ("i;v\n1;1.234\n2;2.345\n", [1.234, 2.345]),
        ("t\tv\n0,5\t1.234\n1,5\t987\n", [1234, 987]),
        ('t,v\n0.5,"1,234"\n1.5,987\n', [1234, 987]),
        ("t;v\n0.5;1,25\n1.5;2,5\n", [1.25, 2.5]),
        ("i,v\n1,(1.5)\n2,2.5-\n3,.5\n4,+5.\n5,１２\n", [-1.5, -2.5, 0.5, 5, 12]),
        ("i,v\n1,$1.50\n2,-$2.25\n", [1.5, -2.25]),
        ("i;v\n1;1,5 m/s2\n2;-2 m/s2\n", [1.5, -2]),
        ("i,v\n1,\n2,NaN\n3,NA\n4,#N/A\n5,null\n6,-\n7,3\n8,--.-\n9", [NAN] * 6 + [3, NAN]),
        ("v\nNaN\n1.5\n2\nnan\n", [NAN, 1.5, 2, NAN]),
        ("v\n20,33\n20,41\n19,87\n", [20.33, 20.41, 19.87]),
        ("20,33\n20,05\n19,87\n", [20.33, 20.05, 19.87]),
        ("20,3\n20\n19,8\n", [20.3, 20, 19.8]),
        ("Temperature, °C\n20,33\n20,05\n19,87\n", [20.33, 20.05, 19.87]),
        ("v\n1,234.5\n987.5\n1,100.5\n", [1234.5, 987.5, 1100.5]),
        ("a,b\n20,33\n20,41\n19,87\n", [33, 41, 87]),
        ("0,512\n1,498\n2,505\n", [512, 498, 505]),
        ("label,v\nSensor 1,25\nSensor 2,26\nSensor 3,27\n", [25, 26, 27]),
    ],
)
def test_spellings(text, values):
    np.testing.assert_array_equal(last_column(text), values)


@pytest.mark.parametrize("late", ["1,2.6", "1;2,6"])
def test_a_fraction_after_many_whole_numbers_is_kept(late):
    whole = f"1{late[1]}3\n" * 20_000
    assert last_column(f"i{late[1]}v\n{whole}{late}\n{whole}")[20_000] == 2.6


def test_long_and_padded_spellings_round_as_float_does(rng):
    values = rng.normal(size=600) * 10.0 ** rng.integers(-30, 30, 600)
    for form in (".18e", "+.25E", "040.12f", ".0f"):
        cells = [format(value, form) for value in values]
        np.testing.assert_array_equal(last_column("\n".join(cells)), list(map(float, cells)))


@pytest.mark.parametrize("cell", ["true", "[1]", "1 2", "+-1", "--1", "1e", "1e999", "0x10"])
def test_near_numbers_are_refused(cell):
    with pytest.raises(BayesdenError, match="row 3, column 'v'"):
        last_column(f"i,v\n1,2.5\n2,{cell}\n3,4.5\n")


def test_every_float_reads_back_exactly(rng):
    values = rng.normal(size=3000) * 10.0 ** rng.integers(-300, 300, 3000)
    np.testing.assert_array_equal(last_column("\n".join(map(repr, values.tolist()))), values)


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("20,33\n20,41\n19,87\n", {"decimal": ","}, [20.33, 20.41, 19.87]),
        ("20,33\n20,41\n19,87\n", {"delimiter": ","}, [33, 41, 87]),
        ("20,33\n20,41\n19,87\n", {"decimal": "."}, [33, 41, 87]),
        ("i\tv\n1\t1,234\n2\t2,345\n", {"decimal": "."}, [1234, 2345]),
        ("i\tv\n1\t1,234\n2\t2,345\n", {"decimal": ",", "delimiter": "tab"}, [1.234, 2.345]),
        ("i;v\n1;1.234\n2;987\n", {"decimal": ","}, [1234, 987]),
    ],
)
def test_ambiguous_numbers_need_the_option_that_settles_them(text, options, values):
    with pytest.raises(BayesdenError, match="--decimal"):
        last_column(text)
    np.testing.assert_array_equal(last_column(text, **options), values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("i;v\n1;1.5\n2;2.5\n3;2,6\n", r"row 4, column 'v': '2,6' .* decimal mark '\.'"),
        ("i,v\n1,1.5 V\n2,2.5 V\n3,900 mV\n", "row 4, column 'v': '900 mV' differs in its unit"),
    ],
)
def test_a_cell_spelled_unlike_its_column_is_named(text, message):
    with pytest.raises(BayesdenError, match=message):
        last_column(text)


def test_other_encodings_are_read_when_named():
    assert (
        table_of("時間,電圧\n0,1.5\n".encode("shift_jis"), encoding="shift_jis").names[1] == "電圧"
    )
    with pytest.raises(BayesdenError, match="not ascii text at byte 0"):
        table_of("é,v\n0,1.5\n", encoding="ascii")


@pytest.mark.parametrize(
    "options", [{"delimiter": "ab"}, {"decimal": ";"}, {"encoding": "klingon"}, {"encoding": "hex"}]
)
def test_wrong_options_are_usage_errors(options):
    with pytest.raises(UsageError):
        table_of("a,b\n1,2\n", **options)
