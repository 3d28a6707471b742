import numpy as np
import pandas as pd
import pytest

import rootward as rw
from rootward.simulate.column import CAUSE, SURGE, TARGET, deethaniser
from rootward.simulate.faults import faulty_plant


def dirtied(frame, seed):
    """One reading in a hundred is a spike, and one in ten is missing."""
    rng = np.random.default_rng(seed)
    lot = rng.random(frame.shape)
    spikes = rng.choice([-1, 1], frame.shape) * rng.uniform(4, 10, frame.shape)
    return (frame + (lot < 0.01) * spikes * frame.std().to_numpy()).mask(lot > 0.9)


def row_of(found, name):
    return found.ranking.set_index("variable").loc[name]


@pytest.fixture(scope="module")
def plant():
    return faulty_plant("step", seed=3)


@pytest.fixture(scope="module")
def found(plant):
    return rw.diagnose(plant.data, event=plant.event, target=plant.effect)


@pytest.mark.parametrize("fault", ["step", "gain", "bias", "small", "noise", "frozen"])
@pytest.mark.parametrize(("seed", "tags", "rows"), [(0, 4, 2400), (2, 14, 1500)])
def test_a_seeded_fault_is_blamed_on_its_tag(fault, seed, tags, rows):
    plant = faulty_plant(fault, tags=tags, rows=rows, seed=seed)
    found = rw.diagnose(plant.data, event=plant.event)
    assert found.causes[0] == found.ranking["variable"][0] == plant.cause
    assert plant.cause in found.verdict[0]


def test_a_biased_sensor_outranks_the_tag_that_does_not_follow_it():
    plant = faulty_plant("bias", seed=1000, tags=6, rows=1200)
    assert rw.diagnose(plant.data, event=plant.event).causes[0] == plant.cause


@pytest.mark.parametrize(("seed", "tags", "rows"), [(1001, 14, 2302), (1004, 11, 1200)])
def test_a_bias_is_found_among_set_points_spikes_and_gaps(seed, tags, rows):
    plant = faulty_plant("bias", set_points=True, seed=seed, tags=tags, rows=rows)
    assert rw.diagnose(dirtied(plant.data, seed), event=plant.event).causes[0] == plant.cause


@pytest.mark.parametrize(("factor", "words"), [(2.0, "overreacted"), (0.0, "underreacted")])
def test_a_changed_gain_is_found_though_it_adds_little_noise(factor, words):
    valve, noise = np.random.default_rng(0).standard_normal((2, 2000))
    gain = 0.6 * np.where(np.arange(2000) < 1400, 1, factor)
    data = pd.DataFrame({"valve": valve, "flow": gain * np.roll(valve, 1) + noise})
    found = rw.diagnose(data, event=(1400, 2000))
    assert found.causes == ["flow"]
    assert words in found.verdict[0]


@pytest.mark.parametrize("seed", [1007, 1008, 1009])
def test_a_sensor_that_drifts_outranks_the_tag_that_does_not_follow_it(seed):
    data, sensor = faulty_plant("none", seed=seed).data, faulty_plant(seed=seed).cause
    data[sensor] += 6 * data[sensor].std() * (np.arange(1500) - 1000).clip(0) / 500
    assert rw.diagnose(data, event=(1000, 1500)).causes[0] == sensor


def test_a_small_cause_outranks_its_large_effect():
    plant = faulty_plant("small", seed=1)
    found = rw.diagnose(plant.data, event=plant.event, target=plant.effect)
    assert found.causes == [plant.cause]
    assert pd.isna(row_of(found, plant.effect)["onset"])


