"""The links that the plant's own knowledge leaves possible."""

from collections.abc import Sequence

import numpy as np

from rootward.data.loops import Loop, loops_of, tags_of
from rootward.data.record import Record
from rootward.data.tags import Tag
from rootward.runtime.arrays import Bools

_BY_HAND = 0.05


def possible_links(record: Record, kept: Bools | None = None) -> Bools | None:
    """(target, source) over the record's columns; None where nothing is known of any.

    A link is ruled out as indirect only if the tag between its ends is among those `kept`.
    """
    tags, loops = tags_of(record), loops_of(record)
    if not loops and not any(tag.role or tag.upstream for tag in tags):
        return None
    kept = np.ones(len(tags), dtype=bool) if kept is None else kept
    allowed = ~_against_the_flow(tags)
    for loop in loops:
        if loop.pv is not None and kept[loop.pv]:
            _wire(allowed, loop, record, kept)
    for column, tag in enumerate(tags):
        readings = record.values[:, column]
        # A set point that moves on many rows is written by another controller.
        by_hand = tag.role == "sp" and np.mean(np.abs(np.diff(readings)) > 0) < _BY_HAND
        if tag.role in ("input", "mode") or by_hand:
            allowed[column] = False
        elif tag.role == "alarm":
            allowed[:, column] = False
    np.fill_diagonal(allowed, True)
    return allowed


def _wire(allowed: Bools, loop: Loop, record: Record, kept: Bools) -> None:
    """A set point acts only on its own loop, and a controller sees only its own tags."""
    if loop.sp is not None:
        allowed[:, loop.sp] = False
    allowed[np.ix_(loop.columns, loop.columns)] = True
    if loop.op is not None and kept[loop.op] and loop.shows_its_law(record.values):
        allowed[loop.op] = False
        allowed[loop.op, loop.columns] = True
        if loop.sp is not None:
            allowed[loop.pv, loop.sp] = False


def _against_the_flow(tags: Sequence[Tag]) -> Bools:
    """(target, source): the target lies upstream of the source, and no recycle leads back."""
    above = np.zeros((len(tags), len(tags)), dtype=bool)
    for upstream in {tag.upstream for tag in tags} - {frozenset()}:
        targets = [not upstream.isdisjoint(tag.places) for tag in tags]
        above[np.ix_(targets, [tag.upstream == upstream for tag in tags])] = True
    return above & ~above.T
