import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayesden import fit
from tests.gaussian.dense import ar1

LINE = "fit t.csv --y volts --x load"


@pytest.fixture
def table(command, rng):
    load, heat = rng.normal(size=(2, 12))
    volts = 1 + 2 * load - heat + 0.3 * rng.normal(size=12)
    rows = "".join(f"{a},{b},{c}\n" for a, b, c in zip(load, heat, volts, strict=True))
    Path("t.csv").write_text("load,heat,volts\n" + rows)
    return load, heat, volts


def columns(text):
    names, *rows = csv.reader(io.StringIO(text))
    cells = np.array([[float(cell or "nan") for cell in row] for row in rows])
    return dict(zip(names, cells.T, strict=True))


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ("", {}),
        ("--method ls --noise-ar 0.5", {"method": "ls", "noise_ar": 0.5}),
        ("--method ridge --lambda 3", {"method": "ridge", "lambda_": 3}),
        ("--method ml --noise-cov w.txt", {"method": "ml", "noise_cov": ar1(0.3, 12)}),
        ("--prior-mean -1,2 --prior-var 4", {"prior_mean": [-1, 2], "prior_var": 4}),
        ("--method map --prior-cov p.csv", {"prior_cov": [[1, 1], [1, 1]]}),
        ("--method em --no-intercept", {"method": "em", "no_intercept": True}),
        ("--basis poly:3 --level 0.5", {"basis": "poly:3", "level": 0.5}),
        ("--basis fourier:2 --period 7", {"basis": "fourier:2", "period": 7}),
    ],
)
def test_the_command_is_the_function(command, table, options, settings):
    np.savetxt("w.txt", ar1(0.3, 12))
    Path("p.csv").write_text("1,1\n1,1\n")
    ran = command(LINE, options, "--json")
    assert (ran.status, ran.err) == (0, "")
    found = strict_json(ran.out)
    expected = fit(table[0], table[2], **{"basis": "linear", **settings})
    for key, values in zip(
        ("estimate", "sd", "lower", "upper"),
        (expected.mean, expected.sd, *expected.interval()),
        strict=True,
    ):
        assert_allclose([row[key] for row in found["coefficients"]], values)
    assert_allclose(found["covariance"], expected.covariance)
    for key in "noise_variance", "prior_variance", "log_evidence", "iterations", "converged":
        assert found[key] == pytest.approx(getattr(expected, key))


def test_the_table_shows_every_other_column_by_default(command, table):
    lines = command("fit t.csv --y volts").out.splitlines()
    expected = fit(np.column_stack(table[:2]), table[2], basis="linear")
    assert [line.split()[0] for line in lines[3:6]] == ["intercept", "load", "heat"]
    assert_allclose([float(line.split()[1]) for line in lines[3:6]], expected.mean, rtol=1e-5)


def test_a_level_shows_its_weight(command, table):
    ran = command("fit t.csv --y volts --basis constant --prior-var 1 --noise-var 4")
    assert "α = 0.75," in ran.out


def test_a_precise_estimate_shows_the_digits_that_its_sd_needs(command):
    Path("t.csv").write_text("f\n10000000.011\n10000000.013\n10000000.015\n")
    assert " 10000000.013 " in command("fit t.csv --y f --basis constant").out


def test_fitted_values_keep_the_tables_rows(command):
    Path("t.csv").write_text("sd,=y\n1,2.1\n2,\n,5\n3,5.9\n4,8.2\n")
    ran = command("fit t.csv --y =y -o fitted.csv")
    assert "left out 2 of 5 rows" in ran.err and "3 rows (2 left out)" in ran.out
    values = columns(Path("fitted.csv").read_text())
    assert list(values)[:4] == ["sd_", "'=y", "fitted", "sd"]
    line = np.polyfit([1, 3, 4], [2.1, 5.9, 8.2], 1)
    assert_allclose(values["fitted"], np.polyval(line, [1, 2, np.nan, 3, 4]))
    assert_allclose(values["residual"], values["'=y"] - values["fitted"])


