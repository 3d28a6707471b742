"""A Forward on two cortical surfaces, with labels, as MNE makes it from FreeSurfer's files."""

import mne
import numpy as np
import pytest
from scipy.spatial import ConvexHull

import rootward as rw
from rootward.simulate.rhythms import on_sensors, rhythms


@pytest.fixture(scope="module")
def cortex(tmp_path_factory):
    folder = tmp_path_factory.mktemp("subjects")
    (folder / "one/surf").mkdir(parents=True)
    shell = np.random.default_rng(0).normal(size=(120, 3))
    shell /= np.linalg.norm(shell, axis=1, keepdims=True)
    faces = ConvexHull(shell).simplices
    faces = np.where(np.linalg.det(shell[faces])[:, None] > 0, faces, faces[:, ::-1])
    for hemi, side in (("lh", -33), ("rh", 33)):
        white = shell * [28, 62, 40] + [side, 0, 45]
        mne.write_surface(folder / f"one/surf/{hemi}.white", white, faces)
    labels = [
        mne.Label(np.flatnonzero(way * shell[:, 1] > 0.5), hemi=hemi, name=f"{name}-{hemi}")
        for hemi in ("lh", "rh")
        for name, way in (("front", 1), ("back", -1))
    ]
    with mne.use_log_level("error"):
        montage = mne.channels.make_standard_montage("biosemi64")
        info = mne.create_info(montage.ch_names, 100, "eeg").set_montage(montage)
        space = mne.setup_source_space("one", "all", subjects_dir=folder, add_dist=False)
        head = mne.make_sphere_model((0, 0, 0.04), 0.09)
        # Sources near the skull are dropped, so the labels hold vertices that the Forward lacks.
        forward = mne.make_forward_solution(info, None, space, head, mindist=10)
        fixed = mne.convert_forward_solution(forward, force_fixed=True, use_cps=False)
        mne.write_forward_solution(folder / "one-fwd.fif", forward)
        assert forward["nsource"] < 240
        gain = [mne.forward.restrict_forward_to_label(fixed, it)["sol"]["data"] for it in labels]
        lead = np.column_stack([it[:, 0] / np.linalg.norm(it[:, 0]) for it in gain])
        volts = 1e-5 * on_sensors(rhythms(4, 60, 100, [(1, 2)]), lead)
        raw = mne.io.RawArray(volts.T, info).set_eeg_reference()
    raw.info["bads"] = ["Cz"]
    return raw, labels, {"free": forward, "fixed": fixed, "file": folder / "one-fwd.fif"}


@pytest.mark.parametrize("kind", ["free", "fixed", "file"])
def test_labels_of_a_cortical_forward_give_the_one_link(cortex, kind, pairs):
    raw, labels, forwards = cortex
    result = rw.granger(raw, forward=forwards[kind], regions=labels)
    assert pairs(result.links) == {("back-lh", "front-rh")}
    assert np.sign(result.positions["back-lh"][:2]).tolist() == [-1, -1]


def test_a_label_may_span_both_hemispheres(cortex, pairs):
    raw, labels, forwards = cortex
    regions = {"front": labels[0] + labels[2], "back": labels[1] + labels[3]}
    result = rw.granger(raw, forward=forwards["fixed"], regions=regions)
    assert pairs(result.links) == {("back", "front")}
