import errno
import inspect
import json
import sys
from pathlib import Path

import pandas as pd
import pytest

import rootward as rw
from rootward.cli import jobs, options
from rootward.results.finding import Finding

FILES = ["links.csv", "report.html", "result.rootward"]


def listing(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def told(run):
    assert run.status == 0, run.err
    return json.loads(run.out, parse_constant=pytest.fail)


def test_discover_prints_words_and_writes_three_files(rootward):
    run = rootward("discover plant.csv --out out")
    assert run.status == 0
    assert "duty raises temp after 1 min, by 0." in run.out
    assert "°C per MW" in run.out
    assert "temp lowers flow after 2 min" in run.out
    assert "operating mode" in run.out

    assert "Set aside, as the notes explain: spare." in run.out
    assert "Note:" in run.err
    assert "Note:" not in run.out
    assert listing("out") == FILES
    pd.testing.assert_frame_equal(
        rw.load("out/result.rootward").links, rw.discover("plant.csv").links
    )


@pytest.mark.parametrize("method", jobs.METHODS)
def test_every_method_finds_the_first_link(rootward, export, method):
    export[:400].to_csv("calm.csv")
    quick = ["--estimator", "gaussian"] if method.endswith(("entropy", "information")) else []
    links = told(rootward(f"discover calm.csv --json --method {method}", *quick))["links"]
    assert ("duty", "temp") in [(it["source"], it["target"]) for it in links if it["significant"]]


def test_every_python_option_is_on_the_command_line():
    functions = [rw.read, rw.diagnose, *(getattr(rw, name) for name, _ in jobs.METHODS.values())]
    wanted = {name for function in functions for name in inspect.signature(function).parameters}
    offered = {*options.READER, *options.ESTIMATOR, *options.DIAGNOSIS, *options.RUN}
    assert wanted - offered == {"data"}


def test_options_reach_the_reader_and_the_estimator(rootward):
    line = "discover plant.csv --json --lags 1,3 --modes 1 --forbid duty temp --exclude-rows 0 50"
    result = told(rootward(f"{line} --columns duty --columns t* --resample 2min --n-jobs 1"))
    assert (result["variables"], result["interval"]) == (["duty", "temp"], 120)
    assert result["lags"] == [1, 3]
    assert result["settings"]["forbid"] == [["duty", "temp"]]
    assert result["settings"]["exclude_rows"] == [["0", "50"]]


def test_several_files_are_trials_and_json_ignores_their_names(rootward, export):
    for name, part in zip("abxy", [export[:300], export[300:]] * 2, strict=True):
        part.to_csv(f"{name}.csv")
    first = rootward("discover a.csv b.csv --json --method var")
    assert first.out == rootward("discover x.csv y.csv --json --method var").out
    strengths = list(rw.granger(["a.csv", "b.csv"]).links["strength"])
    assert [link["strength"] for link in told(first)["links"]] == strengths


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("discover absent.csv", "absent.csv"),
        ("discover plant.csv --method var --modes 2", "--method var does not take --modes"),
        ("discover plant.csv --method var --no-conditional", "does not take --conditional"),
        ("discover plant.csv --method pairwise --partial", "does not take --partial"),
        ("discover plant.csv --method var --step 5", "Give --window too"),
        ("discover plant.csv --method magic", "magic"),
        ("discover plant.csv --lags many", "lags"),
        ("discover plant.csv --fdr 2", "fdr"),
        ("discover plant.csv --n-jobs 0", "-1 for every core"),
        ("discover plant.csv --rate 1/0", "rate"),
        ("discover plant.csv --columns dutty", "Did you mean 'duty'"),
        ("discover plant.csv --time time --no-time", "contradict"),
        ("discover plant.csv --out plant.csv", "Cannot write"),
        ("discover plant.csv --out plant.csv/deeper", "Cannot write"),
        ("diagnose plant.csv --target flw", "Did you mean 'flow'"),
        ("diagnose plant.csv --baseline plant.csv --baseline-rows 0 9", "Use one"),
        ("report plant.csv", "not a saved rootward result"),
        ("demo --out plant.csv", "Cannot write"),
    ],
)
def test_bad_input_exits_with_2_and_a_reason(rootward, line, words):
    run = rootward(line)
    assert (run.status, run.out) == (2, "")
    assert words in run.err
    assert listing(".") == ["plant.csv"]


