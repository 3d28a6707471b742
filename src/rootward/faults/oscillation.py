"""Every oscillation in a plant, each traced to the loop where it starts."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import shortest_path

from rootward.data.loops import Loop, loops_of
from rootward.data.panel import Panel
from rootward.faults.cycle_source import NONLINEAR, Flow
from rootward.faults.cycles import Cycle, Spectrum
from rootward.faults.habits import gross_spikes
from rootward.runtime.arrays import Bools, Floats, Ints

# Confidence is high if no tag outside the source's loop has this share of the leader's score.
_RIVAL = 0.55
_FASTEST_WAVEFORM = 1 / 6
# An output that spends this share of the rows at its limits is clipped, which makes harmonics too.
_CLIPPED = 0.05
# The shares of a cycle by which an output trails its error, where the integral does the work.
_WINDING = (0.14, 0.3)
LOOKS_LIKE = {"harmonics": "valve", "sine": "tuning", "clipped": "tuning"}
LOOKS_LIKE |= {"winding": "unknown", "unseen": "unknown"}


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
    loop: str | None
    """The name of the source's loop, where it is known."""
    waveform: str

    @classmethod
    def of(cls, panel: Panel, values: Floats, spectrum: Spectrum, cycle: Cycle) -> Self:
        peaked, harmonics = cycle.sharing, spectrum.harmonics(cycle)
        cycle = _with_masked_followers(cycle, values, panel.bounds)
        sharing = cycle.sharing
        flow = Flow.of(values[:, sharing], panel.bounds, cycle.frequency)
        (score, lead), blamed = np.zeros((2, len(sharing))), np.zeros(len(sharing), dtype=bool)
        score[sharing] = flow.scores(harmonics[sharing]) * _reach(panel, sharing) * peaked[sharing]
        lead[sharing] = flow.lead
        blamed[sharing] = flow.loop_of(int(score[sharing].argmax()))
        source = None
        for loop in loops_of(panel.record):
            if score.argmax() in (members := panel.preparation.positions(loop.columns)):
                source, blamed = loop, sharing & np.isin(range(len(sharing)), members)
        return cls(
            cycle=cycle,
            flow=flow,
            harmonics=harmonics,
            lead=lead,
            score=score / score.sum(),
            blamed=blamed,
            loop=source.name if source else None,
            waveform=_waveform(panel, cycle, flow, harmonics[blamed].max(), source),
        )

    @property
    def strength(self) -> float:
        """The shares of variance that it holds, summed over its tags."""
        return float(self.cycle.power[self.cycle.sharing].sum())

    @property
    def order(self) -> Ints:
        return np.lexsort((-self.cycle.power, -self.score))

    @property
    def followers(self) -> Bools:
        return self.cycle.sharing & ~self.blamed

    @property
    def rivals(self) -> Bools:
        return np.asarray(~self.blamed & (self.score > _RIVAL * self.score.max()))

    @property
    def evidence(self) -> dict[str, tuple[float, float]]:
        """Each measure on which the source beats every follower: its own value, and their best."""
        measures = {"lead": (self.lead, 0.0), "harmonics": (self.harmonics, NONLINEAR)}
        found = {}
        for name, (values, least) in measures.items() if self.followers.any() else ():
            own, theirs = values[self.blamed].max(), values[self.followers].max()
            if own > max(theirs + 0.01, least):
                found[name] = float(own), float(theirs)
        return found

    @property
    def confidence(self) -> str:
        unproven = self.followers.any() and not self.evidence
        return "low" if unproven or self.rivals.any() else "high"


def oscillations(panel: Panel, values: Floats, spectrum: Spectrum) -> list[Oscillation]:
    """Strongest first. Of several peaks from one source, the strongest stands for all."""
    traced = (Oscillation.of(panel, values, spectrum, cycle) for cycle in spectrum.cycles())
    kept: list[Oscillation] = []
    for found in sorted(traced, key=lambda it: -it.strength):
        if not any(_is_part(found, other) for other in kept):
            kept.append(found)
    return kept


def _is_part(found: Oscillation, other: Oscillation) -> bool:
    """A faster peak in the same source is the ringing of its cycle. A slower one is another."""
    faster = found.cycle.frequency > 0.8 * other.cycle.frequency
    return faster and bool((found.blamed & other.blamed).any())


def _with_masked_followers(cycle: Cycle, values: Floats, bounds: Ints) -> Cycle:
    """A tag with no peak shares the cycle if it owes more to it than it gives."""
    if not cycle.masked.any():
        return cycle
    among, sharing = cycle.sharing | cycle.masked, cycle.sharing.copy()
    shares, peaked = Flow.of(values[:, among], bounds, cycle.frequency).shares, sharing[among]
    sharing[among] |= shares[:, peaked].max(axis=1) > shares[peaked].max(axis=0)
    return replace(cycle, sharing=sharing)


def _reach(panel: Panel, sharing: Bools) -> Floats:
    """For each of the tags, the share of them that the plant's known links let it reach."""
    if (allowed := panel.preparation.allowed) is None:
        return np.ones(sharing.sum())
    steps = shortest_path(allowed[np.ix_(sharing, sharing)], unweighted=True)
    return np.asarray(np.isfinite(steps).mean(axis=0))


def _waveform(panel: Panel, cycle: Cycle, flow: Flow, harmonics: float, loop: Loop | None) -> str:
    """A key of LOOKS_LIKE.

    A high gain cycles where the controller acts in step with the error. A sticking valve cycles
    where the integral has to wind up, a quarter turn late, and so does too short a reset time.
    """
    ends = (
        panel.preparation.positions(it for it in (loop.op, loop.pv) if it is not None)
        if loop
        else []
    )
    ends = [int(cycle.sharing[:at].sum()) for at in ends if cycle.sharing[at]]
    winds = len(ends) == 2 and _WINDING[0] < flow.phase[*ends] % 0.5 < _WINDING[1]
    if harmonics > (NONLINEAR / 2 if winds else NONLINEAR):
        if loop is None or loop.op is None or winds:
            return "harmonics"
        output = panel.record.values[panel.rows, loop.op]
        at_limits = np.isin(output, [np.nanmin(output), np.nanmax(output)])
        return "clipped" if at_limits.mean() > _CLIPPED else "harmonics"
    return "winding" if winds else "sine" if cycle.frequency <= _FASTEST_WAVEFORM else "unseen"
