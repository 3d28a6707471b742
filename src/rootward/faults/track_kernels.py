"""The equations run forwards over rows: modes, gaps, spikes and each tag's surprises.

Nothing here looks at a later row, and all that is remembered is in a Memory of fixed size.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rootward.faults.equations import BALANCE, FORECAST, LEVEL, Equations
from rootward.faults.track import (
    FROZEN,
    GAIN,
    GAP,
    HABIT,
    OUTAGE,
    ROUNDED,
    SPIKE,
    STILL,
    WITHHELD,
    Track,
)
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.compiled import flat_kernel, inner

# A broken habit has no size. It counts as a surprise of so many standard deviations a row.
_BROKEN = 10.0
_SUSPECT, _CONFIRMED, _DOF, _UNEXPLAINED = 3.5, 4.0, 8.0, 0.25
_SPIKE_LOSS, _RUN_LOSS, SELDOM = 2.0, 11.5, 3
# Beyond the range that it was learnt on, a relation is trusted to this share of what it carries.
_TRUST, _REACH = 0.3, 10.0
_SWITCH_COST = 6.0
# A push is measured against those of so many recent rows, and counts up to so many deviations.
_PUSH_ROWS, _MOST_PUSH = 50, 2.0
_FROZEN_STAYS, _FROZEN_ROWS, _STILL_ROWS = 5, 10, 4
# The plant stands still while most tags move by less than this share of their usual pace.
_CALM = 0.1
_READING, _HELD, _SWITCH, _FLAG, _SET_POINT, _CONSTANT, _DERIVED = range(7)
CODES = {"reading": _READING, "held": _HELD, "on/off": _SWITCH, "set point": _SET_POINT}
CODES |= {"constant": _CONSTANT, "flag": _FLAG}
CODES |= dict.fromkeys(("counter", "angle", "unread"), _DERIVED)


class Memory(NamedTuple):
    """The first three are rings of (row, tag)."""

    values: Floats
    unsure: Floats
    """The variance of a value that is an estimate."""
    withheld: Floats
    """What a suspected spike would add to its value, were it real."""
    last: Floats
    """(tag,): its last reading."""
    stay: Ints
    """Rows for which it has repeated that reading, and `calm` for which it has hardly moved or
    has lain fallen."""
    calm: Ints
    age: Ints
    """Rows since its last reading."""
    unrest: Ints
    """Recent suspects, less the sound readings since."""
    grain: Floats
    """What its last changes were all multiples of, and `multiples` how many they were."""
    multiples: Ints
    astray: Ints
    """Rows for which an on/off tag has disagreed with its twins."""
    push: Floats
    """(2, tag): the running mean and variance of what its parents add to its forecast."""
    odds: Floats
    """(mode,): log odds against the likeliest."""
    clock: Ints
    """(1,): rows so far."""

    @classmethod
    def blank(cls, equations: Equations) -> Self:
        n_modes, size = equations.means.shape
        values, unsure, withheld = np.zeros((3, equations.depth + 1, size))
        stay, calm, unrest, multiples, astray = np.zeros((5, size), dtype=np.int64)
        last, age, clock = np.full(size, np.nan), np.full(size, OUTAGE), np.zeros(1, np.int64)
        odds, grain = np.zeros(n_modes), np.zeros(size)
        return cls(
            values,
            unsure + 1,
            withheld,
            last,
            stay,
            calm,
            age,
            unrest,
            grain,
            multiples,
            astray,
            np.zeros((2, size)),
            odds,
            clock,
        )


class Plant(NamedTuple):
    source: Ints
    lag: Ints
    coefs: Floats
    noise: Floats
    means: Floats
    anchored: Bools
    limits: Floats
    role: Ints
    step: Floats
    stay: Ints
    pace: Floats
    fallen: Floats
    patience: Ints
    grain: Floats
    twin: Ints
    same: Bools
    slack: Ints


@flat_kernel
def run_rows(
    plant: Plant,
    memory: Memory,
    values: Floats,
    fits: Ints,
    track: Track,
    first: int,
    scratch: tuple[Bools, Floats, Floats, Floats, Floats, Floats],
) -> None:
    """`scratch` is zeros: five by tag, and a ring. Allocating nothing, it compiles sooner."""
    size, depth, low, high = values.shape[1], len(memory.values), plant.limits[0], plant.limits[1]
    judged, rounding, forecast, variance, late, gains = scratch
    for row in range(len(values)):
        t, now = first + row, memory.clock[0] % depth
        coefs, cells = plant.coefs[fits[row]], track.cells[t]
        _read(plant, memory, now, values[row], judged, rounding, cells, track.surprise[t, HABIT])
        _compare_twins(plant, memory, now, track.surprise[t, HABIT])
        mode = 0
        while memory.odds[mode] < 0:
            mode += 1
        for tag in range(size):
            late[tag] = 0.0
        _confirm(plant, memory, now, coefs[mode], mode, judged, gains, late, track, t)
        if len(memory.odds) > 1:
            mode = _choose_mode(plant, memory, now, coefs, mode, judged)
        for tag in range(size):
            mean, unsure, _ = _predict(plant, memory, now, coefs[mode], FORECAST, tag)
            # Fed on their own estimates through a long gap, equations may run away.
            last, reach = memory.values[now - 1, tag], _REACH * (high[tag] - low[tag])
            forecast[tag] = mean
            mean = min(max(mean, min(low[tag] - reach, last)), max(high[tag] + reach, last))
            variance[tag] = plant.noise[mode, FORECAST, tag] ** 2 + unsure + rounding[tag]
            if cells[tag] == GAP or cells[tag] == FROZEN:
                holds = plant.role[tag] != _READING and plant.role[tag] != _DERIVED
                memory.values[now, tag] = memory.values[now - 1, tag] if holds else mean
                unsure = max(variance[tag], memory.unsure[now - 1, tag])
                memory.unsure[now, tag] = min(unsure, 1.0)
        _withhold(plant, memory, now, coefs[mode], mode, judged, forecast, variance, late, track, t)
        _judge(plant, memory, now, coefs[mode], mode, judged, rounding, late, track, t)
        for tag in range(size):
            track.values[t, tag] = memory.values[now, tag]
            if judged[tag]:
                track.errors[t, tag] = memory.values[now, tag] - forecast[tag]
        track.mode[t] = mode
        memory.clock[0] += 1


@inner
def _read(
    plant: Plant,
    memory: Memory,
    now: int,
    row: Floats,
    judged: Bools,
    rounding: Floats,
    cells: NDArray[np.int8],
    habit: NDArray[np.float32],
) -> None:
    """Take in one row, and see what shows without equations: gaps, rounding, broken habits."""
    lively, still = 0, 0
    for tag in range(len(row)):
        value, role = row[tag], plant.role[tag]
        memory.withheld[now, tag], judged[tag] = 0.0, False
        if np.isnan(value):
            memory.age[tag] += 1
            cells[tag] = GAP
            continue
        change = abs(value - memory.last[tag])
        memory.stay[tag] = memory.stay[tag] + 1 if change == 0 else 0
        stopped = change < _CALM * plant.pace[tag] or value < plant.fallen[tag]
        memory.calm[tag] = memory.calm[tag] + 1 if stopped else 0
        lively += plant.pace[tag] > 0
        still += memory.calm[tag] >= _STILL_ROWS
        if change > 0 and role == _READING:
            ratio = max(change, memory.grain[tag]) / min(change, memory.grain[tag])
            if ratio < 6.5 and abs(ratio - np.round(ratio)) < 1e-3:
                memory.grain[tag] = min(change, memory.grain[tag])
                memory.multiples[tag] += 1
            else:
                memory.grain[tag], memory.multiples[tag] = change, 0
        grain = max(memory.grain[tag] if memory.multiples[tag] >= 2 else 0.0, plant.grain[tag])
        coarse = grain > 2.5 * plant.step[tag] and grain > 0.5 * plant.noise[0, BALANCE, tag]
        # Rounding errors of a slow tag last, so their largest size is allowed for.
        rounding[tag] = grain**2 / 4 if coarse else 0.0
        memory.values[now, tag], memory.unsure[now, tag] = value, rounding[tag]
        if memory.age[tag] >= OUTAGE:
            for back in range(1, min(memory.age[tag] + 1, len(memory.values))):
                memory.values[now - back, tag], memory.withheld[now - back, tag] = value, 0.0
                memory.unsure[now - back, tag] = 1.0
        elif role == _HELD and change == 0:
            memory.values[now, tag] = memory.values[now - 1, tag]
            memory.unsure[now, tag] = memory.unsure[now - 1, tag]
        else:
            judged[tag] = role != _SET_POINT and role != _FLAG
        memory.last[tag], memory.age[tag], habit[tag] = value, 0, 0.0
        low, high = plant.limits[0, tag], plant.limits[1, tag]
        if role in (_SWITCH, _FLAG):
            memory.values[now, tag] = min(max(value, low), high)
        elif role == _SET_POINT:
            if not 3 * low - 2 * high <= value <= 3 * high - 2 * low:
                habit[tag] = _BROKEN * np.sign(value)
        elif coarse:
            cells[tag] = ROUNDED
        elif role <= _HELD:
            long = memory.stay[tag] > _FROZEN_STAYS * plant.stay[tag] + _FROZEN_ROWS
            # At an end of its range a tag is at rest, like a pump that is off, or at its limit.
            if long and (low < value < high or plant.stay[tag] <= 2) and abs(value) < _BROKEN / 2:
                cells[tag], judged[tag], habit[tag] = FROZEN, False, _BROKEN
    if still >= 2 and 2 * still > lively:
        for tag in range(len(row)):
            cells[tag], judged[tag], habit[tag] = STILL, False, np.nan
            memory.age[tag] = OUTAGE


@inner
def _compare_twins(plant: Plant, memory: Memory, now: int, habit: NDArray[np.float32]) -> None:
    """An on/off tag breaks its habit once it has been at odds with half its twins for too long."""
    for tag in range(len(habit)):
        if plant.twin[tag, 0] < 0 or np.isnan(habit[tag]):
            continue
        on, against, count = memory.values[now, tag] > 0, 0, 0
        for at in range(plant.twin.shape[1]):
            twin = plant.twin[tag, at]
            if twin >= 0 and memory.age[twin] == 0:
                count += 1
                against += ((memory.values[now, twin] > 0) == on) != plant.same[tag, at]
        memory.astray[tag] = memory.astray[tag] + 1 if 2 * against >= max(count, 1) else 0
        if memory.astray[tag] > plant.slack[tag]:
            habit[tag] = _BROKEN if on else -_BROKEN


@inner
def _predict(
    plant: Plant, memory: Memory, now: int, coefs: Floats, form: int, tag: int
) -> tuple[float, float, float]:
    """The prediction, its variance through estimated values, and how much of it extrapolates."""
    mean, unsure, beyond = coefs[form, tag, -1], 0.0, 0.0
    for term in range(plant.source.shape[2]):
        source, row = plant.source[form, tag, term], now - plant.lag[form, tag, term]
        if source < 0:
            break
        coef, value = coefs[form, tag, term], memory.values[row, source]
        mean += coef * value
        unsure += coef**2 * memory.unsure[row, source]
        if source != tag:
            beyond += coef * (
                value - min(max(value, plant.limits[0, source]), plant.limits[1, source])
            )
    return mean, unsure, beyond


@inner
def _loss(error: float, variance: float) -> float:
    """Student's negative log density, but for its scale."""
    return float((_DOF + 1) / 2 * np.log1p(error**2 / variance / _DOF))


