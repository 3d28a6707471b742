"""The result of fitting each trial by itself."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd
from numpy.typing import ArrayLike

from rootward.published.clustering import link_probability
from rootward.results.graph import Result
from rootward.runtime.arrays import Floats
from rootward.runtime.errors import DataError

if TYPE_CHECKING:
    from xarray import DataArray


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TrialsResult(Result):
    trial_strength: "DataArray"
    """(trial, target, source): the Granger causality in each trial that could be fitted."""
    group_strength: "DataArray"
    """(group, target, source): its means over groups of trials, to which the mixture is fitted."""
    components: pd.DataFrame | None = None
    """One row a Gaussian component, lowest first: mean, sd, weight, null. None for the t-test."""

    def classify(self, strength: ArrayLike) -> Floats:
        """The probability that each new group mean, from trials like these, is that of a link."""
        if self.components is None:
            raise DataError("The t-test fits no mixture. Use selection='rbic' to classify values.")
        return link_probability(self.components, strength)
