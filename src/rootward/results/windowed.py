"""The result of fitting in sliding windows, or with coefficients that drift."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd
from numpy.typing import ArrayLike

from rootward.linear.system import LinearSystem, Momentary
from rootward.results.containers import container
from rootward.results.graph import Result
from rootward.runtime.arrays import Floats
from rootward.runtime.errors import DataError, check_choice
from rootward.runtime.parallel import parallel_map

if TYPE_CHECKING:
    from xarray import DataArray


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WindowedResult(Result):
    """`links` is the fit to all rows."""

    window_links: pd.DataFrame
    """`links` in each window, with `start` and `stop` (rows of a trial) and `time` (its middle)."""
    window_coefs: Floats | None = None
    """(window, lag, target, source): each window's VAR, among the variables of `system()`."""
    window_cov: Floats | None = None

    def over_time(
        self,
        column: str = "strength",
        *,
        freqs: ArrayLike | None = None,
        measure: str | None = None,
    ) -> "DataArray":
        """A column of `window_links`, as (target, source, time).

        With `freqs` or a `measure`, a (target, source, frequency, time) map of each window's VAR.
        """
        if freqs is not None or measure is not None:
            return self._map(freqs, measure or "granger")
        axes = ["target", "source", "time"]
        check_choice("column", column, list(self.window_links.columns.drop(axes)))
        values = self.window_links.set_index(axes)[column]
        times = self.window_links["time"].unique()
        grid = pd.MultiIndex.from_product([self.variables, self.variables, times], names=axes)
        blank = {"fill_value": False} if values.dtype == bool else {}
        cube: DataArray = values.reindex(grid, **blank).to_xarray()
        return cube.sel(target=list(self.variables), source=list(self.variables))

    def to_mne(
        self, column: str = "strength", *, freqs: ArrayLike | None = None, mode: int | None = None
    ) -> Any:
        """`over_time`, for mne-connectivity."""
        self._check_mode(0 if mode is None else mode)
        return container(self.over_time(column, freqs=freqs), self.variables, self.method)

    def window_systems(self) -> list[LinearSystem]:
        if self.window_coefs is None or self.window_cov is None:
            raise DataError("Maps in frequency need a joint model. Fit with conditional=True.")
        names, rate = self.system().names, self.system().rate
        pairs = zip(self.window_coefs, self.window_cov, strict=True)
        return [Momentary(coefs=coefs, cov=cov, names=names, rate=rate) for coefs, cov in pairs]

    def _map(self, freqs: ArrayLike | None, measure: str) -> "DataArray":
        from xarray import concat

        measures: dict[str, Callable[[LinearSystem], DataArray]] = {
            "granger": lambda it: it.spectral_granger(freqs, regions=self.regions),
            "pdc": lambda it: it.pdc(freqs),
            "gpdc": lambda it: it.pdc(freqs, generalised=True),
            "dtf": lambda it: it.dtf(freqs),
            "directed_coherence": lambda it: it.directed_coherence(freqs),
            "coherence": lambda it: it.coherence(freqs),
        }
        check_choice("measure", measure, measures)
        maps = parallel_map(measures[measure], self.window_systems(), label="Windows", local=True)
        times = pd.Index(self.window_links["time"].unique(), name="time")
        return concat(list(maps), times).transpose(..., "time")
