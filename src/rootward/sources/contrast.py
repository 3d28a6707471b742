"""The difference that a label makes to every link: across trials, or across subjects.

Arrays are (target, source, band), and the first band is the whole spectrum.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.linear.gram import Gram, gram_of, grams_of_trials
from rootward.linear.regions import region_strength, var_without
from rootward.linear.regression import regress
from rootward.linear.reversal import BLOCKS, autocovariances, jackknifed_flow, net_flow
from rootward.linear.riccati import var_granger
from rootward.linear.var import Var, fit_links, is_supported
from rootward.links.discoveries import q_values
from rootward.links.permutations import pooled_p_values
from rootward.links.population import Effect, effect
from rootward.links.tests import f_test
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.parallel import parallel_map
from rootward.sources.guard import are_sources, direction, rows_of
from rootward.sources.nodes import Nodes
from rootward.sources.relays import p_in_band, p_through_noise

# Rows beyond a whole number of pieces are worth another fit from this share of a piece.
_SPARE = 0.1


def trials_of(panel: Panel, chosen: Bools) -> Panel:
    return panel.select(np.flatnonzero(chosen.repeat(np.diff(panel.trials))))


class Contrast(NamedTuple):
    columns: dict[str, Any]
    net: Effect | None
    """The difference in net flow, where sources mix."""


@dataclass(frozen=True, eq=False)
class Measure:
    terms: Terms
    nodes: Nodes
    omega: Floats | None
    """(band, node), in radians a row."""
    mixed: bool

    def strength(self, gram: Gram) -> Floats:
        var = Var.of(regress(gram, self.terms.wanted), self.terms)
        if self.omega is None and not self.nodes.regions:
            return var_granger(*var)[..., None]
        omega = None if self.omega is None else self.omega.ravel()
        found = region_strength(var_without(*var), self.nodes.members, omega)
        if self.omega is None:
            return found
        means = found[..., 1:].reshape(*found.shape[:2], *self.omega.shape).mean(axis=-1)
        return np.dstack([found[..., :1], means])

    def in_pieces(self, panel: Panel, size: int) -> Floats:
        """The strength as a fit to `size` windows gives it, since fewer rows give a greater one."""
        rows = np.flatnonzero(panel.complete_windows(self.terms.lags))
        count = int(np.ceil(max(len(rows) / size - _SPARE, 1)))
        roots = []
        for start in np.linspace(0, max(len(rows) - size, 0), count, dtype=int):
            weights = np.zeros(len(panel.rows))
            weights[rows[start : start + size]] = 1
            roots.append(np.sqrt(self.strength(gram_of(panel, self.terms.lags, weights))))
        return np.asarray(np.mean(roots, axis=0) ** 2)

    def net(self, panel: Panel) -> Floats:
        sums = autocovariances(panel, self.terms.depth, 1)
        return np.dstack([net_flow(sums, self.nodes.members, it)[0] for it in self._bands()])

    def net_with_variance(self, panel: Panel) -> Floats:
        blocks = autocovariances(panel, self.terms.depth)
        found = [jackknifed_flow(blocks, self.nodes.members, it) for it in self._bands()]
        return np.concatenate(found, axis=-1)

    def p_direct(self, cells: list[Panel], asked: Bools, strength: Floats, fdr: float) -> Floats:
        """[target, source]: the tests of the `asked` links beside relays, over all the cells.

        A false shortcut grows with its path, and so differs wherever that does.
        """
        members, depth, first = self.nodes.members, self.terms.depth, cells[0]
        filtered = first.band is not None and first.band.shared
        if not asked.any() or not (are_sources(first) if self.mixed else filtered):
            return np.zeros(asked.shape)
        # What a short order leaves out would add up over the cells.
        longer = Terms.of(
            first, sorted({*self.terms.lags, *range(1, 2 * len(self.terms.lags) + 1)})
        )
        terms = longer if all(is_supported(it, longer) for it in cells) else self.terms
        fits = [fit_links(it, terms, regions=self.nodes.groups) for it in cells]
        p = np.array([f_test(it.scores) for it in fits])
        if not self.mixed:
            links = asked | (q_values(_together(p)) <= fdr)
            each = [
                p_in_band(first, it.var, it.whole.dof.max(), members, links)
                for it in fits
                if it.var
            ]
            # The way back along a link rings too, and a cell's own test allows for that.
            shadowed = np.mean([it.shadowed for it in fits if it.shadowed is not None], 0) > 0.5
            return np.maximum(_together(each), np.where(shadowed, _together(p), 0))
        blocks = [autocovariances(it, depth) for it in cells]
        p = np.maximum(p, [direction(it, members)[1][..., 0] for it in blocks])
        links = asked | (q_values(_together(p)) <= fdr)
        return _together(
            [
                p_through_noise(own.sum(axis=0), rows_of(cell), members, links, strength, asked)
                for own, cell in zip(blocks, cells, strict=True)
            ]
        )

    def _bands(self) -> Iterator[Floats | None]:
        yield None
        if self.omega is not None:
            yield self.omega


def _together(p: list[Floats] | Floats) -> Floats:
    """Fisher's combination along the first axis. Where all are 0, so is the result."""
    combined = chdtrc(2 * len(p), -2 * np.log(np.maximum(p, 1e-300)).sum(axis=0))
    return np.asarray(combined * np.any(p, axis=0))


