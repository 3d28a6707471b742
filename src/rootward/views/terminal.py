"""Results as text, for the command and for repr."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from io import StringIO
from typing import Any

import pandas as pd
from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from rootward.methods.inspect import Inspection
from rootward.results.diagnosis import Diagnosis
from rootward.results.finding import Finding
from rootward.results.graph import Result
from rootward.results.ranking import in_words
from rootward.results.switching import SwitchingResult
from rootward.results.watch import Watch
from rootward.text.phrases import counted
from rootward.views import summary, tables
from rootward.views.drawn_links import drawn_links, graph_of, leading
from rootward.views.wording import cell, method_name, printable

MOST_LINKS, MOST_EVENTS = 12, 40
_FIGURES = {"Share", "Visits", "Typical stay", "Strength", "Score", "Delay", "Events", "Peak"}
# Text sent to a file or a pipe is not wrapped, so that it can be searched line by line.
_UNWRAPPED = 10_000
# Our own signs that Windows-1252 lacks.
_WESTERN = str.maketrans("→−", "›-")


def show(finding: Finding) -> None:
    _print(_blocks(finding))


def show_alarm(event: Mapping[str, Any], *, ended: bool) -> None:
    """One line for an event that has just started, or ended."""
    start, last = in_words(event["start_time"], event["start"]), event["stop"] - 1
    head = f"Over after {in_words(event['stop_time'], last)}" if ended else f"Alarm from {start}"
    cause = f"{event['cause']}, with {event['confidence']} confidence. "
    _print([_text(f"{head}: {'' if event['cause'] is None else cause}{event['reason']}")])


def show_inspection(inspection: Inspection) -> None:
    table = inspection.table.reset_index()
    # A column of zeros or blanks says nothing, and takes the room of one that does.
    table = table.loc[:, table.astype(bool).any() | table.columns.isin(["variable", "used"])]
    figures = table.select_dtypes("number").columns
    blocks = _text(inspection.summary, "bold"), _table(table.map(cell, digits=5), figures)
    _print([*blocks, *(_text(f"Note: {note}") for note in inspection.notes)])


def plain(finding: Finding) -> str:
    text = StringIO()
    title = _text(f"{type(finding).__name__}: {method_name(finding)}")
    notes = (_text(f"Note: {note}") for note in finding.notes)
    console = Console(file=text, width=120, color_system=None, force_jupyter=False)
    console.print(title, *_blocks(finding), *notes, sep="\n")
    lines = (line.rstrip() for line in text.getvalue().splitlines())
    # A repr may be written to any stream, not only to standard output.
    return _encodable("\n".join(lines).translate(_WESTERN))


def _print(blocks: Iterable[RenderableType]) -> None:
    console = Console() if Console().is_terminal else Console(width=_UNWRAPPED)
    with console.capture() as captured:
        console.print(*blocks, sep="\n")
    print(*(_encodable(line.rstrip()) for line in captured.get().splitlines()), sep="\n")


def _encodable(text: str) -> str:
    """A terminal that lacks a letter of a tag's name must not cost the user the result."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    if not encoding.lower().startswith("utf"):
        text = text.translate(_WESTERN)
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _blocks(finding: Finding) -> Iterator[RenderableType]:
    headline, *rest = summary.sentences(finding)
    yield _text(headline, "bold")
    yield from map(_text, rest)
    facts = summary.facts(finding)
    yield _text(", ".join(f"{label.lower()} {it}" for label, it in facts.items()), "dim")
    shown, graph = [], graph_of(finding)
    if isinstance(finding, Diagnosis):
        shown += [tables.cycles(finding), tables.suspects(finding), tables.routes(finding)]
    if isinstance(finding, Watch):
        shown += [tables.events(finding, MOST_EVENTS), tables.families(finding)]
    if isinstance(graph, SwitchingResult) and graph.n_modes > 1:
        shown.append(tables.modes(graph))
    if isinstance(graph, Result):
        shown.append(tables.strongest_links(graph, MOST_LINKS))
    for table in shown:
        if len(table):
            yield from (Text(), _table(table, _FIGURES))
    if isinstance(graph, Result):
        links = drawn_links(graph)
        major = len(leading(links))
        unlisted = {"more major link" if "major" in links else "weaker link": major - MOST_LINKS}
        unlisted["minor link"] = len(links) - major
        if told := [counted(count, noun) for noun, count in unlisted.items() if count > 0]:
            yield _text(f"and {', and '.join(told)}", "dim")


def _table(frame: pd.DataFrame, figures: Iterable[str]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    for name in frame.columns:
        table.add_column(name, justify="right" if name in figures else "left", overflow="fold")
    for row in frame.itertuples(index=False):
        table.add_row(*map(_text, row))
    return table


def _text(words: object, style: str = "") -> Text:
    """Text, not markup: a tag may be called [red]."""
    return Text(printable(words), style)
