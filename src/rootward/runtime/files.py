"""Output files that appear whole or not at all, and never in place of the user's data."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from rootward.runtime.errors import DataError

PathLike = str | os.PathLike[str]

# The columns that mark a table of links, and a ranking.
_OUR_TABLES = (
    {b"source", b"target", b"strength"},
    {b"variable", b"score", b"reason", b"blamed"},
    {b"start", b"stop", b"cause", b"family"},
)


def expanded(path: PathLike) -> Path:
    """With the home folder for `~`. Excel's `~$book.xlsx` names no user, and stays as it is."""
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"The path is a {type(path).__name__}. Give a string or a Path.")
    return Path(os.path.expanduser(path))


@contextmanager
def atomic_path(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which replaces it if the block succeeds."""
    final = expanded(path)
    final.parent.mkdir(parents=True, exist_ok=True)
    scratch = final.with_name(f".{uuid4().hex}{final.suffix}")
    try:
        yield scratch
        if _header(final) != _header(scratch):
            check_replaceable(final)
        scratch.replace(final)
    finally:
        scratch.unlink(missing_ok=True)


def check_replaceable(path: Path) -> None:
    """Refuse a CSV file that we did not write: it may be the only copy of some data."""
    header = _header(path)
    if header is not None and not any(columns <= header for columns in _OUR_TABLES):
        raise DataError(
            f"{str(path)!r} holds a table that rootward did not write, and stays. "
            "Choose another name, or delete it first."
        )


def _header(path: Path) -> set[bytes] | None:
    """The cells of a CSV file's first line. None for an empty file, or one of another kind."""
    if path.suffix.lower() != ".csv" or not path.is_file():
        return None
    with path.open("rb") as file:
        line = file.readline(4096).removeprefix(b"\xef\xbb\xbf")
    return set(re.split(rb'[,;"\r\n]', line)) if line else None
