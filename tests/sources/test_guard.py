import mne
import numpy as np
import pandas as pd
import pytest

import rootward as rw
from rootward.simulate.rhythms import on_sensors, rhythms

BOTH = pytest.mark.parametrize("fit", [rw.granger, rw.state_space_granger])


@BOTH
def test_mixed_sources_predict_each_other_and_have_no_links(fit, scalp):
    sensors, _ = scalp()
    assert fit(sensors, mixed=False).links["significant"].sum() > 20
    result = fit(sensors)
    assert not result.links["significant"].any()
    (found,) = (it.numbers for it in result.note_data if it.kind == "mixing")
    assert (found["pairs"], found["directed"]) == (66, 0)
    assert f"{found['predicting']} predict each other, and 0 keep" in " ".join(repr(result).split())


@BOTH
def test_a_link_between_mixed_sources_is_noticed(fit, scalp):
    assert fit(scalp([(0, 1)])[0]).links["significant"].any()


@BOTH
def test_unmixed_data_keep_a_two_way_link(fit, pairs):
    data = np.random.default_rng(0).normal(size=(3000, 3))
    for row in range(1, len(data)):
        data[row, :2] += [0.2, 0.6] * data[row - 1, 1::-1]
    assert pairs(fit(data, fdr=0.01).links) == {("x0", "x1"), ("x1", "x0")}
    assert pairs(fit(data, mixed=True).links) == {("x0", "x1")}


@pytest.mark.parametrize(("kind", "guarded"), [("eeg", True), ("mag", True), ("seeg", False)])
def test_the_type_of_channel_turns_the_guard_on(kind, guarded, pairs):
    info = mne.create_info(list("abc"), 100, kind)
    result = rw.granger(
        mne.io.RawArray(rhythms(3, 40, 100, [(0, 1)]).T, info, verbose=False), fdr=0.002
    )
    assert result.settings["mixed"] is guarded
    assert pairs(result.links) == {("a", "b")}
    assert "a drives b" in " ".join(repr(result).split())


def test_batches_windows_and_single_trials_are_guarded_too(scalp, monkeypatch):
    trials = scalp()[0].reshape(20, 300, 12)
    monkeypatch.setattr("rootward.published.trials.BATCH_CELLS", 1)
    results = [
        rw.state_space_granger(iter(trials)),
        rw.state_space_granger(trials, selection="t-test"),
        moving := rw.granger(trials, window=150, step=150),
    ]
    assert [it.links["predicts"].any() for it in results] == [True] * 3
    assert not any(it.links["significant"].any() for it in results)
    assert not moving.window_links["significant"].any()


def test_a_change_of_power_alone_is_no_difference_between_mixed_channels():
    sources = rhythms(3, 240, 100).reshape(-1, 200, 3)
    labels = np.arange(len(sources)) % 2
    sources[labels == 1, :, 0] *= 2
    sensors = sources @ np.random.default_rng(0).uniform(0.3, 1, (3, 3))
    plain, guarded = (
        rw.compare(sensors, labels, permutations=49, mixed=it) for it in (False, "auto")
    )
    assert plain.links["significant"].any()
    assert not guarded.links["significant"].any()


def test_noisy_sensors_are_guarded_and_a_control_loop_is_not():
    sensors = on_sensors(rhythms(2, 60, 250), np.random.default_rng(0).normal(2, 0.3, (6, 2)), 1)
    assert not rw.granger(sensors, rate=250).links["significant"].any()
    loops = np.random.default_rng(0).normal(size=(2000, 6))
    loops[:, 3:] -= 5 * loops[:, :3]
    assert not rw.granger(loops).settings["mixed"]


def test_switches_that_flip_together_are_no_mixture():
    rng = np.random.default_rng(0)
    state = (rng.random(4000) < 0.1).cumsum() % 2
    assert not rw.granger(state[:, None] ^ (rng.random((4000, 5)) < 0.03)).settings["mixed"]


def test_real_eeg_is_guarded_without_its_channel_types(shared):
    trials = pd.read_csv(shared / "data/eeg/data.csv.gz").iloc[: 30 * 256, 2::4].to_numpy()
    assert rw.granger(trials.reshape(30, 256, -1)).settings["mixed"]


@pytest.mark.parametrize(
    ("fit", "options"),
    [
        (rw.discover, {"modes": 1, "lags": 4}),
        (rw.mixture_granger, {"modes": 1, "lags": 2}),
        (rw.transfer_entropy, {"estimator": "gaussian", "lags": 3}),
    ],
)
def test_the_other_estimators_are_guarded_on_eeg(fit, options, scalp):
    def links(coupled, **more):
        info = mne.create_info(5, 100, "eeg")
        raw = mne.io.RawArray(scalp(coupled)[0][:, :5].T, info, verbose=False)
        return fit(raw, **options, **more).significant_links()

    assert len(links([], mixed=False)) > 3
    assert links([]).empty
    assert len(links([(0, 1)]))


def test_a_link_that_turns_round_between_modes_keeps_both_directions(pairs):
    there = rhythms(2, 30, 100, [(0, 1)])
    data, stage = np.vstack([there, there[:, ::-1]]), np.arange(2).repeat(len(there))
    result = rw.discover(data, modes=stage, lags=4, mixed=True)
    found = [pairs(result.significant_links(mode)) for mode in (0, 1)]
    assert found == [{("x0", "x1")}, {("x1", "x0")}]


def test_discover_gives_a_rhythm_no_sign():
    result = rw.discover(rhythms(2, 30, 100, [(0, 1)]), modes=1, lags=6, rate=100)
    assert "x0 drives x1" in " ".join(repr(result).split())


def test_says_what_is_wrong():
    with pytest.raises(rw.DataError, match="mixed is 'yes'"):
        rw.granger(rhythms(2, 5, 100), mixed="yes")
