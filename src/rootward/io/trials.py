"""Several records of the same variables, laid end to end as the trials of one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rootward.data.record import Record
from rootward.io.limits import check_size
from rootward.runtime.errors import DataError
from rootward.text.phrases import counted, duration, quoted

_MOST_NOTES = 20


def like_first(record: Record, first: Record, number: int) -> Record:
    """Trial `number` with its variables in the first trial's order, or an error if they differ."""
    if first.interval and record.interval and abs(record.interval / first.interval - 1) > 0.01:
        raise DataError(
            f"Trial {number} has a row every {duration(record.interval)}, and trial 0 every "
            f"{duration(first.interval)}. Bring them to one interval with resample=."
        )
    if record.names == first.names:
        return record
    if odd := set(record.names) ^ set(first.names):
        raise DataError(
            f"Trials 0 and {number} have different variables: only one has "
            f"{quoted(sorted(odd, key=str))}. Pick the shared ones with columns=."
        )
    order = [record.names.index(name) for name in first.names]
    return replace(record, values=record.values.take(order, axis=1), names=first.names)


def joined(records: Sequence[Record]) -> Record:
    """Records with the same variables in the same order, as one."""
    if len(records) == 1:
        return records[0]
    starts = np.cumsum([0, *(len(each.values) for each in records)])
    check_size(int(starts[-1]), len(records[0].names))
    input_rows = input_index = None
    if any(each.input_index is not None for each in records):
        labels = [each.index if each.input_index is None else each.input_index for each in records]
        input_index = _under_trials(labels)
    if any(each.input_rows is not None for each in records):
        own = [np.arange(len(r.values)) if r.input_rows is None else r.input_rows for r in records]
        shifted = zip(own, starts, strict=False)
        input_rows = np.concatenate([np.where(rows < 0, -1, rows + at) for rows, at in shifted])
    bounds = [each.bounds[1:] + start for each, start in zip(records, starts, strict=False)]
    return Record(
        values=np.concatenate([each.values for each in records]),
        names=records[0].names,
        index=_under_trials([each.index for each in records]),
        bounds=np.concatenate([[0], *bounds]),
        interval=next((each.interval for each in records if each.interval), None),
        units={name: unit for each in records[::-1] for name, unit in each.units.items()},
        descriptions={k: text for each in records[::-1] for k, text in each.descriptions.items()},
        tags={name: tag for each in records[::-1] for name, tag in each.tags.items()},
        notes=_notes(records),
        input_rows=input_rows,
        input_index=input_index,
        channel_types=records[0].channel_types,
        positions=records[0].positions,
        lowpass=min((each.lowpass for each in records if each.lowpass), default=None),
    )


def _under_trials(indexes: list[pd.Index]) -> pd.MultiIndex:
    if len({each.nlevels for each in indexes}) > 1:
        indexes = [each.get_level_values(-1) for each in indexes]
    rows = indexes[0].append(indexes[1:])
    trial = np.repeat(np.arange(len(indexes)), [len(each) for each in indexes])
    levels = [trial, *map(rows.get_level_values, range(rows.nlevels))]
    outer = "part" if "trial" in rows.names else "trial"
    return pd.MultiIndex.from_arrays(levels, names=[outer, *rows.names])


def _notes(records: Sequence[Record]) -> tuple[str, ...]:
    trials_of: dict[str, list[int]] = {}
    for number, record in enumerate(records):
        for note in record.notes:
            trials_of.setdefault(note, []).append(number)
    notes = [
        f"Each trial: {note}" if len(trials) == len(records) else f"Trial {quoted(trials)}: {note}"
        for note, trials in trials_of.items()
    ]
    if (rest := len(notes) - _MOST_NOTES) > 0:
        notes[_MOST_NOTES:] = [f"And {counted(rest, 'more note')} on single trials."]
    return tuple(notes)
