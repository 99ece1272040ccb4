"""A batch on a real Dask scheduler with two workers, all on loopback."""

import json
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.material import PROCESS, ROOT, files_in, wait_for, write_clip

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
        start("scheduler", "--port", "0", "--scheduler-file", contact)
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        worker = ["worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path]
        workers = [start(*worker) for _ in range(2)]

        from distributed import Client

        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


def test_the_batch_outlives_a_killed_worker(command, cluster):
    address, workers = cluster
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
