"""`inspect`, `compare` and pictures."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soundfile

from bayesden import denoise
from bayesden.dsp.moments import Moments
from bayesden.dsp.stream import Stream
from bayesden.jobs.inspect import _measure
from bayesden.kind import sampled
from bayesden.recipe import Recipe
from tests.material import SAMPLES, draw, files_in, in_band, snr_db, tone, write_clip
from tests.repair.material import clipped, hum, music, with_clicks


def as_json(ran):
    assert ran.status == 0
    return json.loads(ran.out, parse_constant=pytest.fail)


def test_inspect_finds_the_levels_and_the_noise(command, rng):
    length = 160_000
    energies = 0.01 * (in_band(length, 16000, 500, 900) | in_band(length, 16000, 3000, 3500))
    samples = draw(rng, energies, length) * (np.arange(length) % 16000 < 8000)
    samples += rng.normal(0.1, 0.01, length)
    soundfile.write("in.wav", samples, 16000, "DOUBLE")
    found = as_json(command("inspect in.wav --json"))
    (channel,) = found["channels"]
    assert (found["sample_rate"], found["frames"], found["hum_hz"]) == (16000, length, None)
    measured = [channel[name] for name in ("peak", "rms", "offset")]
    np.testing.assert_allclose(measured, [np.abs(samples).max(), samples.std(), samples.mean()])
    assert channel["noise_variance"] == pytest.approx(1e-4, rel=0.25)
    assert found["faults"] == []


@pytest.mark.parametrize(
    ("rate", "settings"), [(8000, {}), (8000, {"noise_region": "0-0.4"}), (500, {})]
)
def test_a_pipe_is_read_once_and_has_the_denoisers_noise(rng, rate, settings):
    time = np.arange(21 * rate) / rate
    bursts = np.sin(2 * np.pi * 0.13 * rate * time) * (time % 1 > 0.5)
    samples = bursts + 0.05 * np.sin(2 * np.pi * 60 * time) + rng.normal(0, 0.02, len(time))
    blocks = [iter(np.array_split(samples[None], 50, axis=1))]
    pipe = Stream(rate, 1, None, samples.dtype, blocks.pop, replayable=False)
    frames, channels, found = _measure(sampled(pipe), Recipe.of(settings), None)
    assert (frames, round(found.faults[0].tones[0])) == (len(samples), 60)
    wanted = denoise(samples, rate, **settings).report.noise_variance[0]
    assert channels[0].noise_variance == pytest.approx(wanted, rel=0.15)


@pytest.mark.parametrize("offset", [0, 1, 1e9])
def test_moments_hold_beside_an_offset_and_gaps(rng, offset):
    samples = rng.standard_normal((2, 100_000)) + offset
    samples[0, ::7] = samples[1, :40_000] = np.nan
    moments = Moments(2)
    for block in np.split(samples, [5, 70_000], axis=1):
        moments.add(block)
    np.testing.assert_allclose(moments.mean, np.nanmean(samples, axis=1), 1e-12)
    np.testing.assert_allclose(moments.variance, np.nanvar(samples, axis=1), 1e-7)


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_a_name_with_a_line_break_can_be_pasted_too(command):
    name = "it's\n1\\ $HOME.wav"
    write_clip(name)
    line = command("inspect", Path(name)).out.split("To clean it:\n")[1].splitlines()[0]
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {line}"], text=True)
    assert words.split("\0")[2] == name


def faults_in(command, name):
    found = as_json(command("inspect --json", Path(name)))
    return [fault["name"] for fault in found["faults"]], found["command"]


@pytest.mark.parametrize("name", ["voice", "melody", "vibration"])
@pytest.mark.parametrize("kind", ["clean", "noisy"])
def test_noise_alone_is_no_fault(command, name, kind):
    assert faults_in(command, next(SAMPLES.glob(f"{name}-{kind}.*")))[0] == []


@pytest.mark.parametrize("seconds", [6, 40])
def test_one_command_mends_every_fault_of_a_transfer(command, rng, seconds):
    rate, length = 16000, 16000 * seconds
    clean = music(rng, rate, seconds)
    rumble = draw(rng, in_band(length, rate, 5, 45), length)
    steady = rumble / rumble.std() + hum(length, rate, 60) + hum(length, rate, 1530, 1, [1])
    damaged = clipped(with_clicks(rng, clean + 0.3 * clean.std() * steady, rate), 0.01)
    soundfile.write("in.wav", damaged, rate, "FLOAT")
    names, line = faults_in(command, "in.wav")
    assert names == ["clipping", "clicks", "hum", "whine", "rumble"]
    assert ("excerpts" in command("inspect in.wav").out) == (seconds > 30)
    if seconds < 30:
        assert command("inspect in.wav --plot p.svg").status == 0
        assert all(Path("p.svg").read_text().count(name) > 1 for name in names)
        assert command(line.removeprefix("bayesden")).status == 0
        assert faults_in(command, "in-denoised.wav")[0] == []
        after = snr_db(clean, soundfile.read("in-denoised.wav")[0])
        assert after > snr_db(clean, damaged) + 10


def test_a_loggers_spikes_and_gaps_are_found(command, rng):
    values = tone(0.01, 1, 2000) + rng.normal(0, 0.05, 2000)
    values[[300, 900]] += 5
    cells = ["" if at in (50, 51, 700) else f"{value:.4f}" for at, value in enumerate(values)]
    Path("in.csv").write_text("time,v\n" + "".join(f"{t},{v}\n" for t, v in enumerate(cells)))
    names, line = faults_in(command, "in.csv")
    assert names == ["spikes", "gaps"]
    assert command("inspect in.csv --plot p.png").status == 0
    assert command(line.removeprefix("bayesden")).status == 0
    assert faults_in(command, "in-denoised.csv")[0] == []


@pytest.mark.parametrize(
    ("sample", "flags"), [("voice-noisy.wav", ""), ("ecg-noisy.csv", "--columns 2")]
)
def test_the_suggested_command_can_be_pasted_and_helps(command, sample, flags):
    name = "-it's $(here) " + sample
    shutil.copy(SAMPLES / sample, name)
    words = shlex.split(command(f"inspect {flags} --", Path(name)).out.splitlines()[-1])
    assert ("--hum" in words) == ("ecg" in sample)
    assert command(shlex.join(words[1:])).status == 0
    clean = SAMPLES / sample.replace("noisy", "clean")
    before, after = (
        as_json(command("compare --json --", clean, other))["snr_db"]
        for other in (SAMPLES / sample, Path(words[4]))
    )
    assert after > before + 2


@pytest.mark.parametrize("lag", [0, 37, -500])
def test_compare_gives_the_defined_scores_and_the_lag(command, rng, lag):
    clean = rng.normal(0, 0.1, (100_000, 2))
    clean -= clean.mean(axis=0)
    other = 0.5 * clean + rng.normal(0, 0.01, clean.shape)
    soundfile.write("clean.wav", clean, 8000, "DOUBLE")
    soundfile.write("other.wav", np.roll(other, lag, axis=0), 8000, "DOUBLE")
    found = as_json(command("compare clean.wav other.wav --json"))
    assert (found["lag_samples"], found["identical"]) == (lag, False)
    target = clean * np.sum(clean * other) / np.sum(clean**2)
    wanted = [snr_db(clean, other), snr_db(target, other), 20 * np.log10(other.std() / clean.std())]
    np.testing.assert_allclose(list(found["aligned"].values()), wanted, atol=0.02)
    assert (found["snr_db"] < 0) == bool(lag)


def test_a_tone_in_noise_has_no_lag_by_chance(command, rng):
    soundfile.write("clean.wav", tone(440, 8000, 8000, 0.1), 8000)
    soundfile.write("other.wav", tone(440, 8000, 8000, 0.1) + rng.normal(0, 0.2, 8000), 8000)
    assert "lag: 0 samples" in command("compare clean.wav other.wav").out


def test_a_file_is_identical_to_itself(command):
    write_clip("a.wav")
    found = as_json(command("compare a.wav a.wav --json"))
    assert (found["identical"], found["snr_db"], found["level_change_db"]) == (True, None, 0)


def test_compare_names_what_does_not_match(command):
    write_clip("a.wav")
    for unlike, status, named in (
        ({"rate": 8000}, 1, "8000 Hz"),
        ({"channels": 2}, 1, "2 channel"),
        ({"seconds": 1}, 0, "lengths differ"),
    ):
        ran = command("compare a.wav", write_clip("b.wav", **unlike))
        assert ran.status == status
        assert named in ran.err


@pytest.mark.parametrize("line", ["denoise -o out.csv", "inspect"])
def test_names_in_a_picture_stay_text(command, rng, line):
    np.savetxt(
        "in.csv", rng.standard_normal((99, 2)), delimiter=",", header=r"$\x$,<b>&", comments=""
    )
    assert command(f"{line} in.csv --plot p.svg").status == 0
    picture = Path("p.svg").read_text()
    assert r"$\x$" in picture
    assert "&lt;b&gt;&amp;" in picture


@pytest.mark.parametrize("samples", [np.zeros(3), tone(300, 8000, 9000, 0.5)])
def test_a_picture_of_audio(command, samples):
    soundfile.write("in.wav", samples, 8000)
    assert command("denoise in.wav -o out.wav --plot p.png -q") == (0, "", "")
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_a_missing_extra_is_reported_before_any_work(command, monkeypatch):
    monkeypatch.setattr("bayesden.reports.figure.find_spec", lambda name: None)
    write_clip("in.wav")
    assert "[plot]" in command("denoise in.wav -o out.wav --plot p.png").err
    assert files_in(".") == ["in.wav"]
