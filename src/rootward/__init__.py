"""What drives what in multivariate time series, and where a fault began."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rootward.data.record import Record as Record
    from rootward.io.reading import read as read
    from rootward.linear.system import LinearSystem as LinearSystem
    from rootward.methods.compare import compare as compare
    from rootward.methods.diagnose import diagnose as diagnose
    from rootward.methods.discover import discover as discover
    from rootward.methods.events import events as events
    from rootward.methods.granger import granger as granger
    from rootward.methods.inspect import inspect as inspect
    from rootward.methods.learn import learn as learn
    from rootward.methods.mixture_granger import mixture_granger as mixture_granger
    from rootward.methods.mutual_information import mutual_information as mutual_information
    from rootward.methods.state_space_granger import state_space_granger as state_space_granger
    from rootward.methods.transfer_entropy import transfer_entropy as transfer_entropy
    from rootward.results.diagnosis import Diagnosis as Diagnosis
    from rootward.results.graph import Result as Result
    from rootward.results.monitor import Monitor as Monitor
    from rootward.results.storage import load as load
    from rootward.runtime.errors import DataError as DataError

# Names load on first use, so that `rootward --help` does not wait for NumPy and pandas.
_HOMES = {
    "DataError": "runtime.errors",
    "Diagnosis": "results.diagnosis",
    "LinearSystem": "linear.system",
    "Monitor": "results.monitor",
    "Record": "data.record",
    "Result": "results.graph",
    "compare": "methods.compare",
    "diagnose": "methods.diagnose",
    "discover": "methods.discover",
    "events": "methods.events",
    "granger": "methods.granger",
    "inspect": "methods.inspect",
    "learn": "methods.learn",
    "load": "results.storage",
    "mixture_granger": "methods.mixture_granger",
    "mutual_information": "methods.mutual_information",
    "read": "io.reading",
    "state_space_granger": "methods.state_space_granger",
    "transfer_entropy": "methods.transfer_entropy",
}
__all__ = list(_HOMES)
__version__ = "0.2.0"


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rootward' has no attribute {name!r}")
    return getattr(import_module(f"rootward.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
