"""One signal, from disk to disk."""

import os
from contextlib import ExitStack
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from bayesden.errors import UsageError, flag
from bayesden.files.formats import FFMPEG_FORMATS
from bayesden.files.outputs import Outputs, display_name, is_regular_target, writing
from bayesden.files.signals import SignalFile, open_signal
from bayesden.files.sinks import Sink, TableSink, open_sink
from bayesden.files.table.formats import TABLE_FORMATS
from bayesden.jobs.signal_outputs import Progress as Progress
from bayesden.jobs.signal_outputs import output_format, write_signals
from bayesden.jobs.targets import Targets
from bayesden.pipeline import Denoising, Sides, needs_second_pass
from bayesden.recipe import Recipe
from bayesden.reports import summary
from bayesden.reports.gains import THINNED_BINS, GainReport

if TYPE_CHECKING:
    from bayesden.files.audio import AudioInput
    from bayesden.reports.traces import Trace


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
    # Those of the lines that tell of repairs, and of what the output does not keep.
    notes: list[str]
    warnings: list[str]
    # Ctrl-C ended the input, and what had arrived was kept.
    interrupted: bool = False


def report_of(denoising: Denoising, recipe: Recipe) -> GainReport:
    outcome, rate = denoising.outcome, denoising.signal.stream.rate
    settings = recipe.settings()
    return GainReport(denoising.group_names, rate, outcome.gains, settings, outcome.edges)


def denoise_file(job: Job, progress: Progress | None = None) -> Done:
    targets, recipe = job.targets, job.recipe
    if recipe.live and targets.recipe and not os.path.isfile(job.input):
        raise UsageError("--save-recipe waits for a pipe's end, and --live cannot", "drop one")
    # A pipe can be hashed for the recipe only if it is kept.
    with (
        Outputs(job.force) as outputs,
        open_signal(job.input, recipe, bool(targets.recipe), needs_second_pass, True) as opened,
    ):
        _check_fit(opened, job)
        # A table's picture shows the uncertainty, whether or not it is also written.
        used = replace(recipe, uncertainty=True) if targets.plot and opened.table else recipe
        denoising = Denoising(opened.signal, used, job.sides, job.threads)
        output = outputs.open(targets.output, hashed=bool(targets.recipe))
        traces = _traces_for(opened) if targets.plot else []
        with ExitStack() as closing:
            format = output_format(output, targets.output, targets.format, opened, recipe.live)
            others, lines = _clean_other_tracks(job, opened, format, closing)
            name = display_name(targets.output)
            sink = open_sink(output, name, opened, format, recipe, others=others)
            sinks = [closing.enter_context(sink)]
            if path := targets.residual:
                file = outputs.open(path)
                format = output_format(file, path, targets.residual_format, opened, recipe.live)
                sink = open_sink(file, display_name(path), opened, format, recipe, is_residual=True)
                sinks.append(closing.enter_context(sink))
            write_signals(denoising, sinks, traces, progress)
            if isinstance(sinks[0], TableSink) and recipe.uncertainty:
                sinks[0].deviation = denoising.deviation
            sinks[0].notes.extend(lines)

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
            from bayesden.files.digests import sha256_of, sha256_of_output

            hashes = {"input": sha256_of(opened.source), "output": sha256_of_output(output)}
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
        lines = [f"{' and '.join(given)}: for tables, so not used on this input"] * bool(given)
        if recipe.raw and opened.audio.format != "raw":
            lines.append("--raw: not used, as this input has a header")
        if recipe.track and not opened.audio.track:
            lines.append("--track: not used, as this input has only one")
        return lines
    is_unused = recipe.sample_format and job.targets.format in (None, *TABLE_FORMATS)
    return ["--sample-format: for audio, so not used on this output"] if is_unused else []


def _traces_for(opened: SignalFile) -> "list[Trace]":
    """One for the input and one for the output."""
    from bayesden.reports.traces import Trace

    axis = opened.table.axis if opened.table else None
    return [Trace(opened.signal, bool(opened.audio), axis) for _ in range(2)]


def _clean_other_tracks(
    job: Job, opened: SignalFile, format: str | None, cleanup: ExitStack
) -> tuple["list[tuple[AudioInput, str]]", list[str]]:
    """Each track after the first with the WAV file that now holds it, and lines for the summary."""
    audio = opened.audio
    if not (audio and audio.track and audio.track.others) or job.recipe.track:
        return [], []
    muxing = FFMPEG_FORMATS.get(format or audio.format)
    if not (muxing and muxing.has_tracks):
        count = len(audio.track.all)
        audio.warnings.append(f"only one of its {count} audio tracks is written; see --track")
        return [], []

    from bayesden.files.audio.ffmpeg import scratch_folder

    others, lines, folder = [], [], scratch_folder(cleanup)
    for number in audio.track.others:
        recipe, path = replace(job.recipe, track=str(number)), f"{folder}/{number}.wav"
        other = cleanup.enter_context(open_signal(audio.track.path, recipe))
        assert other.audio
        denoising = Denoising(other.signal, recipe, job.sides, job.threads)
        kept = replace(
            recipe, bitrate=None, sample_format=None if other.audio.encoding else "pcm24"
        )
        with (
            writing(path),
            open(path, "xb") as file,
            open_sink(file, path, other, "wav", kept) as sink,
        ):
            write_signals(denoising, [sink])
        others.append((other.audio, path))
        levels = summary.describe_levels(report_of(denoising, recipe), recipe, True)
        told = [other.description, *denoising.outcome.notes, *levels, *sink.notes]
        lines += [f"track {number}: {line}" for line in told]
        faults = [*other.audio.warnings, *denoising.outcome.warnings, *_clipping(sink)]
        audio.warnings.extend(f"track {number}: {fault}" for fault in faults)
    return others, lines


def _clipping(sink: Sink) -> list[str]:
    remedy = "--sample-format float32 in a WAV keeps them"
    return [f"{sink.clipped:,} sample(s) were clipped; {remedy}"] if sink.clipped else []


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
        warnings += [f"{name}: {warning}" for warning in (*sink.warnings, *_clipping(sink))]
    if opened.source.interrupted:
        kept = summary.describe_signal(opened.signal, denoising.frames)
        warnings.append(f"{output}: stopped by Ctrl-C; what had arrived is kept: {kept}")
    return Done(
        f"{opened.source.name} -> {output}",
        float(report.noise_variance.mean()),
        report.snr_before_db,
        report.snr_after_db,
        sinks[0].clipped,
        full_scale,
        lines,
        [*opened.notes, *denoising.outcome.notes, *sinks[0].notes],
        warnings,
        opened.source.interrupted,
    )
