"""The words of a diagnosis, a monitor and its events."""

from collections.abc import Callable, Mapping, Sequence

from rootward.runtime.notes import Note
from rootward.text.phrases import counted, listing

_UNEXPLAINED = "in a way that the other variables do not explain"
DEEDS = {
    "up": ("rose", f"rose {_UNEXPLAINED}"),
    "down": ("fell", f"fell {_UNEXPLAINED}"),
    "high": ("fell too little", "fell less than its past and the other variables imply"),
    "low": ("rose too little", "rose less than its past and the other variables imply"),
    "keener": ("overreacted", "responded more strongly than usual to what drives it"),
    "duller": ("underreacted", "responded less than usual to what drives it"),
    "erratic": ("became erratic", f"moved to and fro {_UNEXPLAINED}"),
    "offset": (
        "jumped",
        "read a new level that its usual effects did not follow, as a faulty sensor does",
    ),
    "frozen": ("stopped changing", "stayed on one value, as a frozen sensor or a stuck valve does"),
    "woke": ("had been constant", "moved, after being constant throughout the baseline"),
    "beyond": ("was set anew", "was set far outside its range in the baseline"),
    "stuck": ("failed to switch", "failed to switch with the tags that it always switches with"),
    "unbidden": ("switched alone", "switched without the tags that it always switches with"),
    "shutdown": ("", "was a shutdown or a lost connection: most variables came to a standstill"),
}
"""What a tag did: in brief, and in full."""

ORIGINS = {
    "given": "",
    "earlier": "was taken from before the rows given, as its cause lies there. It ",
    "all": "was taken from all of the data. It ",
    "after": "was taken from what follows the baseline. It ",
    "before": "was taken from what precedes the baseline. It ",
    "found": "was taken from the clearest departure from earlier rows. It ",
    "half": "was taken from the later part of the record, as no departure stands out. It ",
}

NORMAL = "It behaved as in the baseline."
CARRIED = "It moved, but no more than its past and the other variables account for."
UNREAD = "It has no new readings in the event, so it cannot be judged."
UNLEARNT = "The baseline has no readings of it, so it cannot be judged."
ALARM = "It is an alarm, which only follows a fault."
STEADY = "It does not oscillate."
SET_ASIDE = "It was set aside: see the notes."
SAME_SIGNAL = "It is the same signal as {}."


def reason(deed: str, root: object = None) -> str:
    if root is None:
        return f"It {DEEDS[deed][1]}."
    return f"It left its usual behaviour too, as part of the upset of {root}."


_FAVOURS = {
    "lead": "it foretells {:.0%} of the cycle, and no follower more than {:.0%}",
    "harmonics": "its harmonics are {:.0%} of the cycle, and no follower's more than {:.0%}",
}


def _favoured(evidence: Mapping[str, Sequence[float]]) -> str:
    return "; ".join(_FAVOURS[name].format(*values) for name, values in evidence.items())


def starts_cycle(period: str, evidence: Mapping[str, Sequence[float]]) -> str:
    return f"The cycle of {period} starts here{f': {_favoured(evidence)}' if evidence else ''}."


def follows_cycle(period: str, leader: object, power: float) -> str:
    return f"It follows {leader} in the cycle of {period}, which is {power:.0%} of its variance."


def in_common(
    cause: object, deed: str, led: int, members: int, rose: Sequence[object], fell: Sequence[object]
) -> str:
    if cause is None:
        return "Most variables came to a standstill."
    often = "" if members == 1 else f", in {'all' if led == members else f'{led} of'} {members}"
    told = [f"The cause is {cause}, which {DEEDS[deed][0]}{often}."]
    for names, verb in ((rose, "rose"), (fell, "fell")):
        if others := [it for it in names if it != cause]:
            told.append(f"With it, {listing(others)} {verb}.")
    return " ".join(told)


def _naming(template: str, most: int = 4) -> Callable[[Note], str]:
    return lambda note: template.format(names=listing(note.variables, most), **note.numbers)


def _cause(note: Note) -> str:
    confidence, brief = note.numbers["confidence"].capitalize(), DEEDS[note.numbers["deed"]][0]
    return f"{confidence} confidence: the likeliest cause is {note.variables[0]}, which {brief}."


def _explains(note: Note) -> str:
    share = note.numbers["share"]
    part = "all" if share > 0.995 else f"{'only ' if share < 0.3 else ''}{share:.0%}"
    return f"It explains {part} of the excursion of {note.variables[0]}."


def _scope(note: Note) -> str:
    event, baseline = note.numbers["event"], note.numbers["baseline"]
    against = f"baseline, {' to '.join(baseline)}" if baseline else "baseline that was given"
    origin = ORIGINS[note.numbers["origin"]]
    return f"The event {origin}runs from {' to '.join(event)}, and is compared with the {against}."


def _oscillation(note: Note) -> str:
    return (
        f"{note.numbers['confidence'].capitalize()} confidence: an oscillation with a period of "
        f"{note.numbers['period']} most likely starts at {listing(note.variables)}."
    )


def _learnt(note: Note) -> str:
    rows, modes = counted(note.numbers["rows"], "row"), counted(note.numbers["modes"], "mode")
    return f"Normal operation is learnt from {rows}, with {modes}."


def _filled_in(note: Note) -> str:
    counts = {"missing reading": note.numbers["gaps"], "sensor spike": note.numbers["spikes"]}
    what = listing(counted(count, noun) for noun, count in counts.items() if count)
    return f"In the event, filled in by the model and not counted as evidence: {what}."


def _events(note: Note) -> str:
    events, families, share = (note.numbers[it] for it in ("events", "families", "share"))
    grouped = "" if events == 1 else f" in {families:,} {'family' if families == 1 else 'families'}"
    return f"{counted(events, 'event')}{grouped}, with {share:.1%} of the rows in alarm."


