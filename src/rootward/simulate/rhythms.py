"""Brain rhythms with a known graph, and the ways in which a recording distorts them."""

from collections.abc import Iterable

import numpy as np
from scipy import signal

from rootward.runtime.arrays import Floats

_SETTLING_SECONDS = 2


def rhythms(
    n: int,
    seconds: float,
    rate: float,
    links: Iterable[tuple[int, int]] = (),
    *,
    gain: float = 0.5,
    delay: float = 0.02,
    seed: int = 0,
) -> Floats:
    """(time, source): a peak between 6 and 22 Hz on slow activity, with unit variance.

    Each of the (source, target) `links`, in turn, adds the source to the target `delay` s later.
    """
    rng, lead = np.random.default_rng(seed), int(_SETTLING_SECONDS * rate)
    shocks = rng.normal(size=(2, n, lead + round(seconds * rate)))
    radius, lag = np.exp(-4 * np.pi / rate), max(round(delay * rate), 1)
    peaks = np.array(
        [
            signal.lfilter([1], [1, -2 * radius * np.cos(2 * np.pi * hz / rate), radius**2], each)
            for hz, each in zip(rng.uniform(6, 22, n), shocks[0], strict=True)
        ]
    )
    slow = signal.lfilter([1], [1, -np.exp(-10 * np.pi / rate)], shocks[1])
    sources = peaks / peaks.std(axis=1, keepdims=True) + 0.7 * slow / slow.std()
    for source, target in links:
        sources[target, lag:] += gain * sources[source, :-lag]
    return np.asarray(sources[:, lead:].T / sources.std(axis=1))


def on_sensors(sources: Floats, lead_field: Floats, noise: float = 0.3, seed: int = 0) -> Floats:
    """(time, sensor): the sources through a (sensor, source) lead field, with sensor noise."""
    heard = sources @ lead_field.T
    shocks = np.random.default_rng([seed, 1]).normal(size=heard.shape)
    return np.asarray(heard + noise * heard.std() * shocks)
