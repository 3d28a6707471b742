import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.metrics import adjusted_rand_score

import rootward as rw
from rootward.links import targets
from rootward.simulate.switching import blocks, plant
from rootward.switching import design


@pytest.fixture(scope="module")
def case():
    return plant(6).with_spikes(0.02).with_gaps(0.05)


@pytest.fixture(scope="module")
def result(case):
    return rw.discover(case.data)


def found(result, **where):
    return result.matrix("significant", **where).to_numpy()


def slow_noise(rows, columns, seed=0):
    return lfilter([1], [1, -0.7], np.random.default_rng(seed).normal(size=(rows, columns)), axis=0)


def test_a_dirty_record_gives_its_graph_modes_and_lags(case, result):
    assert (found(result) == case.graph).all()
    assert (result.n_modes, result.lags, result.converged) == (3, 2, True)
    assert adjusted_rand_score(case.modes, result.modes) > 0.97
    assert result.modes.drop_duplicates().tolist() == [0, 1, 2]
    assert result.residual_checks["fits"].all()


def test_signs_and_delays_are_the_true_ones(case, result):
    for link in result.links.query("significant").itertuples():
        coefs = case.coefs[0, :, int(link.target[1]), int(link.source[1])]
        assert (link.delay, link.sign) == (np.abs(coefs).argmax() + 1, np.sign(coefs.sum()))


def test_spikes_are_found_and_cleaned_values_are_near_the_truth(case, result):
    assert (result.outliers.to_numpy() != case.spikes).sum() < 0.03 * case.spikes.sum()
    truth, replaced = plant(6).data, result.outliers | case.data.isna()
    assert ((result.cleaned - truth) / truth.std())[replaced].std().max() < 0.8
    pd.testing.assert_frame_equal(result.cleaned.mask(replaced), case.data.mask(replaced))


def test_strength_is_the_granger_causality_of_the_modes_by_share(result):
    shares = result.mode_summary["share"]
    expected = sum(share * result.system(mode).granger().values for mode, share in shares.items())
    np.testing.assert_allclose(result.matrix("strength").fillna(0), expected, atol=1e-3)


def test_units_column_order_and_workers_change_nothing(case, result, monkeypatch):
    monkeypatch.setattr(design, "_THREADED_WORK", 0)
    other = rw.discover((case.data * [1e-4, -1, 1e5, 3, 1, 1] + 1e3).iloc[:, ::-1], n_jobs=2)
    pd.testing.assert_series_equal(other.modes, result.modes)
    pd.testing.assert_frame_equal(
        other.matrix("strength").iloc[::-1, ::-1], result.matrix("strength"), atol=1e-6
    )
    pd.testing.assert_frame_equal(rw.discover(case.data, n_jobs=1).links, result.links)


def test_a_long_record_is_sized_on_a_sample_and_fitted_whole(monkeypatch):
    monkeypatch.setattr(design, "_BLOCK_CELLS", 1)
    case = plant(5, 17_000, seed=3).with_spikes(0.01).with_gaps(0.05)
    result = rw.discover(case.data)
    assert (found(result) == case.graph).all()
    assert adjusted_rand_score(case.modes, result.modes) > 0.97


def test_a_rare_mode_in_a_long_record_is_found():
    y = slow_noise(100_000, 3)
    y[50_300:50_600, 1] *= 4
    rare = np.flatnonzero(rw.discover(y).modes)
    assert (rare[0], rare[-1], len(rare)) == pytest.approx((50_300, 50_600, 300), abs=15)


def test_p_values_of_absent_links_are_uniform():
    cases = [plant(10, 1500, modes=2, seed=s).with_spikes(0.01).with_gaps(0.05) for s in range(8)]
    p = np.concatenate([rw.discover(it.data).matrix("p").to_numpy()[~it.graph] for it in cases])
    assert 0.02 < np.mean(p[~np.isnan(p)] < 0.05) < 0.08


def test_a_fifth_of_the_rows_may_be_outliers():
    coefs = np.zeros((3, 3, 3))
    coefs[:, 1, 0], coefs[:, 2, 1] = [1.2, -1.5, 1.8], [-1.1, -1.9, 1.4]
    case = blocks(coefs).with_spikes(0.2, whole_rows=True)
    assert (found(rw.discover(case.data)) == case.graph).all()


