"""The result of comparing two conditions or groups."""

from dataclasses import dataclass

import pandas as pd

from rootward.linear.bands import Bands
from rootward.results.graph import Result
from rootward.runtime.errors import DataError


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Comparison(Result):
    """`links` is for the whole spectrum. In the tables by subject and covariate, that is "all"."""

    by_subject: pd.DataFrame | None = None
    """What the test was made on: source, target, subject, label, any band, strength and any net."""
    by_covariate: pd.DataFrame | None = None
    """How each link, or if paired its difference, goes with each covariate: slope, t, p and q."""

    def band_links(self, bands: Bands | None = None) -> pd.DataFrame:
        """The differences in the bands that `compare` was given."""
        known = self.settings.get("bands", {})
        if self.by_band is None or not all(name in known for name in bands or ()):
            raise DataError(
                "A comparison has only the bands that it was given. Use compare(bands=)."
            )
        return self.by_band[self.by_band["band"].isin(list(bands or known))]
