"""The result of a fit with operating modes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from rootward.data.record import Name
from rootward.results import questions
from rootward.results.graph import Result
from rootward.runtime.errors import DataError
from rootward.structure.dynamics import Dynamics

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from rootward.linear.system import LinearSystem


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SwitchingResult(Result):
    """Modes are numbered by first appearance. Per-row fields are on the input's rows and labels."""

    converged: bool
    bound: float
    """In nats, on the standardised data: the variational lower bound or, where each tag has its own
    equation, their Gaussian log likelihood."""
    mode_probability: pd.DataFrame
    """(row, mode). NaN on excluded rows."""
    mode_summary: pd.DataFrame
    """One row a mode: share, stay (typical, in rows), visits, set_apart_by (tags, in words)."""
    mode_levels: pd.DataFrame
    """(mode, variable): the mean reading."""
    mode_links: pd.DataFrame
    """`links` within each mode, with a `mode` column, and gain, gain_low, gain_high."""
    data: pd.DataFrame
    """The readings as given."""
    cleaned: pd.DataFrame
    """The readings, with spikes and gaps replaced by the model's estimates."""
    outliers: pd.DataFrame | None = None
    """True where a reading was taken for a sensor spike."""
    instantaneous: pd.DataFrame | None = None
    """Undirected links, faster than the sampling: a, b, correlation, p, q, significant."""
    residual_checks: pd.DataFrame | None = None
    """One row a variable: explained, autocorrelation, curvature, kurtosis, fits."""

    hidden: pd.DataFrame | None = None
    """A row for each unmeasured cause and tag that feels it: cause, variable, sign, time_constant
    (in rows), and share (of the tag's variance)."""
    sensor_noise: pd.Series | None = None
    """Each tag's share of variance that is sensor noise; 0 where none shows."""
    responses: pd.DataFrame | None = None
    """Each curved link, point by point: source, target, delay, beside (the other tag of a product,
    and its level), reading of the source, and the response of the target."""

    dynamics: tuple[Dynamics, ...] = ()
    """Behind `drivers` and `effect`: for the whole record, then for each of several modes."""

    def drivers(self, target: Name, mode: int | None = None) -> pd.DataFrame:
        """Shares of the target's variance by where it began: origin, kind, share and delay."""
        dynamics = self._dynamics_in(mode)
        at = questions.position(dynamics, self.variables, target, "target")
        return questions.driver_table(dynamics, at, self.interval)

    def effect(
        self, source: Name, target: Name, change: float = 1, mode: int | None = None
    ) -> pd.DataFrame:
        """The response to holding the source higher by `change`: response, low and high by delay.

        It is in the user's units, and the last row is the settled value. `attrs["dead_time"]` is
        in rows, or None where no link leads from one to the other.
        """
        dynamics, links = self._dynamics_in(mode), self._links_in(mode)
        moved = questions.position(dynamics, self.variables, source, "source")
        felt = questions.position(dynamics, self.variables, target, "target")
        pair = links[(links["source"] == source) & (links["target"] == target)]
        direct, where = pair.iloc[0] if len(pair) else None, f" in mode {mode}" * (mode is not None)
        return questions.effect_table(dynamics, moved, felt, change, direct, where)

    def plot_effect(
        self, source: Name, target: Name, change: float = 1, mode: int | None = None
    ) -> "Figure":
        """`effect`, with its interval."""
        from rootward import views

        return views.plot_effect(self, self.effect(source, target, change, mode))

    @property
    def n_systems(self) -> int:
        return self.n_modes

    def system(self, mode: int = 0) -> "LinearSystem":
        """The fitted linear model of one mode."""
        if self.systems:
            return super().system(mode)
        # Sparse equations would fill a large array with zeros, so that is done only on request.
        return questions.as_system(self._dynamics_in(mode), self.variables, self.interval)

    def _dynamics_in(self, mode: int | None) -> Dynamics:
        if not self.dynamics:
            raise DataError("This result holds no equations. Run discover on the data.")
        if mode is not None:
            self._check_mode(mode)
        return self.dynamics[0 if mode is None or len(self.dynamics) == 1 else mode + 1]

    @property
    def n_modes(self) -> int:
        return int(self.mode_probability.shape[1])

    @property
    def modes(self) -> pd.Series:
        """The likeliest mode of each row; -1 on excluded rows."""
        probability = self.mode_probability.to_numpy()
        likeliest = pd.Series(probability.argmax(axis=1), self.mode_probability.index, name="mode")
        return likeliest.mask(pd.isna(probability[:, 0]), -1)

    def _links_in(self, mode: int | None) -> pd.DataFrame:
        if mode is None:
            return self.links
        self._check_mode(mode)
        within = self.mode_links[self.mode_links["mode"] == mode]
        return within.drop(columns="mode").reset_index(drop=True)
