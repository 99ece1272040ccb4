"""The training loop. Its result follows from the seed and the schedule, never from the clock."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bayesden.priors.trained.features import Features
from training.corpus import Corpus
from training.losses import WEIGHTS, losses
from training.mixing import Mixer, Targets
from training.model import Network

# Each worker is a thread with its own batch. torch's own threads stall on a busy machine.
WORKERS = 2
# Each round has fresh sounds, and ends in a checkpoint.
ROUND_STEPS = 1000
LEARNING_RATE = 2e-3
WEIGHT_DECAY = 0.03
GRADIENT_LIMIT = 2.0
# No clip pulls on the outputs harder than this many times the batch's median one.
CLIP_LIMIT = 1.5
# The weights that ship are a running mean over about this many steps.
AVERAGED_STEPS = 500


class Trainer:
    """`schedule` maps steps to shares of LEARNING_RATE, with straight lines between them."""

    def __init__(self, corpus: Corpus, seed: int, schedule: dict[int, float], half: bool) -> None:
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        self.corpus, self.seed, self.schedule, self.half = corpus, seed, schedule, half
        self.step = 0
        self.network = Network()
        self.average = deepcopy(self.network)
        matrices = self.network.hidden_matrices()
        others = [p for p in self.network.parameters() if not any(p is m for m in matrices)]
        self.optimisers = [
            torch.optim.Muon(matrices, LEARNING_RATE, WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
            torch.optim.Adam(others, LEARNING_RATE, betas=(0.9, 0.98)),
        ]

    @property
    def finished(self) -> bool:
        return self.step >= max(self.schedule)

    def run_round(self) -> dict[str, float]:
        """Trains for one round, and returns the mean of each term of the loss."""
        seeds = [(self.seed, self.step, worker) for worker in range(WORKERS)]
        values: list[list[float]] = []
        # Denormal gradients would slow the workers several times over.
        with ThreadPoolExecutor(WORKERS, "", torch.set_flush_denormal, (True,)) as pool:
            mixers = list(pool.map(Mixer, [self.corpus] * WORKERS, seeds))
            batches = pool.map(Mixer.batch, mixers)
            for _ in range(min(ROUND_STEPS, max(self.schedule) - self.step)):
                gradients, terms = zip(*pool.map(self._gradients, list(batches)), strict=True)
                # The next ones are mixed while the weights are updated.
                batches = pool.map(Mixer.batch, mixers)
                self._descend(gradients)
                values += terms
        return dict(zip(WEIGHTS, np.mean(values, axis=0), strict=True))

    def save(self, path: Path) -> None:
        unfinished = path.with_suffix(".part")
        torch.save((self.step, [part.state_dict() for part in self._parts()]), unfinished)
        unfinished.replace(path)

    def resume(self, path: Path) -> None:
        self.step, states = torch.load(path)
        for part, state in zip(self._parts(), states, strict=True):
            part.load_state_dict(state)

    def _parts(self) -> list[Any]:
        return [self.network, self.average, *self.optimisers]

    def _gradients(self, batch: tuple[Features, Targets]) -> tuple[Sequence[Tensor], list[float]]:
        features, targets = (map(torch.from_numpy, part) for part in batch)
        with torch.autocast("cpu", torch.bfloat16, enabled=self.half):
            log_odds = self.network(*features)
        log_odds.register_hook(_without_outliers)
        terms = losses(log_odds, *targets)
        total = sum(WEIGHTS[name] * term for name, term in terms.items()) / WORKERS
        gradients = torch.autograd.grad(total, list(self.network.parameters()))
        return gradients, [term.item() for term in terms.values()]

    @torch.no_grad()
    def _descend(self, gradients: Sequence[Sequence[Tensor]]) -> None:
        weights = list(self.network.parameters())
        for weight, *parts in zip(weights, *gradients, strict=True):
            weight.grad = sum(parts)
        torch.nn.utils.clip_grad_norm_(weights, GRADIENT_LIMIT, error_if_nonfinite=True)
        self.step += 1
        share = float(np.interp(self.step, list(self.schedule), list(self.schedule.values())))
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * share
            optimiser.step()
        for mean, weight in zip(self.average.parameters(), weights, strict=True):
            mean.lerp_(weight, 1 / min(1 + self.step / 10, AVERAGED_STEPS))


def _without_outliers(slope: Tensor) -> Tensor:
    """A tone or a clean clip puts all its error in a few cells, and would drown out the rest."""
    norms = slope.square().sum((0, 2, 3), keepdim=True).sqrt() + 1e-12
    return slope * (CLIP_LIMIT * norms.median() / norms).clamp(max=1)
