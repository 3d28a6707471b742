"""The guard against volume conduction: a link must also keep its direction under time reversal."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from scipy.special import stdtr

from rootward.data.panel import Panel
from rootward.data.record import MIXED
from rootward.linear.gram import gram_of
from rootward.linear.regression import Scores, regress
from rootward.linear.reversal import autocovariances, jackknifed_flow
from rootward.linear.riccati import unit_noise
from rootward.linear.var import Tests
from rootward.links.discoveries import q_values
from rootward.links.tests import f_test
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.errors import DataError
from rootward.runtime.notes import Note, note
from rootward.sources.relays import p_in_band, p_through_noise

Mixed = bool | Literal["auto"]
Columns = dict[str, Any]

# A typical variable's innovation has this correlation with three others'. A control loop or a
# quick link ties only two, and with fewer than four variables more is asked.
_STRONG, _STRONG_AMONG_FEW = 0.4, 0.75
_LEAST_RATE, _PREDICTS = 64, 0.01


def check_mixed(mixed: object) -> None:
    if not (isinstance(mixed, bool | np.bool_) or (isinstance(mixed, str) and mixed == "auto")):
        raise DataError(f"mixed is {mixed!r}. Use 'auto', True or False.")


def is_fast(panel: Panel) -> bool:
    """Filtered, or sampled as fast as brains are."""
    return bool(panel.band and panel.band.shared) or (panel.record.rate or 0) >= _LEAST_RATE


def plainly_mixed(panel: Panel, mixed: Mixed) -> str | None:
    """A reason to guard that needs no fit."""
    if not isinstance(mixed, str):
        return "asked" if mixed else None
    types = panel.record.channel_types
    if types and 2 * sum(types.get(name) in MIXED for name in panel.names) > panel.n_variables:
        return "type"
    if any(each.kind == "montage" for each in panel.notes):
        return "montage"
    return "narrow" if panel.band and panel.band.narrow else None


def why_guarded(panel: Panel, mixed: Mixed, cov: Floats | None, scores: Scores) -> str | None:
    """The reason to guard, given a fit's covariance of innovations and its scores."""
    if (reason := plainly_mixed(panel, mixed)) or not isinstance(mixed, str):
        return reason
    # Switches that flip together are no mixture of sources.
    analogue = ~panel.preparation.having("on/off")
    if cov is None or analogue.sum() < 2:
        return None
    cov = cov[np.ix_(analogue, analogue)]
    band = panel.band if panel.band and panel.band.shared else None
    third = np.sort(np.abs(unit_noise(cov)[1]), axis=1)[:, -min(len(cov), 4)]
    # The noise that fills an emptied band goes with nothing.
    together = np.median(third) / (2 * band.high * band.step if band else 1)
    strong = _STRONG if len(cov) >= 4 else _STRONG_AMONG_FEW
    if together - 2 / np.sqrt(scores.dof.max()) > strong:
        return "innovations"
    # Noise in the sensors hides mixing from the innovations, and makes it show in the tests.
    if len(scores.dof) >= 4 and is_fast(panel):
        predicts = f_test(scores) < _PREDICTS
        if 2 * np.sum(predicts & predicts.T) > predicts.size - len(predicts):
            return "both ways"
    return None


def direction(
    blocks: Floats, members: Sequence[Ints], omega: Floats | None = None
) -> tuple[Floats, Floats]:
    """(target, source, band): the net flow, and the p-value that it is above zero."""
    net, variance = jackknifed_flow(blocks, members, omega)
    return net, stdtr(len(blocks) - 1, -net / np.sqrt(variance))


def guarded(columns: Columns, net: Floats, p_direction: Floats, fdr: float) -> Columns:
    before: Columns = {"predicts": columns["significant"], "net": net}
    before |= {"p_prediction": columns["p"]} if "p" in columns else {}
    return _also_passing(columns, p_direction, fdr) | before


