"""What a switching fit did to the data and how well it fits, in plain words."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from rootward.methods.modes.study import ModeStudy
from rootward.runtime.arrays import Floats
from rootward.switching.engine import Fit
from rootward.switching.residuals import Checks
from rootward.text.phrases import counted, duration, in_brief

# Beyond this share of variance predicted, one row says almost nothing that the last did not.
_OVERSAMPLED = 1 - 1e-5


def fit_notes(study: ModeStudy, fit: Fit[Any], converged: bool) -> Iterator[str]:
    design, names = fit.design, study.screened.names
    if gaps := np.count_nonzero(np.isnan(study.series.values)):
        yield (
            f"{gaps:,} missing readings ({gaps / study.series.values.size:.1%}) are estimated from "
            f"the others; {len(design.rows):,} rows are used."
        )
    if (spikes := design.spikes.sum(axis=0)).any():
        worst = [f"{names[at]} ({spikes[at]:,})" for at in np.argsort(-spikes) if spikes[at]]
        yield f"{counted(spikes.sum(), 'reading')} taken for sensor spikes: {in_brief(worst)}."
    if fit.fell:
        yield "The fit lost accuracy on the way and has not converged. Treat the result as rough."
    elif not converged:
        yield "The fit was still improving when it stopped. Weak links and mode edges may shift."


def cycle_notes(study: ModeStudy, periods: Floats) -> Iterator[str]:
    if len(periods):
        interval = study.record.interval
        listed = [duration(rows * interval) if interval else f"{rows:.4g} rows" for rows in periods]
        yield (
            f"Several variables share a steady cycle (period {in_brief(listed)}). It is taken out "
            "before links are tested, as any of them would predict the others through it."
        )


def residual_table(study: ModeStudy, checks: Checks) -> pd.DataFrame:
    size = study.series.n_targets
    table = pd.DataFrame(
        {
            "variable": pd.Index(study.screened.names[:size]),
            "explained": checks.explained,
            "autocorrelation": checks.autocorrelation,
            "curvature": checks.curvature,
            "kurtosis": checks.kurtosis,
            "fits": ~(checks.lingers | checks.bends),
        }
    )
    return table.iloc[np.argsort(study.screened.columns[:size])].reset_index(drop=True)


def residual_notes(study: ModeStudy, checks: Checks) -> Iterator[str]:
    if checks.lingers.any():
        yield (
            f"The model does not fit {study.named(checks.lingers)} well: errors of prediction "
            "follow one another, so links into them may stand in for a longer delay or a missing "
            "variable. Try more lags, or resample to a coarser interval."
        )
    if checks.bends.any():
        yield (
            f"The model does not fit {study.named(checks.bends)} well: the response is curved, so "
            "links into them may be missed. transfer_entropy finds links that are not linear."
        )
    if (smooth := checks.explained > _OVERSAMPLED).any():
        yield (
            f"Almost exactly predictable from the past: {study.named(smooth)}. If they are "
            "filtered or oversampled, links into them are fragile: resample to a coarser interval."
        )
