"""Values for every pair of variables, in the containers of mne-connectivity."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.record import Name
from rootward.runtime.errors import import_extra

_KINDS = {
    (): "Connectivity",
    ("frequency",): "SpectralConnectivity",
    ("time",): "TemporalConnectivity",
    ("frequency", "time"): "SpectroTemporalConnectivity",
}


def container(values: Any, variables: Sequence[Name], method: str) -> Any:
    """From a (target, source, ...) DataArray. There, the seed comes first, and no link is 0."""
    module = import_extra("mne_connectivity", "eeg", "to_mne")
    ends = list(variables)
    whole = values.astype(float).reindex(source=ends, target=ends).fillna(0.0)
    cube = whole.transpose("source", "target", ...)
    axes = {"freqs" if it == "frequency" else "times": _numbers(cube[it]) for it in cube.dims[2:]}
    return getattr(module, _KINDS[cube.dims[2:]])(
        cube.to_numpy().reshape(len(ends) ** 2, *cube.shape[2:]),
        n_nodes=len(ends),
        names=list(map(str, ends)),
        indices="all",
        method=method,
        **axes,
    )


def _numbers(axis: Any) -> list[float]:
    """Dates become seconds from the first."""
    labels = axis.to_index()
    labels = labels - labels[0] if isinstance(labels, pd.DatetimeIndex) else labels
    seconds = labels.total_seconds() if isinstance(labels, pd.TimedeltaIndex) else labels
    return list(np.asarray(seconds, dtype=float).tolist())
