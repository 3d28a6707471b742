"""One self-contained HTML page. This package gathers what it shows; page/ holds how it looks."""

from importlib.metadata import version

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from plotly.offline import get_plotlyjs

from rootward.results.diagnosis import Diagnosis
from rootward.results.finding import Finding
from rootward.results.graph import Result
from rootward.results.switching import SwitchingResult
from rootward.text.quantities import moment
from rootward.views import palette, summary, wording
from rootward.views.drawn_links import graph_of
from rootward.views.report import answers, sections, tags
from rootward.views.report.links import Links
from rootward.views.report.packing import Packer
from rootward.views.trends import Timed

_GRANGER = (
    "Explains is the share of the error in forecasting the target that the source removes; "
    "strength is the same on a logarithmic scale."
)
_STRENGTHS = {
    "compare": "Strength is the greater of the two conditions' Granger values.",
    "mutual_information": "Strength is the information that the pair shares.",
    "transfer_entropy": "Strength is the information that the source's past adds about the target.",
}


def page(finding: Finding) -> str:
    pages = Environment(
        loader=PackageLoader("rootward.views", "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda it: wording.printable(it) if type(it) is str else it,
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    pack, links = Packer(), Links(finding)
    gallery = sections.Gallery(finding, links.pairs, pack)
    graph = graph_of(finding)
    data = {
        "tags": tags.tags(finding),
        "trends": tags.trends(finding, pack) if isinstance(finding, Timed) else None,
        "pairs": [[links.place[it] for it in pair] for pair in links.pairs],
        "views": links.views,
        "answers": answers.gather(graph, links.pairs, pack)
        if isinstance(graph, SwitchingResult) and graph.dynamics
        else [],
        "charts": gallery.charts,
        "chartsOfLink": gallery.of_link,
    }
    return pages.get_template("report.html").render(
        finding=finding,
        version=version("rootward"),
        palette=palette,
        plotly=Markup(get_plotlyjs()),
        method=wording.method_name(finding),
        period=_period(finding),
        strength=_STRENGTHS.get(finding.method, _GRANGER),
        settings=_settings(finding),
        sentences=summary.sentences(finding),
        confidence=getattr(finding, "confidence", None),
        glossary=_glossary(finding),
        facts=summary.facts(finding),
        graph=links.graph() if links.pairs else None,
        gallery=gallery,
        tables=sections.all_tables(finding),
        data=data | {"arrays": list(pack.arrays)},
    )


def _glossary(finding: Finding) -> dict[object, str]:
    """What the variables are that a verdict names."""
    named = [*finding.causes, finding.target] if isinstance(finding, Diagnosis) else []
    told = " ".join(summary.sentences(finding))
    return {
        it: words for it, words in finding.descriptions.items() if it in named and words not in told
    }


def _period(finding: Finding) -> str:
    if not isinstance(finding, Timed):
        return ""
    times = finding.data.index
    if not isinstance(times, pd.DatetimeIndex):
        return ""
    return f"{moment(times.min())} to {moment(times.max())}"


def _settings(finding: Finding) -> dict[str, str]:
    settings = {name: wording.cell(value) or "none" for name, value in finding.settings.items()}
    if isinstance(finding, Result) and finding.lags is not None:
        settings["lags used"] = wording.cell(finding.lags)
    if isinstance(finding, SwitchingResult):
        settings["converged"] = wording.cell(finding.converged)
    return settings
