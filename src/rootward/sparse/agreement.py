"""Each link of an equation, tested by whether the stretches of the record agree about it.

The score of a link is a sum over blocks of rows. Were there no link, each block's part could as
well have the other sign, whatever its size and whatever else the model misses. So one upset,
however large, makes no link. Satterthwaite's χ² stands for the law under those flips.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from rootward.links.verdict import clearest_sums, first_strong_lag
from rootward.runtime.arrays import Floats, Ints, Reals
from rootward.sparse.equation import Equation
from rootward.sparse.regression import BORROWED_ROWS, Modes, Regression, regressed
from rootward.sparse.rows import Rows
from rootward.sparse.spans import Span, Term, sources, width
from rootward.switching.emission import inverse_root

_BLOCKS, _SHORTEST_BLOCK = 100, 10


class Link(NamedTuple):
    """By scope, but for `p_same` and the inflation."""

    strength: Floats
    delay: int
    p: Floats
    gain: Floats
    error: Floats
    curved: bool
    p_same: float
    inflation: float
    """The variance of its estimate, over that which independent errors would give."""


class Examined(NamedTuple):
    """An equation on every row, with no more than is needed later."""

    target: int
    terms: tuple[Term, ...]
    weights: Reals
    regression: Regression
    links: dict[int, Link]
    """By source."""
    noise: Floats
    """(scope,): the variance of the plain errors."""
    log_likelihood: float


def examined(rows: Rows, equation: Equation, modes: Modes) -> Examined:
    target, terms, at = equation.target, equation.terms, np.flatnonzero(rows.read[equation.target])
    # No link of the whole record depends on where the modes were cut.
    found, table = regressed(rows, target, terms, equation.weights, modes, within=False)
    length = max(len(rows.rows) // _BLOCKS, _SHORTEST_BLOCK)
    blocks = np.flatnonzero(np.diff(at // length, prepend=-1))
    by_column = [term for term in terms for _ in range(width(term))]
    variances = found.squares[0] / len(at) / equation.weights[at]
    return Examined(
        target=target,
        terms=terms,
        weights=equation.weights.astype(np.float32),
        regression=found,
        links={
            source: _link(found, table, blocks, by_column, source, len(rows.past.ladder))
            for source in sorted({each for it in terms for each in sources(it)} - {target})
        },
        noise=modes.means(equation.errors**2) + rows.design.scales.noise_floor[target],
        log_likelihood=-float(np.log(2 * np.pi * np.e * variances).sum()) / 2,
    )


def _link(
    found: Regression, table: Floats, blocks: Ints, by_column: list[Term], source: int, tried: int
) -> Link:
    mine = np.array([at for at, it in enumerate(by_column) if source in sources(it)])
    covariance, coefs = found.covariance[:, mine[:, None], mine], found.coefs[:, mine]
    root, variance = inverse_root(covariance), found.squares / (found.counts + BORROWED_ROWS)
    white = (root @ coefs[..., None])[..., 0]
    saved = np.vecdot(white, white)
    # The link's columns beyond all the others, made orthonormal.
    alone = root[0] @ found.covariance[0, mine] @ table[:-1]
    errors = np.append(-found.coefs[0], 1) @ table
    with_it, without = (
        np.add.reduceat(alone * it, blocks, axis=1) for it in (errors, errors + white[0] @ alone)
    )
    inflation = max(float(np.vdot(with_it, with_it) / (len(mine) * variance[0])), 1.0)
    variance = variance * inflation
    p = np.where(found.counts > 2 * BORROWED_ROWS, chdtrc(len(mine), saved / variance), 1.0)
    p[0] = min(tried * agreement(without.T), 1.0)

    lags = np.array([it.near if isinstance(it, Span) else it.lag for it in by_column])[mine]
    bent = np.array([not isinstance(it, Span) for it in by_column])[mine]
    lines, gain, error = (
        np.flatnonzero(~bent),
        0 * variance,
        np.sqrt(variance * covariance[:, 0, 0]),
    )
    lines, delay = lines[np.argsort(lags[lines])], int(lags.min())
    if len(lines):
        estimates, doubt = coefs[:, None, lines], covariance[:, None, lines[:, None], lines]
        doubt = doubt * variance[:, None, None, None]
        first = first_strong_lag(estimates[0] ** 2 / doubt[0].diagonal(0, 1, 2)) * (delay > 0)
        gain, doubt = (it[:, 0] for it in clearest_sums(estimates, doubt, first))
        delay, error = int(lags[lines[first[0]]]), np.sqrt(doubt)
    precision = error[1:] ** -2
    apart = precision @ (gain[1:] - precision @ gain[1:] / (precision.sum() + 1e-300)) ** 2
    return Link(
        strength=np.log1p(saved / found.squares) * (found.counts > 0),
        delay=delay,
        p=p,
        gain=gain,
        error=error,
        curved=bool(bent.any()),
        p_same=float(chdtrc(max(len(precision) - 1, 1), apart)),
        inflation=inflation,
    )


def agreement(scores: Floats) -> float:
    """The chance that (block, column) scores with random signs would sum to so long a vector."""
    products = scores @ scores.T
    mean, own = np.trace(products), products.diagonal()
    variance = 2 * (np.vdot(products, products) - own @ own)
    if variance <= 1e-12 * mean**2:
        return 1.0
    return float(chdtrc(2 * mean**2 / variance, 2 * mean * products.sum() / variance))
