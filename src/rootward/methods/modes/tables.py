"""The tables that describe a switching fit, with its modes numbered by first appearance."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rootward.linear.riccati import var_granger
from rootward.methods.modes.study import ModeStudy
from rootward.results.graph import link_table
from rootward.runtime.arrays import Floats, Ints

Columns = dict[str, np.ndarray[Any, Any]]


def appearance_order(probability: Floats) -> Ints:
    """The modes in the order in which each is first the likeliest; those that never are, last."""
    labels = probability.argmax(axis=1)
    first = np.full(probability.shape[1], len(labels))
    present, first_rows = np.unique(labels, return_index=True)
    first[present] = first_rows
    return np.argsort(first, kind="stable")


def strengths(study: ModeStudy, coefs: Floats, noise: Floats, lags: tuple[int, ...]) -> Floats:
    """(mode, target, source): the Granger causality of each mode's VAR."""
    return np.array(
        [var_granger(*study.var(*each, lags)) for each in zip(coefs, noise, strict=True)]
    )


def first_strong_lag(squares: Floats) -> Ints:
    """On the last axis, the first lag with at least half the largest of `squares`."""
    return np.asarray((squares >= 0.5 * squares.max(axis=-1, keepdims=True)).argmax(axis=-1))


def mode_link_table(study: ModeStudy, by_mode: Sequence[Columns]) -> pd.DataFrame:
    tables = [link_table(study.screened, **columns) for columns in by_mode]
    stacked = pd.concat(tables, keys=range(len(tables)), names=["mode", None])
    return stacked.reset_index(level="mode").reset_index(drop=True)


def describe_modes(study: ModeStudy, per_row: dict[str, Any]) -> dict[str, pd.DataFrame]:
    """Each mode's share, typical stay and levels, and the variables that set it apart."""
    probability = per_row["mode_probability"].to_numpy()
    used = ~np.isnan(probability[:, 0])
    labels = np.where(used, np.nan_to_num(probability).argmax(axis=1), -1)
    modes = pd.RangeIndex(probability.shape[1], name="mode")
    levels, spreads = _levels_and_spreads(per_row["cleaned"], labels, modes)
    opens = np.flatnonzero(np.diff(labels, prepend=-2))
    stays = pd.Series(np.diff(opens, append=len(labels))).groupby(labels[opens])
    share = probability[used].mean(axis=0)
    analysed = np.sort(study.screened.columns)
    compared = levels.iloc[:, analysed], spreads.iloc[:, analysed]
    summary = pd.DataFrame(
        {
            "share": share,
            "stay": stays.median().reindex(modes, fill_value=0.0),
            "visits": stays.size().reindex(modes, fill_value=0),
            "set_apart_by": [_contrast(*compared, share, mode) for mode in modes],
        },
        index=modes,
    )
    return {"mode_summary": summary, "mode_levels": levels}


def _levels_and_spreads(
    readings: pd.DataFrame, labels: Ints, modes: pd.Index
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each mode's means and standard deviations. Column by column, so that nothing is copied."""
    out = np.empty((2, len(modes), readings.shape[1]))
    for at, column in enumerate(readings.to_numpy().T):
        known = (labels >= 0) & ~np.isnan(column)
        mode, values = labels[known], column[known]
        counts = np.bincount(mode, minlength=len(modes))
        weight = 1 / np.where(counts, counts, np.nan)
        out[0, :, at] = mean = np.bincount(mode, values, len(modes)) * weight
        out[1, :, at] = np.sqrt(np.bincount(mode, (values - mean[mode]) ** 2, len(modes)) * weight)
    levels, spreads = (pd.DataFrame(each, index=modes, columns=readings.columns) for each in out)
    return levels, spreads


def _contrast(levels: pd.DataFrame, spreads: pd.DataFrame, share: Floats, mode: int) -> str:
    """The three variables whose level or spread differs most from the other modes', in words."""
    level, spread = levels.to_numpy(), spreads.to_numpy()
    others = np.where(~np.isnan(level).any(axis=1), share, 0.0)
    mine, others[mode] = others[mode], 0.0
    if not mine or not others.any():
        return ""
    centre = np.average(np.nan_to_num(level), axis=0, weights=others)
    within = np.average(np.nan_to_num(spread) ** 2, axis=0, weights=others)
    between = np.average(np.nan_to_num(level - centre) ** 2, axis=0, weights=others)
    total = within + between + spread[mode] ** 2 + 1e-300
    shift = (level[mode] - centre) / np.sqrt(total / 2)
    unrest = 0.5 * np.log((spread[mode] ** 2 + 0.02 * total) / (within + 0.02 * total))
    size = np.maximum(np.abs(shift), np.abs(unrest))
    words = np.where(
        np.abs(shift) >= np.abs(unrest),
        np.where(shift > 0, "high", "low"),
        np.where(unrest > 0, "restless", "steady"),
    )
    leading = [at for at in np.argsort(-size, kind="stable")[:3] if size[at] > 0.25]
    return ", ".join(f"{levels.columns[at]} {words[at]}" for at in leading) or "dynamics alone"
