"""Links on the scalp and round a circle, on MNE's own drawings; and each variable's outflow."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch
from matplotlib.patheffects import withStroke

from rootward.data.record import Name
from rootward.io.eeg import quiet_mne
from rootward.results.graph import Result
from rootward.results.switching import SwitchingResult
from rootward.runtime.errors import DataError, import_extra
from rootward.text.phrases import quoted
from rootward.views import palette
from rootward.views.drawn_links import drawn_links
from rootward.views.wording import labels_of, mode_name, printable

_MOST_ARROWS, _MOST_BARS = 60, 40


def _arrows(result: Result) -> tuple[pd.DataFrame, ScalarMappable, str]:
    """The links to draw, weakest first, with the `value` that colours them; and what that is."""
    every = drawn_links(result)
    compared = "difference" in every
    links = every.assign(value=every["difference" if compared else "strength"])
    links = links.sort_values("value", key=abs).tail(_MOST_ARROWS)
    top = links["value"].abs().max() if len(links) else 1.0
    some = f" (the {len(links)} greatest of {len(every):,})" if len(links) < len(every) else ""
    if compared:
        label = f"{result.settings['second']} − {result.settings['first']}, nats{some}"
        return links, ScalarMappable(Normalize(-top, top), "coolwarm"), printable(label)
    blues = ListedColormap(colormaps["Blues"](np.linspace(0.35, 1, 128)))
    return links, ScalarMappable(Normalize(0, top), blues), f"Strength, nats{some}"


def _with_scale(figure: Figure, colours: ScalarMappable, label: str, **axes: Any) -> Any:
    figure.set_size_inches(7.2, 6.2)
    main = figure.add_axes((0.02, 0.02, 0.82, 0.96), **axes)
    figure.colorbar(colours, figure.add_axes((0.88, 0.3, 0.02, 0.4)), label=label)
    return main


def _places(result: Result, mne: Any) -> dict[Name, Any]:
    """The recording's own positions or, failing those, the standard ones of the channels' names."""
    if result.positions:
        return {
            name: result.positions[name] for name in result.variables if name in result.positions
        }
    # MNE 1.11 has only the first, and later versions drop it.
    kind = min({"standard_1005", "spherical_1005"} & {*mne.channels.get_builtin_montages()})
    montage = mne.channels.make_standard_montage(kind)
    info = mne.create_info(montage.ch_names, 1.0, "eeg").set_montage(montage)
    standard = {channel["ch_name"].lower(): channel["loc"][:3] for channel in info["chs"]}
    return {it: standard[str(it).lower()] for it in result.variables if str(it).lower() in standard}


def draw_scalp(result: Result, figure: Figure) -> None:
    links, colours, label = _arrows(result)
    with quiet_mne("The scalp figure") as mne:
        places = _places(result, mne)
        if len(places) < 2:
            raise DataError(
                f"The places of {quoted(result.variables)} on the head are not known. Set a "
                "montage on the MNE object, use names of the 10-05 system, or plot('circle')."
            )
        axes = _with_scale(figure, colours, label)
        keys = [f"n{at}" for at in range(len(places))]
        ch_pos = dict(zip(keys, map(np.array, places.values()), strict=True))
        info = mne.create_info(keys, 1.0, "eeg")
        info.set_montage(mne.channels.make_dig_montage(ch_pos, coord_frame="head"))
        mne.viz.plot_sensors(info, axes=axes, show=False, pointsize=14, linewidth=0)
    for outline in axes.lines:
        outline.set(color=palette.SLATE, linewidth=1.2)
    halo = [withStroke(linewidth=2.5, foreground="white")]
    dots = dict(zip(places, np.asarray(axes.collections[0].get_offsets()), strict=True))
    size = 7.5 if len(dots) > 24 else 10
    for name, dot in zip(labels_of(dots, 16), dots.values(), strict=True):
        axes.annotate(
            name,
            dot,
            (0, 5),
            textcoords="offset points",
            ha="center",
            size=size,
            zorder=6,
            path_effects=halo,
        )
    placed = links[links["source"].isin(dots) & links["target"].isin(dots)]
    for source, target, value in placed[["source", "target", "value"]].itertuples(index=False):
        weight = abs(value) / (colours.norm.vmax or 1)
        arrow = FancyArrowPatch(
            dots[source],
            dots[target],
            arrowstyle="-|>",
            connectionstyle="arc3,rad=0.15",
            mutation_scale=9 + 9 * weight,
            lw=0.7 + 2.3 * weight,
            color=colours.to_rgba(value),
            shrinkA=4,
            shrinkB=4,
            zorder=5,
        )
        axes.add_artist(arrow)
    if unplaced := len(links) - len(placed):
        figure.text(0.02, 0.02, f"Not drawn, for want of a place: {unplaced}", color=palette.MUTED)


def draw_circle(result: Result, figure: Figure) -> None:
    draw = import_extra("mne_connectivity.viz", "eeg", "The circle figure").plot_connectivity_circle
    (links, colours, label), names = _arrows(result), pd.Index(result.variables)
    axes = _with_scale(figure, colours, label, polar=True)
    ends = names.get_indexer(links["source"]), names.get_indexer(links["target"])
    draw(
        links["value"].to_numpy(),
        labels_of(names, 18),
        ends,
        node_angles=(90 - np.linspace(0, 360, len(names), endpoint=False)) % 360,
        node_width=360 / len(names),
        node_height=0.6,
        node_colors=[palette.RULE] * len(names),
        node_edgecolor="white",
        facecolor="white",
        textcolor=palette.INK,
        colormap=colours.cmap,
        vmin=colours.norm.vmin,
        vmax=colours.norm.vmax,
        colorbar=False,
        fontsize_names=7 if len(names) > 40 else 10,
        padding=3.5,
        linewidth=2,
        ax=axes,
        interactive=False,
        show=False,
    )
    # MNE's lines have no direction. Each ends at its target, so that end gets a head.
    for line in axes.patches[: len(links)]:
        line.get_path().vertices[[0, -1], 1] = 9, 8.7
        angle = line.get_path().vertices[-1, 0]
        head = {
            "arrowstyle": "-|>",
            "color": line.get_edgecolor(),
            "mutation_scale": 16,
            "shrinkB": 0,
        }
        axes.annotate("", (angle, 9), (angle, 8.6), arrowprops=head)


def draw_outflow(result: Result, figure: Figure) -> None:
    flow = result.outflow()
    flow = flow.loc[flow.max(axis=1).sort_values(ascending=False, kind="stable").index[:_MOST_BARS]]
    figure.set_layout_engine("constrained")
    figure.set_size_inches(min(2 + 2.6 * flow.shape[1], 11), 1.1 + 0.2 * len(flow))
    panels = figure.subplots(1, flow.shape[1], sharex=True, sharey=True, squeeze=False)[0]
    for mode, axes in enumerate(panels):
        axes.barh(range(len(flow)), flow[mode], color=palette.BLUE)
        axes.set(xlabel="outflow, nats", ylim=(len(flow) - 0.4, -0.6))
        if isinstance(result, SwitchingResult):
            axes.set_title(printable(mode_name(result, mode)), {"fontsize": "medium"}, "left")
    panels[0].set_yticks(range(len(flow)), labels_of(flow.index, 24))
