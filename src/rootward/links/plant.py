"""The links of the plant itself, where latent states or continuous time lie behind the readings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtrc

from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.linear.var import Var
from rootward.links.discoveries import probability_from
from rootward.links.drift import Timing
from rootward.links.same_row import SameRow
from rootward.links.sandwich import Moments
from rootward.runtime.arrays import Bools, Floats
from rootward.runtime.notes import Note, note
from rootward.structure import latent
from rootward.structure.parameters import Kind
from rootward.structure.search import Structure, efficient_scores, inverse

# The χ² of a coefficient that is worth starting from.
_STRONG, _CLEAR, _PLAIN = 6.0, 12.0, 25.0
# Modes whose coefficients lie further apart than this have no mean that is like any of them.
_UNLIKE = 0.5
# Latent states lengthen the tags' own memories. This is the p-value at which those are looked into.
_LONG_MEMORY = 1e-5
_ROWS_EACH, _MOSTLY = 3, 0.75
_DIFFERS, _NOISY = 1e-6, 0.02


@dataclass(frozen=True, eq=False)
class PlantLinks:
    """Arrays are (target, source)."""

    structure: Structure
    units: Floats
    """(variable,): the structure's unit for each, which is its innovation."""
    judged: Bools
    """The links whose verdict is the structure's. The rest have terms that it does not hold."""
    inflation: Floats
    order: int
    """Of the autoregression that it stands for."""
    late: Bools
    """The links at lags within that order, and beyond the structure's."""

    def part(self, kind: Kind) -> Floats:
        return self.structure.point.spectrum.layout.part(self.structure.values, kind)

    @property
    def same_row(self) -> Bools:
        return np.asarray(self.part(Kind.LINK)[[0, -1]].any(axis=0) & self.judged)

    @property
    def slow_causes(self) -> Bools:
        """A white cause in the equations is only correlated noise, which makes no false link."""
        lasting = (self.part(Kind.POLE)[0, 0] > latent.WHITE) | self.part(Kind.OFFSET)[0].any(
            axis=0
        )
        return np.asarray(latent.hidden_causes(self.structure) & lasting)

    @property
    def is_needed(self) -> bool:
        now = self.structure
        layout, squares = now.point.spectrum.layout, now.values[now.chosen] ** 2
        noises = np.isin(layout.kind[now.chosen], [Kind.SENSOR, Kind.ROUGH])
        noisy = (squares > _PLAIN * now.covariance.diagonal())[noises].any()
        return bool(noisy or self.slow_causes.any() or self.part(Kind.LINK)[-1].any())

    def notes(self, panel: Panel) -> Iterator[Note]:
        named, felt = panel.preparation.named, latent.feeling(self.structure)
        for cause in np.flatnonzero(self.slow_causes):
            yield note("hidden", named(felt[:, cause]))
        if (noisy := self.structure.point.shares[1] > _NOISY).any():
            yield note("sensor noise", named(noisy))
        if self.part(Kind.LINK)[-1].any():
            yield note("continuous")

    def write(self, columns: dict[str, Any], p_same: Floats) -> None:
        """The modes were averaged. A link that differs among them is there, whatever its mean."""
        mine = self._columns()
        judged = (
            self.judged & ~np.isnan(columns["p"]) & ~((p_same < _DIFFERS) & (mine["p"] > p_same))
        )
        # Where only noise lay between, a true link keeps the strength that the readings give it.
        if not self.slow_causes.any():
            kept = self.part(Kind.LINK).any(axis=0)
            mine["strength"][kept] = columns["strength"][kept]
        for name, values in mine.items():
            columns[name][judged] = values[judged]
        columns["probability"][judged] = probability_from(columns["p"])[judged]

    def _columns(self) -> dict[str, Any]:
        """Wald's test of a link's terms, or Cauchy's combination of the scores of absent ones."""
        now, spectrum = self.structure, self.structure.point.spectrum
        layout, links = spectrum.layout, spectrum.layout.kind == Kind.LINK
        absent = np.flatnonzero(links & ~now.active & (now.penalty < np.inf))
        absent = absent[(layout.lag[absent] > 0) & (layout.lag[absent] <= layout.depth)]
        score, information, _ = efficient_scores(now, absent)
        coefs, variances = np.zeros(len(layout)), np.full(len(layout), np.inf)
        coefs[absent], variances[absent] = score / information, 1 / information
        coefs[now.chosen], variances[now.chosen] = now.values[now.chosen], now.covariance.diagonal()
        coefs, variances, active = (
            layout.part(it, Kind.LINK) for it in (coefs, variances, now.active)
        )
        wider = self.inflation * (1 + latent.trapezoid_error(now) / np.log(spectrum.rows))
        squares = coefs**2 / variances / wider
        alone = np.clip(chdtrc(1, squares[1:-1]), 1e-300, 0.999)
        p = np.arctan2(1, (1 / np.tan(np.pi * alone)).mean(axis=0)) / np.pi
        total, present = squares.max(axis=0) * wider, active.any(axis=0)
        places = layout.part(np.cumsum(now.active) - 1, Kind.LINK)
        for link in map(tuple, np.argwhere(present & self.judged)):
            terms = active[:, *link]
            at, values = places[terms, *link], coefs[terms, *link]
            total[link] = values @ inverse(now.covariance[np.ix_(at, at)]) @ values
            p[link] = min(chdtrc(len(at), total[link] / wider[link]) * layout.depth, 1)
        # The continuous term counts as one in the same row.
        order = np.roll(np.arange(len(coefs)), 1)
        clear = np.where(present, squares * active, squares)[order]
        clear[:2] *= 1e6
        first = order[(clear >= 0.5 * clear.max(axis=0)).argmax(axis=0)]
        gain, variance = (np.take_along_axis(it, first[None], 0)[0] for it in (coefs, variances))
        units = self.units[:, None] / self.units
        return {
            "strength": np.log1p(total / spectrum.rows),
            "delay": first % (layout.depth + 1),
            "p": p,
            "gain": gain * units,
            "error": np.sqrt(variance * wider) * units,
        }


