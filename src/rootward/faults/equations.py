"""Three short regressions for each tag, so that the cost grows with the tags and not their square.

    forecast   x_j[t] from the past of all tags
    balance    x_j[t] from that past and the present of the others, as a mass balance gives it
    level      x_j[t] from the others alone, which shows an offset that its own past would hide

Terms are added greedily, and kept for as long as they help on rows that they were not fitted to.
"""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from rootward.faults.candidates import Lags, candidates
from rootward.faults.habits import Habits
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.progress import stage

FORECAST, BALANCE, LEVEL = range(3)
FOLDS = 5
_MOST_TERMS, _MOST_ROWS, _TAGS_AT_ONCE = 20, 12_000, 16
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
    def learn(cls, sample: Sample, habits: Habits, lags: Lags, allowed: Bools) -> Self:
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
        sources, delays = candidates(sample.values, rows, lags, allowed)
        rows = rows[np.lexsort((sample.fold[rows], sample.mode[rows]))]
        sample = replace(sample, values=np.asfortranarray(sample.values))
        groups = np.split(modelled, range(_TAGS_AT_ONCE, len(modelled), _TAGS_AT_ONCE))
        with stage("Learning the equations", len(groups), share=0.8) as advance:
            for tags in filter(len, groups):
                columns = _Columns(sample, rows, sources[tags], delays[tags], blur)
                learnt._fill(tags, columns, sources[tags], delays[tags], allowed)
                advance()
        floor = np.maximum(np.maximum(habits.step / np.sqrt(12), blur), 1e-9)
        np.maximum(learnt.noise, floor, out=learnt.noise)
        return learnt

    def _fill(
        self, tags: Ints, columns: "_Columns", sources: Ints, lags: Ints, allowed: Bools
    ) -> None:
        own, grams = sources == tags[:, None], columns.by_mode()
        others, past = allowed[tags[:, None], sources] & ~own, own & (lags > 0)
        forms = {LEVEL: others, FORECAST: past | (others & (lags > 0)), BALANCE: past | others}
        for form, usable in forms.items():
            # A level takes long to settle after a change of mode, so it has one equation for all.
            pooled = form == LEVEL
            chosen = _greedy(grams.sum(axis=1, keepdims=True) if pooled else grams, usable, own)
            held = columns.by_fold(np.c_[np.full(len(tags), -1), chosen, np.zeros_like(tags)])
            held = held.sum(axis=2, keepdims=True) if pooled else held
            share = _LEVEL_SHARE if pooled else 0.0
            chosen, coefs, noise, drift = _validated(held, chosen, own, share, self.wanders[tags])
            kept = chosen >= 0
            self.source[form, tags] = np.where(kept, np.take_along_axis(sources, chosen, 1), -1)
            self.lag[form, tags] = np.take_along_axis(lags, chosen, 1) * kept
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


