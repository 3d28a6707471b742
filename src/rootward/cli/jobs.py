"""From options to calls of the library."""

import inspect
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import rootward
from rootward.cli.interruption import unwinding
from rootward.cli.options import ESTIMATOR, Table, flag
from rootward.cli.output import tell
from rootward.runtime.errors import DataError, import_extra

if TYPE_CHECKING:
    from rootward import Record, Result

METHODS: dict[str, tuple[str, Table]] = {
    "switching": ("discover", {}),
    "var": ("granger", {"conditional": True}),
    "pairwise": ("granger", {"conditional": False, "partial": False}),
    "mixture": ("mixture_granger", {}),
    "state-space": ("state_space_granger", {}),
    "transfer-entropy": ("transfer_entropy", {}),
    "mutual-information": ("mutual_information", {}),
}
"""Each method's function, and the arguments that its name settles."""

_SECONDS_TO_CONNECT = 10


def estimator(method: str, chosen: Table, n_jobs: int | None) -> Callable[["Record"], "Result"]:
    name, settled = METHODS[method]
    function = getattr(rootward, name)
    parameters = inspect.signature(function).parameters
    taken = [it for it in ESTIMATOR if it in parameters and it not in settled]
    if strays := [it for it in chosen if it not in taken]:
        raise DataError(
            f"--method {method} does not take {', '.join(map(flag, strays))}. "
            f"It takes: {', '.join(map(flag, taken))}."
        )
    return partial(function, **chosen, **settled, n_jobs=-1 if n_jobs is None else n_jobs)


def read(files: Sequence[Path | IO[bytes]], chosen: Table) -> "Record":
    options: dict[str, Any] = dict(chosen)
    for name in ("time", "trial", "header"):
        if options.pop(f"no_{name}", False) and options.setdefault(name, False):
            raise DataError(f"--{name} and --no-{name} contradict each other. Use one.")
    with unwinding():
        return rootward.read(files[0] if len(files) == 1 else files, **options)


def bands(given: list[tuple[str, str, str]] | None) -> dict[str, tuple[float, float]] | None:
    try:
        return {name: (float(low), float(high)) for name, low, high in given or ()} or None
    except ValueError as error:
        raise DataError("--band takes a name and two numbers, as in --band alpha 8 13.") from error


def compared(design: Any, reading: Table, **options: Any) -> "Result":
    """Every trial of a recording has that recording's row of the design."""
    from rootward.data.stretches import trial_bounds

    records = [read([file], reading) for file in design["file"]]
    by_trial = design.loc[design.index.repeat([len(trial_bounds(it)) - 1 for it in records])]
    others = by_trial.drop(columns=["file", "label", "subject"], errors="ignore")
    covariates = others.reset_index(drop=True) if len(others.columns) else None
    subjects = by_trial.get("subject")
    return rootward.compare(
        records, by_trial["label"], subjects=subjects, covariates=covariates, **options
    )


@contextmanager
def cluster(address: str | None) -> Iterator[None]:
    """Send parallel work to the Dask scheduler at `address`, if there is one."""
    if address is None:
        yield
        return
    from joblib import parallel_config

    distributed = import_extra("distributed", "dask", "--scheduler")
    try:
        client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise DataError(
            f"No Dask scheduler answers at {address!r}. Give the address that `dask scheduler` "
            "prints, such as tcp://HOST:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=_SECONDS_TO_CONNECT)
        except TimeoutError as error:
            raise DataError(
                f"The scheduler at {address!r} has no workers. Start some: dask worker {address}"
            ) from error
        # Dask's advice on sending data is for programmers, and each start needs all the rows.
        warnings.filterwarnings("ignore", "Sending large graph")
        with parallel_config(backend="dask"), distributed.get_task_stream(client) as tasks:
            yield
    if not tasks.data:
        tell("Note: This run had no tasks long enough to send to the cluster, so it ran here.")
