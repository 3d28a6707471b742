"""Many trials: read in batches, and fitted one by one."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from rootward.data.panel import Panel
from rootward.data.record import Record
from rootward.io.intake import Data, iter_records
from rootward.io.trials import joined
from rootward.linear.chandrasekhar import state_space_strength
from rootward.linear.gram import gram_of
from rootward.linear.order import Order, choose_lags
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


def batches(data: Data, rate: float | None) -> Iterator[Record]:
    """An iterator's trials, some megabytes at a time. Any other data is one batch."""
    held: list[Record] = []
    cells, most = 0, BATCH_CELLS if isinstance(data, Iterator) else math.inf
    for record in iter_records(data, rate=rate):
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
        """The mean Granger value that these fits give where there is no link."""
        found = self.strengths(_unlinked_trials(batch), n_jobs)
        if np.isnan(found).all():
            raise DataError("The trials have too many gaps to mix. Use selection='calibrated'.")
        return float(np.nanmean(found[:, ~np.eye(batch.n_variables, dtype=bool)]))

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
    """The median of the first trials' own VAR orders, by AIC, or more if the pool asks for it.

    A link that is faint in one trial is left out of that trial's order, and would then be missed.
    """
    pilots = split(batch, PILOT_TRIALS)
    orders = sorted((choose_lags(it, "aic", reach=2) for it in pilots), key=lambda it: len(it.lags))
    room = sorted(pilots, key=lambda it: len(it.rows))[len(pilots) // 2]
    pooled = choose_lags(batch, "bic", room=room, reach=2)
    typical = orders[len(orders) // 2]
    return max(typical, pooled, key=lambda it: len(it.lags))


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
