"""What was read, and what is wrong with each tag."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.loops import manual_spells, tags_of
from rootward.data.record import Record
from rootward.data.screening import check_rows, is_sampled, prepare, surveyed
from rootward.data.shutdowns import shutdown_rows
from rootward.data.survey import Relations, Tags, survey_relations
from rootward.data.survey_notes import (
    manual_notes,
    relation_notes,
    shutdown_notes,
    tag_notes,
    transform_notes,
)
from rootward.io import intake
from rootward.io.intake import Data, as_record
from rootward.runtime.errors import DataError
from rootward.switching.cleaning import find_spikes, spike_notes
from rootward.text.notes import sentence
from rootward.text.phrases import in_brief


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Inspection:
    summary: str
    """What was read, in one line."""
    table: pd.DataFrame
    """One row a variable, in the input's order.

    `unit`, `min`, `median` and `max` describe it. `gaps`, `spikes`, `flat`, `clipped`, `held` and
    `interpolated` count rows. `used` says whether estimators analyse it; `remark` says why not, or
    what kind of tag it is. `description`, `role`, `loop` and `area` are there where any is known.
    """
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return "\n".join([self.summary, self.table.to_string(), *self.notes])

    def _repr_html_(self) -> str:
        notes = "".join(f"<li>{escape(note)}</li>" for note in self.notes)
        return f"<p>{escape(self.summary)}</p>{self.table.to_html()}<ul>{notes}</ul>"


def inspect(data: Data, *, tags: intake.Tags = None, rate: float | None = None) -> Inspection:
    """Describe `data` as the estimators will see it, even where they would refuse it.

    Args:
        data: A path, Record, frame, array or list of trials.
        tags: A tag sheet, as in `read`.
        rate: Rows a second, where the data has no time stamps.
    """
    return _inspected(as_record(data, rate=rate, tags=tags))


def _inspected(record: Record) -> Inspection:
    manual, spikes = manual_spells(record), np.zeros(len(record.names), dtype=np.int64)
    analysed, transforms, tags = surveyed(record, manual)
    found = [*shutdown_notes(record, shutdown_rows(record)), *manual_notes(record, manual)]
    found += [*transform_notes(transforms), *tag_notes(record, tags)]
    notes = [*record.notes, *map(sentence, found)]
    remarks: dict[int, str] = {column: it.habit or "" for column, it in tags.repeats.items()}
    sampled = [column for column in tags.usable.tolist() if is_sampled(analysed, tags, column)]
    remarks |= {record.names.index(it.variable): it.kind for it in transforms}
    remarks |= dict.fromkeys(sampled, "sparse sample") | tags.defects
    used = tags.usable
    try:
        check_rows(record, len(used))
    except DataError as refusal:
        notes.append(str(refusal))
    else:
        relations = survey_relations(analysed, tags)
        notes += map(sentence, relation_notes(record, relations))
        remarks |= _relation_remarks(record, relations)
        used = relations.kept
        if len(used) > 1:
            panel = prepare(record)
            notes += (sentence(it) for it in panel.notes if it.kind in ("cycles", "hum", "samples"))
            if judged := find_spikes(panel):
                spikes[panel.preparation.columns] = judged[0].sum(axis=0)
                notes += map(sentence, spike_notes(panel, judged[0]))

    columns = range(len(record.names))
    table = pd.DataFrame(
        [_describe(record, tags, column) for column in columns],
        index=pd.Index(record.names, name="variable"),
    )
    table["spikes"] = spikes
    table.iloc[sampled, table.columns.get_loc("gaps")] = 0
    known = {"description": [record.descriptions.get(name, "") for name in record.names]}
    known |= {it: [getattr(tag, it) for tag in tags_of(record)] for it in ("role", "loop", "area")}
    for heading in (heading for heading in reversed(known) if any(known[heading])):
        table.insert(0, heading, known[heading])
    table["used"] = np.isin(columns, used)
    table["remark"] = [remarks.get(column, "") for column in columns]
    return Inspection(summary=_summary(record), table=table, notes=tuple(notes))


def _summary(record: Record) -> str:
    rows, variables = record.values.shape
    parts = [f"{variables:,} variables by {rows:,} rows"]
    if len(record.stretches) > 1:
        parts.append(f"in {len(record.stretches):,} stretches")
    if record.interval is not None:
        parts.append(f"every {record.interval:g} s")
    if isinstance(record.index, pd.DatetimeIndex) and rows:
        parts.append(f"from {record.index[0]} to {record.index[-1]}")
    return ", ".join(parts)


def _describe(record: Record, tags: Tags, column: int) -> dict[str, Any]:
    readings = record.values[:, column]
    seen = readings[~np.isnan(readings)]
    repeats, lines = tags.repeats.get(column), tags.interpolations.get(column)
    flat = sum(last - first + 1 for first, last in repeats.frozen) if repeats else 0

    return {
        "unit": record.units.get(record.names[column], ""),
        "min": seen.min() if len(seen) else np.nan,
        "median": np.median(seen) if len(seen) else np.nan,
        "max": seen.max() if len(seen) else np.nan,
        "gaps": len(readings) - len(seen),
        "spikes": 0,
        "flat": len(seen) if tags.defects.get(column) == "constant" else flat,
        "clipped": repeats.clipped if repeats else 0,
        "held": np.count_nonzero(repeats.stale) if repeats and repeats.habit else 0,
        "interpolated": np.count_nonzero(lines.drawn) if lines else 0,
    }


def _relation_remarks(record: Record, relations: Relations) -> dict[int, str]:
    names = record.names
    remarks = {
        it.column: f"delayed copy of {names[it.original]}" for it in relations.delayed_copies
    }
    remarks |= {it.column: f"copy of {names[it.original]}" for it in relations.copies}
    for it in relations.dependences:
        others = [names[member] for member in sorted(it.members) if member != it.column]
        remarks[it.column] = f"computed from {in_brief(others)}"
    return remarks
