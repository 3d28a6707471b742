"""The rows on which equations are fitted, and which of them bring news of each tag."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rootward.data.interpolation import find_interpolation
from rootward.data.resolution import resolution
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.compiled import kernel
from rootward.runtime.parallel import Item, Outcome, parallel_map
from rootward.sparse.spans import Past, Span, Term, width
from rootward.switching.design import Design

# The prior variance of a coefficient, in the target's errors for each usual change of the source.
_FREE = 10.0
# A tag needs so many new readings for an equation, and half of them more than rounding off a line.
_FEWEST_READINGS, _ROUNDING = 40, 1.5


def news_of(design: Design) -> Bools:
    """(variable, row): the readings that say something of what drives their tag.

    A line that a historian drew is foretold by its own start, so only its corners count. A tag with
    next to no news has none, and nor has an input.
    """
    panel, news = design.panel, np.zeros(design.panel.values.shape[::-1], dtype=bool)
    news[: panel.n_targets, design.rows] = design.read(design.rows).T
    compressed = any(it.kind == "compressed" for it in panel.notes)
    for at in range(panel.n_targets if compressed else 0):
        readings = panel.record.values[panel.rows, panel.preparation.columns[at]]
        if lines := find_interpolation(readings, panel.bounds):
            news[at, 1:] &= ~lines.drawn[:-1]
        bends = np.abs(np.diff(readings, 2)) > _ROUNDING * np.quantile(
            resolution(readings, 2000), 0.9
        )
        news[at] &= 2 * np.count_nonzero(bends & news[at, 2:]) >= _FEWEST_READINGS
    news[(news.sum(axis=1) < _FEWEST_READINGS) | panel.preparation.having("on/off", "sample")] = (
        False
    )
    return news


@dataclass(frozen=True, eq=False)
class Rows:
    design: Design
    past: Past
    rows: Ints
    """In the panel."""
    read: Bools
    """(variable, row)."""

    @cached_property
    def first(self) -> Ints:
        """Where each row's stretch begins."""
        bounds = self.design.panel.bounds
        return np.asarray(bounds[np.searchsorted(bounds, self.rows, side="right") - 1])

    @cached_property
    def _trials(self) -> Ints:
        trial = np.searchsorted(self.design.panel.trials, self.rows, side="right")
        return np.flatnonzero(np.diff(trial, prepend=-1, append=-1))

    def table(self, target: int, terms: Sequence[Term], weights: Floats) -> Floats:
        """(column, row): the terms, then the target, about each trial's level, times √weights."""
        table = self.past.table([*terms, Span(target, 0, 0)], self.rows, self.first)
        _centre(table, weights, np.sqrt(weights), self._trials)
        return table

    def ridge(self, target: int, terms: Sequence[Term], count: float) -> Floats:
        """For the diagonal of the moments of `count` rows: a weak prior, and the least noise."""
        scales = self.design.scales
        sizes = [scales.change[it.source] if isinstance(it, Span) else 1.0 for it in terms]
        prior = np.repeat(sizes, [width(it) for it in terms]) ** 2 / _FREE
        floor = scales.noise_floor[target] if target < scales.n_targets else 1e-9
        return np.append(prior, count * floor)

    def moments(self, target: int, terms: Sequence[Term], table: Floats, count: float) -> Floats:
        moments = table @ table.T
        ridge = self.ridge(target, terms, count) + 1e-12 * moments.diagonal()
        return np.asarray(moments + np.diag(ridge))

    def of_target(self, target: int) -> tuple["Rows", Ints]:
        """Only the rows with news of one tag, and where they stand among these."""
        at = np.flatnonzero(self.read[target])
        return Rows(self.design, self.past, self.rows[at], self.read[:0]), at


def each_target(
    rows: Rows, work: Callable[[Item], Outcome], items: Sequence[Item], label: str, share: float
) -> list[Outcome]:
    jobs = rows.design.n_jobs
    return list(parallel_map(work, items, label=label, share=share, n_jobs=jobs, local=True))


@kernel
def _centre(table: Floats, weights: Floats, scale: Floats, bounds: Ints) -> None:
    for group in range(len(bounds) - 1):
        begin, end = bounds[group], bounds[group + 1]
        mine, roots, total = weights[begin:end], scale[begin:end], 1e-300
        for r in range(end - begin):
            total += mine[r]
        for at in range(len(table)):
            column, mean = table[at, begin:end], 0.0
            for r in range(end - begin):
                mean += column[r] * mine[r]
            mean /= total
            for r in range(end - begin):
                column[r] = (column[r] - mean) * roots[r]
