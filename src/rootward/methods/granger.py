"""Granger causality from one vector autoregression."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.filling import prepare_for_links
from rootward.data.lags import reported
from rootward.data.panel import Panel
from rootward.data.stretches import places
from rootward.data.terms import Terms
from rootward.io.intake import Data, as_record
from rootward.linear.order import choose_lags
from rootward.linear.var import Test, Tests, check_terms, fit_links, is_supported
from rootward.links.discoveries import q_values
from rootward.links.stationary import stationary
from rootward.links.switches import switch_links
from rootward.links.tests import f_test, sign_and_delay, verdict
from rootward.results.finding import provenance
from rootward.results.graph import Result, link_table
from rootward.results.windowed import WindowedResult
from rootward.runtime.arrays import Ints
from rootward.runtime.errors import DataError, check_count, check_share
from rootward.runtime.notes import Note, note
from rootward.runtime.parallel import parallel_map, single_threaded_blas

MOST_WINDOW_LINKS = 20_000_000


@single_threaded_blas()
def granger(
    data: Data,
    *,
    lags: str | int | Iterable[int] = "auto",
    conditional: bool = True,
    partial: bool = False,
    window: int | None = None,
    step: int | None = None,
    remove_evoked: bool = False,
    drift: bool = True,
    fdr: float = 0.05,
    rate: float | None = None,
    n_jobs: int = -1,
) -> Result:
    """Test every ordered pair of variables by an F-test on one VAR, pooled over trials.

    Args:
        data: A path, Record, frame, array or MNE object, or several of them as trials.
        lags: An order, a set of lags, or "aic" or "bic" to choose the order. "auto" is AIC's order,
            less any lags that gain no more than chance would.
        conditional: Allow for the past of all other variables. False tests each pair on its own.
        partial: Allow also for their present, which carries the mark of hidden common causes.
        window: Fit also in sliding windows of this many rows, each pooled across the trials.
        step: The rows from one window to the next; by default a quarter of the window.
        remove_evoked: Subtract the mean across trials from each trial.
        drift: Keep the tests honest where variables trend, wander, or differ in level by trial.
        fdr: The expected share of false links among those called significant.
        rate: Rows a second, if the data do not say.
        n_jobs: Threads; -1 is all. The result does not depend on it.
    """
    fdr = check_share("fdr", fdr)
    if partial and not conditional:
        raise DataError("partial=True conditions on the other variables. Leave conditional=True.")
    if step is not None and window is None:
        raise DataError("step is the distance between sliding windows. Give window= too.")
    panel = prepare_for_links(as_record(data, rate=rate))
    panel = stationary(panel, remove_evoked=remove_evoked, remove_drift=drift)
    test: Test = "partial" if partial else "conditional" if conditional else "pairwise"
    windows = None if window is None else _Windows(panel, window, step)
    order = choose_lags(panel, lags, test, room=windows.fullest() if windows else None)
    terms = Terms.of(panel, order.lags)
    check_terms(panel, terms, test)
    tests = fit_links(panel, terms, test, n_jobs=n_jobs)
    columns = _columns(panel, tests, terms, test, automatic=isinstance(lags, str))
    columns["q"] = q_values(columns["p"])
    columns["significant"], reasons = verdict(columns["q"], fdr, white=order.white)
    notes = [*order.notes, *tests.notes, *reasons]
    settings = {"test": test, "remove_evoked": remove_evoked, "drift": drift, "fdr": fdr}
    links = link_table(panel, **columns)
    systems = () if tests.var is None else (tests.var.system(panel),)
    if windows is None:
        return Result(
            method="granger",
            links=links,
            lags=reported(order.lags, panel.step),
            systems=systems,
            settings=settings,
            **provenance(panel, *notes),
        )
    table, skipped = windows.links(terms, test, fdr, n_jobs)
    return WindowedResult(
        method="granger",
        links=links,
        lags=reported(order.lags, panel.step),
        systems=systems,
        window_links=table,
        settings={
            **settings,
            "window": windows.length * panel.step,
            "step": windows.step * panel.step,
        },
        **provenance(panel, *notes, *skipped),
    )


def _columns(
    panel: Panel, tests: Tests, terms: Terms, test: Test, *, automatic: bool = False
) -> dict[str, Any]:
    columns = {
        "strength": tests.strength,
        **sign_and_delay(tests.scores, terms.lags),
        "wald": tests.scores.wald,
        "p": f_test(tests.scores),
    }
    switch_links(panel, terms, automatic=automatic, conditional=test != "pairwise").write(columns)
    return columns


class _Windows:
    """Spans of rows counted from the start of a trial. Each takes those rows of every trial."""

    def __init__(self, panel: Panel, length: int, step: int | None) -> None:
        self.panel, self.trials = panel, panel.trials
        length = check_count("window", length, 2)
        self.length = max(length // panel.step, 2)
        step = length // 4 if step is None else check_count("step", step)
        self.step = max(step // panel.step, 1)
        longest = int(np.diff(self.trials).max())
        self.starts = range(0, longest - self.length + 1, self.step)
        if not self.starts:
            raise DataError(
                f"window is {length:,} rows, and the data have {longest * panel.step:,}. Use fewer."
            )
        if len(self.starts) * panel.n_variables**2 > MOST_WINDOW_LINKS:
            raise DataError(
                f"{len(self.starts):,} windows of {panel.n_variables} variables make more than "
                f"{MOST_WINDOW_LINKS:,} links. Use a longer step, or fewer variables."
            )

    def rows(self, start: int) -> Ints:
        rows = self.trials[:-1, None] + np.arange(start, start + self.length)
        return rows[rows < self.trials[1:, None]]

    def fullest(self) -> Panel:
        """The window with the most complete rows."""
        before = np.append(0, np.bincount(places(self.trials), self.panel.complete).cumsum())
        starts = np.array(self.starts)
        return self.panel.select(
            self.rows(starts[np.argmax(before[starts + self.length] - before[starts])])
        )

    def links(
        self, terms: Terms, test: Test, fdr: float, n_jobs: int
    ) -> tuple[pd.DataFrame, list[Note]]:
        """Every window's links, with false discoveries controlled over them all."""

        every = self.panel.step

        def fit(start: int) -> pd.DataFrame | None:
            part = self.panel.select(self.rows(start))
            if not is_supported(part, terms, test):
                return None
            table = link_table(
                self.panel, **_columns(part, fit_links(part, terms, test), terms, test)
            )
            where = {
                "start": start * every,
                "stop": (start + self.length) * every,
                "time": self._middle(start),
            }
            return pd.concat([pd.DataFrame(where, index=table.index), table], axis=1)

        check_terms(self.fullest(), terms, test)
        found = list(parallel_map(fit, self.starts, label="Windows", n_jobs=n_jobs, local=True))
        table = pd.concat(found, ignore_index=True)
        table["q"] = q_values(table["p"].to_numpy())
        table["significant"] = table["q"] <= fdr
        skipped = sum(each is None for each in found)
        notes = [note("unfitted windows", skipped=skipped, windows=len(found))]
        return table, notes if skipped else []

    def _middle(self, start: int) -> Any:
        """The label of the window's middle row, in the longest trial."""
        row = self.trials[np.diff(self.trials).argmax()] + start + self.length // 2
        label = self.panel.record.index[self.panel.rows[row]]
        return label[-1] if isinstance(label, tuple) else label
