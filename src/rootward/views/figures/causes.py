"""The ranking of causes."""

import numpy as np
from matplotlib.figure import Figure

from rootward.results.diagnosis import Diagnosis
from rootward.views import palette
from rootward.views.figures.canvas import sheet, write
from rootward.views.figures.trends import LEFT, RIGHT
from rootward.views.wording import short_names

_MOST_BARS = 12


def draw_ranking(found: Diagnosis, figure: Figure) -> None:
    ranking, names = found.ranking.head(_MOST_BARS), short_names(found)
    axes = sheet(figure, 28 * len(ranking) + 40)
    write(
        axes, LEFT, 14, "Score" if found.causes else "Score (none is blamed)", color=palette.MUTED
    )
    for at, row in enumerate(ranking.to_dict("records")):
        y, length = 44 + 28 * at, (RIGHT - LEFT) * np.nan_to_num(row["score"])
        axes.barh(y, length, 18, LEFT, color=palette.VERMILION if row["blamed"] else palette.RULE)
        write(axes, LEFT - 12, y, names[row["variable"]], ha="right")
        write(axes, LEFT + length + 8, y, f"{row['score']:.2f}", 11.5, color=palette.MUTED)
