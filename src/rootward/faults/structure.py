"""What a baseline takes from the graph of `discover`, and what stands in where there is none."""

import numpy as np
import pandas as pd

from rootward.data.record import Name, Record
from rootward.faults.baseline import Baseline
from rootward.faults.equations import FORECAST
from rootward.runtime.arrays import Floats, Ints

# Briefer modes are mostly a pump that cycles, which its own tag tells the equations better.
_SHORTEST_STAY, _FEWEST_MODE_ROWS = 40, 25
_BLOCKS, _COPY = 50, 0.02


def lasting_modes(probability: Floats) -> Ints | None:
    """Each row's mode, from (row, mode) probabilities with NaN where they are unknown."""
    probability = probability[:, np.nansum(probability, axis=0) >= _FEWEST_MODE_ROWS]
    if probability.shape[1] < 2:
        return None
    likeliest = pd.DataFrame(probability).bfill().ffill().to_numpy().argmax(axis=1)
    mode: Ints = pd.factorize(likeliest)[0]
    return mode if len(mode) >= _SHORTEST_STAY * (1 + np.count_nonzero(np.diff(mode))) else None


def telling_tags(record: Record, count: int) -> Ints:
    """Those whose level or noise differs most from one part of the record to another."""
    blocks = record.frame.groupby(np.arange(len(record.values)) * _BLOCKS // len(record.values))
    spread = blocks.std()
    told = blocks.median().std() / spread.median() + spread.std() / spread.median()
    return np.sort(np.argsort(-told.replace(np.inf, 0).fillna(0).to_numpy(), kind="stable")[:count])


def forecast_links(baseline: Baseline, names: tuple[Name, ...]) -> pd.DataFrame:
    """The terms of the forecasts as links, for a record too wide or too short for `discover`."""
    equations, rows = baseline.equations, []
    coefs, noise = (
        equations.coefs[-1, :, FORECAST].mean(axis=0),
        equations.noise[:, FORECAST].mean(axis=0),
    )
    for target in range(len(names)):
        for source in equations.parents(target):
            terms = np.flatnonzero(equations.source[FORECAST, target] == source)
            main = terms[np.abs(coefs[target, terms]).argmax()]
            strength = np.log1p((coefs[target, main] * noise[source] / noise[target]) ** 2)
            sign, delay = int(np.sign(coefs[target, main])), equations.lag[FORECAST, target, main]
            rows.append((names[source], names[target], strength, sign, delay))
    links = pd.DataFrame(rows, columns=["source", "target", "strength", "sign", "delay"])
    links = links.astype({"strength": float, "sign": np.int64, "delay": np.int64})
    return links.sort_values("strength", ascending=False, kind="stable", ignore_index=True)


def past_delayed_copies(
    links: pd.DataFrame, baseline: Baseline, names: tuple[Name, ...]
) -> pd.DataFrame:
    """A link from a tag that only repeats another, later, is a link from that other."""
    equations, links = baseline.equations, links.copy()
    coefs = np.abs(equations.coefs[-1, 0, FORECAST, :, :-1])
    for copy in np.flatnonzero(equations.noise[:, FORECAST].max(axis=0) < _COPY):
        term = coefs[copy].argmax()
        original, lag = equations.source[FORECAST, copy, term], equations.lag[FORECAST, copy, term]
        if original not in (copy, -1) and coefs[copy].sum() < 1.1 * coefs[copy, term]:
            mine = links["source"] == names[copy]
            links.loc[mine, "delay"] += lag
            links.loc[mine, "source"] = names[original]
    links = links[links["source"] != links["target"]]
    return links.drop_duplicates(["source", "target"], ignore_index=True)
