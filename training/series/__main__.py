"""python -m training.series    (the defaults are those of the shipped weights)"""

from itertools import pairwise
from pathlib import Path

import click
import numpy as np
import torch
from torch import Tensor, nn

from bayesden.noise.series.network import COLOURED, KIND, UPPER, WEIGHTS, WHITE
from training.series.examples import Examples, draw_batch

_WIDTHS = (160, 96, 64)
_BATCH, _LEARNING_RATE, _DECAY = 512, 3e-3, 0.1
# The quantile of the noise's variance that `--uncertainty` allows for.
_UPPER_SHARE = 0.85
# A level that is 10% out should cost about as much as one wrong kind in ten.
_LEVEL_WEIGHT = 3.0
# Logarithms: a level that is three times too high does harm; none lies further under the floor than
# the second; and a spectrum that varies by less than the third is white.
_HARMFUL_EXCESS, _LOWEST_LEVEL, _FLAT_ENOUGH = 1.2, -4.0, 0.05
_FAINT_WEIGHT = 0.15
# Against missing the noise of a modest series, seeing too much costs this for each further neper,
# within this range. What there is to miss grows with this power of the length.
_HARM_SLOPE, _HARM_RANGE, _MODEST_READINGS, _GAIN_POWER = 0.8, (0.3, 3.5), 300, 0.15


def draw(batches: int, seed: int) -> Examples:
    rng = np.random.default_rng(seed)
    drawn = [draw_batch(rng) for _ in range(batches)]
    return Examples(*map(np.concatenate, zip(*drawn, strict=True)))


def loss(outputs: Tensor, readings: Tensor, spectrum: Tensor, variance: Tensor) -> Tensor:
    """Each term is least at the posterior's probabilities or at one of its quantiles."""
    level = spectrum[:, -2]
    # Noise counts as there unless the network's own level would overstate it harmfully.
    excess = outputs[:, WHITE].detach().clamp(_LOWEST_LEVEL, 0) - level
    there = excess < _HARMFUL_EXCESS
    kind = there * (1 + (spectrum.std(dim=1) > _FLAT_ENOUGH))
    harm = (_HARM_SLOPE * (excess - 1)).clamp(*_HARM_RANGE)
    stakes = torch.where(there, (readings / _MODEST_READINGS).clamp(1) ** _GAIN_POWER, harm)
    kinds = stakes * nn.functional.cross_entropy(outputs[:, KIND], kind, reduction="none")

    # Faint noise draws the level down, until it counts as there wherever it can be measured.
    pull = torch.where(there, 1, _FAINT_WEIGHT * (level > _LOWEST_LEVEL))
    white = pull * (outputs[:, WHITE] - level).abs()
    coloured = (kind == 2) * (outputs[:, COLOURED] - spectrum).abs().mean(dim=1)
    short = variance - outputs[:, UPPER]
    upper = torch.maximum(_UPPER_SHARE * short, (_UPPER_SHARE - 1) * short)
    return (kinds + _LEVEL_WEIGHT * (white + coloured) + upper).mean()


def fit(examples: Examples, epochs: int, seed: int) -> list[np.ndarray]:
    """The layers as `noise.series.network` reads them."""
    torch.manual_seed(seed)
    features, readings, spectrum, variance = (torch.from_numpy(each) for each in examples)
    centre, spread = features.mean(dim=0), features.std(dim=0)
    data = (features.sub_(centre).div_(spread), readings, spectrum.float(), variance.float())
    widths = (features.shape[1], *_WIDTHS, COLOURED.stop)
    layers = [nn.Linear(*pair) for pair in pairwise(widths)]
    network = nn.Sequential(*(part for layer in layers for part in (layer, nn.ReLU())))[:-1]
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=_DECAY, fused=True)
    steps = len(features) // _BATCH
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, _LEARNING_RATE, epochs * steps, pct_start=0.1
    )
    for epoch in range(epochs):
        total = 0.0
        for rows in torch.randperm(len(features))[: steps * _BATCH].view(steps, _BATCH):
            inputs, *answers = (each[rows] for each in data)
            value = loss(network(inputs), *answers)
            optimiser.zero_grad()
            value.backward()
            optimiser.step()
            schedule.step()
            total += value.item()
        click.echo(f"epoch {epoch + 1}: loss {total / steps:.4f}")
    with torch.no_grad():
        layers[0].weight /= spread
        layers[0].bias -= layers[0].weight @ centre
        return [torch.vstack([each.weight.T, each.bias]).half().numpy() for each in layers]


@click.command(context_settings={"show_default": True})
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), default=WEIGHTS)
@click.option("--batches", default=30_000, help="Of 42 series each.")
@click.option("--epochs", default=26)
@click.option("--seed", default=0)
def main(output: Path, batches: int, epochs: int, seed: int) -> None:
    np.savez(output, *fit(draw(batches, seed), epochs, seed))


if __name__ == "__main__":
    main()
