"""Results to standard output and to files; notes and errors to standard error."""

import mimetypes
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Self

from rootward.cli import interruption
from rootward.cli.options import DIAGNOSIS, ESTIMATOR, LEARNING, READER, flag
from rootward.runtime.errors import DataError
from rootward.runtime.files import atomic_path, check_replaceable, expanded
from rootward.runtime.progress import harmless

if TYPE_CHECKING:
    from rootward.results.finding import Finding

Writers = Mapping[str, Callable[[Path], object]]
REPORT, SAVED, LINKS, RANKING = "report.html", "result.rootward", "links.csv", "ranking.csv"
EVENT_LIST = "events.csv"
_TABLES = {"bands.csv": "by_band", "subjects.csv": "by_subject"}
_OPTIONS = "|".join([*READER, *ESTIMATOR, *DIAGNOSIS, *LEARNING])


@dataclass(frozen=True)
class Folder:
    path: Path
    inputs: Sequence[Path]

    @classmethod
    def checked(cls, path: Path | None, inputs: Sequence[Path], table: str) -> Self | None:
        """The folder for a result, refused now rather than after a long fit."""
        if path is None:
            return None
        path = expanded(path)
        refuse_file_name(path, f"a folder for {REPORT}, {table} and {SAVED}")
        folder = cls(path, [expanded(each) for each in inputs])
        folder.check([REPORT, table, SAVED])
        return folder

    def check(self, names: Sequence[str]) -> None:
        try:
            for target in (self.path / name for name in names):
                if target.is_dir():
                    raise DataError(f"{str(target)!r} is a folder. Move it, or use another --out.")
                if target.exists() and any(
                    it.exists() and it.samefile(target) for it in self.inputs
                ):
                    raise DataError(f"{str(target)!r} is an input, and stays. Use another --out.")
                if target.name in (LINKS, RANKING, *_TABLES):
                    check_replaceable(target)
            nearest = next(it for it in (self.path, *self.path.parents) if it.exists())
            TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise self._unwritable(error) from error

    def write(self, writers: Writers) -> None:
        """Every file is written in full before any of them takes its name."""
        self.check(list(writers))
        missing = [it for it in (self.path, *self.path.parents) if not it.exists()]
        try:
            with interruption.unwinding(), ExitStack() as pending:
                for name, writer in writers.items():
                    writer(pending.enter_context(atomic_path(self.path / name)))
            missing = []
        except OSError as error:
            raise self._unwritable(error) from error
        finally:
            for made in missing:
                with suppress(OSError):
                    made.rmdir()
        tell(f"Wrote {', '.join(str(self.path / name) for name in writers)}")

    def _unwritable(self, error: OSError) -> DataError:
        return DataError(
            f"Cannot write to {str(self.path)!r}: {error.strerror}. Use another --out."
        )


def saved_file(path: Path) -> Path:
    path = expanded(path)
    return path / SAVED if path.is_dir() else path


def refuse_file_name(path: Path, wanted: str) -> None:
    """Nobody who asks for report.pdf wants a folder of that name."""
    if mimetypes.guess_type(path)[0] and not path.exists():
        raise DataError(f"--out {path} names a file. Give {wanted}.")


def files_of(finding: "Finding") -> Writers:
    table = RANKING if hasattr(finding, "ranking") else LINKS
    table = EVENT_LIST if hasattr(finding, "events") else table
    extras = {name: getattr(finding, field, None) for name, field in _TABLES.items()}
    more = {name: partial(_write_table, it) for name, it in extras.items() if it is not None}
    return {REPORT: finding.report, table: finding.export, **more, SAVED: finding.save}


def _write_table(table: object, path: Path) -> None:
    from rootward.views.exports import table_as_csv

    path.write_bytes(table_as_csv(table).encode(errors="replace"))


def present(finding: "Finding", subject: str, folder: Folder | None, as_json: bool | None) -> None:
    finding = replace(finding, subject=subject)
    try:
        show(finding, as_json)
    finally:
        # A reader such as `head` may close the pipe, and the files are still wanted.
        if folder:
            folder.write(files_of(finding))


def show(finding: "Finding", as_json: bool | None = False) -> None:
    from rootward.views import exports, terminal

    for note in finding.notes:
        tell(f"Note: {note}")
    if as_json:
        print(exports.as_json(finding), end="")
    else:
        terminal.show(finding)
    sys.stdout.flush()


def tell(message: str) -> None:
    print(harmless(with_flags(message)), file=sys.stderr)


def with_flags(message: str) -> str:
    """The library's messages advise `resample=`; here that is `--resample`."""
    values = r"False\b|True\b|\[[\d, ]+\]|\['.*?'\]|.?"
    return re.sub(rf"(?<=[ (])({_OPTIONS})=({values})", _as_flag, message)


def _as_flag(match: re.Match[str]) -> str:
    name, value = match.groups()
    if value in ("True", "False"):
        negated = "monthfirst" if name == "dayfirst" else f"no_{name}"
        return flag(name if value == "True" else negated)
    if value.startswith("['"):
        return " ".join(f"{flag(name)} '{each}'" for each in value[2:-2].split("', '"))
    if value.startswith("[") and value.endswith("]"):
        value = value[1:-1].replace(" ", "")
    return flag(name) + (value if value in " .,;:)" else f" {value}")
