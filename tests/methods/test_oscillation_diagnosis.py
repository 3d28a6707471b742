import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import rootward as rw
from rootward.simulate.loops import control_loops


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("fault", "words"), [("sticking", "sticks"), ("tuning", "tuned")])
def test_the_faulty_loop_is_found_and_its_fault_named(fault, words, seed):
    plant = control_loops(fault, loops=4 + seed, rows=3000, seed=seed)
    found = rw.diagnose(plant.data, oscillation=True)
    assert found.causes
    assert set(found.causes) <= set(plant.source)
    assert words in found.verdict[1] or found.period < 6

    output = plant.data[plant.source[1]]
    swing = np.sign(output - output.mean())[abs(output - output.mean()) > output.std() / 4]
    assert found.period == pytest.approx(2 * len(output) / (swing.diff() != 0).sum(), rel=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_healthy_loops_and_random_walks_do_not_oscillate(seed):
    walks = np.random.default_rng(seed).standard_normal((3000, 8)).cumsum(axis=0)
    for data in (control_loops("none", rows=3000, seed=seed).data, walks):
        found = rw.diagnose(data, oscillation=True)
        assert found.period is None
        assert not found.causes


def test_measurements_alone_with_gaps_and_spikes_are_enough():
    plant, rng = control_loops("sticking", seed=1), np.random.default_rng(0)
    data = plant.data.filter(like="pv")
    lot = rng.random(data.shape)
    found = rw.diagnose((data + 10 * (lot < 0.01)).mask(lot > 0.9), oscillation=True)
    assert found.causes == [plant.source[0]]
    assert "bridged" in found.notes[-1]


def test_only_the_tags_that_share_the_cycle_have_power():
    rows, noise = np.arange(2000), np.random.default_rng(0).standard_normal((3, 2000))
    source = np.sqrt(2) * np.sin(2 * np.pi * rows / 40) + noise[0]
    data = pd.DataFrame({"a": source, "b": np.roll(source, 3) + noise[1], "c": noise[2]})
    found = rw.diagnose(data, oscillation=True, target="b", rate=0.5)
    assert found.period == pytest.approx(40, rel=0.01)
    assert found.ranking["variable"].tolist() == ["a", "b", "c"]
    np.testing.assert_allclose(found.ranking["power"], [1 / 2, 1 / 3, 0], atol=0.04)
    assert found.spectra["a"].idxmax() == pytest.approx(0.5 / 40, rel=0.03)
    assert found.paths[["path", "delay"]].to_numpy().tolist() == [["a → b", 3]]


@pytest.mark.parametrize("rows", [20, 70, 200])
def test_a_short_record_gets_an_answer(rows):
    data = control_loops("tuning", seed=2).data
    found = rw.diagnose(data.filter(like="pv"), event=(100, 100 + rows), oscillation=True)
    assert found.event == (100, 100 + rows)
    assert np.isfinite(found.ranking["score"]).all()


@pytest.mark.parametrize("sign", [1, -1])
def test_the_delay_is_the_one_that_the_trends_show(sign):
    rows, noise = np.arange(3000), np.random.default_rng(0).standard_normal((2, 3000))
    valve = np.sign(np.sin(2 * np.pi * rows / 32)) + 0.3 * noise[0]
    tank = lfilter([0, 0, 0, 0.2 * sign], [1, -0.8], valve) + 0.05 * noise[1]
    found = rw.diagnose(pd.DataFrame({"valve": valve, "tank": tank}), oscillation=True)
    # Three rows of dead time, and three more from the lag at this period.
    assert found.paths[["path", "delay", "sign"]].to_numpy().tolist() == [["valve → tank", 6, sign]]


@pytest.mark.parametrize("seed", [0, 4, 12, 21])
def test_every_oscillation_has_its_source_and_kind(seed, tmp_path):
    plant = control_loops(["sticking", "sticking", "tuning"], loops=20, seed=seed)
    found = rw.diagnose(plant.data, oscillation=True)
    cycles, loops = found.cycles, [name.removesuffix(".pv") for name in plant.source[::2]]
    assert sorted(zip(cycles["source"], cycles["looks_like"], strict=True)) == sorted(
        zip(loops, ["valve", "valve", "tuning"], strict=True)
    )
    assert set(found.causes) == set(plant.source)
    assert found.period == cycles["period"][0]
    assert cycles["strength"].is_monotonic_decreasing
    for number, cycle in cycles.iterrows():
        paths = found.paths[found.paths["cycle"] == number]
        assert set(paths["target"]) == set(cycle["followers"])
    cited = [it.numbers for it in found.findings if it.kind == "favoured"]
    assert cited
    assert all(own > theirs for each in cited for own, theirs in each.values())
    found.save(tmp_path / "cycles.rootward")
    pd.testing.assert_frame_equal(rw.load(tmp_path / "cycles.rootward").cycles, cycles)


def test_two_cycles_of_like_period_are_told_apart_and_harmonics_are_no_cycles():
    rows, noise = np.arange(4000), np.random.default_rng(0).standard_normal((4, 4000))
    square = np.sign(np.sin(2 * np.pi * rows / 40 + 0.1)) + 0.3 * noise[0]
    sine = np.sin(2 * np.pi * rows / 43) + 0.3 * noise[1]
    data = pd.DataFrame({"a": square, "b": sine, "c": np.roll(square, 3), "d": np.roll(sine, 2)})
    data[["c", "d"]] += 0.3 * noise[2:].T
    cycles = rw.diagnose(data, oscillation=True).cycles.sort_values("period")
    assert cycles["period"].tolist() == pytest.approx([40, 43], rel=0.01)
    assert cycles["tags"].tolist() == [("a", "c"), ("b", "d")]
    assert cycles["looks_like"].tolist() == ["valve", "tuning"]
