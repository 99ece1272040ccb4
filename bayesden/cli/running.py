"""Carries out a planned `denoise`, and tells the user how it goes."""

import os
from collections.abc import Generator
from contextlib import closing
from functools import partial

from bayesden.cli.console import complain, progress_bar, tell, warn
from bayesden.errors import BayesdenError
from bayesden.files.outputs import Outputs, remove_leftovers
from bayesden.jobs.attempt import LeftOut, Result, attempt, make_folder_for
from bayesden.jobs.denoise import Done, Job, Progress, denoise_file, save_recipe
from bayesden.jobs.plan import Item, Plan, Request
from bayesden.jobs.sides import load_sides
from bayesden.reports.summary import noise_level, snr_change

# A shell's status for a command that Ctrl-C ended.
_INTERRUPTED = 130
_STOPPED = "the batch was stopped first; resume it with --skip-existing"


def carry_out(request: Request, plan: Plan, cores: int, scheduler: str | None, quiet: bool) -> int:
    """Returns the exit status."""
    warnings: list[str] = []
    sides = load_sides(request.recipe, warnings)
    warn(warnings)
    pending = [item for item in plan.items if not item.skipped]
    threads = 1 if scheduler else max(1, cores // max(1, len(pending)))
    job = partial(Job, recipe=request.recipe, sides=sides, force=request.force, threads=threads)
    jobs = [job(item.input, item.targets, found_in_folder=item.found_in_folder) for item in pending]
    if plan.shared_recipe is not None:
        with Outputs(request.force) as outputs:
            make_folder_for(plan.shared_recipe)
            save_recipe(outputs, plan.shared_recipe, request.recipe, {})
    for report in plan.stale_reports:
        os.unlink(report)

    results: dict[Item, Result] = {}
    try:
        with progress_bar(quiet) as progress:
            if scheduler or len(jobs) > 1:
                finished = _in_workers(jobs, cores, scheduler, progress)
            else:
                finished = _here(jobs, (request.out_dir or request.summary) is not None, progress)
            with closing(finished):
                for index, result in finished:
                    results[pending[index]] = result
                    _tell_result(pending[index], result, quiet, briefly=len(plan.items) > 1)
        return _tell_totals(plan, results, quiet)
    except BayesdenError as lost_cluster:
        if not results:
            raise
        results = dict.fromkeys(pending, str(lost_cluster)) | results
        return _tell_totals(plan, results, quiet)
    finally:
        # Also after Ctrl-C, so that a resumed batch has the figures of what was done.
        if request.summary is not None and (results or not pending):
            from bayesden.jobs.summary import write_summary

            write_summary(request, plan, dict.fromkeys(pending, _STOPPED) | results)


def _tell_totals(plan: Plan, results: dict[Item, Result], quiet: bool) -> int:
    """Returns the exit status."""
    failures = [result for item in plan.items if isinstance(result := results.get(item), str)]
    done = [result for result in results.values() if isinstance(result, Done)]
    if not quiet:
        for note in plan.notes:
            tell(note)
        if len(plan.items) > 1 or not results:
            skipped = len(plan.items) - len(results)
            left_out = len(plan.others) + len(results) - len(done) - len(failures)
            counts = f"{len(done)} done, {skipped} skipped, {len(failures)} failed"
            tell(counts + f", {left_out} left out" * bool(left_out))
    for failure in dict.fromkeys(failures):
        complain(failure)
    return _INTERRUPTED if any(each.interrupted for each in done) else int(bool(failures))


def _here(
    jobs: list[Job], survives: bool, progress: Progress | None
) -> Generator[tuple[int, Result], None, None]:
    for job in jobs:
        if survives:
            remove_leftovers(job.targets.paths)
        yield 0, (attempt if survives else denoise_file)(job, progress)


def _in_workers(
    jobs: list[Job], cores: int, scheduler: str | None, progress: Progress | None
) -> Generator[tuple[int, Result], None, None]:
    from bayesden.jobs.batch import run_batch, size_of
    from bayesden.jobs.executors import cluster, local_pool

    if scheduler:
        finished = run_batch([_from_anywhere(job) for job in jobs], partial(cluster, scheduler))
    else:
        finished = run_batch(jobs, partial(local_pool, min(cores, len(jobs))))
    sizes = [size_of(job) + 1 for job in jobs] if progress else []
    total, done = sum(sizes), 0
    with closing(finished):
        for index, result in finished:
            yield index, result
            if progress:
                done += sizes[index]
                progress(done / total)


def _from_anywhere(job: Job) -> Job:
    """A cluster's workers have working directories of their own."""
    return job._replace(input=os.path.abspath(job.input), targets=job.targets.absolute())


def _tell_result(item: Item, result: Result, quiet: bool, briefly: bool) -> None:
    if isinstance(result, LeftOut):
        warn([f"{item.input}: left out: {result.reason}; name it to have it cleaned"])
    if not isinstance(result, Done):
        return
    if briefly and not quiet:
        noise = noise_level(result.noise_variance, result.full_scale)
        snr = snr_change(result.snr_before_db, result.snr_after_db)
        tell(f"{result.heading}: noise {noise}, estimated SNR {snr}")
    elif not quiet:
        tell(result.heading)
        for line in result.lines:
            tell(f"  {line}")
    warn(result.warnings)
