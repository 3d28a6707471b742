"""Time every public job, with its peak memory, and print Markdown tables.

    python benchmarks/run.py [PART ...] [--job NAME ...]

The parts are startup, sweep, scale, reader and jobs; by default all, which takes over half an
hour. Every measurement has a process of its own. Needs Linux, for its account of memory.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from historian import export
from jobs import JOBS, Size

import rootward as rw
from rootward.simulate.switching import plant

Row = dict[str, object]


def seconds(call: Callable[[], object], patience: float = 0.5) -> float:
    """The best of up to five calls, or as many as start within `patience` seconds."""
    times: list[float] = []
    while len(times) < 5 and sum(times) < patience:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def cost(time_taken: float) -> str:
    """A time, with this process's peak memory."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return f"{time_taken:.3g} s, {int(status['VmHWM'].split()[0]) / 1e3:.0f} MB"


def apart(function: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def command(arguments: str, folder: Path, **environment: str) -> float:
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "rootward", *arguments.split()],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    # `watch` exits with 1 on an alarm.
    if done.returncode > arguments.startswith("watch"):
        raise RuntimeError(f"rootward {arguments}: {done.stderr}")
    return time.perf_counter() - start


def time_job(name: str, size: Size, folder: Path) -> str:
    job, data = JOBS[name], size.data(JOBS[name].compressed)
    data.to_csv(folder / "data.csv", index=False)
    with suppress(rw.DataError):
        job.prepare(Size(600, 5, min(size.trials, 10)).data(job.compressed), folder)()
    try:
        return cost(seconds(job.prepare(data, folder)))
    except rw.DataError:
        return "refused"


def jobs(folder: Path, names: list[str]) -> Iterator[Row]:
    for name in names or JOBS:
        for size in JOBS[name].sizes():
            called, whole = apart(time_job, name, size, folder), ""
            if (arguments := JOBS[name].command) and called != "refused":
                event = f"{size.rows * 3 // 4} {size.rows}"
                whole = f"{command(arguments.format(event=event), folder):.2g} s"
            yield {"Job": name, "Size": size, "Python": called, "Command": whole}


def startup(folder: Path, _: list[str]) -> Iterator[Row]:
    cache = {"NUMBA_CACHE_DIR": str(folder / "compiled")}
    yield {
        "Command": "`rootward demo`, first run",
        "Seconds": f"{command('demo', folder, **cache):.1f}",
    }
    for arguments in ("demo", "--help"):
        best = min(command(arguments, folder, **cache) for _ in range(3))
        yield {"Command": f"`rootward {arguments}`", "Seconds": f"{best:.2f}"}


def sweep(_: Path, __: list[str]) -> Iterator[Row]:
    from rootward.data.screening import prepare
    from rootward.switching import engine
    from rootward.switching.search import fit_modes

    square = np.random.default_rng(0).normal(size=(3000, 3000))
    peak = 2 * 3000**3 / seconds(lambda: square @ square, 3)
    for rows, size, lags in ((3400, 12, 6), (20_000, 30, 2), (200_000, 50, 4), (20_000, 200, 2)):
        panel = prepare(rw.read(plant(size, rows).data))
        fit = fit_modes(panel, tuple(range(1, lags + 1)), 3, seed=0, n_jobs=-1)
        width = fit.design.width
        # Whitening and a triangular product for each mode, then half a Gram matrix.
        work = rows * (fit.n_modes * (2 * size * width + (width - size) ** 2) + width**2)
        taken = seconds(lambda fit=fit: engine.sweep(fit), 3)
        yield {
            "Rows x variables, lags": f"{rows:,} x {size}, {lags}",
            "Sweep": f"{taken * 1e3:.0f} ms",
            "GFLOP/s": f"{work / taken / 1e9:.0f}",
            "Share of matrix multiply": f"{work / taken / peak:.0%} of {peak / 1e9:.0f}",
        }


def time_discover(path: Path, graph: np.ndarray | None) -> Row:
    values, results = np.load(path), []
    taken = cost(seconds(lambda: results.append(rw.discover(values))))
    if graph is None:
        return {"discover": taken, "Wrong links": ""}
    wrong = np.count_nonzero(results[0].matrix("significant").to_numpy() != graph)
    return {"discover": taken, "Wrong links": f"{wrong} ({graph.sum()} true)"}


def scale(folder: Path, _: list[str]) -> Iterator[Row]:
    for size in (Size(525_600, 50), Size(20_000, 200)):
        case = plant(size.variables, size.rows).with_spikes(0.02).with_gaps(0.05)
        np.save(folder / "plant.npy", case.data.to_numpy())
        yield {"Size": size, **apart(time_discover, folder / "plant.npy", case.graph)}
    np.save(folder / "plant.npy", export(525_600, 50).to_numpy())
    yield {"Size": "525,600 x 50, real-looking", **apart(time_discover, folder / "plant.npy", None)}


def reader(folder: Path, _: list[str]) -> Iterator[Row]:
    import pyarrow as pa
    from pyarrow import csv

    data, path = plant(50, 1_000_000).data.astype("float32"), folder / "long.csv"
    data.insert(0, "time", pd.date_range("2026-01-01", periods=len(data), freq="min", unit="s"))
    csv.write_csv(pa.Table.from_pandas(data), path)
    ours = seconds(lambda: rw.read(path), 6)
    theirs = seconds(lambda: pd.read_csv(path, engine="pyarrow", parse_dates=["time"]), 6)
    yield {
        "CSV": "1,000,000 x 50",
        "read": f"{ours:.2f} s",
        "pandas with pyarrow": f"{theirs:.2f} s",
    }


def main() -> None:
    parts = {part.__name__: part for part in (startup, sweep, scale, reader, jobs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--job", action="append", choices=list(JOBS), default=[])
    arguments = parser.parse_args()
    for name in arguments.parts or parts:
        with TemporaryDirectory() as folder:
            for count, row in enumerate(parts[name](Path(folder), arguments.job)):
                if not count:
                    print("\n|", " | ".join(row), "|\n|" + "---|" * len(row))
                print("|", " | ".join(map(str, row.values())), "|", flush=True)


if __name__ == "__main__":
    main()
