"""What transfer entropy and mutual information share: options, cost, and the columns of links."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs

from rootward.data.filling import prepare_for_links
from rootward.data.panel import Panel
from rootward.data.record import Record
from rootward.entropy.estimators import Estimator, Kraskov, choose_estimator
from rootward.entropy.history import Signals
from rootward.entropy.links import Link
from rootward.entropy.surrogates import BATCH, ShiftTest
from rootward.links.discoveries import q_values
from rootward.links.stationary import stationary
from rootward.runtime.cost import check_cost
from rootward.runtime.errors import DataError, check_count, check_share
from rootward.runtime.notes import Note, note
from rootward.runtime.parallel import check_jobs, parallel_map

MOST_HOURS = 3


@dataclass(frozen=True, eq=False)
class Measurement:
    """Checked data and options, from which the links into every variable are measured."""

    panel: Panel
    signals: Signals
    estimator: Estimator
    test: ShiftTest | None
    settings: dict[str, Any]

    @classmethod
    def of(
        cls,
        record: Record,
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
        panel = stationary(prepare_for_links(record))
        signals = Signals.of(panel, seed, break_ties=isinstance(chosen, Kraskov))
        pairs = signals.count * (signals.count - 1)
        test = ShiftTest(surrogates, fdr, pairs, seed) if surrogates else None
        settings = {"estimator": estimator, "surrogates": surrogates, "fdr": fdr, "seed": seed}
        if isinstance(chosen, Kraskov):
            settings["k"] = chosen.k
        return cls(panel, signals, chosen, test, settings)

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

    def columns(self, links: list[list[Link]]) -> dict[str, Any]:
        # Information cannot be negative: an estimate below zero is noise around none.
        columns = {"strength": np.maximum(_field(links, "strength"), 0)}
        columns["delay"] = _field(links, "delay")
        if self.test:
            q = q_values(p := _field(links, "p"))
            columns |= {"p": p, "q": q, "significant": q <= self.test.fdr}
        return columns | {"rows": _field(links, "rows")}

    def notes(self, links: list[list[Link]]) -> Iterator[Note]:
        panel, pairs = self.panel, ~np.eye(self.signals.count, dtype=bool)
        lost = pairs & np.isnan(_field(links, "strength"))
        if not panel.complete.all() or panel.stale.any():
            rows = _field(links, "rows")[pairs & ~lost]
            yield note(
                "rows by link", least=int(rows.min()), most=int(rows.max()), rows=len(panel.rows)
            )
        if lost.any():
            whole = (lost == pairs).all(axis=1)
            single = [
                [panel.names[j], panel.names[i]] for i, j in np.argwhere(lost) if not whole[i]
            ]
            yield note("unmeasured", panel.preparation.named(whole), pairs=single)

    def _state_cost(self, label: str, per_pair: float, n_jobs: int) -> None:
        count, rows = self.signals.fresh.shape
        estimates = count * (count - 1) * (per_pair + (2 * BATCH if self.test else 0))
        seconds = estimates * self.estimator.for_tests(rows).seconds(rows, count)
        check_cost(
            f"{label} of {count:,} variables by {rows:,} rows",
            "To cut it, choose fewer variables (columns=), rows (resample=) or lags, or use "
            "estimator='gaussian' or surrogates=0.",
            seconds=seconds / min(effective_n_jobs(check_jobs(n_jobs)), count),
            most_hours=MOST_HOURS,
        )


def _field(links: list[list[Link]], name: str) -> Any:
    return np.array([[getattr(link, name) for link in into] for into in links])
