"""The links and models of a fit that moves through the trial."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from rootward.cited import drifting
from rootward.data.panel import Panel
from rootward.linear.reversal import autocovariances
from rootward.linear.var import Tests, check_terms, is_supported
from rootward.linear.windows import Windows
from rootward.links.discoveries import q_values
from rootward.results.graph import link_table
from rootward.runtime.arrays import Floats
from rootward.runtime.errors import DataError
from rootward.runtime.notes import Note, note
from rootward.runtime.parallel import parallel_map
from rootward.sources.fitter import Fitter
from rootward.sources.guard import Columns, direction

WINDOW_BLOCKS, _GUARDS_A_MARGIN = 12, 4


@dataclass(frozen=True, eq=False)
class Course:
    """A fit at each of several places in the trial."""

    windows: Windows
    fit: Callable[[int], tuple[Tests, Columns] | None]
    settings: dict[str, Any]
    margin: int = 0
    """How far beyond its window a fit reaches."""

    def fields(
        self, fitter: Fitter, fdr: float, p_direct: Floats | float, *, guard: bool
    ) -> tuple[dict[str, Any], list[Note]]:
        """Every window's links, with false discoveries controlled over them all, and its VAR.

        Whether a link is direct is judged once, by `p_direct` from all the rows.
        """
        windows, panel = self.windows, self.windows.panel

        # Fits that reach far share nearly all their rows with their neighbours, and so their guard.
        stride = max(self.margin // (_GUARDS_A_MARGIN * windows.step), 1) * windows.step

        @cache
        def flow(run: int) -> tuple[Floats, Floats]:
            middle = min(run * stride + (stride - windows.step) // 2, windows.starts[-1])
            part = panel.select(windows.rows(middle, self.margin))
            blocks = autocovariances(part, fitter.terms.depth, WINDOW_BLOCKS)
            return direction(blocks, fitter.nodes.members)

        def at(start: int) -> tuple[pd.DataFrame, Any] | None:
            if (fitted := self.fit(start)) is None:
                return None
            tests, columns = fitted
            columns["p"] = np.maximum(columns["p"], np.nan_to_num(p_direct))
            if guard:
                net, p = (it[..., 0] for it in flow(start // stride))
                columns |= {"net": net, "p": np.maximum(columns["p"], p)}
            table = link_table(fitter.nodes.outline, **columns)
            where = pd.DataFrame(windows.where(start), index=table.index)
            return pd.concat([where, table], axis=1), tests.var and tests.var.system(panel)

        every = parallel_map(at, windows.starts, label="Windows", n_jobs=fitter.n_jobs, local=True)
        tables, systems = zip(*(each for each in every if each is not None), strict=True)
        table = pd.concat(tables, ignore_index=True)
        table["q"] = q_values(table["p"].to_numpy())
        table["significant"] = table["q"] <= fdr
        fields: dict[str, Any] = {"window_links": table}
        if systems[0] is not None:
            fields["window_coefs"] = np.array([each.coefs for each in systems])
            fields["window_cov"] = np.array([each.cov for each in systems])
        skipped = len(windows.starts) - len(tables)
        notes = [note("unfitted windows", skipped=skipped, windows=len(windows.starts))]
        return fields, notes if skipped else []


def sliding_course(windows: Windows, fitter: Fitter) -> Course:
    panel, alone = windows.panel, replace(fitter, n_jobs=1)
    check_terms(windows.fullest(), fitter.terms, fitter.test)

    def fit(start: int) -> tuple[Tests, Columns] | None:
        part = panel.select(windows.rows(start))
        if not is_supported(part, fitter.terms, fitter.test):
            return None
        return (tests := alone.tests(part)), alone.columns(part, tests)

    sizes = {"window": windows.length * panel.step, "step": windows.step * panel.step}
    return Course(windows, fit, sizes)


def drifting_course(panel: Panel, fitter: Fitter, window: int | None, step: int | None) -> Course:
    longest = int(np.diff(panel.trials).max())
    step = step or max(longest // drifting.BLOCKS, 1) * panel.step
    if 2 * step > longest * panel.step:
        raise DataError(
            f"step is {step:,} rows, and the data have {longest * panel.step:,}. Use fewer."
        )
    blocks = Windows(panel, step, step)
    # An exponential weight with a memory of m has the variance of a window of 4 m.
    span = 4 * blocks.length * panel.step
    rows = [blocks.rows(start) for start in blocks.starts]
    found = drifting.Drift.fit(panel, fitter.terms, rows, window and window / span)

    def fit(start: int) -> tuple[Tests, Columns]:
        tests = fitter.tests_of(panel, found.grams[start // blocks.step])
        return tests, fitter.columns(None, tests)

    sizes = {"window": round(found.memory * span), "step": blocks.step * panel.step}
    margin = max(round(2 * found.memory * blocks.length), 2 * fitter.terms.depth)
    return Course(blocks, fit, {"adaptive": True, **sizes}, margin)
