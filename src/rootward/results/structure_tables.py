"""The tables of what lies behind the links: hidden causes, sensor noise and curves."""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from rootward.data.panel import Panel
from rootward.links.graph import Graph
from rootward.links.plant import PlantLinks
from rootward.structure.latent import feeling
from rootward.structure.parameters import Kind

_POINTS = 25
# The quantile knots at which the other tag of a product is called low and high.
_LOW, _HIGH = 2, -3


def hidden_table(panel: Panel, plant: PlantLinks | None) -> pd.DataFrame:
    rows = []
    if plant:
        shares, felt = plant.structure.point.shares[0], feeling(plant.structure)
        loadings = plant.part(Kind.PUSH)[0] + plant.part(Kind.OFFSET)[0]
        for number, cause in enumerate(np.flatnonzero(plant.slow_causes)):
            tags = [at for at in np.argsort(-shares[:, cause]) if felt[at, cause]]
            memory = -panel.step / np.log(max(plant.part(Kind.POLE)[0, 0, cause], 1e-9))
            signs = np.sign(loadings[:, cause] * loadings[tags[0], cause]).astype(np.int64)
            rows += [(number, panel.names[at], signs[at], memory, shares[at, cause]) for at in tags]
    return pd.DataFrame(rows, columns=["cause", "variable", "sign", "time_constant", "share"])


def sensor_noise(panel: Panel, plant: PlantLinks | None) -> pd.Series:
    shares = plant.structure.point.shares[1] if plant else np.zeros(panel.n_variables)
    order = panel.preparation.input_order
    names = pd.Index(panel.preparation.named(order), name="variable")
    return pd.Series(shares[order], names, name="sensor_noise")


def response_table(panel: Panel, graph: Graph) -> pd.DataFrame:
    columns = ["source", "target", "delay", "beside", "reading", "response"]
    curved = np.argwhere(graph.overall["curved"]).tolist()
    parts = [it for link in curved for it in _responses(panel, graph, *link)]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)


def _responses(panel: Panel, graph: Graph, target: int, source: int) -> Iterator[pd.DataFrame]:
    """What the source adds to the target, over what it adds at its median."""
    series, preparation = graph.series, panel.preparation
    knots = series.knots
    mine = {
        extra: coefs
        for extra, coefs in graph.curves.items()
        if extra.target == target and source in extra.sources
    }
    slope = graph.overall["gain"][target, source] * preparation.scale[source]
    others = [at for extra in mine for at in extra.sources if at != source][:1]
    for other, knot in product(others, (_LOW, _HIGH)) if others else [(source, _LOW)]:
        values = np.tile(knots[:, knots.shape[1] // 2], (_POINTS + 1, 1))
        values[1:, source] = np.linspace(knots[source, 0], knots[source, -1], _POINTS)
        beside = ""
        if others:
            values[:, other] = knots[other, knot]
            beside = f"{panel.names[other]} {'low' if knot == _LOW else 'high'}"
        bent = sum(series.shaped(it, values[:, it.sources]) @ coefs for it, coefs in mine.items())
        response = np.nan_to_num(slope) * values[:, source] + preparation.scale[target] * bent
        yield pd.DataFrame(
            {
                "source": panel.names[source],
                "target": panel.names[target],
                "delay": graph.overall["delay"][target, source] * panel.step,
                "beside": beside,
                "reading": preparation.readings(values[1:, source], source),
                "response": response[1:] - response[0],
            }
        )