@pytest.mark.parametrize(("fault", "words"), [("bias", "jumped"), ("frozen", "stopped changing")])
def test_a_sensor_fault_is_called_one(fault, words):
    plant = faulty_plant(fault, seed=1)
    assert words in rw.diagnose(plant.data, event=plant.event).verdict[0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fault", ["step", "none"])
def test_set_points_spikes_and_gaps_are_not_faults(fault, seed):
    plant = faulty_plant(fault, set_points=True, seed=seed)
    found = rw.diagnose(dirtied(plant.data, seed), event=plant.event)
    assert found.causes[:1] == ([plant.cause] if plant.cause else [])
    assert found.outliers.to_numpy().sum() > 60


@pytest.mark.parametrize("seed", range(4))
def test_nothing_changed_means_no_blame(seed):
    plant = faulty_plant("none", seed=seed)
    found = rw.diagnose(plant.data, event=plant.event if seed % 2 else None)
    assert found.verdict[0].startswith("Nothing stands out")
    assert not found.causes
    assert found.paths.empty
    assert (found.ranking["score"] == 0).all()


def test_random_walks_in_any_units_are_not_blamed():
    walks = np.random.default_rng(0).standard_normal((1500, 5)).cumsum(axis=0)
    assert not rw.diagnose(1e9 + walks * np.logspace(-2, 7, 5), event=(1000, 1500)).causes


def test_onset_path_and_share_of_the_excursion(plant, found):
    cause = row_of(found, plant.cause)
    assert abs(cause["onset"] - plant.event[0]) <= 3
    assert 0.7 < cause["explains"] < 1.2
    assert f"{plant.cause} → {plant.effect}" in set(found.paths["path"])
    assert found.paths["delay"].min() >= 1
    assert (found.event, found.baseline) == (plant.event, (0, plant.event[0]))


def test_contributions_add_up_to_the_target(plant, found):
    whole = found.expected + found.contributions.sum(axis=1)
    sound = ~found.outliers[plant.effect][whole.index]
    np.testing.assert_allclose(whole[sound], plant.data[plant.effect][whole.index][sound])


def test_units_and_column_order_change_nothing(plant, found):
    other = (plant.data * -1e6 + 1e9).iloc[:, ::-1]
    again = rw.diagnose(other, event=plant.event, target=plant.effect, n_jobs=1)
    assert again.causes == found.causes
    for column in ("score", "explains"):
        assert row_of(again, plant.cause)[column] == pytest.approx(
            row_of(found, plant.cause)[column], abs=0.02
        )


@pytest.mark.parametrize("with_target", [False, True])
def test_the_event_is_found(plant, with_target):
    found = rw.diagnose(plant.data, target=plant.effect if with_target else None)
    assert found.causes[0] == plant.cause
    assert abs(found.event[0] - plant.event[0]) <= 5
    assert "The event was taken" in found.verdict[-1]


def test_the_baseline_may_be_a_span_a_frame_or_files(plant, tmp_path):
    normal, faulty = plant.data[:1000], plant.data[1000:].reset_index(drop=True)
    files = [str(tmp_path / name) for name in ("a.csv", "b.csv")]
    normal[:500].to_csv(files[0], index=False)
    normal[500:].to_csv(files[1], index=False)
    assert rw.diagnose(plant.data, baseline=(100, 900)).causes == [plant.cause]
    assert rw.diagnose(faulty, baseline=normal.iloc[:, ::-1]).causes == [plant.cause]
    assert rw.diagnose(faulty, baseline=files).causes == [plant.cause]


def test_of_two_faults_the_one_that_reaches_the_target_leads(plant):
    other = faulty_plant("noise", tags=3, seed=5)
    data = plant.data.join(other.data.add_prefix("other "))
    data.loc[1000:, f"other {other.cause}"] *= 1.5
    assert rw.diagnose(data, event=plant.event).causes[0] == f"other {other.cause}"
    assert rw.diagnose(data, event=plant.event, target=plant.effect).causes[0] == plant.cause


@pytest.mark.parametrize("noisy", [False, True])
def test_a_tag_that_was_constant_and_moves_is_the_prime_suspect(plant, noisy):
    wobble = 0.1 * noisy * np.random.default_rng(0).standard_normal(1500)
    data = plant.data.assign(bypass=(np.arange(1500) >= 998) * (1 + wobble))
    found = rw.diagnose(data, event=(950, 1500))
    assert found.causes[0] == "bypass"
    assert "constant" in found.verdict[0]


def test_awkward_columns_are_ranked_but_not_blamed(plant):
    data, rows = plant.data.copy(), np.arange(1500)
    noise = np.random.default_rng(0).standard_normal((3, 1500))
    data = data.assign(
        flat=1.0,
        empty=np.nan,
        twin=10 * data[plant.cause] + 3,
        pump=rows // 70 % 2,
        analyser=noise[0][rows // 5 * 5],
        drawn=np.interp(rows, rows[::10], noise[1, ::10]),
        lost=np.where(rows < 1000, noise[2], np.nan),
    )
    found = rw.diagnose(data, event=plant.event)
    assert found.causes == [plant.cause]
    assert found.ranking["variable"][1] == "twin"
    assert sorted(found.ranking["variable"]) == sorted(data)
    assert "no new readings" in row_of(found, "lost")["reason"]


def test_a_copy_that_parts_from_its_original_is_blamed():
    data = faulty_plant("none", seed=0).data
    data["spare"] = data["tag1"] + (np.arange(1500) >= 1100) * 3 * data["tag1"].std()
    assert rw.diagnose(data, event=(1000, 1500)).causes[0] == "spare"


def test_a_long_dead_time_is_followed_with_a_set_of_lags():
    rng = np.random.default_rng(0)
    feed, noise, other = rng.standard_normal((3, 3000))
    feed[2000:] += 2
    data = pd.DataFrame({"feed": feed, "product": noise, "other": other})
    data.loc[120:, "product"] += 3 * feed[:-120]
    found = rw.diagnose(data, event=(2000, 3000), target="product", lags=[1, 120])
    assert found.causes == ["feed"]
    assert found.paths["delay"].tolist() == [120]


def test_a_jump_in_the_time_stamps_is_not_a_fault():
    data = faulty_plant("none", seed=1).data
    data.index = pd.date_range("2024-01-01", periods=len(data), freq="min")
    found = rw.diagnose(data.drop(data.index[1100:1300]), event=("2024-01-01 16:40", None))
    assert not found.causes
    assert found.event == (1000, 1300)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"event": (20, 1490)}, "baseline has 20 rows"),
        ({"event": (900, 1500), "baseline": (0, 1000)}, "overlap"),
        ({"baseline": (0, 1500)}, "every row"),
        ({"target": "tag11"}, "Did you mean"),
        ({"event": (1000, 1500), "target": "empty"}, "baseline lacks"),
        ({"baseline": pd.DataFrame({"tag0": np.sin(np.arange(99))})}, "baseline lacks"),
        ({"lags": 2, "oscillation": True}, "Leave out"),
        ({"seed": -1}, "seed is -1"),
        ({"baseline": (0, 500), "oscillation": True}, "without a baseline"),
    ],
)
def test_bad_requests_are_refused(plant, options, words):
    with pytest.raises(rw.DataError, match=words):
        rw.diagnose(plant.data.assign(empty=np.nan), **options)


