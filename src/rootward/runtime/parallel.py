"""One parallel map, on threads by default and on any joblib back end on request."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from numbers import Integral
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller sees it)
from joblib import Parallel, cpu_count, delayed
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from rootward.runtime.cluster import watching
from rootward.runtime.errors import DataError
from rootward.runtime.progress import stage

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_lock = threading.Lock()
_limits: list[Any] = []
_inside_task = threading.local()


@cache
def _cores() -> int:
    return int(cpu_count())


@cache
def _controller() -> Any:
    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that tasks neither oversubscribe nor round differently.

    NumPy's and SciPy's thread pools also spin against each other, which can triple a fit's time.
    The limit is process-wide: the last thread to leave restores the first one's setting.
    """
    with _lock:
        _limits.append(None if _limits else _controller().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if (limit := _limits.pop()) is not None:
                limit.restore_original_limits()


def _run(function: Callable[[Item], Outcome], item: Item) -> Outcome:
    _inside_task.active = True
    try:
        with single_threaded_blas():
            return function(item)
    finally:
        _inside_task.active = False


def _on_threads(
    function: Callable[[Item], Outcome], items: Iterable[Item], n_jobs: int
) -> Iterator[Outcome]:
    """joblib polls for results every 10 ms, which is longer than most passes over the rows."""
    with ThreadPoolExecutor(n_jobs if n_jobs > 0 else max(_cores() + 1 + n_jobs, 1)) as pool:
        yield from pool.map(function, items)


def _on_back_end(
    function: Callable[[Item], Outcome], items: Iterable[Item], n_jobs: int
) -> Iterator[Outcome]:
    backend, _ = get_active_backend(prefer="threads")
    # The multiprocessing back end can neither stream its results nor pickle a closure.
    usable = None if backend.supports_return_generator else "threading"
    pool = Parallel(n_jobs, usable, prefer="threads", return_as="generator")
    with watching(backend.client, pool) if hasattr(backend, "client") else nullcontext():
        yield from pool(delayed(function)(item) for item in items)


def _has_back_end() -> bool:
    """Whether the user has chosen a cluster, or a number of workers, through joblib."""
    backend, n_jobs = get_active_backend()
    return hasattr(backend, "client") or n_jobs not in (None, 1)


def check_jobs(n_jobs: object) -> int:
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise DataError(f"n_jobs is {n_jobs!r}. Use a number of workers, or -1 for every core.")
    return int(n_jobs)


def parallel_map(
    function: Callable[[Item], Outcome],
    items: Iterable[Item],
    *,
    label: str,
    n_jobs: int = -1,
    local: bool = False,
    small: bool = False,
    share: float = 0.0,
) -> Iterator[Outcome]:
    """Yield `function(item)` in order, reading `items` lazily and showing progress as `label`.

    Tasks must not change shared state, as they may run in other processes. A map inside a task
    runs in that task's thread. `local` tasks stay on this process's threads under any back end:
    they are those that are short beside the data they read. `small` tasks are too short to gain
    from threads, and run in turn unless a back end has been chosen. `share` is as in `stage`.
    """
    if getattr(_inside_task, "active", False):
        yield from map(function, items)
        return
    check_jobs(n_jobs)
    total = len(items) if isinstance(items, Sized) else None
    with stage(label, total, share=share) as advance, single_threaded_blas():
        if total == 1 or n_jobs == 1 or (small and (local or not _has_back_end())):
            outcomes: Iterator[Outcome] = (_run(function, item) for item in items)
        elif local:
            outcomes = _on_threads(partial(_run, function), items, n_jobs)
        else:
            outcomes = _on_back_end(partial(_run, function), items, n_jobs)
        for outcome in outcomes:
            advance()
            yield outcome
