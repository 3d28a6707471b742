"""Pipes, compressed files and other encodings, brought to one plain file of UTF-8."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from rootward.io import limits
from rootward.runtime.errors import DataError
from rootward.runtime.progress import stage

BLOCK = 4 * limits.LINE_BYTES

_COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZh9": "bz2", b"\x28\xb5\x2f\xfd": "zstd"}
_SUFFIXES = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
# A lone ° or µ is no evidence of a language, and is most often Western European.
_LEAST_CONFIDENCE = 0.01


@dataclass(frozen=True, kw_only=True)
class Text:
    path: Path
    size: int
    head: bytes
    tail: bytes
    line_end: bytes
    line_ends: int


def spooled(stream: Any, folder: Path) -> Path:
    """All that a stream holds, as a file that can be read twice."""
    path = folder / "stream"
    with path.open("wb") as file:
        while block := stream.read(BLOCK):
            file.write(block.encode() if isinstance(block, str) else block)
            limits.check_text(file.tell())
    return path


def unpacked(path: Path, encoding: str | None, folder: Path, notes: list[str]) -> Text:
    """The file's text, measured. It is refused as soon as it passes a limit."""
    limits.check_text(path.stat().st_size)
    with path.open("rb") as file:
        opening = file.read(4)
    found = (kind for mark, kind in _COMPRESSIONS.items() if opening.startswith(mark))
    compression = next(found, _SUFFIXES.get(path.suffix.lower()))
    with pa.input_stream(str(path), compression=compression) as stream:
        head = stream.read(BLOCK)
        encoding = _checked(encoding) if encoding else _detected(head, notes)
        blocks = _blocks(head, stream, encoding)
        if compression or encoding != "utf-8":
            blocks = _copied(blocks, folder / "text")
        size, line_ends, head, tail, line_end = 0, 0, b"", b"", b"\n"
        with stage(f"Reading {path.name}") as advance:
            for block in blocks:
                if not size:
                    head, line_end = block, b"\n" if b"\n" in block else b"\r"
                count = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(line_end)))
                if not count:
                    limits.check_line(len(block))
                size, line_ends = size + len(block), line_ends + count
                tail = (tail + block[-(2**16) :])[-(2**16) :]
                limits.check_size(line_ends - limits.HEAD_ROWS, 1)
                limits.check_text(size)
                advance()
    path = folder / "text" if compression or encoding != "utf-8" else path
    return Text(path=path, size=size, head=head, tail=tail, line_end=line_end, line_ends=line_ends)


def _checked(encoding: str) -> str:
    try:
        b"a".decode(encoding, "replace")
    except (LookupError, TypeError) as error:
        raise DataError(f"encoding is {encoding!r}. Use a name such as 'cp1251'.") from error
    return codecs.lookup(encoding).name


def _detected(head: bytes, notes: list[str]) -> str:
    if b"\0" not in head[:1000]:
        if head.isascii():
            return "utf-8"
        # Rows of numbers would drown the few words that show the encoding.
        lines = (line for line in head.splitlines() if not line.isascii())
        head = b"\n".join(dict.fromkeys(re.sub(rb"\d+", b"", line) for line in lines))
    import chardet

    found = chardet.detect(head, encoding_era=chardet.EncodingEra.MODERN_WEB)
    if found["encoding"] is None:
        raise DataError("It is not text. Save it as CSV, or give it the suffix of its real format.")
    encoding = _checked(found["encoding"] if found["confidence"] > _LEAST_CONFIDENCE else "cp1252")
    if not encoding.startswith(("utf", "ascii")):
        notes.append(f"Read the text as {encoding}. If names look garbled, give encoding=.")
    return "utf-8" if encoding in ("ascii", "utf-8-sig") else encoding


def _blocks(head: bytes, stream: Any, encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)("replace")
    while head:
        yield head if encoding == "utf-8" else decoder.decode(head).encode()
        head = stream.read(BLOCK)


def _copied(blocks: Iterator[bytes], path: Path) -> Iterator[bytes]:
    with path.open("wb") as file:
        for block in blocks:
            file.write(block)
            yield block
