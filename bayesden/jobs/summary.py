"""A batch's summary file: one row for each input."""

import csv
import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bayesden.files.outputs import Outputs, is_regular_target
from bayesden.files.table.plain import text_cell, write_columns
from bayesden.jobs.attempt import LeftOut, Result, make_folder_for
from bayesden.jobs.denoise import Done
from bayesden.jobs.plan import Item, Plan, Request
from bayesden.reports.text import strict

_FIGURES = ("noise_variance", "noise_db", "snr_before_db", "snr_after_db")
_COLUMNS = ("input", "output", "status", *_FIGURES, "clipped_samples", "message", "notes")

Row = dict[str, Any]


def read_summary(path: str) -> list[Row]:
    """An earlier run's rows. Any other file has none."""
    try:
        with open(path, encoding="utf-8-sig", newline="") as file:
            rows = json.load(file) if _is_json(path) else list(csv.DictReader(file))
        for row in [] if _is_json(path) else rows:
            row |= {name: float(row[name]) if row[name] else None for name in _FIGURES}
        rows = [{**row, "notes": row.get("notes")} for row in rows]  # 0.2.0 wrote none.
        return rows if all(tuple(row) == _COLUMNS for row in rows) else []
    except (OSError, ValueError, TypeError, KeyError, csv.Error):
        return []


def write_summary(request: Request, plan: Plan, results: Mapping[Item, Result]) -> None:
    """A resumed batch keeps what its earlier runs found."""
    path = str(request.summary)
    earlier = read_summary(path) if request.skip_existing and is_regular_target(path) else []
    # By the name as a CSV holds it, which is the same when it has been read back.
    by_input = {text_cell(row["input"]): row for row in earlier}
    rows = []
    for item in plan.items:
        before = by_input.pop(text_cell(item.input), {})
        row = _row(item.input, item.targets.output, results.get(item))
        keeps = item.skipped and before.get("status") in ("ok", "skipped")
        rows.append(before | {"status": "skipped"} if keeps else row)
    for other in plan.others:
        by_input.pop(text_cell(other), None)
        rows.append(_row(other, "", LeftOut("is not audio or a table")))
    rows += by_input.values()

    make_folder_for(path)
    with Outputs(request.force or bool(earlier)) as outputs:
        file = outputs.open(path)
        if _is_json(path):
            file.write(json.dumps(strict(rows), indent=1).encode() + b"\n")
        else:
            write_columns(file, {name: _column(name, rows) for name in _COLUMNS})


def _is_json(path: str) -> bool:
    return path.lower().endswith(".json")


def _row(input: str, output: str, result: Result | None) -> Row:
    """An input with no result was skipped."""
    row = dict.fromkeys(_COLUMNS) | {"input": input, "output": output}
    if isinstance(result, LeftOut):
        return row | {"output": "", "status": "left out", "message": result.reason}
    if not isinstance(result, Done):
        return row | {"status": "failed" if result else "skipped", "message": result or ""}
    variance = result.noise_variance
    return row | {
        "status": "ok",
        "noise_variance": variance,
        "noise_db": 10 * math.log10(variance) if variance else None,
        "snr_before_db": result.snr_before_db,
        "snr_after_db": result.snr_after_db,
        "clipped_samples": result.clipped,
        "message": " | ".join(result.warnings),
        "notes": " | ".join(result.notes),
    }


def _column(name: str, rows: list[Row]) -> Any:
    if name in _FIGURES:
        return np.array([row[name] for row in rows], float)
    return ["" if row[name] is None else str(row[name]) for row in rows]
