"""Whether a link is more than what a blurred relay fails to pass on.

A beamformer blurs a relay with noise, and a filter by taking its upper frequencies away.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import chdtrc

from rootward.data.panel import Panel
from rootward.data.passband import whole_to
from rootward.linear.bands import band_nodes
from rootward.linear.noisy import Coefficients, through_noise
from rootward.linear.regression import whitener
from rootward.linear.var import Var
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.progress import stage

# A link is set against so many of its target's other causes, since the cost is their sixth power.
_RIVALS = 3
_CLEAR = 1.3


def _kinship(links: Bools) -> tuple[Bools, Bools]:
    """[a, b]: whether b leads to a or is a; and whether they are two with an ancestor in common."""
    reaches = links | np.eye(len(links), dtype=bool)
    for relay in range(len(links)):
        reaches |= reaches[:, relay, None] & reaches[relay]
    return reaches, reaches @ reaches.T & ~np.eye(len(links), dtype=bool)


def p_in_band(panel: Panel, var: Var, rows: float, members: Sequence[Ints], links: Bools) -> Floats:
    """[target, source]: the test of partial coherence within a filter's band, or 0 without a rival.

    A link needs some, and at each frequency it is the same with the filter as without. Its mean
    square over the band is nearly χ², on the share of 2 p + 1 lags that the band holds.
    """
    assert panel.band
    # The fit smooths the band's edges, so the test keeps clear of them.
    low, high = (
        _CLEAR * panel.band.low * panel.step,
        whole_to(whole_to(panel.band.high)) * panel.step,
    )
    depth = len(var.coefs)
    contested = links @ _kinship(links)[1] & ~np.eye(len(links), dtype=bool)
    if not contested.any() or high <= low:
        return np.zeros(links.shape)
    omega = band_nodes(np.array([[low, high]]), depth)[0]
    waves = np.exp(-1j * np.outer(omega, np.arange(1, depth + 1)))
    white = whitener(var.cov) @ (np.eye(len(var.cov)) - np.tensordot(waves, var.coefs, axes=1))
    # With each node's columns orthonormal, their products are the partial coherencies.
    white = np.dstack([np.linalg.qr(white[..., own])[0] for own in members])
    sizes = np.array(list(map(len, members)))
    starts, squares = sizes.cumsum() - sizes, (np.abs(white.conj().mT @ white) ** 2).mean(axis=0)
    squares = np.add.reduceat(np.add.reduceat(squares, starts), starts, axis=1)
    share = 2 * (high - low)
    count = share * (2 * depth + 1) * np.outer(sizes, sizes)
    return np.where(contested, chdtrc(count, share * rows * squares), 0.0)


def p_through_noise(
    sums: Floats,
    rows: float,
    members: Sequence[Ints],
    links: Bools,
    strength: Floats,
    asked: Bools | bool = True,
) -> Floats:
    """[target, source]: each link's Wald test in a model with noise, or 0 if it has no rival.

    Rivals are the target's other causes that have an ancestor in common with the source. The model
    holds those, the source and the target, and none of them drives one that lies upstream of it.
    """
    reaches, kin = _kinship(links)

    @cache
    def fitted(nodes: tuple[int, ...]) -> tuple[Coefficients, Ints]:
        own = np.concatenate([members[at] for at in nodes])
        owner = np.repeat(nodes, [len(members[at]) for at in nodes])
        free = (reaches | ~reaches.T)[np.ix_(owner, owner)]
        return through_noise(sums[:, own][:, :, own], rows, free, len(members[nodes[0]])), owner

    p, contested = np.zeros(links.shape), np.argwhere(links & asked & (links @ kin))
    with stage("Links beside a relay", len(contested)) as advance:
        for target, source in contested.tolist():
            ranked = np.argsort(-strength[target])
            rivals = ranked[(links[target] & kin[source])[ranked]][:_RIVALS].tolist()
            (values, cov), owner = fitted((target, *sorted([source, *rivals])))
            tested = np.broadcast_to(owner == source, values.shape)
            wald = values[tested] @ np.linalg.solve(cov[tested][:, tested], values[tested])
            p[target, source] = chdtrc(tested.sum(), wald)
            advance()
    return p
