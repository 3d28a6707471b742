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
from rootward.io.trials import joined, like_first
from rootward.runtime.errors import DataError, import_extra
from rootward.text.phrases import quoted

_RATE = re.compile(r"(?i)fs|sr|s_?rate|s_?freq|fsample|sampl(e|ing)_?(rate|freq(uency)?)")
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
        return _from_arrays(arrays, options)
    # The cells of one array are trials. A matrix of another name is something else.
    stem, sides = largest.split("{")[0], _sides(arrays[largest].shape)
    order = [sides.index(side) for side in ("trials", "time", "variables") if side in sides]
    for name, array in arrays.items():
        own = name.split("{")[0] == stem and array.ndim == len(order)
        arrays[name] = array.transpose(order) if own else array.ravel()
    record = _from_arrays(arrays, options)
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


def _from_arrays(arrays: Mapping[str, np.ndarray], options: Options) -> Record:
    """Each matrix is a trial. Where there is none, the longest flat arrays are a table."""

    def called(pattern: re.Pattern[str]) -> list[str]:
        return [name for name in arrays if pattern.fullmatch(name.rpartition(".")[2])]

    used = [name for name, array in arrays.items() if array.ndim > 1]
    if used:
        width = arrays[used[0]].shape[-1]
        labels = [name for name in called(_NAMES) if arrays[name].shape == (width,)][:1]
        names: list[Name] | None = None
        if labels:
            names = distinct_names([str(each).strip() for each in arrays[labels[0]]], [])
        records = [from_array(arrays[name], options, names) for name in used]
        record = joined([like_first(it, records[0], number) for number, it in enumerate(records)])
        used += labels
    else:
        longest = max((array.size for array in arrays.values()), default=0)
        used = [name for name, array in arrays.items() if array.size == longest > 1]
        if not used:
            raise DataError(
                "It holds no array of numbers. Save a MATLAB table with writetable, as CSV."
            )
        record = from_frame(
            pd.DataFrame({name.rpartition(".")[2]: arrays[name] for name in used}), options
        )
    for name in called(_RATE):
        if arrays[name].size == 1 and arrays[name].dtype.kind in "iuf" and arrays[name] > 0:
            record = replace(record, interval=record.interval or 1 / arrays[name].item())
            used.append(name)
    unused = dict.fromkeys(name.split("{")[0] for name in arrays if name not in used)
    notes = (f"Left out the arrays {quoted(unused)}.",) if unused else ()
    return replace(record, notes=(*notes, *record.notes))
