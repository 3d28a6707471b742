"""A wide record narrowed to what lies upstream of some targets, with what the plant knows."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from rootward.data.loops import loops_of
from rootward.data.panel import Panel
from rootward.data.record import Record
from rootward.data.screening import is_sampled
from rootward.data.shutdowns import shutdown_rows
from rootward.data.stretches import bounds_within
from rootward.data.survey import survey_tags
from rootward.links.samples import likely_sources
from rootward.structure import upstream


def narrowed(record: Record, targets: Iterable[int], most: int = upstream.MOST_KEPT) -> Record:
    """Loops are kept whole. A shutdown moves every tag at once, so the search leaves it out."""
    if len(record.names) <= most:
        return record
    running = record
    if len(rows := np.flatnonzero(~shutdown_rows(record))) < len(record.values):
        bounds = bounds_within(rows, record.bounds)
        running = replace(
            record, values=record.values[rows], index=record.index[rows], bounds=bounds
        )
    starts = [it for target in targets for it in (target, *_behind_sample(running, target))]
    found = set(upstream.narrowed(running, starts, most).names)
    kept = {column for column, name in enumerate(record.names) if name in found}
    kept |= {it for loop in loops_of(record) if kept & {*loop.columns} for it in loop.columns}
    columns = sorted(kept)
    names = tuple(record.names[column] for column in columns)
    return replace(record, values=record.values.take(columns, axis=1), names=names)


def _behind_sample(record: Record, target: int) -> list[int]:
    """The sources of a sparse sample, which a search from row to row cannot see."""
    alone = replace(record, values=record.values[:, [target]], names=(record.names[target],))
    tags = survey_tags(alone)
    if tags.defects or not is_sampled(alone, tags, 0):
        return []
    stale = np.zeros(record.values.shape, dtype=bool)
    stale[:, target] = np.isnan(alone.values[:, 0])
    for marks in [*(it.stale for it in tags.repeats.values()), *(it for _, it in tags.blanks())]:
        stale[:, target] |= marks
    return likely_sources(Panel.plain(record.values, record.bounds, stale), target)
