"""The small tables that the terminal and the report both show, as frames of text."""

from typing import Any

import pandas as pd

from rootward.results.diagnosis import Diagnosis
from rootward.results.graph import Result
from rootward.results.ranking import in_words
from rootward.results.switching import SwitchingResult
from rootward.results.watch import Watch
from rootward.text.phrases import listing
from rootward.text.quantities import number, span
from rootward.views.drawn_links import drawn_links, leading
from rootward.views.wording import cell, link_in_words, named, percent

_CONTENDER = 0.02


def modes(result: SwitchingResult) -> pd.DataFrame:
    summary = result.mode_summary
    return _frame(
        Mode=map(str, summary.get("label", summary.index)),
        Share=map(percent, summary["share"]),
        Visits=[f"{visits:,}" for visits in summary["visits"]],
        Typical_stay=[span(result, stay) for stay in summary["stay"]],
        Set_apart_by=summary["set_apart_by"],
    )


def strongest_links(result: Result, most: int) -> pd.DataFrame:
    links = leading(drawn_links(result)).head(most)
    return _frame(
        Link=[link_in_words(result, link) for link in links.to_dict("records")],
        Strength=[number(strength, 2) for strength in links["strength"]],
    )


def hidden_causes(result: SwitchingResult) -> pd.DataFrame:
    table = result.hidden
    if table is None:
        return pd.DataFrame()
    return _frame(
        Cause=[f"Hidden cause {cause}" for cause in table["cause"]],
        Felt_by=[named(result, it) for it in table["variable"]],
        Way=["with the first" if sign > 0 else "against the first" for sign in table["sign"]],
        Share=map(percent, table["share"]),
        Time_constant=[span(result, rows) for rows in table["time_constant"]],
    )


def suspects(found: Diagnosis) -> pd.DataFrame:
    """Empty where nothing is blamed: a ranking of noise would still read as an accusation."""
    contenders = (found.ranking["blamed"] | (found.ranking["score"] >= _CONTENDER)).sum()
    ranking = found.ranking.head(min(max(contenders, 3), 10) if found.causes else 0)
    table = _frame(
        Variable=[named(found, it) for it in ranking["variable"]],
        Score=[f"{score:.2f}" for score in ranking["score"]],
        Onset=map(cell, ranking["onset"]),
        Reason=ranking["reason"],
    )
    return table if table["Onset"].astype(bool).any() else table.drop(columns="Onset")


def cycles(found: Diagnosis) -> pd.DataFrame:
    if found.cycles is None:
        return pd.DataFrame()
    return _frame(
        Period=[span(found, rows) for rows in found.cycles["period"]],
        Source=[named(found, it) for it in found.cycles["source"]],
        Looks_like=found.cycles["looks_like"],
        Confidence=found.cycles["confidence"],
        Followers=map(listing, found.cycles["followers"]),
    )


def routes(found: Diagnosis) -> pd.DataFrame:
    return _frame(
        Route=found.paths["path"],
        Delay=[span(found, delay) for delay in found.paths["delay"]],
        Effect=[("", "same way", "opposite way")[int(sign)] for sign in found.paths["sign"]],
    )


def events(watched: Watch, most: int) -> pd.DataFrame:
    """The latest ones."""
    table = watched.events.tail(most)
    return _frame(
        Start=map(in_words, table["start_time"], table["start"]),
        Length=[span(watched, rows) for rows in table["stop"] - table["start"]],
        Cause=["(shutdown)" if name is None else named(watched, name) for name in table["cause"]],
        Confidence=map(cell, table["confidence"]),
        Family=map(str, table["family"]),
        Peak=[number(peak, 2) for peak in table["peak"]],
    )


def families(watched: Watch) -> pd.DataFrame:
    table = watched.families
    return _frame(
        Family=map(str, table.index),
        Events=[f"{count:,}" for count in table["events"]],
        Typical_length=[span(watched, rows) for rows in table["rows"]],
        In_common=table["in_common"],
    )


def _frame(**columns: Any) -> pd.DataFrame:
    return pd.DataFrame({name.replace("_", " "): list(it) for name, it in columns.items()})
