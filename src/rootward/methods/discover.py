"""The default method: one causal graph across operating modes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd

from rootward.data.record import Name
from rootward.io.intake import Data, as_record
from rootward.linear.lags import lag_set, reported
from rootward.methods.modes.link_columns import instantaneous_table, link_columns
from rootward.methods.modes.notes import cycle_notes, fit_notes, residual_notes, residual_table
from rootward.methods.modes.study import ModeStudy
from rootward.methods.modes.tables import appearance_order, describe_modes, mode_link_table
from rootward.results.graph import link_table, provenance
from rootward.results.switching import SwitchingResult
from rootward.runtime.arrays import Bools, Floats
from rootward.runtime.errors import DataError, check_count, check_share
from rootward.runtime.parallel import single_threaded_blas
from rootward.switching.links import weigh_links
from rootward.switching.residuals import check_residuals
from rootward.switching.sandwich import moments_of, release
from rootward.switching.search import MOST_MODES, TOLERANCE, fit_modes

_MOST_LABELS = 50


@single_threaded_blas()
def discover(
    data: Data,
    *,
    lags: Literal["auto"] | int | Iterable[int] = "auto",
    modes: Literal["auto"] | int | Iterable[Any] = "auto",
    fdr: float = 0.05,
    exogenous: Name | Iterable[Name] | None = None,
    forbid: Iterable[tuple[Name, Name]] | None = None,
    exclude_rows: Iterable[tuple[Any, Any]] | None = None,
    rate: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> SwitchingResult:
    """Find the operating modes of a record, and which variables drive which across them.

    Args:
        data: A path, Record, frame, array, MNE object, or several of them as trials.
        lags: An order, or a set such as [1, 2, 60] for a long dead time.
        modes: The most modes to look for, or a known label for every row.
        fdr: The share of false links that may be expected among the significant ones.
        exogenous: Variables that nothing in the record drives.
        forbid: (source, target) links that are known not to exist.
        exclude_rows: (start, stop) spans to leave out, as row numbers (stop excluded) or times.
        rate: Rows a second, where the data has no times.
        seed: For the random steps in choosing the modes and lags.
        n_jobs: Workers; -1 uses every core. The result does not depend on it.
    """
    fdr, seed = check_share("fdr", fdr), check_count("seed", seed, 0)
    given_lags = None if isinstance(lags, str) and lags == "auto" else lag_set(lags)
    exogenous = (
        [exogenous] if isinstance(exogenous, Name) else [] if exogenous is None else list(exogenous)
    )
    forbid, exclude_rows = _pairs("forbid", forbid), _pairs("exclude_rows", exclude_rows)
    study = ModeStudy.prepare(as_record(data, rate=rate), exclude_rows)
    tested = _open_links(study, exogenous, forbid)
    wanted, labels = _modes_wanted(study, modes)
    study.check_size(given_lags or (1,), 3)
    study.check_bandwidth()

    fit = fit_modes(study.series, given_lags, wanted, seed=seed, n_jobs=n_jobs)
    converged, order = fit.settled(TOLERANCE), appearance_order(fit.probability)
    chosen = fit.design.lags
    released = release(fit, order)
    moments = moments_of(released)
    links = weigh_links(study.series, moments, _without_echoes(study, tested, chosen), n_jobs)
    checks = check_residuals(released, moments)
    share = fit.probability.mean(axis=0)[order]
    overall, by_mode = link_columns(study, links, share, chosen, fdr)

    per_row = study.per_row(replace(fit, probability=fit.probability[:, order]))
    described = describe_modes(study, per_row)
    if labels is not None:
        described["mode_summary"].insert(0, "label", labels[order])
    notes = [
        *fit_notes(study, fit, converged),
        *_size_notes(modes, fit.n_modes, bool(overall["significant"].any())),
        *cycle_notes(study, moments.periods),
        *residual_notes(study, checks),
    ]
    return SwitchingResult(
        method="switching",
        links=link_table(study.screened, **overall),
        mode_links=mode_link_table(study, by_mode),
        lags=reported(chosen),
        systems=tuple(
            study.system(*it, chosen) for it in zip(links.coefs, links.noise, strict=True)
        ),
        converged=converged,
        bound=fit.bound,
        outliers=study.outliers(fit.design.spikes),
        instantaneous=instantaneous_table(study, moments, fdr),
        residual_checks=residual_table(study, checks),
        settings={
            "lags": "auto" if given_lags is None else list(given_lags),
            "modes": "given" if labels is not None else modes if modes == "auto" else wanted,
            "fdr": fdr,
            "exogenous": [str(name) for name in exogenous],
            "forbid": [[str(name) for name in pair] for pair in forbid],
            "exclude_rows": [[str(end) for end in span] for span in exclude_rows],
            "seed": seed,
        },
        **per_row,
        **described,
        **provenance(study.screened, *notes),
    )


def _pairs(option: str, pairs: Iterable[Any] | None) -> list[tuple[Any, Any]]:
    listed = [] if pairs is None else list(pairs)
    if not all(isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2 for pair in listed):
        raise DataError(f"{option} is {pairs!r}. Give a list of pairs, as in [(first, second)].")
    return [(pair[0], pair[1]) for pair in listed]


def _open_links(
    study: ModeStudy, exogenous: Iterable[Name], forbid: list[tuple[Name, Name]]
) -> Bools:
    """(target, source): the links that are not ruled out."""
    tested = ~np.eye(len(study.screened.columns), dtype=bool)
    tested[study.positions(exogenous, "exogenous")] = False
    for source, target in forbid:
        rows, columns = (study.positions([name], "forbid") for name in (target, source))
        tested[np.ix_(rows, columns)] = False
    if not tested[: study.series.n_targets].any():
        raise DataError("exogenous and forbid rule out every link. Leave some open.")
    return tested[: study.series.n_targets]


def _without_echoes(study: ModeStudy, tested: Bools, lags: tuple[int, ...]) -> Bools:
    """A delayed copy has one cause, and as a source would only hide its original's links."""
    ruled_out = np.zeros((tested.shape[1], tested.shape[1]), dtype=bool)
    for echo, original, lag in study.screened.echoes:
        if lag in lags:
            ruled_out[echo], ruled_out[:, echo] = True, True
            ruled_out[echo, original] = False
    remaining = tested & ~ruled_out[: len(tested)]
    return remaining if remaining.any() else tested


