"""Whole results on a few records, against those recorded from an earlier commit.

A change of structure must leave them alone. After a change that is meant to move them, run this
file to record them again, and read the difference.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import rootward as rw
from rootward.simulate.arma import arma
from rootward.simulate.switching import plant

RECORDED = Path(__file__).with_name("outputs.json")


def trials():
    return arma(4, density=0.3, seed=3).trials(12, 300)


def dirty():
    return plant(5, 2000, seed=1).with_spikes(0.02).with_gaps(0.05).data


def steady():
    return plant(4, 1500, modes=1, seed=2).data


RUNS = {
    "discover, modes": lambda: rw.discover(plant(5, 2000).data),
    "discover, spikes and gaps": lambda: rw.discover(dirty()),
    "discover, trials": lambda: rw.discover(trials()),
    "mixture_granger": lambda: rw.mixture_granger(steady(), lags=2),
    "granger": lambda: rw.granger(steady()),
    "granger, pairwise": lambda: rw.granger(trials(), conditional=False),
    "state_space_granger": lambda: rw.state_space_granger(trials()),
    "compare": lambda: rw.compare(trials(), [0, 1] * 6, permutations=49),
    "transfer_entropy": lambda: rw.transfer_entropy(steady(), estimator="gaussian"),
}


def outputs(name):
    result = RUNS[name]()
    strength = result.matrix().fillna(0).to_numpy()
    links = result.significant_links()
    return {
        "lags": result.lags,
        "links": " ".join(sorted(links["source"] + ">" + links["target"])),
        "strength": " ".join(f"{value:.6f}" for value in strength.flat),
    }


@pytest.mark.parametrize("name", RUNS)
def test_the_result_is_the_recorded_one(name):
    got, recorded = outputs(name), json.loads(RECORDED.read_text())[name]
    strengths = (np.array(each.pop("strength").split(), float) for each in (got, recorded))
    # Another processor rounds differently, and an iteration may then stop a sweep sooner.
    np.testing.assert_allclose(*strengths, rtol=2e-3, atol=2e-5)
    assert got == recorded


if __name__ == "__main__":
    RECORDED.write_text(json.dumps({name: outputs(name) for name in RUNS}, indent=1) + "\n")
