"""The training loop. Its result follows from the seed and the schedule, never from the clock."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import torch

from training.losses import WEIGHTS, losses
from training.mixing import Mixer
from training.model import Network
from training.muon import Muon

# Each worker is a thread with its own batch. torch's own threads stall on a busy machine.
WORKERS = 2
# Each round has fresh voices and noises, and ends in a checkpoint.
ROUND_STEPS = 200
LEARNING_RATE = 3.5e-3
WEIGHT_DECAY = 0.04
GRADIENT_LIMIT = 2.0
# The weights that ship are a running mean over about this many steps.
AVERAGED_STEPS = 300


class Trainer:
    """`schedule` maps steps to shares of LEARNING_RATE, with straight lines between them."""

    def __init__(self, corpus, seed, schedule):
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        self.corpus, self.seed, self.schedule = corpus, seed, schedule
        self.step = 0
        self.network = Network()
        self.average = deepcopy(self.network)
        matrices = self.network.hidden_matrices()
        others = [p for p in self.network.parameters() if not any(p is m for m in matrices)]
        self.optimisers = [
            Muon(matrices, LEARNING_RATE, WEIGHT_DECAY),
            torch.optim.Adam(others, LEARNING_RATE, betas=(0.9, 0.98)),
        ]

    @property
    def finished(self):
        return self.step >= max(self.schedule)

    def run_round(self):
        """Trains for one round, and returns the mean of each term of the loss."""
        seeds = [(self.seed, self.step, worker) for worker in range(WORKERS)]
        terms = []
        # Denormal gradients would slow the workers several times over.
        with ThreadPoolExecutor(
            WORKERS, initializer=lambda: torch.set_flush_denormal(True)
        ) as pool:
            mixers = list(pool.map(Mixer, [self.corpus] * WORKERS, seeds))
            for _ in range(min(ROUND_STEPS, max(self.schedule) - self.step)):
                gradients, values = zip(*pool.map(self._gradients, mixers), strict=True)
                self._descend(gradients)
                terms += values
        return dict(zip(WEIGHTS, np.mean(terms, axis=0), strict=True))

    def save(self, path):
        unfinished = path.with_suffix(".part")
        torch.save((self.step, [part.state_dict() for part in self._parts()]), unfinished)
        unfinished.replace(path)

    def resume(self, path):
        self.step, states = torch.load(path)
        for part, state in zip(self._parts(), states, strict=True):
            part.load_state_dict(state)

    def _parts(self):
        return [self.network, self.average, *self.optimisers]

    def _gradients(self, mixer):
        features, *bands = map(torch.from_numpy, mixer.batch())
        terms = losses(self.network(features), *bands)
        total = sum(WEIGHTS[name] * term for name, term in terms.items()) / WORKERS
        gradients = torch.autograd.grad(total, list(self.network.parameters()))
        return gradients, [term.item() for term in terms.values()]

    @torch.no_grad()
    def _descend(self, gradients):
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
            mean.lerp_(weight, 1 / min(self.step, AVERAGED_STEPS))
