"""Where the event is, in a record that comes with neither an event nor a baseline."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from rootward.data.operation import in_normal_operation
from rootward.data.record import Record
from rootward.data.stretches import part_of
from rootward.faults.baseline import FEWEST_ROWS, Baseline, affordable_rows
from rootward.faults.blame import LEAD, Blame
from rootward.faults.candidates import Lags
from rootward.faults.evidence import Runs
from rootward.faults.track import HABIT
from rootward.runtime.arrays import Bools
from rootward.runtime.errors import DataError
from rootward.runtime.progress import stage

# The shares of the record that are tried as the baseline. A longer one is far more to be trusted.
_OPENINGS, _TRUST = (0.35, 0.5, 0.65, 0.8, 0.9), 3
_LEAD_SHARE, _LEAST_LEAD, _VAST = 0.05, 20, 100
# Upsets are apart if so many quiet rows lie between them, and more than the shorter one has.
_APART, _KEEP = 100, 0.95


@dataclass(frozen=True)
class Spans:
    event: slice
    baseline: slice | None
    """None where other data is the baseline."""
    origin: str = "given"
    """How the event was chosen, as a key of `text.of_faults.ORIGINS`."""


class _Opening(NamedTuple):
    split: int
    onset: int
    worth: float
    several: bool
    """What follows it holds upsets that lie well apart."""


def examined(
    baseline: Baseline, record: Record, event: slice, target: int | None, *, searched: bool = False
) -> Blame:
    """The event, with enough rows before it to give its history."""
    origin = max(event.start - 2 * LEAD - baseline.equations.depth, 0)
    track = baseline.track(part_of(record, slice(origin, event.stop)))
    return Blame(baseline, track, event.start - origin, target, searched)


def find_spans(record: Record, lags: Lags, allowed: Bools, target: int | None) -> Spans:
    """Try several openings of the record as the baseline, and keep the one that shows the most.

    An upset in the first third would be in all of them, so the later half is tried too.
    """
    length, read = len(record.values), np.flatnonzero(~np.isnan(record.values).all(axis=1))
    fewest = FEWEST_ROWS + max(lags.near)
    if len(read) < fewest + 3:
        raise DataError(
            f"The data has {len(read):,} rows with readings, and a baseline and an event need "
            f"{fewest + 3:,}. Give a longer record, or normal operation with baseline=."
        )

    def tried(normal: slice, event: slice) -> Blame:
        part = part_of(record, normal)
        part, _ = in_normal_operation(part_of(part, affordable_rows(part)))
        baseline, _ = Baseline.learn(part, lags, None, allowed)
        return examined(baseline, record, event, target, searched=True)

    counts = np.unique(np.clip(np.array(_OPENINGS) * len(read), fewest, len(read) - 3).astype(int))
    middle, found = int(read[max(len(read) // 2, fewest)]), []
    with stage("Looking for the event", len(counts) + 1, share=0.6) as advance:
        for split in read[counts].tolist():
            blame = tried(slice(0, split), slice(split, length))
            if blame.causes:
                measured = blame.breaks.form[blame.causes[0]] != HABIT
                vast = (
                    blame.breaks.nats[blame.breaks.form != HABIT].max(initial=0)
                    > _VAST * blame.breaks.limit
                )
                if measured and vast:
                    # No shortness of the baseline explains this, and a later one would hold it.
                    return _before(split, split + _first_sign(blame), length)
                several = measured and len(episodes(blame)) > 1
                found.append(_Opening(split, split + _first_sign(blame), blame.worth, several))
            advance()
        if found:
            best = max(found, key=lambda it: it.worth * it.split**_TRUST)
            # A later opening would take the earlier of several upsets for normal.
            best = next(
                it for it in found if it is best or (it.several and it.worth > best.worth / 2)
            )
            return _before(best.split, best.onset, length)
        if (
            len(read) >= 2 * fewest
            and (blame := tried(slice(middle, length), slice(0, middle))).causes
        ):
            lead = blame.causes[0]
            onset, stop = int(blame.breaks.onset[lead]), int(blame.breaks.stop[lead])
            if onset > _LEAST_LEAD or np.searchsorted(read, stop - _LEAST_LEAD) < fewest:
                return Spans(slice(0, middle), slice(middle, length), "found")
            # The opening differs from all the rest, so it was what came after that changed.
            return _from(stop - _LEAST_LEAD, length)
    return Spans(slice(middle, length), slice(0, middle), "half")


def episodes(blame: Blame) -> list[slice]:
    """The event's rows that are plainly upset, as spells that lie well apart."""
    limit, runs = blame.breaks.limit, Runs.blank(len(blame.breaks.nats))
    nats = blame.baseline.calibration.follow(blame.event, runs, keep=_KEEP, ceiling=limit)
    nats = pd.Series(nats).ffill().fillna(0).to_numpy()
    return [it for it in spells(nats > limit / 3, _APART, 1.0) if nats[it].max() > limit]


def spells(marked: Bools, apart: int, share: float) -> list[slice]:
    """Runs of marks, joined across gaps under `apart` rows or under a share of the shorter run."""
    found: list[slice] = []
    for start, stop in (
        np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2).tolist()
    ):
        while found:
            shorter = min(found[-1].stop - found[-1].start, stop - start)
            if start - found[-1].stop >= max(apart, share * shorter):
                break
            start = found.pop().start
        found.append(slice(start, stop))
    return found


def _from(split: int, length: int) -> Spans:
    return Spans(slice(split, length), slice(0, split), "found")


def _before(split: int, onset: int, length: int) -> Spans:
    """The baseline runs on to a little before the onset, as a fault takes a while to show."""
    return _from(max(split, onset - max(int(_LEAD_SHARE * onset), _LEAST_LEAD)), length)


def _first_sign(blame: Blame) -> int:
    weighty = blame.breaks.broken & (blame.weight > 0.02 * blame.weight.max())
    return int(blame.breaks.onset[weighty].min())
