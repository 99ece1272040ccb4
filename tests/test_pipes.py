"""The command as a process: in pipes with sox and ffmpeg, interrupted, and out of room."""

import io
import os
import resource
import select
import shlex
import signal
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from tests.files.audio_helpers import chunk, fmt, needs_ffmpeg, needs_sox, tones, wav

DENOISE = [sys.executable, "-m", "bayesden", "denoise", "-q"]
GIVEN = ["--band", "300-3400:0.1", "--noise-var", "0.01"]
RATE = 16000
ENDLESS_HEADER = wav(fmt(rate=RATE), chunk(b"data", b"", 0xFFFFFFFF))


def shell(line, folder, options=GIVEN):
    """Runs `line` in bash, with `denoise` standing for the command and its options."""
    script = f'denoise() {{ {shlex.join(DENOISE + options)} "$@"; }}; set -o pipefail; {line}'
    return subprocess.run(["bash", "-c", script], cwd=folder, capture_output=True, timeout=60)


def samples_of(file):
    return soundfile.read(file, dtype="int16")[0]


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    path = tmp_path_factory.mktemp("pipes") / "in.wav"
    noise = np.random.default_rng(1).normal(0, 0.05, (3 * RATE + 1, 2))
    soundfile.write(path, tones(len(noise), 2, RATE) + noise, RATE)
    return path


@pytest.fixture(scope="module")
def file_run(recording):
    shell("denoise in.wav -o clean.wav", recording.parent)
    return samples_of(recording.parent / "clean.wav")


@pytest.fixture
def folder(tmp_path, recording):
    (tmp_path / "in.wav").write_bytes(recording.read_bytes())
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        pytest.param(
            "sox -V1 --ignore-length in.wav -t wav - | denoise | ffmpeg -v error -i - out.wav",
            marks=[needs_sox, needs_ffmpeg],
        ),
        pytest.param(
            "ffmpeg -v error -i in.wav -f wav - | denoise | sox -V1 -t wav - out.wav",
            marks=[needs_sox, needs_ffmpeg],
        ),
        pytest.param(
            "ffmpeg -v error -i in.wav -f flac - | denoise --format flac | sox -t flac - out.wav",
            marks=[needs_sox, needs_ffmpeg],
        ),
        pytest.param(
            "cat in.wav | denoise --format rf64 | sox -V1 -t wav - out.wav", marks=needs_sox
        ),
        "denoise < in.wav > out.wav",
        "denoise in.wav >> out.wav",
        "denoise <(cat in.wav) -o /dev/stdout | cat > out.wav",
        "mkfifo a b; cat in.wav > a & cat b > out.wav & denoise a -o b && wait",
    ],
)
def test_samples_equal_the_file_runs(folder, file_run, line):
    done = shell(line, folder)
    assert (done.returncode, done.stderr) == (0, b"")
    assert np.array_equal(samples_of(folder / "out.wav"), file_run)


@pytest.mark.parametrize("options", [["--band", "300-3400"], ["--noise-region", "2-"]])
@pytest.mark.parametrize("source", ["in.wav", "in.flac"])
def test_a_second_pass_works_in_a_pipe(folder, source, options):
    soundfile.write(folder / "in.flac", samples_of(folder / "in.wav"), RATE)
    done = shell(f"denoise in.wav -o out.wav && cat {source} | denoise", folder, options)
    assert np.array_equal(samples_of(io.BytesIO(done.stdout)), samples_of(folder / "out.wav"))


def test_table_is_found_by_content(folder):
    rows = "".join(f"{row / RATE},{value:.4f}\n" for row, value in enumerate(tones(500, 1)[:, 0]))
    (folder / "in.csv").write_text("time,volts\n" + rows)
    done = shell("denoise in.csv -o out.csv && cat in.csv | denoise", folder)
    assert done.stdout == (folder / "out.csv").read_bytes()


