"""The charts and tables of the page that do not depend on the chosen mode."""

from collections import defaultdict
from typing import Any

import pandas as pd

from rootward.results.diagnosis import Diagnosis
from rootward.results.finding import Finding
from rootward.results.graph import Result
from rootward.results.information import MutualInformationResult
from rootward.results.switching import SwitchingResult
from rootward.results.trials import TrialsResult
from rootward.results.watch import Watch
from rootward.results.windowed import WindowedResult
from rootward.runtime.errors import DataError
from rootward.views import charts, palette, tables, wording
from rootward.views.charts import Chart, Pair
from rootward.views.drawn_links import graph_of, has_curves, modes_of
from rootward.views.report.links import entry, sort_key
from rootward.views.report.packing import Json, Packer

MOST_ROWS, _MOST_CHARTED = 1000, 200


class Gallery:
    """Each section shows its first charts. A link's own are also shown when it is chosen."""

    def __init__(self, finding: Finding, pairs: dict[Pair, int], pack: Packer) -> None:
        self.pairs, self.pack = pairs, pack
        self.charts: list[Json] = []
        self.sections: dict[str, list[int]] = {}
        self.of_link: dict[int, list[tuple[str, int]]] = defaultdict(list)
        self.excuses: dict[str, str] = {}
        if isinstance(finding, Diagnosis):
            if finding.causes and finding.contributions is not None:
                self._add("contributions", charts.contributions(finding))
            if finding.spectra is not None:
                self._add("oscillation", charts.oscillation(finding))
        if isinstance(finding, Watch):
            self._add("families", charts.families(finding))
        if isinstance(graph := graph_of(finding), Result):
            self._add_links(graph)

    def _add_links(self, result: Result) -> None:
        if isinstance(result, SwitchingResult):
            self._add("modes", charts.modes(result) if result.n_modes > 1 else [])
            if has_curves(result):
                self._add("responses", charts.responses(result, _MOST_CHARTED), "Its curve")
        # A plant's links are read in time, so only other results have spectra.
        elif result.n_systems == 1 and self.pairs:
            try:
                self._add("spectra", charts.spectra(result, list(self.pairs)), "By frequency")
            except DataError as reason:
                self.excuses["spectra"] = str(reason)
        if isinstance(result, WindowedResult):
            self._add("windows", charts.windows(result, _MOST_CHARTED), "Over time")
        if isinstance(result, MutualInformationResult):
            self._add("lags", charts.lags(result, _MOST_CHARTED), "By lag")
        if isinstance(result, TrialsResult) and result.components is not None:
            self._add("mixture", charts.mixture(result))

    def _add(self, section: str, found: list[Chart], heading: str = "") -> None:
        for at, chart in enumerate(found):
            if chart.pair is None or at < charts.MOST_PANELS:
                self.sections.setdefault(section, []).append(len(self.charts))
            if chart.pair in self.pairs:
                self.of_link[self.pairs[chart.pair]].append((heading, len(self.charts)))
            self.charts.append(self.pack.chart(chart))


def all_tables(finding: Finding) -> dict[str, Json]:
    """By section. A row may choose something, as its `picks` say."""
    found, graph = {}, graph_of(finding)
    place = {name: at for at, name in enumerate(finding.variables)}
    if isinstance(finding, Diagnosis):
        ranking, paths = finding.ranking, finding.paths
        found["causes"] = _table(
            tables.suspects(finding),
            [{"tag": place.get(it)} for it in ranking["variable"]],
            Score=ranking["score"],
        ) | {"marked": list(ranking["blamed"])}
        steps = paths.get("steps", paths[["cause", "target"]].to_numpy())
        routes = [{"route": [place[it] for it in each if it in place]} for each in steps]
        found["routes"] = _table(tables.routes(finding), routes, Delay=paths["delay"])
        if (cycles := finding.cycles) is not None:
            swinging = ([*it.causes, *it.tags] for it in cycles.itertuples())
            picks = [{"route": [place[it] for it in each if it in place]} for each in swinging]
            found["cycles"] = _table(tables.cycles(finding), picks, Period=cycles["period"])
    if isinstance(finding, Watch):
        events = finding.events.reset_index(drop=True).tail(MOST_ROWS)
        marks = {
            it.Index: [place[name] for name in (*it.rose[:3], *it.fell[:3])]
            for it in finding.families.itertuples()
        }
        found["events"] = _table(
            tables.events(finding, MOST_ROWS),
            [
                {"event": it.Index, "tag": place.get(it.cause), "route": marks[it.family]}
                for it in events.itertuples()
            ],
            Start=events["start"],
            Length=events["stop"] - events["start"],
            Peak=events["peak"],
        )
        families = finding.families
        found["families"] = _table(
            tables.families(finding), Events=families["events"], Typical_length=families["rows"]
        ) | {"swatches": list(map(palette.series_colour, families.index))}
    if isinstance(graph, SwitchingResult):
        found |= _of_a_plant(graph, place)
    return {name: table for name, table in found.items() if table["rows"]}


def _of_a_plant(result: SwitchingResult, place: dict[Any, int]) -> dict[str, Json]:
    found, summary = {}, result.mode_summary
    if modes := modes_of(result):
        found["modes"] = _table(
            tables.modes(result),
            [{"view": mode + 1} for mode in modes],
            Share=summary["share"],
            Visits=summary["visits"],
            Typical_stay=summary["stay"],
        ) | {"swatches": list(map(palette.series_colour, modes))}
    if (hidden := result.hidden) is not None:
        found["hidden"] = _table(
            tables.hidden_causes(result),
            [
                {"route": [place[it] for it in hidden["variable"][hidden["cause"] == cause]]}
                for cause in hidden["cause"]
            ],
            Share=hidden["share"],
            Time_constant=hidden["time_constant"],
        )
    if (pairs := result.instantaneous) is not None:
        pairs = pairs[pairs["significant"]].head(MOST_ROWS)
        rows = pairs.to_dict("records")
        texts = {
            "Variable": [wording.named(result, it["a"]) for it in rows],
            "With": [wording.named(result, it["b"]) for it in rows],
            "Correlation": [entry(result, it, "correlation") for it in rows],
            "q": [entry(result, it, "q") for it in rows],
        }
        picks = [{"route": [place[it["a"]], place[it["b"]]]} for it in rows]
        keys = {"Correlation": pairs["correlation"], "q": pairs["q"]}
        found["instantaneous"] = _table(pd.DataFrame(texts), picks, **keys)
    return found


def _table(texts: pd.DataFrame, picks: list[Json] | None = None, **keys: pd.Series) -> Json:
    """Rows of (text, the number to sort by or None). `keys` has those numbers, by heading."""
    numbers = {name.replace("_", " "): list(map(sort_key, it)) for name, it in keys.items()}
    rows = [
        [(text, numbers[name][at] if name in numbers else None) for name, text in row.items()]
        for at, row in enumerate(texts.to_dict("records"))
    ]
    return {"headings": list(texts), "rows": rows, "picks": picks, "swatches": None, "marked": None}
