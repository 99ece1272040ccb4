"""Output files that appear whole or not at all, and never in an input's place."""

import io
import os
import re
import stat
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, BinaryIO, Self, cast

from bayesden.errors import BayesdenError, UsageError

_STANDARD_DESCRIPTORS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}
_TEMPORARY_SUFFIX = ".bayesden-part"
_RANDOM_BYTES = 4
# Leaves room for the random part and the suffix within the usual limit of 255 bytes a name.
_STEM_BYTES = 200


def is_regular_target(path: str) -> bool:
    """False for standard output, pipes and devices, which are written in place."""
    if _descriptor(path) is not None:
        return False
    status = _status(path)
    return status is None or stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)


def check_outputs(outputs: Iterable[str], inputs: Iterable[str], force: bool) -> None:
    """Refuse, before any work, outputs that cannot be written or would destroy something."""
    read = {_stored_file(0 if path == "-" else path): path for path in inputs}
    read.pop(None, None)
    written: dict[Hashable, str] = {}
    existing = []
    for path in outputs:
        name = display_name(path)
        identity = _identity(path)
        if identity in read:
            source = "standard input" if read[identity] == "-" else read[identity]
            problem = "is also an input" if source == path else f"is the input {source}"
            raise BayesdenError(problem, "inputs are never overwritten, so name another file", name)
        if identity in written:
            other = written[identity]
            problem = "is named for two outputs" if other == name else f"is also the output {other}"
            raise UsageError(problem, "give each output its own name", name)
        if identity is not None:
            written[identity] = name
        if is_regular_target(path):
            _check_place(path)
            if os.path.exists(path):
                existing.append(path)
    if existing and not force:
        raise _already_exists(existing[0])


def remove_leftovers(targets: Iterable[str]) -> None:
    """Remove the temporary files that a killed run left for these targets."""
    stems = defaultdict(set)
    for path in targets:
        folder, name = os.path.split(os.path.realpath(path))
        stems[folder].add(_temporary_stem(name))
    ending = 2 * _RANDOM_BYTES + len(_TEMPORARY_SUFFIX)
    for folder, wanted in stems.items():
        with suppress(OSError):
            for name in os.listdir(folder):
                if name.endswith(_TEMPORARY_SUFFIX) and name[:-ending] in wanted:
                    os.unlink(os.path.join(folder, name))


