"""A user's lead field and regions, from arrays and dicts or from MNE's objects, checked."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.record import Name, Record, unknown_name
from rootward.io.eeg import vertex_names
from rootward.io.intake import Data
from rootward.linear import checks
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.errors import DataError
from rootward.text.phrases import quoted

Forward = Any
"""A (sensor, source) array or frame, an MNE Forward, or a file of one."""
Regions = Any
"""The channels or sources of each region by name, a JSON file of those, or MNE labels."""


@dataclass(frozen=True, eq=False)
class LeadField:
    gain: Floats
    """(sensor, source, orientation)."""
    sensors: Ints
    """The column of each in the record."""
    names: tuple[Name, ...]
    positions: Floats | None = None
    unreferenced: bool = False
    """Its potentials are against infinity, and the data's against some electrode."""


def lead_field(forward: Forward, record: Record) -> LeadField:
    if isinstance(forward, Mapping) and "sol" in forward:
        rows, sensors = _matched(forward["sol"]["row_names"], record)
        gain = np.asarray(forward["sol"]["data"], float)[rows]
        names = vertex_names([space["vertno"] for space in forward["src"]], forward["src"].kind)
        gain = gain.reshape(len(rows), len(names), -1)
        return LeadField(gain, sensors, names, forward["source_rr"], unreferenced=True)
    if isinstance(forward, pd.DataFrame) and set(forward.index) & set(record.names):
        rows, sensors = _matched(list(forward.index), record)
        gain = checks.numbers("forward", forward.to_numpy()[rows], sensor=None, source=None)
        return LeadField(gain[..., None], sensors, tuple(forward.columns))
    gain = checks.numbers("forward", forward, sensor=len(record.names), source=None)
    names = tuple(f"s{at}" for at in range(gain.shape[1]))
    return LeadField(gain[..., None], np.arange(len(gain)), names)


def _matched(names: list[Name], record: Record) -> tuple[Ints, Ints]:
    rows = pd.Index(names).get_indexer(record.names)
    if np.count_nonzero(rows >= 0) < 2:
        raise DataError(
            f"forward is for the channels {quoted(names)}, and the data have "
            f"{quoted(record.names)}. Compute it from this recording's info."
        )
    return rows[rows >= 0], np.flatnonzero(rows >= 0)


def members_of(regions: Regions, names: tuple[Name, ...], kind: str) -> dict[Name, Ints]:
    """The positions among `names` of each region's members, which are channels or sources."""
    if not isinstance(regions, Mapping):
        regions = {label.name: label for label in _labels(regions)}
    place: dict[Any, int] = dict(enumerate(range(len(names))))
    place |= {name: at for at, name in enumerate(names)}
    found, owner = {}, dict[int, Name]()
    for region, given in regions.items():
        if hasattr(given, "hemi"):
            listed = [name for name in _vertices(given) if name in place]
        else:
            single = isinstance(given, str) or not isinstance(given, Iterable)
            listed = [given] if single else list(given)
        if not listed:
            raise DataError(f"The region {region!r} holds no {kind}. Leave it out, or widen it.")
        for member in listed:
            if not isinstance(member, str | int | np.integer) or member not in place:
                raise unknown_name("regions", member, names, f"a {kind} here")
            if owner.setdefault(place[member], region) != region:
                raise DataError(
                    f"The {kind} {member!r} is in both {owner[place[member]]!r} and {region!r}. "
                    "Keep it in one."
                )
        found[region] = np.unique([place[member] for member in listed])
    if len(found) < 2:
        raise DataError("Links need two regions. Give at least two in regions=.")
    return found


def _labels(regions: Any) -> list[Any]:
    listed = list(regions) if isinstance(regions, Iterable) else [regions]
    if not all(hasattr(each, "hemi") for each in listed):
        raise DataError(
            "regions is neither a dict nor a list of MNE labels. Give each region's channels or "
            "sources by its name, as in {'front': ['Fz', 'F3'], 'back': ['Oz']}."
        )
    if len({each.name for each in listed}) < len(listed):
        raise DataError("Some labels in regions have the same name. Give a dict of them by name.")
    return listed


def _vertices(label: Any) -> Iterator[str]:
    for half in (label.lh, label.rh) if label.hemi == "both" else (label,):
        yield from (f"{half.hemi}:{vertex}" for vertex in half.vertices)


def label_courses(data: Data, labels: list[Any]) -> tuple[Data, bool]:
    """The data, and whether they were MNE's (label, time) arrays, which are now named trials."""
    names = [label.name for label in _labels(labels)]
    if isinstance(data, np.ndarray) and data.ndim == 2:
        data = [data]
    if isinstance(data, Iterator) and not hasattr(data, "info"):
        first = list(islice(data, 1))
        data = chain(first, data)
    else:
        first = list(data[:1]) if isinstance(data, list | tuple | np.ndarray) else []
    if not first or not isinstance(first[0], np.ndarray):
        return data, False

    def named(course: Floats) -> pd.DataFrame:
        return pd.DataFrame(
            checks.numbers("A trial", course, label=len(names), time=None).T, columns=names
        )

    return map(named, data) if isinstance(data, Iterator) else list(map(named, data)), True
