"""The separate things that went wrong in an event, each in one tag."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.ndimage import median_filter

from rootward.data.panel import Panel
from rootward.faults.evidence import KINDS, Comparison, Evidence, onset
from rootward.faults.residuals import WINDOW
from rootward.runtime.arrays import Floats, Ints

Manner = Literal["up", "down", "erratic", "offset", "frozen", "pinned", "woke", "beyond"]

_MOST_BREAKS = 12
# A tag is frozen when it stays this many times longer than it ever did in the baseline.
_LONGER = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Break:
    tag: int
    manner: Manner
    """Pushed up, down, or to and fro; a sensor's offset; stopped inside its normal range, or
    outside it; an input that was constant and moved, or that went beyond its range."""
    nats: float
    onset: int
    """Its first row, counted among the event's."""
    shocks: Floats
    """(row, variable): what it added to each equation."""
    ratio: float = 1.0
    """The tag's mean squared surprise, over the baseline's."""


@dataclass(frozen=True, eq=False)
class Findings:
    breaks: list[Break]
    evidence: Evidence
    """Against each target, before any break was allowed for."""
    rivals: dict[int, int]
    """For a tag that seemed broken until a break was allowed for: that break."""


def find_breaks(comparison: Comparison, normal: Panel, readings: Floats) -> Findings:
    """Take the strongest break out of the errors, then seek the next.

    One fault is thus counted once, however many tags show it. `readings` are the event's.
    """
    found = list(_moved_inputs(comparison, normal))
    first = evidence = comparison.weigh()
    found += _stopped(comparison, first, normal, readings)
    relief, reliever = np.zeros(normal.n_targets), np.zeros(normal.n_targets, dtype=np.int64)
    for round_number in range(_MOST_BREAKS + 1):
        untaken = ~np.isin(range(normal.n_targets), [each.tag for each in found])
        if round_number == _MOST_BREAKS or not (evidence.broken & untaken).any():
            break
        tag = int(np.where(evidence.broken & untaken, evidence.nats, -1).argmax())
        found.append(_surprised(comparison, evidence, tag))
        comparison, before = comparison.without(evidence.kind[tag], tag), evidence.nats
        evidence = comparison.weigh()
        reliever[before - evidence.nats > relief] = len(found) - 1
        relief = np.maximum(relief, before - evidence.nats)
    rivals = np.flatnonzero(first.broken & untaken & (relief > 0))
    return Findings(found, first, {int(tag): int(reliever[tag]) for tag in rivals})


def _surprised(comparison: Comparison, evidence: Evidence, tag: int) -> Break:
    kind, event = evidence.kind[tag], comparison.event
    surprises = comparison.surprises(kind)[:, tag]
    start = onset(surprises, gradual=bool(evidence.gradual[tag]))
    shocks = np.zeros(event.values.shape)
    shocks[start:, : len(evidence.nats)] = comparison.fault(event, kind, tag)[start:]
    early = np.nan_to_num(surprises[start:])[:WINDOW]
    manner: Manner = "up" if early.sum() > 0 else "down"
    if KINDS[kind] == "sensor":
        manner = "offset"
    elif not evidence.gradual[tag] and abs(early.sum()) < 0.6 * np.abs(early).sum():
        manner = "erratic"
    nats, ratio = float(evidence.nats[tag]), float(evidence.ratio[tag])
    return Break(tag=tag, manner=manner, nats=nats, onset=start, shocks=shocks, ratio=ratio)


def _moved_inputs(comparison: Comparison, normal: Panel) -> Iterator[Break]:
    """Tags with no equation, which went well outside their range in the baseline."""
    event = comparison.event.values
    for tag in range(normal.n_targets, event.shape[1]):
        before, during = (
            median_filter(values[:, tag], 5, mode="mirror") for values in (normal.values, event)
        )
        low, high = before.min(), before.max()
        outside = np.abs(during - (low + high) / 2) > high - low + 1e-9
        if outside.any():
            start, shocks = int(outside.argmax()), np.zeros(event.shape)
            shocks[start:, tag] = during[start:] - before[-1]
            # By the rule of succession, a row is outside the range with chance 1 / (rows + 2).
            nats = float(outside.sum() * np.log(len(before) + 2))
            manner: Manner = "beyond" if high > low else "woke"
            yield Break(tag=tag, manner=manner, nats=nats, onset=start, shocks=shocks)


def _stopped(
    comparison: Comparison, evidence: Evidence, normal: Panel, readings: Floats
) -> Iterator[Break]:
    """Targets that stay on one value for far longer than they used to."""
    for tag in range(normal.n_targets):
        sound = np.where(comparison.event.spikes[:, tag], np.nan, readings[:, tag])
        (_, usual), (starts, stays) = _runs(normal.values[:, tag]), _runs(sound)
        if not len(stays) or stays.max() < _LONGER * usual.max():
            continue
        chance_of_tie = (usual.sum() - len(usual) + 1) / (usual.sum() + 2)
        start, nats = int(starts[stays.argmax()]), -stays.max() * np.log(chance_of_tie)
        stronger = evidence.nats[tag] > nats
        if stronger and _surprised(comparison, evidence, tag).onset < start - WINDOW / 4:
            continue
        before = comparison.normal.values[:, tag]
        yield Break(
            tag=tag,
            manner="frozen" if before.min() < sound[start] < before.max() else "pinned",
            nats=float(max(nats, evidence.nats[tag])),
            onset=start,
            shocks=np.zeros(readings.shape),
        )


def _runs(column: Floats) -> tuple[Ints, Ints]:
    """The first row and the length of each run of equal readings."""
    rows = np.flatnonzero(~np.isnan(column))
    opens = np.flatnonzero(np.diff(column[rows], prepend=np.nan) != 0)
    return rows[opens], np.diff(opens, append=len(rows))
