"""Where a fault's surprises go: a historical decomposition under the baseline's forecasts."""

import numpy as np

from rootward.faults.equations import FORECAST, Equations
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.compiled import kernel


def response(
    equations: Equations, shocks: Floats, mode: Ints, reach: Floats, led: int | None = None
) -> Floats:
    """(row, tag): how far `shocks` move each tag from rest, though never beyond its `reach`.

    Equations that were learnt one by one need not be stable together. A tag that is `led` has
    none: it is just its shocks.
    """
    source = equations.source[FORECAST].copy()
    if led is not None:
        source[led] = -1
    coefs = np.ascontiguousarray(equations.coefs[-1, :, FORECAST])
    return _run(source, equations.lag[FORECAST], coefs, shocks.copy(), mode, reach)


@kernel
def _run(
    source: Ints, lag: Ints, coefs: Floats, moved: Floats, mode: Ints, reach: Floats
) -> Floats:
    """y_t = Σ_l A_l[mode_t] y_{t − l} + shock_t, written over the shocks.

    Lütkepohl, New Introduction to Multiple Time Series Analysis, chapter 2.
    """
    for t in range(len(moved)):
        for tag in range(len(source)):
            total = moved[t, tag]
            for term in range(source.shape[1]):
                if source[tag, term] < 0:
                    break
                if t >= lag[tag, term]:
                    total += (
                        coefs[mode[t], tag, term] * moved[t - lag[tag, term], source[tag, term]]
                    )
            moved[t, tag] = min(max(total, -reach[tag]), reach[tag])
    return moved
