"""A quick look at a record, a few tags at a time: its spikes, gaps and heavy tails."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from rootward.data.panel import Panel
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.switching.cleaning import fits_by_group
from rootward.switching.design import Design
from rootward.switching.search import DenseFit, glance

_HEAVY_TAILS = 6.0
# With more spikes than this, the unrest is theirs, and the full search gets past it.
_FLOOD = 0.05


@dataclass(frozen=True, eq=False)
class Glanced:
    spikes: Bools
    """(row, target)."""
    estimates: list[tuple[Ints, Floats]]
    """For each group: where its unknown cells stand in `spikes`, flattened, and their values."""
    unruly: bool
    """Most groups have heavy tails."""

    @classmethod
    def of(cls, panel: Panel, n_jobs: int) -> Self:
        spikes = np.zeros((len(panel.values), panel.n_targets), dtype=bool)
        variables, estimates, heavy = np.flatnonzero(~mostly_gaps(panel)), [], []
        for group, fit in fits_by_group(panel, variables, partial(glance, n_jobs=1), n_jobs, 0.3):
            part = fit.design
            spikes[:, group[: part.panel.n_targets]] = part.spikes
            estimates.append((part.cell_rows * panel.n_targets + group[part.column], fit.cells))
            heavy.append(fit.tails.dof[0] < _HEAVY_TAILS and not is_flooded(fit))
        return cls(spikes, estimates, bool(2 * sum(heavy) > len(heavy)))

    def cells(self, design: Design) -> Floats:
        """Those of a design with these spikes. A tag that is mostly gaps gets straight lines."""
        cells, places = design.interpolated(), np.flatnonzero(design.unknown)
        for where, values in self.estimates:
            cells[np.searchsorted(places, where)] = values
        return cells


def mostly_gaps(panel: Panel) -> Bools:
    return np.asarray(np.isnan(panel.values[:: len(panel.values) // 5003 + 1]).mean(axis=0) > 0.5)


def is_flooded(fit: DenseFit) -> bool:
    return bool(fit.design.spikes.mean() > _FLOOD)
