"""Root-cause analysis: which variable set off an event, or a plant-wide oscillation."""

from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from os.path import exists
from typing import Any, Literal

import numpy as np
import pandas as pd

from rootward.data.options import name_list, pair_list
from rootward.data.record import Name, Record
from rootward.data.spans import Span, rows_of
from rootward.data.stretches import part_of
from rootward.faults.baseline import FEWEST_ROWS
from rootward.faults.blame import LEAD, Blame
from rootward.faults.candidates import Lags
from rootward.faults.equations import FORECAST
from rootward.faults.search import Spans, episodes, examined, find_spans
from rootward.faults.track import GAP
from rootward.io.intake import Data, Tags, as_record
from rootward.links.narrowing import narrowed
from rootward.methods.learn import Learner
from rootward.results.account import Account
from rootward.results.diagnosis import Diagnosis
from rootward.results.monitor import Monitor, record_with
from rootward.results.oscillation import oscillation_fields
from rootward.runtime.errors import DataError, check_flags
from rootward.runtime.notes import note
from rootward.runtime.parallel import single_threaded_blas
from rootward.runtime.progress import stage
from rootward.structure.upstream import among
from rootward.text.notes import sentence, sentences
from rootward.text.phrases import quoted

# With fewer rows before the event, those after it are the baseline.
_FEWEST_BEFORE = 50
_MOST_EPISODES = 50

# With a target, a record of more variables than this is first narrowed to what lies upstream.
_WIDE = 120


