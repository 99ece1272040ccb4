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
# How many frames on each side bear on a frame's result.
RADIUS = sum(STAGES["early"]) + 2 * sum(STAGES["whole"]) + 1 + sum(STAGES["late"])
# The last layer gives each band an intercept and a slope on this feature, its ratio to the floor.
SLOPE_FEATURE = 1

Weights: TypeAlias = Mapping[str, Floats]


class Network:
    """Takes the weights under the names that training gives them."""

    def __init__(self, weights: Weights) -> None:
        # Columns by band and then by feature, so that a patch is one run of rows of the input.
        entry = weights["entry.weight"].reshape(PATCH_WIDTH, FEATURES, -1)
        self._entry = entry.swapaxes(1, 2).reshape(PATCH_WIDTH, -1)
        self._places = weights["places"].reshape(PATCHES, PATCH_WIDTH, 1)
        self._stages = {name: _Stage(weights, name) for name in STAGES}
        self._gather, self._scatter, self._exit = (
            (weights[f"{name}.weight"], weights[f"{name}.bias"][:, None])
            for name in ("gather", "scatter", "exit")
        )

    def log_ratios(self, features: Floats) -> Floats:
        """(frames, FEATURES, BANDS) to log(σ²/ν²), (BANDS, frames)."""
        frames = len(features)
        even = frames + frames % 2
        padded = np.zeros((BANDS + 2 * REACH, FEATURES, even), np.float32)
        padded[REACH:-REACH, :, :frames] = features.T
        patches = sliding_window_view(padded.reshape(-1, even), PATCH_INPUTS, axis=0)
        state: Floats = self._entry @ patches[:: PATCH * FEATURES].mT
        state += self._places
        state = self._stages["early"].run(np.maximum(state, 0, out=state))

        first, second = state[..., 0::2], state[..., 1::2]
        whole = _affine(*self._gather, 0.5 * (first + second).reshape(-1, even // 2))
        shares = _affine(*self._scatter, self._stages["whole"].run(whole[None])[0])
        first += shares.reshape(first.shape)
        second += shares.reshape(first.shape)

        lines = _affine(*self._exit, self._stages["late"].run(state))
        slopes = lines[:, PATCH:] * padded[REACH:-REACH, SLOPE_FEATURE].reshape(PATCHES, PATCH, -1)
        return (lines[:, :PATCH] + slopes).reshape(BANDS, -1)[:, :frames]


class _Stage:
    """Residual layers, x ← x + relu(Wx + b), on a state of (patches, width, frames)."""

    def __init__(self, weights: Weights, name: str) -> None:
        self._layers = []
        for index, spacing in enumerate(STAGES[name]):
            taps, bias = (weights[f"{name}.{index}.{part}"] for part in ("weight", "bias"))
            matrix = np.column_stack([taps.T, bias])
            # x + relu(y) = max(x + y, x): with the identity in the matrix, one pass is saved.
            matrix[:, len(bias) : 2 * len(bias)] += np.eye(len(bias))
            self._layers.append((matrix, spacing))

    def run(self, state: Floats) -> Floats:
        """Overwrites `state` with the result."""
        patches, width, frames = state.shape
        # The three taps stand over a row of ones, which carries the bias.
        taps = np.ones((patches, 3 * width + 1, frames), np.float32)
        before, centre, after = (taps[:, tap * width : (tap + 1) * width] for tap in range(3))
        centre[:] = state
        for matrix, spacing in self._layers:
            if spacing == ACROSS:
                before[0] = after[-1] = 0
                before[1:], after[:-1] = centre[:-1], centre[1:]
            else:
                before[..., :spacing] = after[..., -spacing:] = 0
                before[..., spacing:] = centre[..., :-spacing]
                after[..., :-spacing] = centre[..., spacing:]
            np.maximum(np.matmul(matrix, taps, out=state), centre, out=centre)
        return centre


def _affine(matrix: Floats, bias: Floats, columns: Floats) -> Floats:
    result = matrix @ columns
    result += bias
    return result