def _latest(note: Note) -> str:
    numbers = note.numbers
    told = f"The latest began at {numbers['when']}{', and goes on' if numbers['ongoing'] else ''}."
    return f"{told} {_cause(note) if note.variables else reason('shutdown')}"


SENTENCES: dict[str, str | Callable[[Note], str]] = {
    "cause": _cause,
    "onset": lambda it: f"From {it.numbers['when']} it {DEEDS[it.numbers['deed']][1]}.",
    "nothing": "Nothing stands out from the baseline, so no variable is blamed.",
    "doubt: rivals": _naming(
        "Confidence is low because the evidence also points to {names}. Which of them moved first, "
        "in rows that are closer together, would settle it."
    ),
    "doubt: faint": (
        "Confidence is low because the evidence is not far above what healthy rows can show. A "
        "longer event or a longer baseline would settle it."
    ),
    "doubt: drift": _naming(
        "Confidence is low because {names} also wanders in the baseline, so this may be ordinary "
        "drift. A longer baseline would settle it."
    ),
    "doubt: short": (
        "Confidence is low because the baseline is much shorter than the event, so this may be "
        "ordinary drift. A longer baseline would settle it."
    ),
    "doubt: spread": (
        "Confidence is low because most variables left their usual relations, so the plant is far "
        "from what the baseline shows. Giving the event's first rows would settle it."
    ),
    "doubt: move": _naming(
        "Confidence is low because the change in {names} may be an operator's move. The shift log, "
        "or a baseline that holds such a move, would settle it."
    ),
    "doubt: shutdown": (
        "Confidence is low because the plant stopped soon after, so this may be the shutdown "
        "itself. The shift log would settle it."
    ),
    "doubt: loops": _naming(
        "Confidence is low because the evidence also points to {names}. Putting each loop in "
        "manual in turn would settle it."
    ),
    "explains": _explains,
    "target is cause": _naming("So the upset of {names} began there, or in something unmeasured."),
    "no excursion": _naming("There is no excursion of {names} to explain: it kept to its range."),
    "unlinked": _naming(
        "The baseline's relations do not link it to the excursion of {names}, which may have "
        "another cause, or lie beyond what the baseline can show."
    ),
    "path": lambda it: (
        f"The main path is {' → '.join(map(str, it.variables))}, with a delay of "
        f"{it.numbers['delay']}."
    ),
    "followers": _naming("The upset also shows in {names}."),
    "other causes": _naming("More than one thing happened. Also unexplained: {names}."),
    "other upsets": lambda it: (
        f"More than one thing happened. Other upsets begin at {listing(it.numbers['times'])}. "
        "`events` lists them all."
    ),
    "seen: shutdown": (
        "From {when} most variables stand still or have fallen away, as in a shutdown or a lost "
        "connection. Those {rows:,} rows are not judged."
    ),
    "seen: modes": "The plant moved between operating modes of the baseline, which is no fault.",
    "seen: manual": _naming("In manual during the event: {names}."),
    "seen: move": _naming("Taken for an operator's move or a sequence: the change in {names}."),
    "seen: counter": _naming("Taken for a counter, and judged by its increments: {names}."),
    "seen: off": _naming("Simply off or at rest, as at times in the baseline: {names}."),
    "seen: rounding": _naming("Rounded more coarsely than in the baseline, and no more: {names}."),
    "seen: drift": _naming(
        "Outside the baseline's range, with no break in any relation: {names}. That is drift, or a "
        "fault that is faint or began before the event."
    ),
    "scope": _scope,
    "oscillation": _oscillation,
    "oscillations": lambda it: (
        f"There are {len(it.variables)} oscillations, which start at {listing(it.variables, 8)}."
    ),
    "favoured": lambda it: f"What favours that source: {_favoured(it.numbers)}.",
    "waveform: clipped": (
        "The controller's output swings into its limits, which points to tuning that is unstable."
    ),
    "waveform: winding": (
        "The controller's integral action keeps it going, which points to a valve that sticks or "
        "a reset time that is too short. Small steps of the output in manual would tell which."
    ),
    "no oscillation": "No oscillation stands out in any variable, so none is blamed.",
    "longest period": "A period longer than {period} would need a longer record.",
    "waveform: harmonics": (
        "Its waveform there has harmonics, which points to a valve that sticks or saturates."
    ),
    "waveform: unseen": "The rows are too far apart to tell a sticking valve from bad tuning.",
    "waveform: sine": (
        "Its waveform there is close to a sine, which points to a controller tuned too tightly, "
        "or to a cycle that enters from outside."
    ),
    "shared": _naming("It is shared by {names}.", 8),
    "not spread": "It has spread no further.",
    "not shared": _naming("{names} does not share it."),
    "bridged": lambda it: (
        f"Gaps and spikes ({counted(it.numbers['readings'], 'reading')}) are bridged by straight "
        "lines."
    ),
    "learnt": _learnt,
    "short baseline": (
        "The baseline is too short to promise that rate of false alarms: it has {rows:,} rows, and "
        "that takes {needed:,}. The limit is an estimate, set high. Learn from a longer record."
    ),
    "alarms": "Alarms only follow a fault, so they are not judged: {names}.",
    "never read": "The baseline has no readings of {names}, which cannot be judged.",
    "not learnt": "Not in the baseline, and so not judged: {names}.",
    "not read": "There are no readings of {names}, which cannot be judged.",
    "filled in": _filled_in,
    "no events": "Nothing stands out in these {rows:,} rows.",
    "events": _events,
    "latest event": _latest,
}
