"""Files of named arrays: NumPy's and MATLAB's."""

import math
import re
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.record import Name, Record
from rootward.io.arrays import from_array, from_array_like
from rootward.io.files.recordings import is_hdf5
from rootward.io.limits import check_size
from rootward.io.options import Options
from rootward.io.tables.columns import distinct_names
from rootward.io.tables.frames import from_frame
from rootward.io.tables.times import TIME, words
from rootward.io.timing.clock import clock_of_numbers
from rootward.io.trials import joined, like_first
from rootward.runtime.errors import DataError, import_extra
from rootward.text.phrases import quoted

_RATE = re.compile(r"(?i)fs|sr|s_?rate|s_?freq|fsample|sampl(e|ing)_?(rate|freq(uency)?)")
_TIMES = re.compile(r"t ?out|t(ime)? ?(vec(tor)?|axis)|datenums?")
_DATENUM_1970 = 719_529
_NAMES = re.compile(r"(?i)((ch(an(nel)?)?|var(iable)?|tag)_?)?(labels?|names)|channels|tags")


def from_numpy(path: Path, options: Options) -> Record:
    # Mapped, so that its size is checked before it is read; copied, to outlive the file.
    record = from_array_like(np.load(path, mmap_mode="r", allow_pickle=False), options)
    return replace(record, values=np.array(record.values))


