"""Error rates of state_space_granger on simulated models: the tables of docs/state-space.md.

python studies/state_space_accuracy.py
"""

from itertools import product
from typing import Any

import numpy as np
import pandas as pd

import rootward as rw
from rootward.results.trials import TrialsResult
from rootward.simulate.arma import arma

SAMPLES = 1000
FAMILIES: list[dict[str, Any]] = [
    {"n": n, "strength": strength} for n, strength in product((5, 10), ("weak", "strong"))
]
HARD_TO_TEST: list[dict[str, Any]] = [
    {"n": 5, "strength": "weak", "delay": 4},
    {"n": 5, "zero_radii": (0.95, 0.99)},
]
HARD_TO_ANCHOR: list[dict[str, Any]] = [
    {"n": 5, "density": 0},
    {"n": 5, "strength": "weak", "density": 0.6},
]


def calibrated(family: dict[str, Any]) -> dict[str, float]:
    pairs, absent, present, right = ~np.eye(family["n"], dtype=bool), [], [], []
    for seed in range(1000 // family["n"]):
        truth = arma(**family, seed=seed)
        trials = truth.trials(20 if seed < 25 else 1, SAMPLES, seed=seed)
        rejected = rw.state_space_granger(trials[0]).matrix("p").to_numpy() <= 0.05
        absent.append(rejected[pairs & ~truth.graph])
        present.append(rejected[truth.graph])
        if len(trials) > 1:
            called = rw.state_space_granger(trials).matrix("significant").to_numpy()
            right.append((called == truth.graph)[pairs])
    shares = {"false positives": absent, "power": present, "accuracy, 20 trials": right}
    return {name: float(np.mean(values)) for name, values in shares.items()}


def mixture(family: dict[str, Any]) -> dict[str, float]:
    pairs, by_link, by_group = ~np.eye(family["n"], dtype=bool), [], []
    for seed in range(6):
        truth = arma(**family, seed=seed)
        result = rw.state_space_granger(truth.stream(1000, SAMPLES, seed=seed), selection="rbic")
        assert isinstance(result, TrialsResult)
        by_link.append((result.matrix("significant").to_numpy() == truth.graph)[pairs])
        by_group.append(((result.classify(result.group_strength) > 0.5) == truth.graph)[:, pairs])
    return {"accuracy, links": float(np.mean(by_link)), "group means": float(np.mean(by_group))}


if __name__ == "__main__":
    for measure, extra in (calibrated, HARD_TO_TEST), (mixture, HARD_TO_ANCHOR):
        table = pd.DataFrame({str(family): measure(family) for family in FAMILIES + extra})
        print((100 * table.T).round(1).to_string(), end="\n\n", flush=True)
