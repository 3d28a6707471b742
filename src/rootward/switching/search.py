"""The default fit: grow from one mode, choosing the lags, the modes and the spikes on the way."""

from dataclasses import replace

import numpy as np

from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.linear.volatility import foretold_volatility
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.parallel import parallel_map
from rootward.runtime.progress import stage
from rootward.switching import spikes
from rootward.switching.chain import Given, Sticky, appearance_order, flickers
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
from rootward.switching.starts import by_character, closest_pair, splits
from rootward.switching.tails import Tails

DenseFit = Fit[Conjugate]

MOST_MODES = 8
_MARGIN, _WORTHWHILE = 10.0, 0.004
_DECISIVE = 20
_LEAST_ROWS = 25
# A fit has settled when a sweep adds less than this to the bound, in nats a reading.
TOLERANCE = 4e-4
_TRIAL_SWEEPS, _MOST_SWEEPS = 14, 50
_FIRST_DOF = 10.0
_FEW_SPIKES, _MANY_SPIKES = 5e-4, 0.05
# Where no mode fits. The penalty is in nats a switch for each target, and longer delays than these
# lags are found one by one, as extra terms.
_ROUGH_PENALTY, _ROUGH_SWEEPS, _ROUGH_DOF, _ROUGH_LAGS = 8.0, 5, 4.0, 4
_BRIEF, _FEW_MODES = 50, 5
_UNRULY_DOF, _UNRULY_SPELLS = 5.0, 0.25
_PARALLEL_STARTS = 3e7, 2e9


def fit_modes(
    panel: Panel,
    lags: tuple[int, ...] | None,
    modes: int | Floats,
    *,
    allowed: Bools | None = None,
    seed: int,
    n_jobs: int,
) -> DenseFit:
    """Fit at `lags`, or choose them. `modes` is the most to find, or (row, mode) known shares.

    The modes are numbered by first appearance.
    """
    with stage("Finding the modes and lags", share=0.5, expected=20):
        scales = Scales.of(panel)
        sample = sample_rows(panel, scales, max(lags or [MOST_LAGS]))
        searched = panel if sample is None else panel.select(sample)
        # Two lags are enough to tell most modes apart, and far cheaper than many.
        terms = Terms.of(panel, (lags or range(1, deepest_lag(searched) + 1))[:2], allowed)
        design = Design.build(searched, terms, scales, spikes.suspects(searched, scales), n_jobs)
        some = modes if isinstance(modes, int) or sample is None else modes[sample]
        fit = _search(design, lags, some, np.random.default_rng(seed))
        if sample is not None:
            fit = settle(_extended(fit, panel, modes), rounds=1 if _penalty(fit) else 3)
        fit = fit if _is_hopeless(fit) else converge(fit, TOLERANCE, _MOST_SWEEPS)
        # Modes can learn to flicker as they settle.
        if (
            isinstance(fit.chain, Sticky)
            and not misfits(fit)
            and flickers(fit.probability, fit.starts)
        ):
            fit = converge(_reopened(fit), TOLERANCE, _MOST_SWEEPS)
    fit = fit if _is_plausible(fit) else converge(_prune(fit), TOLERANCE, _MOST_SWEEPS)
    return _renumbered(fit, appearance_order(fit.probability))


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
    design: Design, lags: tuple[int, ...] | None, modes: int | Floats, rng: np.random.Generator
) -> DenseFit:
    most = modes if isinstance(modes, int) else 0
    probability = np.ones((len(design.rows), 1)) if isinstance(modes, int) else modes[design.rows]
    first = _open(design, probability, known=not most)
    first, settled = _revised(first)
    if most > 1 and _is_unruly(first) and (rough := _rough(first, lags, most, doubted=True)):
        return rough
    first = converge(first, TOLERANCE, 8) if settled else settle(first, rounds=3)
    fit = _grow(first, most)
    for _ in range(2):
        if _is_hopeless(fit):
            break
        chosen = lags or tuple(range(1, choose_order(fit, rng) + 1))
        if chosen == fit.design.lags:
            break
        count, deeper = fit.n_modes, len(chosen) > len(fit.design.lags)
        fit = settle(_at_lags(fit, chosen), rounds=4 * _spiky(fit))
        fit = _grow(fit, most) if deeper else _prune(fit)
        if fit.n_modes == count:
            break
    if not _is_hopeless(fit):
        return fit
    # Where the flicker leaves no lasting modes, it was only the noise's heavy tails.
    return _rough(first, lags, most) or _search(design, lags, 1, rng)


