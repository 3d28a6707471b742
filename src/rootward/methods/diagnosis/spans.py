"""Which rows are the event and which the baseline, whether given or found."""

from dataclasses import dataclass

import numpy as np

from rootward.data.record import Record
from rootward.data.screening import prepare
from rootward.faults.events import NEAR, departure, excursion, strangest_mode
from rootward.runtime.errors import DataError
from rootward.switching.limits import check_size
from rootward.switching.search import MOST_MODES, fit_modes

_FEWEST_NORMAL_ROWS = 50
# A found event is examined from this much earlier, as its cause comes before its symptoms.
_LEAD_SHARE, _LEAST_LEAD = 0.05, 20
_OPENING_PARTS = 3
_BY_SURPRISE = "what follows the first third of the record, as no mode or excursion stands out"


@dataclass(frozen=True)
class Spans:
    event: slice
    baseline: slice | None
    """None where other data is the baseline."""
    origin: str = ""
    """How the event was found, to follow "The event was taken from"; empty if it was given."""


def choose_spans(
    record: Record,
    event: slice | None,
    baseline: slice | Record | None,
    target: int | None,
    *,
    seed: int,
    n_jobs: int,
) -> Spans:
    length, origin = len(record.values), ""
    if isinstance(baseline, Record):
        if event is None:
            return Spans(slice(0, length), None, "all of the data")
        return Spans(event, None)
    if event is None and baseline is not None:
        if baseline.stop - baseline.start == length:
            raise DataError("baseline covers every row, which leaves none to examine. Shorten it.")
        if baseline.stop < length:
            return Spans(slice(baseline.stop, length), baseline, "what follows the baseline")
        return Spans(slice(0, baseline.start), baseline, "what precedes the baseline")
    if event is None:
        event, origin = _found(record, target, seed, n_jobs)
        if event is None:
            opening = length // _OPENING_PARTS
            return Spans(slice(opening, length), slice(0, opening), _BY_SURPRISE)
        lead = max(int(_LEAD_SHARE * event.start), _LEAST_LEAD)
        event = slice(max(event.start - lead, 0), event.stop)
    if baseline is None:
        late = event.start < _FEWEST_NORMAL_ROWS and length - event.stop > event.start
        baseline = slice(event.stop, length) if late else slice(0, event.start)
    elif baseline.start < event.stop and event.start < baseline.stop:
        raise DataError("baseline and event overlap. Give a baseline that holds only normal rows.")
    return Spans(event, baseline, origin)


def fewest_normal_rows(record: Record) -> int:
    return max(_FEWEST_NORMAL_ROWS, 2 * len(record.names))


def _found(record: Record, target: int | None, seed: int, n_jobs: int) -> tuple[slice | None, str]:
    panel = prepare(record, remove_cycles=False)
    # A tag that steps early and stays seems to have its excursion at the start, before the step.
    if target is not None and (rows := excursion(record.values[:, target])) and rows.start:
        return rows, f"the largest excursion of {record.names[target]}"
    check_size(panel, (1,), 3)
    lags = (1, 2) if len(record.values) > 10 * len(record.names) else (1,)
    fit = fit_modes(panel, lags, MOST_MODES, seed=seed, n_jobs=n_jobs)
    rows, length = strangest_mode(fit), len(record.values)
    sound = np.where(fit.design.spikes, np.nan, panel.values[:, : panel.n_targets])
    upset = departure(sound, fewest_normal_rows(record) + _LEAST_LEAD)
    # The strangest mode may be a late stage of an upset, such as the shutdown that ends it.
    if upset and (rows is None or upset.start < rows.start < upset.stop + NEAR * length):
        stop = rows.stop if rows else length
        return slice(upset.start, stop), "the sharpest departure from earlier readings"
    return rows, "the operating modes, as the one least like those before it"
