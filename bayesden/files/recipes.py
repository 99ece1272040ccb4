"""Recipes as TOML. A recipe is data: it holds settings, and a record of the run that saved it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, BinaryIO

from bayesden import __version__
from bayesden.errors import BayesdenError, UsageError, naming, unknown_format
from bayesden.files.digests import sha256_of
from bayesden.files.formats import FORMATS, SAMPLE_FORMATS
from bayesden.files.inputs import open_input
from bayesden.recipe import SIDE_FILES, TRAINED_PRIORS, Recipe

# Version 2 adds settings, and `hum` became a list. Version 1 needs no migration.
FORMAT_VERSION = 2
MAX_RECIPE_BYTES = 1 << 20

_RECORD = "made_with"
_VERSION = "bayesden_version"
_HASHED = ("input", "output", "speech_weights", *SIDE_FILES)
_HEADING = """\
# A bayesden recipe. Use it with: bayesden denoise INPUT -o OUTPUT --recipe FILE
# "auto" is found from each input. Paths start from this file's folder.

"""


@dataclass(frozen=True)
class SavedRecipe:
    recipe: Recipe
    record: Mapping[str, Any]
    name: str

    def changes(self, used: Recipe) -> list[str]:
        """What differs from the run that saved it, among the things that `used` still takes."""
        found = []
        if self.record.get(_VERSION, __version__) != __version__:
            found.append(
                f"{self.name} was saved by bayesden version {self.record[_VERSION]}, "
                f"and this is {__version__}: the result may differ"
            )
        kept = self.recipe.side_files
        for role, digest in _ingredient_hashes(used).items():
            path = used.side_files.get(role)
            if kept.get(role) == path and self.record.get(f"{role}_sha256", digest) != digest:
                found.append(
                    f"{path or 'the trained model'} has changed since {self.name} was saved"
                )
        return found


def read_recipe(path: str) -> SavedRecipe:
    import tomllib

    with open_input(path) as source:
        name = source.name
        data = source.read(0, MAX_RECIPE_BYTES + 1)
    if len(data) > MAX_RECIPE_BYTES:
        raise BayesdenError("is too large to be a recipe", "name a TOML file of settings", name)
    try:
        document = tomllib.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise BayesdenError(f"is not a TOML recipe: {error}", file=name) from None

    settings = {key.replace("-", "_"): value for key, value in document.items()}
    if len(settings) < len(document):
        raise UsageError("has a setting twice, with - and with _", "keep one", name)
    version = settings.pop("format_version", FORMAT_VERSION)
    if version not in (1, FORMAT_VERSION):
        raise unknown_format(version, FORMAT_VERSION, name)
    record = settings.pop(_RECORD, {})
    with naming(name):
        _check_record(record)
        recipe = Recipe.of(settings)
        check_formats(recipe)
    folder = os.path.dirname(os.path.realpath(path)) if os.path.isfile(path) else os.getcwd()
    beside: dict[str, Any] = {
        role: os.path.normpath(os.path.join(folder, file))
        for role, file in recipe.side_files.items()
    }
    return SavedRecipe(replace(recipe, **beside), record, name)


def write_recipe(file: BinaryIO, folder: str, recipe: Recipe, hashes: Mapping[str, str]) -> None:
    """For a recipe that will lie in `folder`. `hashes` are those of the input and the output."""
    import tomli_w

    settings = recipe.settings()
    for role, path in recipe.side_files.items():
        real = os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))
        # Windows has no relative path to another drive.
        is_near = os.path.splitdrive(real)[0].lower() == os.path.splitdrive(folder)[0].lower()
        settings[role] = os.path.relpath(real, folder) if is_near else real
    hashes = {**hashes, **_ingredient_hashes(recipe)}
    record = {_VERSION: __version__} | {f"{role}_sha256": hashes[role] for role in hashes}
    text = tomli_w.dumps({"format_version": FORMAT_VERSION, **settings, _RECORD: record})
    try:
        file.write((_HEADING + text).encode())
    except UnicodeEncodeError:
        raise BayesdenError("a recipe cannot hold a name that is not UTF-8", "rename it") from None


def check_formats(recipe: Recipe) -> None:
    for name, known in (("format", FORMATS), ("sample_format", SAMPLE_FORMATS)):
        if getattr(recipe, name) not in (None, *known):
            problem = f"{name} is {getattr(recipe, name)!r}"
            raise UsageError(problem, f"choose from {', '.join(known)}")


def check_saveable(recipe: Recipe) -> None:
    for path in recipe.side_files.values():
        if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
            raise UsageError("a recipe cannot refer to a pipe", "save it to a file first", path)


def _ingredient_hashes(recipe: Recipe) -> dict[str, str]:
    hashes = {}
    for role, path in recipe.side_files.items():
        if os.path.isfile(path):
            with open_input(path) as source:
                hashes[role] = sha256_of(source)
    if recipe.learned_prior in TRAINED_PRIORS:
        from bayesden.priors.trained import weights_hash

        hashes["speech_weights"] = weights_hash()
    return hashes


def _check_record(record: object) -> None:
    known = [_VERSION, *(f"{role}_sha256" for role in _HASHED)]
    if not isinstance(record, dict):
        raise UsageError(f"{_RECORD} is {record!r}, not a table", "leave it out")
    for key in record.keys() - known:
        raise UsageError(f"[{_RECORD}] has no key {key!r}", f"settings go above [{_RECORD}]")
