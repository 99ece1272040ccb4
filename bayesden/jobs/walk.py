"""From the files and folders that a user names to the inputs of a batch and their outputs."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from bayesden.errors import BayesdenError, UsageError
from bayesden.files.formats import AUDIO_EXTENSIONS, LOSSY_FORMATS, format_of

# Other text files in a folder are more often notes than data. Named one by one, they are read.
_WALKED = AUDIO_EXTENSIONS | {".csv", ".tsv"}
_OWN_REPORTS = (".gains.csv", ".gains.json")


@dataclass
class Listing:
    """Pairs of input and output, and what the user should know about them."""

    pairs: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def list_batch(
    paths: Iterable[str], out_dir: str, format: str | None, ignored: Iterable[str]
) -> Listing:
    """Folder walks leave out the `ignored` files, such as the noise recording."""
    listing = Listing()
    skipped = {os.path.realpath(path) for path in (out_dir, *ignored)}
    sources: dict[str, str] = {}
    renamed = 0
    for path in paths:
        if path == "-":
            raise UsageError("standard input has no name to keep in --out-dir", "use -o")
        found = _walk(path, skipped, listing) if os.path.isdir(path) else None
        for source, name in found or [(path, os.path.basename(path))]:
            written = _output_name(name, format)
            renamed += written != name and not format
            output = os.path.join(out_dir, written)
            other = sources.get(output)
            if other is None:
                sources[output] = source
                listing.pairs.append((source, output))
            elif os.path.realpath(other) != os.path.realpath(source):
                raise UsageError(
                    f"{other} and {source} would both become {output}",
                    "rename one, or give the folder that holds them both",
                )
    if not listing.pairs:
        raise BayesdenError(f"no audio or CSV files are in {', '.join(paths)}", "check the folder")
    if renamed:
        listing.notes.append(f"{renamed} lossy file(s) become .wav; --format chooses otherwise")
    return listing


def _walk(top: str, skipped: set[str], listing: Listing) -> Iterator[tuple[str, str]]:
    """Each input under `top`, and its path from there."""

    def refuse(error: OSError) -> None:
        raise BayesdenError(f"cannot be listed: {error.strerror}", file=error.filename)

    others = []
    visited = set()
    for folder, folders, files in os.walk(top, onerror=refuse, followlinks=True):
        real = os.path.realpath(folder)
        if real in visited or (real in skipped and folder != top):
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        inside = os.path.relpath(folder, top)
        for name in sorted(files):
            lower = name.lower()
            if lower.startswith(".") or lower.endswith(_OWN_REPORTS):
                continue
            if os.path.join(real, name) in skipped:
                continue
            if os.path.splitext(lower)[1] in _WALKED:
                yield os.path.join(folder, name), os.path.normpath(os.path.join(inside, name))
            else:
                others.append(name)
    if others:
        listing.notes.append(
            f"{top}: left out {len(others)} file(s) that are not audio or CSV, such as {others[0]}"
        )


def _output_name(name: str, format: str | None) -> str:
    own = format_of(name)
    wanted = format or ("wav" if own in LOSSY_FORMATS else own)
    return name if wanted == own else f"{os.path.splitext(name)[0]}.{wanted}"
