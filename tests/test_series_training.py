import numpy as np
import pytest

from bayesden.noise.series.network import WEIGHTS, WHITE


def test_a_short_run_learns_the_level_in_layers_like_the_shipped_ones():
    pytest.importorskip("torch")
    from training.series.__main__ import draw, fit

    examples = draw(60, seed=1)
    outputs, level = examples.features.copy(), examples.spectrum[:, -2]
    layers = fit(examples, epochs=30, seed=0)
    with np.load(WEIGHTS) as shipped:
        assert [layer.shape for layer in layers] == [layer.shape for layer in shipped.values()]
    for layer in layers[:-1]:
        outputs = np.maximum(outputs @ layer[:-1] + layer[-1], 0)
    found = outputs @ layers[-1][:-1, WHITE] + layers[-1][-1, WHITE]
    plain = level > -1
    assert (
        np.abs(found - level)[plain].mean()
        < 0.9 * np.abs(level - np.median(level[plain]))[plain].mean()
    )
