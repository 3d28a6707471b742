"""A watch on a Dask cluster, which would otherwise wait for ever once it has no workers."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import TimeoutError as TaskTimeoutError
from typing import Any

from rootward.runtime.errors import DataError
from rootward.runtime.progress import announce

PATIENCE = 30.0
"""Seconds: long enough for Dask to restart a worker."""


@contextmanager
def watching(client: Any, pool: Any) -> Iterator[None]:
    """Make the joblib `pool` give up, if the cluster stays without a worker."""
    done, seen = threading.Event(), [time.monotonic()]

    def ask() -> None:
        # In a thread of its own, as a scheduler that is gone is slow to say so.
        while not done.wait(PATIENCE / 30):
            with suppress(Exception):
                if client.nthreads():
                    seen[0] = time.monotonic()

    def judge() -> None:
        told = False
        while not done.wait(PATIENCE / 30):
            waited = time.monotonic() - seen[0]
            if waited > PATIENCE / 6 and not told:
                announce(f"The cluster has no workers. Waiting up to {PATIENCE:.0f} s for one.")
            told = waited > PATIENCE / 6
            if waited > PATIENCE:
                pool.timeout = 0

    for watcher in (ask, judge):
        threading.Thread(target=watcher, daemon=True).start()
    try:
        yield
    except (TimeoutError, TaskTimeoutError) as error:
        raise DataError(
            "The Dask cluster has lost every worker. Start some and run again, or run without it."
        ) from error
    finally:
        done.set()