def _is_unruly(fit: DenseFit) -> bool:
    """Heavy tails and noisy spells together, as on nearly every real record."""
    spells = np.log(fit.volatility).var() > _UNRULY_SPELLS
    return bool(
        spells and fit.tails.dof[0] < _UNRULY_DOF and fit.design.spikes.mean() < _MANY_SPIKES
    )


def _is_hopeless(fit: DenseFit) -> bool:
    """Modes flicker, and not for a flood of outliers, which a careful search gets past."""
    return misfits(fit) and fit.design.spikes.mean() < _MANY_SPIKES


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


def _reopened(fit: Fit[Posterior], *, penalty: bool = True) -> Fit[Posterior]:
    """The fit with its volatility and its penalty set afresh; the bound takes both as given."""
    volatility, chain = foretold_volatility(fit.distance, fit.probability, fit.starts), fit.chain
    if (
        penalty
        and isinstance(chain, Sticky)
        and (chain.penalty or flickers(fit.probability, fit.starts))
    ):
        chain = replace(chain, reviewing=True)
    elif np.array_equal(volatility, fit.volatility):
        return fit
    weights = fit.weights * (fit.volatility / volatility)[:, None]
    return replace(fit, volatility=volatility, weights=weights, chain=chain, bounds=())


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
        chain=Sticky.following(probability, _penalty(fit)),
        tails=fit.tails.for_modes(parents),
        volatility=volatility,
        probability=probability,
        weights=probability * scales[:, None],
        bounds=(),
    )
    # The first pass puts the edges right. What was set on the rough ones is then set again.
    again = sweep(_reopened(expect(maximise(start)), penalty=not _penalty(fit)))
    return again if len(again.bounds) > 1 else sweep(again)


def _reaches(fit: DenseFit, goal: float) -> DenseFit | None:
    """The fit refined, if its bound comes to exceed `goal`. Clear cases are decided early."""
    for count in range(_TRIAL_SWEEPS):
        if len(fit.bounds) > 1:
            if fit.bound > goal + _DECISIVE * _margin(fit) and not _penalty(fit):
                return fit
            if fit.bound + 10 * (fit.bound - fit.bounds[-2]) < goal:
                return None
        if count == _TRIAL_SWEEPS // 3:
            fit = _reopened(fit, penalty=not _penalty(fit))
        fit = converge(fit, TOLERANCE, 1)
    return fit if fit.bound > goal else None


def _is_plausible(fit: DenseFit) -> bool:
    """Every mode has rows enough to learn from."""
    rows = np.bincount(fit.probability.argmax(axis=1), minlength=fit.n_modes)
    return bool(rows.min() >= _LEAST_ROWS)


def _margin(fit: DenseFit) -> float:
    """The nats that a mode must add to the bound, beyond the cost of its parameters.

    A switch penalty shows that no mode fits exactly. Any further mode then adds a little,
    so ask for more.
    """
    readings = len(fit.design.rows) * fit.design.panel.n_targets
    return _MARGIN + (_WORTHWHILE * readings if _penalty(fit) else 0.0)


def _spiky(fit: DenseFit) -> bool:
    return bool(fit.design.spikes.mean() > _FEW_SPIKES)


def is_brief(fit: DenseFit) -> bool:
    """Its modes last only a few dozen rows."""
    switches = np.setdiff1d(np.flatnonzero(np.diff(fit.probability.argmax(axis=1))) + 1, fit.starts)
    return len(switches) * _BRIEF > len(fit.probability)


def has_converged(fit: DenseFit) -> bool:
    """Where no mode fits exactly the bound would creep up for ever, so only the edges must rest."""
    if not misfits(fit):
        return fit.settled(TOLERANCE)
    held = np.maximum(fit.regression.counts, 1)
    return not fit.fell and np.abs(fit.probability.sum(axis=0) - held).sum() < 0.05 * held.sum()


def misfits(fit: DenseFit) -> bool:
    """No mode fits exactly, so that the modes would flicker if they could."""
    return bool(_penalty(fit))


def _penalty(fit: DenseFit) -> float:
    return fit.chain.penalty if isinstance(fit.chain, Sticky) else 0.0


def _grow(fit: DenseFit, most: int) -> DenseFit:
    """Split modes while that pays, and merge those that have come to be alike."""
    first = fit
    for _ in range(2):
        while fit.n_modes < most and (larger := _split(fit)):
            # A record with few spikes so far is searched for them again only at the end.
            fit = larger if _is_hopeless(larger) else settle(larger, rounds=4 * _spiky(larger))
            if _is_hopeless(fit):
                return fit
        pruned = _prune(fit)
        if pruned is fit:
            break
        fit = pruned
    return fit if fit is first or _spiky(fit) else settle(fit)


