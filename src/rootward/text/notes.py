"""The sentence for each kind of Note."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from rootward.runtime.notes import Note
from rootward.text import of_data, of_entropy, of_faults, of_linear, of_switching
from rootward.text.phrases import described, in_brief

# A string is a template, with {names} for the variables and the numbers under their own names.
SENTENCES: dict[str, str | Callable[[Note], str]] = {
    **of_data.SENTENCES,
    **of_entropy.SENTENCES,
    **of_faults.SENTENCES,
    **of_linear.SENTENCES,
    **of_switching.SENTENCES,
}


def sentences(notes: Iterable[Note], descriptions: Mapping[str | int, str]) -> tuple[str, ...]:
    """A variable has its description where it is first named."""
    untold, told = dict(descriptions), []
    for note in notes:
        names = tuple(described(name, untold) for name in note.variables)
        told.append(words := sentence(replace(note, variables=names) if untold else note))
        for name in (
            name for name, full in zip(note.variables, names, strict=True) if full in words
        ):
            untold.pop(name, None)
    return tuple(told)


def sentence(note: Note) -> str:
    wording = SENTENCES[note.kind]
    if isinstance(wording, str):
        return wording.format(names=in_brief(note.variables), **note.numbers)
    return wording(note)
