"""What is learnt about a record's variables once, and then holds for any rows of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from rootward.data.cycles import Cycle
from rootward.data.record import Name
from rootward.data.transforms import Transform
from rootward.runtime.arrays import Bools, Floats, Ints

Role = Literal["reading", "held", "on/off", "set point", "totaliser", "angle", "sample"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Preparation:
    """It alone knows the internal order, which is that of its arrays. It holds no rows."""

    variables: tuple[Name, ...]
    """Every variable of the record, in the record's order, those set aside included."""
    columns: Ints
    """The position among `variables` of each one that is kept."""
    centre: Floats
    scale: Floats
    roles: tuple[Role, ...]
    n_targets: int
    """The first so many have an equation. The rest are inputs, which seldom change."""
    delayed_copies: tuple[tuple[int, int, int], ...] = ()
    """(copy, original, lag) for each variable that is exactly another, `lag` rows later."""
    transforms: tuple[Transform, ...] = ()
    """They come before the centre and the scale."""
    cycles: tuple[Cycle, ...] = ()
    """They are subtracted after."""
    allowed: Bools | None = None
    """(target, source): the links that the plant's loops and tag sheet leave possible."""

    @cached_property
    def names(self) -> tuple[Name, ...]:
        return tuple(self.variables[column] for column in self.columns)

    @property
    def input_order(self) -> Ints:
        """The internal positions, in the order of the record."""
        return np.argsort(self.columns)

    def named(self, which: Bools | Ints) -> list[Name]:
        """The names of the marked or listed variables, in the order of the record."""
        listed = np.flatnonzero(which) if which.dtype == bool else which
        return [self.variables[column] for column in np.sort(self.columns[listed])]

    def positions(self, columns: Iterable[int]) -> list[int]:
        """Where columns of the record stand in the internal order; those set aside are left out."""
        return [int(at) for each in columns for at in np.flatnonzero(self.columns == each)]

    def readings(self, values: Floats, variable: int) -> Floats:
        """Prepared values of one variable, in its own units. A totaliser's are what it adds."""
        readings = values * self.scale[variable] + self.centre[variable]
        for each in self.transforms:
            if each.variable == self.names[variable] and each.kind == "log":
                readings = each.undone(readings)
        return np.asarray(readings)

    def having(self, *roles: Role) -> Bools:
        return np.array([role in roles for role in self.roles])
