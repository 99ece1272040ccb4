"""From the files and folders that a user names to the inputs of a batch and their outputs."""

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from bayesden.errors import BayesdenError, UsageError
from bayesden.files.formats import (
    AUDIO_EXTENSIONS,
    LOSSY_FORMATS,
    RAW_EXTENSIONS,
    TABLE_EXTENSIONS,
    format_of,
)

# In a folder these are more often notes or archives than data. Named one by one, they are read.
_WALKED = tuple(
    AUDIO_EXTENSIONS | {end for end in TABLE_EXTENSIONS if end[:4] not in (".txt", ".dat", ".tab")}
)
_OWN_REPORTS = (".gains.csv", ".gains.json")


class Pair(NamedTuple):
    input: str
    output: str
    found_in_folder: bool


class Listing(NamedTuple):
    pairs: list[Pair]
    # A folder's files that are neither audio nor tables.
    others: list[str]
    notes: list[str]


def list_batch(
    paths: Iterable[str],
    out_dir: str,
    format: str | None,
    ignored: Iterable[str],
    raw: bool = False,
) -> Listing:
    """Folder walks pass over the `ignored` files, such as the noise recording."""
    walked = (*_WALKED, *RAW_EXTENSIONS) if raw else _WALKED
    pairs: dict[str, Pair] = {}
    others: list[str] = []
    skipped = {os.path.realpath(path) for path in (out_dir, *ignored)}
    renamed = 0
    for path in paths:
        if path == "-":
            raise UsageError("standard input has no name to keep in --out-dir", "use -o")
        is_folder = os.path.isdir(path)
        for source, name in _walk(path, skipped) if is_folder else [(path, os.path.basename(path))]:
            if is_folder and not name.lower().endswith(walked):
                others.append(source)
                continue
            written = _output_name(name, format)
            renamed += written != name and not format
            output = os.path.join(out_dir, written)
            first = pairs.setdefault(output, Pair(source, output, is_folder)).input
            if first != source and os.path.realpath(first) != os.path.realpath(source):
                raise UsageError(
                    f"{first} and {source} would both become {output}",
                    "rename one, or give the folder that holds them both",
                )
    if not pairs:
        raise BayesdenError(f"no audio or tables are in {', '.join(paths)}", "check the folder")
    notes = [f"{renamed} lossy file(s) become .wav; --format chooses otherwise"] * bool(renamed)
    if others:
        notes.append(f"left out {len(others)} file(s) that are not audio or tables: {others[0]}")
        notes[-1] += ", …" * (len(others) > 1)
    return Listing(list(pairs.values()), others, notes)


def _walk(top: str, skipped: set[str]) -> Iterator[tuple[str, str]]:
    """Each file under `top` that is not hidden, and its path from there."""

    def refuse(error: OSError) -> None:
        raise BayesdenError(f"cannot be listed: {error.strerror}", file=error.filename)

    visited = set()
    for folder, folders, files in os.walk(top, onerror=refuse, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited or (real in skipped and folder != top):
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        inside = "" if folder == top else os.path.relpath(folder, top)
        for name in sorted(files):
            is_ours = name.lower().endswith(_OWN_REPORTS) or os.path.join(real, name) in skipped
            if not (name.startswith(".") or is_ours):
                yield os.path.join(folder, name), os.path.join(inside, name)


def _output_name(name: str, format: str | None) -> str:
    own = format_of(name)
    wanted = format or ("wav" if own in LOSSY_FORMATS else own)
    if wanted == own:
        return name
    stem = os.path.splitext(name)[0]
    return f"{os.path.splitext(stem)[0] if own and '.' in own else stem}.{wanted}"
