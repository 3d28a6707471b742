"""The only classes that a saved file may hold, under the names that it gives them.

The names are part of the file format: a class may be renamed or moved, and its name here may not.
"""

from rootward.linear.bands import BandEvidence
from rootward.linear.system import LinearSystem
from rootward.results.comparison import Comparison
from rootward.results.diagnosis import Diagnosis
from rootward.results.finding import Finding
from rootward.results.graph import Result
from rootward.results.information import MutualInformationResult
from rootward.results.investigation import Investigation
from rootward.results.kernel import KernelResult
from rootward.results.switching import SwitchingResult
from rootward.results.trials import TrialsResult
from rootward.results.windowed import WindowedResult
from rootward.runtime.notes import Note

KINDS: dict[str, type] = {
    "BandEvidence": BandEvidence,
    "Comparison": Comparison,
    "Diagnosis": Diagnosis,
    "Finding": Finding,
    "Investigation": Investigation,
    "KernelResult": KernelResult,
    "LinearSystem": LinearSystem,
    "MutualInformationResult": MutualInformationResult,
    "Note": Note,
    "Result": Result,
    "SwitchingResult": SwitchingResult,
    "TrialsResult": TrialsResult,
    "WindowedResult": WindowedResult,
}
