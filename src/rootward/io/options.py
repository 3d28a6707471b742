"""What a user can say about their data, where it cannot be told from the data."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from numbers import Integral, Real
from typing import Literal

from rootward.data.record import Name, unknown_name
from rootward.runtime.errors import DataError, check_choice, check_flags

Columns = Name | Sequence[Name]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `rootward.read`, which describes them."""

    time: Columns | Literal[False] | None = None
    trial: Columns | Literal[False] | None = None
    tag: Columns | None = None
    value: Name | None = None
    header: int | None = None
    columns: Columns | None = None
    rate: float | None = None
    sheet: str | None = None
    dayfirst: bool | None = None
    decimal: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        check_flags(dayfirst=self.dayfirst)
        line = 1 if self.header is None or self.header is False else self.header
        if not isinstance(line, Integral) or line is True or line < 1:
            raise DataError(
                f"header is {self.header!r}. Give the line of the names, counted from 1 as "
                "an editor does, or False if there are none."
            )
        if self.rate is not None and not (isinstance(self.rate, Real) and 0 < self.rate < math.inf):
            raise DataError(f"rate is {self.rate!r}. Use the rows a second, such as 256 or 1/60.")
        for option in ("time", "trial", "tag", "value", "columns"):
            given = getattr(self, option)
            if not all(isinstance(name, str | Real) for name in listed(given)):
                raise DataError(f"{option} is {given!r}. Give a name, or a list of names.")
        if self.columns is not None and not listed(self.columns):
            raise DataError("columns is empty. Name the variables to keep, or leave it out.")

    @property
    def names_roles(self) -> bool:
        """Whether a column is named as the time, the trial, the tag or the value."""
        return any(listed(role) for role in (self.time, self.trial, self.tag, self.value))

    @property
    def titles(self) -> int:
        """The lines above the one that `header` names."""
        return self.header - 1 if self.header else 0

    def picked(self, names: Sequence[Name]) -> list[int]:
        """The positions of the variables that `columns` asks for. Each pattern must find one."""
        if self.columns is None:
            return list(range(len(names)))
        patterns = listed(self.columns)
        for pattern in patterns:
            if not any(_matches(name, pattern) for name in names):
                raise unknown_name("columns", pattern, names, "a variable")
        return [at for at, name in enumerate(names) if any(_matches(name, it) for it in patterns)]


def listed(columns: Columns | None) -> list[Name]:
    """An option that takes one name or several, as a list."""
    if columns is None or columns is False:
        return []
    return (
        [columns]
        if isinstance(columns, str) or not isinstance(columns, Iterable)
        else list(columns)
    )


def _matches(name: Name, pattern: Name) -> bool:
    # Brackets are common in names ("flow [m3/h]"), so only * and ? are wild.
    return fnmatchcase(str(name), str(pattern).replace("[", "[[]"))
