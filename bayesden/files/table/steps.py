"""How a column moves from row to row, which tells a time, an axis or a label from a measurement."""

import numpy as np

from bayesden.arrays import Floats

# Fewer rows than this may all rise by chance.
RISING_ROWS = 12
# This share of a time column's steps go the same way, and less than the second of a measurement's.
_ONE_WAY_SHARE, _WANDERING_SHARE = 0.9, 0.7
# An axis has this share of its steps near the usual one; the rest may be gaps.
_EVEN_SHARE = 0.7
_RESTART_SHARE = 0.01
# A step back of this many usual ones starts a sweep again. A shorter one is noise.
_RESTART_STEPS = 4


class Steps:
    """From each value to the next, passing over NaN."""

    def __init__(self, values: Floats) -> None:
        self.all = np.diff(np.clip(values[~np.isnan(values)], -1e300, 1e300))
        self.moves = self.all[self.all != 0]
        rising = np.count_nonzero(self.moves > 0)
        self._share = max(rising, len(self.moves) - rising) / max(len(self.moves), 1)
        self.mostly_one_way = bool(self._share >= _ONE_WAY_SHARE)
        self.wander = bool(self._share < _WANDERING_SHARE and len(self.moves) >= RISING_ROWS)
        self.never_turn = bool(self._share == 1 and len(self.moves) >= RISING_ROWS)
        self.one_way = self.never_turn and len(self.moves) == len(self.all)

    @property
    def turns(self) -> int:
        return int(np.count_nonzero(np.diff(self.moves > 0)))

    @property
    def usual(self) -> float:
        """The mean size of those that are no gaps, which undoes their rounding."""
        sizes = np.abs(self.moves)
        return float(sizes[sizes <= 1.5 * np.median(sizes)].mean()) if len(sizes) else 0.0

    @property
    def turn_only_to_restart(self) -> bool:
        back = self.moves[np.sign(self.moves) != np.sign(np.sign(self.moves).sum())]
        return bool((np.abs(back) >= _RESTART_STEPS * self.usual).all())

    @property
    def sweep_evenly(self) -> bool:
        """Up and down by one size, as a setting does and no measurement."""
        sizes = np.abs(self.all)
        return len(sizes) > RISING_ROWS * (self.turns + 1) and np.allclose(sizes, sizes[0], atol=0)

    def are_even(self, jitter: float) -> bool:
        if len(self.all) < 2:
            return False
        usual = np.median(self.all)
        # A clock may start again now and then. A count of the rows that does so only wraps round.
        if np.mean(np.sign(self.all) != np.sign(usual)) > _RESTART_SHARE * (abs(usual) != 1):
            return False
        return bool(np.mean(np.abs(self.all - usual) < jitter * abs(usual)) >= _EVEN_SHARE)
