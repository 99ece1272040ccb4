"""The trained network as a prior for frames of audio at any rate."""

from functools import cache
from typing import NamedTuple

import numpy as np

from bayesden.arrays import Complexes, Floats, Integers
from bayesden.dsp.bands import Bands
from bayesden.dsp.bins import Spectrum, bin_energies
from bayesden.dsp.frames import Frames
from bayesden.priors.trained import WEIGHTS_FILE
from bayesden.priors.trained.features import (
    AHEAD,
    BAND_WIDTHS,
    BANDS,
    FRAME_SECONDS,
    PAST,
    SINGLE_BINS,
    SPAN,
    Features,
    Levels,
    features,
    phase_products,
)
from bayesden.priors.trained.linking import linked_share
from bayesden.priors.trained.network import REACH, VOICE, WANTED, Network
from bayesden.priors.trained.sub_bass import SUB_BASS, kept_share
from bayesden.priors.trained.ultrasound import ultrasound_shares, ultrasound_widths

# A lower rate is framed as this one is, since the network needs that many bins.
LOWEST_RATE = 4000
# Live, it runs anew for every frame, on this many frames before it and this many from it on.
LIVE_PAST, LIVE_FUTURE = 12 * SPAN - 3, 2
REACH_SPANS = REACH // SPAN + 1
# Keeps a given noise within float32. The loudest sample is about 1.
MOST_NOISE = 1e12


def frames_at(rate: float) -> Frames:
    return Frames(rate, Frames.lasting(FRAME_SECONDS, max(rate, LOWEST_RATE)).length)


class _Heard(NamedTuple):
    """For each group of channels: band energies, phase products, and the given noise or NaN."""

    energies: Floats
    products: Complexes
    given: Floats

    def pooled(self) -> "_Heard":
        if len(self.given) == 1:
            return self
        return _Heard(*(np.mean(part, axis=0, keepdims=True) for part in self))


class TrainedPrior:
    """σ² is the voice if `voice_only`, and otherwise all wanted sound. The rest is ν².

    Channels are `linked`, or not, or with None are linked where they share their sound.
    """

    # 60 dB, which is as good as the absence of a limit that the network is trained with.
    floor = 0.001

    def __init__(
        self,
        rate: float,
        voice_only: bool,
        linked: bool | None,
        noise: Spectrum | None = None,
        live: bool = False,
    ) -> None:
        self.frames, self.linked, self.live = frames_at(rate), linked, live
        self.bands = _bands(self.frames.hop + 1)
        self.grid = 1 if live else SPAN
        self.past = LIVE_PAST if live else (PAST + REACH_SPANS) * SPAN
        self.future = LIVE_FUTURE if live else (AHEAD + REACH_SPANS) * SPAN
        self._output = VOICE if voice_only else WANTED
        self._given = (
            None if noise is None else self.bands.means(noise.at(self.frames.frequencies), float)
        )

    def energies(self, spectra: Complexes, scale: Floats, own: slice) -> tuple[Floats, Floats]:
        # Whole spans are made up by a mirror image: at the signal's end, or live at the far end.
        count = spectra.shape[1]
        spare = -count % SPAN
        before = spare if self.live else 0
        order = np.pad(np.arange(count), (before, spare - before), "symmetric")
        own = slice(own.start + before, own.stop + before)
        near = _near(own, len(order))

        observed = np.stack([self.bands.means(bin_energies(channel)) for channel in spectra])
        observed = observed[:, order] if spare else observed
        products = phase_products(spectra[..., : SINGLE_BINS + 1][:, order[near]])
        given = np.full((len(spectra), observed.shape[2]), np.nan)
        if self._given is not None:
            given[:] = (self._given * scale[:, None] ** 2).clip(max=MOST_NOISE)
        heard = _Heard(observed, products, given.astype(np.float32))

        weight = self._linked_share(observed, own)
        pooled = heard.pooled()
        observed = pooled.energies if weight.min() == 1 else observed
        shares = np.zeros_like(observed[:, own])
        # The network runs on the channels together, and apart, only where that has a say.
        for channels, say in ((pooled, weight), (heard, 1 - weight)):
            if len(frames := np.flatnonzero(say)):
                part = slice(frames[0], frames[-1] + 1)
                wanted = slice(own.start + part.start, own.start + part.stop)
                shares[:, part] += say[part] * self._shares(channels, near.start, wanted)
        signal = shares * observed[:, own]
        return signal, observed[:, own] - signal

    def _linked_share(self, observed: Floats, own: slice) -> Floats:
        if self.linked is not None or len(observed) == 1:
            return np.full((own.stop - own.start, 1), self.linked is not False, np.float32)
        return linked_share(observed[..., :BANDS]).repeat(SPAN)[own, None]

    def _shares(self, heard: _Heard, first: int, own: slice) -> Floats:
        """σ² / (σ² + ν²) for each group of channels, own frame and band.

        The phase products start at frame `first`.
        """
        observed, products, given = heard
        near = _near(own, observed.shape[1])
        products = products[:, near.start - first : near.stop - first]
        groups, _, bands = observed.shape
        shares = np.zeros((groups, own.stop - own.start, max(bands, BANDS)), np.float32)
        within = slice(own.start - near.start, own.stop - near.start)
        # One group at a time stays in the cache.
        for group, out in enumerate(shares):
            one = np.s_[group : group + 1]
            audible = _audible(observed[one])
            levels = Levels.of(audible)
            seen = features(audible, levels, products[one], _audible(given[one]), near)
            clip = Features(*(part[0] for part in seen))
            log_odds = _network().log_odds(clip, near, within, self._output)
            # The logistic function, in the form that cannot overflow.
            out[:, :BANDS] = 0.5 + 0.5 * np.tanh(0.5 * log_odds)
            if self._given is None:
                means = levels.mean[0, np.arange(own.start, own.stop) // SPAN]
                kept = kept_share(audible[0, own], means, out[:, :BANDS])
                out[:, SUB_BASS] = np.maximum(out[:, SUB_BASS], kept[:, None])
        if bands > BANDS and self._output == WANTED:
            above = ultrasound_shares(observed[..., BANDS:], self.bands.widths[BANDS:])
            shares[..., BANDS:] = above[:, own]
        # A noise that is given as 0 leaves nothing to remove.
        shares[~given.any(axis=1)] = 1
        return shares[..., :bands]


def _near(own: slice, frames: int) -> slice:
    """The whole spans that the network's layers reach from these frames."""
    first, last = (own.start - REACH) // SPAN, (own.stop - 1 + REACH) // SPAN + 1
    return slice(max(first, 0) * SPAN, min(last * SPAN, frames))


def _audible(per_band: Floats) -> Floats:
    """The network's bands, with 0 in those that the rate lacks."""
    if per_band.shape[-1] >= BANDS:
        return per_band[..., :BANDS]
    filled = np.zeros((*per_band.shape[:-1], BANDS), np.float32)
    filled[..., : per_band.shape[-1]] = per_band
    return filled


@cache
def _bands(bins: int) -> Bands:
    """Those whose centres lie under Nyquist. The last one takes what bins are left."""
    widths: Integers = np.r_[BAND_WIDTHS, ultrasound_widths()]
    widths = widths[np.cumsum(widths) - widths / 2 < bins]
    widths[-1] += bins - widths.sum()
    return Bands(widths)


@cache
def _network() -> Network:
    with np.load(WEIGHTS_FILE) as arrays:
        return Network(arrays)
