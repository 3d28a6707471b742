import json

from rootward.simulate.reactor import reactor


def test_the_commands_take_a_tag_sheet(rootward):
    unit = reactor()
    unit.data.iloc[:4000].to_csv("unit.csv")
    unit.tags.to_csv("tags.csv", index=False)
    assert "Drum pressure, output" in rootward("inspect unit.csv --tags tags.csv").out
    cycling = "diagnose unit.csv --tags tags.csv --oscillation"
    out = rootward(f"{cycling} --out out").out
    assert "starts at LC301.PV (Drum level)" in out
    assert "Looks like" in out
    cycles = json.loads(rootward(f"{cycling} --json").out)["cycles"]
    assert {it["source"]: it["looks_like"] for it in cycles} == {
        "LC301": "valve",
        "PC303": "tuning",
    }
    assert "Cannot read the tag sheet" in rootward("discover unit.csv --tags none.csv").err
