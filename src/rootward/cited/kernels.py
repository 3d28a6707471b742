"""Granger causality and partial directed coherence in the feature space of a kernel.

The sources are Marinazzo, Pellicoro and Stramaglia, "Kernel method for nonlinear Granger
causality", and Kannan and Tangirala's partial directed coherence from correntropy. Explicit
features stand in for the kernel matrix, so the cost grows with the rows and not with their cube.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.linear.gram import gram_of
from rootward.linear.moments import chunks
from rootward.linear.regression import DETERMINED, regress, whitener
from rootward.linear.var import Var
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.cost import OPERATIONS_A_SECOND, check_cost
from rootward.runtime.errors import DataError

KERNELS = ("rbf", "polynomial")
_LANDMARKS, _FEATURES_A_LAG = 96, 5
_ROWS_A_FEATURE, _MOST_FEATURES = 10, 1200
_NODES = 12


class KernelTests(NamedTuple):
    strength: Floats
    wald: Floats
    p: Floats
    interactions: bool
    """The rows could support products of different variables."""


def kernel_tests(panel: Panel, terms: Terms, kernel: str) -> KernelTests:
    """The F-test that no feature which involves the source helps to predict the target.

    Each variable's lags have features of their own. With the products of the leading features of
    each two variables, the polynomial ones span the space of the kernel (1 + x'y)².
    """
    rows, n, depth = (
        np.flatnonzero(panel.complete_windows(terms.lags)),
        panel.n_variables,
        len(terms.lags),
    )
    histories = (panel.values[rows[:, None] - np.array(terms.lags), at] for at in range(n))
    own = [_gaussian(it) if kernel == "rbf" else _quadratic(it) for it in histories]
    pairs = np.array(list(combinations(range(n), 2)))
    width = sum(each.shape[1] for each in own)
    if 3 * width > len(rows):
        raise DataError(
            f"The {kernel} kernel makes {width:,} features of {n:,} variables at {depth} lags, too "
            f"many for {len(rows):,} rows. Use fewer lags or variables."
        )
    crossed = width + len(pairs) * depth**2 <= min(len(rows) / _ROWS_A_FEATURE, _MOST_FEATURES)
    pairs = pairs[: len(pairs) * crossed]
    owners = np.vstack(
        [*(np.full((it.shape[1], 2), at) for at, it in enumerate(own)), pairs.repeat(depth**2, 0)]
    )
    check_cost(
        f"A kernel fit with {len(owners):,} features",
        "To cut it, use fewer lags or variables.",
        seconds=len(rows) * len(owners) ** 2 / OPERATIONS_A_SECOND,
    )
    sums = np.zeros((n + len(owners) + 1,) * 2)
    for part in chunks(len(rows), len(sums)):
        products = (own[a][part, :depth, None] * own[b][part, None, :depth] for a, b in pairs)
        present = panel.values[rows[part]]
        z = np.column_stack(
            [
                present,
                *(each[part] for each in own),
                *(each.reshape(len(present), -1) for each in products),
                np.ones(len(present)),
            ]
        )
        sums += z.T @ z
    return KernelTests(*_tested(sums, owners, n, len(rows) * panel.free_share), crossed)


def _tested(sums: Floats, owners: Ints, n: int, rows: float) -> tuple[Floats, Floats, Floats]:
    # An on/off tag, for one, has fewer features than the rest: its square is itself.
    past = sums[n:, n:] + DETERMINED * rows * np.eye(len(sums) - n)
    root = whitener(past)
    explained = root @ sums[n:, :n]
    coefs, inverse = root.T @ explained, root.T @ root
    real = 1 - DETERMINED * rows * np.diag(inverse)
    dof = rows - real.sum()
    noise = np.maximum(np.diag(sums)[:n] - (explained**2).sum(axis=0), DETERMINED * rows) / dof
    wald, count = np.zeros((n, n)), np.zeros(n)
    for source in range(n):
        mine = np.flatnonzero((owners == source).any(axis=1))
        wald[:, source] = ((whitener(inverse[np.ix_(mine, mine)]) @ coefs[mine]) ** 2).sum(
            0
        ) / noise
        count[source] = max(round(real[mine].sum()), 1)
    p = fdtrc(count, dof, wald / count)
    np.fill_diagonal(p, np.nan)
    return np.log1p(wald / dof), wald, p


def _quadratic(history: Floats) -> Floats:
    a, b = np.transpose(list(combinations_with_replacement(range(history.shape[1]), 2)))
    return np.hstack([history, history[:, a] * history[:, b]])


def _gaussian(history: Floats) -> Floats:
    """The lags, then the leading eigenfunctions of a Gaussian kernel on them (Nyström's method)."""
    depth = history.shape[1]
    scaled = history / (history.std() * np.sqrt(depth) + DETERMINED)
    marks = scaled[np.linspace(0, len(scaled) - 1, min(_LANDMARKS, len(scaled)), dtype=int)]

    def likeness(points: Floats) -> Floats:
        apart = np.vecdot(points, points)[:, None] + np.vecdot(marks, marks) - 2 * points @ marks.T
        return np.asarray(np.exp(-apart / 2))

    among = likeness(marks)
    centre = np.eye(len(marks)) - 1 / len(marks)
    sizes, shapes = np.linalg.eigh(centre @ among @ centre)
    kept = np.flatnonzero(sizes > DETERMINED * len(marks))[::-1][: _FEATURES_A_LAG * depth]
    weights = shapes[:, kept] / sizes[kept] * np.sqrt(len(marks))
    parts = chunks(len(scaled), len(marks))
    features = np.vstack([(likeness(scaled[it]) - among.mean(0)) @ weights for it in parts])
    return np.hstack([history, features])


def correntropy_var(panel: Panel, terms: Terms, kernel: str) -> Var:
    """The VAR whose lagged covariances are the centred correntropies E κ(x_i[t], x_j[t − lag])."""
    grams = [gram_of(replace(panel, values=it), terms.lags) for it in _maps(panel.values, kernel)]
    total = grams[0]._replace(sums=np.sum([each.sums for each in grams], axis=0))
    return Var.of(regress(total, terms.wanted), terms)


def _maps(values: Floats, kernel: str) -> Iterator[Floats]:
    """The φ with κ(x, y) = Σ φ(x) φ(y). The Gaussian kernel is the mean of cos ω(x − y)."""
    if kernel == "polynomial":
        yield from (np.sqrt(2) * values, values**2)
        return
    nodes, weights = np.polynomial.hermite_e.hermegauss(_NODES)
    for node, weight in zip(nodes[nodes > 0], weights[nodes > 0] * 2 / weights.sum(), strict=True):
        yield from (np.sqrt(weight) * wave(node * values) for wave in (np.cos, np.sin))
