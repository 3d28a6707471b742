"""One VAR fitted to a panel, with each link tested on the rows that can speak to it."""

from typing import Literal, NamedTuple

import numpy as np

from rootward.data.drift import wandering, widening
from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.linear.gram import Gram, gram_of
from rootward.linear.regression import (
    LeastSquares,
    Scores,
    in_band,
    partial_scores,
    projected,
    regress,
)
from rootward.linear.riccati import var_granger
from rootward.linear.system import LinearSystem
from rootward.linear.volatility import row_weights
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.errors import DataError
from rootward.runtime.notes import Note, note
from rootward.runtime.parallel import parallel_map

# Beyond these a fit takes several gigabytes, or hours.
MOST_REGRESSORS = 10_000
MOST_RICCATI_WORK = 5e10

Test = Literal["conditional", "pairwise", "partial"]


class Var(NamedTuple):
    """coefs (lag, target, source) has every lag up to the highest, with zeros in the holes."""

    coefs: Floats
    cov: Floats

    @classmethod
    def of(cls, fit: LeastSquares, terms: Terms) -> "Var":
        return cls(terms.dense(fit.coefs), fit.cov)

    def system(self, panel: Panel) -> LinearSystem:
        """In the user's units and column order."""
        order, scale = panel.preparation.input_order, panel.preparation.scale
        return LinearSystem.from_var(
            (self.coefs * (scale[:, None] / scale))[:, order][:, :, order],
            (self.cov * np.outer(scale, scale))[np.ix_(order, order)],
            names=panel.preparation.named(order),
            rate=panel.rate,
        )


def windows_needed(terms: Terms, test: Test = "conditional") -> int:
    members = 2 if test == "pairwise" else terms.n_variables
    return members * (len(terms.lags) + 1) + 2


def is_supported(panel: Panel, terms: Terms, test: Test = "conditional") -> bool:
    usable = panel.complete_windows(terms.lags).sum() * panel.free_share
    return bool(usable >= windows_needed(terms, test))


def check_terms(panel: Panel, terms: Terms, test: Test = "conditional") -> None:
    """Refuse lags that the rows cannot support, or a fit that would take hours."""
    n, depth = panel.n_variables, terms.depth
    if not is_supported(panel, terms, test):
        rows, usable = len(panel.values), int(panel.complete_windows(terms.lags).sum())
        needed = int(np.ceil(windows_needed(terms, test) / panel.free_share))
        remedy = (
            "Gaps break the rest: use discover, which takes gaps cell by cell"
            if rows - panel.complete.sum() > rows // 100
            else f"Give at least {needed + depth * (len(panel.bounds) - 1):,} rows"
        )
        hint = " If time runs along the columns, transpose the data." if n > rows else ""
        raise DataError(
            f"Too few rows: {n:,} variables at lags up to {depth:,} need {needed:,} complete "
            f"windows, and these {rows:,} rows hold {usable:,}. {remedy}, or use fewer lags or "
            f"variables.{hint}"
        )
    if n * len(terms.lags) > MOST_REGRESSORS:
        raise DataError(
            f"{n:,} variables at {len(terms.lags):,} lags would take hours or gigabytes. Keep "
            f"variables × lags within {MOST_REGRESSORS:,}: use fewer, or resample=."
        )
    check_depth(n, depth)


def check_depth(n: int, depth: int) -> None:
    if n * depth**3 > MOST_RICCATI_WORK:
        raise DataError(
            f"A lag of {depth:,} rows would take hours with {n:,} variables. Keep the highest "
            f"within {int((MOST_RICCATI_WORK / n) ** (1 / 3)):,}, or average rows with resample=."
        )


class Tests(NamedTuple):
    var: Var | None
    """The joint model; None for the pairwise test."""
    scores: Scores
    by_model: Bools
    """The targets whose strengths are the joint model's."""
    notes: tuple[Note, ...]

    @property
    def strength(self) -> Floats:
        """From the one VAR where it applies, else from the sums of squares with and without."""
        from_sums: Floats = np.log1p(self.scores.wald / self.scores.dof)
        if self.var is None or not self.by_model.any():
            return from_sums
        joint = self.scores.tested.any(axis=-1) & self.by_model[:, None]
        return np.where(joint, var_granger(*self.var), from_sums)