@inner
def _confirm(
    plant: Plant,
    memory: Memory,
    now: int,
    coefs: Floats,
    mode: int,
    judged: Bools,
    gains: Floats,
    late: Floats,
    track: Track,
    t: int,
) -> None:
    """A withheld reading was real if this row is forecast far better with it than without."""
    for collecting in (True, False):
        for tag in range(len(judged)):
            error, variance = np.nan, 0.0
            for term in range(plant.source.shape[2] if judged[tag] else 0):
                source, lag = plant.source[FORECAST, tag, term], plant.lag[FORECAST, tag, term]
                if source < 0:
                    break
                if memory.withheld[now - lag, source] == 0:
                    continue
                if not collecting:
                    if gains[lag, source] > _CONFIRMED:
                        _restore(plant, memory, now, lag, source, mode, late, track, t)
                    gains[lag, source] = 0.0
                    continue
                if np.isnan(error):
                    mean, variance, _ = _predict(plant, memory, now, coefs, FORECAST, tag)
                    error = memory.values[now, tag] - mean
                    variance += plant.noise[mode, FORECAST, tag] ** 2
                effect = coefs[FORECAST, tag, term] * memory.withheld[now - lag, source]
                # This reading may be a spike too, which is likelier where patience is long.
                most = _SPIKE_LOSS + _RUN_LOSS / plant.patience[tag]
                gains[lag, source] += min(_loss(error, variance), most)
                gains[lag, source] -= min(_loss(error - effect, variance), most)


