"""Tables: read as people save them, and written back with only the denoised cells changed."""

from bayesden.files.table.plain import spreadsheet_text, write_columns, write_samples
from bayesden.files.table.reader import Table, read_table
from bayesden.files.table.signals import Signals, find_signals

__all__ = [
    "Signals",
    "Table",
    "find_signals",
    "read_table",
    "spreadsheet_text",
    "write_columns",
    "write_samples",
]