def test_predictions_match_columns_by_name(command, table):
    Path("new.csv").write_text("heat,note,load\n5,a,1\n6,b,2\n")
    expected = fit(np.column_stack(table[:2]), table[2], basis="linear").predict([[1, 5], [2, 6]])
    ran = command("fit t.csv --y volts --predict new.csv")
    assert_allclose(columns(ran.out)["predictive_upper"], expected.predictive_upper)
    assert "intercept" in ran.err
    assert command("fit t.csv --y volts --predict new.csv -q").err == ""
    rows = strict_json(command("fit t.csv --y volts --predict new.csv --json").out)["predictions"]
    assert_allclose([row["lower"] for row in rows], expected.lower)


def test_a_bare_list_of_points_serves_one_regressor(command, table):
    Path("new.txt").write_text("1\n2\n")
    assert_allclose(columns(command(LINE, "--predict new.txt").out)["load"], [1, 2])


@pytest.mark.parametrize(
    "text",
    [
        "2 0.5\n0.5 1\n",
        "2,0.5\r\n0.5,1\r\n",
        "2;0,5\n0,5;1",
        "\ufeff2\t.5\n.5\t1\n\n",
        "2, .5\n.5, 1",
    ],
)
def test_matrix_files_as_people_save_them(command, table, text):
    Path("p.txt").write_text(text)
    found = strict_json(command(LINE, "--prior-cov p.txt --json").out)
    expected = fit(table[0], table[2], basis="linear", prior_cov=[[2, 0.5], [0.5, 1]])
    assert_allclose(found["covariance"], expected.covariance)


@pytest.mark.parametrize(
    "options", ["", "--x load --basis poly:2", "--basis constant", "--basis identity --prior-var 1"]
)
def test_plots_show_both_bands(command, table, options):
    assert command("fit t.csv --y volts --noise-var 1 --plot fit.svg", options).status == 0
    picture = Path("fit.svg").read_text()
    assert "95% credible" in picture and "95% predictive" in picture


@pytest.mark.parametrize(
    ("options", "status", "cause"),
    [
        ("--x load", 1, "t.csv: the columns load, load are collinear"),
        ("--prior-cov p.txt", 1, "p.txt: --prior-cov is not symmetric"),
        ("--noise-cov p.txt", 1, "p.txt: --noise-cov is 2 × 2, but must be 12 × 12"),
        ("--prior-cov t.csv", 1, "t.csv"),
        ("--x heat --predict p.txt", 1, "p.txt"),
        ("--plot t.jpg", 2, "t.jpg"),
        ("--x volts", 2, "both --y and --x"),
        ("--basis constant", 2, "takes no --x"),
        ("--prior-var 1,a", 2, "not a number"),
        ("--json -o -", 2, "standard output"),
        ("-o t.csv -f", 1, "never overwritten"),
        ("-o out.xlsx", 2, "plain CSV"),
        ("-o p.txt", 1, "already exists"),
    ],
)
def test_a_failure_is_one_line_and_leaves_no_file(command, table, options, status, cause):
    Path("p.txt").write_text("1,0.5\n0.2,1\n")
    ran = command(LINE, "-o out.csv", options)
    assert (ran.status, ran.out, ran.err.count("\n")) == (status, "", 1)
    assert cause in ran.err
    assert sorted(path.name for path in Path().iterdir()) == ["p.txt", "t.csv"]


def test_a_piped_table_is_fitted_without_matplotlib(table):
    script = (
        "import sys; import bayesden.cli.fit; assert 'numpy' not in sys.modules;"
        "from bayesden.cli.main import run; assert not run(['fit', '--y', 'volts']);"
        "assert 'matplotlib' not in sys.modules"
    )
    piped = Path("t.csv").read_bytes()
    done = subprocess.run([sys.executable, "-c", script], input=piped, capture_output=True)
    assert done.returncode == 0 and b"12 rows" in done.stdout


def write(name, **named):
    rows = zip(*named.values(), strict=True)
    Path(name).write_text("\n".join(",".join(map(str, row)) for row in [named, *rows]) + "\n")


def estimates(command, options):
    found = strict_json(command("fit t.csv --y y --json", options).out)
    return {row["name"]: row["estimate"] for row in found["coefficients"]}


def test_fill_values_and_missing_codes_are_no_readings(command):
    write("t.csv", x=range(9), y=[1, 3, -9999, 7, 0, 11, 13, 15, 17])
    assert estimates(command, "--missing 0 --x x") == pytest.approx({"intercept": 1, "x": 2})


