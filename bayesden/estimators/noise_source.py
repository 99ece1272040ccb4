"""The noise source that a recipe names, as a spectrum for one signal."""

from bayesden.dsp.bins import Spectrum, fast_length
from bayesden.dsp.signal import Signal
from bayesden.dsp.stream import Stream
from bayesden.errors import BayesdenError
from bayesden.noise.given import Resolution, measure_noise, region_of
from bayesden.profile import Profile
from bayesden.recipe import Recipe

# A region within a pipe's first so many samples is held in memory; a later one needs a spool.
_NEAR_SAMPLES = 1 << 22
# For one gain a bin: parts the harmonics of a hum, and is smooth enough for a filter to follow.
_AUDIO_FRAME_SECONDS = 0.064
_SERIES_FRAME = 256
_LONGEST_FRAME = 1 << 16


def reads_far_ahead(recipe: Recipe, stream: Stream) -> bool:
    return any(
        region.end is None or region.end * stream.rate * stream.channels > _NEAR_SAMPLES
        for region in recipe.noise_region
    )


def noise_resolution(recipe: Recipe, signal: Signal) -> Resolution:
    """How finely the recipe's prior needs to know the noise."""
    rate = signal.stream.rate
    if signal.is_audio and recipe.learned_prior == "adaptive":
        from bayesden.priors.adaptive import AdaptivePrior

        return Resolution(AdaptivePrior.at_rate(rate).frames.length, in_frames=True)
    length = _AUDIO_FRAME_SECONDS * rate if signal.is_audio else _SERIES_FRAME
    widths = [band.high - band.low for band in recipe.band if band.high]
    length = max([length, *(4 * rate / width for width in widths if width)])
    return Resolution(fast_length(min(length, _LONGEST_FRAME)), in_frames=False)


def given_noise(
    signal: Signal, recipe: Recipe, profile: Profile | None, linked: bool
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
        spectrum = measure_noise(regions, noise_resolution(recipe, signal), signal.is_audio)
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
