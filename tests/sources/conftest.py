import numpy as np
import pytest

from rootward.simulate.rhythms import on_sensors, rhythms


@pytest.fixture(scope="session")
def scalp():
    """For some links among four sources: a minute on 12 sensors, and the lead field."""

    def recorded(links=(), seed=0):
        lead = np.random.default_rng(seed).normal(size=(12, 4))
        return on_sensors(rhythms(4, 60, 100, links, seed=seed), lead, seed=seed), lead

    return recorded


@pytest.fixture(scope="session")
def pairs():
    return lambda table: set(map(tuple, table.query("significant")[["source", "target"]].values))
