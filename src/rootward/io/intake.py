"""Whatever a user passes as `data`, turned into a Record."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import pandas as pd

from rootward.data.record import Name, Record
from rootward.io.arrays import from_array_like
from rootward.io.codes import without_codes
from rootward.io.options import Options
from rootward.io.tables.frames import from_frame
from rootward.io.tables.roles import names_tags, names_trials
from rootward.io.tables.times import TIME, words
from rootward.io.timing.resampling import Period, resampled
from rootward.io.trials import joined, like_first
from rootward.runtime.errors import DataError
from rootward.text.phrases import duration

Data = Any
"""A path, Record, frame, array, MNE object, or a list or iterator of them as trials."""
Tags = Any
"""A tag sheet: a path, a frame, or a mapping from each tag to its description or its fields."""


def as_record(data: Data, *, rate: float | None = None, tags: Tags = None) -> Record:
    """One Record of all the data. Its values may be the user's own array: never write to them."""
    return joined(list(iter_records(data, rate=rate, tags=tags)))


def iter_records(data: Data, *, rate: float | None = None, tags: Tags = None) -> Iterator[Record]:
    """A Record for each item of a list or iterator, read only when it is asked for.

    All have the first one's variables, in its order. Other data gives a single Record.
    """
    return records_of(data, Options(rate=rate), tags=tags)


def records_of(
    data: Data, options: Options, resample: Period | None = None, tags: Tags = None
) -> Iterator[Record]:
    if tags is not None:
        from rootward.io.sheet import Sheet

        tags = Sheet.of(tags)
    first = None
    for number, item in enumerate(data if _is_collection(data) else [data]):
        record = _at_rate(_record_of(item, options), options.rate)
        if not isinstance(item, Record):
            record = without_codes(record)
        if tags is not None:
            record = tags.over(record)
        if resample is not None:
            record = resampled(record, resample)
        first = first or record
        yield like_first(record, first, number)
    if first is None:
        raise DataError("The data has no trials. If it is an iterator, it may have been used up.")


def _library(data: Data) -> set[str]:
    """The packages that define an object's classes, so that none has to be imported to ask."""
    return {kind.__module__.partition(".")[0] for kind in type(data).__mro__}


def _is_collection(data: Data) -> bool:
    if isinstance(data, list | tuple):
        return not (data and _is_row(data[0]))
    single = isinstance(data, str | bytes | Mapping) or "mne" in _library(data)
    return isinstance(data, Iterable) and not (
        single or hasattr(data, "shape") or hasattr(data, "read")
    )


def _is_row(item: Data) -> bool:
    """Whether a list that starts so is one nested array, rather than a list of trials."""
    cell = item[0] if isinstance(item, list | tuple) and item else item
    return cell is None or isinstance(cell, Real)


def _record_of(data: Data, options: Options) -> Record:
    if options.names_roles and (isinstance(data, Record) or getattr(data, "ndim", 0) == 3):
        raise DataError(
            "time=, trial= and tag= name columns of a table, and this data has its rows and trials "
            "laid out already. Give them with the file or frame itself."
        )
    if isinstance(data, Record):
        picked = options.picked(data.names)
        if len(picked) == len(data.names):
            return data
        names = tuple(data.names[position] for position in picked)
        return replace(data, values=data.values.take(picked, axis=1), names=names)
    if isinstance(data, str | os.PathLike) or hasattr(data, "read"):
        from rootward.io.files.opening import from_file

        return from_file(data, options)
    if "mne" in _library(data):
        from rootward.io.eeg import from_mne

        return from_mne(data, options)
    if _library(data) & {"polars", "pyarrow"} and hasattr(data, "to_pandas"):
        data = data.to_pandas()
    elif "xarray" in _library(data) and getattr(data, "ndim", 2) in (2, 3):
        data = _frame_of_cube(data) if hasattr(data, "ndim") else data.to_dataframe()
    if isinstance(data, pd.DataFrame | pd.Series):
        return from_frame(pd.DataFrame(data), options)
    if isinstance(data, list | tuple) or hasattr(data, "__array__"):
        return from_array_like(data, options)
    raise DataError(
        f"The data is a {type(data).__name__}. Give a path, a pandas or polars frame, an array, "
        "MNE Raw or Epochs, or a list of them as trials."
    )


def _frame_of_cube(cube: Data) -> pd.DataFrame:
    """An xarray DataArray, whose dimensions may have any names and order."""

    def like_time(dim: Name) -> tuple[bool, bool, bool, int]:
        kind = cube[dim].dtype.kind
        named = TIME.fullmatch(words(dim)) is not None and not names_trials(dim)
        return kind in "mM", named, kind in "iuf" and not names_tags(dim), cube.sizes[dim]

    def like_tags(dim: Name) -> tuple[bool, bool, bool, int]:
        text = cube[dim].dtype.kind in "OUS"
        return names_tags(dim), not names_trials(dim), text, cube.dims.index(dim)

    time = max(cube.dims, key=like_time)
    *trial, tag = sorted(set(cube.dims) - {time}, key=like_tags)
    rows = cube.get_index(time).rename(time)
    if trial:
        rows = pd.MultiIndex.from_product([cube.get_index(*trial), rows], names=["trial", time])
    values = cube.transpose(*trial, time, tag).to_numpy().reshape(len(rows), cube.sizes[tag])
    names = cube.get_index(tag) if tag in cube.coords else [f"x{n}" for n in range(cube.sizes[tag])]
    return pd.DataFrame(values, rows, names)


def _at_rate(record: Record, rate: float | None) -> Record:
    if rate is None:
        return record
    notes = record.notes
    if record.interval and abs(record.interval * rate - 1) > 0.01:
        notes += (
            f"The times say that rows are {duration(record.interval)} apart. "
            f"Used {duration(1 / rate)}, as rate= says.",
        )
    return replace(record, interval=1 / float(rate), notes=notes)
