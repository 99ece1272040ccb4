"""A pandas Series or DataFrame as a table. Only imported once the caller has given one."""

from typing import Any

import numpy as np
import pandas as pd

from bayesden.errors import UsageError
from bayesden.files.table.containers.columns import Array, ColumnTable
from bayesden.files.table.table import Edits


class FrameTable(ColumnTable):
    """The frame's columns, then the levels of its index, so that positions are the frame's."""

    def __init__(self, name: str, data: Any) -> None:
        self._data, self._frame = data, data.to_frame(data.name) if data.ndim == 1 else data
        index = data.index
        levels = [index.get_level_values(at) for at in range(index.nlevels)]
        # A plain count of the rows says nothing, however they have been filtered or sorted.
        levels = [x for x in levels if x.name is not None or x.dtype.kind not in "iu"]
        parts = [*(column.infer_objects() for _, column in self._frame.items()), *levels]
        labels = ["" if part.name is None else str(part.name) for part in parts]
        width = self._frame.shape[1]
        for at, level in enumerate(levels, width):
            labels[at] = labels[at] or ("time" if level.dtype.kind in "fmM" else "index")
        super().__init__(name, labels, [_to_numpy(part) for part in parts])
        self.index_columns = frozenset(range(width, len(parts)))

    def results(self, edits: Edits) -> tuple[Any, Any]:
        """The frame with its new values, and the deviations of its denoised columns, if any."""
        for at in self.index_columns & set(edits.values):
            raise UsageError(f"{self.names[at]!r} is the index", "make it a column to denoise it")
        frame, errors = self._frame.copy(), self._frame.iloc[:, list(edits.deviations)].copy()
        values, deviations = self.typed(edits)
        for at, new in values.items():
            # Types that pandas has added hold NA where numpy has NaN.
            if not isinstance(old := frame.iloc[:, at].dtype, np.dtype):
                new = pd.array(new, old if old.kind == "f" else "Float64")
            frame.isetitem(at, new)
        for at, new in enumerate(deviations.values()):
            errors.isetitem(at, new)
        return self._like_input(frame), self._like_input(errors) if deviations else None

    def _like_input(self, frame: Any) -> Any:
        return frame.iloc[:, 0].rename(self._data.name) if self._data.ndim == 1 else frame


def _to_numpy(part: Any) -> Array:
    if isinstance(part.dtype, pd.PeriodDtype):
        return pd.PeriodIndex(part).to_timestamp().to_numpy()
    if part.dtype.kind == "M":
        return pd.to_datetime(pd.Index(part), utc=True).tz_localize(None).to_numpy()
    if isinstance(part.dtype, np.dtype) and part.dtype.kind != "O":
        return part.to_numpy()
    if part.dtype.kind in "fiu":
        return part.to_numpy(float, na_value=np.nan)
    cells = part.to_numpy(object, copy=True)
    cells[np.asarray(part.isna())] = None
    return cells
