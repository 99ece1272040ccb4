"""How much of a surveyed stretch is noise.

The quiet end of a band is noise in a noisy recording, but music in a clean one. It is believed
on either of two grounds: band by band, where it is as steady and featureless as hiss; or as a
whole, where it is what is heard in the pauses of something louder. Doubt lowers the estimate,
which leaves the signal alone.

Levels are natural logarithms of energies, so 1 is 4.3 dB. Each ground is a logistic score. Its
weights were tuned for the least error on speech and music in noise, with a heavy penalty for
touching clean ones; docs/adaptive.md has the material.

Many stretches are judged at once, as (stretches, frames, bands), since Python's overhead would
otherwise exceed the arithmetic. No stretch's result depends on which others are there.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from bayesden.arrays import Floats
from bayesden.noise.survey import Cells, Survey

# Fewer frames have no quiet end to speak of.
FEWEST_FRAMES = 4
# With fewer frames than this, about 3 s, a stretch may simply hold no pause.
AMPLE_FRAMES = 50
# Pauses are judged where voices are.
VOICE_HZ = 4000
# Pauses this far under the mean, 28 dB, are those of a clean recording.
CLEAN_DEPTH = 6.5
# Digital silence hints at a recording that has no background, so its pauses count as deeper.
SILENCE_DEPTH = 0.8
# The estimate is scaled by the belief in it to this power: at even odds, by −9 dB.
CAUTION = 3
# Real noise varies by this much more than the Gaussian model allows.
SLACK = 0.03
# The hiss score is a mean over this many bands on each side, since one band can pass by chance.
HISS_REACH = 3
# Noise that never shows is set this much lower, since the signal over it is dense.
UNSEEN_MARGIN = 0.25
# A level this far over the quiet end of a short stretch cannot be its noise.
CEILING_MARGIN = 1.2

# A Gaussian's median lies this many deviations over its 20th percentile.
_FIFTH_TO_MEDIAN = 0.84


def steady_noise(stretches: Sequence[Cells], survey: Survey) -> Floats:
    """ν² as (stretches, bands)."""

    def level(cells: Cells) -> Floats:
        quiet = _QuietEnd(cells, survey)
        return np.maximum(_hiss(quiet), _background(quiet))

    return _energies(level, stretches, too_short=0)


def noise_ceiling(stretches: Sequence[Cells], survey: Survey) -> Floats:
    """The most that ν² can be during each few cells, whatever their surroundings suggest."""

    def level(cells: Cells) -> Floats:
        return _quantiles(cells.bed, 0.15)[0] + survey.scatter + CEILING_MARGIN

    return _energies(level, stretches, too_short=np.inf)


def _energies(
    level: Callable[[Cells], Floats], stretches: Sequence[Cells], too_short: float
) -> Floats:
    """Gives `level` the stretches of each length as one stack."""
    energies = np.full((len(stretches), stretches[0].bed.shape[1]), too_short, float)
    lengths = [len(cells.bed) for cells in stretches]
    for length in set(lengths) - set(range(FEWEST_FRAMES)):
        alike = [at for at, its in enumerate(lengths) if its == length]
        stack = Cells(*map(np.array, zip(*(stretches[at] for at in alike), strict=True)))
        energies[alike] = np.exp(level(stack)[:, 0])
    return energies


class _QuietEnd:
    """What both grounds are judged from. The values have one frame that stands for all."""

    def __init__(self, cells: Cells, survey: Survey) -> None:
        self.cells = cells
        self.survey = survey
        self.low, median = _quantiles(cells.bed, 0.2, 0.5)
        self.rise = np.minimum(median - self.low, 2)
        self.mean = np.exp(cells.level).mean(axis=1, keepdims=True)
        self.headroom = np.log(self.mean) - self.low
        self.likeness = cells.likeness.mean(axis=1, keepdims=True)

        # Three bands together scatter less, so a true floor shows as a narrow cluster.
        pooled = _smoothed(cells.bed - self.low)
        q3, q10, q20, q35 = _quantiles(pooled, 0.03, 0.1, 0.2, 0.35)
        least = survey.scatter / np.sqrt(3) + SLACK
        self.lowest_spread = np.log(q20 - q3 + least)
        self.lower_spread = np.log(q35 - q10 + least)
        is_quiet = pooled <= q35
        self._shares = is_quiet / is_quiet.sum(axis=1, keepdims=True)
        # Tones lift the mean energy over the bed.
        self.peakiness = np.minimum(self.mean_of(cells.level - cells.bed), 1)

    def mean_of(self, values: Floats) -> Floats:
        """Over each band's quietest third of the frames."""
        return (values * self._shares).sum(axis=1, keepdims=True)


