"""Shrinkage under the trained speech prior."""

from dataclasses import replace

from bayesden.denoising.framewise import shrink_framewise
from bayesden.denoising.task import Shrinking, Task
from bayesden.priors.speech.prior import SpeechPrior
from bayesden.spectral.bins import Spectrum


def shrink_speech(task: Task) -> Shrinking:
    # The prior finds ν² itself. Naming any noise spares the engine its own search for the floor.
    unsearched = replace(task, noise=Spectrum.white(1.0))
    return shrink_framewise(unsearched, SpeechPrior(task.stream.rate))
