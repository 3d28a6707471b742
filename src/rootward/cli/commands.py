"""The commands and their arguments."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

import rootward
from rootward.cli import jobs
from rootward.cli.options import (
    BANDS,
    COMPARISON,
    DIAGNOSIS,
    ESTIMATOR,
    EVENTS,
    JSON,
    LEARNING,
    READER,
    RUN,
    SEVERAL,
    given,
    taking,
)
from rootward.cli.output import (
    EVENT_LIST,
    LINKS,
    RANKING,
    SAVED,
    Folder,
    present,
    refuse_file_name,
    saved_file,
    show,
)
from rootward.runtime.files import expanded

ALARM = 1

# Plain help: drawing it with Rich would take as long again as all the rest.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

Method = StrEnum("Method", {name: name for name in jobs.METHODS})  # type: ignore[misc]
Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Several are trials. - is standard input.")
]
Saved = Annotated[
    Path, typer.Argument(metavar="SAVED", help="The folder of --out, or a file from save().")
]
Mode = Annotated[int | None, typer.Option(metavar="N", help="In this mode alone, counted from 0.")]


def command() -> Any:
    group: Any = typer.main.get_command(app)
    # Typer has no annotation for a pair that may be repeated; the parser beneath it does.
    for parameter in (it for each in group.commands.values() for it in each.params):
        parameter.nargs = SEVERAL.get(parameter.name, parameter.nargs)
    return group


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"rootward {rootward.__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """What drives what in multivariate time series, and where a fault began."""


@app.command()
@taking(RUN, ESTIMATOR, BANDS, READER)
def discover(
    files: Files,
    method: Annotated[
        Method, typer.Option(metavar="NAME", help=f"One of: {', '.join(jobs.METHODS)}.")
    ] = Method["switching"],
    **options: Any,
) -> None:
    """Find the operating modes, and what drives what."""
    folder, bands = Folder.checked(options["out"], files, LINKS), jobs.bands(options["band"])
    if bands and method.value not in ("var", "state-space"):
        raise rootward.DataError("--band needs --method var or --method state-space.")
    estimate = jobs.estimator(method.value, given(options, ESTIMATOR), options["n_jobs"])
    with jobs.cluster(options["scheduler"]):
        result = estimate(jobs.read(files, given(options, READER)))
    result = replace(result, by_band=result.band_links(bands)) if bands else result
    present(result, _subject(files), folder, options["json"])


@app.command()
@taking(COMPARISON, BANDS, RUN, READER)
def compare(
    design: Annotated[
        Path,
        typer.Argument(
            metavar="DESIGN",
            help="CSV with a row a recording: file, label, any subject, and any covariates.",
        ),
    ],
    **options: Any,
) -> None:
    """Test which links differ between two conditions or groups."""
    from rootward.io.anatomy import opened_design

    table, bands = opened_design(design), jobs.bands(options["band"])
    folder = Folder.checked(options["out"], [design, *table["file"]], LINKS)
    chosen = given(options, COMPARISON | {"n_jobs": None})
    with jobs.cluster(options["scheduler"]):
        result = jobs.compared(table, given(options, READER), bands=bands, **chosen)
    present(result, _subject([design]), folder, options["json"])


@app.command()
@taking(DIAGNOSIS, RUN, READER)
def diagnose(file: Annotated[Path, typer.Argument(metavar="FILE")], **options: Any) -> None:
    """Rank the likely causes of an event or an oscillation."""
    chosen, reading = given(options, DIAGNOSIS | {"n_jobs": None}), given(options, READER)
    if {"baseline", "baseline_rows"} <= set(chosen):
        raise rootward.DataError("--baseline and --baseline-rows both give the baseline. Use one.")
    folder = Folder.checked(options["out"], [file, chosen.get("baseline", file)], RANKING)
    with jobs.cluster(options["scheduler"]):
        if "baseline" in chosen and chosen["baseline"].suffix == Path(SAVED).suffix:
            chosen["baseline"] = _monitor(chosen["baseline"])
        elif "baseline" in chosen:
            chosen["baseline"] = jobs.read([chosen["baseline"]], reading)
        elif "baseline_rows" in chosen:
            chosen["baseline"] = chosen.pop("baseline_rows")
        found = rootward.diagnose(jobs.read([file], reading), **chosen)
    present(found, _subject([file]), folder, options["json"])


@app.command()
@taking(LEARNING, JSON, {"n_jobs": RUN["n_jobs"]}, READER)
def learn(
    files: Files,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The monitor, such as unit.rootward.")],
    **options: Any,
) -> None:
    """Learn normal operation, and save it as a monitor."""
    out, chosen = expanded(out), given(options, LEARNING | {"n_jobs": None})
    if out.suffix != Path(SAVED).suffix:
        raise rootward.DataError(f"--out {out} should end in .rootward, as unit.rootward does.")
    folder = Folder(out.parent, files)
    folder.check([out.name])
    monitor = rootward.learn(jobs.read(files, given(options, READER)), **chosen)
    monitor = replace(monitor, subject=_subject(files))
    folder.write({out.name: monitor.save})
    show(monitor, options["json"])


@app.command()
@taking({"out": RUN["out"]}, JSON, READER)
def watch(
    monitor: Annotated[Path, typer.Argument(metavar="MONITOR", help="A file from learn.")],
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep reading as a logger appends to FILE.")
    ] = False,
    **options: Any,
) -> None:
    """Check rows against a monitor. The exit status is 1 if there was an alarm."""
    learnt, reading = _monitor(monitor), given(options, READER)
    if follow:
        from rootward.cli import following

        if options["out"]:
            raise rootward.DataError("--follow never ends, so it has no report. Leave out --out.")
        following.follow(learnt, expanded(file), reading, options["json"])
    folder = Folder.checked(options["out"], [monitor, file], EVENT_LIST)
    watched = learnt.watch(jobs.read([file], reading))
    present(watched, _subject([file]), folder, options["json"])
    raise typer.Exit(ALARM if watched.alarm.any() else 0)


@app.command()
@taking(EVENTS, RUN, READER)
def events(files: Files, **options: Any) -> None:
    """Find every upset in a long record, each with its cause."""
    folder = Folder.checked(options["out"], files, EVENT_LIST)
    with jobs.cluster(options["scheduler"]):
        record = jobs.read(files, given(options, READER))
        found = rootward.events(record, **given(options, EVENTS | {"n_jobs": None}))
    present(found, _subject(files), folder, options["json"])


@app.command()
@taking(JSON, READER)
def inspect(files: Files, **options: Any) -> None:
    """Show what was read, and what is wrong with it."""
    from rootward.views import exports, terminal

    inspection = rootward.inspect(jobs.read(files, given(options, READER)))
    if options["json"]:
        print(exports.as_json(inspection), end="")
    else:
        terminal.show_inspection(inspection)


@app.command()
def report(
    saved: Saved,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="A folder for report.html, or a file ending in .html, .csv, .json, .graphml or "
            ".dot. By default, SAVED with the ending .html.",
        ),
    ] = None,
) -> None:
    """Write the report again, or a graph file, from a saved result."""
    from rootward.views.exports import FORMATS

    saved = saved_file(saved)
    finding = rootward.load(saved)
    path = expanded(out) if out else saved.with_suffix(".html")
    if path.suffix.lower() not in FORMATS:
        refuse_file_name(path, f"a folder, or a file ending in one of: {', '.join(FORMATS)}")
        path /= "report.html"
    Folder(path.parent, [saved]).write({path.name: finding.export})


@app.command()
@taking(JSON)
def drivers(
    saved: Saved,
    target: Annotated[str, typer.Argument(metavar="TARGET")],
    mode: Mode = None,
    **options: Any,
) -> None:
    """Split a tag's variance by where it began, from a saved result of discover."""
    from rootward.cli import answers

    answers.drivers(saved, target, mode, options["json"])


@app.command()
@taking(JSON)
def effect(
    saved: Saved,
    source: Annotated[str, typer.Argument(metavar="SOURCE")],
    target: Annotated[str, typer.Argument(metavar="TARGET")],
    change: Annotated[float, typer.Option(metavar="X", help="In the source's units.")] = 1.0,
    mode: Mode = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the response: .png, .svg or .pdf.")
    ] = None,
    **options: Any,
) -> None:
    """Show what holding one tag higher does to another, from a saved result of discover."""
    from rootward.cli import answers

    answers.effect(saved, (source, target), change, mode, out, options["json"])


@app.command()
def demo(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where to write the data and the report.")
    ] = Path("rootward-demo"),
) -> None:
    """Simulate a column that floods, and find out why."""
    from rootward.cli.demo import run

    run(Folder(expanded(out), []))


def _monitor(path: Path) -> "rootward.Monitor":
    saved = rootward.load(path)
    if not isinstance(saved, rootward.Monitor):
        raise rootward.DataError(f"{str(path)!r} is a result, and no monitor. Make one with learn.")
    return saved


def _subject(files: list[Path]) -> str:
    return files[0].name + (f" and {len(files) - 1:,} more" if len(files) > 1 else "")
