"""What transfer entropy and mutual information share: options, cost, and the table of links."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import effective_n_jobs

from rootward.data.screening import Screened, screen
from rootward.entropy.estimators import Estimator, Kraskov, choose_estimator
from rootward.entropy.history import Signals
from rootward.entropy.links import Link
from rootward.entropy.surrogates import BATCH, ShiftTest
from rootward.io.intake import Data, as_record
from rootward.results.graph import link_table
from rootward.runtime.errors import DataError, check_count, check_share
from rootward.runtime.parallel import parallel_map
from rootward.runtime.progress import announce
from rootward.stats.discoveries import q_values
from rootward.text.phrases import in_brief

ANNOUNCED_SECONDS = 15
MOST_CORE_HOURS = 6


@dataclass(frozen=True, eq=False)
class Study:
    """Checked data and options, from which the links into every variable are measured."""

    screened: Screened
    signals: Signals
    estimator: Estimator
    test: ShiftTest | None
    settings: dict[str, Any]

    @classmethod
    def of(
        cls,
        data: Data,
        rate: float | None,
        *,
        estimator: str,
        k: int,
        surrogates: int,
        fdr: float,
        seed: int,
    ) -> Self:
        chosen = choose_estimator(estimator, k)
        fdr, seed = check_share("fdr", fdr), check_count("seed", seed, 0)
        surrogates = check_count("surrogates", surrogates, 0)
        if 0 < surrogates < 10:
            raise DataError(f"surrogates is {surrogates}. Use at least 10, or 0 for no test.")
        screened = screen(as_record(data, rate=rate))
        signals = Signals.of(screened, seed, break_ties=isinstance(chosen, Kraskov))
        pairs = signals.count * (signals.count - 1)
        test = ShiftTest(surrogates, fdr, pairs, seed) if surrogates else None
        settings = {"estimator": estimator, "surrogates": surrogates, "fdr": fdr, "seed": seed}
        if isinstance(chosen, Kraskov):
            settings["k"] = chosen.k
        return cls(screened, signals, chosen, test, settings)

    def run(
        self, into: Callable[[int], list[Link]], label: str, per_pair: float, n_jobs: int
    ) -> list[list[Link]]:
        """The [target][source] links, which take about `per_pair` estimates each, untested."""
        self._state_cost(label, per_pair, n_jobs)
        links = list(parallel_map(into, range(self.signals.count), label=label, n_jobs=n_jobs))
        if np.isnan(_field(links, "strength")).all():
            raise DataError(
                f"{label} needs more than {self.estimator.fewest_rows} rows with a complete history"
                f" of lags, and no pair has more than {_field(links, 'rows').max()}. Use shorter"
                " lags, longer trials or a longer record; if tags are interpolated or full of"
                " gaps, use resample=."
            )
        return links

    def table(self, links: list[list[Link]], **more: Any) -> pd.DataFrame:
        # Information cannot be negative: an estimate below zero is noise around none.
        columns = {"strength": np.maximum(_field(links, "strength"), 0)}
        columns["delay"] = _field(links, "delay")
        if self.test:
            q = q_values(p := _field(links, "p"))
            columns |= {"p": p, "q": q, "significant": q <= self.test.fdr}
        table = link_table(self.screened, **columns, rows=_field(links, "rows"), **more)
        return table if table["delay"].isna().any() else table.astype({"delay": int})

    def named(self, variables: Iterable[int]) -> str:
        """Variables in the internal order, as a short list of names in the input's order."""
        columns = sorted(self.screened.columns[list(variables)])
        return in_brief(self.screened.record.names[column] for column in columns)

    def notes(self, table: pd.DataFrame) -> Iterable[str]:
        measured = table["strength"].notna()
        if np.isnan(self.screened.values).any() or self.screened.stale.any():
            least, most = table["rows"][measured].agg(["min", "max"])
            yield (
                "Each link uses the rows where its history is complete and its target has a new"
                f" reading: {least:,} to {most:,} of {len(self.screened.values):,}."
            )
        if not measured.all():
            lost = table[~measured]
            targets = lost["target"].value_counts(sort=False)
            whole = targets.index[targets == self.signals.count - 1]
            pairs = lost.loc[~lost["target"].isin(whole), ["source", "target"]].to_numpy()
            parts = [*(f"anything -> {name}" for name in whole), *(f"{a} -> {b}" for a, b in pairs)]
            yield f"Not measured, for want of complete rows with new readings: {in_brief(parts)}."

    def _state_cost(self, label: str, per_pair: float, n_jobs: int) -> None:
        count, rows = self.signals.fresh.shape
        estimates = count * (count - 1) * (per_pair + (2 * BATCH if self.test else 0))
        seconds = estimates * self.estimator.for_tests(rows).seconds(rows, count)
        size = f"{label} of {count:,} variables by {rows:,} rows"
        remedy = (
            "To cut it, choose fewer variables (columns=), rows (resample=) or lags, or use"
            " estimator='gaussian' or surrogates=0."
        )
        if seconds > 3600 * MOST_CORE_HOURS:
            raise DataError(
                f"{size} would take about {seconds / 3600:,.0f} hours of one core, and the limit"
                f" is {MOST_CORE_HOURS}. {remedy}"
            )
        seconds /= min(effective_n_jobs(n_jobs or 1), count)
        if seconds > ANNOUNCED_SECONDS:
            wait = f"{seconds / 60:.0f} minutes" if seconds > 100 else f"{round(seconds, -1):.0f} s"
            announce(f"{size} will take about {wait}. {remedy}")


def _field(links: list[list[Link]], name: str) -> Any:
    return np.array([[getattr(link, name) for link in into] for into in links])
