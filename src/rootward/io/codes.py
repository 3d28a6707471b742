"""Numbers that stand for no reading: infinity, and missing-value codes such as -9999."""

from collections import Counter
from dataclasses import replace

import numpy as np

from rootward.data.record import Record
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.text.phrases import counted, in_brief, tallied

_NINES = [10**digits - 10.0**-decimals for digits in range(2, 10) for decimals in range(4)]
_LIMITS = [2**bits - less for bits in (15, 16, 31, 32) for less in (0, 1)]
_CUSTOMARY = [999.25, 9999.25, 6999, 7777, 7999, 8888, 9998, *10.0 ** np.arange(6, 39)]
_SIZES = np.array([*_NINES, *_LIMITS, *_CUSTOMARY])
_CODES = np.sort(np.r_[_SIZES, -_SIZES, -200, -777, -888, -998])
# Any value is a code that lies this many times further out than all the readings.
_DWARFING = 1e10
_LANE_CELLS = 4096


def without_codes(record: Record) -> Record:
    """The record with gaps for its codes. Its values are copied only if it has some."""
    values = record.values
    infinite, coded, found = Counter[object](), Counter[object](), set[float]()
    for column in _suspects(values):
        readings, name = record.values[:, column], record.names[column]
        endless = np.isinf(readings)
        codes = _codes_among(np.unique(readings[np.isfinite(readings)]))
        if not (len(codes) or endless.any()):
            continue
        if values is record.values:
            values = values.copy()
        marked = np.isin(readings, codes)
        values[marked | endless, column] = np.nan
        infinite[name], coded[name] = int(endless.sum()), int(marked.sum())
        found.update(codes)
    if values is record.values:
        return record
    notes = []
    if count := infinite.total():
        notes.append(f"Read {counted(count, 'infinite value')} as gaps, in {tallied(+infinite)}.")
    if count := coded.total():
        shown = in_brief(f"{code:.10g}" for code in sorted(found))
        notes.append(
            f"Read {counted(count, 'missing-value code')} ({shown}) as gaps, in {tallied(+coded)}."
        )
    return replace(record, values=values, notes=(*record.notes, *notes))


def _suspects(values: Floats) -> Ints:
    """The columns whose least or greatest value may be a code."""
    ends = np.array([_reduced(np.fmin, values), _reduced(np.fmax, values)])
    rows = np.arange(1, len(values), len(values) // 64 + 1)
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.abs(values[rows] - values[rows - 1])
        least = np.where(steps > 0, steps, np.inf).min(axis=0, initial=np.inf)
        dwarfed = (ends[1] - ends[0]) / _DWARFING > np.where(np.isinf(least), 0, least)
    return np.flatnonzero(dwarfed | (np.isinf(ends) | _is_customary(ends)).any(axis=0))


def _reduced(operation: np.ufunc, values: Floats) -> Floats:
    """Reduce over rows. Laying many side by side gives NumPy long loops."""
    width = values.shape[1]
    together = max(_LANE_CELLS // width, 1)
    if whole := len(values) // together * together:
        lanes = operation.reduce(values[:whole].reshape(-1, together * width))
        values = np.concatenate([lanes.reshape(together, width), values[whole:]])
    reduced: Floats = operation.reduce(values)
    return reduced


def _is_customary(values: Floats) -> Bools:
    # Single precision turns -999.9 into -999.90002.
    slack = 1e-7 * np.abs(np.nan_to_num(values, posinf=0, neginf=0))
    return np.searchsorted(_CODES, values - slack) < np.searchsorted(_CODES, values + slack)


def _codes_among(levels: Floats) -> Floats:
    """Which of a tag's sorted, distinct values are codes."""
    if not len(levels):
        return levels
    wild = _is_dwarfing(levels)
    customary = _is_customary(levels) & ~wild
    readings = levels[~(wild | customary)]
    isolated = [code for code in levels[customary] if _is_isolated(code, readings)]
    return np.append(levels[wild], isolated)


def _is_dwarfing(levels: Floats) -> Bools:
    """Up to three values so far beyond all others that those would round to nothing beside them."""
    middle = levels[len(levels) // 2] if len(levels) >= 10 else min(levels, key=abs)
    distances = np.abs(levels / 2 - middle / 2)
    furthest = np.sort(distances[distances > 0])[-4:]
    bound = furthest[:-1][furthest[1:] / _DWARFING > furthest[:-1]].min(initial=np.inf)
    # Among a few levels, such as 0, 1e-17 and 1, the small one may be only rounding.
    return np.asarray((distances > bound) & ((len(levels) >= 10) | (np.abs(levels) >= 1e20)))


def _is_isolated(code: float, readings: Floats) -> bool:
    """Whether an empty span parts a value from the readings, far wider than any at their edge."""
    if len(readings) < 2:
        # 0 and 65535 are the states of a switch.
        return (code <= -999 and -code not in _LIMITS) or code >= 1e20
    if readings[0] < code < readings[-1]:
        return False
    if code <= -999 and readings[0] >= 0:
        return True
    edge = readings[:10] if code < readings[0] else readings[:-11:-1]
    span, reach = abs(code - edge[0]), readings[-1] - readings[0]
    if span < 20 * abs(edge[-1] - edge[0]) / (len(edge) - 1):
        return False
    # A valve or a humidity may well jump to 99.
    return bool(code < 0 <= readings[0] or span > reach * (0.1 if abs(code) >= 999 else 3))
