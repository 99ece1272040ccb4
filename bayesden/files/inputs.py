"""Files and pipes as sources of bytes, told apart as audio or text by what they hold."""

import io
import math
import os
import re
import select
import signal
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from bayesden.errors import BayesdenError, UsageError
from bayesden.files.outputs import temporary_copy, writing
from bayesden.files.table.formats import binary_table_format

# Tables are held in memory, with offsets of 32 bits into their text and one more line end.
MAX_TABLE_BYTES = 2**31 - 2

# Stands for the end of a pipe.
ENDLESS = 1 << 60

# Enough for a signature, and so little that a live pipe does not wait for it.
_HEAD_BYTES = 16
_TEXT_SAMPLE_BYTES = _SEARCH_BYTES = 4096
# The most that Linux grants any user. A large pipe lets both of its ends work in long runs.
_PIPE_BYTES = 1 << 20
# After Ctrl-C, a recorder has this long to send the last of its samples.
_GRACE_SECONDS = 0.5

# These may open with long stretches of text. The others are quick to tell, and common.
_AUDIO_SIGNATURE = re.compile(
    rb"(RIFF|RIFX|RF64|BW64)....(WAVE|AVI )|FORM....AIF[FC]|riff\.\x91|caff\0|\.snd\0|fLaC[\0\x80]"
    rb"|OggS\0|ID3[\x02-\x04]|\0\0\0.ftyp|\x1aE\xdf\xa3|#!AMR|NIST_1A",
    re.S,
)


class Input:
    """An open file or pipe. `size` is None for a pipe, which can be read only once, in order."""

    def __init__(self, name: str, file: io.FileIO, cleanup: ExitStack) -> None:
        self.name = name
        self.interrupted = False
        self._deadline = math.inf
        self._ended = False
        self._file = file
        # Whatever is opened to read it is closed with it.
        self.cleanup = cleanup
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

    @property
    def has_audio_signature(self) -> bool:
        return bool(_AUDIO_SIGNATURE.match(self.head))

    @property
    def is_audio(self) -> bool:
        """All that is neither text nor a binary table, for ffmpeg may know what it is."""
        if self.has_audio_signature or binary_table_format(self.head):
            return self.has_audio_signature
        from charset_normalizer import is_binary

        return is_binary(self.read(0, _TEXT_SAMPLE_BYTES), enable_fallback=True)

    @property
    def path(self) -> str | None:
        """A name under which another program finds the same bytes."""
        name = self._file.name
        is_plain = isinstance(name, str) and not (self.is_pipe or self._start)
        return os.path.realpath(name) if is_plain else None

    def read(self, offset: int, count: int) -> bytes:
        """`count` bytes, or fewer at the end. A pipe keeps them until they are released."""
        try:
            if self.size is None:
                start = offset - self._held_from
                while len(self._held) < start + count and self._receive():
                    pass
                return bytes(memoryview(self._held)[start : start + count])
            if offset >= self.size or count <= 0:
                return b""
            with self._lock:
                self._file.seek(self._start + offset)
                return self._file.read(min(count, self.size - offset))
        except OSError as error:
            raise _unreadable(error, self.name) from error

    def pieces(self, start: int = 0, end: int = ENDLESS) -> Iterator[bytes]:
        while data := self.read(start, min(_PIPE_BYTES, end - start)):
            yield data
            start += len(data)
            self.release(start)

    def find_all(self, pattern: re.Pattern[bytes], start: int, end: int) -> Iterator[int]:
        """Where matches of a few bytes begin. It reads little, since a search mostly ends soon."""
        for offset in range(start, end, _SEARCH_BYTES):
            data = self.read(offset, min(_SEARCH_BYTES + _HEAD_BYTES, end - offset))
            places = (match.start() for match in pattern.finditer(data))
            yield from (offset + place for place in places if place < _SEARCH_BYTES)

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
        # Ctrl-C may have come within a row.
        return data[: data.rfind(b"\n") + 1] if self.interrupted else data

    def spool(self) -> None:
        """Turn a pipe, of which nothing is released yet, into a temporary file."""
        if self.size is not None:
            return
        self._file = self._scratch(self.pieces())
        self.size = os.fstat(self._file.fileno()).st_size

    def copy_of(self, pieces: Iterable[bytes]) -> "Input":
        """A temporary file that stands in for this one."""
        return Input(self.name, self._scratch(pieces), self.cleanup)

    def end_at_interrupt(self) -> None:
        """Let the first Ctrl-C end a pipe, whose bytes cannot be had again, and not the job."""
        usual = signal.getsignal(signal.SIGINT)
        if (
            not (self.is_pipe and callable(usual))
            or threading.current_thread() is not threading.main_thread()
        ):
            return

        def end(*_: object) -> None:
            self.interrupted, self._deadline = True, time.monotonic() + _GRACE_SECONDS
            signal.signal(signal.SIGINT, usual)

        def restore() -> None:
            if signal.getsignal(signal.SIGINT) is end:
                signal.signal(signal.SIGINT, usual)

        signal.signal(signal.SIGINT, end)
        self.cleanup.callback(restore)

    def _scratch(self, pieces: Iterable[bytes]) -> io.FileIO:
        copy, label = temporary_copy(self.name, self.cleanup)
        with writing(label):
            copy.writelines(pieces)
            copy.seek(0)
        return io.FileIO(copy.fileno(), closefd=False)

    def _receive(self) -> bool:
        """Whatever has arrived. After the deadline, one last read empties the pipe."""
        while not self._ended:
            self._ended = time.monotonic() > self._deadline
            # Windows cannot wait on a pipe with a time limit. There, the recorder's exit ends it.
            if os.name != "posix" or select.select([self._file], [], [], _GRACE_SECONDS / 4)[0]:
                data = os.read(self._file.fileno(), _PIPE_BYTES)
                self._held += data
                self._ended |= not data
                return bool(data)
        return False


@contextmanager
def open_input(path: str) -> Iterator[Input]:
    """Open a file or a named pipe, or standard input for "-"."""
    name = "standard input" if path == "-" else path
    with ExitStack() as cleanup:
        try:
            file = cleanup.enter_context(io.FileIO(0 if path == "-" else path, closefd=path != "-"))
        except OSError as error:
            raise _unreadable(error, name) from error
        if file.isatty():
            raise UsageError("is a terminal", "name an input file, or pipe one in", name)
        source = Input(name, file, cleanup)
        if not source.head:
            raise BayesdenError("is empty", file=name)
        yield source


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


def _unreadable(error: OSError, name: str) -> BayesdenError:
    if isinstance(error, FileNotFoundError):
        return BayesdenError("no such file", "check the path", name)
    if isinstance(error, IsADirectoryError):
        return BayesdenError("is a folder", "name a file in it", name)
    return BayesdenError(f"cannot be read: {error.strerror}", file=name)
