"""A plant-wide oscillation, traced to the loop where it starts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from rootward.data.panel import Panel
from rootward.faults.cycle_source import Flow
from rootward.faults.cycles import Cycle, Spectrum
from rootward.faults.habits import gross_spikes
from rootward.runtime.arrays import Bools, Floats, Ints

# Confidence is high if no tag outside the source's loop has this share of the leader's score.
_RIVAL = 0.55


def bridged(panel: Panel) -> tuple[Floats, int]:
    """Straight lines across gaps and spikes, and their count. Flat stretches are kept."""
    hidden = np.isnan(panel.values) | gross_spikes(
        panel.values, panel.preparation.having("reading")
    )
    values = pd.DataFrame(panel.values).mask(hidden).interpolate(limit_direction="both")
    return (values / values.std().clip(lower=1e-12)).to_numpy(), int(hidden.sum())


@dataclass(frozen=True, kw_only=True, eq=False)
class Oscillation:
    """Arrays are by tag."""

    cycle: Cycle
    flow: Flow
    """Among the tags that share the cycle."""
    harmonics: Floats
    lead: Floats
    score: Floats
    blamed: Bools

    @classmethod
    def of(cls, values: Floats, bounds: Ints, spectrum: Spectrum) -> Self | None:
        if (cycle := spectrum.strongest_cycle()) is None:
            return None
        sharing, harmonics = cycle.sharing, spectrum.harmonics(cycle)
        flow = Flow.of(values[:, sharing], bounds, cycle.frequency)
        (score, lead), blamed = np.zeros((2, len(sharing))), np.zeros(len(sharing), dtype=bool)
        score[sharing], lead[sharing] = flow.scores(harmonics[sharing]), flow.lead
        blamed[sharing] = flow.loop_of(int(score[sharing].argmax()))
        return cls(
            cycle=cycle, flow=flow, harmonics=harmonics, lead=lead, score=score, blamed=blamed
        )

    @property
    def order(self) -> Ints:
        return np.lexsort((-self.cycle.power, -self.score))

    @property
    def rivals(self) -> Bools:
        return np.asarray(~self.blamed & (self.score > _RIVAL * self.score.max()))
