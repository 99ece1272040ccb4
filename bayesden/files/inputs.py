"""Files and pipes as sources of bytes, told apart as audio or text by what they hold."""

import codecs
import io
import os
import re
import stat
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from bayesden.errors import BayesdenError, UsageError
from bayesden.files.outputs import temporary_copy, writing
from bayesden.files.table.formats import binary_table_format

# Tables are held in memory, with offsets of 32 bits into their text and one more line end.
MAX_TABLE_BYTES = 2**31 - 2

_HEAD_BYTES = 512
# The most that Linux grants any user. A large pipe lets both of its ends work in long runs.
_PIPE_BYTES = 1 << 20

_AUDIO_SIGNATURE = re.compile(
    rb"(RIFF|RIFX|RF64|BW64)....WAVE|fLaC[\0\x80]|OggS\0|ID3[\2-\4]", re.S
)
_CONTROL_BYTES = bytes(set(range(32)) - set(b"\t\n\v\f\r\x1a\x1b"))
# Noise has one control byte in ten. Text may have a stray one.
_BINARY_SHARE = 0.02


class Input:
    """An open file or pipe. `size` is None for a pipe, which can be read only once, in order."""

    def __init__(self, name: str, file: io.FileIO, cleanup: ExitStack) -> None:
        self.name = name
        self._file = file
        self._cleanup = cleanup
        self._lock = threading.Lock()
        self._start = 0
        self.size: int | None = None
        # What a pipe has given and may be asked for again, and where in the pipe that begins.
        self._held = bytearray()
        self._held_from = 0

        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode) and status.st_size:
            self._start = file.tell()
            self.size = status.st_size - self._start
        elif stat.S_ISFIFO(status.st_mode):
            widen_pipe(file)
        self.is_pipe = self.size is None
        self.head = self.read(0, _HEAD_BYTES)
        if not self.head:
            raise BayesdenError("is empty", file=name)

    @property
    def is_audio(self) -> bool:
        """Anything but text counts, so that an unknown format gets the advice meant for audio."""
        if binary_table_format(self.head):
            return False
        return bool(_AUDIO_SIGNATURE.match(self.head)) or not _is_text(self.head)

    def read(self, offset: int, count: int) -> bytes:
        """`count` bytes, or fewer at the end. A pipe keeps them until they are released."""
        with _reading(self.name):
            if self.size is None:
                start = offset - self._held_from
                while len(self._held) < start + count and self._receive():
                    pass
                return bytes(memoryview(self._held)[start : start + count])
            if offset >= self.size:
                return b""
            with self._lock:
                self._file.seek(self._start + offset)
                return self._file.read(min(count, self.size - offset))

    def available(self, offset: int) -> int:
        """How many bytes from `offset` on can be read without waiting."""
        end = self._held_from + len(self._held) if self.size is None else self.size
        return max(0, end - offset)

    def release(self, offset: int) -> None:
        """Promise not to read a pipe before `offset` again."""
        count = min(offset - self._held_from, len(self._held))
        if self.size is None and count > 0:
            del self._held[:count]
            self._held_from += count

    def read_all(self) -> bytes:
        check_table_size(self.size or 0, self.name)
        data = self.read(0, MAX_TABLE_BYTES + 1)
        check_table_size(len(data), self.name)
        self.release(len(data))
        return data

    def spool(self) -> None:
        """Turn a pipe, of which nothing is released yet, into a temporary file."""
        if self.size is not None:
            return
        copy, label = temporary_copy(self.name, self._cleanup)
        with writing(label):
            while data := self.read(copy.tell(), _PIPE_BYTES):
                copy.write(data)
                self.release(copy.tell())
            copy.flush()
        self.size = copy.tell()
        self._file = io.FileIO(copy.fileno(), closefd=False)

    def _receive(self) -> bool:
        data = os.read(self._file.fileno(), _PIPE_BYTES)
        self._held += data
        return bool(data)


@contextmanager
def open_input(path: str) -> Iterator[Input]:
    """Open a file or a named pipe, or standard input for "-"."""
    name = "standard input" if path == "-" else path
    with ExitStack() as cleanup:
        with _reading(name):
            file = cleanup.enter_context(io.FileIO(0 if path == "-" else path, closefd=path != "-"))
        if file.isatty():
            raise UsageError("is a terminal", "name an input file, or pipe one in", name)
        yield Input(name, file, cleanup)


def read_text_input(path: str, problem: str, remedy: str) -> tuple[bytes, str]:
    """All its bytes, and its name. Audio is refused with this `problem` and `remedy`."""
    with open_input(path) as source:
        if source.is_audio:
            raise BayesdenError(problem, remedy, source.name)
        return source.read_all(), source.name


def check_table_size(size: int, name: str = "") -> None:
    if size > MAX_TABLE_BYTES:
        problem = "is larger than the 2 GiB that a table may be"
        raise BayesdenError(problem, "split it into shorter tables", name)


def widen_pipe(file: BinaryIO) -> None:
    with suppress(ImportError, AttributeError, OSError):  # Only Linux can.
        import fcntl

        fcntl.fcntl(file, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise BayesdenError("no such file", "check the path", name) from None
    except IsADirectoryError:
        raise BayesdenError("is a folder", "name a file in it", name) from None
    except OSError as error:
        raise BayesdenError(f"cannot be read: {error.strerror}", file=name) from error


def _is_text(head: bytes) -> bool:
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return True
    # UTF-16 without its mark is mostly ASCII in every other byte, with zeros between.
    for letters, gaps in (head, b""), (head[::2], head[1::2]), (head[1::2], head[::2]):
        controls = len(letters) - len(letters.translate(None, _CONTROL_BYTES))
        if controls <= _BINARY_SHARE * len(letters) and 2 * gaps.count(0) >= len(gaps):
            return True
    return False