def fit_links(
    panel: Panel,
    terms: Terms,
    test: Test = "conditional",
    gram: Gram | None = None,
    n_jobs: int = 1,
) -> Tests:
    """Test every link. `gram` stands in for the panel's own where there is more data than it."""
    size = panel.n_variables
    whole = gram_of(panel, terms.lags) if gram is None else gram
    notes = list(gap_notes(panel, terms.lags))
    likeness = np.zeros(size)
    if panel.trend_degree is not None:
        likeness = wandering(whole.sums, size, whole.rows, panel.trend_degree)
    if np.count_nonzero(likeness) > 1:
        notes.append(note("wandering", panel.preparation.named(likeness > 0)))
    wider = widening(likeness)
    basis = tested_sequences(panel, terms)
    fit, scores = _scores(whole, terms, test, wider, basis, np.arange(size))
    own_rows, weights = panel.preparation.having("on/off"), np.ones(len(panel.rows))
    joint = (fit or _joint(whole, terms)) if gram is None else None
    if joint and (varying := row_weights(panel, terms, joint)) is not None:
        weights, whole = varying, gram_of(panel, terms.lags, varying)
        fit, scores = _scores(whole, terms, test, wider, basis, np.arange(size))
        notes.append(note("volatility"))
    if gram is None and panel.stale.any():
        held = panel.stale.any(axis=0) & ~own_rows
        own_rows |= held
        alike: dict[bytes, list[int]] = {}
        for target in np.flatnonzero(held).tolist():
            alike.setdefault(np.packbits(panel.stale[:, target]).tobytes(), []).append(target)

        def on_fresh_rows(targets: list[int]) -> Scores:
            fresh = gram_of(panel, terms.lags, weights * ~panel.stale[:, targets[0]])
            if fresh.rows < windows_needed(terms, test):
                return Scores.none(size, len(terms.lags))
            return _scores(fresh, terms, test, wider, basis, np.array(targets))[1]

        groups = list(alike.values())
        found = parallel_map(on_fresh_rows, groups, label="Held tags", n_jobs=n_jobs, local=True)
        for targets, part in zip(groups, found, strict=True):
            for field, fresh_field in zip(scores, part, strict=True):
                field[targets] = fresh_field[targets]
    scores.values[~terms.allowed], scores.tested[~terms.allowed] = 0, False
    var = None if fit is None else Var.of(fit, terms)
    return Tests(var, scores, ~own_rows & (test == "conditional"), tuple(notes))


def tested_sequences(panel: Panel, terms: Terms) -> Floats | None:
    """(lag, sequence): what a filter has left to test, or None for every lag."""
    if not (band := panel.band) or not band.shared:
        return None
    # A gentle filter starts to bite a little below its knee.
    return in_band(np.array(terms.lags, float), band.low * band.step, 0.9 * band.high * band.step)


def _joint(gram: Gram, terms: Terms) -> LeastSquares | None:
    """The VAR of all variables, where the rows can support it."""
    return regress(gram, terms.wanted) if gram.rows > 4 * terms.width else None


def _scores(
    gram: Gram, terms: Terms, test: Test, wider: Floats, basis: Floats | None, targets: Ints
) -> tuple[LeastSquares | None, Scores]:
    """The joint fit, if there is one, and scores that are filled in at least for `targets`."""
    if test != "pairwise":
        fit = regress(gram, terms.wanted, wider)
        fit = fit if basis is None else fit._replace(scores=projected(fit.scores, basis))
        return fit, partial_scores(fit) if test == "partial" else fit.scores
    scores = Scores.none(gram.n, len(terms.lags))
    for target in targets:
        sources = np.delete(np.arange(gram.n), target)
        pairs = np.column_stack([np.full_like(sources, target), sources])
        wanted = terms.wanted[:, pairs].swapaxes(0, 1)
        found = regress(gram.among(pairs), wanted, wider[pairs[:, :, None], pairs[:, None, :]])
        for field, by_pair in zip(scores, found.scores, strict=True):
            field[target, sources] = by_pair[:, 0, 1]
    return None, scores if basis is None else projected(scores, basis)


def gap_notes(panel: Panel, lags: tuple[int, ...] | range) -> list[Note]:
    if panel.complete.all():
        return []
    windows = int(panel.complete_windows(lags).sum())
    return [note("complete windows", windows=windows, rows=len(panel.values))]
