"""The network in torch: the twin of bayesden/priors/trained/network.py."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from bayesden.priors.trained.features import (
    BANDS,
    PHASE_FEATURES,
    SCENE_FEATURES,
    SLOW_FEATURES,
    window_mean,
)
from bayesden.priors.trained.network import (
    ACROSS,
    OVERLAP,
    PATCH,
    PATCHES,
    PHASE_PATCHES,
    SCENE_AHEAD,
    SCENE_PAST,
    STACKS,
)

PATCH_WIDTH, WHOLE_WIDTH, SCENE_WIDTH = 32, 192, 96


class Layer(nn.Module):
    """On (clips, steps, patches, width). The weight's columns run by tap, then by input."""

    def __init__(self, width: int, spacing: int) -> None:
        super().__init__()
        self.spacing = spacing
        self.weight = nn.Parameter(torch.randn(width, 3 * width) / (9 * width) ** 0.5)
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, state: Tensor) -> Tensor:
        if state.shape[2] == 1:
            # Without patches, a product of matrices runs backwards at twice a convolution's speed.
            padded = nn.functional.pad(state, (0, 0, 0, 0, self.spacing, self.spacing))
            taps = [padded[:, tap * self.spacing :][:, : state.shape[1]] for tap in range(3)]
            return state + nn.functional.linear(torch.cat(taps, 3), self.weight, self.bias).relu_()
        shape, padding = ((1, 3), (0, 1)) if self.spacing == ACROSS else ((3, 1), (self.spacing, 0))
        kernel = self.weight.unflatten(1, (*shape, -1)).permute(0, 3, 1, 2)
        dilation = (max(self.spacing, 1), 1)
        change = nn.functional.conv2d(
            state.permute(0, 3, 1, 2), kernel, self.bias, padding=padding, dilation=dilation
        )
        return state + change.relu_().permute(0, 2, 3, 1)


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.detail = nn.Linear(PATCH + 2 * OVERLAP, PATCH_WIDTH, bias=False)
        self.phases = nn.Linear(PHASE_FEATURES * PATCH, PATCH_WIDTH, bias=False)
        self.slow = nn.Linear(SLOW_FEATURES * (PATCH + 2 * OVERLAP), PATCH_WIDTH, bias=False)
        # Tells each patch where in the spectrum it is.
        self.places = nn.Parameter(torch.zeros(PATCH_WIDTH, PATCHES))
        self.early = _stack("early", PATCH_WIDTH)
        self.scene_entry = nn.Linear(SCENE_FEATURES * BANDS, SCENE_WIDTH)
        self.scene = _stack("scene", SCENE_WIDTH)
        self.scene_exit = nn.Linear(2 * SCENE_WIDTH, WHOLE_WIDTH)
        self.gather = nn.Linear(PATCH_WIDTH * PATCHES, WHOLE_WIDTH)
        self.whole = _stack("whole", WHOLE_WIDTH)
        self.scatter = nn.Linear(WHOLE_WIDTH, PATCH_WIDTH * PATCHES)
        self.late = _stack("late", PATCH_WIDTH)
        self.exit = nn.Linear(PATCH_WIDTH, 4 * PATCH)
        # Start with every gain near one half, and with the phases in the background.
        self.exit.weight.data *= 0.1
        self.phases.weight.data *= 0.3

    def forward(self, detail: Tensor, phases: Tensor, slow: Tensor, scene: Tensor) -> Tensor:
        """The `Features` to log(σ²/ν²), (outputs, clips, frames, BANDS)."""
        turns = self.phases(_patches(phases, 0))
        state = self.detail(_patches(detail[..., None], OVERLAP))
        state = state + nn.functional.pad(turns, (0, 0, 0, PATCHES - PHASE_PATCHES))
        slow = self.slow(_patches(slow, OVERLAP)) + self.places.T.to(state.dtype)
        state = self.early(_plus_slower(state, slow).relu())

        # numpy's state runs by width and then by patch, so the weights do too.
        gather = self.gather.weight.unflatten(1, (-1, PATCHES)).mT.flatten(1)
        pairs = (state[:, ::2] + state[:, 1::2]).flatten(2)
        whole = _plus_slower(
            nn.functional.linear(pairs, gather, self.gather.bias), self._scene(scene)
        )
        whole = self.whole(whole[:, :, None])[:, :, 0]
        scatter = (
            part.unflatten(0, (-1, PATCHES)).transpose(0, 1).flatten(0, 1)
            for part in (self.scatter.weight, self.scatter.bias)
        )
        shares = nn.functional.linear(whole, *scatter).unflatten(2, (PATCHES, -1))
        state = self.late(_plus_slower(state, shares))

        lines = self.exit(state).unflatten(3, (2, 2, PATCH)).permute(4, 3, 0, 1, 2, 5)
        intercept, slope = lines.flatten(4).float()
        return intercept + slope * detail

    def _scene(self, spans: Tensor) -> Tensor:
        state = self.scene(self.scene_entry(spans).relu()[:, :, None])[:, :, 0]
        lately = torch.from_numpy(window_mean(spans.shape[1], SCENE_PAST, SCENE_AHEAD)) @ state
        return self.scene_exit(torch.cat([state, lately], dim=2))

    def hidden_matrices(self) -> list[nn.Parameter]:
        others = (self.exit.weight, self.places)
        return [p for p in self.parameters() if p.ndim == 2 and all(p is not o for o in others)]

    def save(self, path: Path) -> None:
        np.savez(path, **{name: value.half().numpy() for name, value in self.state_dict().items()})


def _stack(name: str, width: int) -> nn.Sequential:
    return nn.Sequential(*(Layer(width, spacing) for spacing in STACKS[name]))


def _patches(bands: Tensor, overlap: int) -> Tensor:
    """(clips, steps, bands, features) to (clips, steps, patches, inputs), by band and feature."""
    count = bands.shape[3]
    padded = nn.functional.pad(bands.flatten(2), (overlap * count,) * 2)
    return padded.unfold(2, (PATCH + 2 * overlap) * count, PATCH * count)


def _plus_slower(state: Tensor, slower: Tensor) -> Tensor:
    """Each step of `slower` is added to all the steps of `state` that it covers."""
    return (state.unflatten(1, (slower.shape[1], -1)) + slower[:, :, None]).flatten(1, 2)
