"""Granger causality from state-space models of one recording or many trials."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from rootward.data.filling import prepared_like
from rootward.data.lags import lag_set
from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.io.intake import Data, Tags
from rootward.linear.chandrasekhar import state_space_strength
from rootward.linear.gram import Gram, gram_of
from rootward.linear.order import FIRST_DEPTH, best_order, choose_lags, deepest
from rootward.linear.regions import region_strength
from rootward.linear.riccati import StateSpace, standardised
from rootward.linear.subspace import identify
from rootward.linear.system import LinearSystem, labelled
from rootward.linear.var import check_terms, fit_links, gap_notes
from rootward.links.discoveries import q_values
from rootward.links.stationary import stationary
from rootward.links.switches import switch_links
from rootward.links.tests import lag_resolved_test, sign_and_delay, verdict
from rootward.published import clustering, trials
from rootward.published.trials import TrialFitter
from rootward.results.finding import provenance
from rootward.results.graph import Result, link_table
from rootward.results.trials import TrialsResult
from rootward.runtime.arrays import Floats
from rootward.runtime.errors import DataError, check_choice, check_count, check_flags, check_share
from rootward.runtime.notes import Note, note
from rootward.runtime.parallel import single_threaded_blas
from rootward.runtime.progress import stage
from rootward.sources.anatomy import Forward, Regions
from rootward.sources.guard import Guard, Mixed, check_mixed, without_ringing
from rootward.sources.nodes import Nodes
from rootward.sources.projection import Space

METHOD = "state_space_granger"
GROUP_SIZE = 20
# A VAR this much longer than AIC's leaves too little out to bias the tests.
TEST_ORDER_FACTOR = 1.5


@single_threaded_blas()
def state_space_granger(
    data: Data,
    *,
    order: str | int = "auto",
    horizon: str | int = "auto",
    selection: str = "calibrated",
    null: str = "anchored",
    group_size: int = GROUP_SIZE,
    forward: Forward | None = None,
    regions: Regions | None = None,
    components: int | None = None,
    mixed: Mixed = "auto",
    remove_evoked: bool = False,
    fdr: float = 0.05,
    tags: Tags = None,
    rate: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> Result:
    """Identify state-space models, and decide which of their Granger values are links.

    Args:
        data: One recording or many trials. Trials from an iterator are never all in memory.
        order: The number of states; "auto" chooses it by AIC.
        horizon: The rows of past and of future that define the state; "auto" is a VAR's AIC order.
        selection: "calibrated" pools the trials and gives p-values. "rbic", "bic" and "silhouette"
            fit each trial, and choose the size of a Gaussian mixture over the means of groups of
            trials. "t-test" tests the mean of the trials against zero.
        null: The mixture's components that mean no link: those near the values that variables
            from different trials give ("anchored"), or the "lowest" alone.
        group_size: The trials in each group.
        forward: A (sensor, source) lead field or an MNE Forward. Links then join the sources, as a
            beamformer estimates them.
        regions: The channels or sources of each region by its name, or MNE labels. Links then join
            the regions.
        components: The most principal components for a region. By default, all its channels, or up
            to three for sources.
        mixed: Guard against volume conduction: a link must also keep its direction when time is
            reversed. "auto" does so for EEG, MEG and sources, and where innovations go together.
        remove_evoked: Subtract the mean across trials from each trial.
        fdr: The expected share of false links among those called significant by p-values.
        tags: A tag sheet, as in `read`.
        rate: Rows a second, if the data do not say.
        seed: For the starts of the mixture.
        n_jobs: Threads; -1 is all. The result does not depend on it.
    """
    check_flags(remove_evoked=remove_evoked)
    check_choice("selection", selection, ("calibrated", *clustering.SELECTIONS, "t-test"))
    check_choice("null", null, clustering.NULL_RULES)
    fdr, group_size = check_share("fdr", fdr), check_count("group_size", group_size)
    seed = check_count("seed", seed, 0)
    _check_applies(selection, null, group_size)
    sizes = _Sizes(
        None if str(order) == "auto" else check_count("order", order),
        None if str(horizon) == "auto" else check_count("horizon", horizon),
    )
    check_mixed(mixed)
    data, space = Space.of(data, forward, regions, components)
    records = trials.batches(data, rate, tags)
    panel, projection = space.prepared(next(records))
    panel = stationary(panel, remove_evoked=remove_evoked)
    projected = map(projection.of, records) if projection else records
    later = (stationary(prepared_like(panel, it), remove_evoked=remove_evoked) for it in projected)
    if seed and selection not in clustering.SELECTIONS:
        panel = replace(panel, notes=(*panel.notes, note("idle seed", selection=selection)))
    nodes = Nodes.of(panel, projection)
    settings = {"selection": selection, "remove_evoked": remove_evoked}
    if selection == "calibrated":
        return _pooled(panel, later, nodes, sizes, mixed, {**settings, "fdr": fdr}, n_jobs)
    if nodes.regions:
        raise DataError(
            f"selection={selection!r} takes one series for each region. Give components=1, or use "
            "selection='calibrated'."
        )
    settings |= {"fdr": fdr} if selection == "t-test" else {"null": null, "seed": seed}
    settings["group_size"] = group_size
    return _trial_by_trial(panel, later, nodes, sizes, mixed, fdr, settings, n_jobs)


def _check_applies(selection: str, null: str, group_size: int) -> None:
    idle = ["null"] if null != "anchored" and selection not in clustering.SELECTIONS else []
    if group_size != GROUP_SIZE and selection == "calibrated":
        idle.append("group_size")
    if idle:
        raise DataError(
            f"selection={selection!r} makes no use of {' or '.join(idle)}, which belongs to the "
            "mixture over groups of trials. Leave it out, or use selection='rbic'."
        )


class _Sizes(NamedTuple):
    """The user's choices; None for automatic."""

    order: int | None
    horizon: int | None

    def horizon_for(self, panel: Panel, automatic: int) -> int:
        """The horizon to use: one that holds `order` states and that the panel can support."""
        least = math.ceil((self.order or 1) / panel.n_variables)
        horizon = math.ceil((self.horizon or 0) / panel.step) or max(automatic, least)
        if horizon < least:
            raise DataError(
                f"order is {self.order}, but this horizon holds {horizon * panel.n_variables} "
                f"states at most. Use a horizon of at least {least * panel.step}."
            )
        check_terms(panel, Terms.of(panel, lag_set(2 * horizon - 1)))
        return horizon


