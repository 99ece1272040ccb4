"""Output files that appear whole or not at all, and never in an input's place."""

import io
import os
import re
import stat
import sys
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any, BinaryIO, Self, cast

from bayesden.errors import BayesdenError, UsageError

if sys.platform != "win32":
    import fcntl

_STANDARD_DESCRIPTORS = {"-": 1, "/dev/stdout": 1, "/dev/stderr": 2}
_NUMBERED_DESCRIPTOR = re.compile(r"/(?:dev|proc/self)/fd/(\d{1,9})")
_PART_SUFFIX = ".bayesden-part"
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
    if (existing := existing_outputs(outputs, inputs)) and not force:
        raise already_exists(existing[0])


def existing_outputs(
    outputs: Iterable[str], inputs: Iterable[str], makes_folders: bool = False
) -> list[str]:
    """Those that are files already. Refuses any that is an input, another output or unwritable."""
    read = {_identity(_status(0 if path == "-" else path)): path for path in inputs}
    read.pop(None, None)
    written: dict[Hashable, str] = {}
    existing = []
    real_folder = cache(os.path.realpath)
    for path in outputs:
        name, identity = display_name(path), _descriptor(path)
        if identity is not None:
            place: Hashable = _identity(_status(identity)) or identity
        else:
            # Through the real folder, `new/../in.wav` is known as the input before `new` is made.
            real = os.path.join(real_folder(os.path.dirname(path)), os.path.basename(path))
            real = os.path.realpath(real) if os.path.islink(real) else real
            status = _status(path) or _checked_status(path, real, makes_folders)
            place = _identity(status) if status else real
            existing += [path] if status and stat.S_ISREG(status.st_mode) else []
            if path.endswith(os.sep) or (status and stat.S_ISDIR(status.st_mode)):
                raise BayesdenError("is a folder", "name a file, or use --out-dir", path)
        if place in read:
            source = "standard input" if read[place] == "-" else read[place]
            problem = "is also an input" if source == path else f"is the input {source}"
            raise BayesdenError(problem, "inputs are never overwritten, so name another file", name)
        if place in written:
            other = written[place]
            problem = "is named for two outputs" if other == name else f"is also the output {other}"
            raise UsageError(problem, "give each output its own name", name)
        if place is not None:
            written[place] = name
    return existing


def already_exists(path: str, or_else: str = "") -> BayesdenError:
    return BayesdenError("already exists", f"add --force to replace it{or_else}", path)


def remove_leftovers(targets: Iterable[str]) -> None:
    """Remove the part files that a killed process left for these targets. Live ones are locked."""
    stems = defaultdict(set)
    for folder, name in map(os.path.split, map(_followed, targets)):
        stems[folder].add(_part_stem(name))
    ending = 2 * _RANDOM_BYTES + len(_PART_SUFFIX)
    for folder, wanted in stems.items():
        for name in os.listdir(folder or os.curdir) if os.access(folder or ".", os.R_OK) else ():
            if name.endswith(_PART_SUFFIX) and name[:-ending] in wanted:
                with suppress(OSError):
                    with open(part := os.path.join(folder, name), "r+b") as file:
                        _lock(file.fileno())
                    os.unlink(part)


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
    """Files written under hidden names, and given their own together on a clean exit."""

    def __init__(self, force: bool) -> None:
        self._force = force
        self._files: list[tuple[BinaryIO, _Target]] = []
        self._parts: list[_Part] = []

    def __enter__(self) -> Self:
        return self

    def open(self, path: str, hashed: bool = False) -> BinaryIO:
        name = display_name(path)
        descriptor = _descriptor(path)
        with writing(name):
            if descriptor is not None:
                raw = _Target(name, descriptor, "w", closefd=False)
            elif is_regular_target(path):
                # Listed before it exists, so that no signal can fall between the two.
                self._parts.append(_Part(path))
                raw = self._parts[-1].create()
            else:
                raw = _Target(name, path, "w")
            if hashed and not raw.readable():
                import hashlib

                raw.digest = hashlib.sha256()
            buffered = io.BufferedRandom(raw) if raw.readable() else io.BufferedWriter(raw)
        file = cast(BinaryIO, buffered)
        self._files.append((file, raw))
        return file

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self._commit()
        finally:
            # Closing the raw file drops what is buffered; flushing could block on a pipe.
            for _file, raw in self._files:
                with suppress(OSError):
                    raw.close()
            for part in self._parts:
                part.discard()

    def _commit(self) -> None:
        for file, raw in self._files:
            with writing(raw.label):
                file.close()
        # The first file opened comes last: where it exists, so do its companions.
        due = [part for part in reversed(self._parts) if part.is_due(self._force)]
        for part in due:
            with writing(part.path):
                part.publish(self._force)


