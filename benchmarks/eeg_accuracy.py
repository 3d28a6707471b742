"""How well the linear estimators, with no options, do on simulated EEG.

    python benchmarks/eeg_accuracy.py [NAME ...] [--first 700] [--seeds 10]

Prints the rows of the table in docs/eeg.md. Counts are totals over the seeds.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import mne
import numpy as np
from scipy import signal

import rootward as rw
from rootward.simulate.rhythms import on_sensors, rhythms

PAIRS, CHAIN = [(0, 1), (2, 3)], [(0, 1), (1, 2), (2, 3)]
Case = tuple[Any, list[tuple[int, int]]]


@cache
def dipoles() -> np.ndarray:
    """(sensor, place, orientation), for 32 electrodes on a sphere."""
    montage = mne.channels.make_standard_montage("biosemi32")
    info = mne.create_info(montage.ch_names, 100, "eeg").set_montage(montage)
    head = mne.make_sphere_model("auto", "auto", info)
    grid = mne.setup_volume_source_space(sphere=head, pos=20.0, exclude=40.0)
    return mne.make_forward_solution(info, None, grid, head)["sol"]["data"].reshape(32, -1, 3)


def on_scalp(sources: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The sensors, which also hear 100 other dipoles at half the size; and the lead field."""
    rng, count = np.random.default_rng([seed, 2]), sources.shape[1]
    places = rng.choice(dipoles().shape[1], count + 100, replace=False)
    lead = (dipoles()[:, places] * rng.normal(size=(len(places), 3))).sum(axis=2)
    lead /= np.linalg.norm(lead, axis=0)
    heard = on_sensors(sources, lead[:, :count], 0.1, seed)
    rest = signal.lfilter([1], [1, -0.85], rng.normal(size=(len(heard), 100)), axis=0)
    rest = rest @ lead[:, count:].T
    return heard + 0.5 * heard.std() * rest / rest.std(), lead[:, :count]


def filtered(low: float, high: float | None, method: str, seed: int) -> Case:
    data = rhythms(8, 68, 500, PAIRS, seed=seed).T.copy()
    data = mne.filter.filter_data(data, 500, low, high, method=method).T[2000:-2000]
    return rw.state_space_granger(data, rate=500), PAIRS


def mixed(seed: int) -> Case:
    return rw.state_space_granger(on_scalp(rhythms(5, 180, 100, seed=seed), seed)[0], rate=100), []


def in_sources(shortcut: float, seed: int) -> Case:
    sources = rhythms(5, 180, 100, CHAIN, gain=0.7, seed=seed)
    for delay, target, gain in ((6, 2, shortcut), (8, 3, 0.7 * shortcut)):
        sources[delay:, target] += gain * sources[:-delay, 0]
    sensors, lead = on_scalp(sources, seed)
    return rw.state_space_granger(sensors, forward=lead), CHAIN + [(0, 2)] * bool(shortcut)


def groups(change: float, seed: int) -> Case:
    """Sixteen subjects with a chain, whose first link is stronger in the last eight."""
    trials, leads = [], {}
    for subject, own in enumerate(range(16 * seed, 16 * seed + 16)):
        sources = rhythms(4, 60, 100, seed=own)
        for (source, target), gain in zip(
            CHAIN, (0.4 + change * (subject >= 8), 0.7, 0.7), strict=True
        ):
            sources[2:, target] += gain * sources[:-2, source]
        sensors, leads[subject] = on_scalp(sources / sources.std(axis=0), own)
        trials.append(sensors)
    subjects = np.arange(16)
    result = rw.compare(trials, subjects >= 8, subjects=subjects, forward=leads, rate=100)
    return result, CHAIN[:1] * bool(change)


def errors(make: Callable[[int], Case], seeds: range) -> str:
    false = missed = true = 0
    for result, links in map(make, seeds):
        found = {(s, t) for t, s in np.argwhere(result.matrix("significant").to_numpy()).tolist()}
        false, missed = false + len(found - {*links}), missed + len({*links} - found)
        true += len(links)
    return f"{false} false links; {missed} of {true} missed"


def by_band(seeds: range) -> str:
    bands, absent, covered = {"theta": (4, 8), "alpha": (8, 13), "beta": (13, 30)}, [], []
    for seed in seeds:
        data = rhythms(6, 1200, 100, PAIRS, seed=seed)
        long = rw.granger(data, lags=20, rate=100).system().band_granger(bands)
        for link in rw.state_space_granger(data[:6000], rate=100).band_links(bands).itertuples():
            if (int(link.source[1:]), int(link.target[1:])) in PAIRS:
                true = long.sel(source=link.source, target=link.target, band=link.band)
                covered.append(link.low <= true <= link.high)
            else:
                absent.append(link.p <= 0.05)
    return f"{np.mean(absent):.1%} of absent links at p ≤ 0.05; {np.mean(covered):.0%} covered"


def unrelated(seeds: range) -> str:
    def shares(memory: float, rows: int) -> Iterator[float]:
        for seed in range(20 * seeds.start, 20 * seeds.stop):
            shocks = np.random.default_rng(seed).normal(size=(rows, 5))
            result = rw.granger(signal.lfilter([1], [1, -memory], shocks, axis=0))
            yield np.mean(result.links["p"] <= 0.05)

    walks, slow = np.mean([*shares(1, 1000)]), np.mean([*shares(0.98, 3000)])
    return f"p ≤ 0.05 for {walks:.1%} of pairs of random walks, and {slow:.1%} of slow series"


CHECKS = {
    "fir": partial(errors, partial(filtered, 1, 40, "fir")),
    "butterworth": partial(errors, partial(filtered, 1, 40, "iir")),
    "high-pass": partial(errors, partial(filtered, 4, None, "iir")),
    "mixing": partial(errors, mixed),
    "chain": partial(errors, partial(in_sources, 0.0)),
    "shortcut": partial(errors, partial(in_sources, -0.2)),
    "same-groups": partial(errors, partial(groups, 0.0)),
    "groups": partial(errors, partial(groups, 0.6)),
    "bands": by_band,
    "drift": unrelated,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CHECKS))
    parser.add_argument("--first", type=int, default=700)
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    mne.set_log_level("error")
    for name in given.names or CHECKS:
        print(f"{name}: {CHECKS[name](range(given.first, given.first + given.seeds))}", flush=True)