@needs_ffmpeg
def test_the_ffmpeg_pipe_in_the_error_works(folder):
    soundfile.write(path := folder / "a take.flac", samples_of(folder / "in.wav"), RATE)
    path.write_bytes(path.read_bytes()[:50000] + bytes(100) + path.read_bytes()[50100:])
    refused = shell("denoise 'a take.flac' -o out.wav", folder)
    assert refused.returncode == 1
    advice = refused.stderr.decode().partition("decode it: ")[2]
    assert shell(advice.replace("bayesden denoise", "denoise"), folder).returncode == 0
    assert soundfile.info(folder / "clean.wav").frames >= 2.5 * RATE


def start(*arguments, folder):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*DENOISE, *GIVEN, *arguments], cwd=folder, bufsize=0, **pipes)


def test_output_starts_before_input_ends(tmp_path):
    with start(folder=tmp_path) as process:
        process.stdin.write(ENDLESS_HEADER)
        received = b""
        for _ in range(300):
            process.stdin.write(bytes(2 * RATE))
            if select.select([process.stdout], [], [], 0.02)[0]:
                received += process.stdout.read(1 << 20)
            if len(received) > RATE:
                break
        process.communicate()
    assert len(received) > RATE


@pytest.mark.parametrize("format", ["wav", "flac"])
def test_closed_pipe_ends_it_quietly(tmp_path, format):
    (tmp_path / "header").write_bytes(ENDLESS_HEADER)
    done = shell(f"cat header /dev/urandom | denoise --format {format} | head -c 100", tmp_path)
    assert (len(done.stdout), done.stderr) == (100, b"")


def interrupted(folder, data, *arguments, number=signal.SIGINT):
    """The recorder neither ends nor closes the pipe. Gives the status and the messages."""
    with start(*arguments, folder=folder) as process:
        process.stdin.write(data)
        process.send_signal(number)
        return process.wait(timeout=60), process.stderr.read().decode()


@pytest.fixture(scope="module")
def long_take():
    """More than a pipe holds, so that once it is sent the command is reading."""
    return np.random.default_rng(1).integers(-9000, 9000, 80 * RATE).astype("<i2")


@pytest.mark.parametrize(
    "options", ["", "--noise-region 70- --noise-var auto", "--raw s16le:16k:1"]
)
def test_ctrl_c_keeps_what_has_arrived(tmp_path, long_take, options):
    header = b"" if "--raw" in options else ENDLESS_HEADER
    status, told = interrupted(
        tmp_path, header + long_take.tobytes(), "-o", "out.flac", *options.split()
    )
    assert (status, soundfile.info(tmp_path / "out.flac").frames) == (130, len(long_take))
    assert "kept: 80 s" in told


def test_ctrl_c_inside_a_flac_frame_keeps_the_whole_ones(tmp_path, long_take):
    soundfile.write(data := io.BytesIO(), long_take, RATE, format="flac")
    assert interrupted(tmp_path, data.getvalue()[:-5000], "-o", "out.wav")[0] == 130
    assert soundfile.info(tmp_path / "out.wav").duration > 79


def test_termination_while_waiting_on_a_pipe_leaves_nothing(tmp_path, long_take):
    data = ENDLESS_HEADER + long_take.tobytes()
    assert interrupted(tmp_path, data, "-o", "out.wav", number=signal.SIGTERM) == (
        -signal.SIGTERM,
        "",
    )
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("output", ["out.wav", "out.flac"])
def test_failed_write_leaves_nothing(folder, output):
    done = subprocess.run(
        [*DENOISE, *GIVEN, "in.wav", "-o", output],
        cwd=folder,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert done.returncode == 1
    assert done.stderr.decode().endswith(f"{output}: cannot be written: File too large\n")
    assert os.listdir(folder) == ["in.wav"]


@pytest.mark.parametrize("line", ["denoise -f -o in.wav < in.wav", "denoise in.wav >> in.wav"])
def test_redirection_cannot_overwrite_the_input(folder, recording, line):
    assert b"never overwritten" in shell(line, folder).stderr
    assert (folder / "in.wav").read_bytes() == recording.read_bytes()
