"""Good first guesses at the modes: ways to split one mode in two, or to merge two."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from rootward.linear.moments import chunks
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.switching.conjugate import Conjugate
from rootward.switching.engine import Fit

_MOST_PRODUCTS = 6000
# A split that gains this many nats unrefined makes much weaker ones not worth trying.
_CLEAR_GAIN = 50.0


def splits(fit: Fit[Conjugate]) -> Iterator[tuple[int, Floats]]:
    """Yield (mode, probability with that mode split), one for each way that modes can differ.

    Short spells of a mode are described by their level, by their residuals' mean and spread, or by
    the residuals' products with the regressors. The mode is cut along the first principal
    component of each description, and of its rows' own levels.
    """
    found: dict[int, tuple[float, int, Bools]] = {}
    labels = fit.probability.argmax(axis=1)
    for mode in range(fit.n_modes):
        members = np.flatnonzero(labels == mode)
        length = spell_length(len(members))
        if len(members) < max(4 * length, 40):
            continue
        sides = np.zeros((4, len(labels)), dtype=bool)
        spell = np.minimum(np.arange(len(members)) // length, len(members) // length - 1)
        for side, features in zip(sides[:-1], _describe(fit, mode, members, length), strict=True):
            side[members] = cut(features)[spell]
        sides[-1, members] = _cut_by_row(fit, members)
        for kind, (side, gain) in enumerate(zip(sides, _gains(fit, mode, sides), strict=True)):
            if side.any() and gain > found.get(kind, (-np.inf,))[0]:
                found[kind] = gain, mode, side
    ranked = sorted(found.values(), key=lambda each: -each[0])
    for place, (gain, mode, side) in enumerate(ranked):
        outclassed = ranked[0][0] > _CLEAR_GAIN and gain < ranked[0][0] / 2
        rows = labels == mode
        alike = (
            abs(np.mean(side[rows] == it[2][rows]) - 0.5) > 0.45
            for it in ranked[:place]
            if it[1] == mode
        )
        if not outclassed and not any(alike):
            probability = np.column_stack([fit.probability, fit.probability[:, mode] * side])
            probability[side, mode] = 0
            yield mode, probability


def spell_length(rows: int) -> int:
    return int(np.clip(0.8 * np.sqrt(rows), min(10, rows // 2), 40))


def closest_pair(regression: Conjugate) -> tuple[int, int, float]:
    """The two modes that lose the least evidence by sharing their parameters, and that loss."""
    first, second = np.array(list(combinations(range(len(regression.counts)), 2))).T
    grams, counts = regression.grams, regression.counts
    losses = [
        regression.evidence[[a, b]].sum()
        - Conjugate.fit(
            regression.prior.for_modes(np.array([a if counts[a] > counts[b] else b])),
            grams[[a]] + grams[[b]],
            counts[[a]] + counts[[b]],
        ).evidence[0]
        for a, b in zip(first, second, strict=True)
    ]
    best = np.argmin(losses)
    return int(first[best]), int(second[best]), float(losses[best])


def _describe(fit: Fit[Conjugate], mode: int, members: Ints, length: int) -> list[Floats]:
    """Three (spell, feature) descriptions of the spells of `length` rows in one mode."""
    design, size = fit.design, fit.design.panel.n_targets
    regression = fit.regression
    whitener, coefs = regression.emission.whitener[mode], regression.coefs[mode]
    n_regressors = min(coefs.shape[1] - 1, max(_MOST_PRODUCTS // size, 1))
    # Whitened about their mean, so that every product has about the same noise.
    gram = regression.grams[mode]
    chosen = slice(design.n_variables, design.n_variables + n_regressors)
    mean = gram[chosen, -1] / gram[-1, -1]
    scatter = gram[chosen, chosen] - np.outer(gram[chosen, -1], mean)
    scatter += np.diag(1e-6 * np.diag(scatter) + 1e-9)
    whitening = np.linalg.inv(np.linalg.cholesky(scatter / gram[-1, -1])).T
    scales = np.sqrt(fit.weights.sum(axis=1))
    spells = members[: len(members) // length * length].reshape(-1, length)
    usual, parts = 0.8 * np.sqrt(np.diag(regression.scatter[mode]) / gram[-1, -1]), []
    for chunk in chunks(len(spells), design.width * length, least=1):
        rows = spells[chunk]
        z = design.windows(rows.ravel(), fit.cells)
        raw = (z[:, :size] - z[:, design.n_variables :] @ coefs.T).reshape(*rows.shape, size)
        white = (z @ whitener.T).reshape(raw.shape) * scales[rows][:, :, None]
        x = ((z[:, chosen] - mean) @ whitening).reshape(*rows.shape, -1) * scales[rows][:, :, None]
        level = z[:, : design.n_variables].reshape(*rows.shape, -1).mean(axis=1)
        # An estimated cell has no residual, and must not pass for a quiet one.
        read = design.read(design.rows[rows.ravel()]).reshape(raw.shape)
        spread = ((np.abs(raw) * read).sum(axis=1) + usual / 4) / (read.sum(axis=1) + 1 / 4)
        spread = 1.3 * np.log(spread)
        products = (white.mT @ x).reshape(len(rows), -1) / length
        parts.append((level, np.hstack([white.mean(axis=1), spread]), products))
    level, residual, products = (np.vstack(each) for each in zip(*parts, strict=True))
    # In units of its usual move from spell to spell, one variable's step stands out among many.
    return [level / (np.abs(np.diff(level, axis=0)).mean(axis=0) + 1e-12), residual, products]


def cut(features: Floats) -> Bools:
    """Two clusters along the first principal component, with no spell counting for too much."""
    features = features - features.mean(axis=0)
    sizes = np.linalg.norm(features, axis=1) + 1e-12
    features /= np.maximum(sizes, 1.5 * np.median(sizes))[:, None]
    position = features @ features[np.argmax(sizes)]
    for _ in range(20):
        position = features @ (position @ features)
        position /= np.linalg.norm(position) + 1e-30
    ordered = np.sort(position - position.mean())
    below = np.arange(1, len(ordered))
    separation = np.cumsum(ordered)[:-1] ** 2 / (below * (len(ordered) - below))
    above = position - position.mean() > ordered[np.argmax(separation)]
    # The direction's sign is arbitrary, and must not decide which side is the new mode.
    return np.asarray(above != above[0])


def _cut_by_row(fit: Fit[Conjugate], members: Ints) -> Bools:
    """Levels that lie far apart need exact edges: a few rows of the other level spoil a mode."""
    design = fit.design
    rows = design.rows[members]
    levels, seen = (design.panel.values[rows] / design.scales.change), design.seen(rows)
    if not seen.all():
        levels = pd.DataFrame(levels).where(seen).ffill().bfill().fillna(0).to_numpy()
    return np.asarray(median_filter(cut(levels.astype(np.float32)).astype(np.uint8), 5) > 0)


def _gains(fit: Fit[Conjugate], mode: int, sides: Bools) -> Floats:
    """The evidence gained by each cut of one mode, before any refinement."""
    masks = np.vstack([sides, np.ones(sides.shape[1], dtype=bool)]).T
    grams = fit.design.grams(fit.cells, fit.weights[:, [mode]] * masks)
    counts = fit.probability[:, mode] @ masks
    grams, counts = (np.concatenate([each, each[-1] - each[:-1]]) for each in (grams, counts))
    prior = fit.regression.prior.for_modes(np.full(len(counts), mode))
    evidence = Conjugate.fit(prior, grams, counts).evidence
    switches = np.count_nonzero(np.diff(sides), axis=1) + 1
    cost = switches * (1 + np.log(counts[len(sides)] / switches + 1))
    return np.asarray(
        evidence[: len(sides)] + evidence[-len(sides) :] - evidence[len(sides)] - cost
    )
