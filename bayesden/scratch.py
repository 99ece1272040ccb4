"""Room on disk for what memory should not hold."""

import tempfile
from contextlib import ExitStack
from io import BufferedRandom


def scratch_file(cleanup: ExitStack) -> BufferedRandom:
    """A nameless file that lasts as long as `cleanup`."""
    file = tempfile.TemporaryFile()  # noqa: SIM115
    # After a full disk, closing the buffer would fail again and hide the first error.
    cleanup.callback(lambda: file.raw.close())
    return file
