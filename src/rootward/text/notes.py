"""The sentence for each kind of Note."""

from collections.abc import Callable

from rootward.runtime.notes import Note
from rootward.text import of_data, of_entropy, of_faults, of_linear, of_switching
from rootward.text.phrases import in_brief

# A string is a template, with {names} for the variables and the numbers under their own names.
SENTENCES: dict[str, str | Callable[[Note], str]] = {
    **of_data.SENTENCES,
    **of_entropy.SENTENCES,
    **of_faults.SENTENCES,
    **of_linear.SENTENCES,
    **of_switching.SENTENCES,
}


def sentence(note: Note) -> str:
    wording = SENTENCES[note.kind]
    if isinstance(wording, str):
        return wording.format(names=in_brief(note.variables), **note.numbers)
    return wording(note)
