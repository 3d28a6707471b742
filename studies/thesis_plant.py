"""Repeat the case study in chapter 5 of Prabhakaran, "Multi-Model Variational Bayesian Approaches
for Causality Analysis", on the simulated column or on a record of your own.

    python studies/thesis_plant.py [--seed 0] [--out out/thesis-column]
    python studies/thesis_plant.py RECORD --cause TAG --indicator TAG --event START STOP

Prints two tables, and writes them with two figures. docs/study-thesis.md reads the results.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import rootward as rw
from rootward.data.spans import rows_of
from rootward.results.graph import Result
from rootward.runtime.progress import announce
from rootward.simulate import column
from rootward.simulate.switching import Switching

OUTLIERS = 0.2
EVENT_ONLY = "one VAR, event only"
MIXTURES = ("Gaussian mixture", "robust mixture")
PUBLISHED = {
    ("one VAR", "none"): "misses the cause",
    ("state space", "none"): "misses the cause",
    (EVENT_ONLY, "none"): "finds the cause",
    ("Gaussian mixture", "none"): "finds the cause",
    ("Gaussian mixture", "rows"): "misses the cause",
    ("robust mixture", "rows"): "finds the cause",
}

Results = dict[tuple[str, str], Result]
"""By method, and by where the outliers are."""


def fit_all(record: pd.DataFrame, event: slice, lags: int, seed: int) -> Results:
    mixture = partial(rw.mixture_granger, modes=2, lags=lags, seed=seed)
    methods: dict[str, Callable[[pd.DataFrame], Result]] = {
        "one VAR": partial(rw.granger, lags=lags),
        "state space": rw.state_space_granger,
        EVENT_ONLY: lambda data: rw.granger(data.iloc[event]),
        "Gaussian mixture": partial(mixture, noise="gaussian"),
        "robust mixture": partial(mixture, noise="student"),
        "discover": rw.discover,
    }
    # Only the readings are known here: there are no true coefficients or modes.
    clean = Switching(record, np.empty(0), np.empty(0, int), np.zeros(record.shape, bool))
    versions = {
        "none": record,
        "rows": clean.with_spikes(OUTLIERS, whole_rows=True, seed=seed).data,
        "cells": clean.with_spikes(OUTLIERS, seed=seed).data,
    }
    results = {}
    for name, method in methods.items():
        announce(f"Fitting: {name}")
        results |= {(name, outliers): method(data) for outliers, data in versions.items()}
    return results


def strongest_chain(graph: nx.DiGraph, cause: str, indicator: str) -> str:
    """The path of significant links with the least sum of 1 / strength."""
    if not nx.has_path(graph, cause, indicator):
        return "none"
    path = nx.shortest_path(
        graph, cause, indicator, lambda _, __, link: 1 / max(link["strength"], 1e-12)
    )
    return " > ".join(path)


def graph_table(results: Results, cause: str, indicator: str) -> pd.DataFrame:
    """`kept` and `new` compare each graph with the same method's graph without outliers."""
    graphs, rows = {key: result.to_networkx() for key, result in results.items()}, {}
    for (method, outliers), graph in graphs.items():
        links, clean = set(graph.edges), set(graphs[method, "none"].edges)
        rows[method, outliers] = {
            "links": len(links),
            "kept": len(links & clean),
            "new": len(links - clean),
            "chain": strongest_chain(graph, cause, indicator),
            "published": PUBLISHED.get((method, outliers), "-"),
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["method", "outliers"])


def event_weights(results: Results, event: slice) -> pd.DataFrame:
    """(row, method): the weight of the mode that the event raises most."""
    weights = {}
    for method in (*MIXTURES, "discover"):
        probability = results[method, "none"].mode_probability
        weights[method] = probability[
            (probability.iloc[event].mean() - probability.mean()).idxmax()
        ]
    return pd.DataFrame(weights).reset_index(drop=True)


def weight_table(weights: pd.DataFrame, event: slice) -> pd.DataFrame:
    inside = weights.iloc[event]
    return pd.DataFrame(
        {
            "in the event": inside.mean(),
            "elsewhere": weights.drop(inside.index).mean(),
            "share of rows undecided": (weights.gt(0.1) & weights.lt(0.9)).mean(),
        }
    ).round(2)


def draw_weights(weights: pd.DataFrame, indicator: pd.Series, event: slice, path: Path) -> None:
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    top, *others = figure.subplots(1 + weights.shape[1], sharex=True)
    top.plot(indicator.to_numpy(), "k", lw=0.8)
    top.set_title(f"{indicator.name}, with the event shaded", fontsize=10, parse_math=False)
    for axes, (method, weight) in zip(others, weights.items(), strict=True):
        axes.plot(weight, ".", ms=2)
        axes.set_title(f"{method}: the weight of the event's mode", fontsize=10)
    for axes in figure.axes:
        axes.axvspan(event.start, event.stop, color="C1", alpha=0.2, lw=0)
    others[-1].set_xlabel("row")
    figure.savefig(path, dpi=110)


def draw_graphs(results: Results, path: Path) -> None:
    figure = Figure(figsize=(12, 7), layout="constrained")
    panels = figure.subplots(3, len(results) // 3, sharex=True, sharey=True)
    for axes, ((method, outliers), result) in zip(panels.T.flat, results.items(), strict=True):
        shown = result.matrix("strength").where(result.matrix("significant"))
        image = axes.imshow(shown.clip(lower=1e-3), norm="log", vmin=1e-3, vmax=1, cmap="viridis_r")
        axes.set_title(f"{method}\noutliers: {outliers}", fontsize=9)
        ticks = {"labels": shown.index, "fontsize": 7, "parse_math": False}
        axes.set_xticks(range(len(shown)), rotation=90, **ticks)
        axes.set_yticks(range(len(shown)), **ticks)
    figure.colorbar(image, ax=panels, shrink=0.5, label="strength of significant links (nats)")
    figure.supxlabel("source", fontsize=10)
    figure.supylabel("target", fontsize=10)
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("record", nargs="?", type=Path, help="default: the simulated column")
    parser.add_argument("--cause", default=column.CAUSE, help="the tag where the event began")
    parser.add_argument("--indicator", default=column.TARGET, help="the tag that shows the event")
    parser.add_argument("--event", type=int, nargs=2, metavar=("START", "STOP"), help="rows")
    parser.add_argument("--lags", type=int, default=6, help="of the VAR and the mixtures")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("out/thesis-column"))
    args = parser.parse_args()

    if args.record and not args.event:
        parser.error("a record needs --event")
    read = rw.read(args.record or column.deethaniser(args.seed))
    record = pd.DataFrame(read.values, columns=list(read.names))
    if not {args.cause, args.indicator} <= set(record):
        parser.error(f"--cause and --indicator must be among {', '.join(record)}")
    event = rows_of(read, args.event or column.SURGE, "--event")

    results = fit_all(record, event, args.lags, args.seed)
    weights = event_weights(results, event)
    tables = {
        "graphs": graph_table(results, args.cause, args.indicator),
        "weights": weight_table(weights, event),
    }
    args.out.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_csv(args.out / f"{name}.csv")
        print(table.to_string(), end="\n\n")
    draw_graphs(results, args.out / "thesis-graphs.png")
    draw_weights(weights, record[args.indicator], event, args.out / "thesis-weights.png")


if __name__ == "__main__":
    main()
