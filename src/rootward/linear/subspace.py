"""State-space identification by canonical variate analysis, from a Gram matrix alone.

The source is Larimore, "Canonical variate analysis in identification, filtering, and adaptive
control".
"""

import numpy as np

from rootward.linear import riccati
from rootward.linear.gram import Gram
from rootward.linear.regression import LEAST_NOISE, floored, padded, whitener
from rootward.linear.riccati import StateSpace
from rootward.runtime.arrays import Floats

MOST_STATES_PER_VARIABLE = 6


def identify(
    gram: Gram, horizon: int, order: int | None = None, *, pooled: bool = False
) -> StateSpace:
    """A minimum-phase model, from windows of `horizon` future and `horizon` past rows.

    With Γ_pp = L_p L_p', Γ_ff = L_f L_f' and L_f⁻¹ Γ_fp L_p'⁻¹ = U Σ Q', the state is
    z = Q_r' L_p⁻¹ past. Regressing x[t] on z[t] gives C and V, and z[t+1] on z[t] and the residual
    gives A and K. Unless `order` is given, r minimises ln det V + 4 n r / T. That leaves
    out the states that carry a delayed link, so a `pooled` fit, which has rows to spare, keeps also
    every state whose canonical correlation is beyond chance.

    If that model is not minimum phase, the one that keeps the whole past, a VAR, takes its place.
    """
    sums, n, rows = padded(gram.up_to(2 * horizon - 1), LEAST_NOISE), gram.n, gram.rows
    split = horizon * n
    # Newest first: the future ends with x[t], and the past begins with x[t − 1].
    future, past = slice(split), slice(split, None)
    now, next_past = slice(split - n, split), slice(split - n, -n)

    white_past = whitener(sums[past, past])
    canonical = whitener(sums[future, future]) @ sums[future, past] @ white_past.T
    squares, directions = (it[..., ::-1] for it in np.linalg.eigh(canonical.T @ canonical))
    to_state = directions[:, : order or MOST_STATES_PER_VARIABLE * n].T @ white_past
    C = sums[now, past] @ to_state.T
    if order is None:
        shares = whitener(sums[now, now]) @ C
        left = np.diag(np.linalg.cholesky(np.eye(len(to_state)) - shares.T @ shares))
        order = 1 + int(np.argmin(np.cumsum(2 * np.log(left) + 4 * n / rows)))
        order = max(order, _correlated(squares, rows)) if pooled else order
    to_state, C = to_state[:order], C[:, :order]

    residual = sums[now, now] - C @ C.T
    A = to_state @ sums[next_past, past] @ to_state.T
    K = np.linalg.solve(residual, (to_state @ sums[next_past, now] - A @ C.T).T).T
    if riccati.decays(A - K @ C):
        return StateSpace(A, C, K, floored(residual / max(rows - 1 - order, 1)))

    explained = sums[now, past] @ white_past.T
    coefs = (explained @ white_past).reshape(n, horizon, n).swapaxes(0, 1)
    cov = floored((sums[now, now] - explained @ explained.T) / max(rows - 1 - split, 1))
    return riccati.hidden_lags(coefs, cov, np.arange(n))


def _correlated(squares: Floats, rows: float) -> int:
    """Akaike's count among m correlations: the least −T Σ_{i>r} ln(1 − σ_i²) − 2 (m − r)²."""
    lost = -np.log1p(-squares[::-1].clip(max=1 - 1e-12)).cumsum()[::-1] * (rows - len(squares))
    return int(np.argmin(np.append(lost - 2 * np.arange(len(squares), 0, -1) ** 2, 0)))
