"""Many trials: read in batches, and fitted one by one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from rootward.data.panel import Panel
from rootward.data.record import Record
from rootward.io.intake import Data, Tags, iter_records
from rootward.io.trials import joined
from rootward.linear.chandrasekhar import state_space_strength
from rootward.linear.gram import Gram, gram_of
from rootward.linear.order import Order, choose_lags
from rootward.linear.regression import regress
from rootward.linear.riccati import standardised
from rootward.linear.subspace import identify
from rootward.runtime.arrays import Floats
from rootward.runtime.errors import DataError
from rootward.runtime.parallel import parallel_map

BATCH_CELLS = 1 << 20
FEWEST_IN_BATCH = 8
TRIALS_PER_TASK = 16
PILOT_TRIALS = 15
SURROGATE_TRIALS = 100


def batches(data: Data, rate: float | None, tags: Tags = None) -> Iterator[Record]:
    """An iterator's trials, some megabytes at a time. Any other data is one batch."""
    held: list[Record] = []
    cells, most = 0, BATCH_CELLS if isinstance(data, Iterator) else math.inf
    for record in iter_records(data, rate=rate, tags=tags):
        held.append(record)
        cells += record.values.size
        # Single trials are kept back, so that the last batch is never too small to have a mean.
        kept = FEWEST_IN_BATCH if record.index.nlevels == 1 else 0
        if cells >= most and len(held) >= 2 * kept:
            yield joined(held[: len(held) - kept])
            held, cells = held[len(held) - kept :], 0
    if held:
        yield joined(held)


def split(panel: Panel, most: int | None = None) -> list[Panel]:
    spans = list(pairwise(panel.trials))[:most]
    return [panel.select(np.arange(start, stop)) for start, stop in spans]


@dataclass(frozen=True)
class TrialFitter:
    """Fits a state-space model to each trial by itself."""

    horizon: int
    order: int | None

    def strengths(self, trials: list[Panel], n_jobs: int) -> Floats:
        """(trial, target, source). NaN for a trial that is too short or has a flat variable."""
        tasks = [trials[i : i + TRIALS_PER_TASK] for i in range(0, len(trials), TRIALS_PER_TASK)]
        return np.concatenate(list(parallel_map(self._fit, tasks, label="Trials", n_jobs=n_jobs)))

    def unlinked_level(self, batch: Panel, n_jobs: int) -> float:
        """The mean Granger value that these fits give where there is no link.

        Mixed trials of white noise have next to no states. A real link brings some, and each pair
        that shares an end with it then has a free coefficient, which gains 1 / T by chance.
        """
        mixed = _unlinked_trials(batch)
        found = self.strengths(mixed, n_jobs)
        if np.isnan(found).all():
            raise DataError("The trials have too many gaps to mix. Use selection='calibrated'.")
        level = np.nanmean(found[:, ~np.eye(batch.n_variables, dtype=bool)])
        return float(max(level, 1 / np.median([len(each.values) for each in mixed])))

    def _fit(self, trials: list[Panel]) -> Floats:
        n, lags = trials[0].n_variables, range(1, 2 * self.horizon)
        found = np.full((len(trials), n, n), np.nan)
        for place, trial in enumerate(trials):
            gram = gram_of(trial, lags)
            flat = np.diag(gram.sums).min() <= 1e-12 * gram.rows
            flat = flat or bool(trial.stale.any() and trial.stale.all(axis=0).any())
            if gram.rows > len(gram.sums) + 1 and not flat:
                model = identify(gram, self.horizon, self.order)
                found[place] = state_space_strength(standardised(model))
        return found


def typical_order(batch: Panel) -> Order:
    """The median of the first trials' own VAR orders, by AIC, or more to reach a late link.

    AIC charges a lag for all n² coefficients, so one trial's order can leave a link out. The pool's
    own order is no remedy: it follows the faintest memory, and each lag adds noise to every value.
    """
    pilots = split(batch, PILOT_TRIALS)
    orders = sorted((choose_lags(it, "aic", reach=2) for it in pilots), key=lambda it: len(it.lags))
    room = sorted(pilots, key=lambda it: len(it.rows))[len(pilots) // 2]
    pooled = choose_lags(batch, "bic", room=room, reach=2)
    typical = orders[len(orders) // 2]
    if len(pooled.lags) <= len(typical.lags):
        return typical
    last = _last_linked_lag(gram_of(batch, pooled.lags), len(batch.trials) - 1)
    if last == len(pooled.lags):
        return pooled
    return Order(pooled.lags[:last]) if last > len(typical.lags) else typical


def _last_linked_lag(gram: Gram, n_trials: int) -> int:
    """The last lag from which some link still gains AIC's 2 in a trial, beyond BIC's chance.

    The tail of a strong link does not count, if it is under a tenth of the whole.
    """
    n, depth = gram.n, len(gram.sums) // gram.n - 1
    # With the lags reversed, the first k scores make the Wald statistic of the last k lags.
    blocks = np.arange(len(gram.sums)).reshape(-1, n)[[0, *range(depth, 0, -1)]].ravel()
    backwards = gram._replace(sums=gram.sums[np.ix_(blocks, blocks)])
    scores = regress(backwards, np.ones((depth, n), dtype=bool)).scores.values
    gains = np.cumsum(scores[~np.eye(n, dtype=bool)] ** 2 - np.log(gram.rows), axis=1)
    matters = gains > np.maximum(2 * n_trials, gains[:, -1:] / 10)
    return depth - int(np.append(matters.any(axis=0), True).argmax())


def _unlinked_trials(batch: Panel) -> list[Panel]:
    """Trials in which no variable can drive another, as each is taken from a different trial.

    With fewer trials than variables, those that share a trial are also rotated apart in time.
    """
    trials, n = split(batch, SURROGATE_TRIALS), batch.n_variables
    mixed = []
    for place, trial in enumerate(trials):
        length = len(trial.values)
        donors = [each for each in trials[place:] + trials[:place] if len(each.values) >= length]
        values = np.empty((length, n))
        for variable in range(n):
            turn, donor = divmod(variable, len(donors))
            rows = np.roll(np.arange(length), turn * length // math.ceil(n / len(donors)))
            values[:, variable] = donors[donor].values[rows, variable]
        mixed.append(replace(trial, values=values))
    return mixed
