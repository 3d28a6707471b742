"""Mutual information by lag: dependence of any shape, and the delay at which it peaks."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np

from rootward.data.lags import lag_set, on_grid
from rootward.entropy.links import Mutual
from rootward.entropy.measuring import Measurement
from rootward.io.intake import Data, Tags, as_record
from rootward.results.finding import provenance
from rootward.results.graph import link_table
from rootward.results.information import MutualInformationResult
from rootward.runtime.notes import note
from rootward.runtime.parallel import single_threaded_blas


@single_threaded_blas()
def mutual_information(
    data: Data,
    *,
    lags: int | Iterable[int] = range(10),
    estimator: Literal["kraskov", "gaussian"] = "kraskov",
    k: int = 4,
    surrogates: int = 200,
    fdr: float = 0.05,
    tags: Tags = None,
    rate: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> MutualInformationResult:
    """What each variable, some rows earlier, tells of another. Dependence, not yet cause.

    Args:
        data: A path, Record, frame, array or list of trials.
        lags: The lags of the source to try, or a number for all from 0 to it.

    The other options are those of `transfer_entropy`.

    Returns:
        A result whose `links` have source, target, strength (nats, at the best lag), delay (that
        lag), p, q, significant and rows (used), and whose `by_lag` has every lag's value.
    """
    asked = lag_set(lags, least=0)
    measurement = Measurement.of(
        as_record(data, rate=rate, tags=tags),
        estimator=estimator,
        k=k,
        surrogates=surrogates,
        fdr=fdr,
        seed=seed,
    )
    step = measurement.panel.step
    tried = on_grid(asked, step)
    lags = tuple(step * lag for lag in tried)
    into = Mutual(measurement.signals, measurement.estimator, measurement.test, tried)
    links = measurement.run(into, "Mutual information", len(tried), n_jobs)
    # Dependence runs both ways, whatever is known of the links.
    panel = measurement.panel
    panel = replace(panel, preparation=replace(panel.preparation, allowed=None))
    table = link_table(panel, **measurement.columns(links))

    place = {name: position for position, name in enumerate(panel.names)}
    pairs = table[["source", "target"]]
    curves = [links[place[target]][place[source]].by_lag for source, target in pairs.to_numpy()]
    by_lag = pairs.loc[pairs.index.repeat(len(tried))].reset_index(drop=True)
    by_lag = by_lag.assign(lag=lags * len(pairs), information=np.maximum(curves, 0).ravel())

    notes = [*measurement.notes(links)]
    if measurement.test and len(wandering := measurement.signals.wandering) > 1:
        notes.append(note("tested on changes", panel.preparation.named(np.array([*wandering]))))
    return MutualInformationResult(
        method="mutual_information",
        links=table,
        by_lag=by_lag,
        lags=lags,
        settings={"lags": list(asked), **measurement.settings},
        **provenance(panel, *notes),
    )
