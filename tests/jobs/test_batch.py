"""Files and folders into `--out-dir`."""

import csv
import json
import math
import os
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from bayesden.jobs import batch, cores, executors
from tests.material import PROCESS, SAMPLES, files_in, read_rows, wait_for, write_clip


@pytest.fixture
def folder(tmp_path):
    write_clip(tmp_path / "in/a.wav", seed=1)
    write_clip(tmp_path / "in/deep/B.FLAC", seed=2, rate=44100, channels=2)
    write_clip(tmp_path / "in/deep/c.ogg", seed=3)
    (tmp_path / "in/=ecg.csv").write_bytes((SAMPLES / "ecg-noisy.csv").read_bytes())
    for unwanted in ("notes.txt", ".hidden.wav", ".git/x.wav", "a.wav.gains.csv"):
        (tmp_path / "in" / unwanted).parent.mkdir(exist_ok=True)
        (tmp_path / "in" / unwanted).write_text("not a signal")
    return {
        "=ecg.csv": "=ecg.csv",
        "a.wav": "a.wav",
        "deep/B.FLAC": "deep/B.FLAC",
        "deep/c.ogg": "deep/c.wav",
    }


@pytest.mark.parametrize("flags", ["", "--band 20-100 --noise-region 0-0.2"])
def test_each_output_equals_its_solo_run(command, folder, flags):
    ran = command(f"denoise in --out-dir out -j 2 {flags}")
    assert ran.status == 0
    assert "lossy" in ran.err
    names = [name + ending for name in folder.values() for ending in ("", ".gains.csv")]
    assert files_in("out") == sorted(names)
    for source, name in folder.items():
        solo = "solo" + Path(name).suffix
        command(f"denoise in/{source} -f -o {solo} {flags}")
        for ending in ("", ".gains.csv"):
            assert Path(solo + ending).read_bytes() == Path(f"out/{name}{ending}").read_bytes()


def test_an_output_folder_among_the_inputs_is_not_walked(command, folder):
    for _ in range(2):
        assert command("denoise in --out-dir in/out --no-report -f").status == 0
    assert files_in("in/out") == sorted(folder.values())


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ("in other/a.wav --out-dir out", "both become"),
        ("in --out-dir in -f", "input"),
        ("in --out-dir out --summary out/a.wav.gains.csv", "two outputs"),
        ("in --out-dir out --residual r.wav", "one file"),
        ("in --out-dir taken", "--skip-existing"),
        ("empty --out-dir out", "no audio"),
    ],
)
def test_clashes_are_found_before_any_work(command, folder, arguments, named):
    write_clip("other/a.wav")
    write_clip("taken/deep/c.wav")
    os.mkdir("empty")
    before = files_in(".")
    ran = command(f"denoise {arguments}")
    assert ran.status != 0
    assert named in ran.err
    assert files_in(".") == before


def test_a_dry_run_lists_and_writes_nothing(command, folder):
    ran = command("denoise in --out-dir out --dry-run --summary s.csv")
    assert ran.out.splitlines() == [f"in/{source} -> out/{name}" for source, name in folder.items()]
    assert os.listdir() == ["in"]


@pytest.mark.parametrize("summary", ["s.csv", "out/s.json"])
def test_a_bad_file_stops_only_itself(command, folder, summary):
    Path("in/bad.wav").write_bytes(b"RIFF\0\0\0\0WAVEjunk")
    ran = command(f"denoise in missing.wav --out-dir out --no-report --summary {summary}")
    assert ran.status == 1
    assert ["bad.wav" in line or "missing" in line for line in ran.err.splitlines()[-2:]] == [
        True
    ] * 2
    assert set(files_in("out")) - {"s.json"} == set(folder.values())
    rows = read_rows(summary) if summary == "s.csv" else json.loads(Path(summary).read_text())
    assert [row["status"] for row in rows] == [*["ok", "ok", "failed"] * 2, "left out"]
    assert rows[-1]["input"] == "in/notes.txt"
    assert abs(10 * math.log10(float(rows[1]["noise_variance"]) / 0.02**2)) < 2
    assert float(rows[1]["snr_after_db"]) > float(rows[1]["snr_before_db"])
    assert int(rows[1]["clipped_samples"]) == 0


