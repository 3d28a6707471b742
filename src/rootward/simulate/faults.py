"""Random plants with seeded faults, so that the cause is certain.

Each tag is a first-order lag, driven after a dead time by up to two tags upstream of it:

    x_i[t] = a_i x_i[t − 1] + (1 − a_i) Σ_j g_ij x_j[t − d_ij] + u_i[t] + noise
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rootward.runtime.arrays import Floats
from rootward.runtime.errors import check_choice, check_count
from rootward.simulate.switching import driven

FAULTS = ("step", "gain", "bias", "small", "noise", "frozen", "none")
_LONGEST_DELAY = 3
_SETTLING_ROWS = 200


@dataclass(frozen=True, eq=False)
class FaultyPlant:
    data: pd.DataFrame
    cause: str | None
    event: tuple[int, int]
    """The rows on which the fault acts."""
    effect: str
    """A tag that the faulty one drives."""


def faulty_plant(
    fault: str = "step",
    *,
    tags: int = 8,
    rows: int = 1500,
    set_points: bool = False,
    seed: int = 0,
) -> FaultyPlant:
    """A plant whose last third of rows has a fault in one tag.

    Args:
        fault: A "step" in the tag's input; a changed "gain" from its parent; a sensor "bias";
            a "small" step that is amplified downstream; more "noise"; a "frozen" sensor; "none".
        tags: How many there are.
        rows: How long the record is.
        set_points: The first tag moves between two levels, before the fault and during it.
        seed: Chooses the plant, the faulty tag and the noise.
    """
    check_choice("fault", fault, FAULTS)
    tags, rows = check_count("tags", tags, 3), check_count("rows", rows, 30)
    rng = np.random.default_rng(seed)
    cause = int(rng.integers(1, tags - 1))
    effect = int(rng.integers(cause + 1, tags))
    memory = rng.uniform(0.4, 0.9, tags)
    coefs = _wiring(rng, memory, cause, effect, 8.0 if fault == "small" else 1.0)
    start, total = _SETTLING_ROWS + 2 * rows // 3, _SETTLING_ROWS + rows
    inputs = rng.standard_normal((total, tags))
    if set_points:
        inputs[:, 0] += 12 * (1 - memory[0]) * (np.arange(total) * 8 // rows % 2)
    sign, broken = rng.choice([-1, 1]), coefs.copy()
    if fault in ("step", "small"):
        inputs[start:, cause] += sign * (3.0 if fault == "step" else 0.7)
    elif fault == "noise":
        inputs[start:, cause] *= 2.5
    elif fault == "gain":
        broken[:, cause, :cause] *= 3.0
    values = driven(np.array([coefs, broken]), inputs, 1 * (np.arange(total) >= start))
    if fault == "bias":
        values[start:, cause] += sign * 4 * values[:start, cause].std()
    elif fault == "frozen":
        values[start:, cause] = values[start, cause]

    names = [f"tag{number}" for number in rng.permutation(tags)]
    readings = values[_SETTLING_ROWS:] * 10 ** rng.uniform(-1, 2, tags) + rng.uniform(0, 500, tags)
    return FaultyPlant(
        data=pd.DataFrame(readings, columns=names)[[f"tag{number}" for number in range(tags)]],
        cause=None if fault == "none" else names[cause],
        event=(start - _SETTLING_ROWS, rows),
        effect=names[effect],
    )


@dataclass(frozen=True, eq=False)
class UpsetPlant:
    data: pd.DataFrame
    """A row a minute."""
    upsets: pd.DataFrame
    """One row an upset: start, stop (rows, stop excluded) and cause."""


def upset_plant(upsets: int = 6, *, tags: int = 8, rows: int = 6000, seed: int = 0) -> UpsetPlant:
    """A plant whose later half has upsets of two kinds in turn, each a step in one tag."""
    upsets, tags = check_count("upsets", upsets, 0), check_count("tags", tags, 3)
    rows = check_count("rows", rows, 100 * (upsets + 1))
    rng = np.random.default_rng(seed)
    coefs = _wiring(rng, rng.uniform(0.4, 0.9, tags), 0, 1, 1.0)
    inputs, causes = rng.standard_normal((_SETTLING_ROWS + rows, tags)), rng.permutation(tags)[:2]
    spacing, table = rows // (2 * max(upsets, 1)), []
    for number in range(upsets):
        start = rows // 2 + number * spacing + int(rng.integers(spacing // 4))
        stop, cause = start + min(spacing // 4, 120), causes[number % 2]
        inputs[_SETTLING_ROWS + start : _SETTLING_ROWS + stop, cause] += rng.uniform(3, 5)
        table.append((start, stop, f"tag{cause}"))
    values = driven(coefs[None], inputs)[_SETTLING_ROWS:]
    data = pd.DataFrame(
        values * 10 ** rng.uniform(-1, 2, tags) + rng.uniform(0, 500, tags),
        pd.date_range("2024-01-01", periods=rows, freq="min", name="time"),
        [f"tag{number}" for number in range(tags)],
    )
    return UpsetPlant(data, pd.DataFrame(table, columns=["start", "stop", "cause"]))


def _wiring(
    rng: np.random.Generator, memory: Floats, cause: int, effect: int, boost: float
) -> Floats:
    """(lag, target, source) coefficients, in which `cause` drives `effect` with `boost`."""
    coefs = np.zeros((_LONGEST_DELAY, len(memory), len(memory)))
    coefs[0] = np.diag(memory)
    for target in range(1, len(memory)):
        parents = set(rng.integers(target, size=2).tolist())
        for source in sorted(parents | {cause} if target == effect else parents):
            gain = rng.choice([-1, 1]) * rng.uniform(0.7, 1.3)
            gain *= boost if (source, target) == (cause, effect) else 1.0
            coefs[rng.integers(_LONGEST_DELAY), target, source] = (1 - memory[target]) * gain
    return coefs
