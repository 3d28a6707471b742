"""A survey's findings in words: one line for each kind, however many tags share it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from rootward.data.record import Record
from rootward.data.redundancy import Dependence
from rootward.data.repeats import Repeats
from rootward.data.survey import Relations, Tags
from rootward.text.phrases import in_brief

Found = TypeVar("Found")

_DEFECTS = {
    "empty": "Set aside as empty",
    "nearly empty": "Set aside for having too few readings",
    "constant": "Set aside as constant",
    "counter": "Set aside as a counter or clock, which rises or falls in one straight line",
}


def tag_notes(record: Record, tags: Tags) -> Iterator[str]:
    def named(found: Mapping[int, Found], detail: Callable[[Found], str]) -> str:
        """Tags with the same detail are listed together, before it."""
        groups = defaultdict(list)
        for column, each in found.items():
            if words := detail(each):
                groups[words].append(record.names[column])
        return in_brief(f"{in_brief(names)} ({words})" for words, names in groups.items())

    for defect, heading in _DEFECTS.items():
        if names := [record.names[key] for key, kind in tags.defects.items() if kind == defect]:
            yield f"{heading}: {in_brief(names)}."
    if codes := named(tags.codes, lambda rows: f"{rows.sum():,}"):
        yield f"Values too large to be readings are taken for error codes, and are gaps: {codes}."
    if drawn := named(
        tags.blanked,
        lambda it: f"stored every {it.period} rows" if it.period else f"{it.drawn.sum():,} points",
    ):
        yield f"Points drawn in by linear interpolation hold the future, and are gaps: {drawn}."
    if tags.compressed:
        yield (
            "The record looks compressed by a historian, with straight lines between stored points"
            f" in {in_brief(record.names[column] for column in sorted(tags.compressed))}. The lines"
            " are kept as readings, but can blur which tag leads over a few rows: export"
            " uncompressed data, or use resample= to average over them."
        )
    repeats = {key: it for key, it in tags.repeats.items() if key not in tags.defects}
    for habit, heading in (("on/off", "On/off"), ("set point", "Stepped like a set point")):
        if names := [record.names[key] for key, it in repeats.items() if it.habit == habit]:
            yield f"{heading}, so only the changes are new readings: {in_brief(names)}."
    if held := named(repeats, _hold):
        yield f"Held between samples, so only the changes are new readings: {held}."
    if clipped := named(repeats, lambda it: f"{it.clipped:,} rows" if it.clipped else ""):
        yield f"Clipped at a limit, where repeats are not new readings: {clipped}."
    if frozen := named(repeats, lambda it: _freezes(record, it.frozen)):
        yield f"Flat for a stretch, where repeats are not new readings: {frozen}."


def relation_notes(record: Record, relations: Relations) -> Iterator[str]:
    names = record.names
    if relations.copies:
        pairs = (f"{names[it.column]} (copy of {names[it.original]})" for it in relations.copies)
        yield f"Set aside as the same signal as another, up to scale and offset: {in_brief(pairs)}."
    if relations.dependences:
        yield _dependence_note(record, relations)
    if relations.echoes:
        pairs = (
            f"{names[it.column]} is {names[it.original]} {it.lag} row{'s' * (it.lag > 1)} later"
            for it in relations.echoes
        )
        yield f"Deterministic links, up to scale and offset: {in_brief(pairs)}."


def _hold(repeats: Repeats) -> str:
    if repeats.habit != "held":
        return ""
    return f"{repeats.hold} rows at a time" if repeats.hold > 1 else "now and then"


def _freezes(record: Record, spans: tuple[tuple[int, int], ...]) -> str:
    if len(spans) == 1:
        first, last = spans[0]
        if isinstance(label := record.index[first], tuple):
            return f"{last - first + 1:,} rows of trial {label[0]}"
        return f"{label} to {record.index[last]}"
    rows = sum(last - first + 1 for first, last in spans)
    return f"{rows:,} rows in {len(spans):,} stretches" if spans else ""


def _dependence_note(record: Record, relations: Relations) -> str:
    found = relations.dependences
    members = np.unique(np.concatenate([each.members for each in found]))
    if any(_is_plain_sum(each, relations) for each in found):
        reason = "they sum to a constant, as after an average reference or for shares of a whole"
    elif len(found) > 1 and min(len(each.members) for each in found) > 8:
        reason = "likely after an average reference, interpolated channels or removed components"
    else:
        reason = "likely a total, a difference or another computed tag"
    return (
        f"The {len(members)} variables {in_brief(record.names[each] for each in members)} have"
        f" rank {len(members) - len(found)}: {reason}. Set aside, to leave an identifiable set:"
        f" {in_brief(record.names[each] for each in sorted(it.column for it in found))}."
    )


def _is_plain_sum(dependence: Dependence, relations: Relations) -> bool:
    weights = dependence.weights / relations.standardised.scale[dependence.members]
    return bool(np.all(np.abs(weights / np.median(weights) - 1) < 0.1))
