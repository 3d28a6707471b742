"""Whether a link between estimated sources is more than the noise in its target's other causes."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.special import chdtrc

from rootward.linear.noisy import Coefficients, through_noise
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.progress import stage

# A link is set against so many of its target's other causes, since the cost is their sixth power.
_RIVALS = 3


def p_direct(
    sums: Floats, rows: float, members: Sequence[Ints], links: Bools, strength: Floats
) -> Floats:
    """[target, source]: each link's Wald test in a model with noise, or 0 if it has no rival.

    Rivals are the target's other causes that have an ancestor in common with the source. The model
    holds those, the source and the target, and none of them drives one that lies upstream of it.
    """
    reaches = np.isfinite(shortest_path(links, unweighted=True))

    @cache
    def fitted(nodes: tuple[int, ...]) -> tuple[Coefficients, Ints]:
        own = np.concatenate([members[at] for at in nodes])
        owner = np.repeat(nodes, [len(members[at]) for at in nodes])
        free = (reaches | ~reaches.T)[np.ix_(owner, owner)]
        return through_noise(sums[:, own][:, :, own], rows, free, len(members[nodes[0]])), owner

    kin = reaches @ reaches.T & ~np.eye(len(links), dtype=bool)
    p, contested = np.zeros(links.shape), np.argwhere(links & (links @ kin))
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
