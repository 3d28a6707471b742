import numpy as np
import pytest

import rootward as rw
from rootward.simulate import switching
from rootward.simulate.faults import upset_plant


@pytest.fixture(scope="module")
def plant():
    return upset_plant(6, tags=5, rows=4000, seed=1)


def test_every_upset_is_found_and_like_ones_are_grouped(plant):
    found = rw.events(plant.data)
    events, truth = found.events, plant.upsets
    assert list(events["cause"]) == list(truth["cause"])
    np.testing.assert_allclose(events[["start", "stop"]], truth[["start", "stop"]], atol=8)
    assert list(events["family"]) == [0, 1] * 3
    assert list(found.families["cause"]) == list(truth["cause"][:2])
    assert "which rose, in all 3" in found.families["in_common"][0]


def test_a_target_keeps_the_upsets_that_move_it(plant):
    alone = np.random.default_rng(0).standard_normal(4000)
    alone[500:560] += 6
    events = rw.events(plant.data.assign(alone=alone), target="alone").events
    assert list(events["cause"]) == ["alone"]


def test_a_healthy_record_has_none():
    assert rw.events(upset_plant(0, tags=5, rows=3000).data).verdict[0].startswith("Nothing")


@pytest.mark.parametrize("seed", [1, 3])
def test_operating_modes_are_not_events(seed):
    data = switching.plant(5, 5000, seed=seed).data.copy()
    data.iloc[2600:2680, 2] += 8 * data.iloc[:, 2].std()
    (event,) = rw.events(data).events.itertuples()
    assert (event.cause, event.start) == (data.columns[2], pytest.approx(2600, abs=5))
