import json
from pathlib import Path

import numpy as np
import pandas as pd

from rootward.simulate.rhythms import on_sensors, rhythms

LEAD = np.random.default_rng(0).normal(size=(8, 3))


def record(name, gain, seed):
    sources = rhythms(3, 30, 100, [(0, 1)], gain=gain, seed=seed)
    pd.DataFrame(on_sensors(sources, LEAD, 0.1, seed)).add_prefix("E").to_csv(name, index=False)


def test_sources_regions_and_bands(rootward):
    record("eeg.csv", 0.6, 0)
    np.save("lead.npy", LEAD)
    Path("regions.json").write_text(json.dumps({"back": [0, 2], "front": [1]}))
    line = "discover eeg.csv --rate 100 --method state-space --forward lead.npy --regions"
    run = rootward(f"{line} regions.json --components 2 --band wide 5 30 --out out")
    assert "back drives front" in run.out
    table = pd.read_csv("out/bands.csv").query("significant")
    assert table[["source", "band"]].values.tolist() == [["back", "wide"]]
    assert "Cannot read 'eeg.csv'" in rootward(f"{line} eeg.csv").err
    assert "two numbers" in rootward("discover eeg.csv --method var --band 8 13 alpha").err


def test_a_design_of_subjects_is_compared(rootward):
    for subject in range(8):
        record(f"{subject}.csv", 0.8 * (subject % 2), subject)
    np.save("lead.npy", LEAD)
    design = {
        "subject": list("abcdefgh"),
        "label": ["old", "young"] * 4,
        "score": [3, 1, 4, 1, 5, 9, 2, 6],
    }
    pd.DataFrame({"file": [f"{it}.csv" for it in range(8)], **design}).to_csv(
        "design.csv", index=False
    )
    run = rootward("compare design.csv --forward lead.npy --out out")
    assert "s0 drives s1 more in young than in old" in run.out
    assert set(pd.read_csv("out/subjects.csv")["subject"]) == set("abcdefgh")
    assert "lacks 'file', 'label'" in rootward("compare 0.csv").err
