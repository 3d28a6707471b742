"""Numbers and charts as the page's script takes them."""

from base64 import b64encode
from typing import Any

import numpy as np

from rootward.runtime.arrays import Floats
from rootward.views.charts import Chart
from rootward.views.wording import printable

Json = dict[str, Any]

_TICKS = 2**32 - 1
# Single precision would blur readings that vary by less than this share of their size.
_NARROW = 1e-3


class Packer:
    """Four bytes a number, in base 64. An array that recurs, such as the times, is stored once."""

    def __init__(self) -> None:
        self.arrays: dict[str, int] = {}

    def values(self, values: Any) -> Json:
        values = np.asarray(values, dtype=float)
        known = values[np.isfinite(values)]
        size = float(np.abs(known).max(initial=0))
        zero = float(known[0]) if len(known) and np.ptp(known) < _NARROW * size else 0.0
        unit = 1.0 if 1e-30 < size < 1e30 or not size else size
        return self._stored(((values - zero) / unit).astype("<f4"), zero, unit)

    def times(self, x: Floats, step: float) -> Json:
        """Rising times, as whole numbers of a part of the step. Even times come back exactly."""
        if not len(x):
            return self.values(x)
        unit = step * 2.0 ** np.ceil(np.log2(max(np.ptp(x), step) / step / _TICKS))
        ticks = np.round((x - x.min()) / unit).astype("<u4")
        return self._stored(ticks, float(x.min()), float(unit)) | {"whole": True}

    def chart(self, chart: Chart) -> Json:
        lines = []
        for line in chart.lines:
            x = self.times(line.x, 1000) if chart.axis == "date" else self.values(line.x)
            base = {} if line.base is None else {"base": self.values(line.base)}
            look = {"style": line.style, "colour": line.colour, "name": printable(line.name)}
            lines.append({"x": x, "y": self.values(line.y), **base, **look})
        words = {it: printable(getattr(chart, it)) for it in ("title", "across", "up")}
        return words | {"lines": lines, "axis": chart.axis, "mark": chart.mark}

    def _stored(self, array: Any, zero: float, unit: float) -> Json:
        at = self.arrays.setdefault(b64encode(array.tobytes()).decode(), len(self.arrays))
        return {"at": at} | ({"zero": zero, "unit": unit} if (zero, unit) != (0, 1) else {})
