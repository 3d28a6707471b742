"""Each tag's equation, fitted again with only the links that were found, and without shrinkage."""

import numpy as np
from scipy.special import chdtrc

from rootward.links.dynamics import Equations, Solved
from rootward.links.sandwich import Moments
from rootward.links.shrinkage import Links
from rootward.runtime.arrays import Bools, Ints
from rootward.switching.design import Design
from rootward.switching.emission import inverse_root

# A source that acts long after keeps its recent lags only below this p-value.
_ALSO_RECENT = 1e-3


def dense_equations(design: Design, moments: Moments, links: Links, found: Bools) -> Equations:
    panel, size, n_modes = design.panel, design.n_variables, len(moments.counts)
    members = np.vstack([np.ones(n_modes), np.eye(n_modes)[: n_modes * (n_modes > 1)]])
    joint, rows = np.tensordot(members, moments.joint, 1), members @ moments.counts
    wider = np.ones((len(rows), size, size))
    wider[:, : panel.n_targets] = np.tensordot(
        members * moments.counts / rows[:, None], moments.inflation, 1
    )
    explained = (np.arange(size) < panel.n_targets) & ~panel.preparation.having("on/off")
    noise, solved = np.zeros_like(wider), []
    for target in range(size):
        sources = np.flatnonzero(found[target] & explained[target])
        columns, labels = _columns(design, moments, links, target, sources)
        # Curves go first, so that the last block of the root is that of the straight terms alone.
        order = np.argsort(labels[2] >= 0, kind="stable")
        columns, labels, bent = columns[order], labels[:, order], np.count_nonzero(labels[2] < 0)
        past, cross = joint[:, columns[:, None], columns], joint[:, columns, target, None]
        root = inverse_root(past + (1e-9 * past + 1e-9) * np.eye(len(columns)))
        estimate = (root.mT @ (root @ cross))[..., 0]
        left = np.maximum(joint[:, target, target] - np.vecdot(estimate, cross[..., 0]), 1e-12)
        noise[:, target, target] = left / np.maximum(rows - len(columns), 1)
        doubt = np.sqrt(noise[:, target, [target]] * np.maximum(wider[:, target, labels[1]], 1))
        for source in np.unique(labels[1, :bent]):
            curve = estimate * ((labels[2] < 0) & (labels[1] == source))
            noise[:, target, source] += np.einsum("si,sij,sj->s", curve, past, curve) / rows
        roots = root.mT[:, bent:, bent:] * doubt[:, bent:, None]
        solved.append(Solved(labels[:, bent:], estimate[:, bent:], roots, noise[:, target]))
    return Equations(solved, rows, joint.diagonal(0, 1, 2)[:, :size] / rows[:, None], explained)


def _columns(
    design: Design, moments: Moments, links: Links, target: int, sources: Ints
) -> tuple[Ints, Ints]:
    """Columns of the moments, and the target, source and lag of each. A curve's lag is -1."""
    extras = [
        it for it in links.extras if it.target == target and {*it.sources} <= {target, *sources}
    ]
    far = {it.sources[0] for it in extras if it.lag > design.terms.depth}
    recent = [at for at in sources.tolist() if at not in far or _acts_soon(links, target, at)]
    own = len(design.lags) if target < design.panel.n_targets else 1
    parts = [(moments.lagged[target, :own], target, design.lags[:own])]
    parts += [(moments.lagged[at], at, design.lags) for at in recent]
    for it in extras:
        lags = (it.lag if it.shape == "line" else -1,) * it.width
        parts.append((moments.columns(it), max(it.sources, key=lambda at: at != target), lags))
    labels = [(target, source, lag) for _, source, lags in parts for lag in lags]
    return np.concatenate([it[0] for it in parts]), np.array(labels).T


def _acts_soon(links: Links, target: int, source: int) -> bool:
    squares = (links.coefs / links.errors)[:, target, source] ** 2
    return bool(chdtrc(len(squares), squares.sum(axis=0).max()) * squares.shape[1] < _ALSO_RECENT)
