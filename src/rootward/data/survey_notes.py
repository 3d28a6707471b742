"""A survey's findings as Notes: one for each kind, however many tags share it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import get_args

import numpy as np

from rootward.data.loops import Loop
from rootward.data.record import Name, Record
from rootward.data.redundancy import Dependence
from rootward.data.stretches import runs
from rootward.data.survey import Defect, Relations, Tags
from rootward.data.transforms import Transform
from rootward.runtime.arrays import Bools
from rootward.runtime.notes import Note, note

# Several dependences among more variables than this are a projection, not computed tags.
_MANY_MEMBERS = 8


def tag_notes(record: Record, tags: Tags) -> list[Note]:
    def named(columns: Iterable[int]) -> list[Name]:
        return [record.names[column] for column in columns]

    repeats = {key: it for key, it in tags.repeats.items() if key not in tags.defects}
    held = {key: it.hold for key, it in repeats.items() if it.habit == "held"}
    clipped = {key: it.clipped for key, it in repeats.items() if it.clipped}
    frozen = {key: _spans(rows) for key, rows in sorted(tags.frozen.items())}
    flat = {key: it.frozen for key, it in repeats.items() if it.frozen and key not in frozen}
    notes = [
        *(
            note(defect, named(key for key, kind in tags.defects.items() if kind == defect))
            for defect in get_args(Defect)
        ),
        note(
            "interpolated",
            named(tags.blanked),
            periods=[it.period for it in tags.blanked.values()],
            points=[int(it.drawn.sum()) for it in tags.blanked.values()],
        ),
        note("compressed", named(sorted(tags.compressed))),
        *(
            note(habit, named(key for key, it in repeats.items() if it.habit == habit))
            for habit in ("on/off", "set point")
        ),
        note("held", named(held), rows=list(held.values())),
        note("clipped", named(clipped), rows=list(clipped.values())),
        _stretch_note("frozen", record, dict(zip(named(frozen), frozen.values(), strict=True))),
        _stretch_note("flat", record, dict(zip(named(flat), flat.values(), strict=True))),
    ]
    return [each for each in notes if each.variables]


def transform_notes(transforms: Sequence[Transform]) -> Iterator[Note]:
    for kind in ("totaliser", "angle"):
        if names := [each.variable for each in transforms if each.kind == kind]:
            yield note(kind, names)


def _spans(rows: Bools) -> tuple[tuple[int, int], ...]:
    return tuple((start, stop - 1) for start, stop in runs(rows).tolist())


def manual_notes(record: Record, spells: dict[Loop, Bools]) -> list[Note]:
    found = ((loop.name, _spans(rows)) for loop, rows in spells.items())
    return [_stretch_note("manual", record, dict(found))] if spells else []


def shutdown_notes(record: Record, rows: Bools) -> list[Note]:
    return (
        [_stretch_note("shutdown", record, {"": _spans(rows)}, named=False)] if rows.any() else []
    )


def _stretch_note(
    kind: str, record: Record, found: Mapping[Name, tuple[tuple[int, int], ...]], named: bool = True
) -> Note:
    def label(row: int) -> object:
        found = record.index[row]
        return tuple(map(str, found)) if isinstance(found, tuple) else str(found)

    return note(
        kind,
        found if named else (),
        rows=[sum(last - first + 1 for first, last in spans) for spans in found.values()],
        stretches=[len(spans) for spans in found.values()],
        first=[label(spans[0][0]) for spans in found.values()],
        last=[label(spans[-1][1]) for spans in found.values()],
    )


def relation_notes(record: Record, relations: Relations) -> Iterator[Note]:
    names = record.names
    if copies := relations.copies:
        originals = [names[it.original] for it in copies]
        yield note("copies", (names[it.column] for it in copies), originals=originals)
    if found := relations.dependences:
        members = np.unique(np.concatenate([each.members for each in found]))
        yield note(
            "dependent",
            (names[column] for column in sorted(it.column for it in found)),
            members=[names[column] for column in members],
            reason=_reason(relations),
        )
    if copies := relations.delayed_copies:
        yield note(
            "delayed copies",
            (names[it.column] for it in copies),
            originals=[names[it.original] for it in copies],
            lags=[it.lag for it in copies],
        )


def _reason(relations: Relations) -> str:
    found = relations.dependences
    if any(_is_plain_sum(each, relations) for each in found):
        return "sum"
    if len(found) > 1 and min(len(each.members) for each in found) > _MANY_MEMBERS:
        return "projection"
    return "computed"


def _is_plain_sum(dependence: Dependence, relations: Relations) -> bool:
    weights = dependence.weights / relations.standardised.scale[dependence.members]
    return bool(np.all(np.abs(weights / np.median(weights) - 1) < 0.1))
