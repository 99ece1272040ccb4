"""`bayesden.denoise`: the command's own path, for an array in memory."""

import os
import sys
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import ArrayLike

from bayesden.arrays import Block, Floats, Mask
from bayesden.dsp.signal import Signal
from bayesden.dsp.stream import Stream
from bayesden.files.table.shape import as_columns
from bayesden.jobs.cores import one_blas_thread, usable_cores
from bayesden.jobs.denoise import report_of
from bayesden.jobs.sides import load_side, measure_side
from bayesden.kind import sampled
from bayesden.notation import frequency
from bayesden.pipeline import Denoising, Sides, check_finite
from bayesden.recipe import Recipe
from bayesden.reports.gains import GainReport

if TYPE_CHECKING:
    from bayesden.files.table.angles import Angle
    from bayesden.files.table.containers.frames import FrameTable
    from bayesden.files.table.signals import Signals


@dataclass(frozen=True)
class Denoised:
    """`signal` is like the input, as is `deviation`, which `uncertainty=True` asks for."""

    signal: Any
    report: GainReport
    deviation: Any
    notes: list[str]
    warnings: list[str]


@one_blas_thread()
def denoise(
    samples: ArrayLike,
    rate: float | None = None,
    *,
    recipe: str | os.PathLike[str] | None = None,
    jobs: int | None = None,
    **options: Any,
) -> Denoised:
    """ŝ = μ + U·diag(σ_k² / (σ_k² + ν_k²))·Uᴴ(x − μ) for `samples` x.

    `samples` is (frames,) or (frames, channels), and `rate` is in Hz; without it, frequencies are
    cycles per sample. It may be a masked array, or a pandas Series or DataFrame, which is read as a
    table is, with the rate from its index or time column.

    The options are the command's: σ_k² comes from `band`, `signal_power`,
    `prior_file`, `reference` or `prior`; ν_k² from `noise_var`, `noise_region`, `noise_file` or
    `noise_profile`; μ from `mean`. There are also `hum`, `exact`, `max_reduction`, `channels`,
    `kind` and `uncertainty`. `reference` and `noise_file` take a path, or an array at `rate`.

        denoise(samples, 48000, band="300-3400:20dB")
        denoise(samples, 360, band=[(0, 40)], noise_region=(0, 0.5))

    Raises BayesdenError, a ValueError.
    """
    arrays = {
        role: options[role]
        for role in ("reference", "noise_file")
        if not isinstance(options.get(role), str | os.PathLike | None)
    }
    options |= dict.fromkeys(arrays, "an array")
    warnings: list[str] = []
    if recipe is None:
        settings = Recipe.of(options)
    else:
        from bayesden.files.recipes import read_recipe

        saved = read_recipe(os.fspath(recipe))
        settings = saved.recipe.overridden_by(options)
        warnings += saved.changes(settings)

    table = _frame_signals(samples, rate, settings)
    if table:
        is_series = table.timing.clock or np.isnan(table.samples).any()
        rate, kind = table.rate, settings.kind or ("series" if is_series else None)
        signal = replace(_signal(table.samples, rate, kind, "samples"), names=tuple(table.names))
    else:
        block = _planar(samples, settings, "samples")
        angles = _unwrap(block, settings)
        is_marked = _absent(samples, settings) is not None and np.isnan(block).any()
        kind = settings.kind or ("series" if is_marked or angles else None)
        signal = _signal(block, rate, kind, "samples")

    def side(role: str) -> Signal:
        return _signal(_planar(arrays[role], settings, role), rate, settings.kind, role)

    profiles = {
        role: measure_side(role, side(role), settings, role)
        if role in arrays
        else load_side(role, settings, warnings)
        for role in settings.side_files
    }
    threads = usable_cores() if jobs is None else max(1, jobs)
    denoising = Denoising(signal, settings, Sides.of(profiles), threads)

    clean = np.empty((signal.stream.frames or 0, signal.stream.channels), signal.stream.dtype)
    for block in denoising.blocks():
        for column, row in zip(clean.T, block, strict=True):
            column[denoising.frames - len(row) : denoising.frames] = row
    deviation, notes = denoising.deviation, denoising.outcome.notes
    if table:
        result, deviation = cast("FrameTable", table.table).results(table.edits(clean.T, deviation))
        notes, warnings = table.notes + notes, warnings + table.warnings
    else:
        for at, angle in angles.items():
            clean[:, at] = angle.wrap(clean[:, at])
        result = _like(samples, clean, settings, np.asarray(samples))
        deviation = None if deviation is None else _like(samples, deviation.T, settings, np.nan)
    report = report_of(denoising, settings)
    return Denoised(result, report, deviation, notes, warnings + denoising.outcome.warnings)


