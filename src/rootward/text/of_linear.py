"""Notes of the estimators that fit one linear model."""

from collections.abc import Callable

from rootward.runtime.notes import Note
from rootward.text.phrases import in_brief


def _unfitted_trials(note: Note) -> str:
    trials = in_brief(note.numbers["trials"])
    return f"Trials left out as too short or partly flat, counting from 0: {trials}."


_WHY_MIXED = {
    "asked": "The channels are taken to mix their sources",
    "type": "EEG and MEG channels, and estimates of their sources, each hear several sources",
    "montage": "The channels share a reference or a projection",
    "narrow": "So narrow a band blurs which signal comes first",
    "both ways": "Most pairs predict each other both ways, like sensors that hear the same sources",
    "innovations": "The variables' news arrives together, as when sensors hear the same sources",
}


def _mixing(note: Note) -> str:
    found = note.numbers
    compared = note.kind != "mixing"
    does = "differ in how they predict each other" if compared else "predict each other"
    keep = "differ also in net flow" if compared else "keep a direction"
    return (
        f"{_WHY_MIXED[found['reason']]}, so a link must turn round when time is reversed. Of "
        f"{found['pairs']:,} pairs, {found['predicting']:,} {does}, and {found['directed']:,} "
        f"{keep}. A two-way link shows only its leading way; mixed=False lifts this guard."
    )


SENTENCES: dict[str, str | Callable[[Note], str]] = {
    "order capped": (
        "The automatic order stopped at {order}, the most that this size of data allows. "
        "If the dynamics are longer, indirect links can pass for direct ones."
    ),
    "complete windows": (
        "This method cannot take gaps, so it used the {windows:,} complete windows among "
        "{rows:,} rows. discover uses every reading."
    ),
    "white noise": (
        "There are no links: the data look like white noise, which the past does not predict. "
        "Links may be faster than the sampling, or have a long dead time (name it in lags=)."
    ),
    "unfitted windows": (
        "{skipped:,} of {windows:,} sliding windows have too few complete rows to fit."
    ),
    "comparison": "A significant link is one that differs between {first} (first) and {second}.",
    "paired test": "Each of {subjects:,} subjects has a fit for each label: a paired test.",
    "groups test": "Each of {subjects:,} subjects has one fit, and the test is between the groups.",
    "subjects left out": lambda note: (
        f"Subjects left out for want of rows under a label: {in_brief(note.numbers['subjects'])}."
    ),
    "mixing": _mixing,
    "mixing in a comparison": _mixing,
    "beamformer": (
        "A beamformer estimated {regions:,} sources from {sensors:,} sensors of rank {rank:,}."
    ),
    "unused sensors": "Left out of the beamformer, as flat or not in the lead field: {names}.",
    "additive kernel": (
        "There are too few rows for products of different variables, so each variable has a "
        "kernel of its own and their effects add."
    ),
    "short trials": "Single trials are too short: selection='calibrated' pools them.",
    "unfitted trials": _unfitted_trials,
    "idle seed": "seed changes nothing here, as selection={selection!r} has no random step.",
    "t-test": "Estimates are never negative, so the t-test calls most pairs links.",
    "batches": (
        "The trials were read in batches. The other notes describe the first, which was screened."
    ),
}
