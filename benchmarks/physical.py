"""Records with a known graph that no switching VAR describes: what real instruments and plants add.

Each scenario has one trouble, but for `loops` and `everything`. The graph is that of the process,
[target, source]; a link that acts within one row counts like any other. `make` is deterministic.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scenarios
from numpy.random import Generator
from scipy.linalg import expm
from scipy.signal import lfilter

from rootward.simulate.switching import driven


@dataclass(frozen=True)
class Case:
    y: np.ndarray | pd.DataFrame  # (time, variable)
    graph: np.ndarray  # (target, source), bool
    delays: np.ndarray | None = None  # (target, source), in rows
    effects: np.ndarray | None = None  # (target, source): where a source held one unit higher leads


def _graph(rng: Generator, n: int, parents: float = 1.5) -> np.ndarray:
    return (rng.random((n, n)) < parents / (n - 1)) & ~np.eye(n, dtype=bool)


def _acyclic(rng: Generator, n: int, parents: float = 1.5) -> np.ndarray:
    order = rng.permutation(n)
    return np.tril(rng.random((n, n)) < 2 * parents / (n - 1), -1)[np.ix_(order, order)]


def _signed(rng: Generator, low: float, high: float, shape: tuple[int, ...] | int) -> np.ndarray:
    return rng.uniform(low, high, shape) * rng.choice([-1, 1], shape)


def _transition(
    rng: Generator, graph: np.ndarray, memory: tuple[float, float], strength: tuple[float, float]
) -> np.ndarray:
    own, links = (
        np.diag(rng.uniform(*memory, len(graph))),
        graph * _signed(rng, *strength, graph.shape),
    )
    while np.abs(np.linalg.eigvals(own + links)).max() > 0.985:
        own, links = 0.98 * own, 0.98 * links
    return own + links


def _run(transition: np.ndarray, drive: np.ndarray) -> np.ndarray:
    return driven(transition[None, None], drive)


def slow(rng: Generator, shape: tuple[int, ...] | int, pole: float) -> np.ndarray:
    """Noise of unit variance with this memory."""
    return lfilter([(1 - pole**2) ** 0.5], [1, -pole], rng.normal(size=shape), axis=0)


def _linear(rng: Generator, n: int = 10, length: int = 5000) -> Case:
    graph = _graph(rng, n)
    return Case(
        _run(_transition(rng, graph, (0.6, 0.92), (0.12, 0.3)), rng.normal(size=(length, n))), graph
    )


def sensor_noise(rng: Generator) -> Case:
    """Each reading has white noise of up to 60% of its tag's spread."""
    case = _linear(rng)
    scale = case.y.std(axis=0) * rng.uniform(0, 0.6, case.y.shape[1])
    return replace(case, y=case.y + scale * rng.normal(size=case.y.shape))


def _rates(rng: Generator, graph: np.ndarray, constants: tuple[float, float]) -> np.ndarray:
    """dx/dt = rates @ x: first-order units with these time constants, in rows, and gains near 1."""
    n = len(graph)
    speed, gains = 1 / rng.uniform(*constants, (n, 1)), graph * _signed(rng, 0.6, 1.2, (n, n))
    while np.linalg.eigvals(speed * (gains - np.eye(n))).real.max() > -0.02:
        gains *= 0.95
    return speed * (gains - np.eye(n))


def sampled(rng: Generator, n: int = 10, length: int = 10_000, steps: int = 8) -> Case:
    """A continuous process, read once a row. An indirect link arrives within the row too."""
    graph = _graph(rng, n)
    fine = _run(expm(_rates(rng, graph, (1.2, 4)) / steps), rng.normal(size=(length * steps, n)))
    return Case(fine[::steps], graph)