def _hiss(quiet: _QuietEnd) -> Floats:
    """Noise that shows in some bands, and goes on under the signal in those below."""
    doubt = _discount(np.logaddexp(_quiet_end_is_hiss(quiet), _whole_band_is_hiss(quiet)))
    # The median, or where signal lifts that, where it would lie in Gaussian noise.
    level = quiet.low + np.minimum(quiet.rise, _FIFTH_TO_MEDIAN * quiet.survey.scatter)
    shown = np.minimum(level, _smoothed(level, HISS_REACH)) + doubt
    from_above = np.maximum.accumulate(shown[..., ::-1], axis=2)[..., ::-1] - UNSEEN_MARGIN
    return np.maximum(level + doubt, np.minimum(from_above, level))


def _quiet_end_is_hiss(quiet: _QuietEnd) -> Floats:
    """Log odds, from a narrow cluster of levels that has no fine structure."""
    likeness = np.minimum(np.maximum(quiet.mean_of(quiet.cells.likeness), -0.1), 0.5)
    evidence = 4 * quiet.lowest_spread + 25 * likeness + 12 * quiet.peakiness
    return -2.2 - _smoothed(evidence, HISS_REACH)


def _whole_band_is_hiss(quiet: _QuietEnd) -> Floats:
    """Log odds, from a level that never varies more than Gaussian noise does."""
    deviation = quiet.cells.bed.std(axis=1, keepdims=True)
    variation = np.maximum(deviation / (quiet.survey.scatter + SLACK), 1)
    unsteadiness = np.minimum(np.log(variation), 0.7)
    likeness = np.maximum(quiet.likeness, 0)
    nearby = 55 * unsteadiness + 23 * np.minimum(likeness, 0.3)
    return 7.8 - _smoothed(nearby, HISS_REACH) - 8 * likeness


def _background(quiet: _QuietEnd) -> Floats:
    """Noise of any colour, even unsteady, that fills the pauses of a louder sound."""
    cells, survey = quiet.cells, quiet.survey
    low_energy = np.exp(quiet.low) * survey.widths
    # Bands count by the amplitude of their quiet end per octave: by what a mistake would cost.
    weights = np.sqrt(low_energy * survey.widths / survey.centres) * (survey.centres < VOICE_HZ)
    weights = (weights / weights.sum(axis=2, keepdims=True)).mT
    lowest, low = _quantiles((cells.bed - quiet.low) @ weights, 0.03, 0.2)
    # For: something much louder. Against: a loose quiet end, tones, held notes, a short clip.
    by_band = (
        4.1 * np.minimum(quiet.headroom, 5)
        - 4.4 * quiet.lower_spread
        - 25 * quiet.peakiness
        - 20 * quiet.likeness
    )
    score = (
        2.8
        + by_band @ weights
        - 1.2 * np.log(low - lowest + 0.1)
        + 9.3 * min(np.log(cells.bed.shape[1] / AMPLE_FRAMES), 0)
    )
    over_quiet_end = (quiet.mean * survey.widths).sum(axis=2) / low_energy.sum(axis=2)
    depth = np.log(over_quiet_end)[:, None] + low - lowest
    depth += SILENCE_DEPTH * cells.silent[:, None, None]
    doubt = _discount(score) + _discount(3 * (CLEAN_DEPTH - depth))

    # Unsteady noise has its mean well over its quiet end, unless it is the signal that lifts it.
    lift = 0.5 * quiet.rise + 1.17 * survey.scatter - 0.17 * np.minimum(quiet.headroom, 4) - 0.25
    return quiet.low + lift + doubt


def _discount(score: Floats) -> Floats:
    """What a level loses when the log odds that it is noise are `score`."""
    return -CAUTION * np.logaddexp(0, -score)


def _quantiles(values: Floats, *shares: float) -> list[Floats]:
    """Over the frames. Unlike `np.quantile`, it imports nothing on first use."""
    ordered = np.sort(values, axis=1)
    return [ordered[:, None, int(share * values.shape[1])] for share in shares]


def _smoothed(values: Floats, reach: int = 1) -> Floats:
    """The mean over `reach` bands on each side, the outermost repeated."""
    return values @ _averaging(values.shape[-1], reach)


@cache
def _averaging(bands: int, reach: int) -> Floats:
    neighbours = np.clip(np.arange(bands) + np.arange(-reach, reach + 1)[:, None], 0, bands - 1)
    return np.eye(bands)[neighbours].mean(axis=0).T
