"""One small result of each kind. Run this file to save them as fixtures for later releases."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import rootward as rw
from rootward.results.investigation import Investigation

SAVED = Path(__file__).with_name("saved")
NAMES = ["<script>alert(1)</script>", "=1+1", "$ per $x_{", '温度 "[red]"\\']


def chain(rows, rng):
    """0 raises 1 after a row, 1 lowers 2 after two, and 3 stands alone."""
    values = rng.standard_normal((rows, 4))
    values[1:, 1] += 0.9 * values[:-1, 0]
    values[2:, 2] -= 0.7 * values[:-2, 1]
    return values


def plant(rows=600):
    """The chain in two modes, with a spike and a gap. The second mode has no link from 1 to 2."""
    rng = np.random.default_rng(0)
    values = chain(rows, rng)
    values[rows // 2 :, 2] = 0.5 * rng.standard_normal(rows // 2) + 9
    values[100, 0], values[200:205, 3] = 40, np.nan
    times = pd.date_range("2024-10-27", periods=rows, freq="min", tz="Europe/Berlin", name="time")
    return pd.DataFrame(values, times, NAMES)


def faulty(step=4.0):
    values = chain(500, np.random.default_rng(1))
    for column, (delay, gain) in enumerate([(0, 1), (1, 0.9), (3, -0.63)]):
        values[350 + delay :, column] += step * gain
    return pd.DataFrame(values, pd.date_range("2024-01-01", periods=500, freq="min"), NAMES)


def oscillating():
    rng = np.random.default_rng(2)
    wave = np.sign(np.sin(2 * np.pi * np.arange(610) / 30))
    smooth = np.convolve(wave, np.hanning(11) / 5)[:610]
    values = np.column_stack([wave[10:], smooth[10:], smooth[6:-4], 0 * wave[10:]])
    return values + 0.2 * rng.standard_normal(values.shape)


def trials(count=40):
    rng = np.random.default_rng(3)
    return np.array([chain(150, rng) for _ in range(count)])


def conditions():
    both = trials(20)
    both[10:, :, 1] = np.random.default_rng(4).standard_normal((10, 150))
    return rw.compare(both, ["rest"] * 10 + ["task"] * 10, permutations=99)


MAKERS = {
    "switching": lambda: rw.discover(plant(), lags=2),
    "mixture": lambda: rw.mixture_granger(trials(2)),
    "granger": lambda: rw.granger(plant()[:300]),
    "no-links": lambda: rw.granger(np.random.default_rng(5).standard_normal((200, 3))),
    "windows": lambda: rw.granger(plant(), lags=2, window=200),
    "state-space": lambda: rw.state_space_granger(trials(4), rate=256),
    "trials": lambda: rw.state_space_granger(trials(), selection="rbic", group_size=5),
    "comparison": conditions,
    "population": lambda: rw.compare(
        trials(24),
        [0, 1] * 12,
        subjects=np.arange(24) // 4,
        covariates={"age": [20, 31, 45, 28, 60, 52]},
        bands={"slow": (0, 0.1)},
    ),
    "regions": lambda: rw.granger(trials(8), regions={"a": [0, 3], "b": [1, 2]}, mixed=True),
    "kernel": lambda: rw.granger(trials(4), kernel="rbf"),
    "drifting": lambda: rw.granger(trials(4), adaptive=True, step=30),
    "transfer-entropy": lambda: rw.transfer_entropy(trials(2), lags=2, surrogates=0),
    "mutual-information": lambda: rw.mutual_information(trials(2), lags=3, estimator="gaussian"),
    "diagnosis": lambda: rw.diagnose(faulty(), event=(350, 500), target=NAMES[2]),
    "nothing-changed": lambda: rw.diagnose(faulty(0.0), event=(350, 500)),
    "oscillation": lambda: rw.diagnose(oscillating(), oscillation=True),
    "monitor": lambda: rw.learn(faulty()[:300]),
    "watch": lambda: example("monitor").watch(faulty()[300:]),
    "quiet-watch": lambda: example("monitor").watch(faulty(0.0)[300:]),
    "investigation": lambda: Investigation.of(
        example("diagnosis"), rw.discover(faulty(), lags=2), "A <b>simulated</b> chain"
    ),
}


@cache
def example(kind):
    return MAKERS[kind]()


if __name__ == "__main__":
    folder = SAVED / rw.__version__
    # A release's files are never written again: they stand for the files that users hold.
    folder.mkdir(parents=True)
    for kind in MAKERS:
        example(kind).save(folder / f"{kind}.rootward")
    print(f"Wrote {len(MAKERS)} files to {folder}")
