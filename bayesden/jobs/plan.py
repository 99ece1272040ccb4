"""From a request to its jobs. Every clash is found here, before any work starts."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from bayesden.errors import BayesdenError, UsageError
from bayesden.files.outputs import check_outputs, is_regular_target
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
    skipped: bool


class Plan(NamedTuple):
    items: list[Item]
    notes: Sequence[str] = ()
    # Where a recipe goes that belongs to no one input.
    shared_recipe: str | None = None


def plan(request: Request) -> Plan:
    if request.summary is not None:
        check_csv_or_json(request.summary, "a summary")
    found = _plan_one(request) if request.out_dir is None else _plan_many(request, request.out_dir)
    try:
        _check(request, found)
    except BayesdenError as error:
        if request.out_dir is not None and not request.skip_existing and "--force" in error.remedy:
            error.remedy += ", or --skip-existing to resume"
        raise
    return found


def _plan_one(request: Request) -> Plan:
    (source,), output = request.inputs, "-" if request.output is None else request.output
    format = request.recipe.format or format_by_name(output, source)
    return Plan([_item(request, source, request.extras.beside(source, output, format))])


def _plan_many(request: Request, out_dir: str) -> Plan:
    from bayesden.jobs.walk import list_batch

    if os.path.exists(out_dir) and not os.path.isdir(out_dir):
        raise BayesdenError("is not a folder", "name a folder for --out-dir", out_dir)
    extras, format = request.extras, request.recipe.format
    ignored = [*request.also_read, *filter(None, [request.summary])]
    listing = list_batch(request.inputs, out_dir, format, ignored)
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
        _item(request, source, extras.beside(source, output, format))
        for source, output in listing.pairs
    ]
    return Plan(items, listing.notes, shared_recipe)


def _item(request: Request, source: str, targets: Targets) -> Item:
    exists = is_regular_target(targets.output) and os.path.exists(targets.output)
    return Item(source, targets, request.skip_existing and exists)


def _check(request: Request, found: Plan) -> None:
    named = [path for path in (request.summary, found.shared_recipe) if path is not None]
    written = [*(path for item in found.items for path in item.targets.paths), *named]
    inside = None if request.out_dir is None else os.path.join(os.path.abspath(request.out_dir), "")
    # Nothing lies in a folder that is yet to be made, so there outputs can only hit each other.
    unmade: set[str] = set()
    placed = []
    for path in written:
        full = os.path.abspath(path)
        if not (inside and full.startswith(inside)) or os.path.isdir(os.path.dirname(full)):
            placed.append(path)
        elif full in unmade:
            raise UsageError("is named for two outputs", "give each output its own name", path)
        else:
            unmade.add(full)
    read = [*(item.input for item in found.items), *request.also_read]
    check_outputs(placed, read, request.force or request.skip_existing)
    if request.skip_existing and not request.force:
        # Resuming may replace only the default report that a stopped run left without its signal.
        for item in found.items:
            spared = item.targets.report if item.targets.report_is_default else None
            named += [] if item.skipped else [p for p in item.targets.paths if p != spared]
        check_outputs(filter(os.path.exists, named), (), force=False)
