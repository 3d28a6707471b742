"""How well `discover`, with no options, finds the graph of simulated records.

python benchmarks/accuracy.py [NAME ...] [--first 0] [--seeds 10]
"""

import argparse

import numpy as np
import pandas as pd
import physical
import scenarios

import rootward as rw


def scored(name: str, seed: int) -> dict[str, float]:
    case = (physical if name in physical.SCENARIOS else scenarios).make(name, seed)
    result = rw.discover(case.y)
    absent = result.matrix("p").to_numpy()[~case.graph & ~np.eye(len(case.graph), dtype=bool)]
    found = scenarios.score(result.matrix("significant").to_numpy(), case.graph)
    return {**found, "p <= 0.05": np.mean(absent <= 0.05) if len(absent) else np.nan}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=10)
    given = parser.parse_args()
    for name in given.names or [*scenarios.SCENARIOS, *physical.SCENARIOS]:
        runs = pd.DataFrame(scored(name, given.first + at) for at in range(given.seeds))
        print(name, runs.mean().round(3).to_dict(), flush=True)
