"""Whether a recording or an array is sound, or comes from a sensor."""

from bayesden.dsp.signal import HIGHEST_AUDIO_RATE, LOWEST_AUDIO_RATE, Signal
from bayesden.dsp.stream import Stream


def sampled(stream: Stream, kind: str | None = None, timed: bool = True) -> Signal:
    """A signal with numbered channels, whose rate tells its kind unless `kind` does."""
    names = tuple(str(number + 1) for number in range(stream.channels))
    is_audio = kind == "audio" if kind else LOWEST_AUDIO_RATE <= stream.rate <= HIGHEST_AUDIO_RATE
    return Signal(stream, names, is_audio, timed)
