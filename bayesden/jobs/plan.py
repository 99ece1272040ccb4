"""From a request to its jobs. Every clash is found here, before any work starts."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from bayesden.errors import BayesdenError, UsageError
from bayesden.files.outputs import already_exists, existing_outputs
from bayesden.jobs.targets import Extras, Targets, check_csv_or_json, format_by_name
from bayesden.recipe import Recipe


class Request(NamedTuple):
    inputs: Sequence[str]
    recipe: Recipe
    extras: Extras
    # Files besides the inputs that are read, and so may not be written.
    also_read: Sequence[str]
    output: str | None = None
    out_dir: str | None = None
    summary: str | None = None
    skip_existing: bool = False
    force: bool = False


class Item(NamedTuple):
    input: str
    targets: Targets
    found_in_folder: bool = False
    skipped: bool = False


class Plan(NamedTuple):
    items: list[Item]
    # A folder's files that are neither audio nor tables.
    others: Sequence[str] = ()
    notes: Sequence[str] = ()
    # Where a recipe goes that belongs to no one input.
    shared_recipe: str | None = None
    # Default reports whose signal is gone, and which a resumed batch writes anew.
    stale_reports: Sequence[str] = ()


def plan(request: Request) -> Plan:
    if request.summary is not None:
        check_csv_or_json(request.summary, "a summary")
    is_batch = request.out_dir is not None
    found = _plan_one(request) if request.out_dir is None else _plan_many(request, request.out_dir)
    written = [path for item in found.items for path in item.targets.paths]
    written += [path for path in (request.summary, found.shared_recipe) if path is not None]
    read = [*(item.input for item in found.items), *request.also_read]
    existing = existing_outputs(written, read, makes_folders=is_batch)
    if request.skip_existing:
        return _resumed(request, found, set(existing))
    if existing and not request.force:
        raise already_exists(existing[0], ", or --skip-existing to resume" * is_batch)
    return found


def _plan_one(request: Request) -> Plan:
    (source,), output = request.inputs, "-" if request.output is None else request.output
    format = request.recipe.format or format_by_name(output, source)
    return Plan([Item(source, request.extras.beside(source, output, format))])


def _plan_many(request: Request, out_dir: str) -> Plan:
    from bayesden.jobs.walk import list_batch

    if os.path.exists(out_dir) and not os.path.isdir(out_dir):
        raise BayesdenError("is not a folder", "name a folder for --out-dir", out_dir)
    extras, format = request.extras, request.recipe.format
    ignored = [*request.also_read, *filter(None, [request.summary])]
    listing = list_batch(request.inputs, out_dir, format, ignored, bool(request.recipe.raw))
    shared_recipe = None
    if len(listing.pairs) > 1:
        for name in ("report", "residual", "plot"):
            if getattr(extras, name) is not None:
                raise UsageError(
                    f"--{name} names one file, and there are {len(listing.pairs)} inputs",
                    "leave it out, or clean one input",
                )
        shared_recipe, extras = extras.save_recipe, replace(extras, save_recipe=None)
    items = [
        Item(source, extras.beside(source, output, format), found_in_folder)
        for source, output, found_in_folder in listing.pairs
    ]
    return Plan(items, listing.others, listing.notes, shared_recipe)


def _resumed(request: Request, found: Plan, existing: set[str]) -> Plan:
    """Without --force, resuming replaces only default reports and a summary of our own."""
    items = [item._replace(skipped=item.targets.output in existing) for item in found.items]
    if request.force:
        return found._replace(items=items)
    stale = []
    for targets in (item.targets for item in items if not item.skipped):
        for path in filter(existing.__contains__, targets.paths):
            if not (targets.report_is_default and path == targets.report):
                raise already_exists(path)
            stale.append(path)
    if request.summary in existing:
        from bayesden.jobs.summary import read_summary

        if not read_summary(request.summary):
            raise already_exists(request.summary)
    return found._replace(items=items, stale_reports=stale)
