"""Measures in frequency, on standardised models. `omega` is in radians a sample."""

import numpy as np

from rootward.linear.riccati import ReducedFilter, StateSpace
from rootward.runtime.arrays import Complexes, Floats, Ints

# An impulse response that outlasts 4 ** this many steps is dearer than a solve at each frequency.
LONGEST_RESPONSE = 6
DIED_OUT = 1e-13


def resolvent(left: Floats, loop: Floats, right: Floats, omega: Floats) -> Complexes:
    """left (e^{iω} I − loop)⁻¹ right: (frequency, row, column)."""
    identity = np.eye(len(loop))
    return np.array(
        [left @ np.linalg.solve(z * identity - loop, right) for z in np.exp(1j * omega)]
    )


def resolvent_diagonal(left: Floats, loop: Floats, right: Floats, omega: Floats) -> Complexes:
    """The diagonal of `resolvent`, (row, frequency), as the transform of its impulse response.

    Step a m + b of the response is (left loop^(a m)) (loop^b right), so m² steps take 2m products.
    """
    powers = [loop]
    while np.linalg.norm(powers[-1]) > DIED_OUT:
        if len(powers) > 2 * LONGEST_RESPONSE:
            return np.diagonal(resolvent(left, loop, right, omega), axis1=1, axis2=2).T
        powers.append(powers[-1] @ powers[-1])
    half = len(powers) // 2
    short, long = right.T[None], left[None]
    for power in powers[:half]:
        short = np.concatenate([short, short @ power.T])
    for power in powers[half:-1]:
        long = np.concatenate([long, long @ power])
    response = (long.swapaxes(0, 1) @ short.transpose(1, 2, 0)).reshape(len(left), -1)
    near = np.exp(-1j * np.outer(np.arange(1, len(short) + 1), omega))
    far = np.exp(-1j * np.outer(np.arange(len(long)) * len(short), omega))
    phases = (far[:, None] * near).reshape(-1, len(omega))
    return (response @ phases.view(np.float64)).view(np.complex128)


def source_spectrum(model: StateSpace, gain: Floats, excess: Floats, omega: Floats) -> Floats:
    """Geweke's conditional causality from one source to each variable: (target, frequency).

    f = F − 2 ln |q|,  q = 1 + c_i (e^{iω} I − A + K^R C)⁻¹ (K − K^R) V_:i, where V_ii = 1.
    """
    A, C, K, V = model
    q = 1 + resolvent_diagonal(C, A - gain @ C, (K - gain) @ V, omega)
    with np.errstate(divide="ignore"):  # q can vanish in the source's own row, which is not used
        spectrum: Floats = np.maximum(np.log1p(excess)[:, None] - 2 * np.log(np.abs(q)), 0)
    return spectrum


def group_strength(model: StateSpace, reduced: ReducedFilter, targets: Ints) -> Floats:
    """F = ln det(V_XX + C_X P C_X') − ln det V_XX, for each X in `targets` (group, member)."""
    block = targets[:, :, None], targets[:, None]
    ratio = np.eye(targets.shape[1]) + np.linalg.solve(model.V[block], reduced.excess[block])
    return np.asarray(np.maximum(np.linalg.slogdet(ratio)[1], 0))


def group_spectrum(
    model: StateSpace, reduced: ReducedFilter, targets: Ints, omega: Floats
) -> Floats:
    """f = F − 2 ln |det q|,  q = I + C_X (e^{iω} I − A + K^R C)⁻¹ (K − K^R) V_:X V_XX⁻¹."""
    (A, C, K, V), (count, size) = model, targets.shape
    drive = np.linalg.solve(
        V[targets[:, :, None], targets[:, None]], (V @ (K - reduced.gain).T)[targets]
    )
    left, right = C[targets].repeat(size, axis=1), np.tile(drive, (1, size, 1))
    cells = resolvent_diagonal(
        np.vstack(list(left)), A - reduced.gain @ C, np.vstack(list(right)).T, omega
    )
    q = np.eye(size) + np.moveaxis(cells.reshape(count, size, size, -1), -1, 1)
    own = np.log(np.abs(q[..., 0, 0])) if size == 1 else np.linalg.slogdet(q)[1]
    return np.asarray(np.maximum(group_strength(model, reduced, targets)[:, None] - 2 * own, 0))


def var_whitener(coefs: Floats, omega: Floats) -> Complexes:
    """H⁻¹ = I − Σ_l coefs_l e^{−iωl}: (frequency, target, source)."""
    phases = np.exp(-1j * np.outer(omega, np.arange(1, len(coefs) + 1)))
    return np.asarray(np.eye(coefs.shape[1]) - np.tensordot(phases, coefs, axes=1), dtype=complex)


def state_space_whitener(model: StateSpace, omega: Floats) -> Complexes:
    """H⁻¹ = I − C (e^{iω} I − A + K C)⁻¹ K: (frequency, target, source)."""
    A, C, K, V = model
    return np.eye(len(V)) - resolvent(C, A - K @ C, K, omega)


def normalised(response: Complexes, axis: int) -> Floats:
    """Magnitudes whose squares sum to one along `axis`."""
    shares: Floats = np.abs(response) / np.linalg.norm(response, axis=axis, keepdims=True)
    return shares


def coherence(transfer: Complexes, cov: Floats) -> Floats:
    """|S_ij| / √(S_ii S_jj), for the spectrum S = H V H*."""
    spectrum = np.abs(transfer @ cov @ transfer.conj().mT)
    amplitude = np.sqrt(np.diagonal(spectrum, axis1=1, axis2=2))
    ratio: Floats = spectrum / (amplitude[:, :, None] * amplitude[:, None, :])
    return ratio
