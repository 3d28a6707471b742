import runpy
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("agg")

EXAMPLES = runpy.run_path(str(Path(__file__).parents[1] / "results" / "examples.py"))


@pytest.fixture(scope="session")
def example():
    """A function from the name of a kind of result to a small one."""
    return EXAMPLES["example"]


@pytest.fixture(scope="session")
def names():
    """The awkward names of the examples' variables."""
    return EXAMPLES["NAMES"]


@pytest.fixture(params=EXAMPLES["MAKERS"])
def kind(request):
    return request.param
