"""The default fit: grow from one mode, choosing the lags, the modes and the spikes on the way."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.linear.volatility import foretold_volatility
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.parallel import parallel_map
from rootward.runtime.progress import stage
from rootward.switching import spikes
from rootward.switching.chain import Given, Sticky, appearance_order, flickers, lasting_probability
from rootward.switching.conjugate import Conjugate, Prior
from rootward.switching.design import Design
from rootward.switching.engine import (
    Fit,
    Posterior,
    applied,
    begin,
    converge,
    expect,
    maximise,
    sweep,
)
from rootward.switching.order import MOST_LAGS, choose_order, deepest_lag
from rootward.switching.sampling import sample_rows
from rootward.switching.scales import Scales
from rootward.switching.starts import closest_pair, splits

DenseFit = Fit[Conjugate]
Sign = Literal["flicker", "long memory"]
Abandon = Callable[[DenseFit, Sign], bool]

MOST_MODES = 8
# The nats that a mode must add to the bound, and the nats a reading that make flicker matter.
_MARGIN, _WORTHWHILE = 10.0, 0.004
_DECISIVE = 20
_LEAST_ROWS = 25
# A fit has settled when a sweep adds less than this to the bound, in nats a reading.
TOLERANCE = 4e-4
_TRIAL_SWEEPS, _MOST_SWEEPS = 14, 50
_FIRST_DOF, _LONG = 10.0, 8
_FEW_SPIKES = 5e-4
_STRAY = 0.1
_PARALLEL_STARTS = 3e7, 2e9


def fit_modes(
    panel: Panel,
    lags: tuple[int, ...] | None,
    modes: int | Floats,
    *,
    allowed: Bools | None = None,
    seed: int,
    n_jobs: int,
    abandon: Abandon = lambda _fit, _sign: False,
) -> DenseFit | None:
    """Fit at `lags`, or choose them. `modes` is the most to find, or (row, mode) known shares.

    The modes are numbered by first appearance. At a sign that no such model fits, `abandon` is
    shown the fit so far, and may end the search with None.
    """
    with stage("Finding the modes and lags", share=0.5, expected=20):
        scales = Scales.of(panel)
        sample = sample_rows(panel, scales, max(lags or [MOST_LAGS]))
        searched = panel if sample is None else panel.select(sample)
        # Two lags are enough to tell most modes apart, and far cheaper than many.
        terms = Terms.of(panel, (lags or range(1, deepest_lag(searched) + 1))[:2], allowed)
        design = Design.build(searched, terms, scales, spikes.suspects(searched, scales), n_jobs)
        some = modes if isinstance(modes, int) or sample is None else modes[sample]
        if (fit := _search(design, lags, some, np.random.default_rng(seed), abandon)) is None:
            return None
        if sample is not None:
            fit = settle(_extended(fit, panel, modes), rounds=3)
        fit = converge(fit, TOLERANCE, _MOST_SWEEPS)
    fit = fit if _is_plausible(fit) else converge(_prune(fit), TOLERANCE, _MOST_SWEEPS)
    return _renumbered(fit, appearance_order(fit.probability))


def glance(panel: Panel, n_jobs: int) -> DenseFit:
    """One mode at two lags, fitted only as far as it takes to judge the spikes and the noise."""
    scales, terms = Scales.of(panel), Terms.of(panel, (1, 2))
    design = Design.build(panel, terms, scales, spikes.suspects(panel, scales), n_jobs)
    return _revised(_open(design, np.ones((len(design.rows), 1)), known=False))[0]


def _renumbered(fit: DenseFit, order: Ints) -> DenseFit:
    old, chain, probability = fit.regression, fit.chain, fit.probability.take(order, axis=1)
    prior = replace(old.prior, ridge=old.prior.ridge[order], covariance=old.prior.covariance[order])
    if isinstance(chain, Sticky):
        chain = replace(chain, transitions=chain.transitions[np.ix_(order, order)])
    return replace(
        fit,
        regression=Conjugate.fit(prior, old.grams[order], old.counts[order]),
        chain=Given(probability) if isinstance(chain, Given) else chain,
        tails=fit.tails.for_modes(order),
        probability=probability,
        weights=fit.weights.take(order, axis=1),
    )


def _search(
    design: Design,
    lags: tuple[int, ...] | None,
    modes: int | Floats,
    rng: np.random.Generator,
    abandon: Abandon,
) -> DenseFit | None:
    most = modes if isinstance(modes, int) else 0
    probability = np.ones((len(design.rows), 1)) if isinstance(modes, int) else modes[design.rows]
    first, settled = _revised(_open(design, probability, known=not most))
    first = converge(first, TOLERANCE, 8) if settled else settle(first, rounds=3)
    fit = _grow(first, most, abandon)
    for _ in range(2):
        if fit is None:
            break
        chosen = lags or tuple(range(1, choose_order(fit, rng) + 1))
        if chosen == fit.design.lags:
            break
        if not lags and len(chosen) > _LONG and abandon(fit, "long memory"):
            return None
        count, deeper = fit.n_modes, len(chosen) > len(fit.design.lags)
        fit = settle(_at_lags(fit, chosen), rounds=4 * _spiky(fit))
        fit = _grow(fit, most, abandon) if deeper else _prune(fit)
        if fit and fit.n_modes == count:
            break
    return fit


def _extended(pilot: DenseFit, panel: Panel, modes: int | Floats) -> DenseFit:
    """A fit to a sample, applied to every row."""
    clean = np.zeros((len(panel.values), panel.n_targets), dtype=bool)
    old, chain = pilot.design, pilot.chain
    suspects = spikes.suspects(panel, old.scales) if old.spikes.any() else clean
    design = Design.build(panel, old.terms, old.scales, suspects, old.n_jobs)
    if not isinstance(modes, int):
        chain = Given(modes[design.rows])
    return applied(pilot.regression, chain, pilot.tails, design)


def _open(design: Design, probability: Floats, *, known: bool) -> DenseFit:
    fit = begin(
        design,
        Prior.vague(design.scales, len(design.panel.values), design.terms, probability.shape[1]),
        Given(probability) if known else Sticky.following(probability),
        probability,
        dof=_FIRST_DOF,
        cells=design.interpolated(),
    )
    return expect(replace(fit, regression=_with_learnt_prior(fit.regression)))


def _with_learnt_prior(regression: Conjugate) -> Conjugate:
    for _ in range(2):
        regression = regression.updated(regression.grams, regression.counts)
    return regression


def _at_lags(fit: DenseFit, lags: tuple[int, ...]) -> DenseFit:
    """The same modes, cells and row scales, with coefficients at other lags."""
    old = fit.design
    design = old.at(lags)
    nearest = np.minimum(np.searchsorted(old.rows, design.rows), len(old.rows) - 1)
    probability, weights = fit.probability[nearest], fit.weights[nearest]
    prior = fit.regression.prior.for_terms(design.terms)
    regression = prior.updated(design.grams(fit.cells, weights), probability.sum(axis=0))
    moved = replace(
        fit,
        design=design,
        regression=_with_learnt_prior(regression),
        chain=Given(probability) if isinstance(fit.chain, Given) else fit.chain,
        volatility=fit.volatility[nearest],
        probability=probability,
        weights=weights,
        bounds=(),
    )
    return expect(moved)


def _reopened(fit: Fit[Posterior]) -> Fit[Posterior]:
    """The fit with its volatility set afresh; the bound takes that as given."""
    volatility = foretold_volatility(fit.distance, fit.probability, fit.starts)
    if np.array_equal(volatility, fit.volatility):
        return fit
    weights = fit.weights * (fit.volatility / volatility)[:, None]
    return replace(fit, volatility=volatility, weights=weights, bounds=())


def _revised(fit: Fit[Posterior]) -> tuple[Fit[Posterior], bool]:
    """With the spikes and volatility set afresh, and whether the spikes hardly changed."""
    before = fit.design.spikes
    fit = spikes.revise(_reopened(converge(fit, TOLERANCE, 2)))
    changed = np.count_nonzero(before != fit.design.spikes)
    return fit, bool(changed <= 0.05 * np.count_nonzero(before) + 1e-4 * before.size)


def settle(fit: Fit[Posterior], rounds: int = 4) -> Fit[Posterior]:
    """Converge, revising the spikes and the volatility, which the bound takes as given."""
    for _ in range(rounds):
        fit, settled = _revised(fit)
        if settled:
            break
    return converge(fit if rounds else _reopened(converge(fit, TOLERANCE, 1)), TOLERANCE, 8)


def _restart(fit: DenseFit, parents: Ints, probability: Floats) -> DenseFit:
    """A few sweeps from new modes, each of which begins as one of `parents`."""
    volatility = foretold_volatility(fit.distance, probability, fit.starts)
    # If the new modes explain most noisy spells, what is left would only hide their wrong edges.
    if np.log(volatility).var() < np.log(fit.volatility).var() / 2:
        volatility = np.ones_like(volatility)
    scales = fit.weights.sum(axis=1) * fit.volatility / volatility
    old = fit.regression
    start = replace(
        fit,
        regression=Conjugate.fit(
            old.prior.for_modes(parents), old.grams[parents], old.counts[parents]
        ),
        chain=Sticky.following(probability),
        tails=fit.tails.for_modes(parents),
        volatility=volatility,
        probability=probability,
        weights=probability * scales[:, None],
        bounds=(),
    )
    # The first pass puts the edges right. What was set on the rough ones is then set again.
    again = sweep(_reopened(expect(maximise(start))))
    return again if len(again.bounds) > 1 else sweep(again)


def _reaches(fit: DenseFit, goal: float) -> DenseFit | None:
    """The fit refined, if its bound comes to exceed `goal`. Clear cases are decided early."""
    for count in range(_TRIAL_SWEEPS):
        if len(fit.bounds) > 1:
            if fit.bound > goal + _DECISIVE * _MARGIN:
                return fit
            if fit.bound + 10 * (fit.bound - fit.bounds[-2]) < goal:
                return None
        if count == _TRIAL_SWEEPS // 3:
            fit = _reopened(fit)
        fit = converge(fit, TOLERANCE, 1)
    return fit if fit.bound > goal else None


def _is_plausible(fit: DenseFit) -> bool:
    """Every mode has rows enough to learn from."""
    rows = np.bincount(fit.probability.argmax(axis=1), minlength=fit.n_modes)
    return bool(rows.min() >= _LEAST_ROWS)


def _spiky(fit: DenseFit) -> bool:
    return bool(fit.design.spikes.mean() > _FEW_SPIKES)


def _worth(fit: DenseFit) -> float:
    """The bound less the doubt about the modes, as those that overlap only imitate a curve or skew.

    This is Biernacki, Celeux and Govaert's integrated completed likelihood.
    """
    return fit.bound - (fit.chain.entropy if isinstance(fit.chain, Sticky) else 0.0)


def _flickers(fit: DenseFit) -> bool:
    return flickers(fit.probability, fit.starts)


def _steadied(fit: DenseFit) -> DenseFit:
    """A missed spike passes for a visit to another mode. So look for spikes under lasting modes."""
    evidence, stay = np.log(fit.probability + _STRAY), fit.probability.sum(axis=0) + 1
    lasting = lasting_probability(evidence, stay, fit.starts)
    weights = lasting * fit.weights.sum(axis=1, keepdims=True)
    held = replace(fit, chain=Given(lasting), probability=lasting, weights=weights, bounds=())
    held = settle(expect(maximise(held)))
    return settle(replace(held, chain=Sticky.following(lasting), bounds=()))


def _grow(fit: DenseFit, most: int, abandon: Abandon) -> DenseFit | None:
    """Split modes while that pays, and merge those that have come to be alike."""
    first = fit
    for _ in range(2):
        while fit.n_modes < most and (larger := _split(fit)):
            # A record with few spikes so far is searched for them again only at the end.
            larger = larger if _flickers(larger) else settle(larger, rounds=4 * _spiky(larger))
            if _flickers(larger):
                if abandon(fit, "flicker"):
                    return None
                if not _spiky(fit) or _flickers(larger := _steadied(larger)):
                    break
                if not _is_plausible(larger):
                    break
            fit = larger
        pruned = _prune(fit)
        if pruned is fit:
            break
        fit = pruned
    return fit if fit is first or _spiky(fit) else settle(fit)


def _split(fit: DenseFit) -> DenseFit | None:
    """The best fit with one more mode. It flickers only if no steady one is better than `fit`."""

    def attempt(split: tuple[int, Floats]) -> DenseFit:
        return _restart(fit, np.r_[: fit.n_modes, split[0]], split[1])

    # Large fits share each pass among the threads instead, which keeps them all busy.
    small = not _PARALLEL_STARTS[0] < fit.design.work < _PARALLEL_STARTS[1]
    attempts = parallel_map(
        attempt, list(splits(fit)), label="Trying starts", n_jobs=fit.design.n_jobs, small=small
    )
    # A start that is still climbing fast may well end above one that is ahead now.
    ranked = sorted(
        filter(_is_plausible, attempts), key=lambda it: 2 * it.bounds[-2] - 3 * it.bound
    )
    readings, unsteady = len(fit.design.rows) * fit.design.panel.n_targets, None
    for start in ranked:
        larger = _reaches(start, fit.bound + _MARGIN)
        if larger and _is_plausible(larger) and (gain := _worth(larger) - _worth(fit)) > _MARGIN:
            if not _flickers(larger):
                return larger
            unsteady = larger if gain > _WORTHWHILE * readings else unsteady
    return unsteady


def _prune(fit: DenseFit) -> DenseFit:
    while fit.n_modes > 1 and not isinstance(fit.chain, Given):
        kept, gone, loss = closest_pair(fit.regression)
        switches = np.count_nonzero(np.diff(fit.probability.argmax(axis=1)))
        most_saved = (switches + 1) * _MARGIN
        if loss > 1.5 * most_saved and _is_plausible(fit):
            break
        probability = fit.probability.copy()
        probability[:, kept] += probability[:, gone]
        parents = np.delete(np.arange(fit.n_modes), gone)
        goal = fit.bound - _MARGIN
        smaller = _restart(fit, parents, probability.take(parents, axis=1))
        if not (reached := _reaches(smaller, goal if _is_plausible(fit) else -np.inf)):
            break
        fit = reached
    return fit
