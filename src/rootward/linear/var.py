"""One VAR fitted to a Sample, with each link tested on the rows that can speak to it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rootward.data.screening import Screened
from rootward.linear.preparation import input_order
from rootward.linear.regression import (
    Evidence,
    Regression,
    check_bandwidth,
    partial_evidence,
    regress,
)
from rootward.linear.riccati import var_granger
from rootward.linear.sample import Gram, Sample
from rootward.linear.system import LinearSystem
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.errors import DataError
from rootward.runtime.parallel import parallel_map

# Beyond these a fit takes several gigabytes, or hours.
MOST_REGRESSORS = 10_000
MOST_RICCATI_WORK = 5e10


class Var(NamedTuple):
    """coefs (lag, target, source) has every lag up to the highest, with zeros in the holes."""

    coefs: Floats
    cov: Floats

    def system(self, screened: Screened) -> LinearSystem:
        """In the user's units and column order."""
        (order, names), scale = input_order(screened), screened.scale
        return LinearSystem.from_var(
            (self.coefs * (scale[:, None] / scale))[:, order][:, :, order],
            (self.cov * np.outer(scale, scale))[np.ix_(order, order)],
            names=names,
            rate=screened.record.rate,
        )


class Design(NamedTuple):
    """Which lags are regressors, and how links are tested."""

    lags: tuple[int, ...]
    """The tested lags, then the spare lag if any variable wanders."""
    tested: int
    wanted: Bools
    """(lag, source)."""
    test: str
    """"conditional", "pairwise" or "partial"."""

    @classmethod
    def of(cls, sample: Sample, lags: Sequence[int], test: str = "conditional") -> "Design":
        """A wandering source gets one lag that is not tested, which restores the F distribution.

        The source is Toda and Yamamoto, "Statistical inference in vector autoregressions with
        possibly integrated processes".
        """
        spare = [min({*range(1, len(lags) + 2)} - {*lags})] if sample.wandering.any() else []
        wanted = np.ones((len(lags) + len(spare), sample.n), dtype=bool)
        wanted[len(lags) :] = sample.wandering
        # An echo adds nothing to its original's past, and would only hide the original's links.
        wanted[:, [echo for echo, _, lag in sample.echoes if lag in lags]] = False
        return cls((*lags, *spare), len(lags), wanted, test)

    @property
    def windows_needed(self) -> int:
        members = 2 if self.test == "pairwise" else self.wanted.shape[1]
        return members * (len(self.lags) + 1) + 2

    def supported_by(self, sample: Sample) -> bool:
        return bool(sample.windows(self.lags).sum() * sample.free_share >= self.windows_needed)

    def check(self, sample: Sample) -> None:
        n, depth = sample.n, max(self.lags)
        if not self.supported_by(sample):
            rows, usable = len(sample.values), int(sample.windows(self.lags).sum())
            needed = int(np.ceil(self.windows_needed / sample.free_share))
            remedy = (
                "Gaps break the rest: use discover, which takes gaps cell by cell"
                if rows - sample.complete.sum() > rows // 100
                else f"Give at least {needed + depth * (len(sample.bounds) - 1):,} rows"
            )
            raise DataError(
                f"Too few rows: {n:,} variables at lags up to {depth:,} need {needed:,} complete "
                f"windows, and these {rows:,} rows hold {usable:,}. {remedy}, or use fewer lags or "
                "variables." + " If time runs along the columns, transpose the data." * (n > rows)
            )
        if self.wanted.size > MOST_REGRESSORS or n * depth**3 > MOST_RICCATI_WORK:
            raise DataError(
                f"{n:,} variables at {len(self.lags):,} lags, up to {depth:,}, would take hours or "
                f"gigabytes. Keep variables × lags within {MOST_REGRESSORS:,} and the highest lag "
                f"within {int((MOST_RICCATI_WORK / n) ** (1 / 3)):,}: use fewer, or resample=."
            )

    def var(self, fit: Regression) -> Var:
        coefs = np.zeros((max(self.lags), *fit.cov.shape))
        coefs[np.array(self.lags) - 1] = fit.coefs
        return Var(coefs, fit.cov)


class Tests(NamedTuple):
    var: Var | None
    """The joint model; None for the pairwise test."""
    evidence: Evidence
    own_rows: Bools
    """The targets that were tested on their fresh readings alone."""

    def strength(self, design: Design) -> Floats:
        """From the one VAR where it applies, else from the sums of squares with and without."""
        from_sums: Floats = np.log1p(self.evidence.wald / self.evidence.dof)
        if self.var is None or design.test == "partial":
            return from_sums
        joint = self.evidence.tested.any(axis=-1) & ~self.own_rows[:, None]
        return np.where(joint, var_granger(*self.var), from_sums)


def fit_links(sample: Sample, design: Design, gram: Gram | None = None, n_jobs: int = 1) -> Tests:
    """Test every link. `gram` stands in for the sample's own where there is more data than it."""
    whole = sample.gram(design.lags) if gram is None else gram
    check_bandwidth(whole, sample.names)
    fit, evidence = _evidence(whole, design, np.arange(sample.n))
    own_rows = np.zeros(sample.n, dtype=bool)
    if gram is None and sample.stale.any():
        own_rows |= sample.stale.any(axis=0)
        alike: dict[bytes, list[int]] = {}
        for target in np.flatnonzero(own_rows).tolist():
            alike.setdefault(np.packbits(sample.stale[:, target]).tobytes(), []).append(target)

        def on_fresh_rows(targets: list[int]) -> Evidence:
            fresh = sample.gram(design.lags, ~sample.stale[:, targets[0]])
            if fresh.rows < design.windows_needed:
                return Evidence.none(sample.n, design.tested)
            return _evidence(fresh, design, np.array(targets))[1]

        groups = list(alike.values())
        found = parallel_map(on_fresh_rows, groups, label="Held tags", n_jobs=n_jobs, local=True)
        for targets, part in zip(groups, found, strict=True):
            for field, fresh_field in zip(evidence, part, strict=True):
                field[targets] = fresh_field[targets]
    for echo, original, lag in sample.echoes:
        if lag in design.lags:
            others = np.arange(sample.n) != original
            evidence.scores[echo, others], evidence.tested[echo, others] = 0, False
    return Tests(None if fit is None else design.var(fit), evidence, own_rows)


def _evidence(gram: Gram, design: Design, targets: Ints) -> tuple[Regression | None, Evidence]:
    """The joint fit, if there is one, and evidence that is filled in at least for `targets`."""
    if design.test != "pairwise":
        fit = regress(gram, design.wanted, design.tested)
        return fit, partial_evidence(fit) if design.test == "partial" else fit.evidence
    evidence = Evidence.none(gram.n, design.tested)
    for target in targets:
        sources = np.delete(np.arange(gram.n), target)
        pairs = np.column_stack([np.full_like(sources, target), sources])
        found = regress(gram.among(pairs), design.wanted[:, pairs].swapaxes(0, 1), design.tested)
        for field, by_pair in zip(evidence, found.evidence, strict=True):
            field[target, sources] = by_pair[:, 0, 1]
    return None, evidence


def gap_notes(sample: Sample, lags: Sequence[int]) -> list[str]:
    if sample.complete.all():
        return []
    return [
        f"This method cannot take gaps, so it used the {sample.windows(lags).sum():,} complete "
        f"windows among {len(sample.values):,} rows. discover uses every reading."
    ]
