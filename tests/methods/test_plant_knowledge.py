import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import rootward as rw
from rootward.data.loops import loops_of, manual_spells
from rootward.data.panel import Panel
from rootward.data.screening import prepare
from rootward.data.shutdowns import shutdown_rows
from rootward.links.narrowing import narrowed
from rootward.links.samples import into_sample
from rootward.simulate.loops import control_loops
from rootward.simulate.reactor import MANUAL, SHUTDOWN, reactor


def slow(rng, rows, size, pole=0.9):
    return lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.normal(size=(rows, size)), axis=0)


def found(result):
    return set(result.significant_links()[["source", "target"]].itertuples(index=False, name=None))


def kinds(result):
    return {note.kind: note for note in result.note_data}


@pytest.fixture(scope="module")
def unit():
    return reactor()


@pytest.mark.parametrize(
    "estimate",
    [
        rw.discover,
        rw.granger,
        rw.state_space_granger,
        rw.mixture_granger,
        lambda data, **more: rw.transfer_entropy(data, estimator="gaussian", **more),
    ],
)
def test_every_estimator_heeds_the_sheet(estimate):
    values = np.random.default_rng(0).normal(size=(600, 3))
    values[1:, 1] += values[:-1, 0]
    values[1:, 2] += values[:-1, 1]
    data = pd.DataFrame(values, columns=list("abc"))
    result = estimate(data, tags={"a": {"description": "Feed"}, "b": {"upstream": "c"}})
    assert ("a", "b") in found(result)
    assert ("b", "c") not in found(result)
    assert result.descriptions == {"a": "Feed"}


def test_roles_make_inputs_alarms_counters_and_angles():
    rng = np.random.default_rng(0)
    x = slow(rng, 400, 4)
    data = pd.DataFrame(
        {
            "feed": x[:, 0],
            "alarm": (x[:, 0] > 1) * 1.0,
            "net": (0.2 + x[:, 1]).cumsum(),
            "wind": (5 * x[:, 2] + 348) % 360,
            "other": x[:, 3],
        }
    )
    roles = {"feed": "input", "alarm": "alarm", "net": "counter", "wind": "angle"}
    known = prepare(rw.read(data, tags={k: {"role": it} for k, it in roles.items()})).preparation
    assert {it.variable: it.kind for it in known.transforms} == {
        "net": "totaliser",
        "wind": "angle",
    }
    assert known.scale[known.names.index("wind")] == pytest.approx(5 * x[:, 2].std())
    assert known.allowed[known.names.index("feed")].sum() == 1
    assert known.allowed[:, known.names.index("alarm")].sum() == 1


def test_an_alarm_is_never_blamed():
    data = pd.DataFrame(slow(np.random.default_rng(0), 900, 3), columns=list("abc"))
    data.loc[700:, "a"] += 8
    data["high"] = (data.index >= 690) * 1.0
    tags = {"high": {"role": "alarm"}, "a": {"description": "Feed"}}
    diagnosis = rw.diagnose(data, event=(680, 900), tags=tags)
    assert diagnosis.causes == ["a"]
    assert "a (Feed)" in diagnosis.verdict[0]
    assert "alarm" in diagnosis.ranking.set_index("variable")["reason"]["high"]


def test_a_loop_that_settles_within_a_row_shows_upsets_in_its_output():
    rng = np.random.default_rng(0)
    pressure, noise = slow(rng, 1500, 1)[:, 0], 0.1 * rng.normal(size=(2, 1500))
    data = pd.DataFrame({"p": pressure, "F.PV": noise[0], "F.OP": noise[1] - np.roll(pressure, 1)})
    assert not loops_of(rw.read(data))[0].shows_its_law(data.to_numpy())
    assert ("p", "F.OP") in found(rw.granger(data))


@pytest.mark.parametrize(
    "mode",
    [
        lambda it: it,
        lambda it: it.mask((it == "AUTO") & (np.arange(len(it)) < 4000), "CAS"),
        lambda it: it.map({"AUTO": 0, "MAN": 1}),
        lambda it: it.map({"AUTO": 16, "MAN": 8}).where(it != it.shift()),
        None,
    ],
    ids=["words", "three words", "1 for manual", "codes on change", "no mode tag"],
)
def test_a_spell_in_manual_is_recognised(unit, mode):
    data = unit.data.drop(columns="TC102.MODE")
    data = data if mode is None else data.assign(**{"TC102.MODE": mode(unit.data["TC102.MODE"])})
    ((loop, rows),) = manual_spells(rw.read(data)).items()
    assert loop.name == "TC102"
    assert np.flatnonzero(rows)[[0, -1]] == pytest.approx([MANUAL.start, MANUAL.stop - 1], abs=1)
    assert rows[MANUAL].all()


