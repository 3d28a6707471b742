"""Whether links differ between two conditions or groups."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.filling import prepare_for_links
from rootward.data.lags import reported
from rootward.data.panel import Panel
from rootward.data.stretches import trial_bounds
from rootward.data.terms import Terms
from rootward.io.intake import Data, Tags, as_record
from rootward.linear.bands import Bands, band_nodes, named_edges
from rootward.linear.gram import gram_of
from rootward.linear.order import Order, choose_lags
from rootward.linear.regression import regress
from rootward.linear.var import check_terms, gap_notes
from rootward.links.discoveries import q_values
from rootward.links.permutations import relabellings
from rootward.links.stationary import stationary
from rootward.results.comparison import Comparison
from rootward.results.finding import provenance
from rootward.results.graph import link_table, stacked_links
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.errors import DataError, check_count, check_flags, check_share
from rootward.runtime.notes import note
from rootward.runtime.parallel import single_threaded_blas
from rootward.sources.anatomy import Forward, Regions
from rootward.sources.cohort import Cohort, Covariates, by_subject, per_trial
from rootward.sources.contrast import Contrast, Measure, Subjects, across_trials, trials_of
from rootward.sources.guard import (
    Columns,
    Mixed,
    check_mixed,
    guard_note,
    guarded,
    if_direct,
    why_guarded,
)
from rootward.sources.nodes import Nodes
from rootward.sources.projection import Space
from rootward.text.phrases import quoted

MOST_PERMUTED_LINKS = 100_000_000
MOST_UNREAD = 0.8
PILOT_FITS = 3
WHOLE_SPECTRUM = "all"


@single_threaded_blas()
def compare(
    data: Data,
    labels: Iterable[Hashable],
    *,
    subjects: Iterable[Hashable] | None = None,
    covariates: Covariates | None = None,
    bands: Bands | None = None,
    forward: Forward | None = None,
    regions: Regions | None = None,
    components: int | None = None,
    mixed: Mixed = "auto",
    lags: str | int | Iterable[int] | None = None,
    permutations: int = 499,
    remove_evoked: bool = False,
    fdr: float = 0.05,
    tags: Tags = None,
    rate: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> Comparison:
    """Fit VARs to two sets of trials, and test the difference in every link.

    In `links`, `first` and `second` are the Granger causality under the labels in sorted order,
    `difference` is second − first, and `strength` is the greater of the two.

    Args:
        data: The trials of both conditions or groups.
        labels: The condition or group of each trial: two different values.
        subjects: The subject of each trial. Each then gets fits of their own, and the test is of
            the population: paired if subjects have both labels, else between groups.
        covariates: What to allow for in that test, with a row for each subject or each trial.
        bands: (low, high) limits by name. `band_links()` then has a test for each.
        forward, regions, components, mixed: As in `state_space_granger`. `forward` may be a dict
            with one for each subject.
        lags: As in `granger`. The test is valid at any order, so the default is the short one of
            BIC; with subjects or bands, it is the order by AIC of a typical fit.
        permutations: How many relabellings to refit, without subjects.
        remove_evoked: Subtract from each trial the mean of the trials with its label and subject.
        fdr: The expected share of false differences among those called significant.
        tags: A tag sheet, as in `read`.
        rate: Rows a second, if the data do not say.
        seed: For the relabellings.
        n_jobs: Threads; -1 is all. The result does not depend on it.
    """
    check_flags(remove_evoked=remove_evoked)
    fdr, permutations = check_share("fdr", fdr), check_count("permutations", permutations, 19)
    seed = check_count("seed", seed, 0)
    check_mixed(mixed)
    data, space = Space.of(data, forward, regions, components)
    record = as_record(data, rate=rate, tags=tags)
    count = len(trial_bounds(record)) - 1
    codes, kinds = per_trial("labels", labels, count)
    if len(kinds) != 2 or np.bincount(codes).min() < 2:
        raise DataError(
            f"labels has {len(kinds)} different values, the rarest on {np.bincount(codes).min()} "
            "trials. Give two values, each on at least two trials."
        )
    owners, people = per_trial("subjects", [0] * count if subjects is None else subjects, count)
    if covariates is not None and len(people) == 1:
        raise DataError("covariates describe subjects. Give subjects= too, with several.")
    record, projection = by_subject(space, record, people, owners)
    panel = _without_stuck(prepare_for_links(record), codes, kinds)
    panel = stationary(panel, remove_evoked=remove_evoked, conditions=2 * owners + codes)
    nodes = Nodes.of(panel, projection)
    band_names, edges = ([], None) if bands is None else named_edges(bands, panel.rate)

    cohort = _cohort(panel, people, owners, codes) if len(people) > 1 else None
    cells = [(0, 0), (0, 1)] if cohort is None else cohort.cells
    parts = [trials_of(panel, (owners == who) & (codes == code)) for who, code in cells]
    smallest = min(parts, key=lambda part: part.complete.sum())
    if lags is None and (cohort or bands is not None):
        order = _typical_order(parts, np.array(cells)[:, 1], smallest)
    else:
        order = choose_lags(panel, "bic" if lags is None else lags, room=smallest)
    terms = Terms.of(panel, order.lags)
    check_terms(smallest, terms)
    pooled = regress(gram_of(panel, terms.lags), terms.wanted)
    reason = why_guarded(panel, mixed, pooled.cov, pooled.scores)
    omega = None if edges is None else band_nodes(edges, terms.depth)
    measure = Measure(terms, nodes, omega, reason is not None)

    first, second = map(str, kinds)
    notes = [note("comparison", first=first, second=second)]
    settings: dict[str, Any] = {"first": first, "second": second}
    tables: dict[str, pd.DataFrame] = {}
    if cohort is None:
        shuffles = _shuffles(panel, codes, permutations, seed, 1 + len(band_names))
        contrast = across_trials(panel, measure, shuffles, n_jobs)
        settings |= {"permutations": permutations, "seed": seed}
    else:
        values, names = cohort.covariates(covariates)
        fits = Subjects.fit(parts, cohort.cells[:, 1] == 1, cohort.paired, values, measure, n_jobs)
        contrast = fits.contrast()
        tables = _subject_tables(nodes.outline, fits, cohort, kinds, band_names, names, fdr)
        design = "paired" if cohort.paired else "groups"
        settings |= {"design": design, "subjects": len(cohort.subjects), "covariates": names}
        notes += [note(f"{design} test", subjects=len(cohort.subjects)), *cohort.notes]
    decided = [
        _decided(contrast, it, fdr) for it in [slice(1), slice(1, None)][: 1 + bool(band_names)]
    ]
    differing = np.dstack([it["significant"] for it in decided]).max(axis=2)
    direct = measure.p_direct(parts, differing, contrast.columns["strength"][..., 0], fdr)
    if direct.any():
        decided = [if_direct(it, direct, fdr) for it in decided]
    columns = {name: it[..., 0] for name, it in decided[0].items()}
    if edges is not None:
        tables["by_band"] = stacked_links(nodes.outline, {"band": band_names}, decided[1])
        settings["bands"] = dict(zip(band_names, (edges * (panel.rate or 1)).tolist(), strict=True))
    if reason:
        notes.append(replace(guard_note(columns, reason), kind="mixing in a comparison"))
    return Comparison(
        method="compare",
        links=link_table(nodes.outline, **columns),
        lags=reported(order.lags, panel.step),
        regions=nodes.regions,
        by_band=tables.get("by_band"),
        by_subject=tables.get("by_subject"),
        by_covariate=tables.get("by_covariate"),
        settings={**settings, "mixed": bool(reason), "remove_evoked": remove_evoked, "fdr": fdr},
        **provenance(nodes.outline, *notes, *order.notes, *gap_notes(panel, terms.lags)),
    )


def _without_stuck(panel: Panel, codes: Ints, kinds: pd.Index) -> Panel:
    """Gaps where a channel is dead or at its limit, as that weakens its links in one condition."""
    stuck = panel.stale & panel.preparation.having("reading")
    unread = np.add.reduceat(stuck | np.isnan(panel.values), panel.trials[:-1], dtype=int)
    for code, kind in enumerate(kinds):
        rows = np.diff(panel.trials)[codes == code].sum()
        if (lost := unread[codes == code].sum(axis=0) > MOST_UNREAD * rows).any():
            raise DataError(
                f"{quoted(panel.preparation.named(lost))}: flat or missing in nearly all trials of "
                f"{kind}, so there is nothing to compare. Leave it out with columns= in read."
            )
    return replace(panel, values=np.where(stuck, np.nan, panel.values)) if stuck.any() else panel


def _cohort(panel: Panel, people: pd.Index, owners: Ints, codes: Ints) -> Cohort:
    rows = np.zeros((len(people), 2))
    np.add.at(
        rows, (owners, codes), np.add.reduceat(panel.history > 0, panel.trials[:-1], dtype=int)
    )
    return Cohort.of(people, owners, codes, rows * panel.free_share > 3 * panel.n_variables)


def _typical_order(parts: list[Panel], codes: Ints, room: Panel) -> Order:
    """The median order of a few fits, under the label that needs the longer one."""
    medians = []
    for code in (0, 1):
        own = np.flatnonzero(codes == code).tolist()
        pilots = own[:: -(-len(own) // PILOT_FITS)]
        orders = [choose_lags(parts[at], "aic", room=room) for at in pilots]
        medians.append(sorted(orders, key=lambda it: it.lags)[len(orders) // 2])
    return max(medians, key=lambda it: it.lags)


def _shuffles(panel: Panel, codes: Ints, count: int, seed: int, bands: int) -> list[Bools]:
    if count > (most := MOST_PERMUTED_LINKS // (bands * panel.n_variables**2)):
        raise DataError(f"{count:,} permutations would take hours. Use at most {most:,}.")
    usable = np.add.reduceat(panel.complete, panel.trials[:-1], dtype=int) / np.diff(panel.trials)
    return relabellings(codes == 1, usable, count, seed)


def _decided(contrast: Contrast, bands: slice, fdr: float) -> Columns:
    """False discoveries are controlled over these bands together."""
    columns = {name: values[..., bands] for name, values in contrast.columns.items()}
    q = q_values(columns["p"])
    columns |= {"q": q, "significant": q <= fdr}
    if contrast.net is None:
        return columns
    agrees = contrast.net.p_towards(np.sign(contrast.columns["difference"]))
    return guarded(columns, contrast.net.size[..., bands], agrees[..., bands], fdr)


def _subject_tables(
    outline: Panel,
    fits: Subjects,
    cohort: Cohort,
    kinds: pd.Index,
    bands: list[str],
    covariates: list[str],
    fdr: float,
) -> dict[str, pd.DataFrame]:
    def table(keys: dict[str, Any], **columns: Floats | Bools | None) -> pd.DataFrame:
        """From (key, target, source, band) arrays."""
        every = [WHOLE_SPECTRUM, *bands]
        keys = {name: np.repeat(each, len(every)) for name, each in keys.items()}
        keys |= {"band": every * (len(next(iter(keys.values()))) // len(every))} if bands else {}
        flat = {name: np.dstack(list(it)) for name, it in columns.items() if it is not None}
        return stacked_links(outline, keys, flat)

    cells = {"subject": cohort.names[cohort.cells[:, 0]], "label": kinds[cohort.cells[:, 1]]}
    tables = {"by_subject": table(cells, strength=fits.strength, net=fits.net)}
    if covariates:
        columns = range(-len(covariates), 0)
        roots = [fits.effect(np.sqrt(fits.strength), at) for at in columns]
        slope = np.array([fits.effect(fits.strength, at).size for at in columns])
        p = np.where(np.eye(slope.shape[1], dtype=bool)[..., None], np.nan, [it.p for it in roots])
        t, q = np.array([it.t for it in roots]), q_values(p)
        keys = {"covariate": covariates}
        tables["by_covariate"] = table(keys, slope=slope, t=t, p=p, q=q, significant=q <= fdr)
    return tables
