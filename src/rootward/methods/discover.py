"""The default method: one causal graph across operating modes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd

from rootward.data.filling import prepare_for_links
from rootward.data.labels import known_modes
from rootward.data.lags import lag_set, on_grid, reported
from rootward.data.options import name_list, pair_list
from rootward.data.panel import Panel
from rootward.data.periodic import with_plateaus
from rootward.data.record import Name
from rootward.io.intake import Data, Tags, as_record
from rootward.links.dense import dense_graph
from rootward.links.graph import allowed_links, upstream
from rootward.links.narrowing import narrowed
from rootward.links.residuals import residual_notes
from rootward.results.finding import provenance
from rootward.results.graph import link_table
from rootward.results.mode_tables import (
    instantaneous_table,
    mode_fields,
    mode_link_table,
    residual_table,
)
from rootward.results.structure_tables import hidden_table, response_table, sensor_noise
from rootward.results.switching import SwitchingResult
from rootward.runtime.arrays import Floats
from rootward.runtime.errors import check_count, check_share
from rootward.runtime.notes import Note, note
from rootward.runtime.parallel import single_threaded_blas
from rootward.runtime.progress import stage
from rootward.sources.any_fit import with_guard
from rootward.sources.guard import Mixed, check_mixed
from rootward.sparse.graph import sparse_graph
from rootward.structure.upstream import among
from rootward.switching.chain import appearance_order
from rootward.switching.choice import Lasting, find_modes
from rootward.switching.limits import check_size, check_work
from rootward.switching.search import MOST_MODES


@single_threaded_blas()
@stage("Preparing the record", share=1)
def discover(
    data: Data,
    *,
    lags: Literal["auto"] | int | Iterable[int] = "auto",
    modes: Literal["auto"] | int | Iterable[Any] = "auto",
    fdr: float = 0.05,
    target: Name | Iterable[Name] | None = None,
    exogenous: Name | Iterable[Name] | None = None,
    forbid: Iterable[tuple[Name, Name]] | None = None,
    exclude_rows: Iterable[tuple[Any, Any]] | None = None,
    mixed: Mixed = "auto",
    tags: Tags = None,
    rate: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> SwitchingResult:
    """Find the operating modes of a record, and which variables drive which across them.

    Args:
        data: A path, Record, frame, array, MNE object, or several of them as trials.
        lags: An order, or a set such as [1, 2, 60] for a long dead time.
        modes: The most modes to look for, or a known label for every row.
        fdr: The share of false links that may be expected among the significant ones.
        target: Give only what lies upstream of these variables, however wide the record.
        exogenous: Variables that nothing in the record drives.
        forbid: (source, target) links that are known not to exist.
        exclude_rows: (start, stop) spans to leave out, as row numbers (stop excluded) or times.
        mixed: Guard against volume conduction. "auto" does so for EEG, MEG and their like.
        tags: A tag sheet, as in `read`.
        rate: Rows a second, where the data has no times.
        seed: For the random steps in choosing the modes and lags.
        n_jobs: Workers; -1 uses every core. The result does not depend on it.
    """
    fdr, seed = check_share("fdr", fdr), check_count("seed", seed, 0)
    check_mixed(mixed)
    given_lags = None if isinstance(lags, str) and lags == "auto" else lag_set(lags)
    exogenous, forbid = name_list("exogenous", exogenous), pair_list("forbid", forbid)
    exclude_rows = pair_list("exclude_rows", exclude_rows)
    whole = as_record(data, rate=rate, tags=tags)
    targets = [whole.names[whole.position(it, "target")] for it in name_list("target", target)]
    record = narrowed(whole, map(whole.names.index, targets)) if targets else whole
    check_work(record, given_lags)
    running = isinstance(modes, str | Integral)
    panel = with_plateaus(prepare_for_links(record, exclude_rows, logs=True, running=running))
    used_lags = given_lags and on_grid(given_lags, panel.step)
    allowed = allowed_links(panel, *among(record, whole, exogenous, forbid))
    wanted: int | Floats
    asked: str | int
    if isinstance(modes, Iterable) and not isinstance(modes, str):
        (wanted, labels), asked = known_modes(panel, modes), "given"
    else:
        wanted = MOST_MODES if modes == "auto" else check_count("modes", modes)
        labels, asked = None, "auto" if modes == "auto" else wanted
    if isinstance(wanted, int) and panel.preparation.having("on/off")[: panel.n_targets].all():
        # Each state of a switch would pass for a mode.
        wanted = 1
    check_size(panel, used_lags or (1,))

    fit = find_modes(panel, used_lags, wanted, allowed=allowed, seed=seed, n_jobs=n_jobs)
    if isinstance(fit, Lasting):
        graph = sparse_graph(fit, fdr, automatic=given_lags is None)
    else:
        graph = dense_graph(fit, fdr, automatic=given_lags is None)
    stays = fit.design.rows, fit.probability
    overall, by_mode, told = with_guard(panel, mixed, fdr, graph.overall, graph.by_mode, stays)
    graph = replace(graph, overall=overall, by_mode=by_mode, notes=(*graph.notes, *told))
    described = mode_fields(fit.design, fit.cells, fit.probability)
    if labels is not None:
        order = appearance_order(np.asarray(wanted)[fit.design.rows])
        described["mode_summary"].insert(0, "label", labels[order])
    kept = upstream(panel, graph.overall["significant"], targets)
    notes = [
        *[note("narrowed", targets, searched=len(whole.names), kept=len(record.names))]
        * (record is not whole),
        *graph.notes,
        *_size_notes(asked, fit.n_modes),
        *[note("no links")] * (not graph.overall["significant"].any()),
        *residual_notes(panel, graph.checks),
    ]
    return SwitchingResult(
        method="switching",
        links=_into(link_table(panel, **graph.overall), kept, panel),
        mode_links=_into(mode_link_table(panel, graph.by_mode), kept, panel),
        lags=reported(graph.lags, panel.step),
        systems=tuple(var.system(panel) for var in graph.vars),
        converged=graph.converged,
        bound=graph.bound,
        outliers=panel.marked(fit.design.spikes),
        instantaneous=instantaneous_table(panel, *graph.same_row, fdr),
        residual_checks=residual_table(panel, graph.checks),
        hidden=hidden_table(panel, graph.plant),
        sensor_noise=sensor_noise(panel, graph.plant),
        responses=response_table(panel, graph),
        dynamics=graph.dynamics,
        settings={
            "lags": "auto" if given_lags is None else list(given_lags),
            "modes": asked,
            "fdr": fdr,
            "target": [str(name) for name in targets],
            "exogenous": [str(name) for name in exogenous],
            "forbid": [[str(name) for name in pair] for pair in forbid],
            "exclude_rows": [[str(end) for end in span] for span in exclude_rows],
            "seed": seed,
        },
        **described,
        **provenance(panel, *notes),
    )


def _into(links: pd.DataFrame, targets: list[Name], panel: Panel) -> pd.DataFrame:
    if len(targets) == panel.n_variables:
        return links
    return links[links["target"].isin(targets)].reset_index(drop=True)


def _size_notes(asked: str | int, found: int) -> Iterator[Note]:
    if isinstance(asked, int) and found < asked:
        yield note("fewer modes", allowed=asked, found=found)
    elif asked == "auto" and found == MOST_MODES:
        yield note("most modes", found=found)
