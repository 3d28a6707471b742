"""The errors that users see, and the checks of options that raise them."""

from collections.abc import Collection
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType


class DataError(ValueError):
    """Bad input. The message names the variable, the cause and the remedy."""


class MissingExtraError(ImportError):
    """An optional dependency is needed and is not installed."""


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f"{purpose} needs the '{extra}' extra. "
            f"In a clone of rootward, run: pip install '.[{extra}]'"
        ) from error


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise DataError(f"{option} is {value!r}. Use one of: {', '.join(map(repr, choices))}.")


def check_flags(**options: object) -> None:
    for option, value in options.items():
        # NumPy's own True is no number, and this module must load without NumPy.
        scalar = isinstance(value, Real) or getattr(value, "shape", None) == ()
        if not (value is None or (scalar and value in (True, False))):
            raise DataError(f"{option} is {value!r}. Use True or False.")


def check_count(option: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise DataError(f"{option} is {value!r}. Use a whole number of at least {least}.")
    return int(value)


def check_share(option: str, value: object) -> float:
    if not isinstance(value, Real) or not 0 < float(value) < 1:
        raise DataError(f"{option} is {value!r}. Use a number between 0 and 1, such as 0.05.")
    return float(value)
