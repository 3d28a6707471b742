"""Notes on what was found in the data, and done about it."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from rootward.runtime.notes import Note
from rootward.text.phrases import counted, duration, in_brief


def _grouped(note: Note, details: Iterable[str]) -> str:
    """Variables with the same detail are listed together, before it."""
    groups = defaultdict(list)
    for name, words in zip(note.variables, details, strict=True):
        groups[words].append(name)
    return in_brief(f"{in_brief(names)} ({words})" for words, names in groups.items())


def _interpolated(note: Note) -> str:
    details = (
        f"stored every {period} rows" if period else f"{points:,} points"
        for period, points in zip(note.numbers["periods"], note.numbers["points"], strict=True)
    )
    heading = "Points drawn in by linear interpolation hold the future, and are gaps"
    return f"{heading}: {_grouped(note, details)}."


def _held(note: Note) -> str:
    holds = (f"{it} rows at a time" if it > 1 else "now and then" for it in note.numbers["rows"])
    return f"Held between samples, so only the changes are new readings: {_grouped(note, holds)}."


def _clipped(note: Note) -> str:
    rows = (f"{count:,} rows" for count in note.numbers["rows"])
    return f"Clipped at a limit, where repeats are not new readings: {_grouped(note, rows)}."


def _spells(note: Note) -> Iterable[str]:
    def words(rows: int, stretches: int, first: object, last: object) -> str:
        if stretches > 1:
            return f"{rows:,} rows in {stretches:,} stretches"
        if isinstance(first, tuple):
            return f"{rows:,} rows of trial {first[0]}"
        return f"{first} to {last}"

    columns = (note.numbers[name] for name in ("rows", "stretches", "first", "last"))
    return map(words, *columns)


def _stretches(note: Note) -> str:
    return _grouped(note, _spells(note))


def _samples(note: Note) -> str:
    counts = zip(note.variables, note.numbers["counts"], strict=True)
    return (
        "Sparse samples, as from a laboratory, so each is set against the rows that led up to it: "
        f"{in_brief(f'{count:,} of {name}' for name, count in counts)}."
    )


def _copies(note: Note) -> str:
    pairs = zip(note.variables, note.numbers["originals"], strict=True)
    listed = in_brief(f"{copy} (copy of {original})" for copy, original in pairs)
    return f"Set aside as the same signal as another, up to scale and offset: {listed}."


def _delayed_copies(note: Note) -> str:
    found = zip(note.variables, note.numbers["originals"], note.numbers["lags"], strict=True)
    listed = (f"{copy} is {original} {counted(lag, 'row')} later" for copy, original, lag in found)
    return f"Deterministic links, up to scale and offset: {in_brief(listed)}."


_DEPENDENCES = {
    "sum": "they sum to a constant, as after an average reference or for shares of a whole",
    "projection": "likely after an average reference, interpolated channels or removed components",
    "computed": "likely a total, a difference or another computed tag",
}


def _dependent(note: Note) -> str:
    members = note.numbers["members"]
    return (
        f"The {len(members)} variables {in_brief(members)} have rank "
        f"{len(members) - len(note.variables)}: {_DEPENDENCES[note.numbers['reason']]}. "
        f"Set aside, to leave an identifiable set: {in_brief(note.variables)}."
    )


def _spikes(note: Note) -> str:
    counts = note.numbers["counts"]
    worst = (f"{name} ({count:,})" for name, count in zip(note.variables, counts, strict=True))
    return f"{counted(sum(counts), 'reading')} taken for sensor spikes: {in_brief(worst)}."


def _cycles(note: Note) -> str:
    interval = note.numbers["interval"]
    periods = (
        duration(rows * interval) if interval else f"{rows:.4g} rows"
        for rows in note.numbers["periods"]
    )
    return (
        f"Several variables share a steady cycle or schedule (period {in_brief(periods)}). It is "
        "taken out before links are tested, as any of them would predict the others through it."
    )


def _hum(note: Note) -> str:
    lines = in_brief(f"{hertz:.4g} Hz" for hertz in note.numbers["hertz"])
    return f"Mains hum ({lines}) was taken out, as any channel would predict the others through it."


def _filtered(note: Note) -> str:
    low, high, step, rate = (note.numbers[name] for name in ("low", "high", "step", "rate"))
    unit = "Hz" if rate else "cycles a row"
    start, end = f"{low * (rate or 1):.2g}", f"{high * (rate or 1):.3g}"
    band = f"about {start} to {end}" if low else f"frequencies up to about {end}"
    band = band if high < 0.5 else f"frequencies above about {start}"
    thinned = f"one row in {step} is used (strengths are for such a step) and " if step > 1 else ""
    return (
        f"The data are filtered, and hold {band} {unit}. So {thinned}"
        "the emptied band is filled with independent noise, which can carry no link."
    )


SENTENCES: dict[str, str | Callable[[Note], str]] = {
    "empty": "Set aside as empty: {names}.",
    "nearly empty": "Set aside for having too few readings: {names}.",
    "constant": "Set aside as constant: {names}.",
    "counter": (
        "Set aside as a counter or clock, which rises or falls in one straight line: {names}."
    ),
    "mode": "Controller modes, which only mark the spells in manual: {names}.",
    "loops": lambda it: f"Paired into control loops: {in_brief(it.numbers['loops'])}.",
    "ruled out": "The loops and the tag sheet rule out {links:,} of {pairs:,} links.",
    "manual": lambda it: f"In manual, which is not learnt as normal: {_stretches(it)}.",
    "shutdown": lambda it: (
        "Left out as a shutdown or a lost connection, as most variables stand still or fall away: "
        f"{in_brief(_spells(it))}."
    ),
    "samples": _samples,
    "totaliser": "Totalisers, so what each adds in a row is analysed, not its total: {names}.",
    "angle": "Angles that wrap, so each is followed across the ends of its range: {names}.",
    "cycles": _cycles,
    "hum": _hum,
    "filtered": _filtered,
    "montage": (
        "The channels {names} have rank {rank}, as after an average reference, interpolation or "
        "removed components. All are kept: what was lost is filled with independent noise."
    ),
    "partly filtered": (
        "Heavily low-passed, unlike the other variables: {names}. The emptied band is filled with "
        "independent noise. A filter shifts a signal in time, which can turn its links round."
    ),
    "volatility": (
        "The noise has loud and quiet spells, so each row is weighted by the variance that the "
        "rows before it foretell."
    ),
    "interpolated": _interpolated,
    "compressed": (
        "The record looks compressed by a historian, with straight lines between stored points in "
        "{names}. The lines are kept as readings, but can blur which tag leads over a few rows: "
        "export uncompressed data, or use resample= to average over them."
    ),
    "on/off": "On/off, so what is explained is when they switch: {names}.",
    "set point": "Stepped like a set point, so only the changes are new readings: {names}.",
    "held": _held,
    "clipped": _clipped,
    "frozen": lambda it: (
        f"Flat for a stretch, as a frozen or dead sensor is, and so gaps: {_stretches(it)}."
    ),
    "flat": lambda it: f"Flat for a stretch, where repeats are not new readings: {_stretches(it)}.",
    "copies": _copies,
    "delayed copies": _delayed_copies,
    "dependent": _dependent,
    "inputs": "Taken as inputs, which can drive other variables but are not explained: {names}.",
    "excluded": "{rows:,} rows are left out by exclude_rows.",
    "spikes": _spikes,
    "evoked": "The mean across trials, the evoked response, was removed from each trial.",
    "trial levels": "The trials sit at different levels, so each trial's own mean was removed.",
    "trend": "A trend in {names} would pass for links, so every variable's trend was removed.",
    "wandering": (
        "These wander like random walks, so links among their levels need more evidence: {names}."
    ),
}
