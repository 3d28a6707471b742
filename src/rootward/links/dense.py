"""From a switching fit to its graph."""

from collections.abc import Iterator

import numpy as np

from rootward.data.panel import Panel
from rootward.links.columns import link_columns
from rootward.links.dense_equations import dense_equations
from rootward.links.drift import Timing
from rootward.links.dynamics import dynamics_of
from rootward.links.graph import Graph, without_spikes
from rootward.links.plant import plant_links
from rootward.links.residuals import check_residuals, partial_correlations, squares_of
from rootward.links.same_row import same_row_of
from rootward.links.sandwich import Moments, moments_of, refit
from rootward.links.shrinkage import weigh_links
from rootward.links.switches import switch_links
from rootward.links.systems import mode_vars
from rootward.runtime.notes import Note, note
from rootward.runtime.progress import stage
from rootward.structure.extras import Extra, Series
from rootward.structure.innovations import Innovations, sampled
from rootward.structure.selection import select_extras
from rootward.switching.notes import fit_notes
from rootward.switching.search import TOLERANCE, DenseFit


@stage("Testing the links", share=0.45)
def dense_graph(fit: DenseFit, fdr: float, *, automatic: bool = True) -> Graph:
    """With `automatic` lags, links may be found beyond those of the fit."""
    design, panel, refitted = fit.design, fit.design.panel, refit(fit)
    terms, size = design.terms, panel.n_targets
    timing, series = Timing.of(refitted), Series.of(design)
    chosen = sampled(len(refitted.design.rows))
    rows = refitted.design.rows[chosen]
    sample = Innovations.of(refitted, chosen, timing.terms(rows), timing.groups(rows))
    plain = ~panel.preparation.having("on/off")[:size]
    extras, errors = select_extras(sample, series, terms, plain, far=automatic)
    # Weights that answer a row's own errors would tie them together.
    together = same_row_of(panel, terms, series, sample.rows, errors / sample.tail[:, None])
    moments = moments_of(refitted, timing, series, extras)
    plant = plant_links(moments, timing, terms, together)
    directed = together.directed if plant is None else together.directed | plant.same_row
    extras += [
        Extra(target, "line", (source,), 0) for target, source in np.argwhere(directed).tolist()
    ]
    switches = switch_links(without_spikes(design), terms, automatic=automatic)
    links = weigh_links(design.scales, moments, terms.links[:size], extras, design.n_jobs)
    vars = mode_vars(design, links)
    plant = plant if plant and plant.is_needed else None
    share = fit.probability.mean(axis=0)
    overall, by_mode = link_columns(design, links, vars, share, fdr, (plant, switches))
    found, converged = overall["significant"], fit.settled(TOLERANCE)
    totals, left = (it.diagonal(0, 1, 2)[:, :size] for it in (moments.joint, moments.noise))
    explained = 1 - moments.counts @ left / (totals.sum(axis=0) + 1e-300)
    bent, order = sample.beyond(squares_of(series, sample.rows)), np.argsort(sample.rows)
    shared = moments.counts[:, None, None] * moments.fresh[:, :, None] * moments.fresh[:, None, :]
    dof = shared - moments.lagged.size - size - 2
    return Graph(
        overall=overall,
        by_mode=by_mode,
        lags=design.lags,
        vars=vars,
        dynamics=dynamics_of(design, dense_equations(design, moments, links, found), found, plant),
        series=series.thinned(),
        curves={it: share @ each.coefs for it, each in links.extras.items() if it.shape != "line"},
        plant=plant,
        same_row=partial_correlations(moments.noise, moments.counts, dof, moments.slope),
        checks=check_residuals(errors[order], bent[order], explained),
        bound=fit.bound,
        converged=converged,
        notes=(
            *fit_notes(fit, converged),
            *_notes(panel, timing, moments),
            *(plant.notes(panel) if plant else ()),
        ),
    )


def _notes(panel: Panel, timing: Timing, moments: Moments) -> Iterator[Note]:
    if timing.levelled:
        yield note("trial levels")
    if (trending := np.any([it.trending for it in timing.drifts], axis=0)).any():
        yield note("trend", panel.preparation.named(trending))
    if np.count_nonzero(wandering := moments.wandering.max(axis=0) > 0.5) > 1:
        yield note("wandering", panel.preparation.named(wandering))
