"""The information that flows into one target, from each of the other variables."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from rootward.entropy.estimators import Estimator, Gaussian
from rootward.entropy.history import History, Lagged, Signals
from rootward.entropy.surrogates import ShiftTest

MOST_CONDITIONS = 6
MOST_LAGS = 3
_SMALL_MODEL = 40
# Leaving a true cause out of the conditions makes false links; a needless one costs little.
_CONDITION_LEVEL = 0.1
_LAG_LEVEL = 0.01


class Link(NamedTuple):
    strength: float = np.nan
    delay: float = np.nan
    p: float = np.nan
    rows: int = 0
    given: tuple[int, ...] = ()
    """The other variables that were conditioned on."""
    by_lag: tuple[float, ...] = ()


@dataclass(frozen=True, eq=False)
class Transfer:
    """T(source → target) = I(source's past; target | target's past, chosen others' past)."""

    signals: Signals
    estimator: Estimator
    test: ShiftTest | None
    lags: tuple[int, ...]
    choose_lags: bool
    """Whether `lags` are candidates to choose among, or all of them are the history."""
    conditional: bool

    def __call__(self, target: int) -> list[Link]:
        history = History(self.signals, target, self.estimator, max(self.lags))
        search = history.using(self.estimator.for_tests(history.size))
        # Regression is cheap, and finds weak linear terms that a neighbour search would miss.
        linear = history.using(Gaussian())
        sources = [each for each in range(self.signals.count) if each != target]
        candidates = [term for source in sources for term in self._terms(source)]
        own = self._own_past(search, linear)
        causes = self._causes(search, candidates, own)
        chosen = {term.variable for term in causes}
        # Sources with the same conditions are far cheaper measured together.
        (search if self.choose_lags else history).measure(
            [term for term in candidates if term.variable not in chosen], own + causes
        )
        links = [Link()] * self.signals.count
        for source in sources:
            others = [term for term in causes if term.variable != source]
            if source in chosen:
                # What stands in for a cause once it is left out must not be credited to it.
                left = [it for it in candidates if it.variable != source and it not in others]
                others += linear.choose(left, own + others, MOST_CONDITIONS, _LAG_LEVEL)
            link = self._link(history, search, source, own + others)
            links[source] = link._replace(given=tuple(dict.fromkeys(it.variable for it in others)))
        return links

    def _terms(self, variable: int) -> list[Lagged]:
        if self.choose_lags:
            return [Lagged(variable, (lag,)) for lag in self.lags]
        return [Lagged(variable, self.lags)]

    def _own_past(self, history: History, linear: History) -> list[Lagged]:
        """The target's own lags that matter."""
        first, *deeper = self._terms(history.target)
        own = [first, *linear.choose(deeper, [first], len(deeper), _CONDITION_LEVEL)]
        left = [term for term in deeper if term not in own]
        return [*own, *history.choose(left, own, MOST_LAGS, _LAG_LEVEL)]

    def _causes(
        self, history: History, candidates: list[Lagged], own: list[Lagged]
    ) -> list[Lagged]:
        if not self.conditional or self.signals.count == 2:
            return []
        width = len(self.lags) * self.signals.count
        if isinstance(self.estimator, Gaussian) and not self.choose_lags and width <= _SMALL_MODEL:
            # A small regression can afford every variable, which makes the value Granger's exactly.
            (joint,) = history.measure(candidates[:1], [*own, *candidates[1:]])
            if joint.rows >= max(5 * width, history.size / 2):
                return candidates
        return history.choose(candidates, own, MOST_CONDITIONS, _CONDITION_LEVEL)

    def _link(self, history: History, search: History, source: int, given: list[Lagged]) -> Link:
        terms = self._terms(source)
        best = search.best(terms, given)
        strength, rows = history.measure([best], given)[0]
        if np.isnan(strength):
            return Link(rows=rows)
        if self.choose_lags:
            chosen = search.choose(terms, given, MOST_LAGS, _LAG_LEVEL)
            for place in range(1, len(chosen)):
                strength += history.measure([chosen[place]], given + chosen[:place])[0].value
        delay = search.best([Lagged(source, (lag,)) for lag in best.lags], given).lags[0]
        both_wander = {source, history.target} <= self.signals.wandering
        if both_wander and isinstance(self.estimator, Gaussian):
            # Regression finds links between random walks, unless it is given one more lag of the
            # source (Toda and Yamamoto).
            given = [*given, Lagged(source, (best.lags[-1] + 1,))]
        p = _p_value(self.test, search, best, given, len(terms)) if self.test else np.nan
        return Link(strength, delay, p, rows)


@dataclass(frozen=True, eq=False)
class Mutual:
    """M(h) = I(source h rows ago; target), at each of `lags`."""

    signals: Signals
    estimator: Estimator
    test: ShiftTest | None
    lags: tuple[int, ...]

    def __call__(self, target: int) -> list[Link]:
        history = History(self.signals, target, self.estimator, max(self.lags))
        sources = [each for each in range(self.signals.count) if each != target]
        history.measure([Lagged(source, (lag,)) for source in sources for lag in self.lags], [])
        links = [Link()] * self.signals.count
        for source in sources:
            terms = [Lagged(source, (lag,)) for lag in self.lags]
            by_lag = tuple(each.value for each in history.measure(terms, []))
            best = history.best(terms, [])
            strength, rows = history.measure([best], [])[0]
            delay = np.nan if np.isnan(strength) else best.lags[0]
            links[source] = Link(strength, delay, self._p(history, terms), rows, (), by_lag)
        return links

    def _p(self, history: History, terms: list[Lagged]) -> float:
        """Any two drifting tags share information, so the test is of what they share besides."""
        if self.test is None:
            return np.nan
        if {terms[0].variable, history.target} <= self.signals.wandering:
            history = replace(history, signals=self.signals.changes)
        search = history.using(self.estimator.for_tests(history.size))
        return _p_value(self.test, search, history.best(terms, []), [], len(terms))


def _p_value(
    test: ShiftTest, search: History, term: Lagged, given: list[Lagged], tried: int
) -> float:
    (measure,) = search.measure([term], given)
    if np.isnan(measure.value):
        return np.nan
    return test.p_value(search.estimator, search.sample(term, given), measure.value, tried)