def across_trials(panel: Panel, measure: Measure, shuffles: list[Bools], n_jobs: int) -> Contrast:
    """By refitting after each of `shuffles` of the labels, the first of which is the true one."""

    gram = grams_of_trials(panel, measure.terms.lags)

    def refit(in_second: Bools) -> list[Floats]:
        return [measure.strength(gram(side)) for side in (~in_second, in_second)]

    found = parallel_map(refit, shuffles, label="Permutations", n_jobs=n_jobs, local=True)
    first, second = next(found)
    # The square root of F has nearly the same spread whether or not there is a link.
    observed = np.sqrt(second) - np.sqrt(first)
    statistics = np.array([observed, *(np.sqrt(b) - np.sqrt(a) for a, b in found)])
    p = np.dstack([pooled_p_values(each) for each in np.moveaxis(statistics, -1, 0)])
    net = None
    if measure.mixed:
        sides = (trials_of(panel, side) for side in (~shuffles[0], shuffles[0]))
        (before, one), (after, other) = map(measure.net_with_variance, sides)
        net = Effect(after - before, np.sqrt(one + other), BLOCKS - 1)
    return Contrast({**_sizes(first, second), "p": p}, net)


@dataclass(frozen=True, eq=False)
class Subjects:
    """One fit for each cell, which is a subject's trials under one label."""

    paired: bool
    """Cells then come in pairs, first label first."""
    second: Bools
    covariates: Floats
    """(subject, covariate), centred."""
    strength: Floats
    """(cell, target, source, band)."""
    net: Floats | None

    @classmethod
    def fit(
        cls,
        cells: list[Panel],
        second: Bools,
        paired: bool,
        covariates: Floats,
        measure: Measure,
        n_jobs: int,
    ) -> "Subjects":
        counts: Ints = np.array([it.complete_windows(measure.terms.lags).sum() for it in cells])
        if paired:
            sizes = counts.reshape(-1, 2).min(axis=1).repeat(2)
        else:
            sizes = np.full(len(cells), np.quantile(counts, 0.1, method="lower"))

        def fit(at: int) -> tuple[Floats, Floats | None]:
            net = measure.net(cells[at]) if measure.mixed else None
            return measure.in_pieces(cells[at], int(sizes[at])), net

        found = parallel_map(fit, range(len(cells)), label="Subjects", n_jobs=n_jobs, local=True)
        strength, net = zip(*found, strict=True)
        centred = covariates - covariates.mean(axis=0)
        return cls(
            paired, second, centred, np.array(strength), np.array(net) if measure.mixed else None
        )

    @property
    def design(self) -> Floats:
        """The label's term comes first, and the covariates last."""
        ones = np.ones(len(self.covariates))
        return np.column_stack(
            [ones, self.covariates] if self.paired else [self.second, ones, self.covariates]
        )

    def effect(self, values: Floats, column: int = 0) -> Effect:
        return effect(self.design, values[1::2] - values[::2] if self.paired else values, column)

    def contrast(self) -> Contrast:
        sides = (self.strength[side].mean(axis=0) for side in (~self.second, self.second))
        plain, roots = self.effect(self.strength), self.effect(np.sqrt(self.strength))
        (low, high), p = plain.limits, roots.p
        p[np.diag_indices(len(p))] = np.nan
        columns = _sizes(*sides) | {"difference": plain.size, "low": low, "high": high}
        net = None if self.net is None else self.effect(self.net)
        return Contrast(columns | {"t": roots.t, "p": p}, net)


def _sizes(first: Floats, second: Floats) -> dict[str, Any]:
    strength = np.maximum(first, second)
    return {"strength": strength, "first": first, "second": second, "difference": second - first}
