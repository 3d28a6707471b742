"""Options that several estimators share, checked and put in one form."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from rootward.data.record import Name
from rootward.runtime.errors import DataError


def name_list(option: str, names: Name | Iterable[Name] | None) -> list[Name]:
    """One name or several, as a list."""
    if names is None:
        return []
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not all(isinstance(name, str | int | np.integer) for name in listed):
        raise DataError(f"{option} is {names!r}. Give the name of a variable, or a list of names.")
    return listed


def pair_list(option: str, pairs: Iterable[Any] | None) -> list[tuple[Any, Any]]:
    listed = [] if pairs is None else list(pairs) if isinstance(pairs, Iterable) else [pairs]
    if not all(isinstance(pair, tuple | list | np.ndarray) and len(pair) == 2 for pair in listed):
        raise DataError(f"{option} is {pairs!r}. Give a list of pairs, as in [(first, second)].")
    return [(pair[0], pair[1]) for pair in listed]
