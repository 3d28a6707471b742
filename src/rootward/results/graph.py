"""The result of every estimator of links."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rootward.data.panel import Panel
from rootward.data.record import BRAIN, Name
from rootward.linear.bands import BandEvidence, Bands
from rootward.results.containers import container
from rootward.results.finding import Finding
from rootward.runtime.errors import DataError, check_choice, check_flags

if TYPE_CHECKING:
    from networkx import DiGraph

    from rootward.linear.system import LinearSystem

# What a link that is ruled out has.
_UNTESTED = {"strength": 0.0, "sign": 0, "p": np.nan, "q": np.nan, "significant": False}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result(Finding):
    links: pd.DataFrame
    """One row an ordered pair of analysed variables, strongest first."""
    lags: int | tuple[int, ...] | None = None
    """The lag order, or the set of lags where it has holes."""
    systems: tuple["LinearSystem", ...] = ()
    """The fitted linear model of each mode, in the user's units and column order."""
    regions: Mapping[Name, tuple[Name, ...]] = field(default_factory=dict)
    """Where links join regions of several components: each one's variables in `system()`."""
    band_evidence: BandEvidence | None = None
    by_band: pd.DataFrame | None = None
    """`band_links`, where bands were given with the fit."""

    def matrix(self, column: str = "strength", mode: int | None = None) -> pd.DataFrame:
        """A column of `links` as a square [target, source] frame over all input variables."""
        table = self._links_in(mode)
        check_choice("column", column, list(table.columns.drop(["source", "target"])))
        names = pd.Index(self.variables)
        cells = np.full((len(names), len(names)), -1)
        cells[names.get_indexer(table["target"]), names.get_indexer(table["source"])] = table.index
        values = table[column].to_numpy()
        blank = False if values.dtype == bool else None
        square = pd.api.extensions.take(values, cells.ravel(), allow_fill=True, fill_value=blank)
        return pd.DataFrame(
            square.reshape(cells.shape),
            index=names.rename("target"),
            columns=names.rename("source"),
        )

    @property
    def n_systems(self) -> int:
        return len(self.systems)

    def system(self, mode: int = 0) -> "LinearSystem":
        """The fitted linear model of one mode."""
        if not self.systems:
            raise DataError(f"{self.method} fits no joint linear model. Use granger or discover.")
        self._check_mode(mode)
        return self.systems[mode]

    def significant_links(self, mode: int | None = None) -> pd.DataFrame:
        """The rows of `links` that passed the test; where none was made, those above zero."""
        table = self._links_in(mode)
        return table[table.get("significant", table["strength"] > 0)]

    def band_links(self, bands: Bands) -> pd.DataFrame:
        """Each link's mean strength in each band, with 95% limits and a test of its own."""
        from rootward.results.bands import band_table

        if self.band_evidence is None:
            raise DataError(
                "Tests by band need one conditional linear fit of all trials. Use granger or "
                "state_space_granger; a result from an earlier release must be fitted again."
            )
        system, fdr, direct = self.system(), self.settings["fdr"], None
        if "p_direct" in self.links:
            ends = list(self.regions or system.names)
            direct = self.matrix("p_direct").loc[ends, ends].to_numpy()
        return band_table(system, self.band_evidence, self.regions, bands, fdr, direct)

    def outflow(self, *, net: bool = False) -> pd.DataFrame:
        """(variable, mode): the strength of its significant links out; if `net`, less those in."""
        check_flags(net=net)
        flows = {}
        for mode in range(max(self.n_systems, 1)):
            links = self.significant_links(mode)
            out, back = (links.groupby(end)["strength"].sum() for end in ("source", "target"))
            flows[mode] = out.sub(back, fill_value=0) if net else out
        table = pd.DataFrame(flows).reindex(list(self.variables)).fillna(0.0)
        return table.rename_axis(index="variable", columns="mode")

    def to_mne(
        self, column: str = "strength", *, freqs: ArrayLike | None = None, mode: int | None = None
    ) -> Any:
        """A column of `links`, or spectral Granger causality at `freqs`, for mne-connectivity."""
        from xarray import DataArray

        if freqs is None:
            return container(DataArray(self.matrix(column, mode)), self.variables, self.method)
        spectra = self.system(0 if mode is None else mode).spectral_granger(
            freqs, regions=self.regions
        )
        return container(spectra, self.variables, self.method)

    def to_networkx(self, mode: int | None = None) -> "DiGraph":
        """Every variable as a node, and every significant link as an edge with its columns.

        Attributes are plain numbers and text, so that networkx can write them in any format.
        """
        from networkx import DiGraph

        graph = DiGraph(method=self.method)
        for name in self.variables:
            graph.add_node(name, **({"unit": self.units[name]} if name in self.units else {}))
        for link in in_seconds(self.significant_links(mode)).to_dict("records"):
            ends = link.pop("source"), link.pop("target")
            graph.add_edge(*ends, **{key: _plain(value) for key, value in link.items()})
        return graph

    def _links_in(self, mode: int | None) -> pd.DataFrame:
        if mode is not None:
            self._check_mode(mode)
        return self.links

    def _check_mode(self, mode: int) -> None:
        count = max(self.n_systems, 1)
        if not isinstance(mode, Real) or mode not in range(count):
            raise DataError(f"There is no mode {mode!r}. Use a number from 0 to {count - 1}.")


