"""Values as a JSON tree that points to arrays in a zip archive, and back. No code is stored.

Whatever JSON has no word for is an object with one key, which names its kind.
"""

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import datetime, timedelta
from struct import unpack_from
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

import numpy as np
import pandas as pd
import pyarrow as pa

# Measurements hardly compress, and trying takes twenty times as long as writing them.
_MOST_FLOATS_COMPRESSED = 20_000
# Object columns of these kinds come back from Arrow as they went in.
_ARROW_OBJECTS = ("date", "time", "decimal", "string")
_MISSING = {"NaT": pd.NaT, "<NA>": pd.NA}
# The frequencies that no string spells out.
_OFFSETS = {
    "DateOffset": pd.DateOffset,
    "CustomBusinessDay": pd.offsets.CustomBusinessDay,
    "CustomBusinessMonthBegin": pd.offsets.CustomBusinessMonthBegin,
    "CustomBusinessMonthEnd": pd.offsets.CustomBusinessMonthEnd,
}
# What a byte of the manifest may grow to, as lists and then as values.
JSON_GROWTH = 40
# Places among the fields of Arrow's Message, DictionaryBatch and RecordBatch.
_HEADER, _DICTIONARY_BATCH, _COMPRESSION = 2, 1, 3


class TooLargeError(Exception):
    """An archive would take more memory than it is allowed."""


class Encoder:
    def __init__(self, archive: ZipFile, classes: Mapping[str, type]) -> None:
        self.archive = archive
        self.kinds = {cls: kind for kind, cls in classes.items()}

    def encode(self, value: Any) -> Any:
        match value:
            case np.generic():
                return {"scalar": self._array(np.asarray(value))}
            case float() if not math.isfinite(value):
                return {"float": repr(value)}
            case None | bool() | int() | float() | str():
                return value
            case list():
                return [self.encode(each) for each in value]
            case tuple():
                return {"tuple": self.encode(list(value))}
            case Mapping():
                return {"dict": [self.encode([key, each]) for key, each in value.items()]}
            case np.ndarray() if value.dtype == object:
                return {"objects": [self.encode(list(value.flat)), value.shape]}
            case np.ndarray():
                return {"array": self._array(value)}
            case _ if value is pd.NaT or value is pd.NA:
                return {"missing": repr(value)}
            case datetime() | timedelta():
                return {"time": self._column(pd.Series([value]))}
        if is_dataclass(value) and (name := self.kinds.get(type(value))):
            parts = {it.name: self.encode(getattr(value, it.name)) for it in fields(value)}
            return {"object": [name, parts]}
        return self._labelled(value)

    def _labelled(self, value: Any) -> Any:
        match value:
            case pd.RangeIndex():
                return {"range": self.encode([value.start, value.stop, value.step, value.name])}
            case pd.MultiIndex():
                parts = [list(value.levels), list(map(np.array, value.codes)), list(value.names)]
                return {"levels": self.encode(parts)}
            case pd.Index():
                step = self._step(value.freq) if value.dtype.kind in "mM" else None
                return {
                    "index": [
                        self._column(pd.Series(value, dtype=value.dtype)),
                        self.encode(value.name),
                        step,
                    ]
                }
            case pd.Series():
                return {"series": [self._column(value), *self.encode([value.index, value.name])]}
            case pd.DataFrame():
                columns = [self._column(column) for _, column in value.items()]
                return {"frame": [columns, *self.encode([value.index, value.columns])]}
        from xarray import DataArray

        if not isinstance(value, DataArray):
            raise TypeError(f"A result cannot hold a {type(value).__name__}: {value!r}")
        coords = {
            name: (
                it.dims,
                value.indexes[name] if it.dtype == object and it.dims == (name,) else it.data,
            )
            for name, it in value.coords.items()
        }
        return {"cube": self.encode([value.data, coords, value.dims, value.name, value.attrs])}

    def _step(self, freq: Any) -> Any:
        if type(freq).__name__ not in _OFFSETS:
            return freq and freq.freqstr
        parts: dict[str, Any] = {
            key: it for key, it in freq.kwds.items() if isinstance(it, int | float | str)
        }
        if holidays := getattr(freq, "holidays", None):
            parts["holidays"] = np.array(holidays)
        return self.encode([type(freq).__name__, freq.n, freq.normalize, parts])

    def _column(self, column: pd.Series) -> Any:
        plain = isinstance(column.dtype, np.dtype)
        held = pd.api.types.infer_dtype(column, skipna=False)
        if plain and held not in _ARROW_OBJECTS:
            return self.encode(column.to_numpy())
        table = pa.Table.from_pandas(column.to_frame("values"), preserve_index=False)
        member = self._member("arrow", ZIP_DEFLATED)
        with self.archive.open(member, "w", force_zip64=True) as file:
            with pa.ipc.new_stream(file, table.schema) as stream:
                stream.write_table(table)
            return {"texts" if plain and held == "string" else "arrow": member.filename}

    def _array(self, array: np.ndarray[Any, Any]) -> str:
        bulky = array.dtype.kind in "fcM" and array.size > _MOST_FLOATS_COMPRESSED
        member = self._member("npy", ZIP_STORED if bulky else ZIP_DEFLATED)
        with self.archive.open(member, "w", force_zip64=True) as file:
            np.save(file, array if array.flags.forc else array.copy(), allow_pickle=False)
        return member.filename

    def _member(self, suffix: str, compression: int) -> ZipInfo:
        member = ZipInfo(f"{len(self.archive.filelist)}.{suffix}")
        member.compress_type = min(compression, self.archive.compression)
        return member


