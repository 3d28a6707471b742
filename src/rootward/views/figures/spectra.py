"""Links by frequency: a matrix of spectra, and maps through the trial."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from rootward.results.graph import Result
from rootward.results.windowed import WindowedResult
from rootward.text.quantities import number
from rootward.views import palette
from rootward.views.charts import first_pairs, frequencies, frequency_label
from rootward.views.drawn_links import drawn_links
from rootward.views.figures.canvas import panel, resize, sheet, write
from rootward.views.layout import WIDTH
from rootward.views.wording import labels_of, printable, short_names

_MOST_VARIABLES, _MOST_MAPS = 8, 6
_LEFT, _TOP, _GAP = 190, 52, 12


def draw_spectra(result: Result, figure: Figure) -> None:
    """[target, source], on one scale, among the variables of the strongest links."""
    links = drawn_links(result)
    ends = [*links[["source", "target"]].to_numpy().ravel(), *result.links["source"].unique()]
    chosen = list(dict.fromkeys(ends))[:_MOST_VARIABLES]
    names, freqs = [it for it in result.variables if it in chosen], frequencies(result)
    regions = {name: result.regions.get(name, (name,)) for name in names}
    values = result.system().spectral_granger(freqs, regions=regions).to_numpy()
    passed = set(zip(links["target"], links["source"], strict=True))

    width = min((WIDTH - _LEFT - 20) / len(names), 240)
    height, top = 0.62 * width, max(float(values.max()), 1e-12)
    bottom = _TOP + height * len(names)
    axes = sheet(figure, bottom + 44)
    frames, areas, colours = [], [], []
    for row, column in np.argwhere(~np.eye(len(names), dtype=bool)):
        left, base = _LEFT + width * column, _TOP + height * (row + 1) - _GAP
        right, ceiling = left + width - _GAP, base - height + _GAP
        x, y = (
            np.linspace(left, right, len(freqs)),
            base - (base - ceiling) * values[row, column] / top,
        )
        frames.append([(left, ceiling), (left, base), (right, base)])
        areas.append(np.vstack([(left, base), np.column_stack([x, y]), (right, base)]))
        colours.append(palette.BLUE if (names[row], names[column]) in passed else "#b4bdc7")
    axes.add_collection(LineCollection(frames, colors=palette.RULE, linewidths=0.8), False)
    axes.add_collection(PolyCollection(areas, facecolors=colours, linewidths=0), False)

    muted: dict[str, Any] = {"size": 10.5, "color": palette.MUTED}
    ticks = [
        it
        for it in axes.xaxis.get_major_locator().tick_values(0, freqs[-1])[::2]
        if it < 0.95 * freqs[-1]
    ]
    for at, label in enumerate(labels_of(names, 14)):
        left = _LEFT + width * at
        write(axes, left + (width - _GAP) / 2, _TOP - 14, label, ha="center")
        write(axes, _LEFT - 44, _TOP + height * (at + 0.5) - _GAP / 2, label, ha="right")
        for tick in ticks if at < len(names) - 1 else ():
            write(
                axes,
                left + (width - _GAP) * tick / freqs[-1],
                bottom,
                f"{tick:g}",
                ha="center",
                **muted,
            )
        for share in (0, 1) if at else ():
            y = _TOP + height * (at + 1) - _GAP - share * (height - _GAP - 5)
            write(axes, _LEFT - 5, y, number(share * top, 2), ha="right", **muted)
    title = {"ha": "center", "color": palette.MUTED, "weight": "bold", "rotation_mode": "anchor"}
    middle = _LEFT + width * len(names) / 2
    write(axes, middle, 10, "Source (cause)", 12, **title)
    write(axes, 14, (_TOP + bottom) / 2, "Target (effect)", 12, rotation=90, **title)
    footer = (
        f"Granger causality in nats, by frequency in {frequency_label(result)}. Blue: significant."
    )
    write(axes, middle, bottom + 28, footer, 11.5, ha="center", color=palette.MUTED)


def draw_time_frequency(result: WindowedResult, figure: Figure) -> None:
    """The links that grow strongest. A bar above marks the windows in which each is significant."""
    table, freqs = result.window_links, frequencies(result)
    pairs = first_pairs(table.sort_values("strength", ascending=False, kind="stable"))[:_MOST_MAPS]
    ends = list(dict.fromkeys(name for pair in pairs for name in pair))
    regions = {name: result.regions.get(name, (name,)) for name in ends}
    maps = np.array([it.spectral_granger(freqs, regions=regions) for it in result.window_systems()])
    shown = [maps[:, ends.index(target), ends.index(source)].T for source, target in pairs]
    windows = table.drop_duplicates("start")
    numeric = windows["time"].dtype.kind in "iuf"
    times = windows["time"] if numeric else (windows["start"] + windows["stop"]) / 2
    seconds = numeric and windows["time"].dtype.kind == "f" and result.interval

    across = min(len(pairs), 3)
    pitch = min((WIDTH - 150) / across, 520)
    resize(figure, 280 * -(-len(pairs) // across))
    for at, (pair, values) in enumerate(zip(pairs, shown, strict=True)):
        row, column = divmod(at, across)
        axes = panel(figure, 62 + pitch * column, 36 + 280 * row, pitch - 56, 192)
        image = axes.pcolormesh(times, freqs, values, vmin=0, vmax=np.max(shown), rasterized=True)
        passed = table["significant"][(table["source"] == pair[0]) & (table["target"] == pair[1])]
        bar = np.where(passed, 1.03, np.nan)
        axes.plot(
            times,
            bar,
            "s-",
            c=palette.INK,
            ms=2,
            transform=axes.get_xaxis_transform(),
            clip_on=False,
        )
        axes.set_title(
            printable(" → ".join(short_names(result)[it] for it in pair)),
            {"fontsize": "medium"},
            "left",
            y=1.04,
        )
        axes.set(
            xlabel="time, s" if seconds else "row", ylabel="" if column else frequency_label(result)
        )
    figure.colorbar(image, panel(figure, 30 + pitch * across, 36, 12, 192), label="nats")
