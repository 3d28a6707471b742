"""What the plant knows of a tag: from its row of a tag sheet, or from the ending of its name."""

import re
from dataclasses import dataclass

ROLES = ("pv", "sp", "op", "mode", "input", "alarm", "counter", "lab", "angle")
LOOP_ROLES = ROLES[:4]
ENDINGS = {role: role for role in LOOP_ROLES} | {"sv": "sp", "out": "op", "co": "op", "mv": "op"}
# The ending may be followed by the field that a historian reads, and by a unit.
_ENDING = re.compile(rf"(?i)(.+?)[._:/ -]({'|'.join(ENDINGS)})(\.cv)?( ?[(\[][^()\[\]]*[)\]])?")


@dataclass(frozen=True)
class Tag:
    role: str = ""
    loop: str = ""
    area: str = ""
    places: frozenset[str] = frozenset()
    """The names by which a sheet can refer to it: its own, its loop's and its area's."""
    upstream: frozenset[str] = frozenset()
    """The places from which the process flows to it, directly or not."""


def named_part(name: object) -> tuple[str, str]:
    """The loop and the role that a name such as FC101.PV gives; blanks if it gives none."""
    found = _ENDING.fullmatch(str(name))
    return (found[1], ENDINGS[found[2].lower()]) if found else ("", "")
