"""Saving settings and noise, and using them again."""

import hashlib
import os
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
import soundfile

import bayesden
from bayesden.files.profiles import read_profile
from bayesden.files.recipes import read_recipe
from bayesden.recipe import Recipe
from tests.material import ROOT, SAMPLES, read_column, write_clip

SAVED = ROOT / "tests/saved"


def toml(path):
    return tomllib.loads(Path(path).read_text())


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "--band 0-500:3dB --band 600.5-1.001k --noise-file noise.wav --max-reduction inf",
        "--reference noise.wav --noise-region 0-0.1 --exact --mean 0.01 --sample-format pcm24",
    ],
)
def test_a_recipe_gives_the_same_bytes_from_another_folder(command, monkeypatch, flags):
    write_clip("project/in.wav")
    write_clip("project/noise.wav", seed=5)
    monkeypatch.chdir("project")
    os.mkdir("recipes")
    assert (
        command(f"denoise in.wav -o first.wav --save-recipe recipes/r.toml -j 1 {flags}").status
        == 0
    )
    monkeypatch.chdir("..")
    os.rename("project", "moved")
    assert command("denoise moved/in.wav -o again.wav --recipe moved/recipes/r.toml -q") == (
        0,
        "",
        "",
    )
    assert Path("again.wav").read_bytes() == Path("moved/first.wav").read_bytes()

    saved = toml("moved/recipes/r.toml")
    assert saved.keys() == {"format_version", "made_with", *Recipe().settings()}
    for role, path in (("input", "moved/in.wav"), ("output", "again.wav")):
        assert (
            saved["made_with"][f"{role}_sha256"]
            == hashlib.sha256(Path(path).read_bytes()).hexdigest()
        )


def test_the_hash_of_standard_output_is_recorded(command):
    ran = command("denoise", SAMPLES / "ecg-noisy.csv", "--save-recipe r.toml")
    assert (
        toml("r.toml")["made_with"]["output_sha256"] == hashlib.sha256(ran.out.encode()).hexdigest()
    )


def test_it_says_when_the_version_or_a_side_file_has_changed(command):
    write_clip("in.wav")
    write_clip("noise.wav", seed=5)
    command("denoise in.wav -o a.wav --noise-file noise.wav --save-recipe r.toml")
    write_clip("noise.wav", seed=6)
    Path("r.toml").write_text(Path("r.toml").read_text().replace(bayesden.__version__, "0.0.1"))
    version, side = command("denoise in.wav -o b.wav --recipe r.toml -q").err.splitlines()
    assert "0.0.1" in version
    assert "noise.wav has changed" in side
    assert (
        "noise.wav" not in command("denoise in.wav -o c.wav --recipe r.toml --noise-var 1 -q").err
    )


@pytest.mark.parametrize(
    ("flags", "changed"),
    [
        ("--channels linked --no-exact", {"channels": "linked", "exact": False}),
        ("--prior stationary", {"prior": "stationary", "band": [], "signal_power": "auto"}),
        ("--band 5-900", {"band": ["5-900"], "signal_power": "auto"}),
        ("--signal-power 3", {"signal_power": 3}),
        ("--noise-var 0", {"noise_var": 0, "noise_region": []}),
        ("--hum off", {"hum": []}),
    ],
)
def test_a_flag_beats_the_recipe_even_at_its_default(command, flags, changed):
    write_clip("in.wav")
    Path("r.toml").write_text(
        'band = "0-800"\nsignal-power = 2\nnoise_region = ["0-0.2"]\n'
        'channels = "independent"\nexact = true\nhum = 50\n'
    )
    command(f"denoise in.wav -o out.wav --recipe r.toml --save-recipe used.toml {flags}")
    before = read_recipe("r.toml").recipe.settings()
    after = read_recipe("used.toml").recipe.settings()
    assert {name: after[name] for name in after if after[name] != before[name]} == changed


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("bnad = '1-2'", "bnad"),
        ("output = 'elsewhere.wav'", "output"),
        ("force = true", "force"),
        ("[made_with]\nband = '1-2'", "band"),
        ("format_version = 3\nnew_thing = 1", "upgrade"),
        ("exact = 'yes'", "true or false"),
        ("format = '../x'", "choose from"),
        ("noise_var = [1]", "not a number"),
        ("band = 300-3400", "TOML"),
    ],
)
def test_a_wrong_recipe_is_an_error(command, text, named):
    write_clip("in.wav")
    Path("r.toml").write_text(text)
    ran = command("denoise in.wav -o out.wav --recipe r.toml")
    assert ran.status != 0
    assert ran.err.startswith("bayesden: error: r.toml: ")
    assert named in ran.err


