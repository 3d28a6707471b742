"""The result of mutual information by lag."""

from dataclasses import dataclass

import pandas as pd

from rootward.results.graph import Result


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MutualInformationResult(Result):
    by_lag: pd.DataFrame
    """One row a pair and lag, with pairs as in `links`: source, target, lag, information (nats)."""
