"""Carries out a planned `denoise`, and tells the user how it goes."""

import os
from collections.abc import Generator
from contextlib import closing
from functools import partial

from bayesden.cli.console import complain, progress_bar, tell, warn
from bayesden.files.outputs import Outputs, remove_leftovers
from bayesden.jobs.denoise import (
    Done,
    Job,
    Progress,
    Result,
    attempt,
    denoise_file,
    make_folder_for,
    save_recipe,
)
from bayesden.jobs.plan import Item, Plan, Request
from bayesden.jobs.sides import load_sides
from bayesden.reports.summary import noise_level, snr_change


def carry_out(request: Request, plan: Plan, cores: int, scheduler: str | None, quiet: bool) -> int:
    """Returns the exit status."""
    warnings: list[str] = []
    sides = load_sides(request.recipe, warnings)
    warn(warnings)
    pending = [item for item in plan.items if not item.skipped]
    is_batch = request.out_dir is not None
    # The plan has guarded what may not be replaced, and a job that is retried finds its own files.
    force = request.force or request.skip_existing or is_batch
    threads = 1 if scheduler else max(1, cores // max(1, len(pending)))
    jobs = [
        Job(item.input, item.targets, request.recipe, sides, force, threads) for item in pending
    ]

    results: dict[Item, Result] = {}
    with progress_bar(quiet) as progress:
        if scheduler or len(jobs) > 1:
            finished = _in_workers(jobs, cores, scheduler, progress)
        else:
            finished = _here(jobs, is_batch or request.summary is not None, progress)
        with closing(finished):
            for index, result in finished:
                results[pending[index]] = result
                if isinstance(result, Done):
                    _tell_done(result, quiet, briefly=len(plan.items) > 1)

    failures = [result for item in pending if isinstance(result := results[item], str)]
    if not quiet:
        for note in plan.notes:
            tell(note)
        if len(plan.items) > 1 or not pending:
            done, skipped = len(pending) - len(failures), len(plan.items) - len(pending)
            tell(f"{done} done, {skipped} skipped, {len(failures)} failed")
    for failure in failures:
        complain(failure)
    _write_records(request, plan, results)
    return 1 if failures else 0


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


def _tell_done(done: Done, quiet: bool, briefly: bool) -> None:
    if briefly and not quiet:
        noise = noise_level(done.noise_variance, done.full_scale)
        snr = snr_change(done.snr_before_db, done.snr_after_db)
        tell(f"{done.heading}: noise {noise}, estimated SNR {snr}")
    elif not quiet:
        tell(done.heading)
        for line in done.lines:
            tell(f"  {line}")
    warn(done.warnings)


def _write_records(request: Request, plan: Plan, results: dict[Item, Result]) -> None:
    with Outputs(request.force) as outputs:
        if plan.shared_recipe is not None:
            make_folder_for(plan.shared_recipe)
            save_recipe(outputs, plan.shared_recipe, request.recipe, {})
        if request.summary is not None:
            from bayesden.jobs.summary import write_summary

            make_folder_for(request.summary)
            rows = [(item, results.get(item)) for item in plan.items]
            write_summary(outputs.open(request.summary), request.summary, rows)
