"""SHA-256 of what was read and written, for a recipe's record."""

import hashlib
from typing import Any, BinaryIO, cast

from bayesden.files.inputs import Input


def sha256_of(source: Input) -> str:
    """Of a file, or of a pipe that was spooled."""
    digest = hashlib.sha256()
    for piece in source.pieces(0, source.size or 0):
        digest.update(piece)
    return digest.hexdigest()


def sha256_of_output(file: BinaryIO) -> str:
    """Of one that is complete, and was opened as `hashed`."""
    file.flush()
    if not file.readable():
        return cast(Any, file).raw.digest.hexdigest()
    file.seek(0)
    return hashlib.file_digest(cast(Any, file), "sha256").hexdigest()
