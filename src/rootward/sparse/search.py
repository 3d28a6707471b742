"""The terms of every equation: propose sources for what is left over, and keep those that pay."""

from dataclasses import dataclass
from functools import partial
from itertools import chain, compress

import numpy as np

from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.sparse.equation import Equation
from rootward.sparse.rows import Rows, each_target
from rootward.sparse.spans import Span, Term, sources, width
from rootward.sparse.stepwise import choose
from rootward.structure import screens
from rootward.structure.extras import Extra
from rootward.structure.innovations import sampled
from rootward.structure.selection import WORTHWHILE

_SHORTLIST = 10
# The least share of a target's errors that a span must explain.
_WORTH = 0.002
_SCREENED_CELLS, _SCREENED_ROWS = 1 << 21, 20_000


@dataclass(frozen=True, eq=False)
class Search:
    rows: Rows
    equations: dict[int, Equation]
    gains: Floats
    """(target, source): what each takes off ln(squared errors), when it was last tried."""

    @classmethod
    def begun(cls, rows: Rows) -> "Search":
        """Each target on its own past."""
        past, size, targets = (
            rows.past,
            rows.design.n_variables,
            np.flatnonzero(rows.read.any(axis=1)),
        )

        def alone(target: int) -> Equation:
            return Equation.fitted(rows, target, past.spans(target, past.own_ladder))

        found = each_target(rows, alone, targets.tolist(), "Choosing the terms", 0.1)
        return cls(rows, {it.target: it for it in found}, np.zeros((size, size)))

    @property
    def targets(self) -> Ints:
        return np.array(list(self.equations), dtype=np.int64)

    @property
    def pulls(self) -> Floats:
        """(row, target): the weighted errors."""
        return np.array([it.errors * it.weights for it in self.equations.values()]).T

    def extras(self, *, far: bool) -> list[Extra]:
        """The curves, products and dead times that score tests propose."""
        some = sampled(len(self.rows.rows), _SCREENED_ROWS)
        rows, terms, series = self.rows.rows[some], self.rows.design.terms, self.rows.past.series
        pulls, lags = self.pulls[some], screens.CURVED_LAGS if far else terms.lags[:3]
        found = list(screens.curves(pulls, self.targets, rows, series, terms.allowed, lags))
        if far and (longest := screens.longest_delay(series.bounds)) > 2:
            lookback = screens.Lookback(rows, series.values, longest)
            found += screens.far_delays(pulls, self.targets, lookback, terms.allowed, 2)
        return found

    def revised(self, extras: list[Extra], at_once: Bools) -> "Search":
        """With the likeliest sources and `extras` tried. Some links may act `at_once`."""
        squares = self.screened()
        counts = np.maximum(self.rows.read.sum(axis=1, keepdims=True), 1)
        gains = np.where(self.gains > 0, self.gains, squares / counts)
        work = partial(self._revised, squares, extras, at_once)
        found = each_target(
            self.rows, work, list(self.equations.values()), "Choosing the terms", 0.2
        )
        equations = {}
        for equation, tried in found:
            equations[equation.target] = equation
            gains[equation.target, list(tried)] = list(tried.values())
        return Search(self.rows, equations, gains)

    def screened(self) -> Floats:
        """(target, source): the best score χ² of a source's level, or a step between its spans."""
        rows, past, size = self.rows, self.rows.past, self.rows.design.n_variables
        weights = np.array([it.weights for it in self.equations.values()], dtype=np.float32).T
        pulls, ones = self.pulls.astype(np.float32), np.ones(len(rows.rows))
        variance = np.array([it.errors**2 @ it.weights for it in self.equations.values()])
        total, squares = weights.sum(axis=0), np.zeros((size, size))
        batches = size * len(past.ladder) * len(ones) // _SCREENED_CELLS + 1
        for some in np.array_split(np.arange(size), min(batches, size)):
            spans = [span for at in some for span in past.spans(at)]
            table = past.table(spans, rows.rows, rows.first).reshape(len(some), -1, len(ones))
            steps = np.empty(table.shape, dtype=np.float32)
            np.subtract(table[:, :-1], table[:, 1:], out=steps[:, 1:], casting="same_kind")
            steps[:, 0] = table[:, 0]
            flat = steps.reshape(len(spans), -1)
            score = flat @ pulls
            energy = np.square(flat, out=flat) @ weights + 1e-20
            each = (score**2 / energy * total / (variance + 1e-30)).reshape(
                len(some), -1, len(total)
            )
            squares[self.targets[:, None], some] = each.max(axis=1).T
        return np.asarray(squares * rows.design.terms.links)

    def _revised(
        self, squares: Floats, extras: list[Extra], at_once: Bools, old: Equation
    ) -> tuple[Equation, dict[int, float]]:
        rows, past, target = self.rows, self.rows.past, old.target
        held = {at for it in old.terms for at in sources(it)} | {*np.flatnonzero(at_once[target])}
        new = [at for at in np.argsort(-squares[target]) if squares[target, at] and at not in held]
        tried = sorted({*held, *new[:_SHORTLIST]} - {target})
        groups: list[list[Term]] = [
            [*[Span(at, 0, 0)] * int(at_once[target, at]), *past.spans(at)] for at in tried
        ]
        own, count = past.spans(target, past.own_ladder), int(rows.read[target].sum())
        others = [it for it in extras if it.target == target]
        for it in others:
            groups.append([*past.after(it.sources[0], it.lag)] if it.shape == "line" else [it])
        each = np.full(len(groups), np.log(count) / count + _WORTH)
        entry, longest = each.copy(), screens.longest_delay(past.series.bounds)
        for place, shape in enumerate((it.shape for it in others), len(tried)):
            entry[place] += screens.needed(shape, len(squares), longest) / count + WORTHWHILE[shape]
        whole = np.array([isinstance(it[0], Extra) for it in groups], dtype=bool)
        terms = [*own, *chain(*groups)]
        bounds = np.cumsum([len(own), *(sum(map(width, it)) for it in groups)])
        part, read = rows.of_target(target)
        table = part.table(target, terms, old.weights[read])
        moments = part.moments(target, terms, table, count)
        inside, gains = choose(moments, bounds, entry, each, whole)
        kept = compress(terms, inside[np.cumsum([width(it) for it in terms]) - 1])
        at = np.append(np.flatnonzero(inside), -1)
        found = Equation.solved(
            rows, target, list(kept), table[at], moments[np.ix_(at, at)], old.weights[read]
        )
        return found, dict(zip(tried, gains, strict=False))