@inner
def _restore(
    plant: Plant,
    memory: Memory,
    now: int,
    lag: int,
    tag: int,
    mode: int,
    late: Floats,
    track: Track,
    t: int,
) -> None:
    excess = memory.withheld[now - lag, tag]
    memory.values[now - lag, tag] += excess
    memory.withheld[now - lag, tag] = memory.unsure[now - lag, tag] = 0.0
    if plant.role[tag] != _CONSTANT and abs(excess) > abs(late[tag]) * plant.noise[mode, 0, tag]:
        late[tag] = excess / plant.noise[mode, FORECAST, tag]
    if t >= lag:
        track.cells[t - lag, tag] = WITHHELD
        track.values[t - lag, tag] += excess
        track.errors[t - lag, tag] = excess


@inner
def _choose_mode(
    plant: Plant, memory: Memory, now: int, coefs: Floats, current: int, judged: Bools
) -> int:
    """One step of Viterbi's recursion. A new mode may also open with a jump to its own levels."""
    odds, best, likeliest, jumped = memory.odds, -np.inf, 0, False
    for mode in range(len(odds)):
        smooth, abrupt = max(odds[mode], -_SWITCH_COST), -2 * _SWITCH_COST
        for tag in range(len(judged)):
            if not judged[tag] or plant.role[tag] == _CONSTANT:
                continue
            mean, variance, _ = _predict(plant, memory, now, coefs[mode], FORECAST, tag)
            error, carried = memory.values[now, tag] - mean, 0.0
            variance += plant.noise[mode, FORECAST, tag] ** 2
            for term in range(plant.source.shape[2]):
                source = plant.source[FORECAST, tag, term]
                if source < 0:
                    break
                shift = plant.means[mode, source] - plant.means[current, source]
                carried += coefs[mode, FORECAST, tag, term] * shift
            smooth -= _loss(error, variance) + np.log(variance) / 2
            abrupt -= _loss(error - carried, variance) + np.log(variance) / 2
        odds[mode] = max(smooth, abrupt)
        if odds[mode] > best:
            best, likeliest, jumped = odds[mode], mode, abrupt > smooth
    for mode in range(len(odds)):
        odds[mode] -= best
    mode = likeliest
    if jumped:
        for back in range(1, len(memory.values)):
            for tag in range(len(judged)):
                memory.values[now - back, tag] += plant.means[mode, tag] - plant.means[current, tag]
    return mode


