"""One self-contained HTML page. This gathers what it shows; page/ holds how it looks."""

from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from rootward.results.diagnosis import Diagnosis
from rootward.results.finding import Finding
from rootward.results.graph import Result
from rootward.results.phrases import moment, number, span
from rootward.results.switching import SwitchingResult
from rootward.results.watch import Watch
from rootward.runtime.errors import DataError
from rootward.views import figures, graph_data, palette, summary, tables, wording
from rootward.views.drawn_links import drawn_links, graph_of, legend
from rootward.views.figures.trends import MOST_STRIPS

MOST_TABLE_ROWS = 1000
_HEADINGS = {"q": "q", "differs": "Varies by mode", "on_path": "On a route"}
# These are said by other columns, or are for the CSV alone.
_FOLDED = ["significant", "p", "wald", "sign", "delay_time", "gain_low", "gain_high"]


_GRANGER = "Strength is how much the source's past improves the forecast of the target, in nats."
_STRENGTHS = {
    "compare": "Strength is the greater of the two conditions' Granger values, in nats.",
    "mutual_information": "Strength is the information that the pair shares, in nats.",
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
    return pages.get_template("report.html").render(
        finding=finding,
        version=version("rootward"),
        palette=palette,
        most_strips=MOST_STRIPS,
        method=wording.method_name(finding),
        period=_period(finding),
        strength=_STRENGTHS.get(finding.method, _GRANGER),
        settings=_settings(finding),
        sentences=summary.sentences(finding),
        facts=summary.facts(finding),
        diagnosis=_diagnosis(finding) if isinstance(finding, Diagnosis) else None,
        watched=_watched(finding) if isinstance(finding, Watch) else None,
        links=_links(finding),
    )


def _diagnosis(found: Diagnosis) -> dict[str, Any]:
    kinds = set(figures.available(found)) - {"graph", "ranking"}
    return {
        "suspects": tables.suspects(found),
        "blamed": list(found.ranking["blamed"]),
        "routes": tables.routes(found),
        "figures": {kind: _figure(found, kind) for kind in kinds},
    }


def _watched(watched: Watch) -> dict[str, Any]:
    return {
        "events": tables.events(watched, MOST_TABLE_ROWS),
        "families": tables.families(watched),
        "figures": {kind: _figure(watched, kind) for kind in figures.available(watched)},
    }


def _links(finding: Finding) -> dict[str, Any]:
    """The graph, and all that goes with it."""
    drawn = drawn_links(finding)
    if "on_path" in drawn and not drawn["on_path"].any():
        drawn = drawn.drop(columns="on_path")
    parts = {
        "count": len(drawn),
        "graph": graph_data.gather(finding) if len(drawn) else None,
        "legend": legend(finding),
        "table": _sortable(finding, drawn.head(MOST_TABLE_ROWS)),
        "modes": None,
        "instantaneous": None,
        "figures": {},
    }
    if not isinstance(finding := graph_of(finding), Result):
        return parts
    kinds = set(figures.available(finding)) - {"graph"} - (set() if len(drawn) else {"matrix"})
    if isinstance(finding, SwitchingResult):
        # A plant's links are read in time, and its spectra would double the wait for the page.
        kinds -= {"spectra"} if finding.n_modes > 1 else {"spectra", "modes"}
        parts["modes"] = tables.modes(finding) if finding.n_modes > 1 else None
        if (pairs := finding.instantaneous) is not None and pairs["significant"].any():
            pairs = pairs[pairs["significant"]].rename(columns={"a": "variable", "b": "with"})
            parts["instantaneous"] = _sortable(finding, pairs.head(MOST_TABLE_ROWS))
    return parts | {"figures": {kind: _figure(finding, kind) for kind in kinds}}


def _figure(finding: Finding, kind: str) -> Markup:
    try:
        return Markup(figures.svg(finding, kind))
    except DataError as reason:
        return Markup('<p class="empty">{}</p>').format(reason)


def _sortable(finding: Finding, table: pd.DataFrame) -> dict[str, Any]:
    """Headings, and rows of (text, the number to sort by or None)."""
    columns: dict[str, list[tuple[str, float | None]]] = {}
    rows = table.to_dict("records")
    for name in table.columns.drop(_FOLDED, errors="ignore"):
        numeric = table[name].dtype.kind in "iuf" and name not in ("source", "target")
        columns[_HEADINGS.get(name, name.capitalize())] = [
            (_entry(finding, row, name), float(np.nan_to_num(row[name])) if numeric else None)
            for row in rows
        ]
        if name == "source":
            columns["Effect"] = [(wording.verb(finding, row), None) for row in rows]
    return {"headings": list(columns), "rows": list(zip(*columns.values(), strict=True))}


def _entry(finding: Finding, link: wording.Link, column: str) -> str:
    value = link[column]
    if pd.isna(value):
        return ""
    if column == "delay":
        return span(finding, value)
    if column == "explained":
        return wording.percent(value)
    if column == "q" and value < 1e-4:
        return "<0.0001"
    if column == "gain" and "gain_low" in link:
        margin = number((link["gain_high"] - link["gain_low"]) / 2, 2)
        return f"{number(value)} ± {margin}"
    return wording.cell(value)


def _period(finding: Finding) -> str:
    if not isinstance(finding, Diagnosis | SwitchingResult | Watch):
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
