"""A batch on a real Dask scheduler with two workers, all on loopback."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from bayesden.jobs import executors
from tests.material import PROCESS, ROOT, files_in, read_rows, wait_for, write_clip

pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    with ExitStack() as running:

        def start(*arguments):
            line = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                "--host",
                "127.0.0.1",
                "--no-dashboard",
            ]
            line += ["--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen(line, cwd=ROOT, stderr=subprocess.DEVNULL)
            running.enter_context(process)
            running.callback(process.kill)
            return process

        contact = tmp_path / "scheduler.json"
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", contact)
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        worker = ["worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path]
        workers = [start(*worker) for _ in range(2)]

        from distributed import Client

        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, scheduler, workers


def test_a_batch_outlives_a_worker_and_ends_with_its_scheduler(command, cluster, monkeypatch):
    address, scheduler, workers = cluster
    for seed in range(60):
        write_clip(f"in/{seed:02}.wav", seed, seconds=6)
    line = [*PROCESS, "denoise", "in", "--out-dir", "out", "-q", "--scheduler", address]
    with subprocess.Popen(line, stderr=subprocess.PIPE) as process:
        wait_for(lambda: any(Path("out").glob("*.wav")))
        workers[0].kill()
        assert len(list(Path("out").glob("*.wav"))) < 60
        assert (process.communicate(timeout=120)[1], process.returncode) == (b"", 0)

    command("denoise in --out-dir local")
    assert files_in("out") == files_in("local")
    for name in files_in("out"):
        assert Path("out", name).read_bytes() == Path("local", name).read_bytes()

    monkeypatch.setattr(executors, "__version__", "9.9")
    ran = command(f"denoise in --out-dir other --scheduler {address}")
    assert (ran.status, files_in("other")) == (1, [])
    assert "install 9.9 on every machine" in ran.err

    line += ["--out-dir", "cut", "--summary", "cut.csv"]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: len(list(Path("cut").glob("*.wav"))) > 20)
        scheduler.kill()
        error = process.communicate(timeout=60)[1]
    assert (process.returncode, error.count("\n")) == (1, 1), error
    assert "no longer answers" in error
    assert {row["status"] for row in read_rows("cut.csv")} == {"ok", "failed"}
