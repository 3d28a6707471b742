"""The default fit: grow from one mode, choosing the lags, the modes and the spikes on the way."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.parallel import parallel_map
from rootward.runtime.progress import stage
from rootward.switching import spikes, tails
from rootward.switching.chain import Given, Sticky
from rootward.switching.conjugate import Conjugate, Prior
from rootward.switching.design import Design
from rootward.switching.engine import Fit, begin, converge, expect, stretch_starts, sweep
from rootward.switching.order import choose_order, deepest_lag
from rootward.switching.series import Series
from rootward.switching.starts import closest_pair, splits

DenseFit = Fit[Conjugate]

MOST_MODES = 8
# Nats that a mode must add to the bound, beyond the cost of its parameters.
_MARGIN = 10.0
_LEAST_ROWS, _LEAST_STAY = 25, 8
# A fit has settled when a sweep adds less than this to the bound, in nats a reading.
TOLERANCE, _ROUGH = 1e-4, 5e-4
_MOST_SWEEPS = 50
_SPELLS, _SPELL_ROWS = 100, 250
_FIRST_DOF = 10.0


def fit_modes(
    series: Series,
    lags: tuple[int, ...] | None,
    modes: int | Floats,
    *,
    seed: int,
    n_jobs: int,
) -> DenseFit:
    """Fit at `lags`, or choose them. `modes` is the most to find, or (row, mode) known shares."""
    with stage("Finding the modes and lags") as advance:
        sample = _sample_rows(series)
        if sample is None:
            fit = _search(series, lags, modes, seed, n_jobs, advance)
        else:
            some = modes if isinstance(modes, int) else modes[sample]
            pilot = _search(series.select(sample), lags, some, seed, n_jobs, advance)
            fit = _settle(_extended(pilot, series, modes))
        fit = _settle(fit, add=False)
        for _ in range(_MOST_SWEEPS):
            fit = converge(fit, TOLERANCE, 1)
            advance()
    return fit


def _search(
    series: Series,
    lags: tuple[int, ...] | None,
    modes: int | Floats,
    seed: int,
    n_jobs: int,
    advance: Callable[[], None],
) -> DenseFit:
    rng = np.random.default_rng(seed)
    pilot = lags or tuple(range(1, min(2, deepest_lag(series)) + 1))
    design = Design.build(series, pilot, spikes.suspects(series), n_jobs)
    most = modes if isinstance(modes, int) else 0
    probability = np.ones((len(design.rows), 1)) if isinstance(modes, int) else modes[design.rows]
    fit = _settle(_open(design, probability, design.interpolated(), known=not most))
    fit = _grow(fit, most, advance)
    for _ in range(0 if lags else 2):
        chosen = tuple(range(1, choose_order(fit, rng) + 1))
        if chosen == fit.design.lags:
            break
        count, deeper = fit.n_modes, len(chosen) > len(fit.design.lags)
        fit = _settle(_at_lags(fit, chosen))
        fit = _grow(fit, most, advance) if deeper else _prune(fit)
        if fit.n_modes == count:
            break
    return fit


def _sample_rows(series: Series) -> Ints | None:
    """Spells spread evenly over a long record, which are enough to choose the sizes on."""
    length = len(series.values)
    if length <= 1.5 * _SPELLS * _SPELL_ROWS:
        return None
    starts = np.linspace(0, length - _SPELL_ROWS, _SPELLS).astype(np.int64)
    return (starts[:, None] + np.arange(_SPELL_ROWS)).ravel()


def _extended(pilot: DenseFit, series: Series, modes: int | Floats) -> DenseFit:
    """A fit to a sample, applied to every row."""
    design = Design.build(series, pilot.design.lags, spikes.suspects(series), pilot.design.n_jobs)
    if isinstance(modes, int):
        chain, probability = pilot.chain, np.full((len(design.rows), pilot.n_modes), 1.0)
        probability /= pilot.n_modes
    else:
        probability = modes[design.rows]
        chain = Given(probability)
    fit = replace(
        pilot,
        design=design,
        chain=chain,
        volatility=np.ones(len(design.rows)),
        cells=design.interpolated(),
        probability=probability,
        weights=probability,
        bounds=(),
    )
    return replace(expect(fit), bounds=())


def _open(
    design: Design, probability: Floats, cells: Floats, *, known: bool, scales: Floats | None = None
) -> DenseFit:
    n_modes = probability.shape[1]
    fit = begin(
        design,
        Prior.vague(design.series, len(design.lags), n_modes),
        Given(probability) if known else Sticky.following(probability),
        probability,
        dof=np.full(n_modes, _FIRST_DOF),
        cells=cells,
        scales=scales,
    )
    regression = fit.regression
    for _ in range(2):
        regression = regression.updated(regression.grams, regression.counts)
    return expect(replace(fit, regression=regression))


def _at_lags(fit: DenseFit, lags: tuple[int, ...]) -> DenseFit:
    old = fit.design
    design = Design.build(old.series, lags, old.spikes, old.n_jobs)
    nearest = np.minimum(np.searchsorted(old.rows, design.rows), len(old.rows) - 1)
    return _open(
        design,
        fit.probability[nearest],
        fit.cells,
        known=isinstance(fit.chain, Given),
        scales=fit.weights.sum(axis=1)[nearest],
    )


def _with_volatility(fit: DenseFit) -> DenseFit:
    volatility = tails.volatility(fit.distance, fit.probability, fit.starts)
    if np.array_equal(volatility, fit.volatility):
        return fit
    weights = fit.weights * (fit.volatility / volatility)[:, None]
    return replace(fit, volatility=volatility, weights=weights, bounds=())


def _settle(fit: DenseFit, *, add: bool = True) -> DenseFit:
    """Converge, revising the spikes and the volatility, which the bound takes as given."""
    for _ in range(4):
        before = fit.design.spikes
        fit = spikes.revise(_with_volatility(converge(fit, _ROUGH, 2)), add=add)
        changed = np.count_nonzero(before != fit.design.spikes)
        if changed <= 0.05 * np.count_nonzero(before) + 1e-4 * before.size:
            break
    return converge(fit, _ROUGH, 8)


def _restart(fit: DenseFit, parents: Ints, probability: Floats) -> DenseFit:
    """A few sweeps from new modes, each of which takes its prior from one of `parents`."""
    volatility = tails.volatility(fit.distance, probability, stretch_starts(fit.design.rows))
    start = begin(
        fit.design,
        fit.regression.prior.for_modes(parents),
        Sticky.following(probability),
        probability,
        dof=fit.dof[parents],
        cells=fit.cells,
        scales=fit.weights.sum(axis=1) * fit.volatility / volatility,
    )
    return sweep(sweep(sweep(replace(start, volatility=volatility))))


def _refined(fit: DenseFit) -> DenseFit:
    return converge(_with_volatility(converge(fit, _ROUGH, 4)), _ROUGH, 10)


def _is_plausible(fit: DenseFit) -> bool:
    """Every mode has rows enough to learn from, and lasts."""
    labels = fit.probability.argmax(axis=1)
    rows = np.bincount(labels, minlength=fit.n_modes)
    visits = np.bincount(labels[np.flatnonzero(np.diff(labels, prepend=-1))], minlength=fit.n_modes)
    return bool((rows >= np.maximum(_LEAST_ROWS, _LEAST_STAY * visits)).all())


def _grow(fit: DenseFit, most: int, advance: Callable[[], None]) -> DenseFit:
    for _ in range(2):
        while fit.n_modes < most and (larger := _split(fit)):
            fit = _settle(larger)
            advance()
        pruned = _prune(fit)
        if pruned is fit:
            break
        fit = pruned
    return fit


def _split(fit: DenseFit) -> DenseFit | None:
    def attempt(split: tuple[int, Floats]) -> DenseFit:
        return _restart(fit, np.r_[: fit.n_modes, split[0]], split[1])

    attempts = parallel_map(attempt, list(splits(fit)), label="Finding modes", n_jobs=1)
    best = max(filter(_is_plausible, attempts), key=lambda each: each.bound, default=None)
    if best is None:
        return None
    best = _refined(best)
    return best if _is_plausible(best) and best.bound > fit.bound + _MARGIN else None


def _prune(fit: DenseFit) -> DenseFit:
    while fit.n_modes > 1 and not isinstance(fit.chain, Given):
        kept, gone = closest_pair(fit.regression)
        probability = fit.probability.copy()
        probability[:, kept] += probability[:, gone]
        parents = np.delete(np.arange(fit.n_modes), gone)
        smaller = _refined(_restart(fit, parents, probability[:, parents]))
        if smaller.bound < fit.bound - _MARGIN and _is_plausible(fit):
            break
        fit = smaller
    return fit
