"""Modes that the user knows, given as a label for each row or trial."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.panel import Panel
from rootward.runtime.arrays import Floats
from rootward.runtime.errors import DataError

MOST_LABELS = 50


def known_modes(panel: Panel, modes: Iterable[Any]) -> tuple[Floats, pd.Index]:
    """(row, mode): each row's mode, one-hot; and the labels, in order of appearance."""
    record = panel.record
    # A trial may have one label, or bring a sequence of its own.
    listed = list(modes.to_numpy() if isinstance(modes, pd.DataFrame) else modes)
    if (
        len(listed) == len(record.bounds) - 1
        and record.input_rows is None
        and np.isscalar(listed[0])
    ):
        listed = list(np.repeat(listed, np.diff(record.bounds)))
    given = pd.Series(listed).explode(ignore_index=True).infer_objects()
    places = np.arange(len(record.values)) if record.input_rows is None else record.input_rows
    if len(given) != len(places):
        raise DataError(
            f"modes has {len(given):,} labels for {len(places):,} rows. Give one a row."
        )
    if given[np.isin(places, panel.rows)].isna().any():
        raise DataError("modes has no label for some rows. Label them, or use exclude_rows.")
    on_grid = given.groupby(places).first().reindex(range(len(record.values))).ffill().bfill()
    codes, labels = pd.factorize(on_grid.iloc[panel.rows].astype(given.dtype))
    if len(labels) > MOST_LABELS:
        raise DataError(f"modes has {len(labels):,} different labels. Use at most {MOST_LABELS}.")
    return np.eye(len(labels))[codes], labels
