import re
from types import SimpleNamespace

import pytest
from threadpoolctl import threadpool_info

from rootward import DataError
from rootward.runtime import progress
from rootward.runtime.errors import MissingExtraError, import_extra
from rootward.runtime.files import atomic_path
from rootward.runtime.parallel import parallel_map


def blas_threads(_=None):
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_tasks_run_on_one_blas_thread_and_the_setting_comes_back():
    before = blas_threads()
    assert list(parallel_map(blas_threads, range(4), label="", n_jobs=2)) == [{1}] * 4
    assert blas_threads() == before


def test_outcomes_keep_their_order_in_nested_maps():
    def row(first):
        return list(parallel_map(lambda second: (first, second), range(3), label=""))

    assert list(parallel_map(row, iter(range(5)), label="", n_jobs=2)) == [
        [(first, second) for second in range(3)] for first in range(5)
    ]


def test_no_workers_is_refused():
    with pytest.raises(DataError, match="n_jobs is 0"):
        list(parallel_map(abs, [1, 2], label="", n_jobs=0))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def write_then_stop(path):
        with atomic_path(path) as scratch:
            scratch.write_text("half")
            raise KeyboardInterrupt

    (path := tmp_path / "links.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_then_stop(path)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("links.csv", "old")]


def test_a_missing_extra_is_named():
    with pytest.raises(MissingExtraError, match=r"pip install '\.\[eeg\]'"):
        import_extra("rootward_has_no_such_module", "eeg", "Reading EDF")


def test_only_the_outermost_long_stage_reports(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", -1)
    monkeypatch.setattr(progress, "LOGGED_SECONDS", -1)
    with progress.stage("Outer", 2) as outer, progress.stage("Inner") as inner:
        outer()
        inner()
    captured = capsys.readouterr()
    assert (captured.out, captured.err) == ("", "Outer: 50% done, about 1 s left\n")


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only when the test says, with a line for every step."""
    now = [0.0]
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr(progress, "LOGGED_EVERY", 0)
    return now


def test_what_is_left_is_of_the_whole_job_at_the_pace_so_far(clock, capsys):
    with progress.stage("Job"):
        with progress.stage("Search", share=0.5, expected=5):
            clock[0] += 17 + 6
            progress.discount(17)
            progress.iterated()
        with progress.stage("Tests", 2, share=0.5) as advance:
            clock[0] += 30
            advance()
    assert capsys.readouterr().err.splitlines() == [
        "Search: 10% done, about 50 s left",
        "Tests: 75% done, about 12 s left",
    ]


def test_work_that_outlasts_what_was_expected_goes_on_and_is_never_called_done(clock, capsys):
    with progress.stage("Search", expected=2):
        for _ in range(6):
            clock[0] += 5
            progress.iterated()
    done = [int(it) for it in re.findall(r"(\d+)% done", capsys.readouterr().err)]
    assert len(set(done)) == 6
    assert done == sorted(done)
    assert done[-1] < 100
