"""A result as a file for other programs, in the format that the file's suffix names."""

import json
import math
from collections.abc import Callable, Mapping
from dataclasses import fields
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd

from rootward.methods.inspect import Inspection
from rootward.results.diagnosis import Diagnosis
from rootward.results.finding import Finding
from rootward.results.graph import Result, in_seconds
from rootward.results.monitor import Monitor
from rootward.results.switching import SwitchingResult
from rootward.results.watch import Watch
from rootward.runtime.errors import DataError
from rootward.runtime.files import PathLike, atomic_path, expanded
from rootward.runtime.notes import Note
from rootward.views.drawn_links import drawn_links
from rootward.views.wording import circumstances, direction, printable

_FORMULA_OPENINGS = ("=", "+", "-", "@", "\t", "\r")
# What grows with the rows or the trials stays in the saved file. The subject is a file's name.
_NOT_IN_JSON = {
    "subject", "systems", "data", "cleaned", "outliers", "mode_probability", "contributions",
    "expected", "spectra", "trial_strength", "group_strength", "graph", "band_evidence",
    "window_coefs", "window_cov", "correntropy", "health", "alarm", "limits",
    "dynamics",
}  # fmt: skip


def write(finding: Finding, path: PathLike, suffix: str | None = None) -> None:
    suffix = suffix or expanded(path).suffix.lower()
    if suffix not in FORMATS:
        raise DataError(f"{str(path)!r} names no format. End it in one of: {', '.join(FORMATS)}.")
    content = FORMATS[suffix](finding)
    with atomic_path(path) as scratch:
        scratch.write_bytes(content.encode(errors="replace"))


def as_json(result: Finding | Inspection) -> str:
    """Strict JSON: a missing or infinite number is null, and a duration is in seconds."""
    told = {
        it.name: getattr(result, it.name) for it in fields(result) if it.name not in _NOT_IN_JSON
    }
    if isinstance(result, Diagnosis):
        told = {"confidence": result.confidence, "causes": result.causes} | told
    if isinstance(result, Watch):
        told = {"alarm": bool(result.alarm.any()), "rows": len(result.data)} | told
    if isinstance(result, Monitor):
        del told["baseline"]
    if isinstance(result, SwitchingResult):
        told |= {"n_modes": result.n_modes, "rows": len(result.data)}
    return json.dumps(plain(told), allow_nan=False) + "\n"


def plain(value: Any) -> Any:
    match value:
        case None | bool() | int() | str():
            return value
        case float():
            return float(value) if math.isfinite(value) else None
        case np.generic():
            return plain(value.item())
        case Mapping():
            return {str(key): plain(each) for key, each in value.items()}
        case list() | tuple() | np.ndarray():
            return [plain(each) for each in value]
        case Note():
            return plain(vars(value))
        case pd.Series():
            return plain(value.to_dict())
        case pd.DataFrame():
            labelled = value.index.name is not None and value.index.name not in value
            return plain(value.reset_index(drop=not labelled).to_dict("records"))
        case pd.Timedelta():
            return value.total_seconds()
        case pd.Timestamp():
            return value.isoformat()
    return None if pd.isna(value) else str(value)


def _csv(finding: Finding) -> str:
    if isinstance(finding, Watch):
        return table_as_csv(finding.events)
    assert isinstance(finding, Diagnosis | Monitor | Result)
    return table_as_csv(finding.ranking if isinstance(finding, Diagnosis) else finding.links)


def table_as_csv(table: pd.DataFrame) -> str:
    columns = {
        name: column.map(_inert) if column.dtype.kind == "O" else column
        for name, column in in_seconds(table).items()
    }
    # Without the byte-order mark, Excel reads °C as Â°C.
    return "\ufeff" + str(pd.DataFrame(columns).to_csv(index=False, lineterminator="\r\n"))


def _inert(value: Any) -> Any:
    """A spreadsheet runs a cell that opens like a formula, unless an apostrophe comes first."""
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_OPENINGS) else value


def _graphml(finding: Finding) -> str:
    import networkx as nx

    graph = nx.DiGraph(method=finding.method)
    for name in finding.variables:
        graph.add_node(printable(name), unit=printable(finding.units.get(name, "")))
    for link in plain(drawn_links(finding)):
        ends = printable(link.pop("source")), printable(link.pop("target"))
        graph.add_edge(*ends, **{key: it for key, it in link.items() if it is not None})
    file = BytesIO()
    nx.write_graphml(graph, file, named_key_ids=True)
    return file.getvalue().decode()


def _dot(finding: Finding) -> str:
    def quoted(text: object) -> str:
        return json.dumps(printable(text), ensure_ascii=False)

    links = drawn_links(finding)
    strongest = links["strength"].max() or 1
    lines = ["rankdir=LR", "node [shape=box, style=rounded]", *map(quoted, finding.variables)]
    for link in links.to_dict("records"):
        lines.append(
            f"{quoted(link['source'])} -> {quoted(link['target'])} ["
            f"label={quoted(circumstances(finding, link))}, strength={quoted(link['strength'])}, "
            f"penwidth={0.5 + 3 * np.sqrt(max(0, link['strength'] / strongest)):.2f}, "
            f"style={'dashed' if direction(link) < 0 else 'solid'}]"
        )
    return "digraph rootward {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _html(finding: Finding) -> str:
    from rootward.views.report import page

    return page(finding)


FORMATS: dict[str, Callable[[Finding], str]] = {
    ".html": _html,
    ".csv": _csv,
    ".json": as_json,
    ".graphml": _graphml,
    ".dot": _dot,
}
