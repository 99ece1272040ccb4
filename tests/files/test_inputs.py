import os

import pytest

from bayesden.errors import BayesdenError
from bayesden.files import inputs
from bayesden.files.formats import format_of
from bayesden.files.inputs import open_input
from tests.files.audio_helpers import chunk, fmt, piped, tones, wav, write

TABLE = "Zeit;Größe µV\r\n" + "0,5;1,25\r\n" * 100


def is_audio(data):
    with piped(data) as name, open_input(name) as source:
        return source.is_audio


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_text_is_not_audio(encoding):
    assert not is_audio(TABLE.encode(encoding))


@pytest.mark.parametrize(
    "text", [b"1", b"ID3,FORM\n1,2\n", b"RIFF,x\n1,2\n", b"a\0\n" + b"1\n" * 99]
)
def test_odd_text_is_not_audio(text):
    assert not is_audio(text)


@pytest.mark.parametrize(
    "format", ["wav", "flac", "aiff", "ogg", "opus", "mp3", "w64", "caf", "au"]
)
@pytest.mark.parametrize("level", [0, 1])
def test_audio_is_found_whatever_its_name(tmp_path, format, level):
    write(tmp_path / "misnamed.csv", level * tones(48000, 2), 48000, format)
    with open_input(str(tmp_path / "misnamed.csv")) as source:
        assert source.is_audio


def test_wav_full_of_text_and_binary_junk_are_audio(rng):
    assert is_audio(wav(chunk(b"iXML", b"<text/>" * 200), fmt()))
    assert is_audio(rng.bytes(1000))


def test_pipe_is_read_whole_after_its_kind_is_found():
    data = TABLE.encode() * 3000
    with piped(data) as name, open_input(name) as source:
        assert source.read_all() == data


def test_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_TABLE_BYTES", 1000)
    (tmp_path / "big.csv").write_text(TABLE)
    with piped(TABLE.encode()) as pipe:
        for name in (str(tmp_path / "big.csv"), pipe):
            with pytest.raises(BayesdenError, match="is larger than"), open_input(name) as source:
                source.read_all()


def test_name_need_not_be_utf8(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.flac")
    write(path, tones(10, 1))
    with open_input(str(path)) as source:
        assert source.is_audio


@pytest.mark.parametrize(
    ("name", "message"),
    [("missing", "no such file"), ("empty", "is empty"), ("", "is a folder"), ("loop", "be read")],
)
def test_each_fault_has_its_message(tmp_path, name, message):
    (tmp_path / "empty").touch()
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(BayesdenError, match=message) as caught, open_input(str(tmp_path / name)):
        pass
    assert caught.value.file == str(tmp_path / name)


def test_format_by_extension_in_any_case():
    names = ["a.WAV", "a.b.Aif", "a.tsv", "a.m4a", "wav", "-"]
    assert [format_of(name) for name in names] == ["wav", "aiff", "csv", "m4a", None, None]
