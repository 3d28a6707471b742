"""The saved file: a zip archive of one JSON manifest and the arrays that it points to."""

import json
import zlib
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from rootward.results.encoding import Decoder, Encoder
from rootward.results.finding import Finding
from rootward.results.kinds import KINDS
from rootward.runtime.errors import DataError
from rootward.runtime.files import PathLike, atomic_path

FORMAT = 2
"""Raised whenever an earlier release would misread the file or lack one of its fields."""
_MANIFEST = "rootward.json"
# The archive opens with this empty member, so that even a stump of it can be recognised.
_MARK = "rootward-result"
_DAMAGE = (BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError)


def save(finding: Finding, path: PathLike) -> None:
    with atomic_path(path) as scratch, ZipFile(scratch, "w") as archive:
        archive.writestr(ZipInfo(_MARK), "")
        tree = Encoder(archive, KINDS).encode(finding)
        manifest = {"format": FORMAT, "rootward": version("rootward"), "result": tree}
        archive.writestr(ZipInfo(_MANIFEST), json.dumps(manifest, allow_nan=False), ZIP_DEFLATED)


def load(path: PathLike) -> Any:
    """Open a result that `save` or `--out` wrote. Nothing in the file is run as code."""
    name = str(path)
    try:
        with Path(path).open("rb") as file:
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
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] <= FORMAT:
                return Decoder(archive, KINDS).decode(manifest["result"])
    except (*_DAMAGE, OSError) as error:
        raise DataError(
            f"{name!r} is cut short or damaged. Copy it again, or repeat the analysis."
        ) from error
    raise DataError(
        f"{name!r} is in format {manifest['format']}, from a newer rootward "
        f"({manifest.get('rootward')}). This one ({version('rootward')}) reads up to format "
        f"{FORMAT}: upgrade it."
    )