@pytest.mark.parametrize("time", ["time_s", "date"])
@pytest.mark.parametrize("x", ["", "--x heat --basis linear"])
def test_sinusoids_follow_the_time_column(command, rng, time, x):
    seconds, heat = 600 * np.delete(np.arange(99), np.s_[20:27]), rng.normal(size=92)
    stamps = seconds if time == "time_s" else np.datetime64("2024-03-01") + seconds.astype("m8[s]")
    y = np.sin(2 * np.pi * seconds / 10800) + bool(x) * heat
    write("t.csv", **{time: stamps}, heat=heat, y=y)
    found = estimates(command, f"{x} --basis fourier:1 --period 3h")
    assert (found["sin1"], found.get("heat", 1)) == pytest.approx((1, 1))


@pytest.mark.parametrize("spelling", ["-", ""])
def test_dates_count_in_days_and_come_back_as_written(command, spelling):
    def dates(days):
        moments = np.datetime64("2023-12-25") + np.array(days, "m8[D]")
        return [str(moment).replace("-", spelling) for moment in moments]

    write("t.csv", date=dates(range(20)), y=5 + 0.5 * np.arange(20))
    write("new.csv", date=dates([400, 500]))
    found = strict_json(command("fit t.csv --y y --predict new.csv --json --plot fit.svg").out)
    assert found["units"] == {"date": "days since 2023-12-25"}
    assert [row["date"] for row in found["predictions"]] == dates([400, 500])
    assert_allclose([row["fitted"] for row in found["predictions"]], [205, 255])
    assert ">2025<" in Path("fit.svg").read_text()


@pytest.mark.parametrize("intercept", [True, False])
def test_a_factor_and_error_bars_are_weighted_least_squares(command, rng, intercept):
    site, sd = rng.choice(["west", "east", "hall", ""], 40), rng.uniform(0.1, 3, 40)
    x, y = rng.normal(size=(2, 40))
    write("t.csv", site=site, x=x, err=sd, y=y)
    design = np.c_[(site == "east") | intercept, site == "hall", site == "west", x] / sd[:, None]
    wanted = np.linalg.lstsq(design[site != ""], (y / sd)[site != ""])[0]
    options = "--x site --x x --noise-sd err" + " --no-intercept" * (not intercept)
    found = estimates(command, options)
    assert list(found)[1:] == ["site=hall", "site=west", "x"]
    assert_allclose(list(found.values()), wanted)

    write("new.csv", x=[0, 0], site=["east", "moon"], err=[7, 7])
    east, moon = strict_json(command("fit t.csv --y y --json --predict new.csv", options).out)[
        "predictions"
    ]
    assert (east["fitted"], moon["fitted"]) == (pytest.approx(wanted[0]), None)
    assert east["predictive_sd"] ** 2 - east["sd"] ** 2 == pytest.approx(49)


def test_each_sensor_of_a_long_table_is_its_own_series(command, rng):
    noise = np.linalg.cholesky(ar1(0.8, 300)) @ rng.normal(size=(300, 2))
    write("t.csv", time=np.arange(600) // 2, sensor=["a", "b"] * 300, y=noise.ravel())
    ran = command("fit t.csv --y y --x time --x sensor")
    assert float(ran.out.partition("AR(1), ")[2].split()[0]) == pytest.approx(0.8, abs=0.06)


def test_levels_that_look_alike_are_one_and_none_is_a_level(command):
    doses = ["none", " none", "é b", "e\u0301  b", "é b\u200b", "n/a"]
    write("t.csv", dose=doses, y=[1, 1, 3, 3, 3, 9])
    assert estimates(command, "--x dose") == pytest.approx({"intercept": 1, "dose=é b": 2})


def test_saved_row_numbers_are_no_default_regressor(command, rng):
    write("t.csv", **{"": range(9)}, x=rng.normal(size=9), y=rng.normal(size=9))
    assert list(estimates(command, "")) == ["intercept", "x"]


def test_a_trend_in_whole_years_survives_a_season_in_months(command, rng):
    months = np.arange(120)
    y = months / 12 + np.sin(months * np.pi / 6) + rng.normal(0, 0.1, 120)
    write("t.csv", year=2000 + months // 12, month=months % 12 + 1, y=y)
    found = estimates(command, "--x year --basis linear --basis fourier:1 --period 1y")
    assert found["year"] == pytest.approx(1, abs=0.02)
