"""Notes of the estimators that fit one linear model."""

from collections.abc import Callable

from rootward.runtime.notes import Note
from rootward.text.phrases import in_brief


def _unfitted_trials(note: Note) -> str:
    trials = in_brief(note.numbers["trials"])
    return f"Trials left out as too short or partly flat, counting from 0: {trials}."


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
    "short trials": "Single trials are too short: selection='calibrated' pools them.",
    "unfitted trials": _unfitted_trials,
    "idle seed": "seed changes nothing here, as selection={selection!r} has no random step.",
    "t-test": "Estimates are never negative, so the t-test calls most pairs links.",
    "batches": (
        "The trials were read in batches. The other notes describe the first, which was screened."
    ),
}
