"""The result of a search for the root cause of an event or an oscillation."""

from dataclasses import dataclass

import pandas as pd

from rootward.data.record import Name
from rootward.results.finding import Finding
from rootward.runtime.notes import Note


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Diagnosis(Finding):
    """Per-row fields are on the rows and labels of `data`."""

    confidence: str | None = None
    """Either "high" or "low"; None where nothing is blamed."""
    verdict: tuple[str, ...]
    """The finding in plain sentences, the main one first."""
    findings: tuple[Note, ...] = ()
    """The same as data: for each sentence its kind, variables and numbers."""
    ranking: pd.DataFrame
    """One row a variable, likeliest first: variable, score (0 to 1), onset, reason, blamed.

    For an event also `explains`, the share of the target's excursion, and `shift`, in the
    variable's units. For oscillations `cycle`, `power`, `harmonics` and `lead` in place of those.
    """
    paths: pd.DataFrame
    """One row a route from a blamed variable to the target: cause, target, path, delay, sign,
    steps (the variables along it)."""
    links: pd.DataFrame
    """The links that the routes are drawn from: source, target, strength, sign, delay, on_path."""
    data: pd.DataFrame
    """The readings as given."""
    event: tuple[int, int]
    """The rows of `data` that were examined, stop excluded."""
    baseline: tuple[int, int] | None = None
    """The rows of `data` that were taken as normal. None if other data was, or none."""
    target: Name | None = None
    """The variable to be explained: the one given, or else the main effect of the leading cause."""
    normal: pd.DataFrame | None = None
    """One row a variable: the low, typical and high readings of the baseline."""
    outliers: pd.DataFrame | None = None
    """True where a reading was taken for a sensor spike."""
    contributions: pd.DataFrame | None = None
    """(row of the event, cause): how far each cause moved the target, in the target's units."""
    expected: pd.Series | None = None
    """On the same rows: the rest of the target's course. With them, it is the reading."""
    period: float | None = None
    """Of the strongest oscillation, in rows."""
    cycles: pd.DataFrame | None = None
    """One row an oscillation, strongest first: period, source (its loop, or else its tag),
    looks_like ("valve", "tuning" or "unknown"), confidence, strength, causes, followers, tags."""
    spectra: pd.DataFrame | None = None
    """(frequency, variable): each variable's share of variance. Hz where `interval` is known."""

    @property
    def causes(self) -> list[Name]:
        """The variables that are blamed, likeliest first. Empty where nothing stands out."""
        return list(self.ranking["variable"][self.ranking["blamed"]])
