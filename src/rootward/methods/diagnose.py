"""Root-cause analysis: which variable set off an event, or a plant-wide oscillation."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from rootward.data.lags import lag_set
from rootward.data.record import Name, Record
from rootward.data.spans import Span, rows_of
from rootward.data.stretches import rows_with_history
from rootward.io.intake import Data, as_record
from rootward.methods.diagnosis.account import EventAccount
from rootward.methods.diagnosis.analysis import EventAnalysis, baseline_links
from rootward.methods.diagnosis.oscillation import oscillation_fields
from rootward.methods.diagnosis.spans import Spans, choose_spans, fewest_normal_rows
from rootward.methods.diagnosis.study import EventStudy, part_of
from rootward.results.diagnosis import Diagnosis
from rootward.results.finding import provenance
from rootward.runtime.errors import DataError, check_count
from rootward.runtime.parallel import single_threaded_blas
from rootward.switching.limits import check_size
from rootward.switching.search import MOST_MODES, fit_modes
from rootward.text.notes import sentence
from rootward.text.phrases import duration, quoted

# Rows before the event that are read as its history.
_HISTORY = 64


@single_threaded_blas()
def diagnose(
    data: Data,
    *,
    event: Span | None = None,
    baseline: Span | Data | None = None,
    target: Name | None = None,
    oscillation: bool = False,
    lags: Literal["auto"] | int | Iterable[int] = "auto",
    rate: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> Diagnosis:
    """Rank the variables by how likely each is to have set off an event.

    Args:
        data: A path, Record, frame or array.
        event: (start, stop), as row numbers (stop excluded) or times. By default it is found.
        baseline: Normal operation: such a span, or other data. By default, what precedes the event.
        target: The variable whose excursion is to be explained.
        oscillation: Look for a plant-wide oscillation and its source, which needs no baseline.
        lags: Of the baseline's model: an order, or a set such as [1, 2, 60] for a long dead time.
        rate: Rows a second, where the data has no times.
        seed: For the random steps in fitting the baseline.
        n_jobs: Workers; -1 uses every core. The result does not depend on it.
    """
    record, seed = as_record(data, rate=rate), check_count("seed", seed, 0)
    given_lags = None if isinstance(lags, str) and lags == "auto" else lag_set(lags)
    rows = None if event is None else rows_of(record, event, "event")
    column = None if target is None else record.position(target, "target")
    if oscillation and (baseline is not None or given_lags):
        raise DataError(
            "An oscillation is traced without a baseline, at lags that suit its period. Leave out "
            "baseline= and lags=."
        )
    normal = _baseline(record, baseline, rate)
    if oscillation:
        fields = oscillation_fields(record, rows or slice(0, len(record.values)), column)
    else:
        spans = choose_spans(record, rows, normal, column, seed=seed, n_jobs=n_jobs)
        other = normal if isinstance(normal, Record) else None
        fields = _event_fields(record, spans, other, column, given_lags, seed, n_jobs)
    settings: dict[str, Any] = {
        "event": "found" if event is None else [str(end) for end in event],
        "baseline": _described(baseline),
        "target": None if target is None else str(target),
        "lags": "auto" if given_lags is None else list(given_lags),
        "seed": seed,
    }
    if oscillation:
        settings = {
            "event": "all rows" if event is None else settings["event"],
            "target": settings["target"],
        }
    return Diagnosis(
        method="oscillation" if oscillation else "event",
        data=record.labelled(record.values.copy(), record.names),
        settings=settings,
        **fields,
    )


def _is_span(baseline: Any) -> bool:
    """Two ends, as opposed to two files or frames."""
    if not isinstance(baseline, tuple | list) or len(baseline) != 2:
        return False
    return all(
        end is None or (pd.api.types.is_scalar(end) and not str(end).rpartition(".")[2].isalpha())
        for end in baseline
    )


def _described(baseline: Any) -> Any:
    if _is_span(baseline):
        return [str(end) for end in baseline]
    return "automatic" if baseline is None else "other data"


def _baseline(record: Record, baseline: Any, rate: float | None) -> slice | Record | None:
    if baseline is None:
        return None
    if _is_span(baseline):
        return rows_of(record, baseline, "baseline")
    other = as_record(baseline, rate=rate)
    if missing := [name for name in record.names if name not in other.names]:
        raise DataError(
            f"The baseline lacks {quoted(missing)}. Give one with the same variables, or pick the "
            "shared ones with columns=."
        )
    if record.interval and other.interval and abs(other.interval / record.interval - 1) > 0.01:
        raise DataError(
            f"The baseline has a row every {duration(other.interval)}, and the data every "
            f"{duration(record.interval)}. Bring them to one interval with resample=."
        )
    order = [other.names.index(name) for name in record.names]
    values = other.values.take(order, axis=1)
    if np.array_equal(values, record.values, equal_nan=True):
        raise DataError("The baseline is the data itself. Give one that holds only normal rows.")
    return replace(other, values=values, names=record.names)


def _event_fields(
    record: Record,
    spans: Spans,
    other: Record | None,
    target: int | None,
    lags: tuple[int, ...] | None,
    seed: int,
    n_jobs: int,
) -> dict[str, Any]:
    count = len(other.values) if other else len(record.values[spans.baseline])
    if count < (needed := fewest_normal_rows(record)):
        raise DataError(
            f"The baseline has {count:,} rows, and {len(record.names):,} variables need at least "
            f"{needed:,}. Give a longer stretch of normal operation with baseline=."
        )
    origin = max(spans.event.start - max((_HISTORY, *(lags or ()))), 0)
    study = EventStudy.prepare(
        other or part_of(record, spans.baseline or slice(0)),
        part_of(record, slice(origin, spans.event.stop)),
    )
    panel = study.baseline
    if target is not None and target not in panel.preparation.columns:
        raise DataError(
            f"target is {record.names[target]!r}, which was set aside. "
            f"{' '.join(map(sentence, panel.notes))} "
            "Choose another variable."
        )
    check_size(panel, lags or (1,), 3)
    model = fit_modes(study.baseline, lags, MOST_MODES, seed=seed, n_jobs=n_jobs)
    first, depth = spans.event.start - origin, max(model.design.lags)
    if not (rows_with_history(study.event.bounds, depth) >= first).any():
        raise DataError(f"No row of the event has {depth} rows before it. Give a longer event.")
    place = None if target is None else panel.preparation.columns.tolist().index(target)
    analysis = EventAnalysis.of(study, model, first, place)
    if not analysis.breaks:
        study.check_judged(analysis.comparison)
    fields = EventAccount(record, spans, study, analysis, origin).fields(
        baseline_links(study, model)
    )
    about = provenance(replace(panel, record=record))
    about["notes"] += tuple(study.notes(model, analysis.comparison))
    return fields | about
