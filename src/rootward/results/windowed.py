"""The result of fitting in sliding windows."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from rootward.results.graph import Result
from rootward.runtime.errors import check_choice

if TYPE_CHECKING:
    from xarray import DataArray


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WindowedResult(Result):
    """`links` is the fit to all rows."""

    window_links: pd.DataFrame
    """`links` in each window, with `start` and `stop` (rows of a trial) and `time` (its middle)."""

    def over_time(self, column: str = "strength") -> "DataArray":
        """A column of `window_links`, as (target, source, time)."""
        axes = ["target", "source", "time"]
        check_choice("column", column, list(self.window_links.columns.drop(axes)))
        values = self.window_links.set_index(axes)[column]
        times = self.window_links["time"].unique()
        grid = pd.MultiIndex.from_product([self.variables, self.variables, times], names=axes)
        blank = {"fill_value": False} if values.dtype == bool else {}
        cube: DataArray = values.reindex(grid, **blank).to_xarray()
        return cube.sel(target=list(self.variables), source=list(self.variables))
