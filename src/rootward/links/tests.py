"""p-values for links, from the scores of a least-squares VAR."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import chdtri, fdtrc

from rootward.linear.regression import Scores
from rootward.linear.var import Tests
from rootward.runtime.arrays import Bools, Floats
from rootward.runtime.notes import Note, note

LEVELS = np.array([1e-30, 1e-15, 1e-9, 1e-6, 1e-4, 1e-3, 0.01, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7])
DRAWS = 8192
TAIL_STRATA = 32
PLAIN_LINK = 1e-3


def f_test(scores: Scores) -> Floats:
    """The F-test that all of a source's lags are absent: [target, source]."""
    count = np.maximum(scores.tested.sum(axis=-1), 1)
    return _off_diagonal(fdtrc(count, scores.dof, scores.wald / count))


def lag_resolved_test(scores: Scores) -> Floats:
    """The least p-value among the F-tests of the first 1, 2, ... scores, referred to its own law.

    A generous order then costs little power, as most of a link shows in its first scores.
    """
    count = np.maximum(scores.tested.cumsum(axis=-1), 1)
    statistic = (scores.values**2).cumsum(axis=-1) / count
    least = fdtrc(count, scores.dof[..., None], statistic).min(axis=-1)
    knots = np.log(np.append(LEVELS, 1))
    inflation = np.interp(np.log(np.maximum(least, LEVELS[0])), knots, _log_inflation(count.max()))
    return _off_diagonal(np.minimum(least * np.exp(inflation), 1))


@cache
def _log_inflation(order: int) -> Floats:
    """ln(P(least p ≤ α) / α) at each of LEVELS, then at 1.

    P(any of the events) = order · α · E[1 / events that happen], when one event, picked at random,
    is forced to happen. Unlike plain simulation this is as accurate at 1e-15 as at 0.05. The source
    is Owen, Maximov and Chertkov, "Importance sampling the union of rare events with an
    application to power systems analysis".
    """
    rng = np.random.default_rng(0)
    depths, draws = np.arange(1, order + 1), np.arange(DRAWS - DRAWS % order)
    forced, stratum = draws % order, draws // order % TAIL_STRATA
    paths = (rng.standard_normal((len(draws), order)) ** 2).cumsum(axis=1)
    at_forced = paths[draws, forced][:, None]
    before, after = np.minimum(paths / at_forced, 1), np.maximum(paths - at_forced, 0)
    tail = (rng.permutation(TAIL_STRATA) + 0.5) / TAIL_STRATA
    chances = []
    for level in LEVELS:
        height = chdtri(depths[:, None], level * tail)[forced, stratum]
        events = (before * height[:, None] + after >= chdtri(depths, level)).sum(axis=1)
        chances.append(
            min(order * level * np.mean(1 / events), -np.expm1(order * np.log1p(-level)))
        )
    inflation: Floats = np.append(np.maximum.accumulate(chances) / LEVELS, 1)
    return np.log(inflation)


def sign_and_delay(tests: Tests, lags: Sequence[int]) -> dict[str, np.ndarray]:
    """The sign and the lag of each link's clearest coefficient.

    Between rhythms the sign turns with every half cycle of delay, and a region has none: it is 0.
    """
    t_values = tests.scores.t_values
    clearest = np.abs(t_values).argmax(axis=-1)
    sign = np.sign(np.take_along_axis(t_values, clearest[..., None], axis=-1)[..., 0]).astype(int)
    sign *= 0 if tests.regions else ~(tests.rhythmic | tests.rhythmic[:, None])
    return {"sign": sign, "delay": np.repeat(lags, t_values.shape[-1] // len(lags))[clearest]}


def verdict(q: Floats, fdr: float, *, white: bool) -> tuple[Bools, list[Note]]:
    """Which links are significant. In data that look like white noise, only plain ones are."""
    significant = q <= (min(fdr, PLAIN_LINK) if white else fdr)
    if white and not significant.any():
        return significant, [note("white noise")]
    return significant, []


def _off_diagonal(p: Floats) -> Floats:
    np.fill_diagonal(p, np.nan)
    return p
