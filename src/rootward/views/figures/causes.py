"""The ranking of causes, and how much of the target's excursion each one explains."""

import numpy as np
from matplotlib import ticker
from matplotlib.figure import Figure

from rootward.results.diagnosis import Diagnosis
from rootward.results.phrases import number
from rootward.runtime.arrays import Floats
from rootward.views import palette
from rootward.views.figures.canvas import sheet, write
from rootward.views.figures.timeline import LEFT, RIGHT, Timeline
from rootward.views.wording import shortened

_MOST_BARS, _MOST_CAUSES = 12, 4
_TOP, _BOTTOM = 34, 270


def draw_ranking(found: Diagnosis, figure: Figure) -> None:
    ranking = found.ranking.head(_MOST_BARS)
    axes = sheet(figure, 28 * len(ranking) + 40)
    write(
        axes, LEFT, 14, "Score" if found.causes else "Score (none is blamed)", color=palette.MUTED
    )
    for at, row in enumerate(ranking.to_dict("records")):
        y, length = 44 + 28 * at, (RIGHT - LEFT) * np.nan_to_num(row["score"])
        axes.barh(y, length, 18, LEFT, color=palette.VERMILION if row["blamed"] else palette.RULE)
        write(axes, LEFT - 12, y, shortened(row["variable"], 23), ha="right")
        write(axes, LEFT + length + 8, y, f"{row['score']:.2f}", 11.5, color=palette.MUTED)


def draw_contributions(found: Diagnosis, figure: Figure) -> None:
    assert found.contributions is not None and found.expected is not None  # noqa: PT018
    parts, timeline = found.contributions, Timeline(found.expected.index)
    leading = [name for name in found.causes if name in parts][:_MOST_CAUSES]
    rows = timeline.gather(np.add, np.ones(len(parts)))

    def mean(values: object) -> Floats:
        return np.asarray(timeline.gather(np.add, values) / rows)

    expected = mean(found.expected)
    actual = expected + mean(parts.sum(axis=1))
    levels = expected + np.cumsum([0 * expected, *(mean(parts[it]) for it in leading)], axis=0)
    low, high = np.nanmin([*levels, actual]), np.nanmax([*levels, actual])
    axes = sheet(figure, _BOTTOM + 28)

    def y(values: Floats) -> Floats:
        return np.asarray(_BOTTOM - 8 - (_BOTTOM - _TOP - 16) * (values - low) / (high - low or 1))

    x = timeline.middles
    axes.plot(x, y(actual), c=palette.INK, lw=1.2, label="what happened")
    axes.plot(x, y(expected), "--", c=palette.MUTED, lw=1, label="what remains")
    for at, name in enumerate(leading):
        colour = palette.series_colour(at - 1) if at else palette.VERMILION
        label = f"due to {shortened(name, 22)}"
        axes.fill_between(x, y(levels[at]), y(levels[at + 1]), fc=colour, alpha=0.4, label=label)
    axes.legend(loc="upper left", bbox_to_anchor=(LEFT, 0), bbox_transform=axes.transData, ncols=6)

    ticks = np.array(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high))
    ticks = ticks[(ticks >= low) & (ticks <= high)]
    axes.hlines(y(ticks), LEFT, RIGHT, palette.RULE, linewidth=0.6, zorder=0)
    for tick, height in zip(ticks, y(ticks), strict=True):
        write(axes, RIGHT + 6, height, number(tick, 6), 11, color=palette.MUTED)
    timeline.draw_axis(axes, _TOP, _BOTTOM)
    middle = (_TOP + _BOTTOM) / 2
    write(axes, LEFT - 12, middle - 6, shortened(found.target, 23), ha="right")
    unit = shortened(found.units.get(found.target or "", ""), 23)
    write(axes, LEFT - 12, middle + 8, unit, 11, ha="right", color=palette.MUTED)
