"""Two sticking valves and an over-tuned controller among twenty loops: which are found?"""

import pandas as pd

import rootward as rw
from rootward.simulate.loops import Loops, control_loops

FAULTS = ("sticking", "sticking", "tuning")
LOOKS_LIKE = {"sticking": "valve", "tuning": "tuning"}
SEEDS = range(200, 240)


def below(plant: Loops, loop: str, others: list[str]) -> bool:
    parent = plant.upstream.get(loop)
    return parent is not None and (parent in others or below(plant, parent, others))


def main() -> None:
    rows, extra, healthy = [], 0, 0
    for seed in SEEDS:
        plant = control_loops(FAULTS, loops=20, seed=seed)
        cycles = rw.diagnose(plant.data, oscillation=True).cycles
        told = dict(zip(cycles["source"], cycles["looks_like"], strict=True))
        faulty = [name.removesuffix(".pv") for name in plant.source[::2]]
        for loop, fault in zip(faulty, FAULTS, strict=True):
            kind = told.get(loop)
            right = kind == LOOKS_LIKE[fault]
            wrong = not right and kind not in (None, "unknown")
            rows.append((fault, below(plant, loop, faulty), 1, loop in told, right, wrong))
        extra += (~cycles["source"].isin(faulty)).sum()
        quiet = control_loops("none", loops=20, seed=seed).data
        healthy += len(rw.diagnose(quiet, oscillation=True).cycles)
    columns = ["fault", "below another", "loops", "found", "kind right", "kind wrong"]
    print(pd.DataFrame(rows, columns=columns).groupby(columns[:2]).sum())
    print(f"Cycles laid to a sound loop: {extra}. Cycles in healthy plants: {healthy}.")


if __name__ == "__main__":
    main()
