"""The graph as the page's script needs it: places, curves, and each link's look in each mode."""

from typing import Any

from rootward.results.finding import Finding
from rootward.results.phrases import listing, number
from rootward.results.switching import SwitchingResult
from rootward.runtime.arrays import Floats
from rootward.views import wording
from rootward.views.drawn_links import Network, graph_of
from rootward.views.layout import WIDTH
from rootward.views.routes import BOX_HEIGHT, arrowhead

Json = dict[str, Any]


def gather(finding: Finding) -> Json:
    network = Network.of(finding)
    boxes = network.layout.boxes
    nodes = [
        {"name": wording.printable(name), "label": label, "role": role, "x": x, "y": y}
        for name, label, role, x, y in zip(
            network.names,
            network.labels,
            network.roles,
            boxes.x.round(1),
            boxes.y.round(1),
            strict=True,
        )
    ]
    routed = any(link.get("on_path") for link in network.links)
    edges = [
        {
            "source": source,
            "target": target,
            "curve": f"M{_points(curve[:1])}C{_points(curve[1:])}",
            "head": _points(arrowhead(curve, network.line_width(link))),
            "aside": routed and not link["on_path"],
        }
        for link, (source, target), curve in zip(
            network.links, network.ends, network.layout.routes, strict=True
        )
    ]
    views = [{"name": "All modes", "looks": [_look(finding, network, it) for it in network.links]}]
    if isinstance(graph := graph_of(finding), SwitchingResult) and graph.n_modes > 1:
        views += [_mode_view(graph, network, mode) for mode in range(graph.n_modes)]
    return {
        "size": [WIDTH, round(network.layout.height)],
        "box": [round(boxes.width), BOX_HEIGHT],
        "nodes": nodes,
        "edges": edges,
        "views": views,
        "atFirst": network.at_first,
        "unlinked": listing((it for it in finding.variables if it not in network.names), 60),
    }


def _mode_view(result: SwitchingResult, network: Network, mode: int) -> Json:
    within = {
        (it["source"], it["target"]): it for it in result.significant_links(mode).to_dict("records")
    }
    found = (within.get((link["source"], link["target"])) for link in network.links)
    looks = [link and _look(result, network, link) for link in found]
    return {"name": wording.printable(wording.mode_name(result, mode)), "looks": looks}


def _look(finding: Finding, network: Network, link: wording.Link) -> Json:
    return {
        "strength": number(link["strength"], 2),
        "width": network.line_width(link),
        "way": wording.direction(link),
        "verb": wording.verb(finding, link),
        "detail": wording.printable(wording.circumstances(finding, link)),
    }


def _points(points: Floats) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points.tolist())
