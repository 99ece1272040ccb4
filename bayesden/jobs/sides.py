"""The side files that a recipe names, read once for any number of inputs."""

from dataclasses import replace

from bayesden.dsp.signal import Signal
from bayesden.errors import naming
from bayesden.files.signals import open_signal
from bayesden.noise.given import measure_noise
from bayesden.pipeline import Method, Sides, check_size
from bayesden.priors.reference import measure_reference
from bayesden.profile import Profile
from bayesden.recipe import Recipe


def load_sides(recipe: Recipe, warnings: list[str]) -> Sides:
    return Sides.of({role: load_side(role, recipe, warnings) for role in recipe.side_files})


def measure_side(role: str, signal: Signal, recipe: Recipe, name: str) -> Profile:
    """The spectrum of a clean example or of a noise recording."""
    check_size(signal)
    method = Method.of(signal, recipe)
    if role == "reference":
        return measure_reference(signal, name, method.head)
    with naming(name):
        spectrum = measure_noise([signal.stream], method.resolution)
    return Profile(spectrum, signal.names, signal.stream.rate, name, signal.timed)


def load_side(role: str, recipe: Recipe, warnings: list[str]) -> Profile:
    path = recipe.side_files[role]
    if role == "prior_file":
        from bayesden.files.priors import read_prior

        return read_prior(path)
    if role == "noise_profile":
        from bayesden.files.profiles import read_profile

        return read_profile(path)
    with open_signal(path, replace(recipe, track=None), spool=True) as side:
        profile = measure_side(role, side.signal, recipe, side.source.name)
        warnings.extend(side.warnings)
    return profile
