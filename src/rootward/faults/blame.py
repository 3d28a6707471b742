"""From breaks to causes: which break set off the others, and how sure that is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rootward.faults.baseline import Baseline
from rootward.faults.breaks import Breaks
from rootward.faults.equations import FORECAST
from rootward.faults.propagation import response
from rootward.faults.stoppages import RUNDOWN, standstills
from rootward.faults.track import HABIT, OUTAGE, SOUND, Track
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.notes import Note, note

LEAD = 32
"""The rows before an event that give its history, and each tag's level before it."""
EXPLAINED = 0.3
"""A cause reaches a tag if it accounts for this share of the tag's excursion."""
_MOST_SUSPECTS, _MOST_CAUSES, _BLAMED_SHARE, _BYSTANDER = 12, 5, 0.15, 1e-4
# A break that leads the strongest by so many rows, and had carried it so far off, set it off.
_SOONER, _CARRIED, _LEAST_CARRIED, _LEAST_WEIGHT = 3, 2.0, 0.2, 0.003
# Confidence is high if the evidence is so many times the limit, and no rival has this share of it.
_CLEAR, _RIVAL, _LONGER = 3.0, 0.55, 1.5
_SAME_SIGNAL, _FAR = 0.999, 3.0
# A break that was searched for must pass the limit so many times over: where tags drift, more.
_SEARCHED, _SEARCHED_DRIFTING, _DRIFTING = 1.3, 5.0, 0.08
_MACHINE, _NOVELTY_COST, _WIDESPREAD = 1 / 3, 0.9, 0.7


