import struct
import sys

import edfio
import eeglabio.raw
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
    assert "1 rejected epoch, for: 'BAD'" in record.notes[-1]
    assert_array_equal(record.frame.loc[2], SAMPLES[:3, 400:600].T)
    epochs.save(tmp_path / "task-epo.fif", fmt="double")
    assert_array_equal(rw.read(tmp_path / "task-epo.fif").values, record.values)


@pytest.mark.parametrize("suffix", ["fif", "fif.gz", "edf", "bdf", "set"])
def test_files(raw, tmp_path, suffix):
    raw = mne.io.RawArray(SAMPLES[:3], raw.pick("eeg").info)
    raw.set_annotations(mne.Annotations([2], [1], ["BAD_move"]))
    path = tmp_path / f"rest_raw.{suffix}"
    (raw.save if "fif" in suffix else raw.export)(path)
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


def test_types_positions_and_filter_are_kept(raw):
    assert (rw.read(raw).positions, rw.read(raw).lowpass) == ({}, None)
    raw.set_montage("biosemi64").filter(None, 30)
    record = rw.read([raw, raw], columns=["Cz", "EOG"])
    assert (record.channel_types, record.lowpass) == ({"Cz": "eeg", "EOG": "eog"}, 30)
    assert record.positions == {"Cz": tuple(raw.info["chs"][1]["loc"][:3])}


def edf(path, rates, units=None, annotations=None):
    """Ten seconds of noise at each channel's rate. Returns the samples as the file holds them."""
    random = np.random.default_rng(0)
    signals = [
        edfio.EdfSignal(
            random.normal(size=10 * rate),
            rate,
            label=name,
            physical_dimension=(units or {}).get(name, "uV"),
        )
        for name, rate in rates.items()
    ]
    edfio.Edf(signals, annotations=annotations).write(path)
    return {signal.label: signal.data for signal in edfio.read_edf(path).signals}


@pytest.mark.parametrize("slow", [50, 30, 1])
@pytest.mark.parametrize("muscle", [100, 256])
def test_slower_channel_never_holds_its_future(tmp_path, slow, muscle):
    path = tmp_path / "NIGHT.EDF"
    written = edf(path, {"EEG Fz": 100, "EMG chin": muscle, "EEG Cz": slow})
    record = rw.read(path)
    assert (record.names, record.rate) == (("EEG Fz", "EEG Cz"), 100)
    assert_allclose(record.frame["EEG Fz"] * 1e6, written["EEG Fz"], atol=1e-9)
    own = record.frame["EEG Cz"].dropna()
    assert_allclose(own * 1e6, written["EEG Cz"], atol=1e-9)
    late = own.index - np.arange(10 * slow) / slow
    assert -1e-9 < late.min() <= late.max() < 0.01
    assert_array_equal(rw.read(mne.io.read_raw(path)).values, record.values)
    with pytest.raises(rw.DataError, match="upsampled"):
        rw.read(mne.io.read_raw(path, preload=True).crop(1, 5))


def test_labels_and_units_tell_what_is_not_eeg(tmp_path):
    names = ["EEG Fpz-Cz", "C3", "EOG horizontal", "EKG", "EMG1", "Resp nasal", "Oxygen"]
    edf(tmp_path / "night.edf", dict.fromkeys(names, 20), {"Oxygen": "%", "EKG": "mV"})
    assert rw.read(tmp_path / "night.edf").names == ("EEG Fpz-Cz", "C3")
    record = rw.read(tmp_path / "night.edf", columns=["EKG", "Oxygen"])
    assert record.units == {"EKG": "V", "Oxygen": "%"}
    assert record.channel_types == {"EKG": "ecg", "Oxygen": "misc"}


def test_edf_with_a_pause_and_latin_1_annotations(tmp_path):
    path = tmp_path / "rest.edf"
    marks = [
        edfio.EdfAnnotation(1.5, None, "les yeux ferm?s"),
        edfio.EdfAnnotation(8.5, 0.5, "BAD"),
    ]
    edf(path, {"Fz": 100, "Cz": 100}, annotations=marks)
    content = path.read_bytes().replace(b"EDF+C", b"EDF+D").replace(b"ferm?", b"ferm\xe9")
    for second in range(5, 10):
        content = content.replace(b"+%d\x14\x14\x00\x00" % second, b"+6%d\x14\x14\x00" % second)
    late = b"+68\x14\x14\x00+68.5\x150.5\x14BAD\x14"
    path.write_bytes(content.replace(late.replace(b"+6", b"+") + bytes(2), late))
    record = rw.read(path)
    assert list(record.bounds) == [0, 500, 850, 950]
    assert_allclose(record.index[[499, 500, 850]], [4.99, 65, 69])


