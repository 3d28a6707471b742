import weakref

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rootward as rw
from rootward.published import trials
from rootward.simulate.arma import arma

TRUTH = arma(4, density=0.25, seed=1)


@pytest.fixture(scope="module")
def many():
    return TRUTH.trials(100, 500)


def graph(result):
    return result.matrix("significant").to_numpy()


def test_p_values_are_calibrated_on_one_recording():
    absent = []
    for seed in range(20):
        truth = arma(8, "weak", seed=seed)
        p = rw.state_space_granger(truth.trials(1, 1000, seed=seed)[0]).matrix("p").to_numpy()
        absent.extend(p[~truth.graph & ~np.isnan(p)])
    assert 0.03 <= np.mean(np.array(absent) <= 0.05) <= 0.065


def test_twenty_trials_settle_weak_links():
    wrong = 0
    for seed in range(5):
        truth = arma(5, "weak", seed=seed)
        wrong += (graph(rw.state_space_granger(truth.trials(20, 1000))) != truth.graph).sum()
    assert wrong <= 1


def test_the_pooled_model_has_the_true_values_and_the_sizes_asked_for(many):
    result = rw.state_space_granger(many * [1, 100, 0.01, 1], order=8, horizon=12, rate=250)
    assert (result.settings["order"], result.system().rate) == (8, 250)
    assert_allclose(result.matrix().fillna(0), TRUTH.system.granger(), atol=0.01)
    assert_allclose(np.sqrt(np.diag(result.system().cov)), [1, 100, 0.01, 1], rtol=0.02)


@pytest.mark.parametrize("selection", ["rbic", "bic", "silhouette"])
def test_the_mixture_finds_the_graph_and_classifies_new_values(many, selection):
    result = rw.state_space_granger(many, selection=selection, group_size=10)
    assert (graph(result) != TRUTH.graph).sum() <= (selection != "rbic")
    assert "p" not in result.links
    assert result.group_strength.shape == (10, 4, 4)
    assert_allclose(result.trial_strength.mean("trial"), result.matrix().fillna(0))
    fresh = rw.state_space_granger(TRUTH.trials(20, 500, seed=1), selection="t-test")
    assert ((result.classify(fresh.group_strength[0]) > 0.5) != TRUTH.graph).sum() <= 1
    assert fresh.links["significant"].all()


@pytest.mark.parametrize("density", [0, 0.6, 1])
def test_the_anchor_holds_with_no_links_and_with_dense_ones(density):
    truth = arma(4, density=density, seed=4)
    x = truth.trials(100, 600)
    assert (graph(rw.state_space_granger(x, selection="rbic")) == truth.graph).all()
    if density == 1:
        assert not rw.state_space_granger(
            x, selection="rbic", null="lowest"
        ).links.significant.all()


@pytest.mark.parametrize("selection", ["calibrated", "rbic"])
def test_an_iterator_gives_the_same_graph_and_is_never_held_whole(many, selection, monkeypatch):
    monkeypatch.setattr(trials, "BATCH_CELLS", 40_000)
    given, most_alive = [], 0

    def stream():
        nonlocal most_alive
        for trial in map(np.copy, many):
            given.append(weakref.ref(trial))
            most_alive = max(most_alive, sum(each() is not None for each in given))
            yield trial

    streamed = rw.state_space_granger(stream(), selection=selection)
    assert len(given) == len(many)
    assert most_alive <= 30
    assert (graph(streamed) == TRUTH.graph).all()
    assert_allclose(
        streamed.matrix(), rw.state_space_granger(many, selection=selection).matrix(), atol=3e-3
    )


def test_threads_change_nothing_and_flat_trials_are_left_out(many):
    x = many[:40].copy()
    x[7, :, 2] = 0
    one, two = (rw.state_space_granger(x, selection="rbic", n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one.links, two.links, check_exact=True)
    assert 7 not in one.trial_strength.trial
    assert any("left out" in note and note.endswith(" 7.") for note in one.notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"selection": "rbic"}, "selection='calibrated'"),
        ({"selection": "aic"}, "'silhouette'"),
        ({"order": 9, "horizon": 2}, "horizon of at least 3"),
        ({"order": 400}, "Too few rows"),
        ({"horizon": "long"}, "whole number"),
    ],
)
def test_says_what_is_wrong(many, options, message):
    with pytest.raises(rw.DataError, match=message):
        rw.state_space_granger(many[0], **options)


def test_mne_epochs_keep_their_names_and_rate(many):
    mne = pytest.importorskip("mne")
    info = mne.create_info(["Fz", "Cz", "Pz", "Oz"], 250, "eeg")
    epochs = mne.EpochsArray(many[:20].swapaxes(1, 2) * 1e-6, info, verbose=False)
    result = rw.state_space_granger(epochs, remove_evoked=True)
    assert (graph(result) == TRUTH.graph).all()
    alpha = result.system().band_granger((8, 12))
    assert alpha.source.values.tolist() == epochs.ch_names
    assert result.system().coherence().frequency.max() == 125
    sessions = rw.state_space_granger(iter([epochs, epochs]), selection="t-test")
    assert len(sessions.trial_strength) == 40


def test_real_eeg(shared):
    record = rw.read(
        shared / "data/eeg/data.csv.gz", rate=256, columns=["CZ", "PZ", "O1", "O2", "FZ"]
    )
    result = rw.state_space_granger(record, remove_evoked=True)
    assert any("CZ" in note for note in result.notes)
    assert np.isfinite(result.system().spectral_granger()).all()
    assert result.links["significant"].any()
