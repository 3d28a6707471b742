"""What goes wrong in a few trials must not decide the result of them all."""

import numpy as np
import pytest

import rootward as rw
from rootward.data.filling import prepare_for_links
from rootward.io.intake import as_record
from rootward.published.trials import typical_order
from rootward.simulate.arma import arma


def linked(count, rows=150, lag=1, gain=0.5, seed=0):
    x = np.random.default_rng(seed).normal(size=(count, rows, 3))
    x[:, lag:, 1] += gain * x[:, :-lag, 0]
    return x


def pairs(result):
    links = result.significant_links()
    return set(links["source"] + links["target"])


@pytest.mark.parametrize("level", [0.0, 7.0, np.nan])
@pytest.mark.parametrize("channel", [0, 1])
def test_a_dead_channel_is_no_difference_between_conditions(level, channel):
    x = linked(60)
    x[:10, :, channel] = level
    assert not pairs(rw.compare(x, np.arange(60) < 30, permutations=199))


@pytest.mark.parametrize("code", [-9999.0, 1e30])
def test_an_error_code_in_a_late_trial_of_an_iterator_changes_nothing(code):
    x = linked(400)
    x[390, 70, 0] = code
    assert pairs(rw.state_space_granger(iter(x))) == {"x0x1"}


@pytest.mark.parametrize(("lag", "seed"), [(2, 0), (2, 2), (3, 1), (6, 0)])
def test_trial_by_trial_selection_reaches_a_late_link_and_no_further(lag, seed):
    result = rw.state_space_granger(linked(120, 200, lag, 0.3, seed), selection="bic")
    assert result.settings["horizon"] == lag
    assert pairs(result) == {"x0x1"}


@pytest.mark.parametrize("option", [{"null": "lowest"}, {"group_size": 5}])
def test_an_option_that_the_default_selection_cannot_use_is_refused(option):
    with pytest.raises(rw.DataError, match=rf"{next(iter(option))}.*selection"):
        rw.state_space_granger(linked(10), **option)


def test_a_seed_that_is_not_used_is_noted():
    assert "idle seed" in {it.kind for it in rw.state_space_granger(linked(10), seed=3).note_data}


def test_more_trials_of_long_memory_do_not_lengthen_the_horizon():
    x = arma(5, "weak", seed=0).trials(100, 1000)
    few, many = (typical_order(prepare_for_links(as_record(x[:count]))) for count in (15, 100))
    assert few.lags == many.lags
    assert len(many.lags) < 9
