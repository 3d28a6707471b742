"""The strongest chains of links from a cause to the target."""

from collections.abc import Sequence
from itertools import islice, pairwise

import networkx as nx
import numpy as np
import pandas as pd

from rootward.data.record import Name

_MOST_ROUTES = 3


def routes(
    links: pd.DataFrame, pairs: Sequence[tuple[Name, Name]], interval: float | None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The routes for each (cause, target), and `links` with those on a route marked.

    A route is as strong as the product of the shares of variance that its links explain.
    """
    graph = nx.DiGraph()
    costs = -np.log(-np.expm1(-links["strength"].clip(lower=1e-12)))
    for link, cost in zip(links.itertuples(), costs, strict=True):
        graph.add_edge(link.source, link.target, cost=cost, row=link.Index)
    found, used = [], set()
    for cause, target in pairs:
        if cause == target or not (cause in graph and target in nx.descendants(graph, cause)):
            continue
        for path in islice(nx.shortest_simple_paths(graph, cause, target, "cost"), _MOST_ROUTES):
            steps = links.loc[[graph.edges[step]["row"] for step in pairwise(path)]]
            used.update(steps.index)
            words = " → ".join(map(str, path))
            found.append(
                (cause, target, words, steps["delay"].sum(), steps["sign"].prod(), tuple(path))
            )
    table = pd.DataFrame(found, columns=["cause", "target", "path", "delay", "sign", "steps"])
    table = table.astype({"delay": np.int64, "sign": np.int64})
    if interval is not None:
        table.insert(4, "delay_time", pd.to_timedelta(table["delay"] * interval, "s"))
    return table, links.assign(on_path=links.index.isin(used))
