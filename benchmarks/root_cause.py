"""How often `diagnose` is right on simulated faults: python benchmarks/root_cause.py [SEEDS]."""

import sys
from collections import Counter

import numpy as np

import rootward as rw
from rootward.simulate.column import CAUSE, TARGET, deethaniser
from rootward.simulate.faults import FAULTS, faulty_plant
from rootward.simulate.loops import LOOP_FAULTS, control_loops
from rootward.simulate.switching import spiked

FIRST_SEED = 1000


def is_right(found, causes):
    return found.causes[0] in causes if found.causes else not any(causes)


def trials(seed):
    rng = np.random.default_rng(seed)
    shape = {"tags": int(rng.integers(4, 16)), "rows": int(rng.integers(1200, 3000)), "seed": seed}
    for fault in FAULTS:
        plant = faulty_plant(fault, **shape)
        yield fault, "given", is_right(rw.diagnose(plant.data, event=plant.event), [plant.cause])
        yield fault, "found", is_right(rw.diagnose(plant.data), [plant.cause])
        plant = faulty_plant(fault, set_points=True, **shape)
        lot = rng.random(plant.data.shape)
        spikes = rng.choice([-1, 1], lot.shape) * rng.uniform(3, 10, lot.shape) * (lot < 0.01)
        dirty = (plant.data + spikes * plant.data.std().to_numpy()).mask(lot > 0.9)
        yield fault, "dirty", is_right(rw.diagnose(dirty, event=plant.event), [plant.cause])
    for fault in LOOP_FAULTS:
        plant = control_loops(fault, loops=int(rng.integers(4, 9)), rows=3000, seed=seed)
        yield fault, "loops", is_right(rw.diagnose(plant.data, oscillation=True), plant.source)
    column = deethaniser(seed)
    yield "column", "found", is_right(rw.diagnose(column, target=TARGET), [CAUSE])
    column, _ = spiked(column, 0.2, rng, whole_rows=True)
    yield "column", "outliers", is_right(rw.diagnose(column, target=TARGET), [CAUSE])


if __name__ == "__main__":
    seeds, right = int(sys.argv[1]) if len(sys.argv) > 1 else 20, Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + seeds):
        for fault, setting, outcome in trials(seed):
            right[fault, setting] += outcome
    for (fault, setting), count in right.items():
        print(f"{fault:9}{setting:9}{count} of {seeds}")
