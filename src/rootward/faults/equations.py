"""Three short regressions for each tag, so that the cost grows with the tags and not their square.

    forecast   x_j[t] from the past of all tags
    balance    x_j[t] from that past and the present of the others, as a mass balance gives it
    level      x_j[t] from the others alone, which shows an offset that its own past would hide

Terms are added greedily, and kept for as long as they help on rows that they were not fitted to.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rootward.faults.habits import Habits
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.progress import stage

FORECAST, BALANCE, LEVEL = range(3)
FOLDS = 5
_MOST_TERMS, _CANDIDATES = 20, 160
_MOST_ROWS, _SCREENED_ROWS, _TAGS_AT_ONCE = 12_000, 2_000, 16
# What a term must gain, in nats. Errors of a level are correlated, so there it is a share too.
_TERM_COST, _LEVEL_SHARE = 6.0, 0.1
_RIDGE = 1e-10
# A tag wanders if its pull towards a level is under so many standard errors, or its drift is large.
_UNIT_ROOT, _WANDERS = 4.0, 0.3
_LEAST_NOISE = 0.01


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that equations are learnt from."""

    values: Floats
    """(row, tag), with estimates in place of gaps and spikes."""
    read: Bools
    """(row, tag): the value is a new reading with a known history."""
    mode: Ints
    fold: Ints