def hidden(rng: Generator, n: int = 12, length: int = 5000) -> Case:
    """Two slow disturbances that nobody measures, each felt by half of the tags."""
    graph = _graph(rng, n)
    felt = _signed(rng, 0.5, 1.0, (2, n)) * np.array(
        [rng.permutation(n) < n // 2 for _ in range(2)]
    )
    drive = rng.normal(size=(length, n)) + slow(rng, (length, 2), 0.95) @ felt
    return Case(_run(_transition(rng, graph, (0.4, 0.85), (0.12, 0.3)), drive), graph)


def same_row(rng: Generator, n: int = 10, length: int = 5000) -> Case:
    """Half of the links act within the row. Noise that is not Gaussian settles which way."""
    now = _acyclic(rng, n, 0.8)
    later = _graph(rng, n, 0.8) & ~now
    spread = np.linalg.inv(np.eye(n) - now * _signed(rng, 0.3, 0.7, (n, n)))
    transition = spread @ _transition(rng, later, (0.3, 0.7), (0.12, 0.3))
    transition /= max(1, np.abs(np.linalg.eigvals(transition)).max() / 0.95)
    return Case(_run(transition, rng.laplace(size=(length, n)) @ spread.T), now | later)


_CURVES: list[Callable[[np.ndarray, np.ndarray], np.ndarray]] = [
    lambda x, _: x,
    lambda x, _: np.abs(x),
    lambda x, _: np.minimum(x**2, 6),
    lambda x, _: np.tanh(3 * x),
    lambda x, _: np.maximum(x - 1, 0),
    lambda x, _: np.cos(2 * x),
    lambda x, other: x * np.tanh(other),
]


def curved(rng: Generator, n: int = 10, length: int = 5000) -> Case:
    """Links that bend, saturate, start at a threshold or multiply two tags."""
    graph, y = _acyclic(rng, n), np.zeros((length, n))
    done = np.zeros(n, dtype=bool)
    while not done.all():
        target = np.flatnonzero(~done & ~graph[:, ~done].any(axis=1))[0]
        drive, parents = rng.normal(size=length), np.flatnonzero(graph[target])
        for source, other in zip(parents, np.roll(parents, 1), strict=True):
            effect = _CURVES[rng.integers(len(_CURVES))](y[:, source], y[:, other])
            drive[2:] += (
                _signed(rng, 0.3, 0.6, 1) * np.roll(effect / effect.std(), rng.integers(1, 3))[2:]
            )
        level = lfilter([1], [1, -rng.uniform(0.4, 0.85)], drive - drive.mean())
        y[:, target], done[target] = level / level.std(), True
    return Case(y, graph)


def dead_time(rng: Generator, n: int = 10, length: int = 8000) -> Case:
    """Transport delays of up to 300 rows, which the user does not know."""
    graph = _acyclic(rng, n)
    delays = graph * np.exp(rng.uniform(0, np.log(300), (n, n))).round().astype(int)
    gains, own = graph * _signed(rng, 0.12, 0.3, (n, n)), rng.uniform(0.5, 0.9, n)
    y, sources = rng.normal(size=(length + 600, n)), np.arange(n)
    for t in range(300, len(y)):
        y[t] += own * y[t - 1] + (gains * y[t - delays, sources]).sum(axis=1)
    settled = np.linalg.inv(np.diag(1 - own) - gains)
    return Case(y[600:], graph, delays, settled / np.diag(settled))


def _seasons(rng: Generator, y: np.ndarray) -> pd.DataFrame:
    length, n = y.shape
    hours = np.arange(length)[:, None] / 6
    day = np.maximum(np.sin(2 * np.pi * (hours - rng.uniform(0, 6, n)) / 24), -0.3)
    knots = np.sort(rng.integers(length, size=6))
    load = np.interp(np.arange(length), knots, rng.normal(size=6))[:, None]
    y = y + np.nanstd(y, axis=0) * (day * _signed(rng, 1, 3, n) + load * _signed(rng, 0.5, 2, n))
    kept = np.ones(length, dtype=bool)
    for start in rng.integers(length, size=3):
        kept[start : start + rng.integers(70, 250)] = False
    return pd.DataFrame(y, pd.date_range("2025-01-06", periods=length, freq="10min"))[kept]


def seasons(rng: Generator) -> Case:
    """A daily cycle and slow ramps in every tag, and three outages that left no rows."""
    case = _linear(rng)
    return replace(case, y=_seasons(rng, case.y))


def skewed(rng: Generator, n: int = 10, length: int = 5000) -> Case:
    """Shocks that are rare, large and upward, as in rainfall, queues and alarms."""
    graph = _graph(rng, n)
    shocks = rng.lognormal(0, rng.uniform(0.6, 1.3, n), (length, n))
    return Case(
        _run(_transition(rng, graph, (0.5, 0.9), (0.1, 0.25)), shocks / shocks.std(axis=0)), graph
    )


def on_off(rng: Generator, n: int = 7, switches: int = 3, length: int = 5000) -> Case:
    """Three pumps start and stop on a reading, with hysteresis, and each drives two tags."""
    graph = np.zeros((n + switches, n + switches), dtype=bool)
    graph[:n, :n] = _graph(rng, n, 1.0)
    transition, gains = (
        _transition(rng, graph[:n, :n], (0.7, 0.92), (0.1, 0.25)),
        np.zeros((n, switches)),
    )
    watched, each = rng.choice(n, switches, replace=False), np.arange(switches)
    gains[(watched + rng.integers(1, n, switches)) % n, each] = _signed(rng, 0.6, 1.0, switches)
    gains[watched, each] = -rng.uniform(0.8, 1.2, switches)
    graph[:n, n:], graph[n + each, watched] = gains != 0, True
    y, on = rng.normal(size=(length, n)), np.zeros((length, switches))
    for t in range(1, length):
        y[t] += transition @ y[t - 1] + gains @ (on[t - 1] - 0.5)
        on[t] = np.where(np.abs(y[t - 1, watched]) > 1.5, y[t - 1, watched] > 0, on[t - 1])
    return Case(np.hstack([y, on]), graph)


def damped(rng: Generator) -> Case:
    """Each transmitter has its own damping, and the converter adds a little noise after it."""
    case = _linear(rng)
    poles = rng.uniform(0, 0.85, case.y.shape[1])
    y = np.column_stack(
        [lfilter([1 - p], [1, -p], x) for p, x in zip(poles, case.y.T, strict=True)]
    )
    return replace(case, y=y + 0.05 * y.std(axis=0) * rng.normal(size=y.shape))


def brief_modes(rng: Generator) -> Case:
    """Modes that last some fifteen rows, as in a machine's cycle."""
    case = scenarios.plant(rng, n=8, length=6000, dwell=15, shift=3.0)
    return Case(case.y, case.graph)


def loops(rng: Generator, count: int = 4, length: int = 6000) -> Case:
    """PI loops as (PV, OP, SP): the units upset one another, and set points move now and then.

    The valve follows the noisy reading in the same row. It acts on the process after a dead time.
    """
    coupled, own = _acyclic(rng, count, 1.0), rng.uniform(0.85, 0.95, count)
    transition = np.diag(own) + coupled * (1 - own)[:, None] * _signed(
        rng, 0.6, 1.2, (count, count)
    )
    dead, each = rng.integers(1, 5, count), np.arange(count)
    proportional = 1 / ((1 - own) * (dead + rng.uniform(4, 8, count)))
    moves = (rng.random((length, count)) < 1 / 300) * rng.normal(0, 1.5, (length, count))
    sp, upset = moves.cumsum(axis=0), 0.1 * rng.normal(size=(length, count))
    pv, op = 0.08 * rng.normal(size=(length, count)), 0.05 * rng.normal(size=(length, count))
    state, integral = np.zeros(count), np.zeros(count)
    for t in range(5, length):
        state = transition @ state + (1 - own) * op[t - dead, each] + upset[t]
        pv[t] += state
        integral += (1 - own) * (sp[t] - pv[t])
        op[t] += proportional * (sp[t] - pv[t] + integral)
    graph, eye = np.zeros((3 * count, 3 * count), dtype=bool), np.eye(count, dtype=bool)
    graph[:count, : 2 * count] = np.hstack([coupled, eye])
    graph[count : 2 * count] = np.hstack([eye, 0 * eye, eye])
    names = [f"FC{101 + loop}.{part}" for part in ("PV", "OP", "SP") for loop in each]
    return Case(pd.DataFrame(np.hstack([pv, op, sp]), columns=names), graph)


def everything(rng: Generator, n: int = 12, length: int = 10_000, steps: int = 4) -> Case:
    """A continuous plant with two modes and a hidden cause, read by noisy, failing sensors."""
    graph = _graph(rng, n)
    felt = _signed(rng, 0.15, 0.3, n) * (rng.permutation(n) < n // 2)
    drive = rng.normal(size=(length * steps, n)) + slow(rng, (length * steps, 1), 0.99) * felt
    second = (np.arange(len(drive)) // (steps * rng.integers(900, 1500)) % 2)[:, None]
    drive = drive * np.where(second, rng.uniform(0.7, 1.4, n), 1) + second * rng.normal(0, 0.3, n)
    y = _run(expm(_rates(rng, graph, (2, 8)) / steps), drive)[::steps]
    y += y.std(axis=0) * rng.uniform(0, 0.3, n) * rng.normal(size=y.shape)
    dirty = scenarios.dirty(rng, scenarios.Case(y, graph[None], second[::steps, 0], 1))
    return Case(_seasons(rng, dirty.y), graph)


SCENARIOS: dict[str, Callable[[Generator], Case]] = {
    each.__name__.replace("_", "-"): each
    for each in (
        sensor_noise, sampled, hidden, same_row, curved, dead_time, seasons, skewed, on_off, damped,
        brief_modes, loops, everything,
    )
}  # fmt: skip


def make(name: str, seed: int) -> Case:
    """The scenario, in mixed units, so that no method can read the order off the variances."""
    rng = np.random.default_rng([seed, *name.encode()])
    case = SCENARIOS[name](rng)
    n = len(case.graph)
    scale, offset = 10 ** rng.uniform(-2, 3, n), rng.normal(0, 50, n)
    if name in ("loops", "on-off"):
        return case
    effects = None if case.effects is None else case.effects * scale[:, None] / scale
    return replace(case, y=(case.y + offset) * scale, effects=effects)