def from_archive(path: Path, options: Options) -> Record:
    with zipfile.ZipFile(path) as archive:
        # No cell takes less than a byte, and none of a number more than 16.
        _check_cells(sum(member.file_size for member in archive.infolist()) // 8)
    with np.load(path, allow_pickle=False) as arrays:
        return _from_arrays(dict(arrays), options)


def from_matlab(path: Path, options: Options) -> Record:
    """Matrices, or the trials of a FieldTrip or EEGLAB structure. Time is the longer side."""
    import scipy.io

    library = scipy.io
    if is_hdf5(path):
        library = import_extra("pymatreader", "eeg", "Reading MATLAB 7.3 files")
    try:
        _check_cells(sum(math.prod(shape) for _, shape, _ in library.whosmat(path)))
        if library is scipy.io:
            content = scipy.io.loadmat(path, simplify_cells=True)
        else:
            content = library.read_mat(path)
    except (scipy.io.matlab.MatReadError, TypeError, IndexError) as error:
        raise ValueError(error) from error
    arrays = dict(_leaves("", content))
    largest = max(arrays, key=lambda name: arrays[name].size, default="")
    if not arrays or arrays[largest].ndim not in (2, 3):
        return _from_arrays(arrays, options, timed=True)
    # The cells of one array are trials. A matrix of another name is something else.
    stem, sides = largest.split("{")[0], _sides(arrays[largest].shape)
    order = [sides.index(side) for side in ("trials", "time", "variables") if side in sides]
    for name, array in arrays.items():
        own = name.split("{")[0] == stem and array.ndim == len(order)
        arrays[name] = array.transpose(order) if own else array.ravel()
    record = _from_arrays(arrays, options, timed=True)
    return replace(record, notes=(f"Read {stem!r} as ({', '.join(sides)}).", *record.notes))


def _sides(shape: tuple[int, ...]) -> list[str]:
    if shape[0] < shape[1]:
        return ["variables", "time", "trials"][: len(shape)]
    if shape[0] < shape[-1]:
        return ["trials", "variables", "time"]
    return ["time", "variables", "trials"][: len(shape)]


def _check_cells(cells: int) -> None:
    check_size(cells // 1000, 1000)


def _leaves(name: str, value: Any) -> Iterator[tuple[str, np.ndarray]]:
    """The arrays within MATLAB's structures and cells, under MATLAB's names for them."""
    is_cell = isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object)
    if isinstance(value, dict):
        for key, each in value.items():
            if not key.startswith("__") and key != "cfg":  # FieldTrip's history
                yield from _leaves(f"{name}.{key}".lstrip("."), each)
    elif is_cell and all(isinstance(each, str) for each in np.ravel(np.array(value, object))):
        yield name, np.array(value, dtype=str)
    elif is_cell:
        for number, each in enumerate(value, 1):
            yield from _leaves(f"{name}{{{number}}}", each)
    elif (array := np.asarray(value)).dtype.kind in "biufcU" and array.size:
        yield name, array


def _time_column(arrays: Mapping[str, np.ndarray], rows: int) -> tuple[str, pd.Series] | None:
    """The name of MATLAB's vector of times, and those times as a table would hold them.

    They are seconds, or days if `datenum` gave them. Whole numbers may only count the rows.
    """
    for name, array in arrays.items():
        word = words(name.rpartition(".")[2].split("{")[0])
        if not (TIME.fullmatch(word) or _TIMES.fullmatch(word)) or array.shape != (rows,):
            continue
        if array.dtype.kind in "iuf" and (array[1:] > array[:-1]).all():
            if abs(array[0] - _DATENUM_1970) < 100 * 365:
                elapsed = np.rint((array - _DATENUM_1970) * 86_400_000.0)
                return name, pd.Series(pd.to_datetime(elapsed, unit="ms"), name="time")
            bare = clock_of_numbers(array, name, word, []).tick_seconds is None
            return name, pd.Series(
                array, name=f"{word} [s]" if bare and (array % 1).any() else word
            )
    return None


def _from_arrays(arrays: Mapping[str, np.ndarray], options: Options, timed: bool = False) -> Record:
    """Each matrix is a trial. Where there is none, the longest flat arrays are a table."""

    def called(pattern: re.Pattern[str]) -> list[str]:
        return [name for name in arrays if pattern.fullmatch(name.rpartition(".")[2])]

    used = [name for name, array in arrays.items() if array.ndim > 1]
    rows = (
        arrays[used[0]].shape[-2] if used else max((it.size for it in arrays.values()), default=0)
    )
    timed = timed and options.time is None and not called(_RATE)
    vector, times = (timed and _time_column(arrays, rows)) or (None, None)
    if used:
        width = arrays[used[0]].shape[-1]
        labels = [name for name in called(_NAMES) if arrays[name].shape == (width,)][:1]
        names: list[Name] | None = None
        if labels:
            names = distinct_names([str(each).strip() for each in arrays[labels[0]]], [])
        records = [from_array(arrays[name], options, names) for name in used]
        record = joined([like_first(it, records[0], number) for number, it in enumerate(records)])
        if times is not None:
            record = _at_times(record, times)
        used += labels
    else:
        used = [name for name, array in arrays.items() if array.size == rows > 1]
        if not used:
            raise DataError(
                "It holds no array of numbers. Save a MATLAB table with writetable, as CSV."
            )
        table = pd.DataFrame({it.rpartition(".")[2]: arrays[it] for it in used if it != vector})
        if times is not None:
            table[times.name], options = times, replace(options, time=times.name)
        record = from_frame(table, options)
    for name in called(_RATE):
        if arrays[name].size == 1 and arrays[name].dtype.kind in "iuf" and arrays[name] > 0:
            record = replace(record, interval=record.interval or 1 / arrays[name].item())
            used.append(name)
    unused = dict.fromkeys(name.split("{")[0] for name in arrays if name not in used)
    notes = []
    if vector is not None and times is not None:
        stem = vector.split("{")[0]
        unused.pop(stem, None)
        notes.append(f"Read {stem!r} as the column {times.name!r}.")
    notes += [f"Left out the arrays {quoted(unused)}."] if unused else []
    return replace(record, notes=(*notes, *record.notes))


def _at_times(record: Record, times: pd.Series) -> Record:
    """One recording is laid out as any table, holes and all. Trials take only the interval."""
    options = Options(time=times.name, trial=False)
    if len(record.bounds) == 2:
        return from_frame(record.frame.set_index(times), replace(options, columns=record.names))
    one = from_frame(pd.DataFrame({"x": np.nan}, index=times), options)
    return replace(record, interval=one.interval)
