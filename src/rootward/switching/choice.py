"""Which account of its modes a record gets: a switching autoregression, or lasting modes alone."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.runtime.arrays import Bools, Floats
from rootward.switching.chain import appearance_order
from rootward.switching.design import Design
from rootward.switching.glance import Glanced, is_flooded, mostly_gaps
from rootward.switching.lasting import lasting_modes
from rootward.switching.scales import Scales
from rootward.switching.search import DenseFit, Sign, fit_modes
from rootward.switching.unrest import own_unrest

# The variances of the log noise level that matter: each tag's own, and the one that they share.
_OWN_UNREST, _SHARED_UNREST = 0.03, 0.25
_WIDE = 12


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
    scales, glanced = cache(partial(Scales.of, panel)), cache(partial(Glanced.of, panel, n_jobs))
    unrest = own_unrest(panel)

    @cache
    def shares() -> Floats:
        return lasting_modes(panel, scales(), modes) if isinstance(modes, int) else modes

    def stays_restless(fit: DenseFit, bar: float = _OWN_UNREST) -> bool:
        """The modes that were found leave each tag's noisy spells unexplained."""
        if unrest <= bar or is_flooded(fit):
            return False
        part, labels = fit.design.panel, fit.probability.argmax(axis=1)
        following = np.searchsorted(fit.design.rows[:-1], np.arange(len(part.values)))
        return own_unrest(part, labels[following]) > bar

    def is_misfit(fit: DenseFit, sign: Sign) -> bool:
        """Heavy tails alone can flicker, and a filter alone has a long memory."""
        if is_flooded(fit):
            return False
        if np.log(fit.volatility).var() > _SHARED_UNREST:
            return True
        if sign == "long memory":
            # Many lags magnify uneven noise, and a tag that is mostly gaps costs their square.
            return stays_restless(fit, _OWN_UNREST / 2) or bool(mostly_gaps(panel).any())
        # Levels that set points account for are no modes.
        unexplained = not panel.preparation.having("set point").any()
        return stays_restless(fit) or (unexplained and shares().shape[1] > fit.n_modes)

    # A wide plant shows at a glance what the search would take long to find.
    if not (unrest > _OWN_UNREST and panel.n_variables >= _WIDE and glanced().unruly):
        fit = fit_modes(
            panel, lags, modes, allowed=allowed, seed=seed, n_jobs=n_jobs, abandon=is_misfit
        )
        if fit and not stays_restless(fit):
            return fit
    terms = Terms.of(panel, lags or (1, 2), allowed)
    design = Design.build(panel, terms, scales(), glanced().spikes, n_jobs)
    probability = shares()[design.rows]
    return Lasting(design, glanced().cells(design), probability[:, appearance_order(probability)])
