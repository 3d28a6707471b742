"""Learn normal operation once, to watch later rows against it."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from rootward.data.lags import lag_set
from rootward.data.operation import in_normal_operation
from rootward.data.options import name_list, pair_list
from rootward.data.record import Name, Record
from rootward.data.spans import Span, rows_of
from rootward.data.stretches import part_of
from rootward.data.wiring import possible_links
from rootward.faults import structure
from rootward.faults.alarms import TRUSTED_ALARMS, Limits
from rootward.faults.baseline import FEWEST_ROWS, Baseline, affordable_rows
from rootward.faults.candidates import Lags
from rootward.faults.track import SPIKE
from rootward.io.intake import Data, Tags, as_record
from rootward.methods.discover import discover
from rootward.results.monitor import Monitor
from rootward.runtime.arrays import Bools, Ints
from rootward.runtime.cost import check_cost
from rootward.runtime.errors import DataError, check_count
from rootward.runtime.notes import note
from rootward.runtime.parallel import single_threaded_blas
from rootward.runtime.progress import stage
from rootward.text.notes import sentence
from rootward.text.phrases import in_brief

# The cost of `discover` grows with the cube of the tags. In a wider record a few give the modes.
_WIDEST_GRAPH, _TAGS_FOR_MODES = 60, 20
_SECONDS_A_TAG, _SECONDS_A_CELL, _SECONDS_A_PAIR, _BYTES_A_PAIR = 0.004, 2.5e-6, 1.2e-5, 25
_PERIODS = {"hour": 1 / 24, "shift": 1 / 3, "day": 1, "week": 7, "month": 30.4, "year": 365}


@single_threaded_blas()
@stage("Preparing the record")
def learn(
    data: Data,
    *,
    false_alarms: float | str = 0.01,
    lags: Literal["auto"] | int | Iterable[int] = "auto",
    exogenous: Name | Iterable[Name] | None = None,
    forbid: Iterable[tuple[Name, Name]] | None = None,
    exclude_rows: Iterable[Span] | None = None,
    tags: Tags = None,
    rate: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> Monitor:
    """Learn a monitor from normal operation, which may have several modes, spikes and gaps.

    Args:
        data: A path, Record, frame or array, or several of them.
        false_alarms: The share of normal rows that may be in alarm, or a rate such as "1/month".
        lags: An order, or a set such as [1, 2, 60] for a long dead time.
        exogenous: Variables that nothing in the record drives.
        forbid: (source, target) links that are known not to exist.
        exclude_rows: (start, stop) spans to leave out, as row numbers (stop excluded) or times.
        tags: A tag sheet, as in `read`.
        rate: Rows a second, where the data has no times.
        seed: For the random steps in finding the modes.
        n_jobs: Workers; -1 uses every core. The result does not depend on it.
    """
    learner = Learner.of(lags, exogenous, forbid, exclude_rows, seed, n_jobs)
    learner.check_work(record := as_record(data, rate=rate, tags=tags))
    monitor, _ = learner.monitor(learner.without_excluded(record), false_alarms)
    if monitor.rows >= (needed := round(TRUSTED_ALARMS / monitor.false_alarms)):
        return monitor
    short = note("short baseline", rows=monitor.rows, needed=needed)
    return replace(
        monitor, notes=(*monitor.notes, sentence(short)), note_data=(*monitor.note_data, short)
    )


@dataclass(frozen=True)
class Learner:
    """The options that `learn`, `diagnose` and `events` share, checked."""

    lags: tuple[int, ...] | None
    exogenous: list[Name]
    forbid: list[tuple[Name, Name]]
    exclude_rows: list[Span]
    seed: int
    n_jobs: int

    @classmethod
    def of(
        cls, lags: Any, exogenous: Any, forbid: Any, exclude_rows: Any, seed: int, n_jobs: int
    ) -> Self:
        return cls(
            None if isinstance(lags, str) and lags == "auto" else lag_set(lags),
            name_list("exogenous", exogenous),
            pair_list("forbid", forbid),
            pair_list("exclude_rows", exclude_rows),
            check_count("seed", seed, 0),
            n_jobs,
        )

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "lags": "auto" if self.lags is None else list(self.lags),
            "exogenous": [str(name) for name in self.exogenous],
            "forbid": [[str(name) for name in pair] for pair in self.forbid],
            "exclude_rows": [[str(end) for end in span] for span in self.exclude_rows],
            "seed": self.seed,
        }

    def without_excluded(self, record: Record, *, alarms: bool = False) -> Record:
        """With gaps in place of the excluded rows, and of alarms unless those are wanted."""
        values = record.values.copy() if self.exclude_rows else record.values
        for span in self.exclude_rows:
            values[rows_of(record, span, "exclude_rows")] = np.nan
        record = replace(record, values=values)
        return record if alarms else _without_alarms(record)

    def check_work(self, record: Record, baselines: int = 1) -> None:
        """Refuse, before any of it is done, to learn so many baselines of a record."""
        size, rows = len(record.names), len(affordable_rows(record))
        check_cost(
            f"A baseline of {size:,} variables over {rows:,} rows",
            "To cut it, pick those of one unit with columns=.",
            seconds=size
            * (baselines * (_SECONDS_A_TAG + rows * _SECONDS_A_CELL) + size * _SECONDS_A_PAIR),
            memory=_BYTES_A_PAIR * size**2,
        )

    def allowed(self, record: Record) -> Bools:
        """(target, source)."""
        allowed = possible_links(record)
        allowed = np.ones((len(record.names),) * 2, dtype=bool) if allowed is None else allowed
        allowed[[record.position(name, "exogenous") for name in self.exogenous]] = False
        for source, target in self.forbid:
            allowed[record.position(target, "forbid"), record.position(source, "forbid")] = False
        return allowed

    def monitor(
        self, record: Record, false_alarms: float | str = 0.01, *, surrounds: bool = False
    ) -> tuple[Monitor, tuple[Ints, Ints]]:
        """Also the rows and tags of the record's spikes."""
        share, allowed = _share(false_alarms, record), self.allowed(record)
        rows = affordable_rows(record)
        record, left_out = in_normal_operation(_without_alarms(part_of(record, rows)))
        self.check(record)
        # A wide record's modes come from a few of its tags.
        size = len(record.names)
        for_graph = 0.6 if size <= _WIDEST_GRAPH else _TAGS_FOR_MODES / size
        with stage("Finding the modes", share=for_graph):
            mode, links = self._graph(record)
        if self.lags:
            lags = Lags.of(self.lags)
        elif links is None:
            lags = Lags.screened(record, allowed)
        else:
            lags = Lags.of_links(record, links)
        with stage("Learning the equations", share=1 - for_graph):
            baseline, held_out = Baseline.learn(record, lags, mode, allowed, surrounds=surrounds)
        if links is None:
            links = structure.forecast_links(baseline, record.names)
        links = structure.past_delayed_copies(links, baseline, record.names)
        if record.interval is not None:
            links["delay_time"] = pd.to_timedelta(links["delay"] * record.interval, "s")
        spikes = held_out.cells == SPIKE
        sound = record.frame.mask(spikes)
        normal = sound.quantile([0.005, 0.5, 0.995]).T.rename_axis("variable")
        levels = sound.groupby(np.zeros(len(rows), np.int64) if mode is None else mode).mean()
        notes = [note("learnt", rows=baseline.calibration.rows, modes=len(levels)), *left_out]
        if alarms := record.having("alarm"):
            notes.append(note("alarms", [record.names[at] for at in alarms]))
        if unread := [
            at for at in np.flatnonzero(baseline.habits.having("unread")) if at not in alarms
        ]:
            notes.append(note("never read", [record.names[at] for at in unread]))
        monitor = Monitor(
            method="monitor",
            rows=baseline.calibration.rows,
            false_alarms=share,
            normal=normal.set_axis(["low", "typical", "high"], axis=1),
            mode_levels=levels.rename_axis("mode"),
            links=links,
            baseline=baseline,
            limits=Limits.of(baseline, held_out, share, hindsight=surrounds),
            settings={"false_alarms": false_alarms, **self.settings},
            variables=record.names,
            notes=(*record.notes, *map(sentence, notes)),
            note_data=tuple(notes),
            units=dict(record.units),
            descriptions=dict(record.descriptions),
            interval=record.interval,
        )
        spiked, tags = np.nonzero(spikes)
        return monitor, (rows[spiked], tags)

    def check(self, record: Record) -> None:
        count = int(np.count_nonzero(~np.isnan(record.values).all(axis=1)))
        if count < (needed := FEWEST_ROWS + (max(self.lags) if self.lags else 0)):
            raise DataError(
                f"The baseline has {count:,} rows with readings, and at least {needed:,} are "
                "needed. Give a longer stretch of normal operation."
            )

    def _graph(self, record: Record) -> tuple[Ints | None, pd.DataFrame | None]:
        """Each row's mode and the significant links, as far as `discover` can give them."""
        options: dict[str, Any] = {"exogenous": self.exogenous, "forbid": self.forbid}
        if wide := len(record.names) > _WIDEST_GRAPH:
            tags = structure.telling_tags(record, _TAGS_FOR_MODES)
            names = tuple(record.names[at] for at in tags)
            record, options = replace(record, values=record.values[:, tags], names=names), {}
        options["lags"] = self.lags or "auto"
        # It gives up on what is too short, too smooth or too still, which the equations can bear.
        with suppress(DataError, np.linalg.LinAlgError):
            found = discover(record, seed=self.seed, n_jobs=self.n_jobs, **options)
            links = found.significant_links()[["source", "target", "strength", "sign", "delay"]]
            mode = structure.lasting_modes(found.mode_probability.to_numpy())
            return mode, None if wide else links.reset_index(drop=True)
        return None, None


def _without_alarms(record: Record) -> Record:
    """An alarm only follows a fault, and would take the blame for it."""
    if not (alarms := record.having("alarm")):
        return record
    values = record.values.copy()
    values[:, alarms] = np.nan
    return replace(record, values=values)


def _share(false_alarms: float | str, record: Record) -> float:
    """A rate counts each false alarm as one row, which errs on the quiet side."""
    rate = re.fullmatch(r"\s*(\d+\.?\d*)\s*/\s*([a-z]+)\s*", str(false_alarms))
    if rate and rate[2] in _PERIODS:
        if record.interval is None:
            raise DataError(
                f"false_alarms is {false_alarms!r}, and the data has no times. Give rate=, or a "
                "share of the rows such as 0.01."
            )
        false_alarms = float(rate[1]) * record.interval / (86400 * _PERIODS[rate[2]])
    if not isinstance(false_alarms, float | np.floating) or not 0 < false_alarms < 0.5:
        raise DataError(
            f"false_alarms is {false_alarms!r}. Give a share of the rows between 0 and 0.5, or a "
            f"rate such as '1/month', by the {in_brief(_PERIODS)}."
        )
    return float(false_alarms)
