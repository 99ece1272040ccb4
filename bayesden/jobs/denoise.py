"""One signal, from disk to disk."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO, NamedTuple

from bayesden.errors import UsageError, flag
from bayesden.files.outputs import Outputs, display_name, is_regular_target
from bayesden.files.signals import SignalFile, open_signal
from bayesden.files.sinks import Sink, TableSink, open_sink
from bayesden.files.table.formats import TABLE_FORMATS
from bayesden.jobs.targets import Targets
from bayesden.pipeline import Denoising, Sides, needs_second_pass
from bayesden.recipe import Recipe
from bayesden.reports import summary
from bayesden.reports.gains import THINNED_BINS, GainReport

if TYPE_CHECKING:
    from bayesden.reports.traces import Trace

# Receives the share of the signal that is done.
Progress = Callable[[float], None]


class Job(NamedTuple):
    input: str
    targets: Targets
    recipe: Recipe
    sides: Sides
    force: bool = False
    threads: int = 1
    found_in_folder: bool = False


class Done(NamedTuple):
    """What there is to tell of a finished job. The figures are means over its channels."""

    heading: str
    noise_variance: float
    snr_before_db: float | None
    snr_after_db: float | None
    clipped: int
    full_scale: bool
    lines: list[str]
    warnings: list[str]
    # Ctrl-C ended the input, and what had arrived was kept.
    interrupted: bool = False


def report_of(denoising: Denoising, recipe: Recipe) -> GainReport:
    outcome, rate = denoising.outcome, denoising.signal.stream.rate
    settings = recipe.settings()
    return GainReport(denoising.group_names, rate, outcome.gains, settings, outcome.edges)


def denoise_file(job: Job, progress: Progress | None = None) -> Done:
    targets, recipe = job.targets, job.recipe
    # A pipe can be hashed for the recipe only if it is kept.
    with (
        Outputs(job.force) as outputs,
        open_signal(job.input, recipe, bool(targets.recipe), needs_second_pass) as opened,
    ):
        _check_fit(opened, job)
        # A table's picture shows the uncertainty, whether or not it is also written.
        used = replace(recipe, uncertainty=True) if targets.plot and opened.table else recipe
        denoising = Denoising(opened.signal, used, job.sides, job.threads)
        output = outputs.open(targets.output)
        if targets.recipe:
            from bayesden.files.digests import hashed

            output, output_hash = hashed(output)
        traces = _traces_for(opened) if targets.plot else []
        sinks = _write_signals(denoising, opened, job, outputs, output, traces, progress)

        report = report_of(denoising, recipe)
        if targets.report:
            file = outputs.open(targets.report)
            if targets.report.lower().endswith(".json"):
                report.write_json(file)
            else:
                report.write_csv(file, thin=targets.report_is_default)
        if targets.plot:
            from bayesden.reports.denoise_plot import draw_denoising

            file = outputs.open(targets.plot)
            name, (before, after) = os.path.basename(opened.source.name), traces
            draw_denoising(file, targets.plot, name, before, after, report, denoising.deviation)
        if targets.recipe:
            from bayesden.files.digests import sha256_of

            hashes = {"input": sha256_of(opened.source), "output": output_hash()}
            save_recipe(outputs, targets.recipe, recipe, hashes)
        return _done(job, opened, denoising, report, sinks)


def save_recipe(outputs: Outputs, path: str, recipe: Recipe, hashes: dict[str, str]) -> None:
    from bayesden.files.recipes import write_recipe

    folder = os.path.dirname(os.path.realpath(path)) if is_regular_target(path) else os.getcwd()
    write_recipe(outputs.open(path), folder, recipe, hashes)


def _check_fit(opened: SignalFile, job: Job) -> None:
    recipe, format = job.recipe, job.targets.format
    if job.found_in_folder and opened.table:
        from bayesden.jobs.manifests import check_is_series

        check_is_series(opened, recipe)
    writes_table = bool(opened.table) and format in (None, *TABLE_FORMATS)
    if recipe.uncertainty and not writes_table:
        raise UsageError("--uncertainty adds columns to a table", "leave it out for audio")
    if opened.table and recipe.channels == "linked" and opened.signal.stream.channels > 1:
        raise UsageError("a table's columns are always independent", "drop --channels linked")


def _unused_settings(job: Job, opened: SignalFile) -> list[str]:
    """They are no error, since one recipe may serve a folder of both audio and tables."""
    recipe = job.recipe
    if opened.audio:
        names = ("columns", "time_column", "rate", "group_by", "angle", "missing")
        given = [flag(name) for name in names if getattr(recipe, name)]
        return [f"{' and '.join(given)}: for tables, so not used on this input"] if given else []
    is_unused = recipe.sample_format and job.targets.format in (None, *TABLE_FORMATS)
    return ["--sample-format: for audio, so not used on this output"] if is_unused else []


def _traces_for(opened: SignalFile) -> "list[Trace]":
    """One for the input and one for the output."""
    from bayesden.reports.traces import Trace

    return [Trace(opened.signal, full_scale=bool(opened.audio)) for _ in range(2)]


def _write_signals(
    denoising: Denoising,
    opened: SignalFile,
    job: Job,
    outputs: Outputs,
    output: BinaryIO,
    traces: "list[Trace]",
    progress: Progress | None,
) -> list[Sink]:
    """Runs the denoiser into the output and, if asked for, the residual."""
    targets, total = job.targets, opened.signal.stream.frames
    with ExitStack() as closing:

        def sink_on(file: BinaryIO, path: str, format: str | None) -> Sink:
            if file.isatty() and (format or ("csv" if opened.table else "wav")) != "csv":
                raise UsageError("audio is never written to a terminal", "give -o FILE, or a pipe")
            name = display_name(path)
            format = format or ("wav" if path == "-" and opened.audio else None)
            sink = open_sink(
                file, name, opened, format, job.recipe.sample_format, file is not output
            )
            return closing.enter_context(sink)

        sinks = [sink_on(output, targets.output, targets.format)]
        if targets.residual:
            file = outputs.open(targets.residual)
            sinks.append(sink_on(file, targets.residual, targets.residual_format))
        for original, clean in denoising.pairs(with_input=bool(targets.residual or traces)):
            sinks[0].write(clean)
            if targets.residual:
                sinks[1].write(original - sinks[0].stored(clean))
            for trace, block in zip(traces, (original, clean), strict=False):
                trace.add(block)
            if progress and total:
                progress(denoising.frames / total)
        if isinstance(sinks[0], TableSink) and job.recipe.uncertainty:
            sinks[0].deviation = denoising.deviation
    return sinks


def _done(
    job: Job, opened: SignalFile, denoising: Denoising, report: GainReport, sinks: list[Sink]
) -> Done:
    targets, full_scale = job.targets, bool(opened.audio)
    output = display_name(targets.output)
    lines = [
        f"{opened.description}, {summary.describe_signal(opened.signal, denoising.frames)}",
        *opened.notes,
        *_unused_settings(job, opened),
        summary.describe_prior(job.recipe),
        *denoising.outcome.notes,
        *summary.describe_levels(report, job.recipe, full_scale),
        *sinks[0].notes,
    ]
    if targets.report:
        thinned = targets.report_is_default and report.needs_thinning
        how = f", thinned to at most {THINNED_BINS:,} bins a channel; --report keeps all"
        lines.append(f"report: {targets.report}{how if thinned else ''}")
    elif targets.report_is_default:
        lines.append("report: none, as the output is not a file; --report FILE writes one")

    warnings = [
        *opened.warnings,
        *(f"{opened.source.name}: {warning}" for warning in denoising.outcome.warnings),
    ]
    for sink, name in zip(sinks, (output, targets.residual), strict=False):
        warnings += [f"{name}: {warning}" for warning in sink.warnings]
        if sink.clipped:
            remedy = "--sample-format float32 in a WAV keeps them"
            warnings.append(f"{name}: {sink.clipped:,} sample(s) were clipped; {remedy}")
    return Done(
        f"{opened.source.name} -> {output}",
        float(report.noise_variance.mean()),
        report.snr_before_db,
        report.snr_after_db,
        sinks[0].clipped,
        full_scale,
        lines,
        warnings,
    )
