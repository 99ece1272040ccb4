"""The network's layout and its forward pass in numpy. training/model.py is its twin in torch.

The bands are cut into patches that share their weights. Layers on the patches see detail; between
them, layers on the whole spectrum, at half the frame rate, see the voice and the noise at large.
"""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayesden.arrays import Floats
from bayesden.priors.speech.features import BANDS, FEATURES

# Bands in a patch, and how many more it sees on each side.
PATCH = 8
REACH = 4
PATCHES = BANDS // PATCH
PATCH_INPUTS = FEATURES * (PATCH + 2 * REACH)
PATCH_WIDTH = 32
WHOLE_WIDTH = 96
# Each residual layer has three taps, this many frames apart; ACROSS taps the patches beside it.
ACROSS = 0
STAGES = {"early": (1, ACROSS, 2), "whole": (1, 2, 4, 8), "late": (ACROSS, 4, ACROSS, 1)}
# The last layer gives each band an intercept and a slope on this feature, its ratio to the floor.
SLOPE_FEATURE = 1

Weights: TypeAlias = Mapping[str, Floats]


class Network:
    """Takes the weights under the names that training gives them.

    Its state is (width, patches, frames), so that a layer is one product of two matrices.
    """

    def __init__(self, weights: Weights) -> None:
        # By band and then by feature, a patch is one run of rows of the input.
        self._entry = _swapped(weights["entry.weight"].T, FEATURES).T
        self._places = weights["places"].reshape(PATCHES, PATCH_WIDTH, 1).swapaxes(0, 1)
        self._stages = {name: _Stage(weights, name) for name in STAGES}
        # Half of it, because it is applied to the sum of two frames.
        gather = _swapped(weights["gather.weight"].T, PATCHES).T / 2
        self._gather = gather, weights["gather.bias"]
        scatter, shift = weights["scatter.weight"], weights["scatter.bias"]
        self._scatter = _swapped(scatter, PATCHES), _swapped(shift, PATCHES)
        self._exit = weights["exit.weight"], weights["exit.bias"]

    def log_ratios(self, features: Floats) -> Floats:
        """(frames, FEATURES, BANDS) to log(σ²/ν²), (frames, BANDS)."""
        frames = len(features)
        even = frames + frames % 2
        padded = np.zeros((BANDS + 2 * REACH, FEATURES, even), np.float32)
        padded[REACH:-REACH, :, :frames] = features.T
        patches = sliding_window_view(padded.reshape(-1, even), PATCH_INPUTS, axis=0)
        state: Floats = np.empty((PATCH_WIDTH, PATCHES, even), np.float32)
        np.matmul(self._entry, patches[:: PATCH * FEATURES].mT, out=state.swapaxes(0, 1))
        state += self._places
        state = self._stages["early"].run(np.maximum(state, 0, out=state))

        first, second = state.reshape(-1, 2).T
        whole = _affine(*self._gather, (first + second).reshape(-1, even // 2))
        shares = _affine(*self._scatter, self._stages["whole"].run(whole[:, None])).ravel()
        first += shares
        second += shares

        lines = _affine(*self._exit, self._stages["late"].run(state))
        by_band = lines.reshape(2, PATCH, PATCHES, even).transpose(0, 3, 2, 1)
        intercept, slope = by_band.reshape(2, even, BANDS)[:, :frames]
        return intercept + slope * features[:, SLOPE_FEATURE]


class _Stage:
    """Residual layers, x ← x + relu(Wx + b)."""

    def __init__(self, weights: Weights, name: str) -> None:
        self._layers = []
        for index, spacing in enumerate(STAGES[name]):
            taps, bias = (weights[f"{name}.{index}.{part}"] for part in ("weight", "bias"))
            matrix = np.column_stack([taps.T, bias])
            # x + relu(y) = max(x + y, x): with the identity in the matrix, one pass is saved.
            matrix[:, len(bias) : 2 * len(bias)] += np.eye(len(bias))
            self._layers.append((matrix, spacing))

    def run(self, state: Floats) -> Floats:
        """The state after the last layer. The one given is used as scratch."""
        # The three taps stand over a row of ones, which carries the bias.
        taps = np.empty((3 * len(state) + 1, state[0].size), np.float32)
        taps[-1] = 1
        before, centre, after = taps[:-1].reshape(3, *state.shape)
        flat_before, flat_centre, flat_after = taps[:-1].reshape(3, -1)
        centre[:] = state
        for matrix, spacing in self._layers:
            # One flat copy is quicker than one for each row. What wraps round is then cleared.
            shift = state.shape[2] if spacing == ACROSS else spacing
            flat_before[shift:], flat_after[:-shift] = flat_centre[:-shift], flat_centre[shift:]
            if spacing == ACROSS:
                before[:, 0] = after[:, -1] = 0
            else:
                before[..., :spacing] = after[..., -spacing:] = 0
            np.matmul(matrix, taps, out=state.reshape(len(state), -1))
            np.maximum(state, centre, out=centre)
        return centre


def _affine(matrix: Floats, bias: Floats, state: Floats) -> Floats:
    result = matrix @ state.reshape(len(state), -1)
    result += bias[:, None]
    return result


def _swapped(rows: Floats, groups: int) -> Floats:
    """Rows that run by group and then by member, put in order of member and then of group."""
    return rows.reshape(groups, len(rows) // groups, -1).swapaxes(0, 1).reshape(rows.shape)
