"""`bayesden.denoise`: the command's own path, for an array in memory."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bayesden.arrays import Block, Floats
from bayesden.dsp.signal import Signal
from bayesden.dsp.stream import Stream
from bayesden.errors import BayesdenError, UsageError
from bayesden.jobs.cores import one_blas_thread, usable_cores
from bayesden.jobs.denoise import report_of
from bayesden.jobs.sides import load_side, measure_side
from bayesden.kind import sampled
from bayesden.notation import frequency
from bayesden.pipeline import Denoising, Sides
from bayesden.recipe import Recipe
from bayesden.reports.gains import GainReport

# So many columns, and so many times more than rows, are frames and not channels.
_TRANSPOSED_COLUMNS, _TRANSPOSED_RATIO = 32, 8


@dataclass(frozen=True)
class Denoised:
    """`signal` has the input's shape, as has `deviation`, which `uncertainty=True` asks for."""

    signal: Floats
    report: GainReport
    deviation: Floats | None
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
    cycles per sample. The options are the command's: σ_k² comes from `band`, `signal_power`,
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

    signal = _signal(samples, rate, settings, "samples")
    profiles = {
        role: measure_side(role, _signal(arrays[role], rate, settings, role), settings, role)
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
    deviation, shape = denoising.deviation, np.shape(samples)
    return Denoised(
        clean.reshape(shape),
        report_of(denoising, settings),
        None if deviation is None else deviation.T.reshape(shape),
        denoising.outcome.notes,
        warnings + denoising.outcome.warnings,
    )


def _signal(samples: ArrayLike, rate: float | None, recipe: Recipe, name: str) -> Signal:
    hertz = 1.0 if rate is None else frequency(rate, "the rate")
    block = _planar(samples, name)
    signal = sampled(Stream.of_array(block, hertz), recipe.kind, timed=rate is not None)
    if signal.stream.gaps or not np.isfinite([block.min(), block.max()]).all():
        # In a series, NaN is a gap.
        unfit = ~np.isfinite(block) if signal.is_audio else np.isinf(block)
        for frame, channel in np.argwhere(unfit.T)[:1]:
            problem = f"frame {frame} of channel {channel + 1} is {block[channel, frame]}"
            raise BayesdenError(problem, "give finite numbers", name)
    return signal


def _planar(samples: ArrayLike, name: str) -> Block:
    try:
        array = np.asarray(samples)
    except ValueError:
        raise UsageError("its rows differ in length", "give (frames, channels)", name) from None
    if array.dtype.kind not in "fiu":
        raise UsageError(f"its type is {array.dtype}", "give real numbers", name)
    if array.ndim not in (1, 2) or not array.size:
        raise UsageError(
            f"its shape is {array.shape}", "give (frames,) or (frames, channels)", name
        )
    array = array.reshape(len(array), -1)
    if array.shape[1] > max(_TRANSPOSED_COLUMNS, _TRANSPOSED_RATIO * len(array)):
        raise UsageError(
            f"its shape {array.shape} looks transposed", "give (frames, channels), as .T does", name
        )
    planar = np.empty(array.shape[::-1], np.float32 if array.dtype == np.float32 else float)
    for row, column in zip(planar, array.T, strict=True):
        row[:] = column
    return planar