@inner
def _withhold(
    plant: Plant,
    memory: Memory,
    now: int,
    coefs: Floats,
    mode: int,
    judged: Bools,
    forecast: Floats,
    variance: Floats,
    late: Floats,
    track: Track,
    t: int,
) -> None:
    """Put its forecast in place of a reading that may be a spike, until later rows tell."""
    for tag in range(len(judged)):
        if not judged[tag] or plant.role[tag] == _SWITCH:
            continue
        value = memory.values[now, tag]
        suspect = value != 0
        if plant.role[tag] != _CONSTANT:
            suspect = (value - forecast[tag]) ** 2 > _SUSPECT**2 * variance[tag]
            if suspect and memory.unrest[tag] == 0 and plant.patience[tag] <= SELDOM:
                # A rare spike is in one sensor. What the others show on the same row has happened.
                mean, _, _ = _predict(plant, memory, now, coefs, BALANCE, tag)
                suspect = abs(value - mean) > _UNEXPLAINED * abs(value - forecast[tag])
        if not suspect:
            memory.unrest[tag] = max(memory.unrest[tag] - 1, 0)
            continue
        memory.unrest[tag] += 1
        if memory.unrest[tag] >= plant.patience[tag] or late[tag] != 0:
            # Where spikes are common, the next one must not pass on this reading's credit.
            credit = OUTAGE if plant.patience[tag] <= SELDOM else 0
            memory.unrest[tag] = min(memory.unrest[tag], plant.patience[tag] + credit)
            for lag in range(1, min(plant.patience[tag] + 1, len(memory.values))):
                if memory.withheld[now - lag, tag] != 0:
                    _restore(plant, memory, now, lag, tag, mode, late, track, t)
        else:
            memory.withheld[now, tag] = value - forecast[tag]
    for tag in range(len(judged)):
        if memory.withheld[now, tag] != 0:
            memory.values[now, tag] = forecast[tag]
            memory.unsure[now, tag] = min(variance[tag], 1.0)
            track.cells[t, tag], judged[tag] = SPIKE, False


