import pandas as pd
import pytest

from rootward.simulate.column import CAUSE, SURGE, TARGET, deethaniser
from rootward.simulate.faults import FAULTS, faulty_plant


@pytest.mark.parametrize("seed", range(3))
def test_the_column_floods_after_the_duty_rises_and_then_weeps(seed):
    column = deethaniser(seed)
    assert column.shape == (3400, 12)
    assert list(column.attrs["units"]) == list(column)
    normal = column[: SURGE[0]]
    rises = (column[CAUSE] > normal[CAUSE].max()).argmax()
    floods = (column[TARGET] > 16).argmax()
    weeps = (column["lower_tray_temp"] < normal["lower_tray_temp"].min() - 10).argmax()
    assert SURGE[0] <= rises < floods < weeps
    assert abs(column[TARGET][-100:].mean() - 12) < 0.3


@pytest.mark.parametrize("fault", [each for each in FAULTS if each not in ("small", "none")])
def test_a_fault_changes_its_tag_from_the_event_on(fault):
    faulty, healthy = faulty_plant(fault), faulty_plant("none")
    start = faulty.event[0]
    pd.testing.assert_frame_equal(faulty.data[:start], healthy.data[:start])
    changed = (faulty.data != healthy.data)[start:].any()
    assert changed[faulty.cause]
    assert changed[faulty.effect] == (fault not in ("bias", "frozen"))
