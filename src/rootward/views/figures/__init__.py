"""Every Matplotlib figure by name."""

import threading
from collections.abc import Callable
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from rootward.results.diagnosis import Diagnosis
from rootward.results.finding import Finding
from rootward.results.graph import Result
from rootward.results.information import MutualInformationResult
from rootward.results.switching import SwitchingResult
from rootward.results.trials import TrialsResult
from rootward.results.watch import Watch
from rootward.results.windowed import WindowedResult
from rootward.runtime.errors import check_choice
from rootward.views import charts
from rootward.views.drawn_links import has_curves
from rootward.views.figures import causes, heads, links, spectra, trends
from rootward.views.figures.canvas import DPI, STYLE
from rootward.views.figures.curves import drawing

Draw = Callable[[Any, Figure], None]

# Matplotlib's style is the whole process's, so threads take turns.
_styling = threading.RLock()


def available(finding: Finding) -> dict[str, Draw]:
    """The figures that this result has, the main one first."""
    found: dict[str, Draw] = {}
    if isinstance(finding, Watch):
        found["health"] = trends.draw_health
        return found | ({"families": drawing(charts.families)} if len(finding.events) else {})
    if isinstance(finding, Diagnosis):
        found |= {"trends": trends.draw_by_event, "ranking": causes.draw_ranking}
        if finding.causes and finding.contributions is not None:
            found["contributions"] = drawing(charts.contributions)
        if finding.spectra is not None:
            found["spectra"] = drawing(charts.oscillation)
    found["graph"] = links.draw_graph
    if isinstance(finding, Result):
        found["matrix"] = links.draw_matrix
        if finding.n_systems == 1 and len(finding.significant_links()):
            found["spectra"] = spectra.draw_spectra
    if isinstance(finding, SwitchingResult):
        found |= {"trends": trends.draw_by_mode, "modes": drawing(charts.modes)}
        if has_curves(finding):
            found["responses"] = drawing(charts.responses)
    if isinstance(finding, WindowedResult):
        found["windows"] = drawing(charts.windows)
    if isinstance(finding, MutualInformationResult):
        found["lags"] = drawing(charts.lags)
    if isinstance(finding, TrialsResult) and finding.components is not None:
        found["mixture"] = drawing(charts.mixture)
    return found


def for_papers(finding: Finding) -> dict[str, Draw]:
    """The figures that are drawn on request, and are not in the report."""
    if not isinstance(finding, Result):
        return {}
    found: dict[str, Draw] = {"scalp": heads.draw_scalp, "circle": heads.draw_circle}
    if "difference" not in finding.links:
        found["outflow"] = heads.draw_outflow
    if finding.n_systems == 1:
        found["spectra"] = spectra.draw_spectra
    if isinstance(finding, WindowedResult):
        found["time-frequency"] = spectra.draw_time_frequency
    return found


def plot(finding: Finding, kind: str | None) -> Figure:
    choices = available(finding) | for_papers(finding)
    kind = next(iter(choices)) if kind is None else kind
    check_choice("kind", kind, list(choices))
    return drawn(lambda figure: choices[kind](finding, figure))


def drawn(draw: Callable[[Figure], None]) -> Figure:
    """Through pyplot, so that notebooks and `plt.show()` find the figure."""
    from matplotlib import pyplot

    with _styling, rc_context(STYLE):
        figure = pyplot.figure(dpi=DPI)
        try:
            draw(figure)
        except BaseException:
            pyplot.close(figure)
            raise
    return figure
