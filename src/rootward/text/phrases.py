"""Counts, lists and durations as they appear in notes."""

from collections.abc import Iterable, Mapping

_LONGEST_LIST = 8
_UNITS = (("d", 86400.0), ("h", 3600.0), ("min", 60.0), ("s", 1.0), ("ms", 1e-3))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def listing(names: Iterable[object], most: int = 4, last: str = " and ") -> str:
    """The first few, and how many more there are."""
    words = [str(name) for name in names]
    if len(words) > most + 1:
        return f"{', '.join(words[:most])} and {len(words) - most:,} more"
    return last.join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)


def described(name: str | int, descriptions: Mapping[str | int, str]) -> str:
    return f"{name} ({descriptions[name]})" if name in descriptions else str(name)


def quoted(names: Iterable[object]) -> str:
    return in_brief([repr(name) for name in names])


def tallied(counts: Mapping[object, int]) -> str:
    """Names with their counts, the commonest first."""
    ranked = sorted(counts.items(), key=lambda item: -item[1])
    return in_brief([f"{name!r} ({count:,})" for name, count in ranked])


def duration(seconds: float) -> str:
    unit, size = next((each for each in _UNITS if seconds >= each[1]), _UNITS[-1])
    return f"{seconds / size:.4g} {unit}"


def in_brief(items: Iterable[object]) -> str:
    """A listing for a note, which has room for more and is no sentence."""
    return listing(items, _LONGEST_LIST, ", ")
