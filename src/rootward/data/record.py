"""The one form in which every estimator receives its data."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.tags import Tag
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.errors import DataError

Name = str | int
MIXED = frozenset({"eeg", "mag", "grad", "csd", "source"})
"""The types of channel that each hear many sources at once."""
BRAIN = MIXED | {"seeg", "ecog", "dbs"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Record:
    """Evenly sampled numbers, in one or more unbroken stretches laid end to end."""

    values: Floats
    """(row, variable), in the user's units. NaN is a gap; there is no infinity."""
    names: tuple[Name, ...]
    index: pd.Index
    """A label for each row: its time or number, under its trial where there are several."""
    bounds: Ints
    """Stretch i is rows bounds[i]:bounds[i + 1]. No lag crosses from one into the next."""
    interval: float | None = None
    """Seconds from one row to the next, where known."""
    units: Mapping[Name, str] = field(default_factory=dict)
    descriptions: Mapping[Name, str] = field(default_factory=dict)
    tags: Mapping[Name, Tag] = field(default_factory=dict)
    """What a tag sheet says of each variable."""
    notes: tuple[str, ...] = ()
    input_rows: Ints | None = None
    """Where each row of the user's frame went (-1: left out), unless all stayed where they were."""
    input_index: pd.Index | None = None
    """The labels of the user's frame. None where the record's own rows are the input's."""
    channel_types: Mapping[Name, str] = field(default_factory=dict)
    """In a recording, each channel's type as MNE names it: "eeg", "mag", "grad", "seeg"."""
    positions: Mapping[Name, tuple[float, ...]] = field(default_factory=dict)
    """(x, y, z) in metres of the channels that have one: EEG on the head, MEG in the device."""
    lowpass: float | None = None
    """The cut-off in Hz of the low-pass filter that a recording states."""

    @property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.values, index=self.index, columns=list(self.names))

    @property
    def rate(self) -> float | None:
        """Rows a second, where known."""
        return None if self.interval is None else 1 / self.interval

    @property
    def stretches(self) -> list[slice]:
        return [slice(int(start), int(stop)) for start, stop in pairwise(self.bounds)]

    def labelled(self, per_row: np.ndarray[Any, Any], columns: Iterable[Name]) -> pd.DataFrame:
        """A (row, column) array as a frame on the input's rows and labels.

        An input row that was left out holds NaN, False or -1, whichever the array's type has.
        """
        if self.input_rows is not None:
            per_row = per_row[self.input_rows]
            per_row[self.input_rows < 0] = {"b": False, "i": -1}.get(per_row.dtype.kind, np.nan)
        index = self.index if self.input_index is None else self.input_index
        return pd.DataFrame(per_row, index=index, columns=list(columns), copy=False)

    def having(self, role: str) -> list[int]:
        """The columns to which the tag sheet gives a role."""
        given = {name for name, tag in self.tags.items() if tag.role == role}
        return [column for column, name in enumerate(self.names) if name in given]

    def position(self, name: Name, option: str) -> int:
        """The column that the user means by `name`, given for `option`."""
        if np.isscalar(name) and name in self.names:
            return self.names.index(name)
        if isinstance(name, int | np.integer) and 0 <= name < len(self.names):
            return int(name)
        raise unknown_name(option, name, self.names, "a variable")

    def __repr__(self) -> str:
        rows, variables = self.values.shape
        trials = f" in {len(self.bounds) - 1:,} stretches" if len(self.bounds) > 2 else ""
        return f"<Record of {variables:,} variables by {rows:,} rows{trials}>"


def unknown_name(option: str, name: Name, names: Iterable[Name], kind: str) -> DataError:
    """The error for an option that names nothing in the data, with the nearest names."""
    known = [str(each) for each in names]
    hint = ", ".join(map(repr, get_close_matches(str(name), known) or known[:10]))
    return DataError(f"{option} names {name!r}, which is not {kind}. Did you mean {hint}?")
