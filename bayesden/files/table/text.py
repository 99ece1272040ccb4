"""A file's bytes as UTF-8 to work on, and the way back to its own encoding."""

import codecs
from dataclasses import dataclass

import charset_normalizer

from bayesden.errors import BayesdenError, UsageError
from bayesden.files.inputs import check_table_size

_BYTE_ORDERS = {
    "utf-16": (codecs.BOM_UTF16_BE, "utf-16-be", "utf-16-le"),
    "utf-32": (codecs.BOM_UTF32_BE, "utf-32-be", "utf-32-le"),
}


@dataclass(frozen=True)
class Text:
    """`body` is UTF-8 without the byte order mark, and always ends with a line end."""

    body: bytes
    encoding: str
    byte_order_mark: bytes
    added_line_end: bool

    def encode(self, part: bytes) -> bytes:
        """Part of the body, cut between characters, in the file's own encoding."""
        return part if self.encoding == "utf-8" else part.decode().encode(self.encoding)


def decode(data: bytes, encoding: str | None) -> Text:
    vouched = encoding is None
    if encoding is None:
        match = charset_normalizer.from_bytes(
            data, cp_isolation=["utf_8", "utf_16", "cp1252"]
        ).best()
        if match is None:
            raise BayesdenError(
                "not audio, nor text in UTF-8, UTF-16 or Windows-1252",
                "if it is a table, save it as CSV or give its --encoding",
            )
        encoding = match.encoding
    try:
        codec = _exact_codec(encoding, data)
        # UTF-8 that the library has just vouched for needs no two more copies.
        body = data if vouched and codec == "utf-8" else data.decode(codec).encode()
    except LookupError:
        raise UsageError(
            f"--encoding {encoding!r} is not a known text encoding",
            "try utf-8, cp1250 or shift_jis",
        ) from None
    except UnicodeError as error:
        place = f" at byte {error.start}" if isinstance(error, UnicodeDecodeError) else ""
        raise BayesdenError(f"not {encoding} text{place}", "give its --encoding") from None
    # In UTF-8 it may have grown.
    check_table_size(len(body))
    mark = "\ufeff".encode(codec) if body.startswith(codecs.BOM_UTF8) else b""
    body = body.removeprefix(codecs.BOM_UTF8)
    unfinished = not body.endswith((b"\n", b"\r"))
    return Text(body + b"\n" if unfinished else body, codec, mark, unfinished)


def _exact_codec(encoding: str, data: bytes) -> str:
    """The codec that neither drops nor adds a byte order mark."""
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    if name not in _BYTE_ORDERS:
        return name
    big_mark, big, little = _BYTE_ORDERS[name]
    return big if data.startswith(big_mark) else little