def plant_links(moments: Moments, timing: Timing, terms: Terms, same: SameRow) -> PlantLinks | None:
    """None where the readings need no more than their autoregression, or no structure fits them."""
    panel = timing.panel
    size, n_targets = panel.n_variables, panel.n_targets
    modes = np.flatnonzero(moments.counts > _ROWS_EACH * moments.lagged.size)
    if not len(modes) or terms.depth > len(terms.lags) or size > latent.MOST_VARIABLES:
        return None
    # A spectrum says little of held, on/off and curved tags.
    plain = panel.preparation.having("reading", "angle", "totaliser")[:n_targets]
    plain[[it.target for it in moments.places if it.shape != "line"]] = False
    if plain.mean() < _MOSTLY:
        return None
    share = moments.counts[modes] / moments.counts[modes].sum()
    if (mean := _mean_var(moments, modes, share, same.directed, n_targets)) is None:
        return None
    var, units, errors, memory = mean
    inflation = np.ones((size, size))
    inflation[:n_targets] = np.tensordot(share, moments.inflation[modes], 1)
    usual = float(np.median(inflation[:n_targets]))
    squares, own = (var.coefs / errors) ** 2 / usual, np.eye(size, dtype=bool)
    long_memory = chdtrc(n_targets, memory.diagonal()[:n_targets].sum() / usual) < _LONG_MEMORY
    # A trend is a slow cause, of which a polynomial may leave some behind.
    bends = [it.degree > 0 and it.trending.sum() > 1 for it in timing.drifts]
    long_memory |= moments.counts @ bends > _MOSTLY * moments.counts.sum()
    clear = ((squares > _CLEAR).any(axis=0) | (memory > _CLEAR * usual)) & ~own
    # The tags that feel one cause all seem to drive one another.
    mutual = size > 3 and (clear & clear.T).sum() >= max(6, clear.sum() / 2)
    unsettled = (same.pairs & ~same.directed & ~same.directed.T).sum() > _MOSTLY * n_targets
    if not (long_memory or mutual or unsettled or latent.is_crowded(clear, n_targets)):
        return None
    allowed = terms.allowed & (own | (np.arange(size) < n_targets)[:, None])
    # A link that acts later than the structure reaches is a dead time, and stays as it was found.
    late = (squares[latent.DEEPEST :] > _PLAIN).any(axis=0) & ~own
    late &= squares[latent.DEEPEST :].max(axis=0, initial=0) >= squares.max(axis=0)
    clues = latent.Clues(
        var=Var(var.coefs * ~late, var.cov),
        rows=moments.counts[modes].sum() / usual,
        strong=(squares > _STRONG) & ~late,
        allowed=allowed & ~late,
        pairs=same.pairs | same.directed,
        directed=same.directed,
    )
    if (structure := latent.find_structure(clues)) is None:
        return None
    judged = allowed & ~own & ~same.directed & ~late
    judged[panel.preparation.having("on/off", "sample")] = False
    for extra in moments.places:
        judged[extra.target, list(extra.sources)] = False
    return PlantLinks(structure, units, judged, np.maximum(inflation / usual, 1), terms.depth, late)


