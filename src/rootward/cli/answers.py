"""The commands that put a question to a saved result."""

import json
from pathlib import Path

import rootward
from rootward.cli.output import Folder, saved_file
from rootward.data.record import Name
from rootward.results.switching import SwitchingResult
from rootward.runtime.errors import DataError
from rootward.runtime.files import expanded
from rootward.runtime.progress import harmless
from rootward.views.answers import drivers_in_words, effect_in_words
from rootward.views.exports import plain
from rootward.views.wording import named

_PICTURES = (".png", ".svg", ".pdf")


def drivers(saved: Path, target: str, mode: int | None, as_json: bool | None) -> None:
    result = _opened(saved)
    table = result.drivers(_named(result, target), mode)
    head = f"The variance of {named(result, _named(result, target))} begins in:"
    words = "\n".join(map(harmless, [head, *drivers_in_words(result, table)]))
    print(json.dumps(plain(table)) if as_json else words)


def effect(
    saved: Path,
    pair: tuple[str, str],
    change: float,
    mode: int | None,
    out: Path | None,
    as_json: bool | None,
) -> None:
    if out and out.suffix.lower() not in _PICTURES:
        raise DataError(f"--out {out} names no picture. End it in one of: {', '.join(_PICTURES)}.")
    result = _opened(saved)
    source, target = (_named(result, it) for it in pair)
    table = result.effect(source, target, change, mode)
    told = {**table.attrs, "interval": result.interval, "response": table}
    print(json.dumps(plain(told)) if as_json else harmless(effect_in_words(result, table)))
    if out:
        figure, out = result.plot_effect(source, target, change, mode), expanded(out)
        ending = out.suffix[1:].lower()
        folder = Folder(out.parent, [saved_file(saved)])
        folder.write({out.name: lambda path: figure.savefig(path, format=ending)})


def _opened(saved: Path) -> SwitchingResult:
    result = rootward.load(saved_file(saved))
    if not isinstance(result, SwitchingResult):
        raise DataError(f"{saved} holds no model of a plant. Save one with discover --out.")
    return result


def _named(result: SwitchingResult, text: str) -> Name:
    return next((name for name in result.variables if str(name) == text), text)
