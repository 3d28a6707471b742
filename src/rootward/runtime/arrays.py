"""Names for the array types used throughout."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Reals = NDArray[np.floating]
"""In either precision."""
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Complexes = NDArray[np.complex128]


def reduced(operation: np.ufunc, block: Floats) -> Floats:
    """Reduce over rows. Halving first gives NumPy long loops, where a row is only a short one."""
    while len(block) > 32:
        half = (len(block) + 1) // 2
        block = operation(block[:half], block[-half:])
    return np.asarray(operation.reduce(block, axis=0))
