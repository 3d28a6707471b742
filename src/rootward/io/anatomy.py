"""Lead fields, regions and study designs, from their files."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rootward.io.eeg import quiet_mne
from rootward.runtime.errors import DataError
from rootward.runtime.files import expanded
from rootward.text.phrases import quoted


def opened_forward(given: Any) -> Any:
    """MNE's -fwd.fif, an .npy array, or a CSV table with a row a channel. Objects pass through."""

    def read(path: Path) -> Any:
        if path.name.lower().endswith((".fif", ".fif.gz")):
            with quiet_mne("Reading a forward solution") as mne:
                return mne.read_forward_solution(path)
        return np.load(path) if path.suffix.lower() == ".npy" else pd.read_csv(path, index_col=0)

    return _opened(given, read, "a lead field: MNE's -fwd.fif, .npy, or CSV with a row a channel")


def opened_regions(given: Any) -> Any:
    form = 'regions: JSON such as {"front": ["Fz", "F3"], "back": ["Oz"]}'
    return _opened(given, lambda path: json.loads(path.read_bytes()), form)


def opened_design(path: Path) -> pd.DataFrame:
    """One row a recording: `file` (beside the design), `label`, any `subject`, and covariates."""
    design: pd.DataFrame = _opened(path, pd.read_csv, "a design: CSV with columns file and label")
    if lacking := [it for it in ("file", "label") if it not in design or design[it].isna().any()]:
        raise DataError(f"{str(path)!r} lacks {quoted(lacking)}. Give one in every row.")
    return design.assign(file=[expanded(path).parent / str(it) for it in design["file"]])


def _opened(given: Any, read: Callable[[Path], Any], form: str) -> Any:
    if not isinstance(given, str | os.PathLike):
        return given
    try:
        return read(expanded(given))
    except (OSError, ValueError, EOFError) as error:
        raise DataError(f"Cannot read {str(given)!r} ({error}). Give a file of {form}.") from error
