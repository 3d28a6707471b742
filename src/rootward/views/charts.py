"""What each small chart holds. Plotly draws them in the page, and Matplotlib for `plot`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from rootward.data.record import Name
from rootward.results.diagnosis import Diagnosis
from rootward.results.finding import Finding
from rootward.results.graph import Result
from rootward.results.information import MutualInformationResult
from rootward.results.switching import SwitchingResult
from rootward.results.trials import TrialsResult
from rootward.results.watch import Watch
from rootward.results.windowed import WindowedResult
from rootward.runtime.arrays import Floats
from rootward.text.quantities import span
from rootward.views import palette
from rootward.views.timeline import Timeline, extremes, milliseconds
from rootward.views.wording import mode_name, short_names

Pair = tuple[Name, Name]
"""Source and target."""

MOST_PANELS = 8
_MOST_CAUSES, _MOST_TAGS, _MOST_MEMBERS = 4, 3, 30
_WIDE, _NARROW, _FREQUENCIES, _BINS = 900, 200, 100, 90


@dataclass(frozen=True)
class Line:
    x: Any
    y: Any
    style: Literal["line", "faint", "dashed", "heavy", "area", "bars", "band"] = "line"
    colour: str = palette.BLUE
    name: str = ""
    base: Any = None
    """The other edge of a band."""


@dataclass(frozen=True)
class Chart:
    title: str
    lines: list[Line]
    across: str
    up: str
    axis: Literal["linear", "log", "date"] = "linear"
    """Across. Dates are milliseconds, as on a Timeline."""
    mark: float | None = None
    """Where an upright dotted line stands."""
    pair: Pair | None = None


def contributions(found: Diagnosis) -> list[Chart]:
    """The target's own readings, less what is put down to each leading cause."""
    parts, readings = found.contributions, found.data[found.target]
    assert parts is not None
    readings = readings[~readings.index.duplicated()].reindex(parts.index)
    timeline, names = Timeline(parts.index), short_names(found)
    level = timeline.ordered(readings)
    places = extremes(level, timeline.buckets(_WIDE))
    x, actual = timeline.line(level, places)
    lines, upper = [Line(x, actual, "line", palette.INK, "what happened")], actual
    for at, name in enumerate([it for it in found.causes if it in parts][:_MOST_CAUSES]):
        lower = upper - timeline.line(timeline.ordered(parts[name]), places)[1]
        colour = palette.series_colour(at - 1) if at else palette.VERMILION
        lines.append(Line(x, upper, "band", colour, f"due to {names[name]}", lower))
        upper = lower
    lines.append(Line(x, upper, "dashed", palette.MUTED, "what remains, by estimate"))
    return [_over_time(timeline, "", lines, _with_unit(found, names, found.target))]


def modes(result: SwitchingResult) -> list[Chart]:
    timeline = Timeline(result.data.index)
    buckets, lines = timeline.buckets(_WIDE), []
    probability = timeline.ordered(result.mode_probability)
    sums = np.add.reduceat(np.nan_to_num(probability), buckets)
    total, floor = sums.sum(axis=1), np.zeros(len(probability))
    floor[buckets] = np.where(total > 0, 0, np.nan)
    for mode, share in enumerate((sums / np.where(total > 0, total, 1)[:, None]).T):
        x, lower = timeline.line(floor, buckets)
        floor[buckets] += share
        colour, name = palette.series_colour(mode), mode_name(result, mode)
        lines.append(Line(x, timeline.line(floor, buckets)[1], "band", colour, name, lower))
    return [_over_time(timeline, "", lines, "probability")]


def oscillation(found: Diagnosis) -> list[Chart]:
    assert found.spectra is not None
    spectra, names, charts = found.spectra[found.spectra.index > 0], short_names(found), []
    mark = None if found.period is None else 1 / (found.period * (found.interval or 1))
    for name in [it for it in found.ranking["variable"] if it in spectra][:MOST_PANELS]:
        colour = palette.VERMILION if name in found.causes else palette.BLUE
        power = spectra[name].to_numpy()
        kept = extremes(power, np.unique(np.geomspace(1, len(power), _WIDE).astype(int) - 1))
        line = Line(spectra.index[kept], power[kept], "area", colour)
        across = frequency_label(found)
        charts.append(Chart(names[name], [line], across, "share of variance", "log", mark))
    return charts


