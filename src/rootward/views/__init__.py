"""Plots, the HTML report and terminal text. Each is imported when it is first asked for."""

from typing import TYPE_CHECKING

from rootward.runtime.files import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from rootward.results.finding import Finding
    from rootward.results.switching import SwitchingResult


def plot(finding: "Finding", kind: str | None) -> "Figure":
    from rootward.views import figures

    return figures.plot(finding, kind)


def plot_effect(result: "SwitchingResult", effect: "DataFrame") -> "Figure":
    from rootward.views import charts, figures
    from rootward.views.figures.curves import draw_charts

    return figures.drawn(lambda figure: draw_charts([charts.effect(result, effect)], figure))


def write_report(finding: "Finding", path: PathLike) -> None:
    from rootward.views import exports

    exports.write(finding, path, ".html")


def export(finding: "Finding", path: PathLike) -> None:
    from rootward.views import exports

    exports.write(finding, path)


def describe(finding: "Finding") -> str:
    from rootward.views import terminal

    return terminal.plain(finding)