@single_threaded_blas()
@stage("Preparing the record")
def diagnose(
    data: Data,
    *,
    event: Span | None = None,
    baseline: Span | Data | Monitor | None = None,
    target: Name | None = None,
    oscillation: bool = False,
    lags: Literal["auto"] | int | Iterable[int] = "auto",
    exogenous: Name | Iterable[Name] | None = None,
    forbid: Iterable[tuple[Name, Name]] | None = None,
    exclude_rows: Iterable[Span] | None = None,
    tags: Tags = None,
    rate: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> Diagnosis:
    """Rank the variables by how likely each is to have set off an event.

    Args:
        data: A path, Record, frame or array.
        event: (start, stop), as row numbers (stop excluded) or times. By default it is found.
        baseline: Normal operation: such a span, other data or a Monitor. By default, what precedes
            the event.
        target: The variable whose excursion is to be explained.
        oscillation: Look for a plant-wide oscillation and its source, which needs no baseline.
        lags: Of the baseline's model: an order, or a set such as [1, 2, 60] for a long dead time.
        exogenous: Variables that nothing in the record drives.
        forbid: (source, target) links that are known not to exist.
        exclude_rows: (start, stop) spans of `data` to leave out of both baseline and event.
        tags: A tag sheet, as in `read`.
        rate: Rows a second, where the data has no times.
        seed: For the random steps in fitting the baseline.
        n_jobs: Workers; -1 uses every core. The result does not depend on it.
    """
    check_flags(oscillation=oscillation)
    record = as_record(data, rate=rate, tags=tags)
    if target is not None and len(record.names) > _WIDE and not isinstance(baseline, Monitor):
        whole, target = record, record.names[record.position(target, "target")]
        record = narrowed(whole, [whole.names.index(target)], _WIDE // 2)
        options = name_list("exogenous", exogenous), pair_list("forbid", forbid)
        exogenous, forbid = among(record, whole, *options)
        kept = note("narrowed", [target], searched=len(whole.names), kept=len(record.names))
        record = replace(record, notes=(*record.notes, sentence(kept)))
    learner = Learner.of(lags, exogenous, forbid, exclude_rows, seed, n_jobs)
    rows = None if event is None else rows_of(record, event, "event")
    column = None if target is None else record.position(target, "target")
    settings: dict[str, Any] = {
        "event": [str(end) for end in event or ()] or ("all rows" if oscillation else "found"),
        "target": None if target is None else str(target),
    }
    modelled = bool(learner.lags or learner.exogenous or learner.forbid)
    if oscillation and (baseline is not None or modelled):
        raise DataError(
            "An oscillation is traced without a baseline, at lags that suit its period. Leave out "
            "baseline=, lags=, exogenous= and forbid=."
        )
    if isinstance(baseline, Monitor) and modelled:
        raise DataError(
            "The monitor is already learnt. Give lags=, exogenous= and forbid= to learn."
        )
    if oscillation:
        rows = rows or slice(0, len(record.values))
        fields = oscillation_fields(learner.without_excluded(record, alarms=True), rows, column)
    else:
        normal = _baseline(record, baseline, rate)
        fields = _account(record, learner, rows, normal, column).fields()
        settings |= {"baseline": _described(baseline), **learner.settings}
    return Diagnosis(
        method="oscillation" if oscillation else "event",
        verdict=sentences(fields["findings"], fields["descriptions"]),
        data=record.labelled(record.values.copy(), record.names),
        settings=settings,
        **fields,
    )


def _is_span(baseline: Any) -> bool:
    """Two ends, as opposed to two files or frames."""

    def is_file(end: Any) -> bool:
        named = isinstance(end, str) and (end.rpartition(".")[2][:1].isalpha() or exists(end))
        return named or isinstance(end, PathLike)

    if not isinstance(baseline, tuple | list) or len(baseline) != 2:
        return False
    return all(
        end is None or (pd.api.types.is_scalar(end) and not is_file(end)) for end in baseline
    )


def _described(baseline: Any) -> Any:
    if _is_span(baseline):
        return [str(end) for end in baseline]
    if isinstance(baseline, Monitor):
        return "a monitor"
    return "automatic" if baseline is None else "other data"


def _baseline(record: Record, baseline: Any, rate: float | None) -> slice | Record | Monitor | None:
    if baseline is None or isinstance(baseline, Monitor):
        return baseline
    if _is_span(baseline):
        return rows_of(record, baseline, "baseline")
    other = record_with(baseline, record.names, rate)
    if missing := [name for name in record.names if name not in other.names]:
        raise DataError(
            f"The baseline lacks {quoted(missing)}. Give one with the same variables, or pick the "
            "shared ones with columns=."
        )
    values = other.values.take([other.names.index(name) for name in record.names], axis=1)
    if np.array_equal(values, record.values, equal_nan=True):
        raise DataError("The baseline is the data itself. Give one that holds only normal rows.")
    return replace(other, values=values, names=record.names, tags=record.tags or other.tags)


def _spans(length: int, event: slice | None, baseline: slice | Record | Monitor | None) -> Spans:
    if isinstance(baseline, Record | Monitor):
        return Spans(event, None) if event else Spans(slice(0, length), None, "all")
    if event is None:
        assert baseline is not None
        if baseline.stop - baseline.start == length:
            raise DataError("baseline covers every row, which leaves none to examine. Shorten it.")
        if baseline.stop < length:
            return Spans(slice(baseline.stop, length), baseline, "after")
        return Spans(slice(0, baseline.start), baseline, "before")
    if baseline is None:
        late = event.start < _FEWEST_BEFORE and length - event.stop > event.start
        return Spans(event, slice(event.stop, length) if late else slice(0, event.start))
    if baseline.start < event.stop and event.start < baseline.stop:
        raise DataError("baseline and event overlap. Give a baseline that holds only normal rows.")
    return Spans(event, baseline)


def _account(
    given: Record,
    learner: Learner,
    event: slice | None,
    normal: slice | Record | Monitor | None,
    target: int | None,
) -> Account:
    record = learner.without_excluded(given)
    searching = event is None and normal is None
    if not isinstance(normal, Monitor):
        learner.check_work(record, 4 if searching else 1)
    if searching:
        spans = find_spans(record, Lags.of(learner.lags), learner.allowed(record), target)
    else:
        spans = _spans(len(record.values), event, normal)

    def account(spans: Spans, normal: slice | Record | Monitor | None) -> Account:
        spikes = np.zeros(0, np.int64), np.zeros(0, np.int64)
        if isinstance(normal, Record):
            normal, _ = learner.monitor(normal)
        elif not isinstance(normal, Monitor):
            assert spans.baseline is not None
            normal, (rows, tags) = learner.monitor(part_of(record, spans.baseline))
            spikes = spans.baseline.start + rows, tags
        blame = _examined(normal, record, spans, target)
        return Account(record=given, monitor=normal, blame=blame, spans=spans, spikes=spikes)

    with stage("Learning the baseline", share=0.3 if searching else 0.95):
        found = account(spans, normal)
    if (found.blame.event.cells == GAP).all():
        raise DataError("The event holds no readings, only gaps. Give another event.")
    if event is None:
        return _narrowed(found, record, target)
    if (earlier := _looking_back(found, shortens=normal is None)) is None:
        return found
    further = account(earlier, normal and found.monitor)
    return further if _reaches_event(further.blame, event.start - earlier.event.start) else found


def _examined(monitor: Monitor, record: Record, spans: Spans, target: int | None) -> Blame:
    if target is not None:
        name = record.names[target]
        if target in record.having("alarm"):
            raise DataError(f"target is {name!r}, an alarm. Give the tag that it watches.")
        target = monitor.variables.index(name) if name in monitor.variables else None
        if target is None or monitor.baseline.habits.roles[target] == "unread":
            raise DataError(f"target is {name!r}, which the baseline lacks. Choose another.")
    searched = spans.origin in ("found", "half")
    return examined(
        monitor.baseline, monitor.aligned(record), spans.event, target, searched=searched
    )


def _narrowed(found: Account, record: Record, target: int | None) -> Account:
    """Where the rows hold several upsets, the weightiest alone."""
    if not found.blame.causes or len(spells := episodes(found.blame)[:_MOST_EPISODES]) < 2:
        return found
    first, accounts = found.spans.event.start, []
    for before, spell in zip([slice(0), *spells], spells, strict=False):
        rows = slice(first + max(spell.start - 2 * LEAD, before.stop), first + spell.stop)
        spans = replace(found.spans, event=rows)
        blame = _examined(found.monitor, record, spans, target)
        if blame.causes:
            accounts.append(replace(found, spans=spans, blame=blame))
    if len(accounts) < 2:
        return found
    main = max(accounts, key=lambda it: it.blame.worth)
    return replace(main, others=tuple(it.event for it in accounts if it is not main))


def _looking_back(found: Account, *, shortens: bool) -> Spans | None:
    """The cause may lie a dead time before the event.

    Then tags moved and no equation broke, or the one that broke lies at the end of a dead time.
    """
    blame, spans, equations = found.blame, found.spans, found.blame.baseline.equations
    if blame.causes:
        lead = blame.causes[0]
        if equations.lag[FORECAST, [lead, *equations.parents(lead)]].max() <= LEAD:
            return None
    elif not (blame.carried & ~blame.baseline.habits.unmodelled).any():
        return None
    start = max(spans.event.start - 2 * (equations.depth + LEAD), 0)
    baseline = spans.baseline
    if baseline and baseline.start < spans.event.start:
        start = max(start, baseline.stop * 2 // 3 if shortens else baseline.stop)
        baseline = slice(baseline.start, min(start, baseline.stop))
        if baseline.stop - baseline.start < FEWEST_ROWS + equations.depth:
            return None
    return (
        Spans(slice(start, spans.event.stop), baseline, "earlier")
        if start < spans.event.start
        else None
    )


def _reaches_event(blame: Blame, first: int) -> bool:
    """Whether the leading cause began before row `first`, and accounts for what came after."""
    if not blame.causes or blame.breaks.onset[blame.causes[0]] >= first:
        return False
    return blame.reaches(blame.causes[0], slice(first, None))