def families(watched: Watch) -> list[Chart]:
    """For each of the largest families, the tags that mark it, with one line an event."""
    largest = watched.families.sort_values("events", ascending=False, kind="stable")
    names, charts = short_names(watched), []
    for family in largest.head(MOST_PANELS).itertuples():
        starts = watched.events["start"][watched.events["family"] == family.Index]
        named = [it for it in (family.cause, *family.rose, *family.fell) if it is not None]
        offsets = np.arange(-family.rows // 2 - 5, 3 * family.rows // 2 + 5)
        offsets = offsets[:: 1 + len(offsets) // _NARROW]
        colour, (size, unit) = palette.series_colour(family.Index), _clock(watched, family.rows)
        for name in list(dict.fromkeys(named or watched.variables))[:_MOST_TAGS]:
            readings, lines = watched.data[name].to_numpy(), []
            for start in starts.head(_MOST_MEMBERS):
                seen = offsets[(start + offsets >= 0) & (start + offsets < len(readings))]
                lines.append(Line(seen * size, readings[start + seen], "faint", colour))
            title, up = f"Family {family.Index}: {names[name]}", watched.units.get(name, "")
            charts.append(Chart(title, lines, f"{unit} from the start", up, mark=0))
    return charts


def responses(result: SwitchingResult, most: int = MOST_PANELS) -> list[Chart]:
    names, charts = short_names(result), []
    table = result.responses
    for pair, rows in _by_pair(table, first_pairs(result.links[result.links["curved"]], most)):
        lines = [
            Line(it["reading"], it["response"], "line", (palette.BLUE, palette.AMBER)[at % 2], name)
            for at, (name, it) in enumerate(rows.groupby("beside", sort=False))
        ]
        across, up = (_with_unit(result, names, end) for end in pair)
        charts.append(Chart(_title(names, pair), lines, across, f"change in {up}", pair=pair))
    return charts


def effect(result: SwitchingResult, table: pd.DataFrame) -> Chart:
    source, target, names = table.attrs["source"], table.attrs["target"], short_names(result)
    size, unit = _clock(result, table.index[-1])
    # Every one of the first delays, and the rest evenly.
    spread = np.linspace(0, len(table) - 1, _WIDE // 2).round().astype(int)
    table = table.iloc[np.union1d(spread, np.arange(len(table))[: _NARROW // 4])]
    delays = table.index * size
    lines = [
        Line(delays, table["high"], "band", palette.PALE, base=table["low"]),
        Line(delays, table["response"], "line", palette.INK),
    ]
    change = f"{table.attrs['change']:+g} {result.units.get(source, '')}".strip()
    title = f"{names[target]}, with {names[source]} held at {change}, and its 95% interval"
    up = f"change in {_with_unit(result, names, target)}"
    return Chart(title, lines, f"{unit} since the step", up)


def spectra(result: Result, pairs: Sequence[Pair]) -> list[Chart]:
    ends = list(dict.fromkeys(name for pair in pairs for name in pair))
    freqs, names, system = frequencies(result), short_names(result), result.system()
    if result.regions or len(ends) < len(system.names) / 2:
        regions = {name: result.regions.get(name, (name,)) for name in ends}
        cube = system.spectral_granger(freqs, regions=regions)
    else:
        cube = system.spectral_granger(freqs)
    values, place = cube.to_numpy(), {it: at for at, it in enumerate(cube["source"].to_index())}
    return [
        Chart(
            _title(names, pair),
            [Line(freqs, values[place[pair[1]], place[pair[0]]], "area")],
            frequency_label(result),
            "strength, nats",
            pair=pair,
        )
        for pair in pairs
        if pair[0] in place and pair[1] in place
    ]


def windows(result: WindowedResult, most: int = MOST_PANELS) -> list[Chart]:
    table, names, charts = result.window_links, short_names(result), []
    # A link that comes and goes may be weak over the whole record.
    peaks = table.sort_values("strength", ascending=False, kind="stable")
    for pair, rows in _by_pair(table, first_pairs(peaks, most)):
        times, dated = rows["time"], rows["time"].dtype.kind == "M"
        if dated:
            times = milliseconds(times)
        elif times.dtype.kind not in "iuf":
            times = (rows["start"] + rows["stop"]) / 2
        passed = rows["strength"].where(rows["significant"])
        lines = [Line(times, rows["strength"], "area"), Line(times, passed, "heavy")]
        labels = _title(names, pair), lines, "middle of the window", "strength, nats"
        charts.append(Chart(*labels, "date" if dated else "linear", pair=pair))
    return charts


def lags(result: MutualInformationResult, most: int = MOST_PANELS) -> list[Chart]:
    names, charts = short_names(result), []
    for pair, rows in _by_pair(result.by_lag, first_pairs(result.links, most)):
        bars = Line(rows["lag"], rows["information"].clip(lower=0), "bars")
        charts.append(Chart(_title(names, pair), [bars], "lag, rows", "nats", pair=pair))
    return charts


def mixture(result: TrialsResult) -> list[Chart]:
    assert result.components is not None
    values = result.group_strength.to_numpy()
    values = values[:, ~np.eye(values.shape[1], dtype=bool)]
    logs = np.log(values[values > 0])
    # The values without a link are far smaller than the rest, hence the logarithmic axis.
    low, high = logs.min() - 0.3, logs.max() + 0.3
    counts, edges = np.histogram(logs, _BINS, (low, high))
    lines = [Line(np.exp(edges).repeat(2)[1:-1], counts.repeat(2), "area", palette.MUTED)]
    grid, parts = np.exp(np.linspace(low, high, _WIDE)), result.components
    for null, group in parts.groupby("null"):
        mean, sd, weight = (group[[it]].to_numpy() for it in ("mean", "sd", "weight"))
        density = weight * np.exp(-0.5 * ((grid - mean) / sd) ** 2) / (sd * np.sqrt(2 * np.pi))
        expected = len(logs) * density.sum(axis=0) * grid * (high - low) / _BINS
        lines.append(
            Line(grid, expected, "dashed", palette.SLATE, "no link")
            if null
            else Line(grid, expected, "line", palette.BLUE, "link")
        )
    return [
        Chart("", lines, "Granger causality, mean of a group of trials (nats)", "values", "log")
    ]


def first_pairs(links: pd.DataFrame, most: int = MOST_PANELS) -> list[Pair]:
    """The first pairs. On its own scale noise looks like a link, so those that failed stay out."""
    if "significant" in links and links["significant"].any():
        links = links[links["significant"]]
    ends = links[["source", "target"]].drop_duplicates().head(most)
    return list(ends.itertuples(index=False, name=None))


def frequencies(result: Result) -> Floats:
    """Up to the Nyquist limit or, for filtered data, over the band that is left."""
    nyquist = (result.system().rate or 1) / 2
    bands = [it.numbers for it in result.note_data if it.kind == "filtered"]
    top = 2 * nyquist * bands[0]["high"] * bands[0]["step"] if bands else nyquist
    return np.linspace(0, min(top, nyquist), _FREQUENCIES)


def frequency_label(finding: Finding) -> str:
    return "cycles a row" if finding.interval is None else "Hz"


def _by_pair(table: pd.DataFrame, pairs: list[Pair]) -> Iterator[tuple[Pair, pd.DataFrame]]:
    rows = table.groupby(["source", "target"], sort=False).indices
    return ((pair, table.iloc[rows[pair]]) for pair in pairs if pair in rows)


def _clock(finding: Finding, rows: float) -> tuple[float, str]:
    """A row's length in the unit of time that suits so many rows, and that unit."""
    if finding.interval is None or not rows:
        return 1, "rows"
    unit = span(finding, rows).split()[-1]
    return finding.interval / pd.Timedelta(1, "D" if unit == "d" else unit).total_seconds(), unit


def _over_time(timeline: Timeline, title: str, lines: list[Line], up: str) -> Chart:
    return Chart(title, lines, timeline.name, up, "date" if timeline.dated else "linear")


def _title(names: dict[Any, str], pair: Pair) -> str:
    return f"{names[pair[0]]} → {names[pair[1]]}"


def _with_unit(finding: Finding, names: dict[Any, str], name: Any) -> str:
    return ", ".join(filter(None, [names[name], finding.units.get(name)]))
