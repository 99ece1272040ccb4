"""Clicks and crackle: brief damage that an autoregression predicts from neither side.

A click is added noise whose variance dies away within 2 ms. That variance starts generous and is
then learned sample by sample, so a short tick loses its tail and a ringing click keeps it.
"""

from typing import NamedTuple

import numpy as np

from bayesden.arrays import Block, Floats, Integers, Mask
from bayesden.dsp.bins import fast_length
from bayesden.dsp.quantiles import robust_deviation
from bayesden.dsp.stages import Piece, Reach
from bayesden.gaussian.autoregression import Autoregression
from bayesden.repair.framing import frames_of, hops_of, normalised

# Short enough for speech to be steady. The middle three quarters of a frame are its own.
_FRAME_SECONDS, _SHORTEST_FRAME = 0.046, 512
# Enough frames to hide the cost of each call, and few enough to stay in the cache.
_PIECE_HOPS = 64
_ORDER_SECONDS, _LEAST_ORDER, _MOST_ORDER = 0.0007, 16, 64
# The longest click, and the samples by which its start may show too soon.
_CLICK_SECONDS, _SLACK = 0.002, 2
# Long tails cost most of the time. So damage is sought for so many times as long as it shows, plus
# this share of the longest click; and in crackle, with more than so many in a frame, for less.
_TAIL_RATIO, _LEAST_TAIL, _FEW = 3, 1 / 8, 3
# Errors under this share of the frame's peak energy are only its rounding.
_LEAST_VARIANCE = 1e-10
# Errors of over this many variances, both ways, are suspect.
_SUSPECT = 9.0
# A click's error is this many times the variance over `_CONTEXT_SECONDS` on each side. The first
# model, which the clicks themselves blur, asks less.
_FIRST_HEIGHT, _HEIGHT = 30.0, 100.0
_CONTEXT_SECONDS, _CONTEXT_PROBES = 0.005, 32
# After an attack the errors stay up, or else the sound's power rises by more than this factor over
# twice that time. The height grows with either rise, up to this much.
_LEAST_SWELL, _MOST_RISE = 2.0, 6.0
# Three peaks whose spacings and heights agree this well are a waveform's pitch pulses.
_SPACING_SHARE, _HEIGHT_RATIO = 0.02, 2.0
# The variance starts at this share of the error's energy, and falls by e to this power in 2 ms.
_FIRST_SHARE, _DECAY = 0.25, 5.0
# It then becomes this share of the damage's energy over a few samples. Under 1, tails that hold
# no damage vanish in a few rounds.
_LEARNED_SHARE, _NEARBY, _ROUNDS = 0.5, np.arange(-2, 3)[:, None], 3


class Clicks(NamedTuple):
    """Places count through the frames as if they lay end to end."""

    starts: Integers
    stops: Integers
    # The suspect samples within them, and their errors' energies.
    suspects: Integers
    energies: Floats