def test_a_missing_extra_is_named(rootward, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    run = rootward("discover plant.csv --scheduler anywhere")
    assert run.status == 2
    assert "'dask' extra" in run.err


def test_an_input_is_never_overwritten(rootward):
    before = Path("plant.csv").rename("links.csv").read_bytes()
    run = rootward("discover links.csv --method var --out .")
    assert (run.status, Path("links.csv").read_bytes()) == (2, before)
    rw.granger("links.csv").save("saved.html")
    assert "is an input" in rootward("report saved.html").err


@pytest.mark.parametrize(
    ("mishap", "status"), [(OSError(errno.ENOSPC, "No space left"), 2), (KeyboardInterrupt(), 130)]
)
def test_a_mishap_while_writing_changes_nothing(rootward, monkeypatch, mishap, status):
    def fail(*_):
        raise mishap

    Path("old").mkdir()
    Path("old/report.html").write_text("earlier")
    monkeypatch.setattr(Finding, "save", fail)
    for out in ("old", "new/deeper"):
        assert rootward(f"discover plant.csv --method pairwise --out {out}").status == status
    assert (listing("."), listing("old")) == (["old", "plant.csv"], ["report.html"])
    assert Path("old/report.html").read_text() == "earlier"


def test_report_gives_the_same_page_again_and_graph_files(rootward):
    rootward("discover plant.csv --out out")
    for option, path in (("", "out/result.html"), ("--out again", "again/report.html")):
        assert rootward(f"report out/result.rootward {option}").status == 0
        assert Path(path).read_bytes() == Path("out/report.html").read_bytes()
    rootward("report out/result.rootward --out graph.dot")
    assert '"duty" -> "temp"' in Path("graph.dot").read_text(encoding="utf-8")


def test_diagnose_names_the_cause(rootward, export):
    run = rootward("diagnose plant.csv --target flow --out out --event 2024-05-01T06:40 2024-05-02")
    assert "duty" in run.out.splitlines()[0]
    assert "duty → temp → flow" in run.out
    assert listing("out") == ["ranking.csv", *FILES[1:]]
    export[:400].to_csv("normal.csv")
    export[400:].to_csv("event.csv")
    for line in (
        "event.csv --baseline normal.csv",
        "plant.csv --event 400 600 --baseline-rows 0 300",
    ):
        assert told(rootward(f"diagnose {line} --json"))["ranking"][0]["variable"] == "duty"


def test_inspect_says_what_was_read(rootward):
    run = rootward("inspect plant.csv")
    assert "4 variables by 600 rows" in run.out
    assert "constant" in run.out
    table = told(rootward("inspect plant.csv --json"))["table"]
    assert [it["variable"] for it in table if not it["used"]] == ["spare"]


def test_the_demo_finds_why_the_column_floods(rootward):
    run = rootward("demo")
    assert "reboiler_duty" in run.out.splitlines()[0]
    assert "Typical stay" in run.out
    assert listing("rootward-demo") == sorted([*FILES, "ranking.csv", "simulated-column.csv"])
    assert rw.read("rootward-demo/simulated-column.csv").values.shape == (3400, 12)
    assert "simulated" in Path("rootward-demo/report.html").read_text(encoding="utf-8")


def test_report_takes_the_folder_of_a_run(rootward):
    rootward("discover plant.csv --method var --out out")
    assert rootward("report out --out graph.dot").status == 0
    assert Path("graph.dot").read_text().startswith("digraph")


@pytest.mark.parametrize("line", ["report out", "discover plant.csv"])
def test_a_file_name_does_not_become_a_folder(rootward, line):
    rootward("discover plant.csv --method var --out out")
    run = rootward(f"{line} --out page.pdf")
    assert (run.status, Path("page.pdf").exists()) == (2, False)
    assert "names a file" in run.err


def test_a_negative_seed_is_bad_usage(rootward):
    assert rootward("discover plant.csv --seed -1").status == 2


def test_a_data_file_is_not_replaced_by_a_table(rootward):
    before = Path("plant.csv").read_bytes()
    rootward("discover plant.csv --method var --out out")
    Path("links.csv").write_bytes(before)
    for line in ("report out --out plant.csv", "discover plant.csv --out ."):
        run = rootward(line)
        assert (run.status, run.out) == (2, "")
        assert "did not write" in run.err
    assert Path("plant.csv").read_bytes() == Path("links.csv").read_bytes() == before
    assert rootward("report out --out out/links.csv").status == 0


def test_the_home_folder_is_expanded_everywhere(rootward, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(Path("home").absolute()))
    Path("plant.csv").rename("~$plant.txt")
    assert rootward("discover ~$plant.txt --method var --out=~/out").status == 0
    assert rootward("report ~/out --out=~/graph.dot").status == 0
    rw.load("~/out/result.rootward").save("~/again")
    assert (listing("."), listing("home")) == (
        ["home", "~$plant.txt"],
        ["again", "graph.dot", "out"],
    )


def test_advice_to_give_several_columns_repeats_the_flag(rootward):
    rows = (f"{t},{tag},{room},{t % 7}.5\n" for t in range(20) for tag in "ab" for room in "XY")
    Path("long.csv").write_text("time,tag,room,value\n" + "".join(rows))
    assert "--tag 'tag' --tag 'room' and --value 'value'" in rootward("inspect long.csv").err
    assert "4 variables by 20 rows" in rootward("inspect long.csv --tag tag --tag room").out
