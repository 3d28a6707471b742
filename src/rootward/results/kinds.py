"""The only classes that a saved file may hold, under the names that it gives them.

The names are part of the file format: a class may be renamed or moved, and its name here may not.
"""

from rootward.faults.alarms import Limits
from rootward.faults.baseline import Baseline
from rootward.faults.equations import Equations
from rootward.faults.evidence import Calibration
from rootward.faults.habits import Habits
from rootward.faults.twins import Twins
from rootward.linear.bands import BandEvidence
from rootward.linear.system import LinearSystem
from rootward.results.comparison import Comparison
from rootward.results.diagnosis import Diagnosis
from rootward.results.finding import Finding
from rootward.results.graph import Result
from rootward.results.information import MutualInformationResult
from rootward.results.investigation import Investigation
from rootward.results.kernel import KernelResult
from rootward.results.monitor import Monitor
from rootward.results.switching import SwitchingResult
from rootward.results.trials import TrialsResult
from rootward.results.watch import Watch
from rootward.results.windowed import WindowedResult
from rootward.runtime.notes import Note
from rootward.structure.dynamics import Dynamics

KINDS: dict[str, type] = {
    "BandEvidence": BandEvidence,
    "Baseline": Baseline,
    "Calibration": Calibration,
    "Comparison": Comparison,
    "Diagnosis": Diagnosis,
    "Dynamics": Dynamics,
    "Equations": Equations,
    "Finding": Finding,
    "Habits": Habits,
    "Investigation": Investigation,
    "KernelResult": KernelResult,
    "Limits": Limits,
    "LinearSystem": LinearSystem,
    "Monitor": Monitor,
    "MutualInformationResult": MutualInformationResult,
    "Note": Note,
    "Result": Result,
    "SwitchingResult": SwitchingResult,
    "TrialsResult": TrialsResult,
    "Twins": Twins,
    "Watch": Watch,
    "WindowedResult": WindowedResult,
}
