"""The response to a step."""

import pandas as pd
from matplotlib.figure import Figure

from rootward.results.switching import SwitchingResult
from rootward.views.figures.canvas import panel, resize
from rootward.views.layout import WIDTH
from rootward.views.palette import INK, RULE
from rootward.views.wording import printable


def draw_effect(result: SwitchingResult, effect: pd.DataFrame, figure: Figure) -> None:
    source, target = effect.attrs["source"], effect.attrs["target"]
    seconds = (result.interval or 0) * effect.index[-1]
    unit, size = ("h", 3600) if seconds > 20_000 else ("min", 60) if seconds > 300 else ("s", 1)
    delays = effect.index * (result.interval / size if result.interval else 1)
    resize(figure, 340)
    axes = panel(figure, 80, 36, WIDTH - 110, 250)
    axes.axhline(0, color=RULE)
    axes.fill_between(delays, effect["low"], effect["high"], color=INK, alpha=0.15, lw=0)
    axes.plot(delays, effect["response"], color=INK)
    change = f"{effect.attrs['change']:+g} {result.units.get(source, '')}".strip()
    axes.set_title(printable(f"{target}, with {source} held at {change}"), loc="left")
    axes.set_xlabel(f"Time since the step ({unit if result.interval else 'rows'})")
    axes.set_ylabel(printable(f"Change {result.units.get(target, '')}, with its 95% interval"))
