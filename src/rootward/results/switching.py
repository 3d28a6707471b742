"""The result of a fit with operating modes."""

from dataclasses import dataclass

import pandas as pd

from rootward.results.graph import Result


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SwitchingResult(Result):
    """Modes are numbered by first appearance. Per-row fields are on the input's rows and labels."""

    converged: bool
    bound: float
    """The variational lower bound, in nats, on the standardised data."""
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
