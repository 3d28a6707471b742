"""From a switching fit to its graph, for `discover` and for the routes of `diagnose` alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from rootward.data.panel import Panel
from rootward.data.record import Name
from rootward.linear.var import Var
from rootward.links.columns import Columns, link_columns
from rootward.links.drift import Timing
from rootward.links.plant import PlantLinks, plant_links
from rootward.links.residuals import Checks, check_residuals
from rootward.links.same_row import same_row_of
from rootward.links.sandwich import Moments, moments_of, refit
from rootward.links.shrinkage import Links, weigh_links
from rootward.links.switches import switch_links
from rootward.links.systems import mode_vars
from rootward.runtime.arrays import Bools
from rootward.runtime.errors import DataError
from rootward.runtime.notes import Note, note
from rootward.runtime.progress import stage
from rootward.structure.extras import Extra, Series
from rootward.structure.innovations import Innovations, sampled
from rootward.structure.selection import select_extras
from rootward.switching.search import DenseFit, misfits
from rootward.text.notes import sentence
from rootward.text.phrases import quoted


@dataclass(frozen=True, eq=False)
class Graph:
    overall: Columns
    by_mode: list[Columns]
    vars: list[Var]
    """Each mode's VAR, with absent links shrunk away."""
    checks: Checks
    moments: Moments
    notes: tuple[Note, ...]
    links: Links
    series: Series
    plant: PlantLinks | None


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


@stage("Testing the links", share=0.45)
def graph_of(fit: DenseFit, fdr: float, *, automatic: bool = True) -> Graph:
    """With `automatic` lags, links may be found beyond those of the fit."""
    design, panel, refitted = fit.design, fit.design.panel, refit(fit)
    terms, size = design.terms, panel.n_targets
    timing, series = Timing.of(refitted), Series.of(design)
    chosen = sampled(len(refitted.design.rows))
    rows = refitted.design.rows[chosen]
    sample = Innovations.of(refitted, chosen, timing.terms(rows), timing.groups(rows))
    plain = ~panel.preparation.having("on/off")[:size]
    extras, errors = select_extras(sample, series, terms, plain, far=automatic)
    together = same_row_of(sample, errors, series, panel, terms)
    moments = moments_of(refitted, timing, series, extras)
    moments = moments.of_misfit() if misfits(fit) else moments
    plant = None if misfits(fit) else plant_links(moments, timing, terms, together)
    directed = together.directed if plant is None else together.directed | plant.same_row
    extras += [
        Extra(target, "line", (source,), 0) for target, source in np.argwhere(directed).tolist()
    ]
    switches = switch_links(_without_spikes(fit), terms, automatic=automatic)
    links = weigh_links(design.scales, moments, terms.links[:size], extras, design.n_jobs)
    vars = mode_vars(design, links)
    plant = plant if plant and plant.is_needed else None
    share = fit.probability.mean(axis=0)
    overall, by_mode = link_columns(design, links, vars, share, fdr, (plant, switches))
    checks = check_residuals(sample, errors, series, moments)
    notes = (*_notes(panel, timing, moments, overall), *(plant.notes(panel) if plant else ()))
    return Graph(overall, by_mode, vars, checks, moments, notes, links, series, plant)


def _without_spikes(fit: DenseFit) -> Panel:
    panel = fit.design.panel
    if not (fit.design.spikes.any() and panel.preparation.having("on/off").any()):
        return panel
    values = panel.values.copy()
    values[:, : panel.n_targets][fit.design.spikes] = np.nan
    return replace(panel, values=values)


def _notes(panel: Panel, timing: Timing, moments: Moments, overall: Columns) -> Iterator[Note]:
    if not overall["significant"].any():
        yield note("no links")
    if timing.levelled:
        yield note("trial levels")
    if (trending := np.any([it.trending for it in timing.drifts], axis=0)).any():
        yield note("trend", panel.preparation.named(trending))
    if np.count_nonzero(wandering := moments.wandering.max(axis=0) > 0.5) > 1:
        yield note("wandering", panel.preparation.named(wandering))
