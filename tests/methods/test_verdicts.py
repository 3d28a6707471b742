"""What is a fault and what is not, how sure a verdict is, and the options of `diagnose`."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import rootward as rw
from rootward.simulate.faults import faulty_plant, upset_plant

EVENT = (700, 900)


def later(values, rows=1):
    return np.r_[np.zeros(rows), values[:-rows]]


def chain(push=0.0, rows=slice(700, None), seed=0, length=900):
    """a drives b, which drives c."""
    noise = np.random.default_rng(seed).standard_normal((3, length))
    noise[0, rows] += push
    a = lfilter([1], [1, -0.5], noise[0])
    b = lfilter([1], [1, -0.5], noise[1] + 0.6 * later(a))
    return pd.DataFrame({"a": a, "b": b, "c": lfilter([1], [1, -0.5], noise[2] + 0.6 * later(b))})


def seen(found):
    return {it.kind.removeprefix("seen: "): it.variables for it in found.findings}


def machine(rows=400):
    """A valve is told to open every 100 rows, and three limit switches answer."""
    command = (np.arange(rows) % 100 >= 50).astype(float)
    flags = {"command": command, "open": later(command, 2), "shut": 1 - later(command)}
    flags["locked"] = later(command, 3)
    return chain(length=rows).assign(**flags, alarm=0.0, oil_ok=1.0)


def test_a_clear_fault_has_high_confidence_which_leads_the_verdict_and_the_json(tmp_path):
    found = rw.diagnose(chain(4), event=EVENT)
    assert (found.confidence, found.causes) == ("high", ["a"])
    assert found.verdict[0] == "High confidence: the likeliest cause is a, which rose."
    found.export(tmp_path / "it.json")
    told = json.loads((tmp_path / "it.json").read_text())
    assert list(told.items())[:2] == [("confidence", "high"), ("causes", ["a"])]
    assert told["findings"][0]["variables"] == ["a"]


def test_low_confidence_says_why_and_what_would_settle_it():
    twins = chain(4).join(chain(4, seed=1)["a"].rename("other"))
    for data, why in ((chain(0.7), "not far above"), (twins, "also points to")):
        found = rw.diagnose(data, event=EVENT)
        assert found.confidence == "low"
        assert why in found.verdict[2]
        assert "would settle it" in found.verdict[2]
    assert set(found.causes) == {"a", "other"}
    assert "other causes" in seen(found)


@pytest.mark.parametrize("width", [1, 3])
def test_a_brief_push_is_a_fault_and_a_spike_of_that_size_is_not(width):
    assert rw.diagnose(chain(12, slice(750, 750 + width)), event=(730, 790)).causes == ["a"]
    spiked = chain()
    spiked.loc[750, "a"] += 12
    found = rw.diagnose(spiked, event=(730, 790))
    assert (found.confidence, found.outliers.loc[750, "a"]) == (None, True)


def test_an_event_may_last_three_rows():
    assert rw.diagnose(chain(9), event=(700, 703)).causes == ["a"]


def test_what_is_no_fault_is_named():
    rng, rows = np.random.default_rng(1), np.arange(900)
    point = np.select([rows < 200, rows < 450, rows < 760], [0, 2.0, 1.0], 9.0)
    pump = (rows // 30 % 3 > 0) & (rows < 680)
    data = chain().assign(
        point=point,
        loop=lfilter([0.4], [1, -0.6], later(point)) + 0.1 * rng.standard_normal(900),
        strokes=np.cumsum(rng.random(900) < 0.05),
        flow=pump * (30 + rng.standard_normal(900)),
        ambient=np.cumsum(rng.standard_normal(900) + 0.4 * (rows > 700)),
    )
    found = rw.diagnose(data, event=EVENT)
    assert not found.causes
    told = seen(found)
    assert [told[kind] for kind in ("move", "counter", "off")] == [
        ("point",),
        ("strokes",),
        ("flow",),
    ]
    assert "ambient" in told["drift"]


@pytest.mark.parametrize("with_fault", [False, True])
def test_a_shutdown_is_not_the_event(with_fault):
    data = chain(4 * with_fault, slice(600, 700), length=1200) + 50
    running = np.exp(-np.maximum(np.arange(1200) - 1000, 0) / 8)
    found = rw.diagnose(data.mul(running, axis=0))
    assert found.causes == ["a"] * with_fault
    assert "shutdown" in seen(found)


@pytest.mark.parametrize("fault", ["none", "step"])
@pytest.mark.parametrize("restarts", [False, True])
def test_tags_may_fall_away_one_after_another_and_go_on_flickering(fault, restarts):
    plant, rng = faulty_plant(fault, rows=2100), np.random.default_rng(0)
    rows, pace = np.arange(2100)[:, None], rng.uniform(3, 30, 8)
    lost = 1 - np.exp(-(rows - rng.integers(1600, 1640, 8)).clip(0) / pace)
    lost *= np.exp(-(rows - 1850).clip(0) * restarts / pace) * rng.uniform(0.6, 1, 8)
    noise = (plant.data - plant.data[:1400].mean()) / plant.data[:1400].std()
    found = rw.diagnose(noise + rng.uniform(15, 100, 8) * (1 - lost), event=plant.event)
    assert found.causes == [plant.cause] * (fault == "step")
    assert "shutdown" in seen(found)


def test_a_tag_that_ran_away_before_a_trip_is_blamed():
    data = chain(length=1200).assign(hot=np.random.default_rng(9).standard_normal(1200)) + 50
    data.loc[1000:, ["a", "b", "c"]] -= 45
    data["hot"] += (np.arange(1200) - 970).clip(0, 30)
    assert rw.diagnose(data, event=(900, 1200)).causes == ["hot"]


def test_a_tag_that_rose_less_than_it_should_is_not_said_to_have_fallen():
    duty, noise = np.random.default_rng(0).standard_normal((2, 1500))
    duty += 8 * (np.arange(1500) // 100 % 2)
    temp = later(duty, 1) + 0.2 * noise - 3 * (np.arange(1500) >= 1302)
    found = rw.diagnose(pd.DataFrame({"duty": duty, "temp": temp})[:1400], event=(1290, 1400))
    assert found.causes == ["temp"]
    assert "fell" not in " ".join([*found.verdict, *found.ranking["reason"]])


@pytest.mark.parametrize("step", [2.0, 5.0])
def test_coarser_rounding_is_no_fault(step):
    data = chain()
    data.loc[700:, "a"] = (data["a"] / step).round() * step
    found = rw.diagnose(data, event=EVENT)
    assert (found.causes, seen(found)["rounding"]) == ([], ("a",))


def test_a_flag_that_failed_to_switch_ranks_above_its_alarm():
    data = machine()
    data.loc[340:, "open"], data.loc[360:, "alarm"] = 0.0, 1.0
    found = rw.diagnose(data, event=(300, 400))
    assert found.causes == ["open"]
    assert "failed to switch" in found.verdict[0]
    assert found.ranking["variable"][1] == "alarm"


def test_an_alarm_ranks_below_what_raised_it_on_the_same_row():
    data = machine()
    data.loc[350:, ["alarm", "oil_ok"]] = 1.0, 0.0
    assert rw.diagnose(data, event=(300, 400)).causes == ["oil_ok"]
    assert not rw.diagnose(machine(), event=(300, 400)).causes


def test_a_valve_that_does_not_answer_its_controller_is_blamed():
    rng = np.random.default_rng(5)
    output = lfilter([1], [1, -0.95], rng.standard_normal(900))
    position = np.where(np.arange(900) < 700, later(output), output[699])
    data = chain().assign(output=output, flow=position + 0.3 * rng.standard_normal(900))
    assert rw.diagnose(data, event=EVENT).causes == ["flow"]


def test_a_tag_with_no_fresh_reading_in_the_event_does_not_crash():
    data = chain(4).assign(lab=np.random.default_rng(1).standard_normal(900)[np.arange(900) // 20])
    assert rw.diagnose(data, event=(701, 715)).causes == ["a"]


def test_two_compressed_files_are_a_baseline_and_no_span(tmp_path):
    files = [str(tmp_path / f"{name}.csv.bz2") for name in "xy"]
    for seed, file in enumerate(files, 1):
        chain(seed=seed, length=300).to_csv(file, index=False)
    assert rw.diagnose(chain(4), event=EVENT, baseline=files).causes == ["a"]


def test_a_monitor_is_a_baseline_and_the_event_never_changes_it():
    monitor = rw.learn(chain()[:700])
    found, direct = (rw.diagnose(chain(4), event=EVENT, baseline=it) for it in (monitor, None))
    pd.testing.assert_frame_equal(found.ranking, direct.ranking)
    pd.testing.assert_frame_equal(found.normal, rw.diagnose(chain(-9), event=EVENT).normal)


def test_excluded_rows_are_neither_baseline_nor_event():
    data = chain(3)
    data.loc[300:450, "a"] += 30 * np.random.default_rng(1).standard_normal(151)
    data.loc[800:850, "c"] += 99
    found = rw.diagnose(data, event=EVENT, exclude_rows=[(300, 451), (800, 851)])
    assert found.causes == ["a"]
    assert found.normal.loc["a", "high"] < 5


@pytest.mark.parametrize("option", [{"forbid": [("a", "b")]}, {"exogenous": "b"}])
def test_a_link_that_is_ruled_out_explains_nothing(option):
    found = rw.diagnose(chain(4), event=EVENT, **option)
    assert ("a", "b") not in set(zip(found.links["source"], found.links["target"], strict=True))
    assert pd.notna(found.ranking.set_index("variable")["onset"]["b"])


def test_paths_are_data_from_the_links_of_discover():
    data = chain(4)
    found = rw.diagnose(data, event=EVENT, target="c")
    assert found.paths["steps"][0] == ("a", "b", "c")
    links = rw.discover(data[:700]).significant_links()
    assert list(found.links["strength"]) == pytest.approx(list(links["strength"]))


def test_no_path_runs_through_a_delayed_copy():
    data = chain(4)
    data = data.assign(late=later(data["a"], 2), d=later(data["a"], 3) + chain(seed=2)["a"])
    found = rw.diagnose(data, event=EVENT, target="d")
    assert found.paths["steps"][0] == ("a", "d")
    assert "late" not in set(found.links["source"])


def test_a_target_does_not_explain_itself():
    found = rw.diagnose(chain(4), event=EVENT, target="a")
    assert found.causes == ["a"]
    assert np.isnan(found.ranking["explains"][0])
    assert found.contributions is None
    assert "explains" not in seen(found)


@pytest.mark.parametrize("others", [1, 70])
@pytest.mark.parametrize("lasts", [40, 300])
def test_a_cause_may_precede_the_event_by_a_dead_time(lasts, others):
    feed, noise, *rest = np.random.default_rng(0).standard_normal((2 + others, 2300))
    feed[2000 : 2000 + lasts] += 4
    data = pd.DataFrame({"feed": feed, "product": noise + 3 * later(feed, 120)})
    data = data.join(pd.DataFrame(np.transpose(rest)).add_prefix("other"))
    found = rw.diagnose(data, event=(2115, 2170), target="product")
    assert found.causes == ["feed"]
    assert abs(found.event[0] - 2000) <= 3
    assert found.ranking["explains"][0] > 0.6


def test_where_several_things_happened_it_says_so():
    plant = upset_plant(3, tags=4, rows=2400)
    found = rw.diagnose(plant.data)
    (main,) = plant.upsets[abs(plant.upsets["start"] - found.event[0]) < 5].itertuples()
    assert found.causes == [main.cause]
    assert "other upsets" in seen(found)


@pytest.mark.parametrize(("rows", "start"), [(45, 38), (300, 10), (300, 285)])
def test_a_baseline_of_its_own_choice_is_never_refused(rows, start):
    found = rw.diagnose(chain(25, slice(start, start + 40), length=rows))
    assert found.ranking["variable"][0] == "a"
    assert found.causes or rows < 50


def test_a_wide_record_is_diagnosed():
    plant = faulty_plant("step", tags=100, rows=750, seed=1)
    found = rw.diagnose(plant.data, event=plant.event, target=plant.effect)
    assert found.causes[0] == plant.cause