def test_a_batch_counts_what_it_leaves_out_and_notes_what_it_changes(command):
    write_clip("in/a.wav")
    assert command("denoise in/a.wav -o in/b.mp3").status == 0
    Path("in/list.csv").write_text("file,age\n" + "".join(f"{n}.wav,{n % 7}\n" for n in range(64)))
    Path("in/notes.txt").write_text("mine")
    ran = command("denoise in --out-dir out --summary s.csv")
    assert "2 done, 0 skipped, 0 failed, 2 left out" in ran.err
    assert "written as 16-bit PCM" in read_rows("s.csv")[1]["notes"]


def test_resuming_does_only_what_is_missing(command, folder):
    command("denoise in --out-dir out")
    wanted = Path("out/a.wav").read_bytes()
    os.remove("out/a.wav")
    Path("out/deep/c.wav").write_text("kept")
    ran = command("denoise in --out-dir out --skip-existing")
    assert ran.status == 0
    assert "1 done, 3 skipped" in ran.err
    assert (Path("out/a.wav").read_bytes(), Path("out/deep/c.wav").read_text()) == (wanted, "kept")


@pytest.mark.parametrize("summary", ["s.csv", "s.json"])
def test_a_resumed_summary_keeps_the_earlier_figures(command, summary):
    line = f"denoise . --out-dir out --skip-existing --summary {summary} --save-recipe r.toml"
    runs = []
    for seed, name in enumerate(["=a.wav", "b.wav", "c.wav"]):
        write_clip(name, seed)
        write_clip("z.wav")
        assert command(line).status == 0
        rows = read_rows(summary) if summary == "s.csv" else json.loads(Path(summary).read_text())
        runs.append([row for row in rows if row["status"] != "left out"])
    assert [row["status"] for row in runs[2]] == ["skipped", "skipped", "ok", "skipped"]
    assert runs[2][0] == runs[0][0] | {"status": "skipped"}


@pytest.mark.parametrize("out_dir", ["latest/../takes", "disk/new/../takes"])
@pytest.mark.parametrize("flags", ["", "-f"])
def test_no_path_to_the_inputs_folder_replaces_it(command, out_dir, flags):
    before = write_clip("disk/takes/a.wav").read_bytes()
    os.mkdir("disk/old")
    os.symlink("disk/old", "latest")
    assert "is the input" in command(f"denoise disk/takes/a.wav --out-dir {out_dir} {flags}").err
    assert Path("disk/takes/a.wav").read_bytes() == before


@pytest.mark.skipif(sys.platform != "linux", reason="only forked workers inherit the fault")
@pytest.mark.parametrize("flags", ["", "--skip-existing"])
def test_a_file_that_appears_during_a_batch_stays(command, monkeypatch, flags):
    write_clip("in/a.wav")
    write_clip("in/b.wav")
    os.mkdir("out")
    attempt = batch.attempt
    monkeypatch.setattr(
        batch, "attempt", lambda job: Path("out/b.wav").write_text("mine") and attempt(job)
    )
    assert command(f"denoise in --out-dir out {flags}").status == 1
    assert files_in("out") == ["a.wav", "a.wav.gains.csv", "b.wav"]
    assert Path("out/b.wav").read_text() == "mine"


