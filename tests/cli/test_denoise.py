"""One signal through the command line."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import soundfile

import bayesden
from bayesden.cli.denoise import denoise
from bayesden.recipe import Recipe
from tests.material import SAMPLES, files_in, read_column, read_rows, snr_db, write_clip

COLUMNS = "channel,bin,frequency_hz,signal_energy,noise_energy,gain,gain_db,posterior_variance"


def test_the_main_job(command):
    ran = command("denoise", SAMPLES / "voice-noisy.wav", "-o out.wav")
    assert (ran.status, ran.out) == (0, "")
    assert all(word in ran.err for word in ("noise", "SNR", "before", "after", "out.wav.gains.csv"))
    assert files_in(".") == ["out.wav", "out.wav.gains.csv"]
    assert ",".join(read_rows("out.wav.gains.csv")[0]) == COLUMNS
    clean, noisy = (soundfile.read(SAMPLES / f"voice-{kind}.wav")[0] for kind in ("clean", "noisy"))
    assert snr_db(clean, soundfile.read("out.wav")[0]) > snr_db(clean, noisy) + 6


@pytest.mark.parametrize(
    ("flags", "keywords"),
    [
        ("", {}),
        ("--band 300-3.4k", {"band": (300, 3400)}),
        ("--band 0-900:10dB --exact --mean 0", {"band": "0-900:10dB", "exact": True, "mean": 0}),
        ("--noise-region 0-0.2 --max-reduction 9", {"noise_region": (0, 0.2), "max_reduction": 9}),
        (
            "--prior stationary --channels independent",
            {"prior": "stationary", "channels": "independent"},
        ),
    ],
)
def test_the_command_and_the_api_agree(command, flags, keywords):
    write_clip("in.wav", channels=2, subtype="FLOAT")
    assert command(f"denoise in.wav -o out.wav --report r.csv -q {flags}") == (0, "", "")
    result = bayesden.denoise(*soundfile.read("in.wav", dtype="float32"), **keywords)
    assert np.array_equal(result.signal, soundfile.read("out.wav", dtype="float32")[0])
    np.testing.assert_allclose(result.report["gain"], read_column("r.csv", "gain"), 1e-6)


def test_every_setting_is_an_option_whose_absence_can_be_seen():
    with denoise.make_context("denoise", []) as context:
        assert {context.params[name] for name in Recipe().settings()} == {None, ()}


def test_a_table_keeps_float64_accuracy_and_is_never_clipped(command, rng):
    values = 1e4 + 50 * rng.standard_normal(101)
    Path("in.csv").write_text(
        "t,v\n" + "".join(f"{i / 10},{v!r}\n" for i, v in enumerate(values.tolist()))
    )
    assert command("denoise in.csv -o out.csv --band 0-2:100 --noise-var 30 --exact").status == 0
    expected = bayesden.denoise(values, 10, band="0-2:100", noise_var=30, exact=True).signal
    np.testing.assert_allclose(read_column("out.csv", "v"), expected, rtol=0, atol=1e-10)


def test_columns_with_one_given_gain_are_each_reported(command):
    noisy = SAMPLES / "vibration-noisy.csv"
    assert command("denoise", noisy, "-o out.csv --band 20-60:2 --noise-var 0.25").status == 0
    assert {row["channel"] for row in read_rows("out.csv.gains.csv")} == {"x_g", "y_g"}


def test_a_table_with_no_time_says_what_its_frequencies_mean(command, rng):
    np.savetxt("in.csv", rng.standard_normal(200), header="v", comments="")
    ran = command("denoise in.csv --band 0-0.1:1")
    assert "cycles per sample" in ran.err
    assert "--report" in ran.err
    assert len(ran.out.splitlines()) == 201
    assert files_in(".") == ["in.csv"]


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "PCM_32", "FLOAT"])
@pytest.mark.parametrize("prior", ["", "--band 300-900", "--exact", "--hum 50"])
def test_no_reduction_returns_the_samples(command, subtype, prior):
    write_clip("in.wav", subtype=subtype)
    assert command(f"denoise in.wav -o out.wav --max-reduction 0 {prior}").status == 0
    assert np.array_equal(soundfile.read("out.wav")[0], soundfile.read("in.wav")[0])
    assert set(read_column("out.wav.gains.csv", "gain")) == {1}


@pytest.mark.parametrize(("name", "subtype"), [("in.wav", "ULAW"), ("in.flac", "PCM_24")])
def test_output_and_residual_add_up_to_the_input(command, name, subtype):
    write_clip(name, channels=2, subtype=subtype)
    assert command(f"denoise {name} -o out.wav --residual rest.flac --band 600-800").status == 0
    output, residual = soundfile.read("out.wav")[0], soundfile.read("rest.flac")[0]
    assert residual.std() > 0.01
    assert np.array_equal(output + residual, soundfile.read(name)[0])


def test_a_tables_residual_adds_up_too(command):
    noisy = SAMPLES / "ecg-noisy.csv"
    assert command("denoise", noisy, "-o out.csv --residual rest.csv --uncertainty").status == 0
    total = read_column("out.csv", "ecg_mv") + read_column("rest.csv", "ecg_mv")
    np.testing.assert_allclose(total, read_column(noisy, "ecg_mv"), rtol=0, atol=1e-12)
    assert read_column("out.csv", "ecg_mv_sd").min() > 0


def test_clipped_samples_are_counted_and_never_wrap_round(command):
    square = np.where(np.arange(8000) % 80 < 40, 32767, -32768).astype("i2")
    soundfile.write("in.wav", square, 8000)
    ran = command("denoise in.wav -o out.wav --band 0-1000:60dB -q")
    wanted = np.rint(bayesden.denoise(square.astype("f"), 8000, band="0-1000:60dB").signal)
    assert np.array_equal(soundfile.read("out.wav", dtype="int16")[0], wanted.clip(-32768, 32767))
    count = np.sum((wanted > 32767) | (wanted < -32768))
    assert f"{count}" in ran.err.replace(",", "")
    assert "clipped" in ran.err


def test_audio_becomes_a_table_and_back(command):
    write_clip("in.wav", channels=2, rate=44100, seconds=0.1)
    assert command("denoise in.wav -o table.csv --max-reduction 0").status == 0
    assert command("denoise table.csv -o back.wav --max-reduction 0").status == 0
    back, rate = soundfile.read("back.wav")
    assert rate == 44100
    assert np.array_equal(back, soundfile.read("in.wav")[0])


def test_the_default_report_is_thinned_but_shows_every_edge(command):
    write_clip("in.wav", seconds=4)
    flags = "--band 100-100.25:1 --band 5000-6000:2 --noise-var 1 --exact"
    assert "thinned" in command(f"denoise in.wav -o thin.wav {flags}").err
    assert "thinned" not in command(f"denoise in.wav -o all.wav --report all.csv {flags}").err
    kept = read_column("thin.wav.gains.csv", "bin").astype(int)
    gains = read_column("all.csv", "gain")
    assert len(kept) <= 4097 < len(gains) == 32001
    steps = np.flatnonzero(np.diff(gains))
    assert {*steps, *(steps + 1)} <= set(kept)
    assert np.array_equal(read_column("thin.wav.gains.csv", "gain"), gains[kept])


@pytest.mark.parametrize("samples", [np.zeros(900), np.linspace(-0.5, 0.5, 900)])
def test_the_json_report_is_strict(command, samples):
    soundfile.write("in.wav", samples, 8000)
    command("denoise in.wav -o out.wav --band 0-1k --max-reduction inf --exact --report r.json")
    report = json.loads(Path("r.json").read_text(), parse_constant=pytest.fail)
    assert (report["sample_rate"], report["transform_length"]) == (8000, 900)
    assert report["settings"]["band"] == ["0-1000"]
    assert (report["snr_before_db"] is None) == (not samples.any())
    assert len(report["bins"]) == 451
    assert ",".join(report["bins"][0]) == COLUMNS


@pytest.mark.parametrize("report", ["r.csv", "r.json"])
def test_a_report_serves_as_a_prior_and_its_channels_match_by_name(command, rng, report):
    data = rng.standard_normal((300, 2)) * [2, 9]
    np.savetxt("in.csv", data, delimiter=",", header="=1+1,b", comments="")
    np.savetxt("swapped.csv", data[:, ::-1], delimiter=",", header="b,=1+1", comments="")
    flags = "--noise-var 1 --exact"
    command(f"denoise in.csv -o first.csv --band 0.1-0.3 --report {report} {flags}")
    assert command(f"denoise swapped.csv -o second.csv --prior-file {report} {flags}").status == 0
    for name in ("=1+1", "b"):
        np.testing.assert_allclose(read_column("second.csv", name), read_column("first.csv", name))
    assert not any(row["channel"].startswith("=") for row in read_rows("second.csv.gains.csv"))


def test_a_prior_file_is_linear_between_its_points_and_zero_outside(command):
    write_clip("in.wav")
    Path("prior.csv").write_text("Frequency_Hz;signal_energy\n2000;3,5\n1000;1,5\n")
    command("denoise in.wav -o out.wav --prior-file prior.csv --noise-var 1 --exact")
    frequencies = read_column("out.wav.gains.csv", "frequency_hz")
    expected = np.interp(frequencies, [1000, 2000], [1.5, 3.5], 0, 0)
    np.testing.assert_allclose(read_column("out.wav.gains.csv", "signal_energy"), expected)


def test_a_noise_recording_carries_over_in_hertz(command, rng):
    write_clip("in.wav")
    soundfile.write("fast.wav", rng.normal(0, 0.1, 96000), 48000)
    command("denoise in.wav -o out.wav --band 0-:1 --noise-file fast.wav")
    assert read_column("out.wav.gains.csv", "noise_energy").mean() == pytest.approx(
        0.01 / 3, rel=0.05
    )


@pytest.mark.parametrize(
    ("arguments", "status", "named"),
    [
        ("in.wav --band 300-9000", 1, "Nyquist"),
        ("in.wav --band 9k-", 1, "Nyquist"),
        ("in.wav --band 900-300", 2, "reversed"),
        ("in.wav --band 100.1-100.2", 1, "no bin"),
        ("in.wav --band 100.1-100.2 --exact", 1, "no bin"),
        ("in.wav --band 100-100", 1, "no bin"),
        ("in.wav --band 0-500 --band 400-900", 2, "overlap"),
        ("in.wav --band 300-900:-1", 2, "-1"),
        ("in.wav --band 300-900:nan", 2, "nan"),
        ("in.wav --band 300-900:inf", 2, "inf"),
        ("in.wav --band speech", 2, "speech"),
        ("in.wav --band 0-900:3dB --signal-power 1", 2, "plain number"),
        ("in.wav --noise-var -1", 2, "--noise-var"),
        ("in.wav --max-reduction -3", 2, "--max-reduction"),
        ("in.wav --noise-region 0.3-9", 1, "past the end"),
        ("in.wav --noise-region 0-0.0001", 1, "samples long"),
        ("in.wav --noise-var 1 --noise-region 0-0.1", 2, "--noise-region"),
        ("in.wav --band 0-900:3dB --prior adaptive", 2, "--prior"),
        ("in.wav --prior adaptive --exact", 2, "--exact"),
        ("in.wav --band 0-900 --prior stationary", 2, "--prior"),
        ("in.wav --noise-file slow.wav", 1, "8000 Hz, and does not cover this input's 16000 Hz"),
        ("in.wav --noise-profile slow.wav", 1, "--noise-file"),
        ("in.wav --prior-file negative.csv", 1, "-2"),
        ("in.wav --uncertainty", 2, "table"),
        ("in.wav --report r.xlsx", 2, ".xlsx"),
        ("in.wav --report r.csv --no-report", 2, "--no-report"),
        ("in.wav --residual out.wav", 2, "two outputs"),
        ("in.wav --residual in.wav -f", 1, "input"),
        ("in.wav --noise-file slow.wav --residual slow.wav -f", 1, "input"),
        ("in.wav --plot p.bmp", 2, ".png"),
        ("in.wav slow.wav", 2, "--out-dir"),
        ("in.wav --bnad 1-2", 2, "--bnad"),
        ("missing.wav", 1, "missing.wav"),
        ("empty.wav", 1, "empty"),
        ("junk.wav", 1, "junk.wav"),
        ("nan.wav", 1, "nan.wav"),
        ("nan.wav --band 0-900:1 --noise-var 1", 1, "nan.wav"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(command, rng, arguments, status, named):
    write_clip("in.wav")
    write_clip("slow.wav", rate=8000)
    Path("empty.wav").touch()
    Path("junk.wav").write_bytes(rng.bytes(999))
    Path("negative.csv").write_text("frequency_hz,signal_energy\n0,1\n100,-2\n")
    soundfile.write("nan.wav", [*np.zeros(200_000), np.nan], 16000, "FLOAT")
    before = files_in(".")
    ran = command(f"denoise -o out.wav {arguments}")
    assert (ran.status, ran.out, ran.err.count("\n")) == (status, "", 1)
    assert named in ran.err
    assert files_in(".") == before


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_an_input_is_never_overwritten(command, link):
    original = write_clip("in.wav").read_bytes()
    if link:
        link("in.wav", "other.wav")
    assert command("denoise in.wav -f -o", "other.wav" if link else "in.wav").status == 1
    assert Path("in.wav").read_bytes() == original


@pytest.mark.parametrize("existing", ["out.wav", "out.wav.gains.csv"])
def test_a_file_is_replaced_only_with_force(command, existing):
    write_clip("in.wav")
    Path(existing).write_text("mine")
    assert "--force" in command("denoise in.wav -o out.wav").err
    assert Path(existing).read_text() == "mine"
    assert command("denoise in.wav -o out.wav -f").status == 0
    assert Path(existing).stat().st_size > 1000


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("in/a.wav 'b c.wav'", "in/a.wav -o 'b c.wav'"),
        ("in/a.wav -o done", "in/a.wav --out-dir done"),
        ("in/a.wav -o new/", "in/a.wav --out-dir new/"),
        ("in -o new", "in --out-dir new"),
        ("in new", "in --out-dir new"),
        ("in", "in --out-dir cleaned"),
    ],
)
def test_a_misplaced_output_gets_the_command_that_was_meant(command, typed, meant):
    write_clip("in/a.wav")
    Path("done").mkdir()
    ran = command(f"denoise {typed}")
    assert (ran.status, ran.err.rpartition("run: bayesden ")[2]) == (2, f"denoise {meant}\n")
    assert command(f"denoise {meant}").status == 0
