"""The tables that describe a switching fit."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
import pandas as pd

from rootward.data.panel import Panel
from rootward.links.discoveries import q_values
from rootward.links.residuals import Checks
from rootward.links.verdict import Columns
from rootward.results.graph import link_table
from rootward.runtime.arrays import Floats, Ints
from rootward.switching.design import Design


class ModeFields(TypedDict):
    mode_probability: pd.DataFrame
    mode_summary: pd.DataFrame
    mode_levels: pd.DataFrame
    data: pd.DataFrame
    cleaned: pd.DataFrame


def mode_fields(design: Design, cells: Floats, probability: Floats) -> ModeFields:
    """The modes and the estimated cells, on the input's rows."""
    panel, record = design.panel, design.panel.record
    following = np.searchsorted(design.rows, np.arange(len(panel.rows)))
    by_row = np.full((len(record.values), probability.shape[1]), np.nan)
    # Rows that a filter made redundant have the mode of the last that was kept.
    for later in range(panel.step - 1, -1, -1):
        rows = np.minimum(panel.rows + later, len(by_row) - 1)
        by_row[rows] = probability[np.minimum(following, len(design.rows) - 1)]
    modes = record.labelled(by_row, range(by_row.shape[1])).rename_axis(columns="mode")
    cleaned = record.labelled(_cleaned(design, cells), record.names)
    summary, levels = _described(panel, modes.to_numpy(), cleaned)
    return ModeFields(
        mode_probability=modes,
        mode_summary=summary,
        mode_levels=levels,
        data=record.labelled(record.values.copy(), record.names),
        cleaned=cleaned,
    )


def _cleaned(design: Design, cells: Floats) -> Floats:
    panel, preparation, hidden = design.panel, design.panel.preparation, ~design.held
    cleaned = panel.record.values.copy()
    inputs = preparation.columns[panel.n_targets :]
    rows, variables = np.nonzero(np.isnan(cleaned[np.ix_(panel.rows, inputs)]))
    variables += panel.n_targets
    estimates = np.r_[panel.values[rows, variables], cells[hidden]]
    rows, variables = np.r_[rows, design.cell_rows[hidden]], np.r_[variables, design.column[hidden]]
    readings = panel.readings(estimates, rows, variables)
    known = ~np.isnan(readings)
    cleaned[panel.rows[rows[known]], preparation.columns[variables[known]]] = readings[known]
    return cleaned


def instantaneous_table(panel: Panel, correlation: Floats, p: Floats, fdr: float) -> pd.DataFrame:
    by_input = np.argsort(panel.preparation.columns[: len(p)])
    a, b = (by_input[each] for each in np.triu_indices(len(p), 1))
    names, q = pd.Index(panel.names), q_values(p[a, b])
    table = pd.DataFrame(
        {
            "a": names[a],
            "b": names[b],
            "correlation": correlation[a, b],
            "p": p[a, b],
            "q": q,
            "significant": q <= fdr,
        }
    )
    return table.sort_values("correlation", key=abs, ascending=False, ignore_index=True)


def residual_table(panel: Panel, checks: Checks) -> pd.DataFrame:
    size = panel.n_targets
    table = pd.DataFrame(
        {
            "variable": pd.Index(panel.names[:size]),
            "explained": checks.explained,
            "autocorrelation": checks.autocorrelation,
            "curvature": checks.curvature,
            "kurtosis": checks.kurtosis,
            "fits": ~(checks.lingers | checks.bends),
        }
    )
    return table.iloc[np.argsort(panel.preparation.columns[:size])].reset_index(drop=True)


def mode_link_table(panel: Panel, by_mode: Sequence[Columns]) -> pd.DataFrame:
    tables = [link_table(panel, **columns) for columns in by_mode]
    stacked = pd.concat(tables, keys=range(len(tables)), names=["mode", None])
    return stacked.reset_index(level="mode").reset_index(drop=True)


def _described(
    panel: Panel, probability: Floats, cleaned: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each mode's share, typical stay and levels, and the variables that set it apart."""
    used = ~np.isnan(probability[:, 0])
    labels = np.where(used, np.nan_to_num(probability).argmax(axis=1), -1)
    modes = pd.RangeIndex(probability.shape[1], name="mode")
    levels, spreads = _levels_and_spreads(cleaned, labels, modes)
    opens = np.flatnonzero(np.diff(labels, prepend=-2))
    stays = pd.Series(np.diff(opens, append=len(labels))).groupby(labels[opens])
    share = probability[used].mean(axis=0)
    analysed = np.sort(panel.preparation.columns)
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
    return summary, levels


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
