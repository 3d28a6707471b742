"""The result of kernel Granger causality."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from rootward.linear.system import LinearSystem
from rootward.results.graph import Result

if TYPE_CHECKING:
    from xarray import DataArray


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class KernelResult(Result):
    correntropy: LinearSystem
    """The VAR among the variables' images in the kernel's feature space."""

    def pdc(self, freqs: ArrayLike | None = None) -> "DataArray":
        """Kernel partial directed coherence (target, source, frequency), whatever the units."""
        return self.correntropy.pdc(freqs, generalised=True)