def _rough(
    fit: DenseFit, lags: tuple[int, ...] | None, most: int, *, doubted: bool = False
) -> DenseFit | None:
    """The modes of a record that none fits exactly, all at once and in a few passes.

    Splits would chase transients one by one, and more sweeps would only move the edges about.
    """
    design, panel = fit.design, fit.design.panel
    values, hidden = panel.values.copy(), ~design.held
    values[design.cell_rows[hidden], design.column[hidden]] = fit.cells[hidden]
    filled = replace(panel, values=values, stale=np.zeros_like(panel.stale))
    terms = Terms.of(panel, design.lags[:1], design.terms.allowed)
    plain = replace(
        Design.build(filled, terms, design.scales, np.zeros_like(design.spikes), design.n_jobs),
        rows=design.rows,
    )
    probability = by_character(plain, most)
    prior = Prior.vague(design.scales, len(values), terms, probability.shape[1])
    chain = Sticky.following(probability, _ROUGH_PENALTY * panel.n_targets)
    quick = begin(plain, prior, chain, probability, dof=_ROUGH_DOF, cells=np.empty(0))
    for _ in range(_ROUGH_SWEEPS):
        quick = maximise(expect(quick))
    merged, probability = _merged(quick)
    if probability.shape[1] == 1:
        return None
    # A few modes that hold steady by themselves may fit well, and deserve the careful search.
    if doubted and probability.shape[1] <= _FEW_MODES:
        free = Sticky(probability[:-1].T @ probability[1:])
        loose = expect(
            replace(
                quick,
                regression=merged,
                chain=free,
                probability=probability,
                weights=probability,
                tails=Tails.of(_ROUGH_DOF, probability.shape[1], panel.n_targets),
            )
        )
        if not flickers(loose.probability, loose.starts):
            return None
    parents = np.zeros(probability.shape[1], dtype=np.int64)
    old = fit.regression
    start = replace(
        fit,
        regression=Conjugate.fit(
            old.prior.for_modes(parents), old.grams[parents], old.counts[parents]
        ),
        chain=Sticky.following(probability, chain.penalty),
        tails=Tails.of(_ROUGH_DOF, len(parents), panel.n_targets),
        probability=probability,
        weights=probability * (quick.weights.sum(axis=1) / quick.volatility)[:, None],
        volatility=np.ones(len(probability)),
    )
    lags = lags or tuple(range(1, min(deepest_lag(panel), _ROUGH_LAGS) + 1))
    return sweep(_reopened(sweep(_at_lags(start, lags)), penalty=False))


def _merged(fit: DenseFit) -> tuple[Conjugate, Floats]:
    """With the modes that are too small or too alike made one."""
    regression, probability = fit.regression, fit.probability
    while probability.shape[1] > 1:
        kept, gone, loss = closest_pair(regression)
        if loss > _margin(fit) and regression.counts.min() >= _LEAST_ROWS:
            break
        joining = np.eye(probability.shape[1])
        joining[gone, kept] = 1
        joining = np.delete(joining, gone, axis=1)
        prior = regression.prior.for_modes(np.delete(np.arange(len(joining)), gone))
        grams = np.tensordot(joining.T, regression.grams, 1)
        regression = Conjugate.fit(prior, grams, regression.counts @ joining)
        probability = probability @ joining
    return regression, probability


def _split(fit: DenseFit) -> DenseFit | None:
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
    for start in ranked:
        larger = _reaches(start, fit.bound + max(_margin(fit), _margin(start)))
        if larger and _is_plausible(larger):
            return larger
    return None


def _prune(fit: DenseFit) -> DenseFit:
    while fit.n_modes > 1 and not isinstance(fit.chain, Given):
        kept, gone, loss = closest_pair(fit.regression)
        switches = np.count_nonzero(np.diff(fit.probability.argmax(axis=1)))
        most_saved = _margin(fit) + switches * (_MARGIN + _penalty(fit))
        if loss > 1.5 * most_saved and _is_plausible(fit):
            break
        probability = fit.probability.copy()
        probability[:, kept] += probability[:, gone]
        parents = np.delete(np.arange(fit.n_modes), gone)
        goal = fit.bound - min(_margin(fit), _MARGIN + _margin(fit) / 2)
        smaller = _restart(fit, parents, probability.take(parents, axis=1))
        if not (reached := _reaches(smaller, goal if _is_plausible(fit) else -np.inf)):
            break
        fit = reached
    return fit
