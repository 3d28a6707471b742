"""A fortnight of a reactor as a historian stores it, with the tag sheet of its unit.

Feed is preheated, and spends 90 minutes in a tubular reactor. The product collects in a drum, whose
level valve sticks and whose pressure controller is tuned too tightly. Operators move two set
points and take one loop into manual, the unit shuts down once, and a laboratory samples the product
every eight hours.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rootward.runtime.arrays import Floats
from rootward.simulate.loops import slipped

MINUTES_A_ROW, DEAD_ROWS, LAB_ROWS = 2, 45, 240
SHUTDOWN, MANUAL = slice(4300, 4540), slice(7000, 7300)
_ROWS, _SETTLING = 10_080, 300
_AMBIENT = 20.0

# For each loop: the time constant and the dead time in rows, and the controller's gain.
_LAG, _DEAD = np.array([2.0, 6.0, 8.0, 4.0]), np.array([0, 1, 2, 2])
_GAIN = np.array([0.6, 1.0, 0.9, 2.44])
_STICKS = np.array([False, False, True, False])

_SHEET = (
    ("TI100", "Feed temperature", "°C", "input", "feed", ""),
    ("FC101", "Feed flow", "t/h", "", "feed", ""),
    ("TC102", "Preheater outlet", "°C", "", "feed", ""),
    ("TI201", "Reactor outlet", "°C", "", "reactor", "feed"),
    ("TAH201", "Reactor outlet high", "", "alarm", "reactor", ""),
    ("LC301", "Drum level", "%", "", "drum", "reactor"),
    ("FI302", "Product flow", "t/h", "", "drum", ""),
    ("PC303", "Drum pressure", "kPa", "", "drum", ""),
    ("TI304", "Vent temperature", "°C", "", "drum", ""),
    ("QI305", "Product purity", "%", "lab", "drum", ""),
)


@dataclass(frozen=True, eq=False)
class Reactor:
    data: pd.DataFrame
    tags: pd.DataFrame


def reactor(seed: int = 0) -> Reactor:
    """Raising the preheater by 1 °C raises the outlet by 1.5 °C, and the purity by 0.3 points."""
    rng = np.random.default_rng(seed)
    length = _ROWS + _SETTLING

    def noise(size: float) -> Floats:
        return size * rng.standard_normal(length)

    supply = _lagged(noise(20), 100)
    wanted = np.zeros((length, 4))
    for loop, size in ((0, 3.0), (1, 2.0)):
        wanted[:, loop] = rng.normal(0, size, length)[np.cumsum(rng.random(length) < 1 / 250)]
    level, measured, output = _controlled(wanted, supply, rng)
    outlet = _lagged(1.5 * _later(level[:, 1], DEAD_ROWS) + _lagged(noise(8), 30), 4)
    purity = 0.2 * _later(outlet, 5) - 0.06 * _later(level[:, 0], 5) + noise(0.08)
    readings = {
        "TI100": 60 + supply + noise(0.02),
        "TI201": 210 + outlet + noise(0.03),
        "FI302": 96 + _lagged(_later(level[:, 0] - 1.2 * level[:, 2], 1) + noise(0.5), 2),
        "TI304": 85 + _lagged(0.8 * _later(level[:, 3], 1) + noise(0.3), 2),
        "QI305": np.where(np.arange(length) % LAB_ROWS == 0, 97 + purity, np.nan).round(2),
    }
    loops = {"FC101": 100, "TC102": 180, "LC301": 50, "PC303": 400}
    for at, (name, usual) in enumerate(loops.items()):
        readings[f"{name}.PV"] = usual + measured[:, at]
        readings[f"{name}.OP"] = 50 + output[:, at]
        if at < 2:
            readings[f"{name}.SP"] = usual + wanted[:, at]
    times = pd.date_range("2024-03-04", periods=_ROWS, freq=f"{MINUTES_A_ROW}min", name="time")
    data = pd.DataFrame({name: it[_SETTLING:] for name, it in readings.items()}, times)
    _shut_down(data, rng)
    data["TAH201"] = (data["TI201"].shift() > 214).astype(int)
    data["TC102.MODE"] = "AUTO"
    data.loc[times[MANUAL], "TC102.MODE"] = "MAN"
    sheet = pd.DataFrame(_SHEET, columns=["tag", "description", "unit", "role", "area", "upstream"])
    order = sorted(data, key=lambda name: list(sheet["tag"]).index(name.partition(".")[0]))
    return Reactor(data[order].round(3), sheet)


def _controlled(
    wanted: Floats, supply: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats, Floats]:
    """The four loops' true values, readings and outputs, as departures from their usual ones."""
    upsets, loads, sensor = rng.standard_normal((3, *wanted.shape))
    upsets *= [0.2, 0.08, 0.04, 0.05]
    level, measured, output, valve = np.zeros((4, *wanted.shape))
    load, reset, loop = np.zeros(4), np.zeros(4), np.arange(4)
    for t in range(_DEAD.max() + 1, len(level)):
        load = 0.95 * load + 0.02 * loads[t]
        drive = valve[t - 1 - _DEAD, loop] + load
        drive[1] += 0.5 * supply[t - 1] - 0.4 * level[t - 1, 0]
        level[t] = level[t - 1] + (drive - level[t - 1]) / _LAG + upsets[t]
        measured[t] = level[t] + 0.01 * sensor[t]
        output[t] = reset + _GAIN * (wanted[t] - measured[t]) + 0.02 * sensor[t - 1, ::-1]
        if MANUAL.start <= t - _SETTLING < MANUAL.stop:
            output[t, 1] = output[t - 1, 1] + 1.5 * ((t - _SETTLING - MANUAL.start) % 100 == 50)
        reset += (output[t] - reset) / _LAG
        valve[t] = np.where(_STICKS, slipped(valve[t - 1], output[t]), output[t])
    return level, measured, output


def _shut_down(data: pd.DataFrame, rng: np.random.Generator) -> None:
    """Flows stop and valves shut within minutes. The unit cools, and is heated up again."""
    rows = np.arange(len(data))
    off = ((rows >= SHUTDOWN.start) & (rows < SHUTDOWN.stop)).astype(float)
    for name in data:
        hot = name.startswith("T") and not name.endswith("OP")
        down = _lagged(off, 12 if hot else 2)
        if name == "QI305":
            data[name] = data[name].mask(down > 0.01)
        elif not name.endswith("SP") and name != "TI100":
            idle = _AMBIENT * hot + 0.02 * rng.standard_normal(len(data)) * ("OP" not in name)
            data[name] += down * (idle - data[name])


def _lagged(values: Floats, rows: float) -> Floats:
    return np.asarray(pd.Series(np.r_[0, values]).ewm(alpha=1 / rows, adjust=False).mean())[1:]


def _later(values: Floats, rows: int) -> Floats:
    return np.concatenate([np.zeros(rows), values[:-rows]])
