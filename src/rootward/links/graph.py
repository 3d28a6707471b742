"""From a switching fit to its graph, for `discover` and for the routes of `diagnose` alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from rootward.data.panel import Panel
from rootward.data.record import Name
from rootward.linear.var import Var
from rootward.links.columns import Columns, link_columns
from rootward.links.sandwich import Moments, moments_of, refit
from rootward.links.shrinkage import weigh_links
from rootward.links.switches import switch_links
from rootward.links.systems import mode_var
from rootward.runtime.arrays import Bools
from rootward.runtime.errors import DataError
from rootward.runtime.notes import Note, note
from rootward.switching.search import DenseFit


@dataclass(frozen=True, eq=False)
class Graph:
    overall: Columns
    by_mode: list[Columns]
    vars: list[Var]
    """Each mode's VAR, with absent links shrunk away."""
    refitted: DenseFit
    moments: Moments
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
    return allowed


def graph_of(fit: DenseFit, fdr: float, *, automatic: bool = True) -> Graph:
    """With `automatic` lags, links may be found beyond those of the fit."""
    design = fit.design
    refitted = refit(fit)
    moments = moments_of(refitted)
    tested = design.terms.links[: design.panel.n_targets]
    switches = switch_links(_without_spikes(fit), design.terms, automatic=automatic)
    links = weigh_links(design.scales, moments, tested, design.n_jobs)
    vars = [mode_var(design, *each) for each in zip(links.coefs, links.noise, strict=True)]
    overall, by_mode = link_columns(
        design, links, switches, vars, fit.probability.mean(axis=0), fdr
    )
    return Graph(
        overall, by_mode, vars, refitted, moments, tuple(_notes(design.panel, moments, overall))
    )


def _without_spikes(fit: DenseFit) -> Panel:
    panel = fit.design.panel
    if not (fit.design.spikes.any() and panel.preparation.having("on/off").any()):
        return panel
    values = panel.values.copy()
    values[:, : panel.n_targets][fit.design.spikes] = np.nan
    return replace(panel, values=values)


def _notes(panel: Panel, moments: Moments, overall: Columns) -> Iterator[Note]:
    if not overall["significant"].any():
        yield note("no links")
    if any(it.levelled for it in moments.drifts):
        yield note("trial levels")
    if (trending := np.any([it.trending for it in moments.drifts], axis=0)).any():
        yield note("trend", panel.preparation.named(trending))
    if np.count_nonzero(wandering := moments.wandering.max(axis=0) > 0.5) > 1:
        yield note("wandering", panel.preparation.named(wandering))