@dataclass(frozen=True, kw_only=True, eq=False)
class Equations:
    """x_j[t] = intercept + Σ_k coefs_k x_{source_k}[t − lag_k] + noise, for each form and tag j."""

    source: Ints
    """(form, tag, term); −1 after an equation's last term."""
    lag: Ints
    coefs: Floats
    """(fit, mode, form, tag, term), and then the intercept. Fit i has not seen fold i; the last
    has seen every row."""
    noise: Floats
    """(mode, form, tag): the root mean square error on rows that were not fitted to."""
    means: Floats
    """(mode, tag)."""
    drift: Floats
    """(tag,): the share of its level's error that is an offset of whole folds."""
    limits: Floats
    """(2, tag): the lowest and highest values seen."""

    @classmethod
    def learn(cls, sample: Sample, habits: Habits, lags: Ints, allowed: Bools) -> Self:
        """`allowed` is (target, source)."""
        size, n_modes = sample.values.shape[1], int(sample.mode.max()) + 1
        learnt = cls(
            source=np.full((3, size, _MOST_TERMS), -1),
            lag=np.zeros((3, size, _MOST_TERMS), dtype=np.int64),
            coefs=np.zeros((FOLDS + 1, n_modes, 3, size, _MOST_TERMS + 1)),
            noise=np.ones((n_modes, 3, size)),
            means=np.array(
                [sample.values[sample.mode == it].mean(axis=0) for it in range(n_modes)]
            ),
            drift=np.zeros(size),
            limits=_limits(sample),
        )
        rows = np.flatnonzero(sample.read.any(axis=1))
        rows = rows[:: 1 + len(rows) // _MOST_ROWS]
        blur = _LEAST_NOISE * np.diff(sample.values, axis=0).std(axis=0)
        modelled = np.flatnonzero(~habits.unmodelled)
        partners, offsets = _partners(sample, rows, lags, allowed), np.r_[0, lags]
        groups = np.split(modelled, range(_TAGS_AT_ONCE, len(modelled), _TAGS_AT_ONCE))
        with stage("Learning the equations", len(groups)) as advance:
            for tags in filter(len, groups):
                sources = np.repeat(partners[tags], len(offsets), axis=1)
                grams = _grams(sample, rows, partners[tags], offsets)
                # Or an equation would rest on the last digits of two tags that are nearly alike.
                each = np.arange(sources.shape[1])
                grams[..., each, each] += blur[sources][:, None, None] ** 2 * grams[..., -1, -1:]
                delays = np.tile(offsets, partners.shape[1])
                learnt._fill(tags, grams, sources, delays, allowed[tags[:, None], sources])
                advance()
        floor = np.maximum(np.maximum(habits.step / np.sqrt(12), blur), 1e-9)
        np.maximum(learnt.noise, floor, out=learnt.noise)
        return learnt

    def _fill(self, tags: Ints, grams: Floats, sources: Ints, lags: Ints, allowed: Bools) -> None:
        own = sources == tags[:, None]
        others, past = allowed & ~own, own & (lags > 0)
        forms = {LEVEL: others, FORECAST: past | (others & (lags > 0)), BALANCE: past | others}
        for form, usable in forms.items():
            # A level takes long to settle after a change of mode, so it has one equation for all.
            seen = grams.sum(axis=2, keepdims=True) if form == LEVEL else grams
            chosen = _greedy(seen.sum(axis=1), usable, own)
            share = _LEVEL_SHARE if form == LEVEL else 0.0
            chosen, coefs, noise, drift = _validated(seen, chosen, own, share, self.wanders[tags])
            kept = chosen >= 0
            self.source[form, tags] = np.where(kept, np.take_along_axis(sources, chosen, 1), -1)
            self.lag[form, tags] = lags[chosen] * kept
            self.coefs[:, :, form, tags] = coefs.transpose(1, 2, 0, 3)
            self.noise[:, form, tags] = noise.T
            if form == LEVEL:
                self.drift[tags] = drift

    @property
    def wanders(self) -> Bools:
        """(tag,): neither a level nor other tags hold it, so only its changes can be judged."""
        return self.drift > _WANDERS

    @property
    def depth(self) -> int:
        return max(int(self.lag.max()), 1)

    def parents(self, tag: int, form: int | slice = FORECAST) -> Ints:
        sources = self.source[form, tag]
        return np.unique(sources[(sources >= 0) & (sources != tag)])


def _limits(sample: Sample) -> Floats:
    """Of true readings, where a tag has any: an estimate may lie where the tag never does."""
    read = sample.read | ~sample.read.any(axis=0)
    lowest = sample.values.min(axis=0, where=read, initial=np.inf)
    return np.array([lowest, sample.values.max(axis=0, where=read, initial=-np.inf)])


def _partners(sample: Sample, rows: Ints, lags: Ints, allowed: Bools) -> Ints:
    """(tag, partner): itself, then the tags that go most with it, in level or in surprise."""
    size = sample.values.shape[1]
    rows = rows[:: 1 + len(rows) // _SCREENED_ROWS]

    def unit(columns: Floats) -> Floats:
        columns = columns - columns.mean(axis=0)
        return np.asarray(columns / np.maximum(np.linalg.norm(columns, axis=0), 1e-12), np.float32)

    def surprise(lag: int) -> Floats:
        now, before = (unit(sample.values[np.maximum(rows - lag - it, 0)]) for it in (0, 1))
        return unit(now - before * (now * before).sum(axis=0))

    level, new = unit(sample.values[rows]), surprise(0)
    likeness = np.maximum((level.T @ level) ** 4 / 2, np.abs(new.T @ level))
    for lag in (0, *lags):
        np.maximum(likeness, np.abs(new.T @ surprise(lag)), out=likeness)
    likeness[~allowed] = -1
    np.fill_diagonal(likeness, 2)
    count = min(size, max(_CANDIDATES // (len(lags) + 1), 4))
    best = np.argpartition(-likeness, count - 1, axis=1)[:, :count]
    order = np.argsort(-np.take_along_axis(likeness, best, 1), axis=1, kind="stable")
    return np.take_along_axis(best, order, 1)


def _grams(sample: Sample, rows: Ints, partners: Ints, offsets: Ints) -> Floats:
    """(tag, fold, mode, column, column): products of the candidates and 1. Column 0 is the tag."""
    n_modes, width = int(sample.mode.max()) + 1, partners.shape[1] * len(offsets) + 1
    grams = np.zeros((len(partners), FOLDS, n_modes, width, width))
    needed, places = np.unique(partners, return_inverse=True)
    for fold, mode in np.ndindex(FOLDS, n_modes):
        mine = rows[(sample.fold[rows] == fold) & (sample.mode[rows] == mode)]
        lagged = np.array([sample.values[np.ix_(mine - it, needed)].T for it in offsets])
        lagged = np.ascontiguousarray(lagged.swapaxes(0, 1))
        z = np.ones((width, len(mine)))
        for at, each in enumerate(places):
            z[:-1] = lagged[each].reshape(width - 1, -1)
            read = sample.read[mine, partners[at, 0]]
            seen = z if read.all() else z[:, read]
            grams[at, fold, mode] = seen @ seen.T
    return grams


def _greedy(grams: Floats, usable: Bools, own: Bools) -> Ints:
    """(tag, term): candidates in the order of forward selection, then −1.

    `grams` is (tag, mode, column, column). A tag's own last value is taken first, or a tag that
    merely drifts with it would take its place.
    """
    tags, count = np.arange(len(grams)), grams[..., -1, -1]
    sums = grams[..., -1, :-1]
    centred = grams[..., :-1, :-1] - _outer(sums) / np.maximum(count, 1)[..., None, None]
    cross, error = centred[..., 0].copy(), centred[..., 0, 0] + 1e-12
    left = np.einsum("...ii->...i", centred) + _RIDGE * count[..., None] + 1e-12
    least, usable = 1e-9 * left, usable.copy()
    chosen = np.full((len(grams), _MOST_TERMS), -1)
    basis: list[Floats] = []
    for term in range(_MOST_TERMS):
        share = np.minimum(cross**2 / np.maximum(left, least) / error[..., None], 1 - 1e-12)
        gain = -(count[..., None] * np.log1p(-share)).sum(axis=1) * usable
        best = gain.argmax(axis=1)
        if term == 0:
            best = np.where((own & usable).any(axis=1), (own & usable).argmax(axis=1), best)
        chosen[:, term] = np.where(usable[tags, best], best, -1)
        usable[tags, best] = False
        root = np.sqrt(np.maximum(left, least)[tags, :, best])
        column = centred[tags, :, best] - sum(it * it[tags, :, best][..., None] for it in basis)
        basis.append(column / root[..., None])
        explained = cross[tags, :, best] / root
        cross -= basis[-1] * explained[..., None]
        left, error = left - basis[-1] ** 2, np.maximum(error - explained**2, 1e-12)
    return np.where(np.minimum.accumulate(chosen, axis=1) < 0, -1, chosen)


def _validated(
    grams: Floats, chosen: Ints, own: Bools, share: float, drifts: Bools
) -> tuple[Ints, Floats, Floats, Floats]:
    """The terms worth keeping, their (tag, fit, mode, term) coefficients, (tag, mode) error
    and (tag,) drift.

    With G = L L' and W = L⁻¹, the fit to the first k regressors is Σ_{i ≤ k} W_i (W g)_i, so one
    factorisation gives the held-out error of every length.
    """
    size = len(chosen)
    columns = np.c_[np.full(size, -1), chosen, np.zeros(size, dtype=np.int64)]
    used = np.c_[np.ones(size, bool), chosen >= 0, np.ones(size, bool)]
    held = np.array([it[..., at[:, None], at] for it, at in zip(grams, columns, strict=True)])
    held *= _outer(used)[:, None, None]
    whole = held.sum(axis=1, keepdims=True)
    learnt = np.concatenate([whole - held, whole], axis=1)
    # A trace of the other modes settles what one mode never shows.
    learnt += 1e-2 * whole.sum(axis=2, keepdims=True) / _count(whole.sum(axis=2, keepdims=True))
    penalty = np.diag(np.r_[1e-9, np.ones(_MOST_TERMS)])
    normal = learnt[..., :-1, :-1] + penalty * _RIDGE * _count(learnt)
    inverse = np.linalg.inv(np.linalg.cholesky(normal))
    paths = np.cumsum(inverse * (inverse @ learnt[..., :-1, -1:]), axis=-2)
    rows = whole[:, 0, :, 0, 0]
    errors = _squared_errors(paths[:, :-1], held) / np.maximum(rows, 1)[..., None]
    loss = (rows[..., None] / 2 * np.log(errors + 1e-12)).sum(axis=1)
    cost = _TERM_COST + share * rows.sum(axis=1)
    length = (loss + cost[:, None] * np.arange(_MOST_TERMS + 1)).argmin(axis=1)
    chosen = np.where(np.arange(_MOST_TERMS) < length[:, None], chosen, -1)
    coefs = paths[np.arange(size), :, :, length]

    # Where a tag may wander, its own lags sum to 1: it has no level to be held to.
    mine = np.c_[np.zeros(size, bool), np.take_along_axis(own, chosen, 1) & (chosen >= 0)]
    root = inverse * (np.arange(_MOST_TERMS + 1) <= length[:, None])[:, None, None, :, None]
    pull = np.einsum("tfmij,tfmik,tk->tfmj", root, root, mine.astype(float), optimize=True)
    spread, short = (np.einsum("tfmj,tj->tfm", it, mine) for it in (pull, coefs))
    variance = spread[:, -1] * errors[np.arange(size), :, length]
    wanders = (1 - short[:, -1] < _UNIT_ROOT * np.sqrt(variance)) & (short[:, -1] > 0.5)
    wanders |= drifts[:, None] & mine.any(axis=1)[:, None]
    coefs += pull * (wanders[:, None] * (1 - short) / np.maximum(spread, 1e-300))[..., None]
    error = _squared_errors(coefs[:, :-1, :, None], held)[..., 0] / np.maximum(rows, 1)
    pooled = (error * rows).sum(axis=1, keepdims=True) / np.maximum(rows.sum(1, keepdims=True), 1)
    error = (error * rows + 2 * pooled) / (rows + 2)
    sums = held[..., 0, -1] - (coefs[:, :-1] * held[..., 0, :-1]).sum(axis=-1)
    drift = (sums**2 / np.maximum(held[..., 0, 0], 1)).sum(axis=(1, 2)) / (
        (error * rows).sum(axis=1) + 1e-12
    )
    return chosen, np.roll(coefs, -1, axis=-1), np.sqrt(error), drift


def _squared_errors(coefs: Floats, grams: Floats) -> Floats:
    """(tag, mode, choice): of (tag, fold, mode, choice, regressor) fits, each on its own fold."""
    residual = np.concatenate([-coefs, np.ones((*coefs.shape[:-1], 1))], axis=-1)
    return np.asarray(np.maximum(((residual @ grams) * residual).sum(axis=(1, -1)), 0))


def _count(grams: Floats) -> Floats:
    return np.maximum(grams[..., :1, :1], 1)


def _outer(vectors: Floats | Bools) -> Floats:
    return np.asarray(vectors[..., :, None] * vectors[..., None, :], dtype=float)
