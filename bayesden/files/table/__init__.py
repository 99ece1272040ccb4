"""Tables: read as people save them, and written back with only the denoised cells changed.

Reading goes text -> delimiter -> cells -> layout -> header -> `Table`. Denoising goes on through
time_column -> grid -> choice -> `Signals`, and back through splice. New files come from plain.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayesden.files.table.plain import spreadsheet_text, write_columns
    from bayesden.files.table.reader import Table, read_table
    from bayesden.files.table.signals import Signals, find_signals

__all__ = [
    "Signals",
    "Table",
    "find_signals",
    "read_table",
    "spreadsheet_text",
    "write_columns",
]

# Loaded on first use: every audio job writes a gain report, and must not pay for the reader.
_MODULES = {
    "plain": ("spreadsheet_text", "write_columns"),
    "reader": ("Table", "read_table"),
    "signals": ("Signals", "find_signals"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
