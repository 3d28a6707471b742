"""Control loops that disturb one another, some of which may oscillate.

Each loop is a first-order process with a dead time, under PI control. Its measurement upsets the
loops downstream of it. A sticking valve stays put until the controller's demand overcomes static
friction, and then slips most of the way.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.errors import check_choice, check_count

LOOP_FAULTS = ("sticking", "tuning", "none")
_SETTLING_ROWS = 500
# Static and kinetic friction, and the valve's travel either way, in units of controller output.
_STATIC, _KINETIC, _TRAVEL = 2.0, 0.5, 10.0


@dataclass(frozen=True, eq=False)
class Loops:
    data: pd.DataFrame
    """The measurement (pv) and the controller output (op) of each loop."""
    source: tuple[str, ...]
    """The two tags of each faulty loop in turn."""
    upstream: dict[str, str]
    """For each loop but the first, the one that upsets it."""


def control_loops(
    fault: str | Sequence[str] = "sticking", *, loops: int = 6, rows: int = 4000, seed: int = 0
) -> Loops:
    """A tree of loops, with a "sticking" valve or bad "tuning" in one of them, or "none".

    Several faults go to as many loops.
    """
    faults = [fault] if isinstance(fault, str) else list(fault)
    for each in faults:
        check_choice("fault", each, LOOP_FAULTS)
    loops, rows = check_count("loops", loops, len(faults) + 2), check_count("rows", rows, 30)
    rng = np.random.default_rng(seed)
    places = list(range(loops - 2))
    faulty = np.array([places.pop(rng.integers(len(places))) for _ in faults])
    parent = np.array([0, *(rng.integers(loop) for loop in range(1, loops))])
    parent[faulty + 1] = faulty
    coupling = rng.choice([-1, 1], loops) * rng.uniform(0.8, 2.0, loops) * (np.arange(loops) > 0)
    lag, dead = rng.uniform(3, 12, loops), rng.integers(1, 5, loops)
    # With the reset time equal to the lag, a loop is an integrator behind its dead time, and
    # turns unstable at this gain.
    ultimate = 2 * lag * np.sin(np.pi / (4 * dead + 2))
    gain = ultimate * rng.uniform(0.08, 0.2, loops)
    for loop in faulty[np.equal(faults, "tuning")]:
        gain[loop] = ultimate[loop] * rng.uniform(0.93, 1.03)
    sticks = np.isin(np.arange(loops), faulty[np.equal(faults, "sticking")])
    noise = 0.02 * rng.standard_normal((3, _SETTLING_ROWS + rows, loops))
    measured, output = _run(parent, coupling, lag, dead, gain, sticks, noise)

    names = [f"loop{number}" for number in rng.permutation(loops)]
    data = pd.DataFrame(
        50 + np.hstack([measured, output])[_SETTLING_ROWS:],
        columns=[f"{name}.{tag}" for tag in ("pv", "op") for name in names],
    )
    faulty = faulty[np.not_equal(faults, "none")]
    source = tuple(f"{names[loop]}.{tag}" for loop in faulty for tag in ("pv", "op"))
    upstream = {names[loop]: names[parent[loop]] for loop in range(1, loops)}
    return Loops(data.sort_index(axis=1), source, upstream)


def _run(
    parent: Ints,
    coupling: Floats,
    lag: Floats,
    dead: Ints,
    gain: Floats,
    sticks: Bools,
    noise: Floats,
) -> tuple[Floats, Floats]:
    upsets, loads, sensor = noise
    level, valve, measured, output = np.zeros((4, *upsets.shape))
    load, reset, loop = np.zeros(len(lag)), np.zeros(len(lag)), np.arange(len(lag))
    for t in range(dead.max() + 1, len(level)):
        load = 0.98 * load + loads[t]
        drive = valve[t - 1 - dead, loop] + coupling * level[t - 2, parent] + load + 1.0
        level[t] = level[t - 1] + (drive - level[t - 1]) / lag + upsets[t]
        measured[t] = level[t] + sensor[t]
        output[t] = np.clip(reset - gain * measured[t], -_TRAVEL, _TRAVEL)
        reset += (output[t] - reset) / lag
        valve[t] = np.where(sticks, slipped(valve[t - 1], output[t]), output[t])
    return measured, output


def slipped(valve: Floats, demand: Floats) -> Floats:
    """Where a sticking valve stands next."""
    force = demand - valve
    return np.where(np.abs(force) > _STATIC, demand - _KINETIC * np.sign(force), valve)
