"""The rootward command. NumPy and pandas are imported only once a command runs, not for --help."""

import gc
import sys

from rootward.cli import interruption
from rootward.cli.commands import command
from rootward.runtime import progress
from rootward.runtime.errors import DataError, MissingExtraError

BAD_INPUT = 2


def main() -> None:
    interruption.stop_at_once()
    # Imports make a million objects and no garbage: searching them costs a tenth of a short run.
    gc.set_threshold(200_000)
    progress.respell = _with_flags
    try:
        run(sys.argv[1:])
    finally:
        gc.freeze()


def run(arguments: list[str]) -> None:
    """Always ends in SystemExit."""
    try:
        command().main(arguments, prog_name="rootward")
    except (DataError, MissingExtraError) as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
    except MemoryError:
        _fail("There is not enough memory. Use --columns or --resample to make the data smaller.")


def _with_flags(message: str) -> str:
    from rootward.cli.output import with_flags

    return with_flags(message)


def _fail(message: str) -> None:
    from rootward.cli.output import tell

    tell(f"Error: {message}")
    sys.exit(BAD_INPUT)
