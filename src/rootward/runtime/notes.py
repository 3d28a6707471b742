"""Something that a user should know of an analysis, as data. `text.notes` puts it in words."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Note:
    kind: str
    variables: tuple[str | int, ...] = ()
    numbers: Mapping[str, Any] = field(default_factory=dict)
    """Plain values by name. A list has one entry for each variable, unless the kind has none."""


def note(kind: str, variables: Iterable[str | int] = (), **numbers: Any) -> Note:
    return Note(kind, tuple(variables), numbers)
