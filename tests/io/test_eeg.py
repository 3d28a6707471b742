import sys

import mne
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rootward as rw
from rootward.runtime.errors import MissingExtraError

mne.set_log_level("error")
SAMPLES = np.random.default_rng(0).normal(size=(5, 1000)) * 1e-5


@pytest.fixture
def raw():
    info = mne.create_info(["Fz", "Cz", "Pz", "EOG", "STI"], 100, ["eeg"] * 3 + ["eog", "stim"])
    return mne.io.RawArray(SAMPLES.copy(), info, first_samp=250)


def test_raw_keeps_names_rate_and_good_channels(raw):
    raw.info["bads"] = ["Cz"]
    record = rw.read(raw)
    assert (record.names, record.rate, record.units["Fz"]) == (("Fz", "Pz"), 100, "V")
    assert_array_equal(record.values, SAMPLES[[0, 2]].T)
    assert "'Cz'" in record.notes[0]
    assert rw.read(raw, columns=["?z", "EOG"]).names == ("Fz", "Pz", "EOG")


@pytest.mark.parametrize("date", [None, 1e9])
def test_bad_spans_agree_with_mne(raw, date):
    raw.set_meas_date(date)
    raw.set_annotations(mne.Annotations([0, 2, 5], [0.5, 1, 2], ["bad", "BAD_blink", "task"]))
    record = rw.read(raw)
    assert list(record.bounds) == [0, 150, 850]
    expected = raw.get_data("eeg", reject_by_annotation="NaN").T
    assert_array_equal(record.labelled(record.values, record.names), expected)


def test_span_bad_on_one_channel_is_a_gap_there(raw):
    raw.set_annotations(mne.Annotations([2], [1], ["BAD_pop"], ch_names=[["Cz"]]))
    assert np.isnan(rw.read(raw).values).sum(axis=0).tolist() == [0, 100, 0]
    assert_array_equal(raw.get_data(), SAMPLES)


def test_joined_recordings_are_not_spliced(raw):
    assert list(rw.read(mne.concatenate_raws([raw.copy(), raw])).bounds) == [0, 1000, 2000]


def test_epochs(raw, tmp_path):
    raw.set_annotations(mne.Annotations([2.5], [0.1], ["BAD"]))
    epochs = mne.make_fixed_length_epochs(raw, 2)
    record = rw.read(epochs)
    assert len(epochs.events) == 5
    assert list(record.bounds) == [0, 200, 400, 600, 800]
    assert_array_equal(record.frame.loc[2], SAMPLES[:3, 400:600].T)
    epochs.save(tmp_path / "task-epo.fif", fmt="double")
    assert_array_equal(rw.read(tmp_path / "task-epo.fif").values, record.values)


@pytest.mark.parametrize("suffix", ["fif", "edf", "bdf", "set"])
def test_files(raw, tmp_path, suffix):
    raw = mne.io.RawArray(SAMPLES[:3], raw.pick("eeg").info)
    raw.set_annotations(mne.Annotations([2], [1], ["BAD_move"]))
    path = tmp_path / f"rest_raw.{suffix}"
    (raw.save if suffix == "fif" else raw.export)(path)
    record = rw.read(path)
    assert (record.names, record.rate) == (("Fz", "Cz", "Pz"), 100)
    assert list(record.bounds) == [0, 200, 900]
    assert_allclose(record.values, rw.read(raw).values, atol=2e-9)


def test_eeglab_epochs(raw, tmp_path):
    raw = mne.io.RawArray(SAMPLES[:3], raw.pick("eeg").info)
    mne.make_fixed_length_epochs(raw, 2, preload=True).export(tmp_path / "task.set")
    record = rw.read(tmp_path / "task.set")
    assert len(record.stretches) == 5
    assert_allclose(record.values, SAMPLES[:3].T, rtol=1e-6)


def test_damaged_file_and_missing_extra(tmp_path, monkeypatch):
    (tmp_path / "rest.edf").write_text("not a recording")
    with pytest.raises(rw.DataError, match=r"rest\.edf: MNE cannot read it"):
        rw.read(tmp_path / "rest.edf")
    monkeypatch.setitem(sys.modules, "mne", None)
    with pytest.raises(MissingExtraError, match="eeg"):
        rw.read(tmp_path / "rest.edf")