class Declick:
    """A stage whose tally is the number of clicks."""

    def __init__(self, rate: float) -> None:
        self._length = 8 * fast_length(max(_FRAME_SECONDS * rate, _SHORTEST_FRAME) / 8)
        self._margin = self._length // 8
        self._order = min(max(round(_ORDER_SECONDS * rate), _LEAST_ORDER), _MOST_ORDER)
        self._longest, self._context = round(_CLICK_SECONDS * rate), round(_CONTEXT_SECONDS * rate)
        self.grid = self._length - 2 * self._margin
        self.reach = Reach(self._margin / rate, self._margin / rate)
        self.piece_seconds = _PIECE_HOPS * self.grid / rate

    def process(self, piece: Piece) -> tuple[Block, int]:
        repaired, count = piece.samples[:, piece.own].copy(), 0
        channels = hops_of(piece, self.grid, self._margin, self._margin)
        inside = frames_of(self._inside(piece), self._length, self.grid)
        for row, samples in zip(repaired, channels, strict=True):
            frames, units = normalised(frames_of(samples, self._length, self.grid), np.float32)
            # The clicks blur this first model, so a finer one would gain nothing.
            model = Autoregression.fit(frames, self._order // 2)
            damage = self._damage(
                frames, model, self._find(frames, model, _FIRST_HEIGHT, inside), 1
            )
            if len(hit := np.flatnonzero(damage.any(axis=1))):
                frames = frames[hit]
                model = Autoregression.fit(frames - damage[hit], self._order)
                clicks = self._find(frames, model, _HEIGHT, inside[hit])
                damage[hit] = self._damage(frames, model, clicks, _ROUNDS)
                row -= (damage[:, self._margin : -self._margin] * units).ravel()[: len(row)]
                count += int(np.count_nonzero(self._is_own(clicks.starts)))
        return repaired, count

    def notes(self, tallies: list[int]) -> list[str]:
        return [f"clicks: {sum(tallies):,} removed" if any(tallies) else "clicks: none found"]

    def locate(self, samples: Floats, height: float) -> tuple[Integers, Floats]:
        """Where one channel's clicks start, and their errors' size, by the first model alone."""
        if len(samples) < self._length:
            return np.zeros(0, int), np.zeros(0)
        frames, units = normalised(frames_of(samples, self._length, self.grid), np.float32)
        clicks = self._find(frames, Autoregression.fit(frames, self._order // 2), height)
        rows, columns = np.divmod(clicks.starts, self._length)
        peaks = clicks.energies[np.searchsorted(clicks.suspects, clicks.starts)]
        own = self._is_own(clicks.starts)
        return (rows * self.grid + columns)[own], (np.sqrt(peaks) * units[rows, 0])[own]

    def _inside(self, piece: Piece) -> Mask:
        """For the samples of its hops. The mirror at a signal's end makes a kink, but no click."""
        hops = -(-(piece.own.stop - piece.own.start) // self.grid)
        times = piece.own.start + np.arange(-self._margin, hops * self.grid + self._margin)
        last = piece.samples.shape[1] - self._order // 2
        return (times > self._order - piece.start) & (times < last)

    def _is_own(self, places: Integers) -> Mask:
        return (places - self._margin) % self._length < self.grid

    def _damage(self, frames: Floats, model: Autoregression, clicks: Clicks, rounds: int) -> Floats:
        damage = np.zeros(frames.size, frames.dtype)
        if len(clicks.starts):
            gradient = model.gradient(frames)
            places, variances = self._prior(clicks, model.order)
            # Damage that is smaller than this cannot be told from the signal.
            least = model.variances / np.vecdot(model.filters, model.filters)
            for _ in range(rounds):
                rows, columns = np.divmod(places, self._length)
                damage[:] = 0
                damage[places] = model.damage(gradient, rows, columns, 1 / variances)
                variances = _LEARNED_SHARE * np.mean(damage[places + _NEARBY] ** 2, axis=0)
                places, variances = (each[variances > least[rows]] for each in (places, variances))
        return damage.reshape(frames.shape)

    def _find(
        self, frames: Floats, model: Autoregression, height: float, inside: Mask | bool = True
    ) -> Clicks:
        """It also sets the model's variances to robust ones, which the clicks do not raise."""
        order, length = self._order, self._length
        forward, backward = model.errors(frames)
        model.variances = robust_deviation(forward[:, order::4]) ** 2 + _LEAST_VARIANCE
        limits = _SUSPECT * model.variances
        is_large = (forward * forward > limits[:, None]) & inside
        is_large[:, : order + 1] = is_large[:, -order:] = False
        places = np.flatnonzero(is_large)
        # A ring is predicted well from its own tail, so it shows backward only just before it.
        beside = np.max(backward.take(places + _NEARBY) ** 2, axis=0)
        energies = np.minimum(forward.take(places) ** 2, beside)
        places, energies = (e[energies > limits[places // length]] for e in (places, energies))

        firsts = np.flatnonzero(np.diff(places, prepend=-length) > order // 4)
        counts = np.diff(firsts, append=len(places))
        starts, stops = places[firsts], places[firsts + counts - 1] + 1
        energies[firsts] = peaks = np.maximum.reduceat(energies, firsts)
        rows = starts // length

        def variance(values: Floats, begins: Integers, span: int) -> Floats:
            probes = begins[:, None] + np.arange(_CONTEXT_PROBES) * span // _CONTEXT_PROBES
            probes = probes.clip(rows[:, None] * length + order, (rows[:, None] + 1) * length - 1)
            return robust_deviation(values.take(probes)) ** 2 + _LEAST_VARIANCE

        past = np.minimum(stops, starts + self._longest) + order // 2
        near = self._context
        before, after = variance(forward, starts - near, near), variance(forward, past, near)
        swell = variance(frames, past, 2 * near) / variance(frames, starts - 2 * near, 2 * near)
        rise = np.maximum(after / before, swell / _LEAST_SWELL).clip(1, _MOST_RISE)
        around = np.maximum(np.maximum(before, after) * rise, model.variances[rows])
        is_click = (peaks > height * around) & (stops - starts < 2 * self._longest + order)
        tall = peaks > _FIRST_HEIGHT * model.variances[rows]
        is_click[tall] &= ~_is_periodic(starts[tall], peaks[tall], rows[tall])
        # A suspect that was left in beside a click would throw the click's estimate far off.
        ends = np.maximum(stops, starts + self._longest) + order
        is_click |= tall & (starts < np.maximum.accumulate(np.where(is_click, ends, 0)))
        within = np.repeat(is_click, counts)
        return Clicks(starts[is_click], stops[is_click], places[within], energies[within])

    def _prior(self, clicks: Clicks, order: int) -> tuple[Integers, Floats]:
        """The samples that may be damaged, and their variances."""
        # A click may begin too gently to show.
        starts, length = clicks.starts - 1, self._length
        ends = (starts // length + 1) * length - order
        ends[:-1] = np.minimum(ends[:-1], starts[1:])
        crowds = np.bincount(starts // length)[starts // length]
        longest = self._longest * np.clip((_FEW / crowds) ** 2, _LEAST_TAIL, 1)
        tails = _TAIL_RATIO * (clicks.stops - clicks.starts) + _LEAST_TAIL * self._longest
        stops = np.maximum(clicks.stops, clicks.starts + np.minimum(tails, longest).astype(int))
        stops = np.minimum(stops + _SLACK, ends)
        counts = stops - starts
        places = np.repeat(stops - np.cumsum(counts), counts) + np.arange(counts.sum())
        logs = np.full(len(places), -np.inf)
        # The filter can make an error far larger than the frame's peak, which no click is.
        logs[np.searchsorted(places, clicks.suspects - 1)] = np.log(np.minimum(clicks.energies, 1))
        # Each peak is held as it decays. Frames are set far apart, so that none reaches the next.
        decay = (places + places // length * length) * (_DECAY / self._longest)
        return places, _FIRST_SHARE * np.exp(np.maximum.accumulate(logs + decay) - decay)


def _is_periodic(starts: Integers, peaks: Floats, rows: Integers) -> Mask:
    periodic = np.zeros(len(starts), bool)
    # A pulse wave has two edges in each period.
    for step in (1, 2):
        trios = np.arange(len(starts) - 2 * step) + step * np.arange(3)[:, None]
        first, second = np.diff(starts[trios], axis=0)
        is_even = np.abs(first - second) <= 1 + _SPACING_SHARE * first
        is_level = peaks[trios].max(axis=0) < _HEIGHT_RATIO * peaks[trios].min(axis=0)
        periodic[trios[:, is_even & is_level & (rows[trios[0]] == rows[trios[2]])]] = True
    return periodic
