"""The passband prior R_ss = U·diag(σ_k²)·Uᴴ, with σ_k² flat in each band and 0 between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from bayesden.arrays import Floats
from bayesden.dsp.bins import Spectrum, bin_frequencies, bin_weights
from bayesden.errors import BayesdenError
from bayesden.notation import Band, brief_duration

# A bin this close to an edge, as a share of the edge, is on it: k·rate/N is rounded.
_ON_EDGE = 1e-9
# A rate that was worked out from time stamps can fall short of the true one by this share.
_NYQUIST_SLACK = 1e-6
WIDEST_TRANSITION_HZ = 100.0
# A transition is no wider than this share of a band, a gap or an edge's own frequency.
TRANSITION_SHARE = 0.25


def transition_for(rate: float, bands: Sequence[Band]) -> float:
    """The widest transition, in Hz, that leaves every band and gap its shape."""
    limits = {rate / 2}
    for band in bands:
        limits |= {band.low, band.high or 0}
    spans = [above - below for below, above in pairwise(sorted(limits - {rate / 2} | {0}))]
    spans += [(rate / 2 if band.high is None else band.high) - band.low for band in bands]
    narrowest = min((span for span in spans if span > 0), default=rate / 2)
    return min(WIDEST_TRANSITION_HZ, TRANSITION_SHARE * narrowest)


@dataclass(frozen=True)
class BandPrior:
    """`energies` is (groups, bands): σ_k², or its ratio to the noise for a band given in dB."""

    bands: tuple[Band, ...]
    lows: Floats
    highs: Floats
    energies: Floats
    rate: float
    unit: str

    @classmethod
    def of(cls, bands: Sequence[Band], rate: float, unit: str) -> "BandPrior":
        nyquist = rate / 2
        ordered = tuple(sorted(bands, key=lambda band: band.low))
        for band in ordered:
            if band.periods and unit != "Hz":
                raise BayesdenError(f"the band {band} needs the sample rate", "give --rate")
            if max(band.low, band.high or 0) <= nyquist * (1 + _NYQUIST_SLACK):
                continue
            if band.periods:
                problem = f"the shortest period in this signal is {brief_duration(2 / rate)}"
                raise BayesdenError(problem, f"start the band {band} there")
            raise BayesdenError(
                f"the band {band} goes above the Nyquist frequency, {nyquist:g} {unit}",
                "lower it" + ("" if unit == "Hz" else ", or give --rate to work in Hz"),
            )
        lows = np.minimum([band.low for band in ordered], nyquist)
        highs = np.array([nyquist if band.high is None else band.high for band in ordered])
        highs[highs > nyquist * (1 - _NYQUIST_SLACK)] = nyquist
        energies = [
            (band.energy or 0) if band.decibels is None else 10 ** (band.decibels / 10)
            for band in ordered
        ]
        return cls(ordered, lows, highs, np.array([energies], dtype=float), rate, unit)

    @property
    def edges(self) -> list[float]:
        return sorted({*self.lows.tolist(), *self.highs.tolist()} - {0, self.rate / 2})

    @property
    def holds_zero(self) -> bool:
        return bool(self.lows[0] == 0)

    def slices(self, frequencies: Floats) -> list[slice]:
        """Each band's part of the ascending `frequencies`. The upper band owns a shared edge."""
        starts = np.searchsorted(frequencies, self.lows * (1 - _ON_EDGE))
        stops = np.searchsorted(frequencies, self.highs * (1 + _ON_EDGE), side="right")
        stops[:-1] = np.minimum(stops[:-1], starts[1:])
        return [slice(start, stop) for start, stop in zip(starts, stops, strict=True)]

    def signal(self, frequencies: Floats, noise: Floats) -> Floats:
        signal = np.zeros((max(len(self.energies), len(noise)), len(frequencies)))
        for band, bins, energy in zip(
            self.bands, self.slices(frequencies), self.energies.T, strict=True
        ):
            signal[:, bins] = energy[:, None] * (1 if band.decibels is None else noise[:, bins])
        return signal

    def check_bins(self, length: int, wider_than: float = np.inf) -> None:
        """Refuses a band that holds no bin of a `length`-point DFT, unless it is wide anyway."""
        spacing = self.rate / length
        first = np.ceil(self.lows * (1 - _ON_EDGE) / spacing) * spacing
        next_lows = np.append(self.lows[1:], np.inf) * (1 - _ON_EDGE)
        holds_one = (first <= self.highs * (1 + _ON_EDGE)) & (first < next_lows)
        for index in np.flatnonzero(~holds_one & (self.highs - self.lows <= wider_than)):
            raise BayesdenError(
                f"the band {self.bands[index]} holds no bin: "
                f"{length:,} samples put them {spacing:.4g} {self.unit} apart",
                "widen it, or use a longer signal",
            )

    def check_widths(self) -> None:
        for index in np.flatnonzero(self.highs == self.lows):
            raise BayesdenError(
                f"the band {self.bands[index]} has no width, so it holds no bin of a stream",
                "widen it, or use --exact",
            )

    def shares(self, length: int | None = None) -> Floats:
        """The share of all bins in each band, of a `length`-point DFT or of an endless one."""
        if length is None:
            return (self.highs - self.lows) / (self.rate / 2)
        weights = bin_weights(length)
        slices = self.slices(bin_frequencies(length, self.rate))
        return np.array([weights[bins].sum() for bins in slices]) / length

    def with_power(self, power: float, length: int | None) -> "BandPrior":
        """The same shape, or a flat one, scaled to the mean square P = (1/N) Σ c_k σ_k²."""
        shape = self.energies if self.energies.any() else np.ones_like(self.energies)
        shape = shape / shape.max()
        return replace(self, energies=shape * power / (shape @ self.shares(length)))

    def learned_from(self, observed: Floats, length: int, noise: Spectrum) -> "BandPrior":
        """With EM's σ² in the bands that have none, from the mean |x_k|² in each group and bin."""
        frequencies, counts = bin_frequencies(length, self.rate), bin_weights(length)
        levels = np.broadcast_to(noise.at(frequencies), observed.shape)
        energies = np.broadcast_to(self.energies, (len(observed), len(self.bands))).copy()
        for index, bins in enumerate(self.slices(frequencies)):
            if not self.bands[index].is_learned:
                continue
            if bins.start >= bins.stop:
                # Narrower than the analysis, so the nearest bin speaks for it.
                nearest = min(bins.start, len(frequencies) - 1)
                bins = slice(nearest, nearest + 1)
            for group, (seen, level) in enumerate(zip(observed, levels, strict=True)):
                energies[group, index] = _likeliest(seen[bins], counts[bins], level[bins])
        return replace(self, energies=energies)

    def span(self, index: int) -> str:
        return (
            self.bands[index].periods or f"{self.lows[index]:g}-{self.highs[index]:g} {self.unit}"
        )

    def describe(self, index: int) -> str:
        band, span = self.bands[index], self.span(index)
        if band.decibels is not None:
            return f"{span}, {band.decibels:g} dB above the noise"
        least, most = self.energies[:, index].min(), self.energies[:, index].max()
        return f"{span}, energy {least:.4g}" + (f" to {most:.4g}" if most > least else "")


def _likeliest(observed: Floats, counts: Floats, noise: Floats) -> float:
    """In white noise, EM ends at the mean excess."""
    if (noise == noise[0]).all():
        return max(float(observed @ counts / counts.sum() - noise[0]), 0)
    from bayesden.gaussian.em import learn_prior_variance

    return learn_prior_variance(observed, counts, noise).prior_variance
