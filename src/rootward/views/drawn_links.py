"""Which links a picture of a result shows, and how each one looks."""

from collections.abc import Iterable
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
from rootward.results.switching import SwitchingResult
from rootward.results.watch import Watch
from rootward.views.layout import Layout, lay_out
from rootward.views.wording import Link, direction, labels_of, printable

MOST_DRAWN, _MOST_IN_A_MODE = 500, 100
_LONGEST_LABEL = 24
# At first, about this many links a variable: more than that hides the flow.
_LINKS_A_VARIABLE, _FEWEST_AT_FIRST, _MOST_AT_FIRST = 1.4, 24, 80


def graph_of(finding: Finding) -> Finding:
    """The finding whose links are drawn."""
    return finding.graph if isinstance(finding, Investigation) else finding


def drawn_links(finding: Finding, mode: int | None = None) -> pd.DataFrame:
    """The links that count, the most telling first."""
    finding = graph_of(finding)
    if isinstance(finding, Diagnosis):
        return finding.links.sort_values(["on_path", "strength"], ascending=False, kind="stable")
    if isinstance(finding, Monitor | Watch):
        return finding.links if isinstance(finding, Monitor) else no_links()
    assert isinstance(finding, Result)
    links = finding.significant_links(mode).dropna(subset="strength")
    return links.sort_values("major", ascending=False, kind="stable") if "major" in links else links


def leading(links: pd.DataFrame) -> pd.DataFrame:
    """The major links, or those on a route. Where none is set apart in this way, all."""
    for column in ("major", "on_path"):
        if column in links and links[column].any():
            return links[links[column]]
    return links


def modes_of(finding: Finding) -> range:
    """The modes that have links of their own."""
    graph = graph_of(finding)
    return range(graph.n_modes if isinstance(graph, SwitchingResult) and graph.n_modes > 1 else 0)


def has_curves(finding: Finding) -> bool:
    responses = getattr(finding, "responses", None)
    return responses is not None and len(responses) > 0


@dataclass(frozen=True)
class Network:
    """The graph as the report and `plot` both draw it."""

    names: list[Name]
    labels: list[str]
    captions: list[str]
    """For each name, the start of its description."""
    roles: list[str]
    """For each name: "cause", "target" or nothing."""
    links: list[Link]
    ends: list[tuple[int, int]]
    at_first: int
    """How many of the links are shown before the slider is moved."""
    layout: Layout

    @classmethod
    def of(cls, finding: Finding, modes: Iterable[int] = ()) -> Self:
        """With room for the links that hold only within one of `modes`."""
        overall = drawn_links(finding)
        within = [drawn_links(finding, mode).head(_MOST_IN_A_MODE) for mode in modes]
        table = pd.concat([overall.head(MOST_DRAWN), *within])
        links = table.drop_duplicates(["source", "target"]).to_dict("records")
        linked = {link[end] for link in links for end in ("source", "target")}
        roles: dict[Name | None, str] = {}
        if isinstance(finding, Diagnosis) and finding.causes:
            roles = {finding.target: "target"} | dict.fromkeys(finding.causes, "cause")
        names = [name for name in finding.variables if name in linked or name in roles]
        place = {name: at for at, name in enumerate(names)}
        ends = [(place[link["source"]], place[link["target"]]) for link in links]
        usual = np.clip(_LINKS_A_VARIABLE * len(names), _FEWEST_AT_FIRST, _MOST_AT_FIRST)
        first = leading(overall) if "major" in overall else overall
        at_first = min(len(first) or len(links), int(usual))
        labels = labels_of(names, _LONGEST_LABEL)
        about = (printable(finding.descriptions.get(it, "")) for it in names)
        captions = [
            it if len(it) <= _LONGEST_LABEL else f"{it[: _LONGEST_LABEL - 1]}…" for it in about
        ]
        # A caption's letters are smaller.
        widest = [
            max(a, b[: len(b) * 5 // 6], key=len) for a, b in zip(labels, captions, strict=True)
        ]
        layout = lay_out(widest, ends, at_first)
        parts = [roles.get(it, "") for it in names]
        return cls(names, labels, captions, parts, links, ends, at_first, layout)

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