@inner
def _is_alone(plant: Plant, form: int, tag: int) -> bool:
    others = 0
    for source in plant.source[form, tag]:
        others += source >= 0 and source != tag
    return others == 0


@inner
def _push(plant: Plant, memory: Memory, now: int, coefs: Floats, tag: int) -> float:
    """What the parents add to the forecast, in deviations from what they have lately added."""
    push = -memory.push[0, tag]
    for term in range(plant.source.shape[2]):
        source, row = plant.source[FORECAST, tag, term], now - plant.lag[FORECAST, tag, term]
        if source < 0:
            break
        if source != tag:
            push += coefs[FORECAST, tag, term] * memory.values[row, source]
    weight = 1 / min(memory.clock[0] + 1, _PUSH_ROWS)
    memory.push[0, tag] += weight * push
    memory.push[1, tag] += weight * (push**2 - memory.push[1, tag])
    if memory.push[1, tag] == 0:
        return np.nan
    return float(min(max(push / np.sqrt(memory.push[1, tag]), -_MOST_PUSH), _MOST_PUSH))


@inner
def _judge(
    plant: Plant,
    memory: Memory,
    now: int,
    coefs: Floats,
    mode: int,
    judged: Bools,
    rounding: Floats,
    late: Floats,
    track: Track,
    t: int,
) -> None:
    for tag in range(len(judged)):
        if plant.role[tag] == _CONSTANT:
            if judged[tag]:
                track.surprise[t, HABIT, tag] = _BROKEN * np.sign(memory.values[now, tag])
            continue
        # A pump may stay off for as long as it likes, unless other tags say that it should run.
        off = plant.role[tag] == _SWITCH or memory.last[tag] <= plant.limits[0, tag]
        resting = off and plant.stay[tag] > _STILL_ROWS and memory.stay[tag] >= plant.stay[tag]
        for form in range((LEVEL + 1 if plant.anchored[tag] else LEVEL) * judged[tag]):
            if resting and _is_alone(plant, form, tag):
                continue
            mean, unsure, beyond = _predict(plant, memory, now, coefs, form, tag)
            spread = np.sqrt(plant.noise[mode, form, tag] ** 2 + unsure + rounding[tag])
            track.surprise[t, form, tag] = (memory.values[now, tag] - mean) / spread
            track.doubt[t, form, tag] = (_TRUST * abs(beyond) + np.sqrt(unsure)) / spread
        if judged[tag] and plant.role[tag] == _READING:
            push = _push(plant, memory, now, coefs, tag)
            track.surprise[t, GAIN, tag] = push * track.surprise[t, FORECAST, tag]
            track.doubt[t, GAIN, tag] = abs(push) * track.doubt[t, FORECAST, tag]
        if late[tag] != 0 and not abs(track.surprise[t, FORECAST, tag]) > abs(late[tag]):
            track.surprise[t, FORECAST, tag] = late[tag]