class _Columns:
    """The candidates of a few tags, on rows that are in the order of their modes and folds."""

    def __init__(self, sample: Sample, rows: Ints, sources: Ints, lags: Ints, blur: Floats) -> None:
        size, n_modes = sample.values.shape[1], int(sample.mode.max()) + 1
        needed, places = np.unique(lags * size + sources, return_inverse=True)
        self.values = np.ones((len(needed) + 1, len(rows)))
        for at, (lag, source) in enumerate(zip(*np.divmod(needed, size), strict=True)):
            sample.values[:, source].take(rows - lag, out=self.values[at], mode="clip")
        self.places = np.c_[places.reshape(sources.shape), np.full(len(sources), -1)]
        self.blur = np.c_[blur[sources], np.zeros(len(sources))]
        self.read = sample.read[rows][:, sources[:, 0]].T
        block = sample.mode[rows] * FOLDS + sample.fold[rows]
        self.edges = np.searchsorted(block, np.arange(n_modes * FOLDS + 1))

    def by_mode(self) -> Floats:
        """(tag, mode, column, column): products of the candidates and 1. Column 0 is the tag."""
        return self._grams(self.places, self.blur, self.edges[::FOLDS])

    def by_fold(self, columns: Ints) -> Floats:
        """(tag, fold, mode, column, column): the same for a few (tag, column)."""
        places, blur = (np.take_along_axis(it, columns, 1) for it in (self.places, self.blur))
        grams = self._grams(places, blur, self.edges)
        return grams.reshape(len(grams), -1, FOLDS, *grams.shape[2:]).swapaxes(1, 2)

    def _grams(self, places: Ints, blur: Floats, edges: Ints) -> Floats:
        width = places.shape[1]
        grams, each = np.empty((len(places), len(edges) - 1, width, width)), np.arange(width)
        for tag, mine in enumerate(places):
            z = self.values[mine]
            z[:, ~self.read[tag]] = 0
            for block, (start, stop) in enumerate(pairwise(edges.tolist())):
                np.matmul(z[:, start:stop], z[:, start:stop].T, out=grams[tag, block])
        # Or an equation would rest on the last digits of two tags that are nearly alike.
        counts = np.diff(np.c_[np.zeros(len(places)), self.read.cumsum(axis=1)][:, edges])
        grams[..., each, each] += blur[:, None] ** 2 * counts[..., None]
        return grams


def _greedy(grams: Floats, usable: Bools, own: Bools) -> Ints:
    """(tag, term): candidates in the order of forward selection, then −1.

    `grams` is (tag, mode, column, column). A tag's own last value is taken first, or a tag that
    merely drifts with it would take its place.
    """
    tags, count, sums = np.arange(len(grams)), grams[..., -1, -1:], grams[..., -1, :-1]
    means = sums / np.maximum(count, 1)

    def centred(column: Ints) -> Floats:
        return np.asarray(grams[tags, :, column, :-1] - means * sums[tags, :, column][..., None])

    cross = centred(np.zeros_like(tags))
    error = cross[..., 0] + 1e-12
    left = np.einsum("...ii->...i", grams)[..., :-1] - means * sums + _RIDGE * count + 1e-12
    least, usable = 1e-9 * left, usable.copy()
    chosen = np.full((len(grams), _MOST_TERMS), -1)
    basis = np.zeros((*grams.shape[:2], _MOST_TERMS, left.shape[-1]))
    for term in range(_MOST_TERMS):
        share = np.minimum(cross**2 / np.maximum(left, least) / error[..., None], 1 - 1e-12)
        gain = -(count * np.log1p(-share)).sum(axis=1) * usable
        best = gain.argmax(axis=1)
        if term == 0:
            best = np.where((own & usable).any(axis=1), (own & usable).argmax(axis=1), best)
        chosen[:, term] = np.where(usable[tags, best], best, -1)
        usable[tags, best] = False
        root = np.sqrt(np.maximum(left, least)[tags, :, best])
        known = basis[tags, :, :term, best][:, :, None] @ basis[:, :, :term]
        basis[:, :, term] = new = (centred(best) - known[:, :, 0]) / root[..., None]
        explained = cross[tags, :, best] / root
        cross -= new * explained[..., None]
        left, error = left - new**2, np.maximum(error - explained**2, 1e-12)
    return np.where(np.minimum.accumulate(chosen, axis=1) < 0, -1, chosen)


def _validated(
    held: Floats, chosen: Ints, own: Bools, share: float, drifts: Bools
) -> tuple[Ints, Floats, Floats, Floats]:
    """The terms worth keeping, their (tag, fit, mode, term) coefficients, (tag, mode) error
    and (tag,) drift.

    `held` has each fold's products of 1, the chosen terms and the tag.
    With G = L L' and W = L⁻¹, the fit to the first k regressors is Σ_{i ≤ k} W_i (W g)_i, so one
    factorisation gives the held-out error of every length.
    """
    size = len(chosen)
    used = np.c_[np.ones(size, bool), chosen >= 0, np.ones(size, bool)]
    held = held * (used[:, :, None] & used[:, None, :])[:, None, None]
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
