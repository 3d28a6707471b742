"""Names, numbers, times and links as people read them."""

import math
import re
from collections.abc import Iterable, Mapping
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from rich.cells import cell_len

from rootward.results.finding import Finding
from rootward.results.phrases import moment, number, span
from rootward.results.switching import SwitchingResult

Link = Mapping[str, Any]
"""One row of a table of links."""

_METHODS = {
    "switching": "Switching vector autoregression",
    "mixture": "Mixture Granger causality",
    "granger": "Granger causality",
    "state_space_granger": "State-space Granger causality",
    "event": "Root cause of an event",
    "oscillation": "Source of an oscillation",
    "monitor": "Monitor of normal operation",
    "watch": "Rows watched by a monitor",
    "events": "Events of a record",
    "compare": "Comparison of two conditions",
}
# What a terminal would obey, and what XML forbids.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    return _CONTROLS.sub(" ", str(text))


def shortened(name: object, most: int) -> str:
    """Tags differ at their ends more than in the middle, so the middle goes."""
    text = printable(name)
    kept = most * len(text) // max(cell_len(text), 1)
    return text if len(text) <= kept else f"{text[: kept // 2]}…{text[-((kept - 1) // 2) :]}"


def labels_of(names: Iterable[object], most: int) -> list[str]:
    """Short names for one figure. Long ones first lose the words that all begin or end with."""
    texts = [str(name) for name in names]
    if len(texts) > 1 and max(map(cell_len, texts)) > most:
        words = [re.findall(r"[^\W_]+|.", text, re.DOTALL) for text in texts]
        head, tail = _shared(words), _shared([it[::-1] for it in words])
        if head + tail < min(map(len, words)):
            texts = [
                "…" * bool(head) + "".join(it[head : len(it) - tail]) + "…" * bool(tail)
                for it in words
            ]
    return [shortened(text, most) for text in texts]


def _shared(words: list[list[str]]) -> int:
    """How many words all the names start with."""
    return len(list(takewhile(lambda each: len(set(each)) == 1, zip(*words, strict=False))))


def percent(share: float) -> str:
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def cell(value: Any, digits: int = 3) -> str:
    """Any value of a table or of the settings."""
    match value:
        case bool() | np.bool_():
            return "yes" if value else "no"
        case list() | tuple():
            return ", ".join(f"({cell(it)})" if isinstance(it, list) else cell(it) for it in value)
        case _ if pd.isna(value) is True:
            return ""
        case float() | np.floating():
            return number(float(value), digits)
    return moment(value)


def method_name(finding: Finding) -> str:
    return _METHODS.get(finding.method, finding.method.replace("_", " ").capitalize())


def mode_name(result: SwitchingResult, mode: int) -> str:
    known = "label" in result.mode_summary
    return str(result.mode_summary["label"][mode]) if known else f"Mode {mode}"


def direction(link: Link) -> int:
    """Up, down, or 0 where that is not known. In a comparison, that of the difference."""
    if link.get("gain_low", 0) < 0 < link.get("gain_high", 0):
        return 0
    return int(np.sign(np.nan_to_num(link.get("difference", link.get("sign", 0)))))


def verb(finding: Finding, link: Link) -> str:
    if finding.method == "mutual_information":
        return "foretells" if link["delay"] else "varies with"
    return "drives" if "difference" in link else ("drives", "raises", "lowers")[direction(link)]


def circumstances(finding: Finding, link: Link) -> str:
    """What follows "a raises b": the delay, and how much for how much."""
    if "difference" in link:
        first, second = finding.settings["first"], finding.settings["second"]
        return f"{'more' if direction(link) > 0 else 'less'} in {second} than in {first}"
    delay = link.get("delay", math.nan)
    words = "" if pd.isna(delay) else f"after {span(finding, delay)}" if delay else "at once"
    given, taken = (finding.units.get(link[end]) for end in ("source", "target"))
    if given and taken and direction(link) and math.isfinite(link.get("gain", math.nan)):
        words += f", by {number(abs(link['gain']), 2)} {taken} per {given}"
    return words


def link_in_words(finding: Finding, link: Link) -> str:
    parts = link["source"], verb(finding, link), link["target"], circumstances(finding, link)
    return " ".join(map(str, parts)).rstrip()