def test_a_link_that_acts_in_one_mode_is_told_from_one_that_acts_in_both():
    coefs = np.array([0.5 * np.eye(3)] * 2)
    coefs[:, 1, 0], coefs[0, 2, 1] = 0.4, 0.7
    result = rw.discover(blocks(coefs).data)
    assert found(result, mode=0)[[1, 2], [0, 1]].tolist() == [True, True]
    assert found(result, mode=1)[[1, 2], [0, 1]].tolist() == [True, False]
    assert result.links.query("differs")[["source", "target"]].to_numpy().tolist() == [["x1", "x2"]]


def test_gains_are_in_the_users_units_and_their_intervals_cover():
    coefs = np.array([[[0.5, 0], [0.3, 0.5]]])
    links = pd.DataFrame(
        rw.discover(blocks(coefs, 600, seed=seed).data * [0.1, 50], lags=1, modes=1).links.iloc[0]
        for seed in range(60)
    )
    assert links["gain"].mean() == pytest.approx(150, rel=0.04)
    assert ((links["gain_low"] < 150) & (links["gain_high"] > 150)).mean() >= 0.88
    assert (links["gain_high"] - links["gain_low"]).mean() < 4.6 * links["gain"].std()


def test_known_labels_are_the_modes(case):
    labels = pd.Series(case.modes).map({0: "low", 1: "high", 2: "idle"})
    result = rw.discover(case.data, modes=labels)
    assert result.mode_summary["label"].tolist() == ["low", "high", "idle"]
    assert (result.modes.to_numpy() == case.modes)[2:].all()
    assert (found(result) == case.graph).all()


def test_links_that_are_ruled_out_are_not_in_the_model(case):
    (target, source), (driven, _) = np.argwhere(case.graph)[[0, -1]]
    result = rw.discover(case.data, forbid=[(f"x{source}", f"x{target}")], exogenous=[f"x{driven}"])
    assert not found(result)[target, source]
    assert not found(result)[driven].any()
    coefs = result.system().coefs * case.data.std().to_numpy() / case.data.std().to_numpy()[:, None]
    assert np.abs(coefs[:, target, source]).max() < 1e-6


def test_same_row_effects_are_instantaneous_and_not_links():
    noise = np.random.default_rng(0).normal(size=(2000, 4))
    noise[:, 2] += 0.75 * noise[:, 0]
    result = rw.discover(lfilter([1], [1, -0.7], noise, axis=0))
    assert not found(result).any()
    pairs = result.instantaneous
    assert pairs.loc[0, ["a", "b", "significant"]].tolist() == ["x0", "x2", True]
    assert pairs["correlation"].tolist() == pytest.approx([0.6, 0, 0, 0, 0, 0], abs=0.07)
    assert (pairs["q"][1:] > 0.001).all()


