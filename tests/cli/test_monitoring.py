import json
from pathlib import Path

import pandas as pd
import pytest

from rootward.cli.following import GrowingFile


@pytest.fixture
def lines(rootward):
    """Those of plant.csv, once unit.rootward has been learnt from its normal rows."""
    lines = Path("plant.csv").read_bytes().splitlines(keepends=True)
    Path("normal.csv").write_bytes(b"".join(lines[:392]))
    assert rootward("learn normal.csv --out unit.rootward --false-alarms 1/week").status == 0
    return lines


def test_watch_exits_with_1_on_an_alarm_and_writes_its_files(rootward, lines):
    assert rootward("watch unit.rootward normal.csv").status == 0
    for _ in range(2):
        run = rootward("watch unit.rootward plant.csv --json --out morning")
    told = json.loads(run.out)
    assert (run.status, told["alarm"], told["events"][0]["cause"]) == (1, True, "duty")
    assert list(pd.read_csv("morning/events.csv")["cause"]) == ["duty"]
    assert "Families of like events" in Path("morning/report.html").read_text("utf-8")
    assert "is duty" in rootward("diagnose plant.csv --baseline unit.rootward").out


def test_events_lists_the_upset(rootward):
    run = rootward("events plant.csv --exclude-rows 0 10")
    assert run.status == 0
    assert "The cause is duty" in run.out


def test_bad_requests_exit_with_2(rootward, lines):
    rootward("diagnose plant.csv --event 400 600 --out cause")
    for line, words in [
        ("learn normal.csv --out normal.csv", "end in .rootward"),
        ("watch cause/result.rootward plant.csv", "no monitor"),
        ("watch unit.rootward plant.csv --follow --out there", "Leave out --out"),
        ("watch unit.rootward plant.csv --columns duty --columns temp", "lacks"),
    ]:
        run = rootward(line)
        assert (run.status, words in run.err) == (2, True)


@pytest.mark.parametrize("dated", [True, False])
def test_a_growing_file_gives_each_whole_row_once(export, dated):
    text = export.to_csv(index=dated).encode()
    file, batches = GrowingFile(Path("log.csv"), {}), []
    for stop in [3, 30, 75, *range(200, len(text), 2999), len(text)]:
        Path("log.csv").write_bytes(text[:stop])
        batches.append(file.new_rows())
    assert pd.concat(batches).to_numpy().tolist() == export.to_numpy().tolist()
    assert file.new_rows() is None


def test_a_file_that_starts_again_is_followed(export):
    file = GrowingFile(Path("log.csv"), {})
    for rows in (export[:100], export[100:300]):
        rows.to_csv("log.csv")
        assert file.new_rows().index.equals(rows.index)


def test_follow_tells_of_an_alarm_as_it_starts(launch, lines):
    with Path("log.csv").open("wb", buffering=0) as log:
        log.write(b"".join(lines[:380]))
        process = launch("watch unit.rootward log.csv --follow --json")
        log.write(b"".join(lines[380:420]) + lines[420][:21])
        told = json.loads(process.stdout.readline())
    assert (told["alarm"], told["cause"], told["stop"]) == (True, "duty", 418)