def without_shortcuts(
    columns: Columns, blocks: Floats, rows: float, members: Sequence[Ints], fdr: float
) -> Columns:
    """Between estimated sources. Columns may have an axis of bands."""
    n = len(members)
    links, strength = (columns[it].reshape(n, n, -1).max(2) for it in ("significant", "strength"))
    direct = p_through_noise(blocks.sum(axis=0), rows, members, links, strength)
    return if_direct(columns, direct, fdr)


def without_ringing(
    columns: Columns, panel: Panel, tests: Tests, members: Sequence[Ints], fdr: float
) -> Columns:
    """Between filtered variables that do not mix, given their conditional tests."""
    if not (panel.band and panel.band.shared and tests.var):
        return columns
    direct = p_in_band(panel, tests.var, tests.whole.dof.max(), members, columns["significant"])
    return if_direct(columns, direct, fdr)


def if_direct(columns: Columns, p_direct: Floats, fdr: float) -> Columns:
    """[target, source] `p_direct` is 0 or NaN for a link that has no rival, and needs no test."""
    direct = np.broadcast_to(np.nan_to_num(p_direct).T, columns["significant"].T.shape).T
    return _also_passing(columns, direct, fdr) | {"p_direct": np.where(direct, direct, np.nan)}


def _also_passing(columns: Columns, p_other: Floats, fdr: float) -> Columns:
    """A link needs every test, so its p-value is the greatest of theirs."""
    p = np.maximum(columns.get("p", np.where(columns["significant"], 0.0, 1.0)), p_other)
    q = np.maximum(columns.get("q", 0), q_values(p))
    values = {"p": p, "q": q} if "p" in columns else {}
    return columns | values | {"significant": columns["significant"] & (q <= fdr)}


def guard_note(columns: Columns, reason: str) -> Note:
    predicts, pairs = columns["predicts"], len(columns["predicts"])
    return note(
        "mixing",
        reason=reason,
        pairs=pairs * (pairs - 1) // 2,
        predicting=int(np.triu(predicts | predicts.T, 1).sum()),
        directed=int(columns["significant"].sum()),
    )


@dataclass(eq=False)
class Guard:
    reason: str | None
    blocks: Floats | None
    """The autocovariances of all rows seen so far, if there is a reason."""
    rows: float
    sources: bool
    """The variables are estimates of sources."""

    @classmethod
    def of(cls, panel: Panel, mixed: Mixed, depth: int, tests: Tests | None = None) -> Self:
        """Without `tests`, it fits a VAR of its own to see whether innovations go together."""
        if tests is None:
            fit = regress(
                gram_of(panel, range(1, depth + 1)), np.ones((depth, panel.n_variables), bool)
            )
        cov, scores = (fit.cov, fit.scores) if tests is None else (tests.cov, tests.whole)
        reason = why_guarded(panel, mixed, cov, scores)
        return cls(
            reason,
            autocovariances(panel, depth) if reason else None,
            rows_of(panel),
            are_sources(panel),
        )

    def watching(self, batches: Iterable[Panel]) -> Iterator[Panel]:
        """The same batches, each counted as it passes."""
        for batch in batches:
            if self.blocks is not None:
                self.blocks += autocovariances(batch, self.blocks.shape[1] - 1)
                self.rows += rows_of(batch)
            yield batch

    def judged(
        self, columns: Columns, members: Sequence[Ints], fdr: float
    ) -> tuple[Columns, list[Note]]:
        if self.reason is None or self.blocks is None:
            return columns, []
        net, p = direction(self.blocks, members)
        columns = guarded(columns, net[..., 0], p[..., 0], fdr)
        if self.sources:
            columns = without_shortcuts(columns, self.blocks, self.rows, members, fdr)
        if "sign" in columns:
            # The sign of a mixture is that of a weight in it.
            columns["sign"] = 0 * columns["sign"]
        return columns, [guard_note(columns, self.reason)]


def are_sources(panel: Panel) -> bool:
    return "source" in panel.record.channel_types.values()


def rows_of(panel: Panel) -> float:
    return np.count_nonzero(panel.history >= 1) * panel.free_share