class Decoder:
    def __init__(self, archive: ZipFile, classes: Mapping[str, type], allowance: int) -> None:
        """`allowance` is in bytes of memory. All is counted against it before it is built."""
        self.archive, self.classes, self.allowance = archive, classes, allowance

    def manifest(self, member: str) -> Any:
        return json.loads(self._read(member, JSON_GROWTH))

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(each) for each in node]
        if not isinstance(node, dict):
            return node
        ((kind, content),) = node.items()
        if kind == "object":
            name, parts = content
            values = {key: self.decode(each) for key, each in parts.items()}
            tables = {it.name for it in fields(self.classes[name]) if it.type is pd.DataFrame}
            _check(all(isinstance(values[key], pd.DataFrame) for key in tables & set(values)))
            return self.classes[name](**values)
        return self._built(kind, self.decode(content))

    def _spend(self, size: int) -> None:
        self.allowance -= size
        if self.allowance < 0:
            raise TooLargeError

    def _read(self, member: str, growth: int = 1) -> bytes:
        size = self.archive.getinfo(member).file_size
        self._spend(growth * size)
        with self.archive.open(member) as file:
            return file.read(size + 1)

    def _array(self, member: str) -> np.ndarray[Any, Any]:
        size = self.archive.getinfo(member).file_size
        self._spend(size)
        with self.archive.open(member) as file:
            array: np.ndarray[Any, Any] = np.lib.format.read_array(file, allow_pickle=False)
        # Items of no bytes, or rows of no items, take room only once they are in a frame.
        self._spend(0 if array.nbytes else 8 * max((array.size, *array.shape)))
        return array

    def _built(self, kind: str, content: Any) -> Any:
        match kind, content:
            case "float", text:
                return float(text)
            case "tuple", items:
                return tuple(items)
            case "dict", pairs:
                return dict(pairs)
            case "missing", text:
                return _MISSING[text]
            case "array" | "scalar", member:
                return self._array(member) if kind == "array" else self._array(member)[()]
            case "objects", [items, shape]:
                return np.fromiter(items, object, len(items)).reshape(shape)
            case "arrow" | "texts", member:
                stream = self._read(member)
                # We never compress within Arrow, which would unpack before we could count.
                _check(not any(map(_is_compressed, pa.ipc.MessageReader.open_stream(stream))))
                table = pa.ipc.open_stream(stream).read_all()
                self._spend(8 * table.num_rows * table.num_columns)
                column = table.to_pandas()["values"]
                column = column.astype(object) if kind == "texts" else column
                return column.to_numpy() if column.dtype == object else column.array
            case "time", values:
                return pd.Series(values).iloc[0]
            case "range", [start, stop, step, name]:
                self._spend(8 * len(range(start, stop, step)))
                return pd.RangeIndex(start, stop, step, name=name)
            case "levels", [levels, codes, names]:
                return pd.MultiIndex(levels, codes, names=names)
            case "index", [values, name, step]:
                index = pd.Index(values, values.dtype, name=name, tupleize_cols=False)
                return _with_step(index, step)
            case "series", [values, index, name]:
                _check(values.shape == index.shape)
                return pd.Series(values, index, values.dtype, name)
            case "frame", [columns, index, labels]:
                _check(all(column.shape == index.shape for column in columns))
                parts = {
                    at: pd.Series(it, dtype=it.dtype, copy=False) for at, it in enumerate(columns)
                }
                frame = pd.DataFrame(parts, pd.RangeIndex(len(index)))
                frame.index, frame.columns = index, labels
                return frame
            case "cube", parts:
                from xarray import DataArray

                return DataArray(*parts)
        raise ValueError(f"unknown kind of value {kind!r}")


def _is_compressed(message: pa.ipc.Message) -> bool:
    """pyarrow does not say, so this looks in the FlatBuffers tables of Arrow's Message.fbs."""
    data = message.metadata.to_pybytes()

    def follow(table: int, field: int) -> int:
        """Where the table in one field of another starts; 0 if there is none."""
        layout = table - unpack_from("<i", data, table)[0]
        places = unpack_from(f"<{unpack_from('<H', data, layout)[0] // 2}H", data, layout)[2:]
        place = places[field] if field < len(places) else 0
        return int(place and table + place + unpack_from("<I", data, table + place)[0])

    if message.type == "schema":
        return False
    header = follow(unpack_from("<I", data)[0], _HEADER)
    batch = follow(header, _DICTIONARY_BATCH) if message.type == "dictionary" else header
    # Older versions could name a codec elsewhere.
    return message.metadata_version < pa.ipc.MetadataVersion.V5 or bool(follow(batch, _COMPRESSION))


def _with_step(index: pd.Index, step: Any) -> pd.Index:
    """The labels are whole without their frequency, so one that does not fit is left off."""
    with suppress(ValueError):
        if isinstance(step, list):
            name, count, normalize, parts = step
            holidays = {"holidays": list(parts.pop("holidays"))} if "holidays" in parts else {}
            step = _OFFSETS[name](count, normalize, **parts, **holidays)
        if step is not None:
            return type(index)(index, freq=step)
    return index


def _check(holds: bool) -> None:
    if not holds:
        raise ValueError("a value of the wrong shape or type")
