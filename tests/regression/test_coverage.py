"""Monte Carlo: intervals cover as often as they claim, also with few rows."""

import numpy as np
import pytest

from bayesden import fit
from tests.gaussian.dense import ar1

TRIALS = 500
LEVEL = 0.9


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        (6, {}),
        (6, {"method": "ml", "noise_ar": 0.7}),
        (6, {"method": "ls", "noise_ar": 0.7}),
        (6, {"method": "ridge", "lambda_": 1}),
        (6, {"prior_var": 1, "noise_var": 1}),
        (8, {"prior_var": 1}),
        (30, {"method": "em"}),
    ],
)
def test_credible_and_predictive_intervals(rng, rows, settings):
    x = rng.normal(size=(rows + 1, rows // 3))
    colour = np.linalg.cholesky(ar1(settings.get("noise_ar", 0), rows))
    hits = []
    for _ in range(TRIALS):
        theta = rng.normal(size=1 + x.shape[1])
        clean = theta[0] + x @ theta[1:]
        y = clean[:-1] + colour @ rng.normal(size=rows)
        result = fit(x[:-1], y, basis="linear", level=LEVEL, **settings)
        lower, upper = result.interval()
        new = result.predict(x[-1:])
        hits.append(
            (
                lower[1] < theta[1] < upper[1],
                new.lower[0] < clean[-1] < new.upper[0],
                new.predictive_lower[0] < clean[-1] + rng.normal() < new.predictive_upper[0],
            )
        )
    # 3.5 standard errors. Normal quantiles in place of Student's would cover 80% at 6 rows.
    assert np.mean(hits, axis=0) == pytest.approx([LEVEL] * 3, abs=0.047)
