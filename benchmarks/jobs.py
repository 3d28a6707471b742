"""What the benchmarks time: each public job, at each size, from Python and as a command."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from historian import export

import rootward as rw

Call = Callable[[], object]
LINK = "x0", "x1"


@dataclass(frozen=True)
class Size:
    rows: int
    variables: int
    trials: int = 1

    def __str__(self) -> str:
        return f"{self.trials} x " * (self.trials > 1) + f"{self.rows:,} x {self.variables}"

    def data(self, compressed: bool) -> pd.DataFrame:
        frame = export(self.rows * self.trials, self.variables, compressed=compressed)
        if self.trials == 1:
            return frame.reset_index()
        return frame.reset_index(drop=True).assign(trial=np.arange(len(frame)) // self.rows)


@dataclass(frozen=True)
class Job:
    prepare: Callable[[pd.DataFrame, Path], Call]
    """Given the data and a scratch folder that holds it as data.csv, the call to time."""
    command: str | None = None
    """The arguments of the same job as a command; {event} is the last quarter of the rows."""
    usual: Size = Size(5000, 12)
    records: bool = True
    trials: bool = True
    compressed: bool = True
    """The lines of compressed tags become gaps, which leave the linear fits too few rows."""

    def sizes(self) -> list[Size]:
        """Usual, and ten times usual in rows, in variables and in trials."""
        rows, variables = self.usual.rows, self.usual.variables
        sizes = [self.usual, Size(10 * rows, variables), Size(rows, 10 * variables)]
        in_trials = [Size(rows // 10, variables, 10), Size(rows // 10, variables, 100)]
        return sizes * self.records + in_trials * self.trials


def estimator(name: str, **options: Any) -> Callable[[pd.DataFrame, Path], Call]:
    return lambda data, _: partial(getattr(rw, name), data, **options)


def measure(name: str) -> Job:
    def prepare(data: pd.DataFrame, _: Path) -> Call:
        system = rw.granger(data.drop(columns="time"), lags=2).system()
        return partial(getattr(system, name), *[np.linspace(0, 0.5, 129)] * (name != "granger"))

    return Job(prepare, trials=False, compressed=False)


def reader(suffix: str, write: str) -> Callable[[pd.DataFrame, Path], Call]:
    def prepare(data: pd.DataFrame, folder: Path) -> Call:
        getattr(data, write)(path := folder / f"copy.{suffix}", index=False)
        return partial(rw.read, path)

    return prepare


def event(data: pd.DataFrame, _: Path) -> Call:
    return partial(rw.diagnose, data, event=(len(data) * 3 // 4, len(data)))


def conditions(data: pd.DataFrame, _: Path) -> Call:
    return partial(rw.compare, data, np.arange(data["trial"].nunique()) % 2)


def report(data: pd.DataFrame, folder: Path) -> Call:
    result = rw.discover(data)
    result.save(folder / "saved.rootward")
    return partial(result.report, folder / "page.html")


def round_trip(data: pd.DataFrame, folder: Path) -> Call:
    result, path = rw.discover(data), folder / "saved.rootward"
    return lambda: (result.save(path), rw.load(path))


def question(ask: Callable[[Any, str, str], object]) -> Callable[[pd.DataFrame, Path], Call]:
    def prepare(data: pd.DataFrame, folder: Path) -> Call:
        result = rw.discover(data)
        result.save(folder / "saved.rootward")
        return partial(ask, result, *LINK)

    return prepare


def watching(watch: Callable[[Any, pd.DataFrame], object]) -> Callable[[pd.DataFrame, Path], Call]:
    def prepare(data: pd.DataFrame, folder: Path) -> Call:
        monitor = rw.learn(data[: len(data) // 2])
        monitor.save(folder / "unit.rootward")
        return partial(watch, monitor, data.set_index("time"))

    return prepare


def row_by_row(monitor: Any, data: pd.DataFrame) -> None:
    stream = monitor.stream()
    for row in range(len(data)):
        stream.update(data[row : row + 1])


FOR_ENTROPY = Size(1000, 3)
JOBS = {
    "discover": Job(estimator("discover"), "discover data.csv"),
    "discover, one target": Job(
        estimator("discover", target="x4"), "discover data.csv --target x4", trials=False
    ),
    "drivers": Job(
        question(lambda result, _, target: result.drivers(target)),
        "drivers saved.rootward x1",
        trials=False,
    ),
    "effect": Job(
        question(lambda result, source, target: result.effect(source, target)),
        "effect saved.rootward x0 x1",
        trials=False,
    ),
    "mixture_granger": Job(estimator("mixture_granger"), "discover data.csv --method mixture"),
    "granger": Job(estimator("granger"), "discover data.csv --method var", compressed=False),
    "state_space_granger": Job(
        estimator("state_space_granger"), "discover data.csv --method state-space", compressed=False
    ),
    "transfer_entropy": Job(
        estimator("transfer_entropy"), "discover data.csv --method transfer-entropy", FOR_ENTROPY
    ),
    "mutual_information": Job(
        estimator("mutual_information"),
        "discover data.csv --method mutual-information",
        FOR_ENTROPY,
    ),
    "compare": Job(conditions, records=False, compressed=False),
    "diagnose": Job(event, "diagnose data.csv --event {event}", trials=False),
    "diagnose, event not given": Job(estimator("diagnose"), "diagnose data.csv", trials=False),
    "learn": Job(estimator("learn"), "learn data.csv --out unit.rootward", trials=False),
    "watch": Job(
        watching(lambda monitor, data: monitor.watch(data)),
        "watch unit.rootward data.csv",
        trials=False,
    ),
    "stream, row by row": Job(watching(row_by_row), trials=False),
    "events": Job(estimator("events"), "events data.csv", trials=False),
    "oscillation": Job(
        estimator("diagnose", oscillation=True), "diagnose data.csv --oscillation", trials=False
    ),
    "inspect": Job(estimator("inspect"), "inspect data.csv"),
    "read CSV": Job(reader("csv", "to_csv")),
    "read Parquet": Job(reader("parquet", "to_parquet"), trials=False),
    "read workbook": Job(reader("xlsx", "to_excel"), trials=False),
    "report": Job(report, "report saved.rootward --out again.html", trials=False),
    "save and load": Job(round_trip, trials=False),
    **{
        f"system.{name}": measure(name)
        for name in ("granger", "spectral_granger", "coherence", "directed_coherence", "dtf", "pdc")
    },
}
