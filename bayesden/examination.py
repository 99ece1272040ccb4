"""A signal's noise, given or found, for a caller who wants no clean signal."""

from bayesden.dsp.bins import Spectrum
from bayesden.dsp.frames import Frames
from bayesden.dsp.signal import Signal
from bayesden.estimators.blind_noise import BlindNoise
from bayesden.estimators.task import Task
from bayesden.noise.sources import given_noise
from bayesden.pipeline import Method, check_size
from bayesden.recipe import Recipe


class Listening:
    """Each channel's `noise`, in the bins of `frames`, is there once `stream` has been read."""

    def __init__(self, signal: Signal, recipe: Recipe, threads: int) -> None:
        check_size(signal)
        method = Method.of(signal, recipe)
        self.frames = Frames(signal.stream.rate, method.resolution.length)
        given, stream = given_noise(signal, recipe, None, method.resolution, linked=False)
        task = Task(stream, linked=False, threads=threads, head=method.head)
        self.stream, self._noise = (
            BlindNoise(stream, lambda: given) if given else method.blind_noise(task)
        )

    @property
    def noise(self) -> Spectrum:
        return Spectrum(self.frames.frequencies, self._noise().at(self.frames.frequencies))
