"""Tells a folder's lists of records, such as a data set's manifest, from its series."""

import re

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.signal import present
from bayesden.errors import NotASeries
from bayesden.files.signals import SignalFile
from bayesden.files.table.kinds import Kind
from bayesden.recipe import Recipe

_FILE_NAME = re.compile(r".+\.[A-Za-z]\w{1,4}")
# As in a data set's segments or notes.
_START = re.compile(r"start|begin|onset", re.I)
_END = re.compile(r"(?<![a-z])(end|stop|offset)(?![a-z])|(end|stop)time", re.I)
# Text that differs on this share of the rows names records. A series' labels recur.
_NAMING_SHARE = 0.9
_LAGS = 8
# χ² with that many degrees of freedom passes this once in 10,000 times.
_CHANCE = 31.8


def check_is_series(opened: SignalFile, recipe: Recipe) -> None:
    if not opened.table:
        return
    table = opened.table.table
    for at, name in enumerate(table.names):
        if table.kind(at) is Kind.TEXT:
            texts = set(table.texts(at))
            files = sum(bool(_FILE_NAME.fullmatch(text.strip())) for text in texts)
            if len(texts) >= _NAMING_SHARE * table.row_count or files > max(1, len(texts) / 2):
                raise NotASeries(f"its rows are records, which the column {name!r} names")
    ends = [] if recipe.columns else list(filter(_END.search, opened.signal.names))
    if ends and any(map(_START.search, table.names)):
        raise NotASeries(f"its rows are intervals, which the column {ends[0]!r} ends")
    if opened.signal.timed or recipe.columns or len(table.names) == 1:
        return
    if not any(map(_is_serial, opened.signal.stream.whole())):
        raise NotASeries("it has no time, and its rows are unrelated")


def _is_serial(column: Floats) -> bool:
    """The Box-Pierce test, on ranks, which no outlier or unit can sway."""
    ranks = np.unique(present(column), return_inverse=True)[1].astype(float)
    ranks -= ranks.sum() / max(len(ranks), 1)
    products = np.array([ranks[lag:] @ ranks[:-lag] for lag in range(1, _LAGS + 1)])
    return bool(len(ranks) * (products @ products) > _CHANCE * (ranks @ ranks) ** 2)
