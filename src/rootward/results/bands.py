"""A result's links, tested band by band."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from rootward.data.record import Name
from rootward.linear.bands import BandEvidence, Bands, band_nodes, named_edges
from rootward.linear.system import LinearSystem
from rootward.links.discoveries import q_values
from rootward.runtime.arrays import Floats
from rootward.sources.guard import Columns, direction, guarded, if_direct, without_shortcuts


def band_table(
    system: LinearSystem,
    evidence: BandEvidence,
    regions: Mapping[Name, tuple[Name, ...]],
    bands: Bands,
    fdr: float,
    p_direct: Floats | None,
) -> pd.DataFrame:
    names, edges = named_edges(bands, system.rate)
    means = system.band_granger(bands, regions=regions).to_numpy()
    strength = means.reshape(*means.shape[:2], -1)
    limits = [evidence.interval(strength[..., at], *band) for at, band in enumerate(edges)]
    low, high = np.moveaxis(np.array(limits), 0, -1)
    p = np.dstack([evidence.p_values(*band) for band in edges])
    q = q_values(p)
    columns: Columns = {"strength": strength, "low": low, "high": high, "p": p, "q": q}
    columns["significant"] = q <= fdr
    if evidence.blocks is not None:
        omega = band_nodes(edges, max(evidence.lags))
        flow = direction(evidence.blocks, evidence.members, omega)
        columns = guarded(columns, *flow, fdr)
        if p_direct is not None:
            rows = evidence.dof.max()
            columns = without_shortcuts(columns, evidence.blocks, rows, evidence.members, fdr)
    elif p_direct is not None:
        columns = if_direct(columns, p_direct, fdr)
    ends = pd.Index(list(regions or system.names))
    cells = np.nonzero(~np.eye(len(ends), dtype=bool)[..., None].repeat(len(names), axis=2))
    keys = {"source": ends[cells[1]], "target": ends[cells[0]], "band": pd.Index(names)[cells[2]]}
    table = pd.DataFrame(keys | {name: values[cells] for name, values in columns.items()})
    return table.sort_values("strength", ascending=False, kind="stable", ignore_index=True)
