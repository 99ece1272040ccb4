"""The network in torch: the twin of bayesden/priors/speech/network.py."""

import numpy as np
import torch
from torch import nn

from bayesden.priors.speech.network import (
    ACROSS,
    PATCH,
    PATCH_INPUTS,
    PATCH_WIDTH,
    PATCHES,
    REACH,
    SLOPE_FEATURE,
    STAGES,
    WHOLE_WIDTH,
)
from training.residual import Residual


class Layer(nn.Module):
    def __init__(self, width, spacing):
        super().__init__()
        self.spacing = spacing
        self.weight = nn.Parameter(torch.randn(3 * width, width) / (9 * width) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, state):
        """`state` is (patches, frames, clips, width), so that either shift is one of whole rows."""
        patches, frames, clips, width = state.shape
        runs, shift = (1, frames) if self.spacing == ACROSS else (patches, self.spacing)
        rows = state.view(runs, -1, width)
        return Residual.apply(rows, self.weight, self.bias, shift * clips).view_as(state)


class Network(nn.Module):
    def __init__(self):
        super().__init__()
        self.entry = nn.Linear(PATCH_INPUTS, PATCH_WIDTH, bias=False)
        # Tells each patch where in the spectrum it is.
        self.places = nn.Parameter(torch.zeros(PATCHES, 1, 1, PATCH_WIDTH))
        self.early = _stage("early", PATCH_WIDTH)
        self.gather = nn.Linear(PATCHES * PATCH_WIDTH, WHOLE_WIDTH)
        self.whole = _stage("whole", WHOLE_WIDTH)
        self.scatter = nn.Linear(WHOLE_WIDTH, PATCHES * PATCH_WIDTH)
        self.late = _stage("late", PATCH_WIDTH)
        self.exit = nn.Linear(PATCH_WIDTH, 2 * PATCH)
        # Start with every gain near one half.
        self.exit.weight.data *= 0.1

    def forward(self, features):
        """(clips, frames, FEATURES, BANDS) to log(σ²/ν²), (clips, frames, BANDS)."""
        frames = features.shape[1]
        padded = nn.functional.pad(features, (REACH, REACH, 0, 0, 0, frames % 2))
        patches = padded.unfold(3, PATCH + 2 * REACH, PATCH).permute(3, 1, 0, 2, 4).flatten(3)
        state = self.early((self.entry(patches.contiguous()) + self.places).relu_())

        pairs = state.unflatten(1, (-1, 2))
        whole = self.gather((0.5 * pairs.sum(2)).permute(1, 2, 0, 3).flatten(2))
        whole = self.scatter(self.whole(whole[None])[0])
        shares = whole.unflatten(2, (PATCHES, -1)).permute(2, 0, 1, 3).contiguous()
        state = self.late((pairs + shares[:, :, None]).flatten(1, 2))

        lines = self.exit(state).unflatten(3, (2, PATCH)).permute(3, 2, 1, 0, 4).flatten(3)
        intercept, slope = lines[:, :, :frames]
        return intercept + slope * features[:, :, SLOPE_FEATURE]

    def hidden_matrices(self):
        return [p for p in self.parameters() if p.ndim == 2 and p is not self.exit.weight]

    def save(self, path):
        np.savez(path, **{name: value.numpy() for name, value in self.state_dict().items()})


def _stage(name, width):
    return nn.Sequential(*(Layer(width, spacing) for spacing in STAGES[name]))
