"""What only a real process shows: signals, a full disk, terminals and start-up."""

import os
import pty
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import bayesden
from tests.files.audio_helpers import needs_ffmpeg
from tests.material import PROCESS, files_in, wait_for, write_clip


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_job_leaves_no_file(tmp_path, number):
    data = write_clip(tmp_path / "in.wav", seconds=30).read_bytes()
    with subprocess.Popen(
        [*PROCESS, "denoise", "-o", tmp_path / "out.wav"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdin.write(data[:-1000])
        process.stdin.flush()
        wait_for(lambda: len(files_in(tmp_path)) > 1)
        process.send_signal(number)
        if number == signal.SIGINT:  # The first only ends the pipe, and waits for the recorder.
            time.sleep(0.2)
            process.send_signal(number)
        assert process.wait(60) == -number
        assert process.stderr.read() == b""
    assert files_in(tmp_path) == ["in.wav"]


@pytest.mark.parametrize(
    "name", ["out.wav", "out.flac", "out.csv", pytest.param("out.m4a", marks=needs_ffmpeg)]
)
def test_a_failed_write_keeps_the_old_file(tmp_path, name):
    write_clip(tmp_path / "in.wav", seconds=5)
    (tmp_path / name).write_text("old")
    ran = subprocess.run(
        [*PROCESS, "denoise", tmp_path / "in.wav", "-fo", tmp_path / name],
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
    )
    assert (ran.returncode, ran.stderr.count("\n")) == (1, 1)
    assert files_in(tmp_path) == ["in.wav", name]
    assert (tmp_path / name).read_text() == "old"


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    with subprocess.Popen([*PROCESS, *arguments], stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while part := os.read(ours, 4096):
                shown += part
    os.close(ours)
    return process.returncode, shown


def test_audio_is_never_written_to_a_terminal(tmp_path):
    status, shown = on_a_terminal("denoise", write_clip(tmp_path / "in.wav"))
    assert status == 2
    assert b"terminal" in shown
    assert b"RIFF" not in shown


@pytest.mark.parametrize("name", ["in.xlsx", "in.csv.gz"])
def test_a_binary_table_is_never_written_to_a_terminal(command, name):
    Path("in.csv").write_text("t,v\n" + "".join(f"{n},{n % 7}.5\n" for n in range(99)))
    assert command(f"denoise in.csv -o {name}").status == 0
    status, shown = on_a_terminal("denoise", name)
    assert (status, b"terminal" in shown) == (2, True)


def test_a_terminal_shows_progress(tmp_path):
    source = write_clip(tmp_path / "in.wav", seconds=60)
    status, shown = on_a_terminal("denoise", source, "-o", tmp_path / "out.wav")
    assert status == 0
    assert shown.count(b"%") > 1


def imported_by(*arguments):
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "bayesden", *arguments],
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0
    return {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}


def test_help_imports_no_numpy():
    assert "click" in (imported := imported_by("--help"))
    assert "numpy" not in imported


@pytest.mark.parametrize("flags", [[], ["--band", "300-3400"]])
def test_the_main_job_imports_nothing_heavy(tmp_path, flags):
    imported = imported_by(
        "denoise", write_clip(tmp_path / "a.wav"), "-o", tmp_path / "b.wav", *flags
    )
    assert "numpy" in imported
    assert not imported & {"scipy", "matplotlib", "distributed", "numpy.ma", "multiprocessing"}


def test_version(command):
    assert command("--version").out == f"bayesden {bayesden.__version__}\n"


def test_the_shell_completes_options():
    words = {"_BAYESDEN_COMPLETE": "bash_complete", "COMP_WORDS": "bayesden denoise --prior s"}
    ran = subprocess.run(PROCESS, env=os.environ | words | {"COMP_CWORD": "3"}, capture_output=True)
    assert ran.stdout.split() == [b"plain,stationary", b"plain,speech"]


def test_it_works_with_standard_error_closed(tmp_path):
    write_clip(tmp_path / "in.wav")
    line = [*PROCESS, "denoise", "in.wav", "-o", "out.wav", "--no-report"]
    subprocess.run(line, cwd=tmp_path, preexec_fn=lambda: os.close(2), check=True)
    assert files_in(tmp_path) == ["in.wav", "out.wav"]
