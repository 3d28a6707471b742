"""Time the EEG calls on 100 trials of 64 channels, beside mne-connectivity where it has them.

    python benchmarks/eeg.py [NAME ...]

Times are processor seconds of one call, after a small one that compiles. mne-connectivity takes too
long to run on every pair, so it is timed on a few and on twice as many, and the line is extended.
"""

import sys
import time
from collections.abc import Callable
from functools import cache, partial
from itertools import permutations
from typing import Any

import mne
import numpy as np
from matplotlib import pyplot
from mne_connectivity import spectral_connectivity_epochs

import rootward as rw
from rootward.simulate.rhythms import on_sensors, rhythms

RATE, TRIALS, ROWS, SOURCES = 250, 100, 500, 24
BANDS = {"theta": (4, 8), "alpha": (8, 13), "beta": (13, 30)}
FREQS = np.arange(4.0, 41)
mne.set_log_level("error")
MONTAGE = mne.channels.make_standard_montage("biosemi64")
CHANNELS = [[at] for at in range(64)]
GROUPS = [list(range(at, at + 8)) for at in range(0, 64, 8)]
REGIONS = {f"region {at}": own for at, own in enumerate(GROUPS)}
LEAD = np.random.default_rng(0).normal(size=(64, SOURCES))


@cache
def epochs() -> Any:
    """Mixed, filtered from 1 to 40 Hz, and against the average reference."""
    sources = rhythms(SOURCES, TRIALS * ROWS / RATE, RATE, [(0, 1), (2, 3), (3, 4)])
    info = mne.create_info(MONTAGE.ch_names, RATE, "eeg").set_montage(MONTAGE)
    raw = mne.io.RawArray(1e-6 * on_sensors(sources, LEAD).T, info)
    return mne.make_fixed_length_epochs(
        raw.filter(1, 40).set_eeg_reference(), ROWS / RATE, preload=True
    )


@cache
def fitted(**options: Any) -> Any:
    return (rw.granger if options else rw.state_space_granger)(epochs(), **options)


def seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def peer(groups: list[list[int]], methods: list[str], some: int, **options: Any) -> float:
    pairs = list(permutations(groups, 2))

    def timed(count: int) -> float:
        indices = tuple(map(list, zip(*pairs[:count], strict=True)))
        run = partial(spectral_connectivity_epochs, epochs(), method=methods, indices=indices)
        return seconds(partial(run, fmin=4, fmax=40, gc_n_lags=15, **options))

    few, more = timed(some), timed(2 * some)
    return few + (more - few) * (len(pairs) - some) / some


def on_epochs(function: Any, *more: Any, then: str = "", **options: Any) -> Callable[[], Any]:
    return lambda: followed_by(function(epochs(), *more, **options), then)


def followed_by(result: Any, then: str) -> Any:
    if then == "bands":
        return result.band_links(BANDS)
    return result.over_time(freqs=FREQS) if then == "map" else result


LABELS, SUBJECTS = np.arange(TRIALS) % 2, np.arange(TRIALS) // 20
BOTH_WAYS = ["gc", "gc_tr"]
WAVELETS = {"mode": "cwt_morlet", "cwt_freqs": FREQS, "cwt_n_cycles": FREQS / 2}
JOBS: dict[str, tuple[Callable[[], Any], Callable[[], float] | None]] = {
    "state space": (on_epochs(rw.state_space_granger), None),
    "bands": (
        on_epochs(rw.state_space_granger, then="bands"),
        partial(peer, CHANNELS, BOTH_WAYS, 30),
    ),
    "regions": (
        on_epochs(rw.state_space_granger, regions=REGIONS, then="bands"),
        partial(peer, GROUPS, BOTH_WAYS, 3, rank=None),
    ),
    "sources": (on_epochs(rw.state_space_granger, forward=LEAD, then="bands"), None),
    "time-frequency": (
        on_epochs(rw.granger, window=100, step=50, then="map"),
        partial(peer, CHANNELS, ["gc"], 1, **WAVELETS),
    ),
    "subjects": (on_epochs(rw.compare, LABELS, subjects=SUBJECTS, bands=BANDS), None),
    "trials": (on_epochs(rw.compare, LABELS), None),
    "kernel": (on_epochs(rw.granger, kernel="rbf"), None),
    "norm": (on_epochs(rw.granger, norm=1), None),
    "adaptive": (on_epochs(rw.granger, adaptive=True), None),
    "to_mne": (lambda: fitted().to_mne(freqs=FREQS), None),
    **{
        kind: (lambda kind=kind: fitted().plot(kind).canvas.draw(), None)
        for kind in ("scalp", "circle", "spectra")
    },
}


def main() -> None:
    pyplot.switch_backend("agg")
    fitted()
    print("| Job | rootward, s | mne-connectivity, s | Times faster |\n|---|---|---|---|")
    for name in sys.argv[1:] or JOBS:
        ours, theirs = JOBS[name]
        taken, other = seconds(ours), theirs and theirs()
        beside = f"{other:.3g} | {other / taken:.0f}" if other else " | "
        print(f"| {name} | {taken:.2g} | {beside} |", flush=True)


if __name__ == "__main__":
    main()
