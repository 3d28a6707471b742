"""Sparse equations by lag, for the questions that are asked of the plant."""

import numpy as np

from rootward.links.dynamics import Solved
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.sparse.agreement import Examined
from rootward.sparse.regression import Modes, regressed
from rootward.sparse.rows import Rows
from rootward.sparse.spans import Span, sources, width
from rootward.structure.extras import Extra

# A span stands in an equation as at most so many equal terms.
_TAPS = 4


def by_lag(rows: Rows, equation: Examined, real: Bools, modes: Modes) -> Solved:
    """Fitted again on the `real` sources, and on `rows` with their levels, where effects settle.

    The far spans of its own past only stood for drift, and are left out too.
    """
    target, past = equation.target, rows.past
    links = {source: it for source, it in equation.links.items() if real[source]}
    drift = {it for it in past.spans(target, past.own_ladder) if it.far > past.ladder[-1][1]}
    terms = [it for it in equation.terms if {*sources(it)} <= {target, *links} and it not in drift]
    found, _ = regressed(rows, target, terms, equation.weights.astype(float), modes, within=True)
    kept = [term for term in terms for _ in range(width(term))]
    noise = np.zeros((len(found.counts), rows.design.n_variables))
    noise[:, target] = equation.noise
    labels, spread, bent = [], [], np.full(len(kept), -1)
    for column, term in enumerate(kept):
        source = max(sources(term), key=lambda at: at != target)
        if isinstance(term, Extra):
            bent[column] = source
            continue
        lags = _taps(term)
        labels += [(target, source, lag) for lag in lags]
        spread += [np.eye(len(kept))[column] / len(lags)] * len(lags)
    count = np.maximum(found.counts, 1)
    for source in np.unique(bent[bent >= 0]):
        curve = found.coefs * (bent == source)
        noise[:, source] += (
            np.einsum("si,sij,sj->s", curve, found.moments[:, :-1, :-1], curve) / count
        )
    wider = [
        max((links[at].inflation for at in sources(it) if at in links), default=1) for it in kept
    ]
    doubt = np.sqrt(np.outer(found.squares / count, wider))
    size = np.sqrt(found.covariance.diagonal(0, 1, 2))
    correlation = found.covariance / size[:, :, None] / size[:, None] + 1e-10 * np.eye(len(kept))
    roots = np.linalg.cholesky(correlation) * (size * doubt)[:, :, None]
    return Solved(
        np.array(labels).T, found.coefs @ np.array(spread).T, np.array(spread) @ roots, noise
    )


def _taps(span: Span) -> list[int]:
    length = span.far - span.near + 1
    count = min(length, _TAPS)
    return [span.near + (2 * at + 1) * length // (2 * count) for at in range(count)]


def as_input(variable: int, values: Floats, scopes: int, size: int) -> Solved:
    """A tag without an equation follows its own last value."""
    change = np.mean(np.diff(values) ** 2)
    memory, noise = np.clip(1 - change / 2, -0.999, 0.9999), np.zeros((scopes, size))
    noise[:, variable] = 1 - memory**2
    terms: Ints = np.array([[variable], [variable], [1]])
    return Solved(terms, np.full((scopes, 1), memory), np.zeros((scopes, 1, 1)), noise)
