"""Control loops: which tags form one, and when its controller was in manual."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np

from rootward.data.record import Record
from rootward.data.stretches import runs
from rootward.data.tags import LOOP_ROLES, Tag, named_part
from rootward.runtime.arrays import Bools, Floats

# An output is in an operator's hands once it stays this many times longer than it usually does.
_LONG, _FEWEST_ROWS = 20, 30
# The output stands still on this share of the rows of a mode that is manual.
_STILL = 0.8
# A controller's law is plain in the record if it explains this share of the output's moves.
_LAW, _MOST_ROWS = 0.7, 5000


@dataclass(frozen=True)
class Loop:
    """Its tags as columns of the record, where the record has them."""

    name: str
    pv: int | None = None
    sp: int | None = None
    op: int | None = None
    mode: int | None = None

    @property
    def columns(self) -> list[int]:
        return [it for it in (self.pv, self.sp, self.op, self.mode) if it is not None]

    def in_manual(self, values: Floats) -> Bools:
        """(row,). None are marked for a loop that is mostly in manual: that is its normal state."""
        manual = np.zeros(len(values), dtype=bool)
        if self.mode is not None:
            output = None if self.op is None else values[:, self.op]
            manual = _manual_by_mode(values[:, self.mode], output)
        elif self.op is not None and self.pv is not None:
            manual = _manual_by_stillness(values[:, self.op], values[:, self.pv])
        return manual if manual.mean() < 0.5 else np.zeros_like(manual)

    def shows_its_law(self, values: Floats) -> bool:
        """Whether the output follows from the loop's own tags, row by row.

        It does not where the loop settles within a row, or has feedforward. The output then shows
        upsets that the measurement never does.
        """
        if self.op is None or self.pv is None:
            return False
        own = values[:, [it for it in (self.op, self.pv, self.sp) if it is not None]]
        rows = np.arange(2, len(own), len(own) // _MOST_ROWS + 1)
        window = np.hstack([own[rows - lag] for lag in range(3)])
        move = own[rows, 0] - own[rows - 1, 0]
        usable = ~np.isnan(window).any(axis=1) & (move != 0)
        if usable.sum() < _FEWEST_ROWS:
            return False
        # Spikes and an operator's steps are no part of the law.
        jumps = np.abs(np.diff(window.reshape(len(rows), 3, -1)[..., :2], axis=1)).max(axis=1)
        usable &= (jumps <= np.quantile(jumps[usable], 0.95, axis=0)).all(axis=1)
        window = window[usable] - window[usable].mean(axis=0)
        window /= np.maximum(window.std(axis=0), 1e-300)
        alone = window[:, own.shape[1] :: own.shape[1]]
        left, before = (_unexplained(it, window[:, 0]) for it in (window[:, 1:], alone))
        return left < (1 - _LAW) * before


def _unexplained(regressors: Floats, target: Floats) -> float:
    return float(np.var(target - regressors @ np.linalg.lstsq(regressors, target)[0]))


def tags_of(record: Record) -> list[Tag]:
    """For each column. A name's ending counts only beside another tag of the same loop."""
    parts = [named_part(name) for name in record.names]
    roles = defaultdict(set)
    for loop, role in parts:
        roles[loop.casefold()].add(role)
    tags, blank = [], Tag()
    for name, (loop, role) in zip(record.names, parts, strict=True):
        tag, together = record.tags.get(name, blank), roles[loop.casefold()]
        if tag.loop or (len(together) > 1 and together & {"pv", "sp"}):
            tag = replace(tag, role=tag.role or role, loop=tag.loop or loop)
        tags.append(tag)
    return tags


def loops_of(record: Record) -> list[Loop]:
    """Of two tags with one role in a loop, the first is taken."""
    members: dict[str, dict[str, int]] = defaultdict(dict)
    names: dict[str, str] = {}
    for column, tag in enumerate(tags_of(record)):
        if tag.loop and tag.role in LOOP_ROLES:
            members[tag.loop.casefold()].setdefault(tag.role, column)
            names.setdefault(tag.loop.casefold(), tag.loop)
    return [Loop(names[key], **roles) for key, roles in members.items() if len(roles) > 1]


def manual_spells(record: Record) -> dict[Loop, Bools]:
    """The rows in manual, of each loop that has some."""
    found = {loop: loop.in_manual(record.values) for loop in loops_of(record)}
    return {loop: rows for loop, rows in found.items() if rows.any()}


def _manual_by_mode(mode: Floats, output: Floats | None) -> Bools:
    """Systems number their modes differently, so the output shows which are manual.

    The reader gives 0 for the words that mean manual, and with no output that is all there is.
    """
    known = np.flatnonzero(~np.isnan(mode))
    if not len(known):
        return np.zeros(len(mode), dtype=bool)
    # A mode may be stored only when it changes.
    mode = mode[known[np.maximum(np.searchsorted(known, np.arange(len(mode)), "right") - 1, 0)]]
    codes, code = np.unique(mode, return_inverse=True)
    if output is None:
        return np.asarray((mode == 0) & (len(codes) == 2))
    still = np.bincount(code, np.diff(output, prepend=np.nan) == 0) / np.bincount(code)
    manual = still > max(_STILL, (1 + still.min()) / 2)
    if not manual.any() and codes.tolist() == [0, 1]:
        manual[0] = True
    return np.asarray(manual[code])


def _manual_by_stillness(output: Floats, measured: Floats) -> Bools:
    """The output stays put inside its range, while the measurement moves."""
    manual = np.zeros(len(output), dtype=bool)
    starts = np.flatnonzero(np.diff(output, prepend=np.nan) != 0)
    lengths = np.diff(starts, append=len(output))
    long = lengths >= max(_LONG * np.quantile(lengths, 0.9), _FEWEST_ROWS)
    if not long.any():
        return manual
    low, high = np.nanmin(output), np.nanmax(output)
    moving = output[starts[~long]]
    for start, length in zip(starts[long], lengths[long], strict=True):
        rows, level = slice(start, start + length), output[start]
        # A controller that runs into a limit gets there by small steps, or stops at a round number.
        near = np.count_nonzero(np.abs(moving - level) < 0.02 * (high - low))
        saturated = level in (low, high) and (near > 0 or level in (0, 100))
        manual[rows] = not saturated and len(np.unique(measured[rows])) > 2
    for start, stop in runs(~manual):
        manual[start:stop] = start > 0 and stop < len(manual) and stop - start < _FEWEST_ROWS
    return manual
