"""Names, numbers, times and links as people read them."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any

import numpy as np
import pandas as pd
from rich.cells import cell_len

from rootward.results.finding import Finding
from rootward.results.switching import SwitchingResult
from rootward.text.quantities import moment, number, span

Link = Mapping[str, Any]
"""One row of a table of links."""

SAME_ROW = "within the same row"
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
    return _told_apart(texts, [shortened(text, most) for text in texts], most)


def short_names(finding: Finding) -> dict[Any, str]:
    return dict(zip(finding.variables, labels_of(finding.variables, 23), strict=True))


def _told_apart(texts: list[str], labels: list[str], most: int) -> list[str]:
    """Where two labels are alike, each shows where its name differs, or else gains a number."""
    for label in [label for label, count in Counter(labels).items() if count > 1]:
        alike = [at for at, it in enumerate(labels) if it == label]
        start = max(_shared([texts[at] for at in alike]) - most // 4, 0)
        for at in alike:
            part = printable(texts[at][start : start + most - 2])
            labels[at] = "…" * bool(start) + part + "…" * (start + len(part) < len(texts[at]))
    counts = Counter(labels)
    return [
        f"{shortened(it, most - 5)} #{at + 1}" if counts[it] > 1 else it
        for at, it in enumerate(labels)
    ]


def named(finding: Finding, name: Any) -> str:
    """With its description, where it has one."""
    return f"{name} ({it})" if (it := finding.descriptions.get(name)) else str(name)


def _shared(words: Sequence[Sequence[str]]) -> int:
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
    """What sets the mode apart, and then the number by which the tables know it."""
    row = result.mode_summary.loc[mode]
    if "label" in row:
        return str(row["label"])
    telling = row["set_apart_by"] not in ("", "dynamics alone")
    return f"{row['set_apart_by']} (mode {mode})" if telling else f"Mode {mode}"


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
    words = "" if pd.isna(delay) else f"after {span(finding, delay)}" if delay else SAME_ROW
    if link.get("curved"):
        return f"{words}, along a curve"
    given, taken = (finding.units.get(link[end]) for end in ("source", "target"))
    if given and taken and direction(link) and math.isfinite(link.get("gain", math.nan)):
        words += f", by {number(abs(link['gain']), 2)} {taken} per {given}"
    return words


def link_in_words(finding: Finding, link: Link) -> str:
    source, target = named(finding, link["source"]), named(finding, link["target"])
    return f"{source} {verb(finding, link)} {target} {circumstances(finding, link)}".rstrip()


def is_granger(finding: Finding) -> bool:
    """Its strength is a log ratio of variances, which can be told as a share."""
    return finding.method not in ("compare", "mutual_information", "transfer_entropy")


def explained(link: Link) -> float:
    return float(link.get("explained", -math.expm1(-link["strength"])))


def gain(link: Link) -> str:
    if pd.isna(link.get("gain", math.nan)):
        return ""
    margin = number((link.get("gain_high", math.nan) - link.get("gain_low", math.nan)) / 2, 2)
    return number(link["gain"]) + (margin and f" ± {margin}")