def brainvision(path, markers):
    channels = "".join(f"Ch{n}={name},,1,V\n" for n, name in enumerate(["Fz", "Cz", "ECG"], 1))
    path.write_text(
        "Brain Vision Data Exchange Header File Version 1.0\n[Common Infos]\nDataFile=rest.eeg\n"
        "MarkerFile=rest.vmrk\nDataFormat=BINARY\nDataOrientation=MULTIPLEXED\n"
        "NumberOfChannels=3\nSamplingInterval=10000\n[Binary Infos]\nBinaryFormat=IEEE_FLOAT_32\n"
        f"[Channel Infos]\n{channels}"
    )
    path.with_suffix(".vmrk").write_text(
        "Brain Vision Data Exchange Marker File, Version 1.0\n[Common Infos]\nDataFile=rest.eeg\n"
        "[Marker Infos]\n" + "".join(f"Mk{n}={mark},1,0\n" for n, mark in enumerate(markers, 1))
    )
    SAMPLES[:3].T.astype("<f4").tofile(path.with_suffix(".eeg"))


def test_brainvision_segments_are_not_spliced(tmp_path):
    brainvision(tmp_path / "rest.vhdr", ["New Segment,,1", "New Segment,,401"])
    record = rw.read(tmp_path / "rest.vhdr")
    assert list(record.bounds) == [0, 400, 1000]
    assert_allclose(record.values, SAMPLES[:2].T, rtol=1e-6)
    assert "cut short" not in " ".join(record.notes)


def test_gdf(tmp_path):
    digits = (SAMPLES[:2] * 1e8).astype("<i2")
    header = b"GDF 1.25" + b"X X".ljust(160) + b"2024010100000000"
    header += struct.pack("<q44xq3I", 768, 10, 1, 1, 2) + b"Fz".ljust(16) + b"Cz".ljust(176)
    header += b"uV      " * 2 + struct.pack(
        "<4d4q", *[-1e4] * 2, *[1e4] * 2, *[-10_000] * 2, *[10_000] * 2
    )
    header += b" " * 160 + struct.pack("<4i64x", 100, 100, 3, 3)
    blocks = digits.reshape(2, 10, 100).swapaxes(0, 1).tobytes()
    (tmp_path / "rest.gdf").write_bytes(header + blocks + b"\x01" + bytes(7))
    record = rw.read(tmp_path / "rest.gdf")
    assert (record.names, record.rate) == (("Fz", "Cz"), 100)
    assert_allclose(record.values, digits.T * 1e-6)


def test_eeglab_in_hdf5(tmp_path):
    eeglabio.raw.export_set(str(tmp_path / "rest.set"), SAMPLES[:2], 100, ["Fz", "Cz"], fmt="v7.3")
    assert_allclose(rw.read(tmp_path / "rest.set").values, SAMPLES[:2].T, rtol=1e-6)


@pytest.mark.parametrize("suffix", ["edf", "bdf", "fif", "vhdr"])
def test_file_cut_short_is_noted(raw, tmp_path, suffix):
    path = cut = tmp_path / f"rest.{suffix}"
    if suffix == "vhdr":
        brainvision(path, ["New Segment,,1", "Stimulus,S 1,900"])
        cut = path.with_suffix(".eeg")
    else:
        raw = mne.io.RawArray(SAMPLES[:3], raw.pick("eeg").info)
        (raw.save if suffix == "fif" else raw.export)(path)
    whole = rw.read(path)
    assert "cut short" not in " ".join(whole.notes)
    # A FIF file can be read only if it is cut between two blocks, here of 1,216 bytes.
    cut.write_bytes(cut.read_bytes()[: -(56 + 2 * 1216) if suffix == "fif" else -2400])
    record = rw.read(path)
    assert "cut short" in record.notes[0]
    assert_array_equal(record.values, whole.values[: len(record.values)])
