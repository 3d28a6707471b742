"""The Riccati equation for one source at a time, whose every increment has rank one."""

from collections.abc import Iterable
from functools import partial

import numpy as np

from rootward.linear.riccati import StateSpace, nats, reduced_filter
from rootward.runtime.arrays import Floats
from rootward.runtime.compiled import kernel
from rootward.runtime.parallel import parallel_map

TOLERANCE = 1e-14
# Doubling is the faster beyond about this many steps, or this many for each state.
LEAST_STEPS, STEPS_PER_STATE = 1000, 12
# Smaller models are solved before threads could start.
THREADED_STATES = 200


def state_space_strength(model: StateSpace, n_jobs: int = -1) -> Floats:
    """Conditional Granger causality [target, source] of a standardised model, in nats."""
    precision = np.asarray(np.linalg.inv(model.V))
    solve, sources = partial(without_source, model, precision), range(len(precision))
    solved: Iterable[tuple[Floats, Floats]] = map(solve, sources)
    if len(model.A) >= THREADED_STATES:
        solved = parallel_map(solve, sources, label="Sources", n_jobs=n_jobs, local=True)
    return nats(np.column_stack([excess for _, excess in solved]))


def without_source(model: StateSpace, precision: Floats, source: int) -> tuple[Floats, Floats]:
    """The reduced filter's gain (state, variable) and each variable's excess error variance."""
    A, C, K = map(np.ascontiguousarray, model[:3])
    gain, excess = K.copy(), np.zeros(len(C))
    limit = max(LEAST_STEPS, STEPS_PER_STATE * len(A))
    if _recursion(A, C, precision.copy(), source, limit, gain, excess):
        return gain, excess
    slow = reduced_filter(model, np.array([source]))
    return slow.gain, np.diag(slow.excess)


@kernel
def _recursion(A: Floats, C: Floats, M: Floats, j: int, limit: int, L: Floats, D: Floats) -> bool:
    """Chandrasekhar's recursion for P = Σ y y', in place. False if `limit` steps are too few.

    On entry M = V⁻¹ (variable, variable), L = K (state, variable) and D = 0. With w = M_jj, start
    from y = L_:j / √w, L −= L_:j M_j: / w, M −= M_:j M_j: / w, and repeat

        u = C y;  D += u∘u;  v = M u;  s = √(1 + u'v);  y ← (A y − L u) / s;  v ← v / s;
        L += y v';  M −= v v'.

    Then D = diag(C P C') and L is the reduced gain. The source is Morf, Sidhu and Kailath, "Some
    new algorithms for recursive estimation in constant, linear, discrete-time systems".
    """
    n, r = C.shape
    y, following, u, v = np.empty(r), np.empty(r), np.empty(n), np.empty(n)
    root, start = np.sqrt(M[j, j]), 0.0
    for i in range(n):
        v[i] = -M[j, i] / root
    for a in range(r):
        y[a] = L[a, j] / root
        start += y[a] * y[a]
    for _ in range(limit):
        for i in range(n):
            total = 0.0
            for a in range(r):
                total += C[i, a] * y[a]
            u[i] = total
            D[i] += total * total
        # Each row of L and M takes the last step's update while it is in cache for this one.
        size = 0.0
        for a in range(r):
            total, weight = 0.0, y[a]
            for b in range(r):
                total += A[a, b] * y[b]
            for i in range(n):
                L[a, i] += weight * v[i]
                total -= L[a, i] * u[i]
            following[a] = total
            size += weight * weight
        # u can vanish for some steps before a delayed link shows, so the test is on y.
        if size <= TOLERANCE * start:
            return True
        pending, square = v.copy(), 1.0
        for i in range(n):
            total, weight = 0.0, pending[i]
            for k in range(n):
                M[i, k] -= weight * pending[k]
                total += M[i, k] * u[k]
            v[i] = total
            square += total * u[i]
        shrink = 1 / np.sqrt(square)
        for i in range(n):
            v[i] *= shrink
        for a in range(r):
            y[a] = following[a] * shrink
    return False
