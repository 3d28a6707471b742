"""The ends of links: a panel's variables, or regions of several of them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rootward.data.panel import Panel
from rootward.data.record import Name
from rootward.linear.bands import BandEvidence
from rootward.linear.var import Tests
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.errors import DataError
from rootward.sources.projection import Projection


@dataclass(frozen=True, eq=False)
class Nodes:
    outline: Panel
    """A panel with one variable for each, to name and order the results. It may hold no rows."""
    members: list[Ints]
    """Where the components of each stand in the panel that is fitted."""
    regions: dict[Name, tuple[Name, ...]]
    """The names of those components. Empty where every variable is a node, under its own name."""

    @classmethod
    def of(cls, panel: Panel, projection: Projection | None) -> Self:
        singles = list(np.arange(panel.n_variables)[:, None])
        if projection is None:
            return cls(panel, singles, {})
        record = replace(panel.record, positions=projection.positions)
        panel = replace(panel, record=record, notes=(*projection.notes, *panel.notes))
        if all(own == (name,) for name, own in projection.regions.items()):
            return cls(panel, singles, {})
        place = {name: at for at, name in enumerate(panel.names)}
        left = {k: tuple(it for it in own if it in place) for k, own in projection.regions.items()}
        regions = {name: own for name, own in left.items() if own}
        if len(regions) < 2:
            raise DataError("Fewer than two regions have a usable channel. See inspect(data).")
        plain = Panel.plain(np.empty((0, len(regions))))
        columns = np.flatnonzero([name in regions for name in left])
        outline = replace(
            plain,
            record=replace(record, names=tuple(left), units={}),
            preparation=replace(plain.preparation, variables=tuple(left), columns=columns),
            notes=panel.notes,
            band=panel.band,
        )
        members = [np.array([place[it] for it in own]) for own in regions.values()]
        return cls(outline, members, regions)

    @property
    def groups(self) -> list[Ints] | None:
        return self.members if self.regions else None

    def evidence(self, tests: Tests, lags: tuple[int, ...], blocks: Floats | None) -> BandEvidence:
        order = self.outline.preparation.input_order
        pairs = np.ix_(order, order)
        return BandEvidence(
            scores=tests.whole.values[pairs].reshape(len(order), len(order), len(lags), -1),
            sizes=np.array([len(self.members[at]) for at in order]),
            dof=tests.whole.dof[pairs],
            lags=lags,
            sequences=tests.sequences,
            shadowed=None if tests.shadowed is None else tests.shadowed[pairs],
            blocks=blocks,
            members=() if blocks is None else tuple(self.members[at] for at in order),
        )
