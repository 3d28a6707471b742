"""Granger causality from the Riccati equation of the Kalman filter that does not see the source.

The source is Barnett and Seth, "Granger causality for state-space models". Matrices are
[target, source], and a VAR is its coefficients (lag, target, source) and residual covariance.
"""

from typing import NamedTuple

import numpy as np

from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.errors import DataError

MOST_DOUBLINGS = 50
TOLERANCE = 1e-14
# An increment this small is rounding: the source leaves no trace on the other variables.
NO_TRACE = 1e-22
BATCH_CELLS = 1 << 19


class StateSpace(NamedTuple):
    """z[t+1] = A z[t] + K e[t], x[t] = C z[t] + e[t], cov e = V."""

    A: Floats
    C: Floats
    K: Floats
    V: Floats


class ReducedFilter(NamedTuple):
    """The best predictor that does not see some sources."""

    gain: Floats
    """(state, variable), zero in the sources' columns."""
    excess: Floats
    """(variable, variable): C P C', by which its error covariance exceeds V."""


def unit_noise(cov: Floats) -> tuple[Floats, Floats]:
    """The innovations' standard deviations and correlation."""
    scale = np.sqrt(np.diag(cov))
    return scale, cov / np.outer(scale, scale)


def standardised_var(coefs: Floats, cov: Floats) -> tuple[Floats, Floats]:
    """The same VAR in the units that give every innovation a variance of one."""
    scale, correlation = unit_noise(cov)
    return coefs * (scale / scale[:, None]), correlation


def standardised(model: StateSpace) -> StateSpace:
    """The same model with unit innovations and equally visible states, so tolerances are fair."""
    scale, correlation = unit_noise(model.V)
    C, K = model.C / scale[:, None], model.K * scale
    power, seen = model.A - K @ C, C.T @ C
    for _ in range(len(power).bit_length()):
        seen += power.T @ seen @ power
        power = power @ power
    size = np.sqrt(np.where(np.diag(seen) > 0, np.diag(seen), 1.0))
    return StateSpace(model.A * (size[:, None] / size), C / size, K * size[:, None], correlation)


def decays(matrix: Floats) -> bool:
    """Whether the spectral radius is below one. Squaring settles it sooner than eigenvalues do."""
    for _ in range(32):
        size = np.linalg.norm(matrix)
        if not 0.5 <= size < 1e70:
            return bool(size < 0.5)
        matrix = matrix @ matrix
    return False


def hidden_lags(coefs: Floats, cov: Floats, sources: Ints) -> StateSpace:
    """The part of a VAR that is unknown without `sources` (..., member): their own lags.

    With every variable as a source, this is the companion form.
    """
    order, n, _ = coefs.shape
    *batch, members = sources.shape
    C = np.moveaxis(coefs[:, :, sources], (0, 1), (-2, -3)).reshape(*batch, n, order * members)
    K = np.zeros((*batch, order * members, n))
    K[..., :members, :] = np.eye(n)[sources]
    return StateSpace(np.eye(order * members, k=-members) + K @ C, C, K, cov)


def error_covariance(model: StateSpace, sources: Ints) -> Floats:
    """P, the state's error covariance without `sources` (..., member), by doubling.

    P = E P (I + G P)⁻¹ E' + Q. With W = V⁻¹, Y the sources and S the rows of C that are still seen:
    g = (W S)_Y,  E = A − K S + K_Y W_YY⁻¹ g,  G = S' W S − g' W_YY⁻¹ g,  Q = K_Y W_YY⁻¹ K_Y'.
    Each pass doubles the number of filter steps. A, C and K may have the batch axes of `sources`.
    """
    A, C, K, V = model
    W, pick = np.linalg.inv(V), np.eye(len(V))[sources]
    seen = C * (1 - pick.sum(axis=-2))[..., None]
    weighted, entry, left = W @ seen, K @ pick.mT, np.linalg.inv(pick @ W @ pick.mT)
    g = pick @ weighted
    E = A - K @ seen + entry @ left @ g
    G = visible = seen.mT @ weighted - g.mT @ left @ g
    P = entry @ left @ entry.mT
    states = A.shape[-1]
    settled = np.zeros(sources.shape[:-1], dtype=bool)
    for doubling in range(MOST_DOUBLINGS):
        Z = np.linalg.inv(np.eye(states) + P @ G)
        EZ = E @ Z
        step = EZ @ P @ E.mT
        P = P + step
        # Only what the other variables see must settle: a drifting source's level never does.
        change, total = (np.abs((visible * each).sum(axis=(-2, -1))) for each in (step, P))
        settled |= (change <= TOLERANCE * total + NO_TRACE) & (1 << doubling >= states)
        if settled.all():
            return np.asarray(P)
        G, E = G + E.mT @ G @ Z @ E, np.where(settled[..., None, None], 0.0, EZ @ E)
    raise DataError(
        "The Riccati equation does not converge: the model is all but deterministic. "
        "If the data are smooth or oversampled, read them with resample=."
    )


def reduced_filter(model: StateSpace, sources: Ints) -> ReducedFilter:
    """K^R = (A P C_R' + K V_:R) (V_RR + C_R P C_R')⁻¹, for R the variables that are left."""
    A, C, K, V = model
    PC = error_covariance(model, sources) @ C.T
    excess, gain = C @ PC, np.zeros(K.shape)
    rest = np.delete(np.arange(len(V)), sources)
    gain[:, rest] = np.linalg.solve((V + excess)[np.ix_(rest, rest)], (A @ PC + K @ V).T[rest]).T
    return ReducedFilter(gain, excess)


def nats(excess: Floats) -> Floats:
    """F from each [target, source] excess variance, in units of the target's innovation."""
    strength: Floats = np.log1p(np.maximum(excess, 0))
    np.fill_diagonal(strength, 0)
    return strength


def var_granger(coefs: Floats, cov: Floats) -> Floats:
    """A VAR's conditional Granger causality [target, source], in nats; zero on the diagonal.

    `coefs` is (lag, target, source), in any units, and need not be stable.
    """
    coefs, cov = standardised_var(coefs, cov)
    order, n, _ = coefs.shape
    excess = np.empty((n, n))
    batches = min(n, 1 + n * order * (order + n) // BATCH_CELLS)
    for sources in np.array_split(np.arange(n)[:, None], batches):
        model = hidden_lags(coefs, cov, sources)
        P = error_covariance(model, sources)
        excess[:, sources[:, 0]] = ((model.C @ P) * model.C).sum(axis=-1).T
    return nats(excess)