@dataclass(frozen=True, eq=False)
class Blame:
    """Arrays by row cover the event, which is the track from row `first`. Tags are positions."""

    baseline: Baseline
    track: Track
    first: int
    wanted: int | None = None
    """The tag whose excursion is to be explained."""
    searched: bool = False
    """The event and its baseline are the best of several that were tried."""

    @cached_property
    def event(self) -> Track:
        return self.track.part(slice(self.first, None))

    @cached_property
    def breaks(self) -> Breaks:
        return Breaks.of(self.baseline, self.event)

    @cached_property
    def departure(self) -> Floats:
        """(row, tag): the value less its level before the first break, or else the baseline's."""
        onsets = self.breaks.onset[self.breaks.broken]
        stop = self.first + (int(onsets.min()) if len(onsets) else 0)
        before = self.track.values[max(stop - 2 * LEAD, 0) : stop]
        return np.asarray(self.event.values - (np.median(before, axis=0) if len(before) else 0))

    @cached_property
    def moved(self) -> Bools:
        """(tag,): it left the baseline's range, by more than a chance reading would."""
        low, high = self.baseline.equations.limits
        beyond = np.maximum(self.event.values - high, low - self.event.values).clip(0)
        outside = np.count_nonzero(beyond, axis=0) > max(0.1 * len(beyond), 2)
        return np.asarray(outside | (beyond.max(axis=0) > 0.5 * (high - low)))

    @cached_property
    def carried(self) -> Bools:
        """(tag,): it was far from its usual level for several rows, if still within its range."""
        far = np.count_nonzero(np.abs(self.event.values) > _FAR, axis=0) > max(
            2, len(self.event.mode) / 50
        )
        return np.asarray(far | self.moved)

    @property
    def worth(self) -> float:
        """For choosing among events. One that spares the tag wanted counts for next to nothing."""
        ignored = self.wanted is not None and not self.carried[self.wanted]
        return float(self.breaks.weight.max()) * (_BYSTANDER**2 if ignored else 1)

    @cached_property
    def _own_weight(self) -> Floats:
        weight, suspects = self.breaks.weight.copy(), self._suspects
        if self.wanted is not None and self.carried[self.wanted] and len(suspects):
            shares = np.abs([self.share(self._following(it)[:, self.wanted]) for it in suspects])
            if shares.max() > EXPLAINED:
                weight *= _BYSTANDER
                weight[suspects] *= np.clip(shares**2 / _BYSTANDER, 1, 1 / _BYSTANDER)
        return weight

    @cached_property
    def weight(self) -> Floats:
        """A break that set off the strongest takes over its weight."""
        weight = self._own_weight.copy()
        if self._trigger is not None:
            weight[self._trigger] += weight.max()
            weight[np.arange(len(weight)) != self._trigger] /= 2
        return weight

    @cached_property
    def order(self) -> Ints:
        """Broken tags come first. Copies of one signal tie, and keep the record's order."""
        weight = self.weight / max(self.weight.max(), 1e-300)
        return np.lexsort((-np.round(np.log(weight + 1e-300), 4), ~self.breaks.broken))

    @cached_property
    def follows(self) -> dict[int, int]:
        """For each broken tag that is no cause, the one to which its break goes back."""
        breaks = self.breaks
        roots: dict[int, int] = {}
        for place, tag in enumerate(ranked := self.order[: breaks.broken.sum()].tolist()):
            near = self.baseline.equations.parents(tag, slice(None)).tolist()
            near += self.baseline.habits.twins.twin[tag].tolist()
            leading = ranked[: min(place, _MOST_SUSPECTS)]
            above = [it for it in leading if it in near or self._same_signal(it, tag)]
            if not above and place and self._set_off(tag, near):
                above = ranked[:1]
            if above:
                roots[tag] = roots.get(above[0], above[0])
        return roots

    @cached_property
    def causes(self) -> list[int]:
        broken = self.order[: self.breaks.broken.sum()].tolist()
        if not broken or (len(broken) == 1 and self._is_deliberate(broken[0])):
            return []
        if self.searched and not self._stands_out():
            return []
        least = _BLAMED_SHARE * self.weight[broken[0]]
        own = [it for it in broken if it not in self.follows and self.weight[it] >= least]
        return own[:_MOST_CAUSES]

    def deed_of(self, tag: int) -> str:
        """A tag may be below its forecast and yet have risen, where its parents rose more."""
        deed, rows = self.breaks.deeds[tag], slice(max(self.breaks.onset[tag], 0), None)
        if deed not in ("up", "down"):
            return deed
        rose = self.departure[: max(self.breaks.stop[tag], rows.start + 1)][rows, tag].mean() > 0
        return deed if rose == (deed == "up") else {"up": "high", "down": "low"}[deed]

    @cached_property
    def deed(self) -> str:
        """What the leading cause did. A sensor's jump is one that its effects do not follow."""
        lead = int(self.order[0])
        deed, onset = self.deed_of(lead), self.breaks.onset[lead]
        if deed not in ("up", "down") or onset < 0:
            return deed
        expected, actual = self._response([lead])[onset:], self.departure[onset:].copy()
        jump = abs(actual[:2, lead]).max() > 0.6 * abs(np.median(actual[:, lead]))
        expected[:, lead] = actual[:, lead] = 0
        due = np.sum(expected**2)
        return (
            "offset"
            if jump and due > len(actual) and np.sum(expected * actual) < EXPLAINED * due
            else deed
        )

    @cached_property
    def doubts(self) -> list[Note]:
        """Why the leading cause may be wrong. The notes' variables are tags."""
        if not self.causes:
            return []
        lead, breaks, habits = self.causes[0], self.breaks, self.baseline.habits
        onset, found = breaks.onset[lead], []
        close = self.order[self.weight[self.order] > _RIVAL * self.weight[lead]].tolist()
        if breaks.form[lead] == HABIT:
            # Flags have no size, so one that plainly broke later is no rival.
            later = (breaks.form == HABIT) & (breaks.onset >= onset + _SOONER)
            close = [it for it in close if not later[it]]
        if rivals := [it for it in close if it != lead and not self._same_signal(lead, it)]:
            found.append(note("doubt: rivals", rivals[:4]))
        if self.faint:
            found.append(note("doubt: faint", [lead]))
        elif breaks.form[lead] != HABIT and self.baseline.equations.wanders[lead]:
            found.append(note("doubt: drift", [lead]))
        elif self._outlasts_baseline(lead):
            found.append(note("doubt: short", [lead]))
        if self.searched and np.mean(breaks.broken & (breaks.form != HABIT)) > _WIDESPREAD:
            found.append(note("doubt: spread", [lead]))
        around = self.track.values[max(self.first + onset - LEAD, 0) : self.first + onset + 2]
        unknown = habits.having("set point") & self.moved & (np.ptp(around, axis=0) > 0)
        unknown &= np.isin(range(len(unknown)), self.baseline.equations.parents(lead, slice(None)))
        alone = breaks.deeds[lead] == "woke" and breaks.broken.sum() == 1
        if unknown.any() or alone or breaks.deeds[lead] == "beyond":
            found.append(note("doubt: move", np.flatnonzero(unknown).tolist() or [lead]))
        if any(0 <= start - onset <= RUNDOWN for start, _ in standstills(self.event)):
            found.append(note("doubt: shutdown", [lead]))
        return found

    @property
    def faint(self) -> bool:
        least = max(_CLEAR * self.breaks.limit, _CLEAR / 2 * self._searched_limit * self.searched)
        return bool(self.breaks.nats[self.order[0]] < least)

    @property
    def confidence(self) -> str | None:
        return ("low" if self.doubts else "high") if self.causes else None

    @cached_property
    def target(self) -> int | None:
        """The tag wanted, or else the one that the leading cause moved furthest."""
        if self.wanted is not None or not self.causes:
            return self.wanted
        departure = self.departure * self.moved
        departure[:, [self.causes[0], *np.flatnonzero(self.baseline.habits.having("constant"))]] = 0
        squares = np.sum(departure**2, axis=0)
        explained = squares - np.sum((departure - self.effect(self.causes[0])) ** 2, axis=0)
        reached = explained > EXPLAINED * squares
        return int(np.where(reached, explained, 0).argmax()) if reached.any() else None

    def effect(self, cause: int) -> Floats:
        """(row, tag): how far a cause moved each tag, with the breaks that it set off.

        The leading one also answers for what equations miss because it drove them out of range.
        """
        tags = [cause, *(it for it, root in self.follows.items() if root == cause)]
        return self._response(tags, strained=cause == self.order[0])

    def reaches(self, cause: int, rows: slice) -> bool:
        """Whether a cause accounts for most of how some sound tag stands on these rows."""
        actual = self.departure[rows] * ~self.breaks.broken * self.baseline.habits.having("reading")
        squares, left = (
            np.sum(actual**2, axis=0),
            np.sum((actual - self.effect(cause)[rows]) ** 2, axis=0),
        )
        return bool((left < squares / 2)[np.abs(actual).max(axis=0) > _FAR].any())

    def share(self, movement: Floats, tag: int | None = None) -> float:
        """How much of a tag's excursion `movement` accounts for; by default, of the one wanted."""
        whole = self.departure[:, self.wanted if tag is None else tag]
        return float(movement @ whole / max(float(whole @ whole), 1e-300))

    @cached_property
    def _suspects(self) -> Ints:
        order = np.argsort(-self.breaks.weight, kind="stable")
        return order[self.breaks.broken[order]][:_MOST_SUSPECTS]

    def _response(self, tags: list[int], *, strained: bool = False) -> Floats:
        shocks, unmodelled = np.zeros(self.departure.shape), self.baseline.habits.unmodelled
        if strained:
            event = self.event.part(rows := slice(max(self.breaks.onset[tags[0]], 0), None))
            share = event.doubt[:, FORECAST] / (np.abs(event.surprise[:, FORECAST]) + 1e-9)
            shocks[rows] = event.errors * np.nan_to_num(share).clip(max=1) * ~self.breaks.broken
        for tag in tags:
            rows = slice(max(self.breaks.onset[tag], 0), None)
            shocks[rows, tag] = (self.departure if unmodelled[tag] else self.event.errors)[
                rows, tag
            ]
        return response(self.baseline.equations, shocks, self.event.mode, self._reach)

    def _following(self, tag: int) -> Floats:
        """How the others would move, were this tag alone led along its course."""
        course, rows = np.zeros(self.departure.shape), slice(self.breaks.onset[tag], None)
        course[rows, tag] = self.departure[rows, tag]
        return response(self.baseline.equations, course, self.event.mode, self._reach, led=tag)

    @cached_property
    def _reach(self) -> Floats:
        return np.asarray(10 * np.maximum(np.abs(self.departure).max(axis=0), 1))

    @cached_property
    def _trigger(self) -> int | None:
        """The first break, if it had carried the strongest off by the time that one gave way.

        A linear equation fails where a tag is driven far from normal, as a column does in a flood.
        """
        breaks, strongest = self.breaks, int(self._own_weight.argmax())
        if not breaks.broken.any():
            return None
        if (sensor := self._misread(strongest)) is not None:
            return sensor
        first = int(np.where(breaks.broken, breaks.alarm, len(self.departure)).argmin())
        # Spikes can hide a tag's first rows, so its child may alarm first though it began later.
        parents = self.baseline.equations.parents(first)
        lead = breaks.onset[first] - breaks.onset[parents]
        if len(parents := parents[breaks.broken[parents] & (lead > 0) & (lead <= OUTAGE)]):
            first = int(parents[breaks.weight[parents].argmax()])
        rows = np.arange(breaks.alarm[first] + _SOONER - 1, breaks.alarm[strongest])
        rows = rows[np.abs(self.departure[rows, strongest]) > _CARRIED][: LEAD // 3]
        if not len(rows) or breaks.weight[first] < _LEAST_WEIGHT * breaks.weight[strongest]:
            return None
        share = np.median(self._following(first)[rows, strongest] / self.departure[rows, strongest])
        return first if _LEAST_CARRIED < share < 2 else None

    def _misread(self, tag: int) -> int | None:
        """A parent whose shift this tag's errors only cancel: nothing moved but its reading."""
        breaks, parents = self.breaks, self.baseline.equations.parents(tag)
        shifted = breaks.shifted > breaks.limit
        weighty = breaks.weight > _BLAMED_SHARE * breaks.weight[tag]
        parents = parents[shifted[tag] & (shifted & weighty)[parents]]
        for parent in parents[np.argsort(-breaks.weight[parents])].tolist():
            due, felt = (self._response(it)[:, tag].mean() for it in ([parent], [parent, tag]))
            if abs(felt) < EXPLAINED * abs(due):
                return int(parent)
        return None

    def _set_off(self, tag: int, near: list[int]) -> bool:
        """Whether the leading cause can answer for a break that no equation ties to it."""
        breaks, lead = self.breaks, int(self.order[0])
        if lead == self._trigger and tag == self._own_weight.argmax():
            return True
        if breaks.onset[tag] < breaks.onset[lead] - _SOONER:
            return False
        if HABIT in (breaks.form[tag], breaks.form[lead]):
            # Equations know nothing of such tags, so only the timing can tell.
            return bool(breaks.onset[tag] <= breaks.onset[lead] + LEAD)
        driven = [it for it in near if it >= 0 and self.moved[it]]
        return any(self.share(self._lead_response[:, it], it) > EXPLAINED for it in driven)

    @cached_property
    def _lead_response(self) -> Floats:
        return self._response([int(self.order[0])])

    def _same_signal(self, first: int, second: int) -> bool:
        if HABIT in (self.breaks.form[first], self.breaks.form[second]):
            return False
        sound = (self.event.cells[:, [first, second]] == SOUND).all(axis=1)
        a, b = self.event.values[sound, first], self.event.values[sound, second]
        return bool(
            len(a)
            and np.sum((a - np.sign(a @ b) * b) ** 2) < (1 - _SAME_SIGNAL) * np.var(a) * len(a)
        )

    def _stands_out(self) -> bool:
        """Whether the breaks survive having been searched for.

        Any record holds tags that do something for the first time. If that may be on any row, its
        chance of being among the last r of n is r / n. Those that begin together count once. In a
        machine of mostly flags, a measured tag's first big move is such a thing too.
        """
        breaks, length = self.breaks, len(self.event.mode)
        measured = (breaks.form != HABIT) | (np.array(breaks.deeds) == "frozen")
        is_machine = self.baseline.habits.having("flag", "on/off").mean() > _MACHINE
        if (breaks.nats[measured] > self._searched_limit).any() and not is_machine:
            return True
        lasting = breaks.broken & ~measured & (breaks.stop >= length - _SOONER)
        left = length - np.unique(breaks.onset[lasting] // 2 * 2)
        surprise = np.log((self.baseline.calibration.rows + length) / left) - _NOVELTY_COST
        return bool(lasting.sum() > 1 and surprise.clip(0).sum() > _NOVELTY_COST)

    def _outlasts_baseline(self, lead: int) -> bool:
        """The event is much the longer, and its evidence thin or a flag's that was searched for."""
        rows, breaks = len(self.departure), self.breaks
        thin = breaks.nats[lead] < rows or (self.searched and breaks.form[lead] == HABIT)
        return bool(thin and rows > _LONGER * self.baseline.calibration.rows)

    @property
    def _searched_limit(self) -> float:
        drifting = self.baseline.equations.drift.mean() > _DRIFTING
        return (_SEARCHED_DRIFTING if drifting else _SEARCHED) * self.breaks.limit

    def _is_deliberate(self, tag: int) -> bool:
        """A set point that the plant simply follows, or a flag that came and went unanswered."""
        deed = self.breaks.deeds[tag]
        values = self.event.values[:, tag]
        return deed == "beyond" or (deed == "woke" and values[-1] == 0 and len(set(values)) == 2)
