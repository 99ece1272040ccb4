"""The noise source that a recipe names, as a spectrum for one signal."""

from bayesden.dsp.bins import Spectrum
from bayesden.dsp.signal import Signal
from bayesden.dsp.stream import Stream
from bayesden.errors import BayesdenError
from bayesden.noise.given import Resolution, measure_noise, region_of
from bayesden.profile import Profile
from bayesden.recipe import Recipe

# A region within a pipe's first so many samples is held in memory; a later one needs a spool.
_NEAR_SAMPLES = 1 << 22


def reads_far_ahead(recipe: Recipe, stream: Stream) -> bool:
    return any(
        region.end is None or region.end * stream.rate * stream.channels > _NEAR_SAMPLES
        for region in recipe.noise_region
    )


def given_noise(
    signal: Signal,
    recipe: Recipe,
    profile: Profile | None,
    resolution: Resolution,
    linked: bool | None,
) -> tuple[Spectrum | None, Stream]:
    """ν_k², or None if it is to be estimated, and the signal's stream, still unread."""
    stream = signal.stream
    if recipe.noise_var is not None:
        return Spectrum.white(recipe.noise_var), stream
    if recipe.noise_region:
        source = stream
        if not stream.replayable:
            last = max(region.end or 0 for region in recipe.noise_region)
            head, stream = stream.peek(round(last * stream.rate) + 1)
            source = Stream.of_array(head, stream.rate)
        regions = [region_of(source, region) for region in recipe.noise_region]
        spectrum = measure_noise(regions, resolution)
        profile = Profile(spectrum, signal.names, None, "")
    if profile is None:
        return None, stream
    if not profile.covers(signal):
        raise BayesdenError(
            f"the noise in {profile.file} was taken at {profile.rate:g} Hz, "
            f"and does not cover this input's {stream.rate:g} Hz",
            "take it at the input's rate or a higher one",
        )
    return profile.for_signal(signal, linked), stream