def in_seconds(table: pd.DataFrame) -> pd.DataFrame:
    """With numbers for durations: `delay_time` becomes `delay_seconds`."""
    timed = [name for name, column in table.items() if column.dtype.kind == "m"]
    table = table.assign(**{name: table[name].dt.total_seconds() for name in timed})
    return table.rename(columns={name: f"{name.removesuffix('_time')}_seconds" for name in timed})


def _plain(value: object) -> object:
    if value is None or value is pd.NA:
        return np.nan
    return value if isinstance(value, int | float) else str(value)


def link_table(panel: Panel, **columns: np.ndarray[Any, Any]) -> pd.DataFrame:
    """[target, source] arrays in the internal order, as one row a pair, strongest first.

    `strength` is required. `delay` is in rows, and gains `delay_time` where the interval is known.
    """
    by_input = panel.preparation.input_order
    if (allowed := panel.preparation.allowed) is not None:
        for name in columns.keys() & _UNTESTED.keys():
            columns[name] = np.where(allowed, columns[name], _UNTESTED[name])
    target, source = (by_input[each] for each in np.nonzero(~np.eye(len(by_input), dtype=bool)))
    order = np.argsort(-columns["strength"][target, source], kind="stable")
    target, source = target[order], source[order]
    names = pd.Index(panel.names)
    table = {"source": names[source], "target": names[target]}
    for column, values in columns.items():
        table[column] = values[target, source]
        if column == "delay":
            table[column] *= panel.step
        if column == "delay" and panel.record.interval is not None:
            table["delay_time"] = pd.to_timedelta(table[column] * panel.record.interval, "s")
    if "delay" in table and not np.isnan(table["delay"]).any():
        table["delay"] = table["delay"].astype(np.int64)
    if "sign" in table and BRAIN.intersection(panel.record.channel_types.values()):
        # A rhythm neither raises nor lowers another: the sign turns with every half cycle of delay.
        table["sign"] *= 0
    return pd.DataFrame(table)


def stacked_links(
    panel: Panel, keys: Mapping[str, Any], columns: Mapping[str, np.ndarray[Any, Any]]
) -> pd.DataFrame:
    """(target, source, layer) arrays as one row a pair and layer. `keys` label each layer."""
    by_input, layers = panel.preparation.input_order, next(iter(columns.values())).shape[-1]
    pairs = ~np.eye(len(by_input), dtype=bool)
    layer, target, source = np.nonzero(np.broadcast_to(pairs, (layers, *pairs.shape)))
    names, target, source = pd.Index(panel.names), by_input[target], by_input[source]
    table = {"source": names[source], "target": names[target]}
    table |= {key: pd.Index(labels)[layer] for key, labels in keys.items()}
    return pd.DataFrame(table | {name: it[target, source, layer] for name, it in columns.items()})
