"""Time the EEG calls on 64 channels, from Python and as commands, and beside mne-connectivity.

    python benchmarks/eeg.py [JOB ...] [--trials 100 1000] [--peer]

Times are processor seconds of a first call, after a small one that compiles. `--peer` times
mne-connectivity in place of the commands. Where it is too slow for every pair, it runs on a
few, and the time is scaled up.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import permutations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mne
import numpy as np
import pandas as pd
from matplotlib import pyplot
from mne_connectivity import spectral_connectivity_epochs

import rootward as rw
from rootward.simulate.rhythms import on_sensors, rhythms

RATE, ROWS, SOURCES, SUBJECTS = 250, 500, 24, 5
BANDS = {"theta": (4, 8), "alpha": (8, 13), "beta": (13, 30)}
FREQS = np.arange(4.0, 41)
CHANNELS = [[at] for at in range(64)]
GROUPS = [list(range(at, at + 8)) for at in range(0, 64, 8)]
REGIONS = {f"region {at}": own for at, own in enumerate(GROUPS)}
LEAD = np.random.default_rng(0).normal(size=(64, SOURCES))


@cache
def epochs(trials: int) -> Any:
    """Mixed, filtered from 1 to 40 Hz, and against the average reference."""
    sources = rhythms(SOURCES, trials * ROWS / RATE, RATE, [(0, 1), (2, 3), (3, 4)])
    montage = mne.channels.make_standard_montage("biosemi64")
    info = mne.create_info(montage.ch_names, RATE, "eeg").set_montage(montage)
    raw = mne.io.RawArray(1e-6 * on_sensors(sources, LEAD).T, info)
    return mne.make_fixed_length_epochs(
        raw.filter(1, 40).set_eeg_reference(), ROWS / RATE, preload=True
    )


def design(count: int) -> dict[str, Any]:
    """The label and the subject of each of `count` trials or files."""
    part = np.arange(count) * 2 * SUBJECTS // count
    return {"label": part % 2, "subject": part // 2}


def write_files(trials: int, folder: Path) -> None:
    epochs(trials).save(folder / "all-epo.fif")
    files = [f"{at}-epo.fif" for at in range(2 * SUBJECTS)]
    for name, own in zip(files, np.array_split(range(trials), len(files)), strict=True):
        epochs(trials)[own].save(folder / name)
    table = pd.DataFrame({"file": files, **design(len(files))})
    table.to_csv(folder / "subjects.csv", index=False)
    table.drop(columns="subject").to_csv(folder / "trials.csv", index=False)
    np.save(folder / "lead.npy", LEAD)
    (folder / "regions.json").write_text(json.dumps(REGIONS))


def seconds(call: Callable[[], object]) -> float:
    def spent() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start = spent()
    call()
    return spent() - start


@dataclass(frozen=True)
class Peer:
    groups: list[list[int]]
    methods: list[str]
    options: dict[str, Any] = field(default_factory=dict)
    most_pairs: int | None = None

    def seconds(self, data: Any) -> tuple[float, str]:
        pairs = list(permutations(self.groups, 2))

        def timed(count: int) -> float:
            indices = tuple(map(list, zip(*pairs[:count], strict=True)))
            run = partial(spectral_connectivity_epochs, data, method=self.methods, indices=indices)
            return seconds(partial(run, fmin=4, fmax=40, gc_n_lags=15, **self.options))

        count = min(self.most_pairs or len(pairs), len(pairs))
        taken = timed(count)
        how = "measured" if count == len(pairs) else f"from {count} pairs in {taken:.3g} s"
        return taken * len(pairs) / count, how


@dataclass(frozen=True)
class Job:
    call: Callable[[Any], object]
    """Given the epochs or, with `fit`, its result."""
    command: str = ""
    peer: Peer | None = None
    fit: Callable[[Any], object] = lambda data: data


def by_band(data: Any, **options: Any) -> Any:
    return rw.state_space_granger(data, **options).band_links(BANDS)


def between_subjects(data: Any) -> Any:
    labels, subjects = design(len(data)).values()
    return rw.compare(data, labels, subjects=subjects, bands=BANDS)


def figure(kind: str, fit: Callable[[Any], object] = rw.state_space_granger) -> Job:
    return Job(lambda result: result.plot(kind).canvas.draw(), fit=fit)


DISCOVER, BOTH_WAYS = "discover all-epo.fif --method", ["gc", "gc_tr"]
IN_BANDS = " ".join(f"--band {name} {low} {high}" for name, (low, high) in BANDS.items())
BY_BAND = f"{DISCOVER} state-space {IN_BANDS}"
WAVELETS = {"mode": "cwt_morlet", "cwt_freqs": FREQS, "cwt_n_cycles": FREQS / 2}
in_windows = partial(rw.granger, window=100, step=50)
JOBS = {
    "state-space": Job(rw.state_space_granger, f"{DISCOVER} state-space"),
    "bands": Job(by_band, BY_BAND, Peer(CHANNELS, BOTH_WAYS)),
    "regions": Job(
        partial(by_band, regions=REGIONS),
        f"{BY_BAND} --regions regions.json",
        Peer(GROUPS, BOTH_WAYS, {"rank": None}),
    ),
    "sources": Job(partial(by_band, forward=LEAD), f"{BY_BAND} --forward lead.npy"),
    "windows": Job(
        lambda data: in_windows(data).over_time(freqs=FREQS),
        f"{DISCOVER} var --window 100 --step 50",
        Peer(CHANNELS, ["gc"], WAVELETS, 16),
    ),
    "subjects": Job(between_subjects, f"compare subjects.csv {IN_BANDS}"),
    "trials": Job(lambda data: rw.compare(data, design(len(data))["label"]), "compare trials.csv"),
    "kernel": Job(partial(rw.granger, kernel="rbf"), f"{DISCOVER} var --kernel rbf"),
    "norm": Job(partial(rw.granger, norm=1), f"{DISCOVER} var --norm 1"),
    "adaptive": Job(partial(rw.granger, adaptive=True), f"{DISCOVER} var --adaptive"),
    "to_mne": Job(lambda result: result.to_mne(freqs=FREQS), fit=rw.state_space_granger),
    **{kind: figure(kind) for kind in ("scalp", "circle", "spectra", "outflow")},
    "time-frequency": figure("time-frequency", in_windows),
}


@cache
def given(fit: Callable[[Any], object], trials: int) -> object:
    return fit(epochs(trials))


def row(job: Job, trials: int, folder: Path, *, peer: bool) -> str:
    ours = seconds(partial(job.call, given(job.fit, trials)))
    if peer and job.peer:
        theirs, how = job.peer.seconds(epochs(trials))
        return f"{ours:.2g} | {theirs:,.0f}, {theirs / ours:.0f} times as long, {how}"
    if peer or not job.command:
        return f"{ours:.2g} |"
    command = [sys.executable, "-m", "rootward", *job.command.split()]
    run = partial(subprocess.run, command, cwd=folder, capture_output=True, check=True)
    return f"{ours:.2g} | {seconds(run):.2g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=", ".join(JOBS))
    parser.add_argument("--trials", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--peer", action="store_true")
    asked = parser.parse_args()
    mne.set_log_level("error")
    pyplot.switch_backend("agg")
    by_band(epochs(10), forward=LEAD)
    other = "mne-connectivity" if asked.peer else "Command"
    print(f"| Job | Trials | Python, s | {other}, s |\n|---|---|---|---|")
    for trials in asked.trials:
        with TemporaryDirectory() as folder:
            write_files(trials, Path(folder))
            for name in asked.jobs or JOBS:
                cells = row(JOBS[name], trials, Path(folder), peer=asked.peer)
                print(f"| {name} | {trials:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
