"""The whole job on a simulated column: export, modes, graph, cause and report."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import rootward
from rootward.cli.interruption import unwinding
from rootward.cli.output import LINKS, Folder, files_of, show, tell
from rootward.results.investigation import Investigation
from rootward.simulate.column import TARGET, deethaniser

EXPORT = "simulated-column.csv"
SUBJECT = "A simulated de-ethaniser column"


def run(folder: Folder) -> None:
    folder.check([EXPORT])
    tell(f"{SUBJECT} floods: {TARGET} runs high. Why?")
    export = deethaniser()
    # As a historian writes it: a row of tags, and a row of units.
    units = export.attrs["units"]
    export.columns = pd.MultiIndex.from_tuples(units.items(), names=[export.index.name, None])
    export.index.name = None
    # The analysis is given the text of the export, and nothing else that the simulator knows.
    with unwinding(), TemporaryDirectory() as scratch:
        export.to_csv(Path(scratch, EXPORT))
        record = rootward.read(Path(scratch, EXPORT))
    graph = rootward.discover(record)
    case = Investigation.of(rootward.diagnose(record, target=TARGET), graph, SUBJECT)
    show(case)
    folder.write({EXPORT: export.to_csv, LINKS: graph.export, **files_of(case)})
