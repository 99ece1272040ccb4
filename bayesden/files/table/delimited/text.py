"""A file's bytes as UTF-8 to work on, and the way back to its own encoding."""

import codecs
from typing import NamedTuple

import charset_normalizer

from bayesden.errors import BayesdenError, UsageError
from bayesden.files.inputs import check_table_size

_MARK = "\ufeff"
_USUAL_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


class Text(NamedTuple):
    """`body` is UTF-8 without the byte order mark, and always ends with a line end."""

    body: bytes
    encoding: str = "utf-8"
    byte_order_mark: bytes = b""
    added_line_end: bool = False

    def encode(self, part: bytes) -> bytes:
        """Part of the body, cut between characters, in the file's own encoding."""
        return part if self.encoding == "utf-8" else part.decode().encode(self.encoding)


def decode(data: bytes, encoding: str | None) -> Text:
    match = encoding or charset_normalizer.from_bytes(data, cp_isolation=_USUAL_ENCODINGS).best()
    if not match:
        raise BayesdenError(
            "not audio, nor text in UTF-8, UTF-16 or Windows-1252",
            "if it is a table, save it as CSV or give its --encoding",
        )
    try:
        codec = codecs.lookup(match if isinstance(match, str) else match.encoding).name
        # Named with its byte order, a codec neither drops nor adds a mark.
        if codec in ("utf-16", "utf-32"):
            codec += "-be" if data.startswith(_MARK.encode(codec + "-be")) else "-le"
        body = data.decode(codec := codec.removesuffix("-sig")).encode()
    except LookupError:
        problem = f"--encoding {encoding!r} is not a known text encoding"
        raise UsageError(problem, "try utf-8, cp1250 or shift_jis") from None
    except UnicodeError as error:
        place = f" at byte {error.start}" if isinstance(error, UnicodeDecodeError) else ""
        raise BayesdenError(f"not {codec} text{place}", "give its --encoding") from None
    # In UTF-8 it may have grown.
    check_table_size(len(body))
    mark = _MARK.encode(codec) if body.startswith(codecs.BOM_UTF8) else b""
    unfinished = not body.endswith((b"\n", b"\r"))
    return Text(body.removeprefix(codecs.BOM_UTF8) + b"\n" * unfinished, codec, mark, unfinished)
