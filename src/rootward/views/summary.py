"""The finding in plain sentences, and the few figures that frame it."""

from collections.abc import Iterator

import pandas as pd

from rootward.data.record import Name
from rootward.data.sparse import is_sparse
from rootward.results.diagnosis import Diagnosis
from rootward.results.finding import Finding
from rootward.results.graph import Result
from rootward.results.monitor import Monitor
from rootward.results.switching import SwitchingResult
from rootward.results.watch import Watch
from rootward.text.phrases import counted, listing
from rootward.text.quantities import number, span
from rootward.views.drawn_links import drawn_links, graph_of, leading
from rootward.views.wording import link_in_words, named, percent


def sentences(finding: Finding) -> list[str]:
    """The main one first."""
    if isinstance(finding, Diagnosis | Watch):
        return list(finding.verdict)
    if isinstance(finding, Monitor):
        return [
            f"A monitor of {counted(len(finding.variables), 'variable')} in normal operation.",
            f"Its limit is set for false alarms on {100 * finding.false_alarms:.2g}% of the rows.",
        ]
    assert isinstance(finding, Result)
    told = [*_about_hidden_causes(finding), *_about_links(finding)]
    for found in (each.numbers for each in finding.note_data if each.kind == "mixing"):
        told.append(
            f"Of {found['pairs']:,} pairs, {found['predicting']:,} predict each other, and "
            f"{found['directed']:,} keep a direction when mixing is allowed for."
        )
    if isinstance(finding, SwitchingResult):
        told.append(_about_modes(finding))
    if aside := set_aside(finding):
        told.append(f"Set aside, as the notes explain: {listing(aside)}.")
    return _described_once(finding, told)


def _described_once(finding: Finding, told: list[str]) -> list[str]:
    for name in finding.descriptions:
        full = named(finding, name)
        later = [at for at, sentence in enumerate(told) if full in sentence][1:]
        told = [it.replace(full, str(name)) if at in later else it for at, it in enumerate(told)]
    return told


def set_aside(result: Result) -> list[Name]:
    analysed = {*result.links["source"].unique(), *result.links["target"].unique()}
    return [name for name in result.variables if name not in analysed]


def facts(finding: Finding) -> dict[str, str]:
    """Figures by their labels."""
    found = {"Variables": f"{len(finding.variables):,}"}
    if isinstance(finding, Diagnosis | SwitchingResult):
        found["Rows"] = f"{len(finding.data):,}"
        if finding.outliers is not None:
            found["Spikes ignored"] = f"{finding.outliers.to_numpy().sum():,}"
        missing = finding.data.isna().to_numpy().T
        if gaps := sum(it.sum() for it in missing if not is_sparse(~it)):
            found["Missing readings"] = f"{gaps:,}"
    elif isinstance(finding, Monitor):
        found |= {"Rows": f"{finding.rows:,}", "Modes": str(finding.n_modes)}
    elif isinstance(finding, Watch):
        found |= {"Rows": f"{len(finding.data):,}", "Events": f"{len(finding.events):,}"}
    if finding.interval is not None:
        slow = finding.interval >= 1
        found["Sampling"] = span(finding, 1) if slow else f"{number(1 / finding.interval, 4)} Hz"
    if isinstance(graph := graph_of(finding), SwitchingResult):
        # The notes of a diagnosis count the modes of its baseline alone.
        found["Modes" if graph is finding else "Modes, event included"] = str(graph.n_modes)
    if isinstance(graph, Result):
        links = graph.significant_links()
        if "major" in links:
            found["Major links"] = f"{links['major'].sum():,}"
        found["Links"] = f"{len(links):,}"
    if isinstance(finding, Diagnosis) and finding.period is not None:
        found["Period"] = span(finding, finding.period)
    elif isinstance(finding, Diagnosis) and finding.causes:
        found["Event length"] = span(finding, finding.event[1] - finding.event[0])
    return found


def _about_links(result: Result) -> Iterator[str]:
    links, pairs = drawn_links(result), len(result.links)
    compared = "difference" in links
    if links.empty:
        yield "No link differs between the conditions." if compared else "No link was found."
        yield f"None of the {pairs:,} possible links stands out from chance in this data."
        return
    strongest = link_in_words(result, links.iloc[0].to_dict())
    if compared:
        first, second = result.settings["first"], result.settings["second"]
        differ = "differs" if len(links) == 1 else "differ"
        yield f"{counted(len(links), 'link')} {differ} between {first} and {second}."
    elif "significant" not in links:
        source, target = links["source"].iloc[0], links["target"].iloc[0]
        yield f"Of {pairs:,} pairs, the strongest is from {source} to {target}."
        yield "No test was made, so any of these values may be chance."
        return
    elif result.method == "mutual_information":
        yield f"{len(links):,} of {pairs:,} ordered pairs share information."
        yield "That shows dependence, not yet cause."
    else:
        yield from _about_driver(result, links)
    yield f"The strongest link: {strongest}."
    if not compared and result.method != "mutual_information":
        passed = "stands" if len(links) == 1 else "stand"
        minor = len(links) - len(leading(links))
        rest = f": {len(links) - minor:,} major and {minor:,} minor" if minor else ""
        yield f"Of {pairs:,} possible links, {len(links):,} {passed} out from chance{rest}."


def _about_hidden_causes(result: Result) -> Iterator[str]:
    table = getattr(result, "hidden", None)
    for cause, felt in () if table is None else table.groupby("cause"):
        names = listing(named(result, it) for it in felt["variable"])
        most, memory = felt["share"].max(), span(result, felt["time_constant"].iloc[0])
        yield f"{'Another cause' if cause else 'A cause'} that is not measured moves {names}."
        yield (
            f"It changes over about {memory}, and makes up to {percent(most)} of their variation."
        )


def _about_driver(result: Result, links: pd.DataFrame) -> Iterator[str]:
    heeded, links = set(links["target"]), leading(links)
    driver = links.groupby("source", sort=False)["strength"].sum().idxmax()
    effects = [named(result, it) for it in links["target"][links["source"] == driver]]
    causes = [named(result, it) for it in links["source"][links["target"] == driver]]
    yield f"{named(result, driver)} has the most influence on the other variables."
    driven = "only minor links reach it" if driver in heeded else "nothing here drives it"
    if causes:
        driven = f"is itself driven by {listing(causes, 3)}"
    yield f"It drives {listing(effects)}, and {driven}."


def _about_modes(result: SwitchingResult) -> str:
    if result.n_modes == 1:
        return "The record stays in one operating mode throughout."
    mode = int(result.mode_summary["share"].idxmax())
    main = result.mode_summary.loc[mode]
    marks = main.get("label", main["set_apart_by"])
    return (
        f"The record has {result.n_modes} operating modes. The commonest"
        f"{f' ({marks})' if marks != '' else ''} takes {percent(main['share'])} of the time."
    )
