"""A permutation test of whether links differ between two conditions or groups."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from rootward.data.filling import prepare_for_links
from rootward.data.lags import reported
from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.io.intake import Data, as_record
from rootward.linear.gram import gram_of
from rootward.linear.order import choose_lags
from rootward.linear.regression import regress
from rootward.linear.riccati import var_granger
from rootward.linear.var import Var, check_terms, gap_notes
from rootward.links.discoveries import q_values
from rootward.links.permutations import pooled_p_values, relabellings
from rootward.links.stationary import stationary
from rootward.results.finding import provenance
from rootward.results.graph import Result, link_table
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.errors import DataError, check_count, check_share
from rootward.runtime.notes import note
from rootward.runtime.parallel import parallel_map, single_threaded_blas
from rootward.text.phrases import quoted

MOST_PERMUTED_LINKS = 100_000_000
MOST_UNREAD = 0.8


@single_threaded_blas()
def compare(
    data: Data,
    labels: Iterable[Hashable],
    *,
    subjects: Iterable[Hashable] | None = None,
    lags: str | int | Iterable[int] = "bic",
    permutations: int = 499,
    remove_evoked: bool = False,
    fdr: float = 0.05,
    rate: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> Result:
    """Fit one VAR to each of two sets of trials, and test the difference in every link.

    In `links`, `first` and `second` are the Granger causality under the labels in sorted order,
    `difference` is second − first, and `strength` is the greater of the two.

    Args:
        data: The trials of both conditions or groups.
        labels: The condition or group of each trial: two different values.
        subjects: The subject of each trial. Labels then change hands subject by subject, or within
            each subject where subjects have trials of both kinds.
        lags: As in `granger`. The test is valid at any order, so the default is the short one.
        permutations: How many relabellings to refit.
        remove_evoked: Subtract from each trial the mean of the trials with its label.
        fdr: The expected share of false differences among those called significant.
        rate: Rows a second, if the data do not say.
        seed: For the relabellings.
        n_jobs: Threads; -1 is all. The result does not depend on it.
    """
    fdr, permutations = check_share("fdr", fdr), check_count("permutations", permutations, 19)
    panel = prepare_for_links(as_record(data, rate=rate))
    trials = panel.trials
    codes, kinds = _per_trial("labels", labels, trials)
    if len(kinds) != 2 or np.bincount(codes).min() < 2:
        raise DataError(
            f"labels has {len(kinds)} different values, the rarest on {np.bincount(codes).min()} "
            "trials. Give two values, each on at least two trials."
        )
    if permutations * panel.n_variables**2 > MOST_PERMUTED_LINKS:
        most = MOST_PERMUTED_LINKS // panel.n_variables**2
        raise DataError(f"{permutations:,} permutations would take hours. Use at most {most:,}.")
    owners = None if subjects is None else _per_trial("subjects", subjects, trials)[0]

    panel = stationary(
        _without_stuck(panel, codes, kinds), remove_evoked=remove_evoked, conditions=codes
    )
    usable = np.add.reduceat(panel.complete, trials[:-1], dtype=int) / np.diff(trials)
    shuffles = relabellings(codes == 1, owners, permutations, check_count("seed", seed, 0), usable)
    smaller = min(_halves(panel, trials, codes == 1), key=lambda half: half.complete.sum())
    order = choose_lags(panel, lags, room=smaller)
    terms = Terms.of(panel, order.lags)
    check_terms(smaller, terms)
    refit = partial(_strengths, panel, trials, terms)
    found = parallel_map(refit, shuffles, label="Permutations", n_jobs=n_jobs, local=True)
    first, second = next(found)
    # The square root of F has nearly the same spread whether or not there is a link.
    observed = np.sqrt(second) - np.sqrt(first)
    p = pooled_p_values(np.array([observed, *(np.sqrt(b) - np.sqrt(a) for a, b in found)]))

    links = link_table(
        panel,
        strength=np.maximum(first, second),
        first=first,
        second=second,
        difference=second - first,
        p=p,
        q=q_values(p),
        significant=q_values(p) <= fdr,
    )
    meaning = note("comparison", first=str(kinds[0]), second=str(kinds[1]))
    settings = {"permutations": permutations, "remove_evoked": remove_evoked, "fdr": fdr}
    return Result(
        method="compare",
        links=links,
        lags=reported(order.lags, panel.step),
        settings={"first": str(kinds[0]), "second": str(kinds[1]), **settings, "seed": seed},
        **provenance(panel, meaning, *order.notes, *gap_notes(panel, terms.lags)),
    )


def _per_trial(option: str, values: Iterable[Hashable], trials: Ints) -> tuple[Ints, pd.Index]:
    given = list(values) if isinstance(values, Iterable) else [values]
    if not all(isinstance(value, Hashable) for value in given):
        raise DataError(
            f"{option} holds arrays or lists. Pass the trials of both kinds together as the data, "
            f"and a name or number for each trial as {option}."
        )
    codes, kinds = pd.factorize(pd.Series(given), sort=True)
    if len(codes) != len(trials) - 1 or (codes < 0).any():
        raise DataError(
            f"{option} has {(codes >= 0).sum():,} values, and the data have {len(trials) - 1:,} "
            "trials. Give one value for each trial, in order."
        )
    return codes, kinds


def _without_stuck(panel: Panel, codes: Ints, kinds: pd.Index) -> Panel:
    """Gaps where a channel is dead or at its limit, as that weakens its links in one condition."""
    stuck = panel.stale & panel.preparation.having("reading")
    unread = np.add.reduceat(stuck | np.isnan(panel.values), panel.trials[:-1], dtype=int)
    for code, kind in enumerate(kinds):
        rows = np.diff(panel.trials)[codes == code].sum()
        if (lost := unread[codes == code].sum(axis=0) > MOST_UNREAD * rows).any():
            raise DataError(
                f"{quoted(panel.preparation.named(lost))}: flat or missing in nearly all trials of "
                f"{kind}, so there is nothing to compare. Leave it out with columns= in read."
            )
    return replace(panel, values=np.where(stuck, np.nan, panel.values)) if stuck.any() else panel


def _halves(panel: Panel, trials: Ints, in_second: Bools) -> list[Panel]:
    rows = in_second.repeat(np.diff(trials))
    return [panel.select(np.flatnonzero(side)) for side in (~rows, rows)]


def _strengths(panel: Panel, trials: Ints, terms: Terms, in_second: Bools) -> list[Floats]:
    grams = (gram_of(half, terms.lags) for half in _halves(panel, trials, in_second))
    return [var_granger(*Var.of(regress(gram, terms.wanted), terms)) for gram in grams]
