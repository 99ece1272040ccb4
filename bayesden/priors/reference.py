"""σ_k² from a clean example."""

from bayesden.dsp.average import mean_energies
from bayesden.dsp.bins import Spectrum, bin_frequencies, fast_length
from bayesden.dsp.signal import Signal, bridged, offset_of
from bayesden.profile import Profile

# Finer bins would describe this one example, not signals like it.
_LONGEST_FRAME = 4096
_FEWEST_FRAMES = 4


def measure_reference(example: Signal, file: str, head_frames: int) -> Profile:
    head, stream = example.stream.peek(head_frames)
    length = fast_length(min(_LONGEST_FRAME, head.shape[1] / _FEWEST_FRAMES))
    energies, _ = mean_energies(bridged(stream), length, offset_of(head))
    spectrum = Spectrum(bin_frequencies(length, stream.rate), energies)
    return Profile(spectrum, example.names, stream.rate, file, example.timed)
