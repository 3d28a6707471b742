"""The saved file: a zip archive of one JSON manifest and the arrays that it points to."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from rootward.results.encoding import JSON_GROWTH, Decoder, Encoder, TooLargeError
from rootward.results.finding import Finding
from rootward.results.kinds import KINDS
from rootward.runtime.errors import DataError
from rootward.runtime.files import PathLike, atomic_path, expanded

FORMAT = 2
"""Raised whenever an earlier release would misread the file or lack one of its fields."""
_MANIFEST = "rootward.json"
# The archive opens with this empty member, so that even a stump of it can be recognised.
_MARK = "rootward-result"
MEMORY, MEMORY_PER_BYTE = 250_000_000, 100
"""Loading a file may take this many bytes, and this many more for each byte of the file."""


def save(finding: Finding, path: PathLike) -> None:
    with atomic_path(path) as scratch:
        _write(finding, scratch, ZIP_DEFLATED)
        with ZipFile(scratch) as archive:
            sizes = {each.filename: each.file_size for each in archive.infolist()}
        # Nearly all zeros, say. Left as large as it is, it stays within what `load` allows.
        if sum(sizes.values()) + JSON_GROWTH * sizes[_MANIFEST] > _allowance(scratch) / 4:
            _write(finding, scratch, ZIP_STORED)


def _write(finding: Finding, path: Path, compression: int) -> None:
    with ZipFile(path, "w", compression) as archive:
        archive.writestr(ZipInfo(_MARK), "")
        tree = Encoder(archive, KINDS).encode(finding)
        manifest = {"format": FORMAT, "rootward": version("rootward"), "result": tree}
        archive.writestr(ZipInfo(_MANIFEST), json.dumps(manifest, allow_nan=False), compression)


def _allowance(path: Path) -> int:
    return MEMORY + MEMORY_PER_BYTE * path.stat().st_size


def load(path: PathLike) -> Any:
    """Open a result that `save` or `--out` wrote. Nothing in the file is run as code."""
    name, path = str(path), expanded(path)
    try:
        with path.open("rb") as file:
            opening = file.read(64)
    except OSError as error:
        raise DataError(f"Cannot open {name!r}: {error.strerror}. Check the path.") from error
    if not (opening.startswith(b"PK") and _MARK.encode() in opening):
        raise DataError(
            f"{name!r} is not a saved rootward result. Give a file that save() or --out wrote, "
            "such as result.rootward."
        )
    try:
        with ZipFile(path) as archive:
            decoder = Decoder(archive, KINDS, _allowance(path))
            manifest = decoder.manifest(_MANIFEST)
            if manifest["format"] <= FORMAT:
                return decoder.decode({"object": manifest["result"]["object"]})
    except (TooLargeError, MemoryError) as error:
        raise DataError(
            f"{name!r} asks for more memory than is free, or than the limit of "
            f"{MEMORY // 10**6} MB plus {MEMORY_PER_BYTE} times its size. It may be damaged: "
            "copy it again, or repeat the analysis."
        ) from error
    except Exception as error:  # zip, JSON, NumPy, Arrow and pandas each have their own kinds
        raise DataError(
            f"{name!r} is cut short or damaged. Copy it again, or repeat the analysis."
        ) from error
    raise DataError(
        f"{name!r} is in format {manifest['format']}, from a newer rootward "
        f"({manifest.get('rootward')}). This one ({version('rootward')}) reads up to format "
        f"{FORMAT}: upgrade it."
    )
