"""Which account of its modes a record gets: a switching autoregression, or lasting modes alone."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.switching.chain import appearance_order
from rootward.switching.cleaning import fits_by_group
from rootward.switching.design import Design
from rootward.switching.lasting import lasting_modes
from rootward.switching.scales import Scales
from rootward.switching.search import DenseFit, fit_modes, glance
from rootward.switching.unrest import own_unrest

# The variances of the log noise level that matter: each tag's own, and the one that they share.
_OWN_UNREST, _SHARED_UNREST = 0.03, 0.25
_HEAVY_TAILS = 5.0
# With more spikes than this, the unrest is theirs, and the full search gets past it.
_FLOOD = 0.05


@dataclass(frozen=True, eq=False)
class Lasting:
    """Modes that were found without any links, on a record that no switching model fits."""

    design: Design
    cells: Floats
    probability: Floats
    """(row, mode), over `design.rows`."""

    @property
    def n_modes(self) -> int:
        return int(self.probability.shape[1])


def find_modes(
    panel: Panel,
    lags: tuple[int, ...] | None,
    modes: int | Floats,
    *,
    allowed: Bools,
    seed: int,
    n_jobs: int,
) -> DenseFit | Lasting:
    """`modes` is the most to find, or (row, mode) known shares."""
    scales = cache(partial(Scales.of, panel))

    @cache
    def glances() -> list[tuple[Ints, DenseFit]]:
        every = np.arange(panel.n_variables)
        return list(fits_by_group(panel, every, partial(glance, n_jobs=n_jobs), n_jobs, 0.3))

    @cache
    def shares() -> Floats:
        return lasting_modes(panel, scales(), modes) if isinstance(modes, int) else modes

    def is_misfit(fit: DenseFit) -> bool:
        """Flicker with neither noisy spells nor lasting modes behind it is only heavy tails."""
        more = _has_spells(fit) or shares().shape[1] > fit.n_modes
        return bool(more and fit.design.spikes.mean() < _FLOOD)

    # Most real plants show at a glance what the search would take long to find.
    unruly = [_is_unruly(fit) for _, fit in glances()] if own_unrest(panel) > _OWN_UNREST else []
    if 2 * sum(unruly) <= len(unruly) and (
        fit := fit_modes(
            panel, lags, modes, allowed=allowed, seed=seed, n_jobs=n_jobs, abandon=is_misfit
        )
    ):
        return fit
    spikes, values = np.zeros((len(panel.values), panel.n_targets), dtype=bool), panel.filled.copy()
    for group, found in glances():
        spikes[:, group[: found.design.panel.n_targets]] = found.design.spikes
        values[found.design.cell_rows, group[found.design.column]] = found.cells
    design = Design.build(panel, Terms.of(panel, lags or (1, 2), allowed), scales(), spikes, n_jobs)
    probability = shares()[design.rows]
    return Lasting(
        design, values[design.unknown.nonzero()], probability[:, appearance_order(probability)]
    )


def _has_spells(fit: DenseFit) -> bool:
    return bool(np.log(fit.volatility).var() > _SHARED_UNREST)


def _is_unruly(fit: DenseFit) -> bool:
    heavy = fit.tails.dof[0] < _HEAVY_TAILS
    return bool(heavy and _has_spells(fit) and fit.design.spikes.mean() < _FLOOD)
