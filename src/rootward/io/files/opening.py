"""A file of any kind that can be read, as a Record."""

import csv
import math
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from rootward.data.record import Record
from rootward.io.arrays import from_array, from_array_like
from rootward.io.files import recordings, workbooks
from rootward.io.files.layout import Layout
from rootward.io.files.trimming import without_blank_rows, without_footer
from rootward.io.limits import check_size
from rootward.io.options import Options
from rootward.io.tables.frames import from_frame
from rootward.io.tables.roles import columns_to_load
from rootward.io.trials import joined, like_first
from rootward.runtime.errors import DataError
from rootward.runtime.files import PathLike
from rootward.text.phrases import quoted

_UNREAD = (".zip", ".xz", ".7z", ".tar", ".mat", ".h5", ".hdf5", ".json", ".pkl", ".pickle", ".pdf")
_DAMAGE = (OSError, EOFError, ValueError, csv.Error, zipfile.BadZipFile, CalamineError)


def from_file(file: PathLike, options: Options) -> Record:
    """The file's Record, whose rows are those of its time grid."""
    path = Path(file).expanduser()
    if not path.is_file():
        problem = "is a folder. Name the files in it" if path.is_dir() else "does not exist"
        raise DataError(f"{path} {problem}.")
    try:
        record = _read(path, options)
    except DataError as error:
        raise DataError(f"{path.name}: {error}") from None
    except (*_DAMAGE, pa.ArrowException) as error:
        raise DataError(
            f"{path.name} cannot be read: {str(error).strip().rstrip('.')[:300]}. "
            "Check that it is whole, and of the kind that its name says."
        ) from error
    return replace(record, input_rows=None, input_index=None)


def _read(path: Path, options: Options) -> Record:
    name = path.name.lower()
    if name.endswith(recordings.SUFFIXES):
        return recordings.from_recording(path, options)
    if name.endswith((".parquet", ".pq")):
        return _from_parquet(path, options)
    if name.endswith(".npy"):
        return _from_numpy(path, options)
    if name.endswith(".npz"):
        return _from_archive(path, options)
    if name.endswith(workbooks.SUFFIXES):
        return _from_cells(*workbooks.read_workbook(path, options), options)
    if name.endswith(_UNREAD):
        raise DataError("This kind of file is not read. Unpack it, or save it as CSV or Parquet.")
    from rootward.io.files.delimited import read_delimited

    frame, layout, decimal = read_delimited(path, options)
    return _from_cells(frame, layout, replace(options, decimal=decimal))


def _from_cells(frame: pd.DataFrame, layout: Layout, options: Options) -> Record:
    notes = list(layout.notes)
    padding = [name for name in layout.unnamed if name in frame and frame[name].isna().all()]
    frame = without_blank_rows(without_footer(frame.drop(columns=padding), notes))
    record = from_frame(frame, options, layout.units)
    return replace(record, notes=(*notes, *record.notes))


def _from_parquet(path: Path, options: Options) -> Record:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        schema = file.schema_arrow
        stamps = [field.name for field in schema if pa.types.is_temporal(field.type)]
        wanted = columns_to_load(schema.names, stamps, options)
        check_size(file.metadata.num_rows, len(wanted))
        table = file.read(wanted, use_pandas_metadata=True)
    return from_frame(table.to_pandas(split_blocks=True, date_as_object=False), options)


def _from_numpy(path: Path, options: Options) -> Record:
    # Mapped, so that its size is checked before it is read; copied, to outlive the file.
    record = from_array_like(np.load(path, mmap_mode="r", allow_pickle=False), options)
    return replace(record, values=np.array(record.values))


def _from_archive(path: Path, options: Options) -> Record:
    """The arrays of an .npz file: each a variable if they are flat, or else each a trial."""
    with zipfile.ZipFile(path) as archive:
        shapes = []
        for name in archive.namelist():
            with archive.open(name) as member:
                old = np.lib.format.read_magic(member) == (1, 0)
                header = (
                    np.lib.format.read_array_header_1_0
                    if old
                    else np.lib.format.read_array_header_2_0
                )
                shapes.append(header(member))
    cells = sum(math.prod(shape) * -(-dtype.itemsize // 8) for shape, _, dtype in shapes)
    width = max((shape[-1] for shape, _, _ in shapes if len(shape) > 1), default=len(shapes))
    check_size(cells // max(width, 1), width)
    with np.load(path, allow_pickle=False) as arrays:
        if all(len(shape) == 1 for shape, _, _ in shapes):
            return from_frame(pd.DataFrame(dict(arrays)), options)
        records = [from_array(array, options) for array in arrays.values() if array.ndim > 1]
        unused = [
            name for name, (shape, _, _) in zip(arrays, shapes, strict=True) if len(shape) < 2
        ]
    record = joined([like_first(each, records[0], number) for number, each in enumerate(records)])
    notes = (f"Left out the flat arrays {quoted(unused)}.",) if unused else ()
    return replace(record, notes=(*notes, *record.notes))
