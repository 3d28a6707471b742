"""The strongest links over time or lag, and the mixture that decided them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rootward.results.diagnosis import Diagnosis
from rootward.results.graph import Result
from rootward.results.information import MutualInformationResult
from rootward.results.trials import TrialsResult
from rootward.results.windowed import WindowedResult
from rootward.views import palette
from rootward.views.figures.canvas import panel, resize
from rootward.views.wording import printable, shortened

_ACROSS, _MOST_PANELS, _PITCH, _ROW = 4, 8, 280, 190


def draw_oscillation(found: Diagnosis, figure: Figure) -> None:
    assert found.spectra is not None
    names = [(it,) for it in found.ranking["variable"] if it in found.spectra][:_MOST_PANELS]
    spectra = found.spectra[found.spectra.index > 0]
    for axes, (name,) in _panels(figure, names, frequency_label(found), "share of variance"):
        colour = palette.VERMILION if name in found.causes else palette.BLUE
        _area(axes, spectra.index.to_numpy(), spectra[name].to_numpy(), colour)
        axes.set_xscale("log")
        # Matplotlib writes powers of ten as mathematics, which is turned off.
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
        if found.period is not None:
            axes.axvline(1 / (found.period * (found.interval or 1)), c=palette.INK, lw=0.7, ls=":")


def draw_windows(result: WindowedResult, figure: Figure) -> None:
    table = result.window_links
    # A link that comes and goes may be weak over the whole record.
    peaks = table.sort_values("strength", ascending=False, kind="stable")
    for axes, pair in _panels(figure, first_pairs(peaks), "middle of the window", "nats"):
        windows = _rows_of(table, pair)
        times = windows["time"]
        if times.dtype.kind == "M":
            locator = dates.AutoDateLocator(times.dt.tz, 2, 5)  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_locator(locator)
            formatter = dates.ConciseDateFormatter(locator, times.dt.tz, show_offset=False)  # type: ignore[no-untyped-call]
            axes.xaxis.set_major_formatter(formatter)
        elif times.dtype.kind not in "iuf":
            times = (windows["start"] + windows["stop"]) / 2
        _area(axes, times, windows["strength"])
        passed = windows["strength"].where(windows["significant"])
        axes.plot(times, passed, ".-" if len(times) < 100 else "-", c=palette.BLUE, lw=2, ms=4)


def draw_lags(result: MutualInformationResult, figure: Figure) -> None:
    for axes, pair in _panels(figure, first_pairs(result.links), "lag, rows", "nats"):
        lags = _rows_of(result.by_lag, pair)
        axes.bar(lags["lag"], lags["information"].clip(lower=0), color=palette.BLUE)
        axes.locator_params("x", integer=True)


def draw_mixture(result: TrialsResult, figure: Figure) -> None:
    assert result.components is not None
    values = result.group_strength.to_numpy()
    values = values[:, ~np.eye(values.shape[1], dtype=bool)]
    values = values[values > 0]
    resize(figure, 330)
    axes = panel(figure, 70, 10, 1020, 270)
    # The values without a link are far smaller than the rest, hence the logarithmic axis.
    low, high = np.log(values.min()) - 0.3, np.log(values.max()) + 0.3
    counts = axes.hist(values, list(np.exp(np.linspace(low, high, 91))), color=palette.RULE)[0]
    grid = np.exp(np.linspace(low, high, 1500))
    named = set()
    for part in result.components.itertuples():
        density = np.exp(-0.5 * ((grid - part.mean) / part.sd) ** 2) / (
            part.sd * np.sqrt(2 * np.pi)
        )
        expected = len(values) * part.weight * density * grid * (high - low) / 90
        label, colour, line = (
            ("no link", palette.SLATE, "--") if part.null else ("link", palette.BLUE, "-")
        )
        axes.plot(grid, expected, line, c=colour, lw=1.3, label=None if label in named else label)
        named.add(label)
    axes.set(xscale="log", xlim=(grid[0], grid[-1]), ylim=(0, 1.15 * np.max(counts)))
    axes.set(xlabel="Granger causality, mean of a group of trials (nats)", ylabel="values")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("" if high - low > 3 else "{x:g}")
    axes.legend()


def first_pairs(links: pd.DataFrame) -> list[tuple[Any, ...]]:
    """The first pairs. On its own scale noise looks like a link, so those that failed stay out."""
    if "significant" in links and links["significant"].any():
        links = links[links["significant"]]
    ends = links[["source", "target"]].drop_duplicates().head(_MOST_PANELS)
    return list(ends.itertuples(index=False, name=None))


def _rows_of(table: pd.DataFrame, pair: tuple[Any, ...]) -> pd.DataFrame:
    return table[(table["source"] == pair[0]) & (table["target"] == pair[1])]


def frequency_label(finding: Diagnosis | Result) -> str:
    return "cycles a row" if finding.interval is None else "Hz"


def _panels(
    figure: Figure, subjects: list[tuple[Any, ...]], across: str, up: str
) -> Iterator[tuple[Axes, tuple[Any, ...]]]:
    resize(figure, _ROW * -(-len(subjects) // _ACROSS))
    for at, subject in enumerate(subjects):
        row, column = divmod(at, _ACROSS)
        axes = panel(figure, 62 + (_PITCH - 6) * column, 28 + _ROW * row, _PITCH - 62, _ROW - 74)
        title = " → ".join(shortened(name, 30 // len(subject)) for name in subject)
        axes.set_title(printable(title), {"fontsize": "medium"}, "left", y=1)
        axes.set(xlabel=across, ylabel="" if column else up)
        axes.locator_params(nbins=4)
        axes.yaxis.set_major_formatter("{x:.3g}")
        yield axes, subject


def _area(axes: Axes, x: Any, y: Any, colour: str = palette.BLUE) -> None:
    axes.plot(x, y, c=colour, lw=1)
    axes.fill_between(x, y, color=colour, alpha=0.15, lw=0)
    axes.margins(x=0)
    axes.set_ylim(bottom=0)
