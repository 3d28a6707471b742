"""Mutual information by lag: dependence of any shape, and the delay at which it peaks."""

from collections.abc import Iterable
from typing import Literal

import numpy as np

from rootward.entropy.links import Mutual
from rootward.io.intake import Data
from rootward.linear.lags import lag_set
from rootward.methods.information import Study
from rootward.results.graph import provenance
from rootward.results.information import MutualInformationResult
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
    tried = lag_set(lags, least=0)
    study = Study.of(
        data, rate, estimator=estimator, k=k, surrogates=surrogates, fdr=fdr, seed=seed
    )
    into = Mutual(study.signals, study.estimator, study.test, tried)
    links = study.run(into, "Mutual information", len(tried), n_jobs)
    table = study.table(links)

    screened = study.screened
    place = {name: position for position, name in enumerate(screened.names)}
    pairs = table[["source", "target"]]
    curves = [links[place[target]][place[source]].by_lag for source, target in pairs.to_numpy()]
    by_lag = pairs.loc[pairs.index.repeat(len(tried))].reset_index(drop=True)
    by_lag = by_lag.assign(lag=tried * len(pairs), information=np.maximum(curves, 0).ravel())

    notes = [*study.notes(table)]
    if study.test and len(wandering := study.signals.wandering) > 1:
        notes.append(
            f"{study.named(wandering)} drift too slowly for"
            " their levels to show a link, so links among them are tested on their changes."
        )
    return MutualInformationResult(
        method="mutual_information",
        links=table,
        by_lag=by_lag,
        lags=tried,
        settings={"lags": list(tried), **study.settings},
        **provenance(screened, *notes),
    )
