import os
import stat

import pytest

from bayesden.errors import BayesdenError
from bayesden.files import outputs as outputs_module
from bayesden.files.outputs import (
    Outputs,
    check_outputs,
    existing_outputs,
    is_regular_target,
    remove_leftovers,
)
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


def test_only_a_dead_runs_leftovers_of_the_given_targets_are_removed(folder):
    dead, other = (folder / f".{name}.0123abcd.bayesden-part" for name in ("a.wav", "b.wav"))
    dead.touch()
    other.touch()
    with Outputs(force=False) as live:
        with live.open("a.wav") as closed_early:
            closed_early.write(b"whole")
        remove_leftovers(["a.wav", "in", "missing/b.wav"])
    assert sorted(os.listdir()) == [other.name, "a.wav", "in"]


@pytest.mark.parametrize("has_links", [True, False])
def test_a_name_taken_at_the_last_moment_is_not_replaced(folder, monkeypatch, has_links):
    link = os.link

    def link_too_late(source, target):
        if target == "late":
            (folder / target).write_bytes(b"theirs")
        if not has_links:
            raise PermissionError
        link(source, target)

    monkeypatch.setattr(os, "link", link_too_late)
    put("out", force=False)
    with pytest.raises(BayesdenError, match="already exists"):
        put("late", force=False)
    found = {path.name: path.read_bytes() for path in folder.iterdir()}
    assert found == {"in": b"precious", "out": b"new", "late": b"theirs"}


def test_only_a_replacement_waits_for_the_disk(folder, monkeypatch):
    synced = []
    monkeypatch.setattr(
        os,
        "fsync",
        lambda file: synced.append((os.fstat(file).st_size, (folder / "in").read_text())),
    )
    put("out")
    put("in")
    assert synced == [(3, "precious")]


def test_pipes_with_no_inode_are_not_taken_for_one_another(monkeypatch):
    on_windows = os.stat_result((stat.S_IFIFO, *[0] * 9))
    monkeypatch.setattr(outputs_module, "_status", lambda _: on_windows)
    assert existing_outputs(["-"], ["-"]) == []
