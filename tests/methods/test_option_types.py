"""An option of the wrong type is named in a DataError."""

import inspect

import numpy as np
import pytest

import rootward as rw

X = np.random.default_rng(0).normal(size=(200, 3))
FLAGS = [
    (name, option.name)
    for name in rw.__all__
    if inspect.isfunction(function := getattr(rw, name))
    for option in inspect.signature(function).parameters.values()
    if isinstance(option.default, bool) or option.name == "dayfirst"
]


@pytest.mark.parametrize(("name", "option"), FLAGS)
@pytest.mark.parametrize("value", [np.array([True, False]), "no"], ids=["array", "word"])
def test_a_flag_is_true_or_false(name, option, value):
    needed = {"compare": {"conditions": [0, 1]}}.get(name, {})
    with pytest.raises(rw.DataError, match=f"{option} is .*True or False"):
        getattr(rw, name)(X, *needed.values(), **{option: value})


def test_the_options_of_results_are_checked():
    result, several = rw.granger(X, conditional=np.True_), np.array([0, 1])
    for ask in result.matrix, result.system, result.significant_links, result.to_networkx:
        with pytest.raises(rw.DataError, match="no mode"):
            ask(mode=several)
    with pytest.raises(rw.DataError, match="net is"):
        result.outflow(net=several)
    with pytest.raises(rw.DataError, match="generalised is"):
        result.system().pdc(generalised=several)


@pytest.mark.parametrize("rows", [[[1, 2], [3]], [[1, 2], 3], [[1, 10**400], [1, 2]], [[[]]]])
def test_a_malformed_nested_list_is_refused(rows):
    with pytest.raises(rw.DataError):
        rw.read(rows)