def test_a_shutdown_is_found_and_a_turndown_is_not(unit):
    down = shutdown_rows(rw.read(unit.data))
    assert down[SHUTDOWN].all()
    assert down.sum() < 1.3 * (SHUTDOWN.stop - SHUTDOWN.start)
    values = 100 + slow(np.random.default_rng(0), 2000, 6)
    values[500:900] -= 60
    assert not shutdown_rows(rw.read(values)).any()


def test_neither_is_learnt_as_normal(unit):
    data = unit.data.iloc[3800:7600]
    monitor = rw.learn(data, tags=unit.tags, n_jobs=1)
    assert monitor.n_modes == 1
    assert monitor.normal["low"]["FC101.PV"] > 85
    assert monitor.rows < len(data) - 540
    events = monitor.watch(data).events
    assert events["cause"][(events["start"] - (MANUAL.start - 3800)).abs().idxmin()] == "TC102.MODE"
    assert {"shutdown", "manual"} <= set(kinds(monitor))


@pytest.mark.parametrize("stored", ["blank", "held", "interpolated"])
def test_a_lab_value_is_explained_however_it_is_stored(stored):
    rng = np.random.default_rng(0)
    data = pd.DataFrame(slow(rng, 4801, 4, 0.97), columns=list("abcd"))
    lab = 2 * data["a"].shift(37).bfill() - data["b"].shift(3).bfill() + rng.normal(0, 0.2, 4801)
    lab = lab.where(data.index % 100 == 0)
    data["lab"] = {"blank": lab, "held": lab.ffill(), "interpolated": lab.interpolate()}[stored]
    result = rw.discover(data, modes=1, n_jobs=1)
    links = result.significant_links().query("target == 'lab'").set_index("source")
    assert links["delay"].to_dict() == pytest.approx({"a": 37, "b": 3}, abs=2)
    assert result.effect("a", "lab")["response"].iloc[-1] == pytest.approx(2, abs=0.2)
    assert result.drivers("lab")["origin"].tolist()[:2] == ["a", "b"]
    assert "missing" not in repr(result)
    assert not any("as gaps" in note for note in result.notes)
    assert rw.inspect(data).table["gaps"]["lab"] == 0


@pytest.mark.parametrize("pole", [0.0, 0.9, 0.9999])
def test_the_search_over_delays_keeps_its_level(pole):
    rng, p = np.random.default_rng(1), []
    stale = np.zeros((4000, 21), dtype=bool)
    stale[:, 0] = np.arange(4000) % 100 > 0
    for _ in range(15):
        panel = Panel.plain(slow(rng, 4000, 21, pole), stale=stale)
        p += into_sample(panel, 0, np.arange(21) > 0, conditional=True)[2, 1:].tolist()
    assert 0 < np.mean(np.array(p) < 0.05) < 0.09


def test_a_wide_record_is_narrowed_past_its_shutdown_to_the_sources_of_a_lab_value(unit):
    others = 100 + slow(np.random.default_rng(0), len(unit.data), 40)
    others[SHUTDOWN] *= 0.01
    record = rw.read(unit.data.join(pd.DataFrame(others, unit.data.index).add_prefix("x")))
    names = narrowed(record, [record.names.index("QI305")]).names
    assert {"TI201", "TC102.PV", "TC102.SP", "TC102.MODE", "FC101.PV"} <= set(names)
    assert not any(name.startswith("x") for name in names)


def test_a_controller_sees_only_its_own_loop():
    result = rw.discover(control_loops("none", loops=4, rows=1000).data, modes=1)
    into_outputs = {(s, t) for s, t in found(result) if t.endswith("op")}
    assert into_outputs
    assert all(s == t.replace(".op", ".pv") for s, t in into_outputs)
    assert kinds(result)["ruled out"].numbers["links"] == 4 * 6


def test_a_diagnosis_says_when_the_plant_was_down_or_in_manual(unit):
    diagnosis = rw.diagnose(unit.data, baseline=(3000, 4200), event=(4200, 7400), n_jobs=1)
    seen = {note.kind: note for note in diagnosis.findings}
    assert seen["seen: shutdown"].numbers["when"].startswith("2024-03-09 23:")
    assert seen["seen: manual"].variables == ("TC102",)


def test_inputs_that_drive_only_a_lab_value_are_enough(unit):
    data = unit.data[["TI201", "FC101.PV", "QI305"]].iloc[4700:]
    tags = {"TI201": {"role": "input"}, "FC101.PV": {"role": "input"}}
    assert ("TI201", "QI305") in found(rw.discover(data, tags=tags, modes=1, n_jobs=1))
    with pytest.raises(rw.DataError, match="leave no link to test"):
        rw.discover(data.drop(columns="QI305"), tags=tags)