def _modes_wanted(study: ModeStudy, modes: Any) -> tuple[int | Floats, pd.Index | None]:
    """The most modes to find; or each analysed row's known mode, one-hot, and the labels."""
    if isinstance(modes, str) and modes == "auto":
        return MOST_MODES, None
    if isinstance(modes, Integral | str) or not isinstance(modes, Iterable):
        return check_count("modes", modes), None
    record = study.record
    # A trial may have one label, or bring a sequence of its own.
    listed = list(modes.to_numpy() if isinstance(modes, pd.DataFrame) else modes)
    if (
        len(listed) == len(record.bounds) - 1
        and record.input_rows is None
        and np.isscalar(listed[0])
    ):
        listed = list(np.repeat(listed, np.diff(record.bounds)))
    given = pd.Series(listed).explode(ignore_index=True).infer_objects()
    places = np.arange(len(record.values)) if record.input_rows is None else record.input_rows
    if len(given) != len(places):
        raise DataError(
            f"modes has {len(given):,} labels for {len(places):,} rows. Give one a row."
        )
    if given[np.isin(places, study.rows)].isna().any():
        raise DataError("modes has no label for some rows. Label them, or use exclude_rows.")
    on_grid = given.groupby(places).first().reindex(range(len(record.values))).ffill().bfill()
    codes, labels = pd.factorize(on_grid.iloc[study.rows].astype(given.dtype))
    if len(labels) > _MOST_LABELS:
        raise DataError(f"modes has {len(labels):,} different labels. Use at most {_MOST_LABELS}.")
    return np.eye(len(labels))[codes], labels


def _size_notes(modes: Any, n_modes: int, any_link: bool) -> Iterator[str]:
    if isinstance(modes, Integral) and n_modes < int(modes):
        yield f"{modes} modes were allowed, and the data supports {n_modes}."
    elif isinstance(modes, str) and n_modes == MOST_MODES:
        yield f"The search stops at {MOST_MODES} modes. There may be more: raise modes= to see."
    if not any_link:
        yield "No variable's past predicts another better than chance would, so no link is found."