def _pooled(
    panel: Panel,
    later: Iterator[Panel],
    nodes: Nodes,
    sizes: _Sizes,
    mixed: Mixed,
    settings: dict[str, Any],
    n_jobs: int,
) -> Result:
    """One model of all trials, and the lag-resolved test on a long VAR."""
    pilot = choose_lags(panel, "aic", reach=2)
    aic, white, gram = len(pilot.lags), pilot.white, None
    guard: Guard | None = None
    horizon = sizes.horizon_for(panel, aic)
    if more := list(islice(later, 1)):
        # More data will ask for a higher order, and one pass must allow for it.
        depth = max(min(max(3 * aic, FIRST_DEPTH), deepest(panel)), 2 * horizon - 1)
        guard = Guard.of(panel, mixed, math.ceil(TEST_ORDER_FACTOR * aic))
        gram = _summed(guard.watching(chain(more, later)), panel, depth)
        best = best_order(gram)
        aic, white = max(min(best, depth // 2), 1), best == 0
        horizon = sizes.horizon_for(panel, aic)
    longest = deepest(panel) if gram is None else len(gram.sums) // gram.n - 1
    lags = max(min(math.ceil(TEST_ORDER_FACTOR * aic), longest), 1)
    terms = Terms.of(panel, range(1, lags + 1))
    check_terms(panel, terms)
    tests = fit_links(
        panel, terms, gram=gram and gram.up_to(lags), n_jobs=n_jobs, regions=nodes.groups
    )
    guard = guard or Guard.of(panel, mixed, lags, tests)
    model = identify(
        gram or gram_of(panel, range(1, 2 * horizon)), horizon, sizes.order, pooled=True
    )

    plain = standardised(model)
    columns = {
        "strength": region_strength(lambda _: plain, nodes.members)[..., 0]
        if nodes.regions
        else state_space_strength(plain, n_jobs),
        **sign_and_delay(tests, terms.lags),
        "p": lag_resolved_test(tests.scores),
    }
    if not nodes.regions:
        switch_links(panel, terms, automatic=sizes.horizon is None).write(columns)
    p = columns["p"]
    # Benjamini and Yekutieli's factor makes the control hold for tests that are dependent.
    q = np.minimum(q_values(p) * np.sum(1 / np.arange(1, p.size - len(p) + 1)), 1)
    significant, reasons = verdict(q, settings["fdr"], white=white)
    columns, told = guard.judged(
        columns | {"q": q, "significant": significant}, nodes.members, settings["fdr"]
    )
    if not guard.reason:
        columns = without_ringing(columns, panel, tests, nodes.members, settings["fdr"])
    notes = [*pilot.notes, *tests.notes, *reasons, *told, *_first_batch_note(more)]
    return Result(
        method=METHOD,
        links=link_table(nodes.outline, **columns),
        regions=nodes.regions,
        band_evidence=nodes.evidence(tests, terms.lags, guard.blocks),
        lags=lags * panel.step,
        systems=(_system(model, panel),),
        settings={
            **settings,
            "order": len(model.A),
            "horizon": horizon * panel.step,
            "mixed": bool(guard.reason),
        },
        **provenance(nodes.outline, *notes),
    )


def _summed(later: Iterable[Panel], first: Panel, depth: int) -> Gram:
    gram = gram_of(first, range(1, depth + 1))
    with stage("Batches of trials") as advance:
        for panel in later:
            gram = gram.plus(gram_of(panel, range(1, depth + 1)))
            advance()
    return gram


def _trial_by_trial(
    panel: Panel,
    later: Iterator[Panel],
    nodes: Nodes,
    sizes: _Sizes,
    mixed: Mixed,
    fdr: float,
    settings: dict[str, Any],
    n_jobs: int,
) -> TrialsResult:
    """The published scheme: a model of each trial, means over groups, and a decision on those."""
    pilot = trials.typical_order(panel)
    horizon = sizes.horizon_for(panel, len(pilot.lags))
    notes = [*pilot.notes, note("short trials")] if pilot.notes and sizes.horizon is None else []
    fitter = TrialFitter(horizon, sizes.order)
    parts, pooled, guard = [], None, Guard.of(panel, mixed, horizon)
    with stage("Batches of trials") as advance:
        for batch in chain([panel], guard.watching(later)):
            gram = gram_of(batch, range(1, 2 * horizon))
            pooled = gram if pooled is None else pooled.plus(gram)
            parts.append(fitter.strengths(trials.split(batch), n_jobs))
            advance()
    assert pooled is not None
    per_trial = np.concatenate(parts)
    fitted = ~np.isnan(per_trial[:, 0, 0])
    if fitted.sum() < 2:
        raise DataError(
            f"selection={settings['selection']!r} fits trials singly. It needs many trials, each "
            f"of more than {2 * horizon * (panel.n_variables + 1):,} complete rows, and these data "
            f"have {fitted.sum()}. Use the default, selection='calibrated', which pools them."
        )
    if not fitted.all():
        notes.append(note("unfitted trials", trials=np.flatnonzero(~fitted).tolist()))
    per_trial = per_trial[fitted]
    groups = clustering.group_means(per_trial, settings["group_size"])
    strength, pairs = per_trial.mean(axis=0), ~np.eye(panel.n_variables, dtype=bool)

    components = None
    if settings["selection"] == "t-test":
        p = np.where(pairs, clustering.t_test(per_trial), np.nan)
        decision = {"p": p, "q": q_values(p), "significant": q_values(p) <= settings["fdr"]}
        notes.append(note("t-test"))
    else:
        anchored = settings["null"] == "anchored"
        settings["unlinked"] = fitter.unlinked_level(panel, n_jobs) if anchored else None
        candidates = clustering.Candidates.fit(groups[:, pairs], settings["seed"])
        components = candidates.components(settings["selection"], settings["unlinked"])
        probability = clustering.link_probability(components, strength)
        decision = {"probability": probability, "significant": probability > 0.5}

    columns, told = guard.judged({"strength": strength, **decision}, nodes.members, fdr)
    notes += [*told, *gap_notes(panel, range(1, 2 * horizon)), *_first_batch_note(parts[1:])]
    return TrialsResult(
        method=METHOD,
        links=link_table(panel, **columns),
        systems=(_system(identify(pooled, horizon, sizes.order, pooled=True), panel),),
        trial_strength=_by_pair(per_trial, panel, trial=np.flatnonzero(fitted)),
        group_strength=_by_pair(groups, panel, group=np.arange(len(groups))),
        components=components,
        settings={
            **settings,
            "order": sizes.order or "auto",
            "horizon": horizon * panel.step,
            "mixed": bool(guard.reason),
        },
        **provenance(nodes.outline, *notes),
    )


def _first_batch_note(later_batches: list[Any]) -> list[Note]:
    return [note("batches")] if later_batches else []


def _by_pair(values: Floats, panel: Panel, **first_axis: Any) -> Any:
    order = panel.preparation.input_order
    names = panel.preparation.named(order)
    ordered = values[:, order][:, :, order]
    return labelled("strength", ordered, **first_axis, target=names, source=names)


def _system(model: StateSpace, panel: Panel) -> LinearSystem:
    """The model in the user's units and column order."""
    (A, C, K, V), scale = model, panel.preparation.scale
    order = panel.preparation.input_order
    names = panel.preparation.named(order)
    return LinearSystem.from_innovations(
        A,
        (C * scale[:, None])[order],
        (K / scale)[:, order],
        (V * np.outer(scale, scale))[np.ix_(order, order)],
        names=names,
        rate=panel.rate,
    )