def _mean_var(
    moments: Moments, modes: np.ndarray, share: Floats, directed: Bools, n_targets: int
) -> tuple[Var, Floats, Floats, Floats] | None:
    """The mean of the modes' VARs in units of its innovations; those; its standard errors.

    Last is the χ² of each link's summed coefficients and, for a tag's own, of those beyond lag 1.

    One VAR of all the rows would not do: a mixture of modes has long memory, like a hidden cause.
    Extra terms are taken out of each target first. An input follows its own last value.
    """
    size, n_lags = moments.lagged.shape
    joint, lagged = moments.joint[modes], moments.lagged.ravel()
    past = joint[:, lagged[:, None], lagged]
    precision = np.array([inverse(it + 1e-9 * np.eye(len(it))) for it in past])
    beyond = joint - joint[:, :, lagged] @ precision @ joint[:, lagged]
    given = directed & (np.arange(size) >= n_targets)
    net = np.tile(np.eye(size, joint.shape[1]), (len(modes), 1, 1))
    for target in {it.target for it in moments.places} | set(np.nonzero(given)[0].tolist()):
        places = [which for extra, which in moments.places.items() if extra.target == target]
        at = np.concatenate([np.flatnonzero(given[target]), *places])
        ridge = (1e-9 * joint[:, at, at, None] + 1e-9) * np.eye(len(at))
        taken = np.linalg.solve(beyond[:, at[:, None], at] + ridge, beyond[:, at, target, None])
        net[:, target, at] = -taken[..., 0]
    by_mode = net @ joint[:, :, lagged] @ precision
    coefs = np.tensordot(share, by_mode, 1)
    apart = np.tensordot(share, (by_mode - coefs) ** 2, 1).reshape(size, size, n_lags).max(axis=2)
    coefs = coefs.reshape(size, size, n_lags).transpose(2, 0, 1)
    noise = net @ beyond @ net.mT / moments.counts[modes, None, None] + 1e-12 * np.eye(size)
    spread = np.sqrt(np.abs(noise.diagonal(0, 1, 2)))
    units = share @ spread
    if (apart * (units / units[:, None]) ** 2)[:n_targets, :n_targets].max() > _UNLIKE**2:
        return None
    cov = np.tensordot(share, noise / spread[:, :, None] / spread[:, None, :], 1)
    variances = (share[:, None] ** 2 * spread**2).T @ precision.diagonal(0, 1, 2)
    errors = np.sqrt(variances).reshape(size, size, n_lags).transpose(2, 0, 1)
    lasting = []
    for first in (0, 1):
        places = moments.lagged[:, first:] - size
        doubt = precision[:, places[:, :, None], places[:, None, :]].sum(axis=(2, 3))
        variance = (share[:, None] ** 2 * spread**2).T @ doubt
        lasting.append(coefs[first:].sum(axis=0) ** 2 / (variance + 1e-300))
    memory = np.where(np.eye(size, dtype=bool), lasting[1], lasting[0])
    inputs = np.arange(n_targets, size)
    totals = joint.sum(axis=0)
    coefs[:, inputs], cov[inputs], cov[:, inputs] = 0, 0, 0
    last = moments.lagged[inputs, 0]
    coefs[0, inputs, inputs] = np.clip(totals[inputs, last] / (totals[last, last] + 1e-9), 0, 0.999)
    units[inputs] = np.sqrt(
        (1 - coefs[0, inputs, inputs] ** 2) * (totals[last, last] / moments.counts.sum() + 1e-6)
    )
    cov[inputs, inputs] = 1
    # What a set point does within the row is put back, as part of the innovations.
    at_once = np.eye(size) - np.tensordot(share, net[:, :, :size], 1) * given
    at_once, rescale = at_once * units / units[:, None], units / units[:, None]
    cov = at_once @ (cov + 1e-6 * np.eye(size)) @ at_once.T
    return Var(at_once @ (coefs * rescale), cov), units, errors * rescale, memory
