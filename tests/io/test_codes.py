import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import rootward as rw

VALUES = 20 + np.random.default_rng(0).normal(size=(3000, 3))
LOST = np.random.default_rng(1).random(VALUES.shape) < [0.1, 0.001, 0]


@pytest.mark.parametrize(
    "code", [-9999, -999, -999.25, -99.9, 9999, -7999, -32768, 65535, 1e30, -3.4028235e38, 4.2e17]
)
@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_codes_are_gaps_and_the_input_is_untouched(code, kind, tmp_path):
    coded = np.where(LOST, code, VALUES).astype(kind)
    coded.flags.writeable = False
    pd.DataFrame(coded).to_csv(tmp_path / "plant.csv", index=False)
    for data in coded, coded.reshape(3, -1, 3), pd.DataFrame(coded), tmp_path / "plant.csv":
        record = rw.read(data)
        assert_array_equal(np.isnan(record.values), LOST)
        assert f"{LOST.sum()} missing-value codes" in record.notes[-1]


@pytest.mark.parametrize(
    ("readings", "codes"),
    [
        (VALUES[:, 0], [-9999, -7999, 1e30]),
        ([0, 1], [-9999]),
        ([0, 1], [9.96921e36]),
        (np.arange(0, 1e6, 50.5), [-999]),
        ([], [-9999]),
        (np.r_[VALUES[:, 0], 0], []),
        (np.r_[VALUES[:, 0], 5000], []),
        (np.r_[20 * VALUES[:, 0] - 360, 99], []),
        (np.clip(1.5e4 * (VALUES[:, 0] - 20), -32768, 32767).round(), []),
        (np.r_[1e4 * (VALUES[:, 0] - 20), -9999], []),
        (np.arange(900, 1000), []),
        ([0, 65535], []),
        ([0, 500, 999], []),
        ([0, 1e-17, 1], []),
        (VALUES[:, 0] * 1e29, []),
    ],
)
def test_only_isolated_codes_are_gaps(readings, codes):
    column = np.tile(np.r_[readings, codes], 2)
    record = rw.read(np.c_[column, column])
    assert_array_equal(np.isnan(record.values[:, 0]), np.isin(column, codes))


def test_codes_go_before_averaging():
    record = rw.read(np.where(LOST, -9999, VALUES), resample=10)
    assert np.abs(record.values - 20).max() < 3