class _Part:
    """A file under a hidden name beside its target. A lock shows that its writer is alive."""

    def __init__(self, path: str) -> None:
        self.path, self._target = path, _followed(path)
        folder, name = os.path.split(self._target)
        hidden = _part_stem(name) + os.urandom(_RANDOM_BYTES).hex() + _PART_SUFFIX
        self._hidden = os.path.join(folder, hidden)
        self._held: io.FileIO | None = None

    def create(self) -> "_Target":
        raw = _Target(self.path, self._hidden, "x+")
        # A descriptor of its own, since a writer may close the file long before it is published.
        self._held = io.FileIO(os.dup(raw.fileno()), "w")
        with suppress(OSError):  # Some network shares have no locks.
            _lock(raw.fileno())
        with suppress(OSError):  # There may be nothing to replace, and FAT has no modes.
            os.chmod(self._hidden, stat.S_IMODE(os.stat(self._target).st_mode))
        return raw

    def is_due(self, force: bool) -> bool:
        """False if these very bytes are there, as when a job is run again after a worker's end."""
        if force or not os.path.exists(self._target):
            return True
        import filecmp

        with suppress(OSError):
            if filecmp.cmp(self._hidden, self._target, shallow=False):
                return False
        raise already_exists(self.path)

    def publish(self, force: bool) -> None:
        assert self._held
        with self._held:
            if force and os.path.exists(self._target):
                # Or a power cut could leave neither the old file nor the new.
                os.fsync(self._held.fileno())
        try:
            (os.replace if force else _rename_unless_taken)(self._hidden, self._target)
        except FileExistsError:
            raise already_exists(self.path) from None

    def discard(self) -> None:
        with suppress(OSError):
            if self._held:
                self._held.close()
            os.unlink(self._hidden)


class _Target(io.FileIO):
    """A file whose write errors carry the name that the user gave."""

    def __init__(self, label: str, file: str | int, mode: str, closefd: bool = True) -> None:
        super().__init__(file, mode, closefd)
        self.label = label
        # What cannot be read back may be hashed as it passes, and then only in order.
        self.digest: Any = None

    def write(self, data: Any) -> int:
        with writing(self.label):
            count = super().write(data)
        if self.digest:
            self.digest.update(data[:count])
        return count

    def seekable(self) -> bool:
        """False for devices, and after the shell's `>>`, where every write lands at the end."""
        if self.readable() or self.digest:
            return self.readable()
        if sys.platform != "win32" and fcntl.fcntl(self, fcntl.F_GETFL) & os.O_APPEND:
            return False
        return stat.S_ISREG(os.fstat(self.fileno()).st_mode)


def display_name(path: str) -> str:
    return "standard output" if path == "-" else path


def _rename_unless_taken(source: str, target: str) -> None:
    """In one step, which raises FileExistsError. The old name may remain."""
    try:
        os.link(source, target)
    except FileExistsError:
        raise
    except OSError:
        # FAT and some shares have no hard links. There an empty file claims the name.
        open(target, "xb").close()
        os.replace(source, target)


def _lock(descriptor: int) -> None:
    """Raises OSError if another has it. Windows needs none: it deletes no file that is open."""
    if sys.platform != "win32":
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _checked_status(path: str, real: str, makes_folders: bool) -> os.stat_result | None:
    if not path:
        raise UsageError("an output's name is empty", "name a file, or - for standard output")
    # Other errors are those of a name that is too long, or of a loop of links.
    with writing(path), suppress(FileNotFoundError):
        return os.stat(real)
    if not (makes_folders or path.endswith(os.sep) or os.path.isdir(os.path.dirname(real))):
        folder = os.path.dirname(_followed(path))
        raise BayesdenError(f"the folder {folder} does not exist", "create it first", path)
    return None


def _identity(status: os.stat_result | None) -> Hashable:
    """Equal for all names of one file or pipe.

    None for terminals, sockets and /dev/null, which are rightly shared, and for Windows' pipes,
    which all have the number 0.
    """
    if status and status.st_ino and (stat.S_ISREG(status.st_mode) or stat.S_ISFIFO(status.st_mode)):
        return status.st_dev, status.st_ino
    return None


def _status(file: str | int) -> os.stat_result | None:
    try:
        return os.stat(file)
    except OSError:
        return None


def _followed(path: str) -> str:
    return os.path.realpath(path) if os.path.islink(path) else path


def _descriptor(path: str) -> int | None:
    numbered = _NUMBERED_DESCRIPTOR.fullmatch(path)
    return int(numbered[1]) if numbered else _STANDARD_DESCRIPTORS.get(path)


def _part_stem(name: str) -> str:
    return f".{os.fsencode(name)[:_STEM_BYTES].decode(errors='ignore')}."
