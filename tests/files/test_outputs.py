import os
import stat

import pytest

from bayesden.errors import BayesdenError
from bayesden.files.outputs import Outputs, check_outputs, is_regular_target, remove_leftovers
from tests.files.audio_helpers import drained


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").write_bytes(b"precious")
    return tmp_path


def put(path, data=b"new", force=True):
    with Outputs(force) as outputs:
        outputs.open(path).write(data)


def test_existing_file_needs_force():
    check_outputs(["in"], [], force=True)
    with pytest.raises(BayesdenError, match="in: already exists; add --force"):
        check_outputs(["out", "in"], [], force=False)


@pytest.mark.parametrize("output", ["in", "./in", "soft", "hard"])
def test_an_input_is_never_an_output(output):
    os.symlink("in", "soft")
    os.link("in", "hard")
    with pytest.raises(BayesdenError, match="inputs are never overwritten"):
        check_outputs([output], ["in"], force=True)


@pytest.mark.parametrize("pair", [("out", "./out"), ("out", "soft"), ("-", "/dev/stdout")])
def test_outputs_must_differ(pair):
    os.symlink("out", "soft")
    with pytest.raises(BayesdenError, match="give each output its own name"):
        check_outputs(pair, ["in"], force=True)


@pytest.mark.parametrize(
    ("output", "message"),
    [(".", "is a folder"), ("new/", "is a folder"), ("no/out", "no does not"), ("x" * 300, "long")],
)
def test_impossible_places_are_refused(output, message):
    with pytest.raises(BayesdenError, match=message):
        check_outputs([output], [], force=True)


def test_pipes_and_devices_are_written_in_place_without_force():
    os.mkfifo("fifo")
    special = ["fifo", os.devnull, os.devnull, "-"]
    check_outputs(special, ["-"], force=False)
    assert not any(map(is_regular_target, [*special, "/dev/stdout", "/dev/fd/1"]))
    assert is_regular_target("in")
    assert is_regular_target("out")
    reading = os.open("fifo", os.O_RDONLY | os.O_NONBLOCK)
    put("fifo", force=False)
    assert os.read(reading, 9) == b"new"
    os.close(reading)
    received = bytearray()
    with drained(received) as name:
        put(name, force=False)
    assert received == b"new"


def test_files_appear_together_at_the_end(folder):
    with Outputs(force=False) as outputs:
        outputs.open("a").write(b"1")
        with outputs.open("b") as closed_early:
            closed_early.write(b"2")
        assert [name for name in os.listdir() if not name.startswith(".")] == ["in"]
    assert sorted(os.listdir()) == ["a", "b", "in"]
    assert (folder / "a").read_bytes() + (folder / "b").read_bytes() == b"12"


def test_interruption_leaves_nothing(folder):
    with pytest.raises(KeyboardInterrupt), Outputs(force=True) as outputs:
        outputs.open("in").write(b"half")
        outputs.open("report").write(b"half")
        raise KeyboardInterrupt
    assert os.listdir() == ["in"]
    assert (folder / "in").read_bytes() == b"precious"


def test_file_that_appeared_meanwhile_is_not_replaced(folder):
    with pytest.raises(BayesdenError, match="already exists"), Outputs(force=False) as outputs:
        outputs.open("out").write(b"mine")
        (folder / "out").write_bytes(b"theirs")
    assert (folder / "out").read_bytes() == b"theirs"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_full_disk_is_named_and_no_file_appears():
    with (
        pytest.raises(BayesdenError, match="/dev/full: cannot be written: No space left"),
        Outputs(force=False) as outputs,
    ):
        outputs.open("out").write(b"whole")
        outputs.open("/dev/full").write(b"report")
    assert os.listdir() == ["in"]


def test_closed_pipe_passes_through():
    reading, writing = os.pipe()
    os.close(reading)
    with pytest.raises(BrokenPipeError):
        put(f"/dev/fd/{writing}")
    os.close(writing)


def test_modes_follow_the_umask_or_the_replaced_file():
    old = os.umask(0o027)
    try:
        os.chmod("in", 0o604)
        put("in")
        put("out")
    finally:
        os.umask(old)
    assert [stat.S_IMODE(os.stat(name).st_mode) for name in ("in", "out")] == [0o604, 0o640]


def test_writes_through_a_link(folder):
    os.symlink("in", "soft")
    put("soft")
    assert os.path.islink("soft")
    assert (folder / "in").read_bytes() == b"new"


def test_longest_name(folder):
    name = "x" + "é" * 127
    put(name)
    assert (folder / name).read_bytes() == b"new"


def test_leftovers_of_only_the_given_targets_are_removed():
    killed = Outputs(force=False)
    for name in ("a.wav", "a.wav.gains.csv"):
        killed.open(name).close()
    remove_leftovers(["a.wav", "in", "missing/b.wav"])
    assert sorted(name[:16] for name in os.listdir()) == [".a.wav.gains.csv", "in"]
