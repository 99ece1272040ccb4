"""Energies that were measured on one signal, carried over to another."""

from typing import NamedTuple

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.bins import Spectrum
from bayesden.dsp.signal import Signal
from bayesden.dsp.stream import SAME_RATE
from bayesden.errors import BayesdenError


class Profile(NamedTuple):
    """A spectrum with a name for each group, and the `file` that it came from.

    Its energies are per unitary bin at `rate`, or at any signal's own rate if that is None.
    Where it is not `timed`, its frequencies are cycles per sample.
    """

    spectrum: Spectrum
    names: tuple[str, ...]
    rate: float | None
    file: str
    timed: bool = True

    def covers(self, signal: Signal) -> bool:
        if self.rate is None or not (self.timed and signal.timed):
            return True
        return signal.stream.rate <= self.rate * (1 + SAME_RATE)

    def for_signal(self, signal: Signal, linked: bool | None) -> Spectrum:
        """One group if `linked`, else one a channel; with None, one a channel if they match."""
        frequencies, energies = self.spectrum.frequencies, self._groups_for(signal, linked)
        if self.rate is None:
            return Spectrum(frequencies, energies)
        ratio = signal.stream.rate / self.rate
        if self.timed and signal.timed and abs(ratio - 1) > SAME_RATE:
            # The density per Hz carries over, and a bin's energy is that times half the rate.
            return Spectrum(frequencies, energies * ratio)
        return Spectrum(frequencies * ratio, energies)

    def _groups_for(self, signal: Signal, linked: bool | None) -> Floats:
        energies, channels = self.spectrum.energies, signal.stream.channels
        folded = [name.casefold() for name in self.names]
        if all(name.casefold() in folded for name in signal.names):
            energies = energies[[folded.index(name.casefold()) for name in signal.names]]
        elif not linked and len(energies) > 1 and not self._matches_by_position(signal):
            if linked is None:
                return self._groups_for(signal, linked=True)
            raise BayesdenError(
                f"its channels ({', '.join(self.names)}) "
                f"do not match the input's ({', '.join(signal.names)})",
                "give it the same names, or a single channel",
                self.file,
            )
        if linked:
            return energies.mean(axis=0, keepdims=True)
        return np.broadcast_to(energies, (channels, energies.shape[1]))

    def _matches_by_position(self, signal: Signal) -> bool:
        """Only where one side has no names of its own, so that none can be contradicted."""
        unnamed = (
            all(name.removeprefix("column ").isdigit() for name in names)
            for names in (self.names, signal.names)
        )
        return len(self.names) == len(signal.names) and any(unnamed)
