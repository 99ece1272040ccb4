"""The network's layout and its forward pass in numpy. training/model.py is its twin in torch.

The bands are cut into patches that share their weights. Layers on the patches see detail. Between
them, layers on the whole spectrum, at half the frame rate, see the voice and the noise at large,
and are told by slower layers what kind of scene the last seconds were.
"""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bayesden.arrays import Floats
from bayesden.priors.trained.features import (
    AHEAD,
    BANDS,
    PAST,
    SINGLE_BINS,
    SPAN,
    Features,
    window_mean,
)

# Bands in a patch, and how many more it sees on each side.
PATCH, OVERLAP = 8, 4
PATCHES, PHASE_PATCHES = BANDS // PATCH, SINGLE_BINS // PATCH
# Each residual layer has three taps, this many steps apart; ACROSS taps the patches beside it.
ACROSS = 0
STACKS = {
    "scene": (1, 2),
    "early": (1, ACROSS, 1),
    "whole": (1, 2, 4, 1),
    "late": (ACROSS, 2, ACROSS, 1),
}
# The scene is averaged over as many spans as its own layers and features leave of the reach.
SCENE_PAST, SCENE_AHEAD = PAST - sum(STACKS["scene"]) - 1, AHEAD - sum(STACKS["scene"])
# Frames on each side that the other layers reach, with one more each for the pairs and the phases.
REACH = sum(STACKS["early"]) + 2 * sum(STACKS["whole"]) + sum(STACKS["late"]) + 2
# The two outputs: all wanted sound against the rest, and the voice against the rest.
WANTED, VOICE = 0, 1

Weights: TypeAlias = Mapping[str, Floats]


class Network:
    """Takes the weights under the names that training gives them.

    Its state is (width, patches, frames), so that a layer is one product of two matrices.
    """

    def __init__(self, weights: Weights) -> None:
        self._weights = {name: weights[name].astype(np.float32) for name in weights}
        self._stacks = {name: _Stack(self._weights, name) for name in STACKS}

    def log_odds(self, features: Features, near: slice, own: slice, output: int) -> Floats:
        """log(σ²/ν²), (frames, BANDS), for one clip's `own` frames among its `near` ones."""
        detail = features.detail.T
        state = self._entry("detail", detail, OVERLAP)
        state[:, :PHASE_PATCHES] += self._entry("phases", features.phases.transpose(1, 2, 0), 0)
        slow = self._entry("slow", features.slow.transpose(1, 2, 0), OVERLAP)
        slow += self._weights["places"][..., None]
        state += slow.repeat(SPAN, axis=2)
        state = self._stacks["early"].run(state.clip(0, out=state))

        flat = state.reshape(-1, 2)
        whole = self._affine("gather", (flat[:, 0] + flat[:, 1]).reshape(-1, len(detail.T) // 2))
        scene = self._scene(features.scene)[:, near.start // SPAN : near.stop // SPAN]
        whole += scene.repeat(SPAN // 2, axis=1)
        whole = self._stacks["whole"].run(whole[:, None])[:, 0]

        # The late layers need only the pairs of frames within their own reach.
        reach = sum(STACKS["late"])
        first, last = max(own.start - reach, 0) // 2, (own.stop + reach + 1) // 2
        shares = self._affine("scatter", whole[:, first:last]).ravel()
        state = state[..., 2 * first : 2 * last].copy()
        for frame in state.reshape(-1, 2).T:
            frame += shares
        state = self._stacks["late"].run(state)

        # Each band gets an intercept, and a slope on its energy over its floor.
        rows = slice(2 * PATCH * output, 2 * PATCH * (output + 1))
        lines = self._affine("exit", state.reshape(len(state), -1), rows)
        lines = lines.reshape(2, PATCH, PATCHES, -1)[..., own.start - 2 * first :]
        intercept, slope = lines[..., : own.stop - own.start].transpose(0, 3, 2, 1)
        return (intercept + slope * features.detail[own].reshape(slope.shape)).reshape(-1, BANDS)

    def _entry(self, name: str, bands: Floats, overlap: int) -> Floats:
        """(bands, ..., steps) to (width, patches, steps). A patch is one run of the rows."""
        weight, steps = self._weights[f"{name}.weight"], bands.shape[-1]
        padded = np.zeros((len(bands) + 2 * overlap, *bands.shape[1:]), np.float32)
        padded[overlap:][: len(bands)] = bands
        shape = (len(bands) // PATCH, weight.shape[1], steps)
        patches = as_strided(padded, shape, (PATCH * padded.strides[0], *padded.strides[-2:]))
        state = np.empty((len(weight), len(patches), steps), np.float32)
        np.matmul(weight, patches, out=state.swapaxes(0, 1))
        return state

    def _scene(self, spans: Floats) -> Floats:
        state = self._affine("scene_entry", spans.T).clip(0)
        state = self._stacks["scene"].run(state[:, None])[:, 0]
        lately = state @ window_mean(len(spans), SCENE_PAST, SCENE_AHEAD).T
        return self._affine("scene_exit", np.concatenate([state, lately]))

    def _affine(self, name: str, state: Floats, rows: slice = slice(None)) -> Floats:
        result = self._weights[f"{name}.weight"][rows] @ state
        result += self._weights[f"{name}.bias"][rows, None]
        return result


class _Stack:
    """Residual layers, x ← x + relu(Wx + b)."""

    def __init__(self, weights: Weights, name: str) -> None:
        self._layers = []
        for index, spacing in enumerate(STACKS[name]):
            taps, bias = (weights[f"{name}.{index}.{part}"] for part in ("weight", "bias"))
            matrix = np.column_stack([taps, bias])
            # x + relu(y) = max(x + y, x): with the identity in the matrix, one pass is saved.
            matrix[:, len(bias) : 2 * len(bias)] += np.eye(len(bias), dtype=np.float32)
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