@pytest.mark.parametrize(
    ("heading", "row", "status"),
    [
        ("file,age", lambda n, age: f"clips/{n // 2}.wav,{age}", "left out"),
        ("time,take,age", lambda n, age: f"{n},p225_{n}x,{age}", "left out"),
        ("id,sex,age", lambda n, age: f"{n},{'mf'[age % 2]},{age}", "left out"),
        ("start,end,who", lambda n, age: f"{9 * n + age / 11},{9 * n + age / 8},A", "left out"),
        ("site,level", lambda n, age: f"hall,{(n - 30) ** 2 + age / 7}", "ok"),
        ("time,level", lambda n, age: f"{n},{age / 7}", "ok"),
    ],
)
def test_a_folders_list_of_records_is_left_out(command, rng, heading, row, status):
    write_clip("in/0.wav")
    rows = [row(n, age) for n, age in enumerate(rng.integers(18, 70, 64))]
    Path("in/table.csv").write_text("\n".join([heading, *rows]))
    ran = command("denoise in --out-dir out --summary s.csv -q")
    assert (ran.status, read_rows("s.csv")[1]["status"]) == (0, status)
    assert (
        Path("out/table.csv").exists() == ("table.csv: left out" not in ran.err) == (status == "ok")
    )
    assert command("denoise in/table.csv --out-dir named").status == 0
    assert Path("named/table.csv").exists()


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "max 100000\n"}, 8),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 8),
    ],
)
@pytest.mark.skipif(sys.platform != "linux", reason="control groups are Linux's")
def test_a_containers_quota_limits_the_cores(tmp_path, monkeypatch, files, wanted):
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cores, "_CGROUP", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8))
    assert cores.usable_cores() == wanted


def test_windows_gets_no_more_workers_than_it_allows(monkeypatch):
    monkeypatch.setattr(executors, "sys", SimpleNamespace(platform="win32"))
    with executors.local_pool(128) as pool:
        assert pool.workers == 61


def test_resuming_replaces_no_file_that_the_user_named(command, folder):
    Path("s.csv").write_text("mine")
    assert command("denoise in --out-dir out --skip-existing --summary s.csv").status == 1
    assert Path("s.csv").read_text() == "mine"


@pytest.mark.skipif(sys.platform != "linux", reason="only forked workers inherit the fault")
def test_a_file_that_kills_its_worker_loses_only_itself(command, monkeypatch):
    names = [f"{index:02}.wav" for index in range(30)]
    for seed, name in enumerate(names):
        write_clip(f"in/{name}", seed, seconds=0.1)
    attempt = batch.attempt
    monkeypatch.setattr(
        batch, "attempt", lambda job: os._exit(9) if "07" in job.input else attempt(job)
    )
    ran = command("denoise in --out-dir out --no-report -q -j 2")
    assert (ran.status, ran.err.count("\n")) == (1, 1)
    assert "07.wav: its worker died" in ran.err
    assert files_in("out") == [name for name in names if name != "07.wav"]


@pytest.mark.usefixtures("command")
def test_a_stopped_batch_writes_its_summary():
    write_clip("in/a.wav")
    os.mkfifo("in/b.wav")
    line = [*PROCESS, "denoise", "in", "--out-dir", "out", "--summary", "all.csv", "-j2"]
    with subprocess.Popen(line, stderr=subprocess.PIPE) as process:
        assert process.stderr.readline().startswith(b"in/a.wav")
        process.terminate()
    with open("all.csv") as file:
        assert [row["status"] for row in csv.DictReader(file)] == ["ok", "failed"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_batch_leaves_no_worker_and_resumes(command, number):
    write_clip("in/a.wav")
    # Nobody writes to this pipe, so the batch is still running when it is stopped.
    os.mkfifo("in/b.wav")
    line = [*PROCESS, "denoise", "in", "--out-dir", "out", "--no-report", "-j2"]
    with subprocess.Popen(line, stderr=subprocess.PIPE) as process:
        wait_for(Path("out/a.wav").exists)
        process.send_signal(number)
        # The pipe ends only when every worker has gone too.
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    os.remove("in/b.wav")
    write_clip("in/b.wav")
    assert command("denoise in --out-dir out --no-report --skip-existing").status == 0
    assert files_in("out") == ["a.wav", "b.wav"]
