"""A batch's summary file: one row for each input."""

import math
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np

from bayesden.jobs.denoise import Done, Result
from bayesden.jobs.plan import Item

_FIGURES = ("noise_variance", "noise_db", "snr_before_db", "snr_after_db")


def write_summary(file: BinaryIO, path: str, ended: Sequence[tuple[Item, Result | None]]) -> None:
    """An item with no result was skipped."""
    rows = [_row(item, result) for item, result in ended]
    if path.lower().endswith(".json"):
        import json

        file.write(json.dumps(rows, indent=1, allow_nan=False).encode() + b"\n")
        return

    from bayesden.files.table.plain import write_columns

    columns = {name: [row[name] for row in rows] for name in rows[0]}
    write_columns(
        file,
        {
            name: np.array(values, dtype=float) if name in _FIGURES else list(map(_text, values))
            for name, values in columns.items()
        },
    )


def _row(item: Item, result: Result | None) -> dict[str, Any]:
    row: dict[str, Any] = {"input": item.input, "output": item.targets.output}
    if not isinstance(result, Done):
        status = "skipped" if result is None else "failed"
        unknown = dict.fromkeys([*_FIGURES, "clipped_samples"])
        return row | {"status": status, **unknown, "message": result or ""}
    variance = result.noise_variance
    return row | {
        "status": "ok",
        "noise_variance": variance,
        "noise_db": 10 * math.log10(variance) if variance else None,
        "snr_before_db": result.snr_before_db,
        "snr_after_db": result.snr_after_db,
        "clipped_samples": result.clipped,
        "message": " | ".join(result.warnings),
    }


def _text(value: object) -> str:
    return "" if value is None else str(value)
