"""Compilation of the recursions that BLAS cannot do. Import this only where a kernel is needed."""

import time
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

from rootward.runtime.progress import announce, discount

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered so that loops vectorise; NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS = {"fastmath": _FAST_MATH, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function, **options: bool) -> Function:
    """Compile on first call, cache on disk where that can be written, and release the GIL."""
    compiled = njit(nogil=True, **_OPTIONS, **options)(function)
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        try:
            compiled.enable_caching()
        except RuntimeError:
            _FirstRunNotice.when = "in each run, until NUMBA_CACHE_DIR names a writable folder"
    return cast(Function, compiled)


def flat_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so counts no references to its arrays."""
    return kernel(function, _nrt=False)


def inner(function: Function) -> Function:
    """A step of a kernel, which allocates nothing.

    It counts no references to its arrays: where they are many, that takes longer than the step.
    """
    return cast(Function, njit(_nrt=False, no_cpython_wrapper=True, **_OPTIONS)(function))


class _FirstRunNotice(event.Listener):  # type: ignore[misc]
    announced, depth, began = False, 0, 0.0
    when = "the first time only"

    def on_start(self, compilation: Any) -> None:
        # Numba compiles under one lock, and a kernel's steps while it compiles the kernel.
        self.depth, self.began = self.depth + 1, self.began if self.depth else time.monotonic()
        ours = compilation.data["dispatcher"].py_func.__module__.startswith("rootward.")
        if ours and not self.announced:
            self.announced = True
            announce(f"Compiling for this machine. This takes up to half a minute, {self.when}.")

    def on_end(self, compilation: Any) -> None:
        self.depth -= 1
        if not self.depth:
            discount(time.monotonic() - self.began)


event.register("numba:compile", _FirstRunNotice())