def _frame_signals(samples: Any, rate: float | None, recipe: Recipe) -> "Signals | None":
    """None unless `samples` are from pandas, which then has been imported already."""
    pandas = sys.modules.get("pandas")
    if not pandas or not isinstance(samples, pandas.Series | pandas.DataFrame):
        return None
    from bayesden.files.table.containers.frames import FrameTable
    from bayesden.files.table.signals import find_signals

    table = FrameTable("samples", samples)
    columns = (table.names[0],) if samples.ndim == 1 else recipe.columns
    hertz = recipe.rate if rate is None else frequency(rate, "the rate")
    return find_signals(table, replace(recipe, columns=columns, rate=hertz))


def _planar(samples: ArrayLike, recipe: Recipe, name: str) -> Block:
    """As (channels, frames), with NaN for what is masked or is a code for no reading."""
    array = as_columns(samples, name)
    planar = np.empty(array.shape[::-1], np.float32 if array.dtype == np.float32 else float)
    for row, column in zip(planar, array.T, strict=True):
        row[:] = column
    if (absent := _absent(samples, recipe)) is not None:
        planar[absent.reshape(array.shape).T] = np.nan
    return planar


def _absent(samples: Any, recipe: Recipe) -> Mask | None:
    if not recipe.missing and not _is_masked(samples):
        return None
    array = np.asarray(samples)
    codes = np.array(recipe.missing, array.dtype if array.dtype.kind == "f" else float)
    return np.isin(array, codes) | (samples.mask if _is_masked(samples) else False)


def _is_masked(samples: object) -> bool:
    # numpy.ma takes a while to import, and is there already if it was used.
    return "numpy.ma" in sys.modules and isinstance(samples, np.ma.MaskedArray)


def _unwrap(block: Block, recipe: Recipe) -> "dict[int, Angle]":
    """In place, the channels that the recipe calls angles."""
    if not recipe.angle:
        return {}
    from bayesden.files.table.angles import given_periods, unwrapped
    from bayesden.files.table.containers.columns import ArrayTable

    table = ArrayTable("samples", block.T)
    periods = given_periods(table, recipe.angle).items()
    return {at: x for at, period in periods if (x := unwrapped(table, at, block[at, None], period))}


def _signal(block: Block, rate: float | None, kind: str | None, name: str) -> Signal:
    hertz = 1.0 if rate is None else frequency(rate, "the rate")
    signal = sampled(Stream.of_array(block, hertz), kind, timed=rate is not None)
    check_finite(signal, name)
    return signal


def _like(samples: Any, values: Floats, recipe: Recipe, in_gaps: ArrayLike) -> Floats:
    """In the shape of `samples`, with their mask and their codes unless the gaps are filled."""
    values, absent = values.reshape(np.shape(samples)), _absent(samples, recipe)
    if absent is not None and not recipe.fill_gaps:
        values = np.where(absent, in_gaps, values).astype(values.dtype)
    if not _is_masked(samples):
        return values
    return np.ma.masked_array(values, np.ma.getmaskarray(samples) & (not recipe.fill_gaps))
