"""Notes of a diagnosis."""

from collections.abc import Callable

from rootward.runtime.notes import Note
from rootward.text.phrases import counted


def _bridged(note: Note) -> str:
    readings = counted(note.numbers["readings"], "reading")
    return f"Gaps and spikes ({readings}) are bridged by straight lines."


SENTENCES: dict[str, str | Callable[[Note], str]] = {
    "bridged": _bridged,
}
