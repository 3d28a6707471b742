"""The links as the page knows them: one list for the whole record, and one for each mode.

The graph, the panel, the matrix and the table all read the list of the chosen mode.
"""

from typing import Any

import numpy as np
import pandas as pd

from rootward.results.finding import Finding
from rootward.results.switching import SwitchingResult
from rootward.runtime.arrays import Floats
from rootward.text.phrases import listing
from rootward.text.quantities import number, span
from rootward.views import wording
from rootward.views.charts import Pair
from rootward.views.drawn_links import Network, drawn_links, graph_of, leading, legend, modes_of
from rootward.views.layout import WIDTH
from rootward.views.report.packing import Json
from rootward.views.routes import BOX_HEIGHT, arrowhead

_MOST_LINKS, _MOST_IN_MODES, _KEPT_FOR_A_TAG = 4100, 6000, 3
_HEADINGS = {
    "q": "q",
    "differs": "Varies by mode",
    "on_path": "On a route",
    "explained": "Explains",
    "strength": "Strength, nats",
}
_FIRST = ["delay", "gain", "explained", "strength"]
# These are said by other columns, or are for the CSV alone.
_FOLDED = [
    "source", "target", "significant", "p", "wald", "sign", "delay_time", "gain_low", "gain_high",
]  # fmt: skip


class Links:
    def __init__(self, finding: Finding) -> None:
        self.finding, self.modes = finding, modes_of(finding)
        self.network = Network.of(finding, self.modes)
        self.place = {name: at for at, name in enumerate(finding.variables)}
        self.pairs: dict[Pair, int] = {}
        """A link's number. Those that the graph draws come first, in its order."""
        for link in self.network.links:
            self._number(link)
        self.views = [self._view(None), *map(self._view, self.modes)]

    def graph(self) -> Json:
        network, boxes = self.network, self.network.layout.boxes
        places = zip(network.names, boxes.x.round(1), boxes.y.round(1), strict=True)
        looks = zip(network.labels, network.captions, network.roles, strict=True)
        return {
            "size": [WIDTH, round(network.layout.height)],
            "box": [round(boxes.width), BOX_HEIGHT],
            "nodes": [
                {"name": wording.named(self.finding, name), "tag": self.place[name], "x": x, "y": y}
                | {"label": label, "caption": caption, "role": role}
                for (name, x, y), (label, caption, role) in zip(places, looks, strict=True)
            ],
            "edges": [
                {
                    "curve": f"M{_points(curve[:1])}C{_points(curve[1:])}",
                    "head": _points(arrowhead(curve, network.line_width(link))),
                }
                for link, curve in zip(network.links, network.layout.routes, strict=True)
            ],
            "at_first": network.at_first,
            "legend": legend(self.finding),
            "unlinked": listing((it for it in self.place if it not in network.names), 60),
        }

    def _number(self, link: wording.Link) -> int:
        return self.pairs.setdefault((link["source"], link["target"]), len(self.pairs))

    def _view(self, mode: int | None) -> Json:
        finding, graph = self.finding, graph_of(self.finding)
        links = drawn_links(finding, mode)
        lead = leading(links)
        unused = [
            it for it in ("on_path", "curved", "differs") if it in links and not links[it].any()
        ]
        links = links.drop(columns=unused)
        if wording.is_granger(finding) and "explained" not in links:
            links = links.assign(explained=-np.expm1(-links["strength"].astype(float)))
        most = _MOST_LINKS if mode is None else _MOST_IN_MODES // len(self.modes)
        kept = np.arange(len(links)) < most
        for end in ("source", "target") if len(self.place) < most // _KEPT_FOR_A_TAG else ():
            kept |= links.groupby(end, sort=False).cumcount().to_numpy() < _KEPT_FOR_A_TAG
        rest = links.columns.drop([*_FIRST, *_FOLDED], errors="ignore")
        columns = [*(it for it in _FIRST if it in links), *rest]
        name = "All modes"
        if mode is not None and isinstance(graph, SwitchingResult):
            name = wording.printable(wording.mode_name(graph, mode))
        return {
            "name": name,
            "total": len(links),
            "leading": len(lead) if len(lead) < len(links) else 0,
            "apart": "routes" if "on_path" in links else "major",
            "headings": [_HEADINGS.get(it, it.replace("_", " ").capitalize()) for it in columns],
            "counts": {
                end: links[end].value_counts().reindex(list(self.place), fill_value=0).tolist()
                for end in ("source", "target")
            },
            "links": [self._look(it, columns) for it in links[kept].to_dict("records")],
        }

    def _look(self, link: wording.Link, columns: list[str]) -> list[Any]:
        """In the order that `links.js` names."""
        finding = self.finding
        return [
            self._number(link),
            wording.direction(link),
            wording.verb(finding, link),
            wording.printable(wording.circumstances(finding, link)),
            self.network.line_width(link),
            float(f"{link['strength']:.4g}"),
            [wording.printable(entry(finding, link, it)) for it in columns],
            [sort_key(link[it]) for it in columns],
        ]


def entry(finding: Finding, link: wording.Link, column: str) -> str:
    value = link[column]
    if pd.isna(value):
        return ""
    if column == "delay":
        return span(finding, value) if value else "same row"
    if column == "explained" and value < 1e-4:
        return "<0.01%"
    if column == "explained":
        return wording.percent(value) if value >= 0.095 else f"{number(100 * value, 2)}%"
    if column == "q" and value < 1e-4:
        return "<0.0001"
    return wording.gain(link) if column == "gain" else wording.cell(value)


def sort_key(value: Any) -> float | None:
    """None for what is sorted as text."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return float(f"{np.clip(np.nan_to_num(value), -1e300, 1e300):.6g}")


def _points(points: Floats) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points.tolist())
