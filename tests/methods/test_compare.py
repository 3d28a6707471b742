import numpy as np
import pandas as pd
import pytest

import rootward as rw
from rootward.links.permutations import relabellings


def linked(gains, n=4, seed=0):
    """One trial for each gain of the link x0 -> x1. x2 -> x3 is always there."""
    x = np.random.default_rng(seed).normal(size=(len(gains), 150, n))
    x[:, 1:, 1] += np.asarray(gains)[:, None] * x[:, :-1, 0]
    x[:, 1:, 3] += 0.5 * x[:, :-1, 2]
    return x


def test_finds_the_one_link_that_differs():
    x, labels = linked([0.5, 0.1] * 15), ["task", "rest"] * 15
    one, two = (rw.compare(x, labels, permutations=99, fdr=0.02, n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(one.links, two.links, check_exact=True)
    (link,) = one.links.query("significant").itertuples()
    assert (link.source, link.target, one.settings["second"]) == ("x0", "x1", "task")
    assert link.second == pytest.approx(rw.granger(x[::2], lags=1).matrix().loc["x1", "x0"])
    assert link.difference == pytest.approx(np.log(1.25 / 1.01), abs=0.05)


def test_unequal_groups_of_the_same_process_give_uniform_p_values():
    labels = np.arange(30) < 6
    p = rw.compare(linked([0.3] * 30, n=20), labels, permutations=99).links["p"]
    assert 0.02 < (p <= 0.05).mean() < 0.08
    assert p.mean() == pytest.approx(0.5, abs=0.05)


def test_differences_among_subjects_do_not_pass_for_a_group_effect():
    subjects = np.arange(6).repeat(10)
    x = linked(np.array([0.1, 0.8, 0.2, 0.9, 0.7, 0.3])[subjects])
    by_trial, by_subject = (
        rw.compare(x, subjects < 3, subjects=owners, permutations=99).matrix("p").loc["x1", "x0"]
        for owners in (None, subjects)
    )
    assert by_trial < 0.01 < 0.1 < by_subject


def test_labels_stay_within_subjects_who_have_both():
    subjects, labels = np.array([1, 0, 1, 0, 0, 1, 1]), np.array([1, 0, 1, 1, 0, 1, 0], dtype=bool)
    shuffles = np.array(relabellings(labels, subjects, 200, 0))
    assert (shuffles[:, subjects == 0].sum(axis=1) == 1).all()
    assert len(np.unique(shuffles, axis=0)) == 3 * 4


def test_each_condition_loses_its_own_evoked_response():
    x, labels = linked([0.0] * 40), np.arange(40) % 2
    x[labels == 1, :, :2] += 3 * np.sin(0.7 * np.arange(150)[:, None] - [0, 0.7])
    assert rw.compare(x, labels, permutations=99).links["significant"].any()
    cleaned = rw.compare(x, labels, permutations=99, remove_evoked=True)
    assert not cleaned.links["significant"].any()


@pytest.mark.parametrize(
    ("labels", "message"),
    [("ab", "6 trials"), ("aabbcc", "3 different"), ("abbbbb", "at least two trials")],
)
def test_says_what_is_wrong(labels, message):
    with pytest.raises(rw.DataError, match=message):
        rw.compare(linked([0] * 6), labels)


def test_two_sets_of_trials_in_place_of_labels():
    with pytest.raises(rw.DataError, match="both kinds together"):
        rw.compare(linked([0.5] * 4), linked([0.1] * 4))
