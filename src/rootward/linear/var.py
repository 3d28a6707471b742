"""One VAR fitted to a panel, with each link tested on the rows that can speak to it."""

from typing import Literal, NamedTuple

import numpy as np

from rootward.data.drift import wandering, widening
from rootward.data.panel import Panel
from rootward.data.passband import whole_to
from rootward.data.terms import Terms
from rootward.linear.gram import Gram, gram_of
from rootward.linear.regions import region_scores, region_strength, var_without
from rootward.linear.regression import (
    DETERMINED,
    LeastSquares,
    Scores,
    in_band,
    padded,
    partial_scores,
    projected,
    regress,
    shadowed,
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
    whole: Scores
    """At every lag. For filtered data, `scores` keeps `sequences` of `shadowed` links."""
    sequences: Floats | None
    shadowed: Bools | None
    cov: Floats | None
    """Of the innovations, where the rows can support a joint model."""
    rhythmic: Bools
    """The variables that have a spectral peak."""
    regions: list[Ints] | None = None

    @property
    def strength(self) -> Floats:
        """From the one VAR where it applies, else from the sums of squares with and without."""
        if self.var is not None and self.regions:
            return region_strength(var_without(*self.var), self.regions)[..., 0]
        from_sums: Floats = np.log1p(self.whole.wald / self.whole.dof)
        if self.var is None or not self.by_model.any():
            return from_sums
        joint = self.scores.tested.any(axis=-1) & self.by_model[:, None]
        return np.where(joint, var_granger(*self.var), from_sums)

    @classmethod
    def of(
        cls, panel: Panel, terms: Terms, gram: Gram, fit: LeastSquares, regions: list[Ints] | None
    ) -> "Tests":
        """The conditional tests of a fit that needs no further care."""
        scores = region_scores(fit, regions) if regions else fit.scores
        if not regions:
            scores.values[~terms.allowed], scores.tested[~terms.allowed] = 0, False
        var, everywhere = Var.of(fit, terms), np.ones(panel.n_variables, dtype=bool)
        rhythmic = have_peaks(gram, terms.lags)
        plain = cls(var, scores, everywhere, (), scores, None, None, fit.cov, rhythmic, regions)
        return plain.within(tested_sequences(panel, terms))

    def within(self, sequences: Floats | None) -> "Tests":
        if sequences is None:
            return self
        links = shadowed(self.whole)
        scores = projected(self.whole, sequences, links)
        return self._replace(scores=scores, sequences=sequences, shadowed=links)


def fit_links(
    panel: Panel,
    terms: Terms,
    test: Test = "conditional",
    gram: Gram | None = None,
    n_jobs: int = 1,
    regions: list[Ints] | None = None,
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
    wider, basis = widening(likeness[:, None], likeness), tested_sequences(panel, terms)
    fit, scores = _scores(whole, terms, test, wider, basis, np.arange(size))
    own_rows, weights = panel.preparation.having("on/off"), np.ones(len(panel.rows))
    joint = fit or _joint(whole, terms)
    if joint and gram is None and (varying := row_weights(panel, terms, joint)) is not None:
        weights, whole = varying, gram_of(panel, terms.lags, varying)
        fit, scores = _scores(whole, terms, test, wider, basis, np.arange(size))
        notes.append(note("volatility"))
    if fit and regions:
        return Tests.of(panel, terms, whole, fit, regions)._replace(notes=tuple(notes))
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
    by_model, rhythmic = ~own_rows & (test == "conditional"), have_peaks(whole, terms.lags)
    cov = joint.cov if joint else None
    tests = Tests(var, scores, by_model, tuple(notes), scores, None, None, cov, rhythmic)
    return tests if test == "partial" else tests.within(basis)


def have_peaks(gram: Gram, lags: tuple[int, ...]) -> Bools:
    """(variable,): whether its own autoregression has a plain peak between the two ends."""
    own = padded(gram.among(np.arange(gram.n)[:, None]), DETERMINED)
    coefs = np.linalg.solve(own[:, 1:, 1:], own[:, 1:, :1])[..., 0]
    waves = np.exp(-1j * np.outer(lags, np.linspace(0, np.pi, 16 + 8 * min(max(lags), 32))))
    power = 1 / (np.abs(1 - coefs @ waves) ** 2 + DETERMINED)
    plain = np.maximum(1.2 * power[:, [0, -1]].max(axis=1), 3 * power.mean(axis=1))
    return np.asarray(power.max(axis=1) > plain)


def tested_sequences(panel: Panel, terms: Terms) -> Floats | None:
    """(lag, sequence): what a filter has left to test, or None for every lag."""
    if not (band := panel.band) or not band.shared:
        return None
    lags = np.array(terms.lags, float)
    return in_band(lags, band.low * band.step, whole_to(band.high) * band.step)


def _joint(gram: Gram, terms: Terms) -> LeastSquares | None:
    """The VAR of all variables, where the rows can support it."""
    return regress(gram, terms.wanted) if gram.rows > 4 * terms.width else None


def _scores(
    gram: Gram, terms: Terms, test: Test, wider: Floats, basis: Floats | None, targets: Ints
) -> tuple[LeastSquares | None, Scores]:
    """The joint fit, if there is one, and scores that are filled in at least for `targets`."""
    if test != "pairwise":
        fit = regress(gram, terms.wanted, wider)
        if test == "conditional":
            return fit, fit.scores
        plain = fit.scores if basis is None else projected(fit.scores, basis, shadowed(fit.scores))
        return fit, partial_scores(fit._replace(scores=plain))
    scores = Scores.none(gram.n, len(terms.lags))
    for target in targets:
        sources = np.delete(np.arange(gram.n), target)
        pairs = np.column_stack([np.full_like(sources, target), sources])
        wanted = terms.wanted[:, pairs].swapaxes(0, 1)
        found = regress(gram.among(pairs), wanted, wider[pairs[:, :, None], pairs[:, None, :]])
        for field, by_pair in zip(scores, found.scores, strict=True):
            field[target, sources] = by_pair[:, 0, 1]
    return None, scores


def gap_notes(panel: Panel, lags: tuple[int, ...] | range) -> list[Note]:
    if panel.complete.all():
        return []
    windows = int(panel.complete_windows(lags).sum())
    return [note("complete windows", windows=windows, rows=len(panel.values))]
