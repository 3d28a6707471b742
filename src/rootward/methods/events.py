"""Every upset in a long record, with normal operation learnt from the record itself."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np

from rootward.data.record import Name
from rootward.data.spans import Span
from rootward.data.stretches import part_of
from rootward.faults.candidates import Lags
from rootward.faults.normality import FALSE_ALARMS, normal_rows, scanned
from rootward.io.intake import Data, Tags, as_record
from rootward.methods.learn import Learner
from rootward.results.ranking import input_span
from rootward.results.watch import Watch, watch_fields
from rootward.runtime.parallel import single_threaded_blas
from rootward.runtime.progress import stage


@single_threaded_blas()
@stage("Preparing the record")
def events(
    data: Data,
    *,
    target: Name | None = None,
    lags: Literal["auto"] | int | Iterable[int] = "auto",
    exogenous: Name | Iterable[Name] | None = None,
    forbid: Iterable[tuple[Name, Name]] | None = None,
    exclude_rows: Iterable[Span] | None = None,
    tags: Tags = None,
    rate: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> Watch:
    """Find every upset in a record that is mostly normal, with its cause, and group like ones.

    Args:
        data: A path, Record, frame or array, or several of them.
        target: Keep only the upsets that move this variable, and blame what moved it.
        lags: An order, or a set such as [1, 2, 60] for a long dead time.
        exogenous: Variables that nothing in the record drives.
        forbid: (source, target) links that are known not to exist.
        exclude_rows: (start, stop) spans to leave out, as row numbers (stop excluded) or times.
        tags: A tag sheet, as in `read`.
        rate: Rows a second, where the data has no times.
        seed: For the random steps in finding the modes.
        n_jobs: Workers; -1 uses every core. The result does not depend on it.
    """
    given = as_record(data, rate=rate, tags=tags)
    learner = Learner.of(lags, exogenous, forbid, exclude_rows, seed, n_jobs)
    record = learner.without_excluded(given)
    column = None if target is None else record.position(target, "target")
    learner.check(record)
    learner.check_work(record, 4)
    normal = normal_rows(record, Lags.of(learner.lags), learner.allowed(record))
    part = part_of(record, np.flatnonzero(normal))
    with stage("Learning normal operation", share=0.35):
        monitor, _ = learner.monitor(part, FALSE_ALARMS, surrounds=True)
    health, upsets = scanned(record, monitor.baseline, monitor.limits, column)
    spans = (input_span(record, slice(it.start, it.stop)) for it in upsets)
    upsets = [replace(it, start=a, stop=b) for it, (a, b) in zip(upsets, spans, strict=True)]
    return Watch(
        method="events",
        settings={"target": None if target is None else str(target), **learner.settings},
        **watch_fields(monitor, given, health, upsets, *monitor.note_data),
    )