@contextmanager
def writing(name: str) -> Iterator[None]:
    """Name the file and the cause when a write fails. A closed pipe is no failure."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise BayesdenError(f"cannot be written: {error.strerror or error}", file=name) from error


def temporary_copy(name: str, cleanup: ExitStack) -> tuple[BinaryIO, str]:
    """A nameless file to hold what passes through the pipe `name`, and what to call it."""
    import tempfile

    from bayesden.scratch import scratch_file

    with writing(f"a copy of {name}"):
        file = scratch_file(cleanup)
    return file, f"a copy of {name} in {tempfile.gettempdir()}"


class Outputs:
    """Files written under hidden names, and renamed into place together on a clean exit."""

    def __init__(self, force: bool) -> None:
        self._force = force
        self._files: list[tuple[BinaryIO, _Target]] = []
        self._renames: list[tuple[str, str, str]] = []

    def __enter__(self) -> Self:
        return self

    def open(self, path: str) -> BinaryIO:
        name = display_name(path)
        descriptor = _descriptor(path)
        with writing(name):
            if descriptor is not None:
                raw = _Target(name, descriptor, "w", closefd=False)
            elif is_regular_target(path):
                raw = self._open_temporary(path)
            else:
                raw = _Target(name, path, "w")
            buffered = io.BufferedRandom(raw) if raw.readable() else io.BufferedWriter(raw)
        file = cast(BinaryIO, buffered)
        self._files.append((file, raw))
        return file

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self._commit()
        finally:
            for temporary, _target, _path in self._renames:
                with suppress(OSError):
                    os.unlink(temporary)
            # Closing the raw file drops what is buffered; flushing could block on a pipe.
            for _file, raw in self._files:
                with suppress(OSError):
                    raw.close()

    def _open_temporary(self, path: str) -> "_Target":
        target = os.path.realpath(path)
        folder, name = os.path.split(target)
        hidden = _temporary_stem(name) + os.urandom(_RANDOM_BYTES).hex() + _TEMPORARY_SUFFIX
        temporary = os.path.join(folder, hidden)
        # Listed before it exists, so that no signal can fall between creating and listing it.
        self._renames.append((temporary, target, path))
        raw = _Target(path, temporary, "x+")
        if replaced := _status(target):
            with suppress(OSError):  # FAT and some network shares have no modes.
                os.chmod(temporary, stat.S_IMODE(replaced.st_mode))
        return raw

    def _commit(self) -> None:
        for file, raw in self._files:
            with writing(raw.label):
                file.close()
        for _temporary, target, path in self._renames:
            if not self._force and os.path.exists(target):
                raise _already_exists(path)
        # The first file opened comes last: where it exists, so do its companions.
        while self._renames:
            temporary, target, path = self._renames[-1]
            with writing(path):
                os.replace(temporary, target)
            self._renames.pop()


class _Target(io.FileIO):
    """A file whose write errors carry the name that the user gave."""

    def __init__(self, label: str, file: str | int, mode: str, closefd: bool = True) -> None:
        super().__init__(file, mode, closefd)
        self.label = label

    def write(self, data: Any) -> int:
        with writing(self.label):
            return super().write(data)

    def seekable(self) -> bool:
        """False for devices, and after the shell's `>>`, where every write lands at the end."""
        if os.name == "posix" and not self.readable():
            import fcntl

            if fcntl.fcntl(self, fcntl.F_GETFL) & os.O_APPEND:
                return False
        return stat.S_ISREG(os.fstat(self.fileno()).st_mode)


def _check_place(path: str) -> None:
    if not path:
        raise UsageError("an output's name is empty", "name a file, or - for standard output")
    if os.path.isdir(path) or path.endswith(os.sep):
        raise BayesdenError("is a folder", "name a file, or use --out-dir", path)
    folder = os.path.dirname(os.path.realpath(path) if os.path.islink(path) else path)
    if not os.path.isdir(folder or "."):
        raise BayesdenError(f"the folder {folder} does not exist", "create it first", path)
    with writing(path), suppress(FileNotFoundError):
        os.stat(path)  # Fails for a name that is too long, or a loop of links.


def _already_exists(path: str) -> BayesdenError:
    return BayesdenError("already exists", "add --force to replace it", path)


def _identity(path: str) -> Hashable:
    """Equal for all names of one destination. None for one that can be shared, as /dev/null."""
    descriptor = _descriptor(path)
    if descriptor is not None:
        return _stored_file(descriptor) or descriptor
    if status := _status(path):
        return None if stat.S_ISCHR(status.st_mode) else (status.st_dev, status.st_ino)
    return os.path.realpath(path)


def _stored_file(file: str | int) -> Hashable:
    """Terminals and sockets do not count: they are rightly read and written at once."""
    status = _status(file)
    if status and (stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode)):
        return status.st_dev, status.st_ino
    return None


def _status(file: str | int) -> os.stat_result | None:
    try:
        return os.stat(file)
    except OSError:
        return None


def _descriptor(path: str) -> int | None:
    numbered = re.fullmatch(r"/(?:dev|proc/self)/fd/(\d{1,9})", path)
    return int(numbered[1]) if numbered else _STANDARD_DESCRIPTORS.get(path)


def display_name(path: str) -> str:
    return "standard output" if path == "-" else path


def _temporary_stem(name: str) -> str:
    return f".{os.fsencode(name)[:_STEM_BYTES].decode(errors='ignore')}."
