"""Which links a picture of a result shows, and how each one looks."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from rootward.data.record import Name
from rootward.results.diagnosis import Diagnosis
from rootward.results.finding import Finding
from rootward.results.graph import Result
from rootward.results.investigation import Investigation
from rootward.results.monitor import Monitor
from rootward.results.ranking import no_links
from rootward.results.watch import Watch
from rootward.views.layout import Layout, lay_out
from rootward.views.wording import Link, direction, labels_of

MOST_DRAWN = 500
_LONGEST_LABEL = 24
# At first, about this many links a variable: more than that hides the flow.
_LINKS_A_VARIABLE, _FEWEST_AT_FIRST, _MOST_AT_FIRST = 1.4, 24, 80


def graph_of(finding: Finding) -> Finding:
    """The finding whose links are drawn."""
    return finding.graph if isinstance(finding, Investigation) else finding


def drawn_links(finding: Finding) -> pd.DataFrame:
    """The links that count, the most telling first."""
    finding = graph_of(finding)
    if isinstance(finding, Diagnosis):
        return finding.links.sort_values(["on_path", "strength"], ascending=False, kind="stable")
    if isinstance(finding, Monitor | Watch):
        return finding.links if isinstance(finding, Monitor) else no_links()
    assert isinstance(finding, Result)
    return finding.significant_links().dropna(subset="strength")


@dataclass(frozen=True)
class Network:
    """The graph as the report and `plot` both draw it."""

    names: list[Name]
    labels: list[str]
    roles: list[str]
    """For each name: "cause", "target" or nothing."""
    links: list[Link]
    ends: list[tuple[int, int]]
    at_first: int
    """How many of the links are shown before the slider is moved."""
    layout: Layout

    @classmethod
    def of(cls, finding: Finding) -> Self:
        links = drawn_links(finding).head(MOST_DRAWN).to_dict("records")
        linked = {link[end] for link in links for end in ("source", "target")}
        roles: dict[Name | None, str] = {}
        if isinstance(finding, Diagnosis) and finding.causes:
            roles = {finding.target: "target"} | dict.fromkeys(finding.causes, "cause")
        names = [name for name in finding.variables if name in linked or name in roles]
        place = {name: at for at, name in enumerate(names)}
        ends = [(place[link["source"]], place[link["target"]]) for link in links]
        usual = np.clip(_LINKS_A_VARIABLE * len(names), _FEWEST_AT_FIRST, _MOST_AT_FIRST)
        at_first = min(len(links), int(usual))
        labels = labels_of(names, _LONGEST_LABEL)
        layout = lay_out(labels, ends, at_first)
        return cls(
            names, labels, [roles.get(it, "") for it in names], links, ends, at_first, layout
        )

    def line_width(self, link: Link) -> float:
        """In pixels. By the root of the strength, as strengths span orders of magnitude."""
        share = link["strength"] / self._strongest
        return round(1 + 2.8 * float(np.sqrt(np.clip(share, 0, 1.5))), 2)

    @cached_property
    def _strongest(self) -> float:
        return float(max(link["strength"] for link in self.links)) or 1.0


def legend(finding: Finding) -> dict[int, str]:
    """What each direction of a link means; empty where the method gives none."""
    links = drawn_links(finding)
    if "difference" in links:
        return {
            1: f"more in {finding.settings['second']}",
            -1: f"more in {finding.settings['first']}",
        }
    if "sign" not in links:
        return {}
    unclear = not all(map(direction, links.head(MOST_DRAWN).to_dict("records")))
    return {1: "raises", -1: "lowers"} | ({0: "sign unclear"} if unclear else {})
