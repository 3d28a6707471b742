"""What `discover` finds of the links, by either kind of equation, and which links are open."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from rootward.data.panel import Panel
from rootward.data.record import Name
from rootward.linear.var import Var
from rootward.links.plant import PlantLinks
from rootward.links.residuals import Checks
from rootward.links.verdict import Columns
from rootward.runtime.arrays import Bools, Floats
from rootward.runtime.errors import DataError
from rootward.runtime.notes import Note
from rootward.structure.dynamics import Dynamics
from rootward.structure.extras import Extra, Series
from rootward.switching.design import Design
from rootward.text.notes import sentence
from rootward.text.phrases import quoted


@dataclass(frozen=True, kw_only=True, eq=False)
class Graph:
    overall: Columns
    by_mode: list[Columns]
    lags: tuple[int, ...]
    vars: list[Var]
    """Each mode's VAR, without the absent links. None is kept beside sparse equations."""
    dynamics: tuple[Dynamics, ...]
    series: Series
    curves: dict[Extra, Floats]
    """The coefficients of each curve and product."""
    plant: PlantLinks | None
    same_row: tuple[Floats, Floats]
    """(target, target): the innovations' partial correlations, and their p-values."""
    checks: Checks
    bound: float
    converged: bool
    notes: tuple[Note, ...]


def allowed_links(
    panel: Panel, exogenous: Iterable[Name], forbid: Iterable[tuple[Name, Name]]
) -> Bools:
    """(target, source): the links that the user has not ruled out."""

    def positions(names: Iterable[Name], option: str) -> list[int]:
        return panel.preparation.positions(panel.record.position(name, option) for name in names)

    allowed = ~np.eye(panel.n_variables, dtype=bool)
    allowed[positions(exogenous, "exogenous")] = False
    for source, target in forbid:
        allowed[np.ix_(positions([target], "forbid"), positions([source], "forbid"))] = False
    if not allowed.any():
        raise DataError("exogenous and forbid rule out every link. Leave some open.")
    if (known := panel.preparation.allowed) is not None and not (allowed & known).any():
        raise DataError("The tag sheet and the loops leave no link to test. Give more tags.")
    return allowed


def upstream(panel: Panel, found: Bools, targets: list[Name]) -> list[Name]:
    """The targets and whatever leads to them; with no targets, every variable."""
    if lost := [name for name in targets if name not in panel.names]:
        reasons = " ".join(sentence(it) for it in panel.notes if {*lost} & {*it.variables})
        raise DataError(f"target {quoted(lost)} cannot be analysed. {reasons} Give another.")
    reached = np.array([name in targets or not targets for name in panel.names])
    while (more := found[reached].any(axis=0) & ~reached).any():
        reached |= more
    return panel.preparation.named(reached)


def without_spikes(design: Design) -> Panel:
    """For the on/off tags, whose model has no view of spikes."""
    panel = design.panel
    if not (design.spikes.any() and panel.preparation.having("on/off").any()):
        return panel
    values = panel.values.copy()
    values[:, : panel.n_targets][design.spikes] = np.nan
    return replace(panel, values=values)