def test_the_data_is_not_its_own_baseline(plant):
    with pytest.raises(rw.DataError, match="the data itself"):
        rw.diagnose(plant.data, baseline=plant.data)


def test_a_shutdown_is_not_a_fault_in_every_sensor(plant):
    data = plant.data.copy()
    stopped = [name for name in data if name != plant.effect]
    data.loc[1100:, stopped] = data.loc[1100, stopped].to_numpy()
    found = rw.diagnose(data, event=plant.event)
    assert found.causes == [plant.cause]
    assert "stopped changing" not in " ".join(found.ranking["reason"])
    assert any("as in a shutdown" in told for told in found.verdict)


def test_a_target_is_chosen_only_among_the_effects_of_the_cause(plant):
    noise = np.random.default_rng(0).standard_normal(1500)
    data = plant.data.assign(ambient=np.cumsum(noise + 0.2 * (np.arange(1500) > 1000)) / 9)
    data["precise"] = noise[::-1] + 40 * (np.arange(1500) >= 1000)
    found = rw.diagnose(data, event=plant.event)
    assert (found.causes[0], found.target) == ("precise", None)
    assert "explains" not in " ".join(found.verdict)


def test_a_fault_early_in_the_record_is_found():
    duty, noise, other = np.random.default_rng(0).standard_normal((3, 900))
    duty[150:] += 6
    data = pd.DataFrame({"duty": duty, "temp": np.r_[0, duty[:-1]] + noise, "other": other})
    for target in (None, "temp"):
        found = rw.diagnose(data, target=target)
        assert (found.causes, found.event) == (["duty"], (150, 900))


@pytest.mark.parametrize(("target", "seed"), [(TARGET, 0), (None, 0), (TARGET, 1)])
def test_the_flood_is_traced_to_the_reboiler(target, seed):
    column = deethaniser(seed)
    found = rw.diagnose(column, target=target)
    assert found.causes[0] == CAUSE
    assert abs(found.ranking["onset"][0] - column.index[SURGE[0]]) <= pd.Timedelta("2min")
    assert found.ranking["explains"][0] > 0.7
    assert found.paths["path"][0].startswith("reboiler_duty → reboiler_temp")


@pytest.mark.parametrize("seed", range(2))
def test_the_flood_is_traced_with_a_fifth_of_the_rows_outliers(seed):
    column, rng = deethaniser(seed), np.random.default_rng(seed)
    rows = rng.choice(len(column), len(column) // 5, replace=False)
    sizes = rng.choice([-1, 1], (len(rows), 12)) * rng.uniform(5, 8, (len(rows), 12))
    column.iloc[rows] = column.mean().to_numpy() + sizes * column.std().to_numpy()
    assert rw.diagnose(column, target=TARGET).causes[0] == CAUSE


def test_tennessee_eastman(shared):
    normal, faulty = (shared / "data" / "tep" / f"d0{number}_te.csv.gz" for number in (0, 4))
    assert rw.diagnose(faulty, event=(160, 960), baseline=normal).causes[0] == "XMV10"
    assert not rw.diagnose(normal, event=(0, 480), baseline=(480, 960)).causes
    assert not rw.diagnose(normal, event=(160, 960)).causes
