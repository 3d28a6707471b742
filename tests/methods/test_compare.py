import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.signal import lfilter
from statsmodels.api import OLS

import rootward as rw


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


def study(effect, subjects=12, trials=(6, 6), n=4, seed=0):
    """Trials, labels and subjects. Subjects differ in how much the label changes x0 -> x1."""
    change = effect + 0.15 * np.random.default_rng(seed).normal(size=subjects)
    who, labels = (
        np.arange(subjects).repeat(sum(trials)),
        np.tile(np.repeat([0, 1], trials), subjects),
    )
    return linked(0.4 + change[who] * (labels - 0.5), n, seed), labels, who


def roots(result, link="source == 'x0' and target == 'x1'"):
    return np.sqrt(
        result.by_subject.query(link).pivot(index="subject", columns="label", values="strength")
    )


def test_subjects_with_both_labels_get_the_paired_t_test():
    x, labels, who = study(0.3)
    result = rw.compare(x, labels, subjects=who)
    values = roots(result)
    assert result.matrix("p").loc["x1", "x0"] == pytest.approx(
        stats.ttest_rel(values[0], values[1]).pvalue
    )
    own = rw.granger(x[(who == 3) & (labels == 1)], lags=result.lags).matrix().loc["x1", "x0"]
    assert values.loc[3, 1] ** 2 == pytest.approx(own)
    link = result.links.query("significant").iloc[0]
    assert link["low"] < np.log((1 + 0.55**2) / (1 + 0.25**2)) < link["high"]


def test_one_subject_does_not_make_an_effect():
    x, labels, who = study(0.0)
    x[(who == 0) & (labels == 1), 1:, 2] += 2 * x[(who == 0) & (labels == 1), :-1, 0]
    assert rw.compare(x, labels, subjects=who).matrix("p").loc["x2", "x0"] > 0.1


@pytest.mark.parametrize("design", ["paired", "groups"])
def test_fewer_trials_under_one_label_make_no_difference(design):
    x, labels, who = study(0.0, subjects=16, trials=(8, 2), n=10)
    result = rw.compare(x, labels, subjects=who if design == "paired" else 2 * who + labels)
    assert result.settings["design"] == design
    assert (result.links["p"] <= 0.05).mean() < 0.12


def test_a_covariate_is_allowed_for_as_in_statsmodels():
    rng, group = np.random.default_rng(0), np.arange(20) % 2
    age = pd.Series(30 + 15 * group + 6 * rng.normal(size=20), name="age")
    who = np.arange(20).repeat(5)
    x = linked(age.to_numpy()[who] / 80)
    assert rw.compare(x, group[who], subjects=who).matrix("p").loc["x1", "x0"] < 0.01
    for covariates in (age, {"age": age.to_numpy()[who]}):
        result = rw.compare(x, group[who], subjects=who, covariates=covariates)
        assert result.matrix("p").loc["x1", "x0"] > 0.05
    fit = OLS(roots(result).max(axis=1), np.c_[group, age, np.ones(20)]).fit(cov_type="HC2")
    assert result.matrix("t").loc["x1", "x0"] == pytest.approx(fit.tvalues.iloc[0])
    slope = result.by_covariate.query("significant").set_index(["source", "target"])
    assert slope.loc["x0", "x1"]["t"] == pytest.approx(fit.tvalues.iloc[1])


@pytest.mark.parametrize("by_subject", [True, False])
def test_a_difference_is_placed_in_its_band(by_subject):
    x, labels, who = study(0.0, subjects=10)
    x[..., 1] = np.random.default_rng(1).normal(size=x.shape[:2])
    x[labels == 1, 1:, 1] += lfilter([0.15, 0.3, 0.15], 1, x[labels == 1, :-1, 0])
    bands = {"slow": (1, 10), "fast": (45, 50)}
    options = {"subjects": who} if by_subject else {"permutations": 99}
    result = rw.compare(x, labels, bands=bands, rate=100, **options)
    link = result.band_links().query("source == 'x0' and target == 'x1'").set_index("band")
    assert link.loc["slow", "significant"]
    assert link["difference"].tolist() == pytest.approx([np.log(1 + 0.58**2), 0], abs=0.05)


def test_each_subject_may_have_a_head_of_their_own():
    x, labels, who = study(0.4, subjects=8)
    leads = np.random.default_rng(0).normal(size=(8, 10, 4))
    sensors = x @ leads[who].mT + 0.1 * np.random.default_rng(1).normal(size=(len(x), 150, 10))
    result = rw.compare(sensors, labels, subjects=who, forward=dict(enumerate(leads)))
    assert result.significant_links()[["source", "target"]].values.tolist() == [["s0", "s1"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subjects": [0, 0, 0, 1, 1, 1]}, "1 subject in the smaller group"),
        ({"covariates": {"age": range(6)}}, "Give subjects= too"),
        ({"subjects": range(6), "covariates": {"age": [1] * 6}}, "cannot be told"),
        ({"subjects": range(6), "covariates": {"age": [1, 2, None, 4, 5, 6]}}, "no value for 2"),
        ({"subjects": list("abcdef"), "covariates": {"age": [1, 2]}}, "under its name"),
    ],
)
def test_says_what_is_wrong_with_the_design(options, message):
    with pytest.raises(rw.DataError, match=message):
        rw.compare(linked([0] * 6), "aaabbb", **options)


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
