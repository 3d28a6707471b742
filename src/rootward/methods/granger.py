"""Granger causality from one vector autoregression."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from rootward.cited import kernels
from rootward.data.lags import reported
from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.io.intake import Data, Tags, as_record
from rootward.linear.order import Order, choose_lags
from rootward.linear.var import Test, check_terms, gap_notes
from rootward.linear.windows import Windows
from rootward.links.discoveries import q_values
from rootward.links.stationary import stationary
from rootward.links.tests import verdict
from rootward.results.finding import provenance
from rootward.results.graph import Result, link_table
from rootward.results.kernel import KernelResult
from rootward.results.window_tables import drifting_course, sliding_course
from rootward.results.windowed import WindowedResult
from rootward.runtime.errors import DataError, check_choice, check_count, check_flags, check_share
from rootward.runtime.notes import Note, note
from rootward.runtime.parallel import single_threaded_blas
from rootward.sources.anatomy import Forward, Regions
from rootward.sources.fitter import Fitter
from rootward.sources.guard import Columns, Guard, Mixed, check_mixed, without_ringing
from rootward.sources.nodes import Nodes
from rootward.sources.projection import Space

# A curved link may leave no mark on the linear order, and each further lag costs many features.
KERNEL_LAGS = (2, 6)
_EXCLUSIVE = {
    "kernel": ("conditional=False", "partial", "window", "norm", "adaptive", "regions"),
    "norm": ("conditional=False", "partial", "adaptive"),
    "adaptive": ("conditional=False", "partial"),
    "regions": ("conditional=False", "partial"),
}


@single_threaded_blas()
def granger(
    data: Data,
    *,
    lags: str | int | Iterable[int] = "auto",
    conditional: bool = True,
    partial: bool = False,
    window: int | None = None,
    step: int | None = None,
    adaptive: bool = False,
    kernel: str | None = None,
    norm: float = 2,
    forward: Forward | None = None,
    regions: Regions | None = None,
    components: int | None = None,
    mixed: Mixed = "auto",
    remove_evoked: bool = False,
    drift: bool = True,
    fdr: float = 0.05,
    tags: Tags = None,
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
        adaptive: Let the coefficients drift, in place of windows. The data choose how fast, unless
            `window` gives the rows that each estimate should rest on.
        kernel: "rbf" or "polynomial", for links that are not linear.
        norm: Minimise the errors' absolute values to this power, up to 2. 1 suits heavy tails.
        forward, regions, components, mixed: As in `state_space_granger`.
        remove_evoked: Subtract the mean across trials from each trial.
        drift: Keep the tests honest where variables trend, wander, or differ in level by trial.
        fdr: The expected share of false links among those called significant.
        tags: A tag sheet, as in `read`.
        rate: Rows a second, if the data do not say.
        n_jobs: Threads; -1 is all. The result does not depend on it.
    """
    check_flags(
        conditional=conditional,
        partial=partial,
        adaptive=adaptive,
        remove_evoked=remove_evoked,
        drift=drift,
    )
    fdr = check_share("fdr", fdr)
    check_mixed(mixed)
    if kernel is not None:
        check_choice("kernel", kernel, kernels.KERNELS)
    if isinstance(norm, bool) or not isinstance(norm, Real) or not 0 < norm <= 2:
        raise DataError(f"norm is {norm!r}. Use a number above 0 and at most 2, such as 1.")
    if partial and not conditional:
        raise DataError("partial=True conditions on the other variables. Leave conditional=True.")
    if step is not None and window is None and not adaptive:
        raise DataError("step is the distance between sliding windows. Give window= too.")
    window = None if window is None else check_count("window", window, 2)
    step = None if step is None else check_count("step", step)

    data, space = Space.of(data, forward, regions, components)
    panel, projection = space.prepared(as_record(data, rate=rate, tags=tags))
    panel = stationary(panel, remove_evoked=remove_evoked, remove_drift=drift)
    nodes = Nodes.of(panel, projection)
    _check_combination(
        {"conditional=False": not conditional, "partial": partial, "window": window is not None}
        | {"kernel": kernel, "norm": norm != 2, "adaptive": adaptive, "regions": nodes.regions}
    )
    test: Test = "partial" if partial else "conditional" if conditional else "pairwise"
    windows = Windows(panel, window, step or window // 4) if window and not adaptive else None
    order = choose_lags(panel, lags, test, room=windows.fullest() if windows else None)
    if kernel and isinstance(lags, str):
        order = Order(tuple(range(1, int(np.clip(len(order.lags), *KERNEL_LAGS)) + 1)))
    fitter = Fitter(nodes, Terms.of(panel, order.lags), test, float(norm), n_jobs)
    check_terms(panel, fitter.terms, test)
    tests = fitter.tests(panel)
    notes = [*order.notes]
    if kernel:
        columns = _kernel_columns(panel, fitter.terms, kernel, notes)
    else:
        columns = fitter.columns(panel, tests, automatic=isinstance(lags, str))
        notes += tests.notes
    columns["q"] = q_values(columns["p"])
    columns["significant"], reasons = verdict(columns["q"], fdr, white=order.white)
    notes += reasons
    # The partial test is the user's own answer to innovations that go together.
    guard = Guard.of(
        panel, mixed, fitter.terms.depth, tests._replace(cov=None) if partial else tests
    )
    columns, told = guard.judged(columns, nodes.members, fdr)
    notes += told
    if test == "conditional" and not (guard.reason or kernel):
        columns = without_ringing(columns, panel, tests, nodes.members, fdr)

    settings = {"test": test, "remove_evoked": remove_evoked, "drift": drift, "fdr": fdr}
    settings |= {"mixed": bool(guard.reason), **({"norm": norm} if norm != 2 else {})}
    shared: dict[str, Any] = {
        "method": "granger",
        "links": link_table(nodes.outline, **columns),
        "lags": reported(order.lags, panel.step),
        "regions": nodes.regions,
    }
    if kernel:
        return KernelResult(
            **shared,
            correntropy=kernels.correntropy_var(panel, fitter.terms, kernel).system(panel),
            settings={**settings, "kernel": kernel},
            **provenance(nodes.outline, *notes),
        )
    shared["systems"] = () if tests.var is None else (tests.var.system(panel),)
    if test == "conditional":
        shared["band_evidence"] = nodes.evidence(tests, order.lags, guard.blocks)
    if adaptive:
        course = drifting_course(panel, fitter, window, step)
    elif windows:
        course = sliding_course(windows, fitter)
    else:
        return Result(**shared, settings=settings, **provenance(nodes.outline, *notes))
    fields, skipped = course.fields(
        fitter, fdr, columns.get("p_direct", 0.0), guard=bool(guard.reason)
    )
    return WindowedResult(
        **shared,
        **fields,
        settings=settings | course.settings,
        **provenance(nodes.outline, *notes, *skipped),
    )


def _check_combination(used: dict[str, Any]) -> None:
    for option, others in _EXCLUSIVE.items():
        if used[option] and (clash := next((it for it in others if used[it]), None)):
            raise DataError(f"{option} cannot be combined with {clash}. Leave one of them out.")


def _kernel_columns(panel: Panel, terms: Terms, kernel: str, notes: list[Note]) -> Columns:
    found = kernels.kernel_tests(panel, terms, kernel)
    notes += [*gap_notes(panel, terms.lags), *[note("additive kernel")] * (not found.interactions)]
    return {"strength": found.strength, "wald": found.wald, "p": found.p}
