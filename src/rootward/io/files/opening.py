"""A file or stream of any kind that can be read, as a Record."""

import sys
import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from rootward.data.record import Record
from rootward.io.files import matrices, recordings, workbooks
from rootward.io.files.layout import Layout
from rootward.io.files.trimming import without_blank_rows, without_footer
from rootward.io.files.unpacking import spooled
from rootward.io.limits import check_size
from rootward.io.options import Options
from rootward.io.tables.frames import from_frame
from rootward.io.tables.roles import columns_to_load
from rootward.runtime.errors import DataError
from rootward.runtime.files import PathLike, expanded

_UNREAD = (".zip", ".xz", ".7z", ".tar", ".h5", ".hdf5", ".json", ".pkl", ".pickle", ".pdf")
_DAMAGE = (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error, CalamineError)
# A pipe has no suffix to show its kind.
_OPENINGS = {b"PAR1": ".parquet", b"PK\3\4": ".xlsx", b"\x93NUMPY": ".npy", b"MATLAB ": ".mat"}


def from_file(file: PathLike | IO[Any], options: Options) -> Record:
    """The Record of a path or an open stream, whose rows are those of its time grid."""
    if isinstance(file, str | Path) and str(file) == "-":
        file = sys.stdin.buffer
    source = file if hasattr(file, "read") else expanded(file)
    name = Path(str(getattr(source, "name", "The stream"))).name
    if isinstance(source, Path) and not (source.is_file() or source.is_fifo()):
        problem = "is a folder. Name the files in it" if source.is_dir() else "does not exist"
        raise DataError(f"{source} {problem}.")
    try:
        with TemporaryDirectory(prefix="rootward-") as folder:
            scratch = Path(folder)
            record = _read(_on_disk(source, scratch), options, scratch)
    except DataError as error:
        raise DataError(f"{name}: {error}") from None
    except (*_DAMAGE, pa.ArrowException) as error:
        raise DataError(
            f"{name} cannot be read: {str(error).strip().rstrip('.')[:300]}. "
            "Check that it is whole, and of the kind that its name says."
        ) from error
    return replace(record, input_rows=None, input_index=None)


def _on_disk(source: Any, scratch: Path) -> Path:
    if not isinstance(source, Path):
        return spooled(source, scratch)
    if source.is_file():
        return source
    with source.open("rb") as stream:
        return spooled(stream, scratch)


def _read(path: Path, options: Options, scratch: Path) -> Record:
    with path.open("rb") as file:
        opening = file.read(8)
    name = path.name.lower()
    if not path.suffix:
        name = next((it for mark, it in _OPENINGS.items() if opening.startswith(mark)), name)
    if (
        name.startswith("~$")
        and name.endswith(workbooks.SUFFIXES)
        and not opening.startswith(b"PK")
    ):
        raise DataError(f"It is the lock that Excel keeps on {path.name[2:]}. Give that file.")
    if name.endswith(recordings.SUFFIXES):
        return recordings.from_recording(path, options)
    if name.endswith((".parquet", ".pq")):
        return _from_parquet(path, options)
    if name.endswith(".npy"):
        return matrices.from_numpy(path, options)
    if name.endswith(".npz"):
        return matrices.from_archive(path, options)
    if name.endswith(".mat"):
        return matrices.from_matlab(path, options)
    if name.endswith(workbooks.SUFFIXES):
        return _from_cells(*workbooks.read_workbook(path, options), options)
    if name.endswith(_UNREAD):
        raise DataError("This kind of file is not read. Unpack it, or save it as CSV or Parquet.")
    from rootward.io.files.delimited import read_delimited

    frame, layout, decimal = read_delimited(path, options, scratch)
    return _from_cells(frame, layout, replace(options, decimal=decimal))


def _from_cells(frame: pd.DataFrame, layout: Layout, options: Options) -> Record:
    notes = list(layout.notes)
    padding = [name for name in layout.unnamed if name in frame and frame[name].isna().all()]
    frame = without_blank_rows(without_footer(frame.drop(columns=padding), notes))
    record = from_frame(frame, options, layout.units, layout.interval)
    above = {name: text for name, text in layout.descriptions.items() if name in record.names}
    return replace(
        record, notes=(*notes, *record.notes), descriptions={**above, **record.descriptions}
    )


def _from_parquet(path: Path, options: Options) -> Record:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        schema = file.schema_arrow
        stamps = [field.name for field in schema if pa.types.is_temporal(field.type)]
        wanted = columns_to_load(schema.names, stamps, options)
        check_size(file.metadata.num_rows, len(wanted))
        table = file.read(wanted, use_pandas_metadata=True)
    return from_frame(table.to_pandas(split_blocks=True, date_as_object=False), options)
