"""Every figure by name: drawn once, for the report and for notebooks alike."""

import threading
from collections.abc import Callable
from io import StringIO
from typing import Any

from matplotlib import rc_context, style
from matplotlib.figure import Figure

from rootward.results.diagnosis import Diagnosis
from rootward.results.finding import Finding
from rootward.results.graph import Result
from rootward.results.information import MutualInformationResult
from rootward.results.switching import SwitchingResult
from rootward.results.trials import TrialsResult
from rootward.results.watch import Watch
from rootward.results.windowed import WindowedResult
from rootward.runtime.errors import check_choice, ignoring
from rootward.views.figures import causes, curves, heads, health, links, spectra, trends
from rootward.views.figures.canvas import DPI, STYLE

Draw = Callable[[Any, Figure], None]

# Matplotlib's style is the whole process's, so threads take turns.
_styling = threading.RLock()
# The browser draws the letters, and has the scripts that Matplotlib's font lacks.
_MISSING_LETTERS = "Glyph .* missing|Matplotlib currently does not support"


def available(finding: Finding) -> dict[str, Draw]:
    """The figures that this result has, the main one first."""
    found: dict[str, Draw] = {}
    if isinstance(finding, Watch):
        found["health"] = health.draw_health
        return found | ({"families": health.draw_families} if len(finding.events) else {})
    if isinstance(finding, Diagnosis):
        found |= {"trends": trends.draw_by_event, "ranking": causes.draw_ranking}
        if finding.causes and finding.contributions is not None:
            found["contributions"] = causes.draw_contributions
        if finding.spectra is not None:
            found["spectra"] = curves.draw_oscillation
    found["graph"] = links.draw_graph
    if isinstance(finding, Result):
        found["matrix"] = links.draw_matrix
        if len(finding.systems) == 1 and len(finding.significant_links()):
            found["spectra"] = spectra.draw_spectra
    if isinstance(finding, SwitchingResult):
        found |= {"trends": trends.draw_by_mode, "modes": trends.draw_modes}
    if isinstance(finding, WindowedResult):
        found["windows"] = curves.draw_windows
    if isinstance(finding, MutualInformationResult):
        found["lags"] = curves.draw_lags
    if isinstance(finding, TrialsResult) and finding.components is not None:
        found["mixture"] = curves.draw_mixture
    return found


def for_papers(finding: Finding) -> dict[str, Draw]:
    """The figures that are drawn on request, and are not in the report."""
    if not isinstance(finding, Result):
        return {}
    found: dict[str, Draw] = {"scalp": heads.draw_scalp, "circle": heads.draw_circle}
    if "difference" not in finding.links:
        found["outflow"] = heads.draw_outflow
    if len(finding.systems) == 1:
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


def svg(finding: Finding, kind: str) -> str:
    """The figure as an <svg> element. Matplotlib escapes its text."""
    text = StringIO()
    # The page looks the same whatever style the user has set for their own plots.
    with _styling, style.context(["default", STYLE]), ignoring(_MISSING_LETTERS):
        figure = Figure(dpi=DPI, frameon=False)
        available(finding)[kind](finding, figure)
        blank = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(text, format="svg", metadata=blank)
    return text.getvalue()[text.getvalue().index("<svg") :]