def test_any_text_survives_saving(command):
    name = 'a "b"\\ = 1\n[x].wav'
    write_clip("in.wav")
    shutil.copy("in.wav", name)
    command("denoise in.wav -o out.wav --save-recipe r.toml --reference", Path(name))
    assert toml("r.toml")["reference"] == name


def test_the_api_takes_a_recipe(rng):
    samples = rng.standard_normal(4000)
    by_recipe = bayesden.denoise(
        samples, 8000, recipe=SAMPLES / "recipes/telephone.toml", noise_var=0.1
    )
    by_keyword = bayesden.denoise(samples, 8000, band="300-3400", noise_var=0.1)
    assert np.array_equal(by_recipe.signal, by_keyword.signal)


def test_a_profile_maps_to_a_lower_rate_in_hertz(command, rng):
    spectrum = np.fft.rfft(rng.normal(0, 0.01, 480_000))
    spectrum[20_000:30_000] *= 10
    soundfile.write("room.wav", np.fft.irfft(spectrum), 48000, "FLOAT")
    assert command("inspect room.wav --noise-region 0- --save-profile room.json").status == 0
    write_clip("in.wav")
    command("denoise in.wav -o out.wav --noise-profile room.json")
    hertz, noise = (
        read_column("out.wav.gains.csv", name) for name in ("frequency_hz", "noise_energy")
    )
    assert noise[(hertz > 2100) & (hertz < 2900)].mean() == pytest.approx(0.01 / 3, rel=0.1)
    assert noise[hertz > 4000].mean() == pytest.approx(0.0001 / 3, rel=0.1)

    write_clip("fast.wav", rate=96000)
    refusal = command("denoise fast.wav -o no.wav --noise-profile room.json").err
    assert "48000" in refusal
    assert "96000" in refusal


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('"format_version": 1', '"format_version": 2', "upgrade"),
        ("0.0,", "-1.0,", "damaged"),
        ("0.0,", "NaN,", "damaged"),
        ("0.0,", "", "damaged"),
        ("}", "", "damaged"),
    ],
)
def test_a_wrong_profile_is_an_error(tmp_path, old, new, named):
    path = tmp_path / "p.json"
    path.write_text((SAVED / "profile-1.json").read_text().replace(old, new, 1))
    with pytest.raises(bayesden.BayesdenError, match=named):
        read_profile(str(path))


def test_format_1_keeps_opening(command):
    """The files in tests/saved were written by the release that brought their format."""
    recipe = read_recipe(str(SAVED / "recipe-1.toml")).recipe
    assert recipe == Recipe.of(
        {
            "band": ["0-15:0.5", "20-60"],
            "noise_profile": SAVED.resolve() / "profile-1.json",
            "max_reduction": 40,
            "exact": True,
            "columns": "x_g,y_g",
            "uncertainty": True,
        }
    )
    profile = read_profile(recipe.noise_profile)
    assert (profile.rate, profile.names) == (1000, ("x_g", "y_g"))
    assert profile.spectrum.energies.mean() == pytest.approx(0.25, rel=0.3)
    ran = command("denoise", SAMPLES / "vibration-noisy.csv", "--recipe", SAVED / "recipe-1.toml")
    assert ran.status == 0
    assert "x_g_sd" in ran.out


def test_format_2_keeps_opening(command):
    settings = {"hum": ["auto", "120"], "despike": True, "missing": [-1], "fill_gaps": True}
    assert read_recipe(str(SAVED / "recipe-2.toml")).recipe == Recipe.of(
        settings | {"prior": "adaptive"}
    )
    ran = command("denoise", SAMPLES / "ecg-noisy.csv", "--recipe", SAVED / "recipe-2.toml")
    assert ran.status == 0
