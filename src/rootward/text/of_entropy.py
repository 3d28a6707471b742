"""Notes of transfer entropy and mutual information."""

from collections.abc import Callable

from rootward.runtime.notes import Note
from rootward.text.phrases import in_brief


def _unmeasured(note: Note) -> str:
    parts = [f"anything -> {name}" for name in note.variables]
    parts += [f"{source} -> {target}" for source, target in note.numbers["pairs"]]
    return f"Not measured, for want of complete rows with new readings: {in_brief(parts)}."


SENTENCES: dict[str, str | Callable[[Note], str]] = {
    "rows by link": (
        "Each link uses the rows where its history is complete and its target has a new reading: "
        "{least:,} to {most:,} of {rows:,}."
    ),
    "unmeasured": _unmeasured,
    "tested on changes": (
        "{names} drift too slowly for their levels to show a link, so links among them are tested "
        "on their changes."
    ),
}
