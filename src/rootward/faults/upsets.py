"""One upset in brief, and families of upsets that are alike."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from rootward.faults.blame import Blame
from rootward.faults.stoppages import standstills
from rootward.runtime.arrays import Floats

# The least cosine between an upset's signature and its family's.
_ALIKE = 0.6
_MOST_FAMILIES = 200


@dataclass(frozen=True, eq=False)
class Upset:
    start: int
    stop: int
    start_time: Any
    stop_time: Any
    """Of its last row."""
    peak: float
    """The highest health index."""
    cause: int | None = None
    confidence: str | None = None
    deed: str = "shutdown"
    signature: Floats | None = None
    """(2, tag), of length 1: each tag's part in it by rising, and by falling."""
    family: int = -1
    faint: bool = False
    size: float = 0.0
    """How far its cause moved, in standard deviations of the baseline."""

    def blamed(self, blame: Blame) -> Self:
        """An alarm may be too faint for a diagnosis. It then gets the leading tag, unsurely."""
        breaks = blame.breaks
        signature = np.zeros((2, len(breaks.weight)))
        if not blame.causes and len(standstills(blame.event)):
            return replace(self, signature=signature)
        lead, deeds = int(blame.order[0]), np.array(breaks.deeds)
        shift = blame.departure.mean(axis=0)
        rising = np.where(np.isin(deeds, ["erratic", "frozen"]), 0.5, shift > 0)
        signature[:] = np.sqrt(
            blame.weight * [rising, 1 - rising] / max(blame.weight.sum(), 1e-300)
        )
        confidence = blame.confidence or "low"
        return replace(
            self,
            cause=lead,
            confidence=confidence,
            deed=blame.deed,
            faint=blame.faint,
            size=float(np.sqrt(np.mean(blame.departure[max(breaks.onset[lead], 0) :, lead] ** 2))),
            signature=signature,
        )


@dataclass(eq=False)
class Families:
    """Numbered by first appearance. A family never changes the members that it already has."""

    sums: list[Floats] = field(default_factory=list)

    def joined(self, upset: Upset) -> Upset:
        assert upset.signature is not None
        likeness = [_cosine(upset.signature, each) for each in self.sums]
        if max(likeness, default=-1) < _ALIKE and len(self.sums) < _MOST_FAMILIES:
            self.sums.append(upset.signature)
            return replace(upset, family=len(self.sums) - 1)
        family = int(np.argmax(likeness))
        self.sums[family] = self.sums[family] + upset.signature
        return replace(upset, family=family)

    def copy(self) -> "Families":
        return Families(list(self.sums))


def _cosine(first: Floats, second: Floats) -> float:
    """Shutdowns have no signature, and are like one another alone."""
    if not (first.any() and second.any()):
        return float(first.any() == second.any())
    return float(np.sum(first * second) / np.linalg.norm(first) / np.linalg.norm(second))