def test_a_mode_is_described_by_what_sets_it_apart():
    y = slow_noise(2000, 3)
    y[:, 1] += lfilter([0.3], [1, -0.7], 8.0 * (np.arange(2000) // 500 % 2))
    summary = rw.discover(y).mode_summary
    assert summary["set_apart_by"].tolist() == ["x1 low", "x1 high"]
    assert summary["stay"].tolist() == pytest.approx([500, 500], abs=5)
    assert summary["share"].tolist() == pytest.approx([0.5, 0.5], abs=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_levels_far_apart_are_modes_and_make_no_links(seed):
    labels = np.arange(1500) // 130 % 3
    levels = np.random.default_rng(seed).normal(0, 10, (3, 5))
    result = rw.discover(slow_noise(1500, 5, seed) + levels[labels])
    assert adjusted_rand_score(labels, result.modes) > 0.95
    assert not found(result).any()


def test_modes_may_differ_in_noise_alone():
    labels = np.arange(1500) // 250 % 2
    result = rw.discover(
        np.random.default_rng(0).normal(size=(1500, 5)) * (1 + 9 * labels[:, None])
    )
    assert adjusted_rand_score(labels, result.modes) > 0.97


def test_a_long_outage_hides_no_mode():
    case = plant(6)
    result = rw.discover(case.data.mask(case.data.index.to_series().between(1000, 1800), axis=0))
    assert result.n_modes == 3
    assert (found(result) == case.graph).all()


def test_a_shared_daily_cycle_makes_no_links():
    cycle = 3 * np.sin(2 * np.pi * np.arange(1500)[:, None] / 144 + np.arange(5))
    result = rw.discover(slow_noise(1500, 5) + cycle)
    assert not found(result).any()
    assert [it.numbers["periods"] for it in result.note_data if it.kind == "cycles"] == [[144]]


def test_an_offset_for_each_trial_makes_no_links():
    offsets = np.random.default_rng(1).normal(0, 2, (30, 1, 1))
    assert not found(rw.discover(slow_noise(3000, 4).reshape(30, 100, 4) + offsets, modes=1)).any()


def test_dropouts_and_wild_readings_are_spikes():
    y = slow_noise(1500, 4)
    y[300:303] = y[900:903] = -8765.4
    y[600, 0], y[-1, 1] = 1.234e9, 50
    result = rw.discover(y)
    assert (result.outliers.to_numpy() == (np.abs(y) > 40)).all()
    assert not found(result).any()


def test_a_label_that_has_no_rows_to_learn_from_does_no_harm():
    result = rw.discover(slow_noise(500, 3), modes=["start"] + ["run"] * 499)
    assert np.isfinite(result.links["strength"]).all()
    assert result.mode_summary["label"].tolist() == ["run", "start"]


def test_misfit_is_said_in_words():
    y = slow_noise(3000, 3)
    y[:, 2] = lfilter([1], [1, 0, 0, 0, -0.6], y[:, 2])
    result = rw.discover(y, lags=1, modes=1)
    assert [it.variables for it in result.note_data if it.kind == "lingering errors"] == [("x2",)]
    assert result.residual_checks["fits"].tolist() == [True, True, False]


def test_a_shock_that_propagates_is_no_spike():
    noise = np.random.default_rng(0).normal(size=(2000, 3))
    noise[100::200, 0] = 15
    y = lfilter([1], [1, -0.9], noise, axis=0)
    y[200::200, 0] += 15
    spikes = rw.discover(y).outliers
    assert np.flatnonzero(spikes["x0"]).tolist() == list(range(200, 2000, 200))


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ({"lags": 0}, "lags is 0"),
        ({"lags": 900}, "fewer lags"),
        ({"modes": "many"}, "modes is 'many'"),
        ({"modes": [0, 1]}, "2 labels for 3,000 rows"),
        ({"fdr": 5}, "between 0 and 1"),
        ({"exogenous": ["x9"]}, "x9"),
        ({"forbid": ("x0", "x1")}, "list of pairs"),
        ({"exclude_rows": [(0, 3000)]}, "leaves no rows"),
        ({"n_jobs": 0}, "n_jobs is 0"),
    ],
)
def test_a_bad_option_gets_its_remedy(case, option, message):
    with pytest.raises(rw.DataError, match=message):
        rw.discover(case.data, **option)


def test_a_real_rig_has_long_stays(shared):
    result = rw.discover(shared / "data/pronto/day4.csv.gz", lags=2)
    assert result.n_modes > 2
    assert result.mode_summary["visits"].sum() < 100
    assert result.outliers.to_numpy().mean() < 0.02


def test_a_forbidden_link_has_no_coefficient_in_the_fit_itself():
    y = slow_noise(2000, 3)
    y[1:, 1] += 0.8 * y[:-1, 0]
    y[1000, 1] = np.nan
    y[999, 0] += 6
    free, barred = rw.discover(y), rw.discover(y, forbid=[("x0", "x1")])
    assert barred.bound < free.bound - 200
    assert free.cleaned.iloc[1000, 1] > barred.cleaned.iloc[1000, 1] + 1


def test_a_larger_fdr_admits_more_links():
    data = plant(10, 400, modes=1, seed=1).data
    counts = [len(rw.discover(data, fdr=fdr).significant_links()) for fdr in (0.05, 0.3, 0.9)]
    assert counts[0] < counts[1] < counts[2]


def test_fitting_only_the_likeliest_sources_gives_the_graph_of_fitting_all(monkeypatch):
    data = plant(30, 2000, modes=1).data
    dense = rw.discover(data, lags=2, modes=1)
    monkeypatch.setattr(targets, "WIDE", 25)
    sparse = rw.discover(data, lags=2, modes=1)
    assert (found(sparse) != found(dense)).sum() <= 2 < found(dense).sum() / 10
    assert np.corrcoef(*(it.matrix("p").stack().dropna() for it in (sparse, dense)))[0, 1] > 0.9
