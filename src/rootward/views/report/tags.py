"""Each variable as the page knows it: its rank, what is known of it, and its trend."""

from collections import defaultdict
from typing import Any

import pandas as pd

from rootward.data.record import Name
from rootward.results.diagnosis import Diagnosis
from rootward.results.finding import Finding
from rootward.results.graph import Result
from rootward.results.switching import SwitchingResult
from rootward.results.watch import Watch
from rootward.text.quantities import span
from rootward.views import summary
from rootward.views.drawn_links import drawn_links, graph_of
from rootward.views.report.packing import Json, Packer
from rootward.views.trends import Shade, Strip, Timed, Trends
from rootward.views.wording import cell, percent, printable, short_names

# A bucket costs up to 16 bytes. The leading variables share one allowance, and the rest another.
_LEADING, _LEADING_BUCKETS, _OTHER_BUCKETS = 12, 100_000, 250_000
_FEWEST_BUCKETS, _MOST_BUCKETS = 100, 12_000
_SHOWN_AT_FIRST = 6


def ranked(finding: Finding) -> tuple[str, dict[Name, str]]:
    """What the variables are ranked by, and each in that order with the reason for its place."""
    if isinstance(finding, Diagnosis):
        reasons = dict(zip(finding.ranking["variable"], finding.ranking["reason"], strict=True))
        return "as a suspect" if finding.causes else "", reasons
    if isinstance(finding, Watch):
        counts = finding.events["cause"].value_counts().items()
        return "by events caused", {
            it: f"It caused {count:,} of the events." for it, count in counts
        }
    links = drawn_links(finding)
    out = links.groupby("source", sort=False)["strength"].agg(["sum", "size"])
    sizes = out.sort_values("sum", ascending=False, kind="stable")["size"].items()
    told = {it: f"It acts on {count:,} of the others." for it, count in sizes}
    idle = {it: "No effect of it was found." for it in finding.variables if it not in told}
    return "by influence" if told else "", told | idle


def tags(finding: Finding) -> list[Json]:
    (basis, reasons), labels, known = ranked(finding), short_names(finding), _known(finding)
    ranks = {name: at + 1 for at, name in enumerate(reasons)} if basis else {}
    return [
        {
            "name": printable(name),
            "label": labels[name],
            "description": printable(finding.descriptions.get(name, "")),
            "unit": printable(finding.units.get(name, "")),
            "rank": ranks.get(name),
            "standing": f"{ranks[name]} of {len(labels)} {basis}" if name in ranks else "",
            "reason": printable(reasons.get(name, "")),
            "known": list(map(printable, known[name])),
            "blamed": name in getattr(finding, "causes", ()),
        }
        for name in finding.variables
    ]


def _known(finding: Finding) -> dict[Name, list[str]]:
    told: dict[Name, list[str]] = defaultdict(list)
    if isinstance(finding, Diagnosis) and finding.causes:
        for name, onset in zip(finding.ranking["variable"], finding.ranking["onset"], strict=True):
            told[name] += [f"Its onset is at {cell(onset)}."] if cell(onset) else []
    if isinstance(graph := graph_of(finding), Result):
        for name in summary.set_aside(graph):
            told[name].append("It was set aside from the search for links, as the notes explain.")
    if isinstance(graph, SwitchingResult):
        for it in () if graph.hidden is None else graph.hidden.itertuples():
            told[it.variable].append(
                f"Hidden cause {it.cause}, which changes over about "
                f"{span(graph, it.time_constant)}, makes {percent(it.share)} of its variation."
            )
        noise = pd.Series() if graph.sensor_noise is None else graph.sensor_noise
        for name, share in noise[noise > 0].items():
            told[name].append(f"Sensor noise makes {percent(share)} of its variation.")
    return told


def trends(finding: Timed, pack: Packer) -> Json:
    found = Trends(finding)
    timeline, names = found.timeline, found.names
    place: dict[Any, int] = {name: at for at, name in enumerate(finding.variables)}

    def packed(strip: Strip) -> Json:
        return {
            "x": pack.times(strip.x, timeline.step),
            "y": pack.values(strip.y),
            "spikes": [pack.times(strip.spikes[0], timeline.step), pack.values(strip.spikes[1])],
            "gaps": pack.times(strip.gaps.ravel(), timeline.step),
            "normal": strip.normal,
            "onset": strip.onset,
        }

    def shaded(shades: list[Shade]) -> list[Json]:
        return [
            {"name": printable(it.name), "short": it.short, "colour": it.colour, "mode": it.mode}
            | {"spans": pack.times(it.spans.ravel(), timeline.step)}
            for it in shades
        ]

    def window(places: Any) -> Any:
        return timeline.between(*places).tolist()

    strips: dict[int, Json] = {}
    for group, allowed in (
        (names[:_LEADING], _LEADING_BUCKETS),
        (names[_LEADING:], _OTHER_BUCKETS),
    ):
        most = min(max(allowed // max(len(group), 1), _FEWEST_BUCKETS), _MOST_BUCKETS)
        strips |= {place[name]: packed(found.strip(name, most)) for name in group}
    return {
        "dated": bool(timeline.dated),
        "name": printable(timeline.name),
        "step": timeline.step,
        "whole": window((0, len(timeline.x))),
        "opening": window(found.opening),
        "events": [window(found.around(it)) for it in found.events],
        "first": [place[name] for name in names[:_SHOWN_AT_FIRST]],
        "target": place.get(finding.target) if isinstance(finding, Diagnosis) else None,
        "strips": strips,
        "health": packed(found.health(_MOST_BUCKETS)) if isinstance(finding, Watch) else None,
        "modes": shaded(found.modes()),
        "upsets": shaded(found.upsets()),
    }
