import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rootward as rw
from rootward.views import summary

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
SECTIONS = {
    "switching": ["graph", "matrix", "modes", "trends", "links"],
    "state-space": ["graph", "matrix", "spectra", "links"],
    "windows": ["windows"],
    "trials": ["mixture"],
    "mutual-information": ["lags"],
    "diagnosis": ["causes", "graph", "routes", "contributions", "event"],
    "oscillation": ["causes", "oscillation"],
    "investigation": ["causes", "graph", "event", "matrix", "trends"],
}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a result's report. The page must not fail, raise a dialog or ask for another file."""
    page, troubles, path = browser.new_page(), [], tmp_path / "report.html"
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("console", lambda message: troubles.append(message.text))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda it: it.url == path.as_uri() or troubles.append(it.url))

    def open_report(result):
        result.report(path)
        page.goto(path.as_uri())
        return page

    yield open_report
    page.close()
    assert not troubles


def shown_links(page):
    return page.locator(".edge:not([style*='none']) title").all_text_contents()


def test_every_kind_of_result_has_a_page(opened, example, kind):
    page = opened(example(kind))
    assert page.text_content("h1") == summary.sentences(example(kind))[0]
    sections = page.eval_on_selector_all("section", "all => all.map(it => it.id)")
    wanted = [*SECTIONS.get(kind, []), "notes", "settings"]
    assert [it for it in sections if it in wanted] == wanted
    assert "None" not in page.locator("main").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_names_stay_text(opened, example, names):
    page = opened(example("switching"))
    assert page.locator("script").count() == 2
    assert page.locator(".node title").all_text_contents() == names[:3]
    assert set(names[1:]) <= set(page.locator("#trends text").all_text_contents())


def test_the_slider_hides_the_weaker_links(opened, example, names):
    page = opened(example("switching"))
    assert len(shown_links(page)) == 2
    page.locator("#slider").press("Home")
    assert [it.startswith(f"{names[0]} raises") for it in shown_links(page)] == [True]
    assert page.text_content("#shown").startswith("1 of 2 links")


def test_the_mode_switch_shows_that_modes_links(opened, example):
    page = opened(example("switching"))
    for name, count in (("Mode 1", 1), ("Mode 0", 2), ("All modes", 2)):
        page.locator("#switch").get_by_role("button", name=name).click()
        assert len(shown_links(page)) == count


def test_a_click_on_a_variable_lists_its_causes_and_effects(opened, example, names):
    page = opened(example("switching"))
    page.locator(".node").nth(1).click()
    assert page.text_content("#focus-causes").startswith(f"{names[0]} raises =1+1 after 1 min")
    assert page.text_content("#focus-effects").startswith(f"=1+1 lowers {names[2]} after 2 min")
    page.locator(".node").nth(0).press("Enter")
    assert page.text_content("#focus-causes") == ""
    assert page.locator(".edge.faint").count() == 1
    page.locator(".node").nth(0).click()
    assert page.is_hidden("#focus")


def test_the_table_sorts_by_number_and_by_name(opened, example):
    result = example("transfer-entropy")
    page = opened(replace(result, links=result.links.assign(strength=np.arange(12.0, 0, -1))))
    for heading, column, wanted in (
        ("Strength", 4, range(12, 0, -1)),
        ("Strength", 4, range(1, 13)),
        ("Source", 1, sorted(result.links["source"])),
    ):
        page.locator("#links").get_by_role("button", name=heading).click()
        cells = page.locator(f"#links td:nth-child({column})").all_text_contents()
        assert cells == list(map(str, wanted))


def test_a_printed_page_has_the_whole_table_and_no_slider(opened, example):
    page = opened(example("transfer-entropy"))
    page.emulate_media(media="print")
    assert page.is_hidden("#slider")
    assert page.eval_on_selector(".scroll", "it => getComputedStyle(it).maxHeight") == "none"


def test_an_unstable_fit_says_why_it_has_no_spectra(example, tmp_path):
    system = rw.LinearSystem.from_var([1.01 * np.eye(4)], np.eye(4))
    replace(example("state-space"), systems=(system,)).report(tmp_path / "report.html")
    assert "not stable" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_million_dirty_rows_make_a_small_page(example, tmp_path):
    result, rng, rows = example("switching"), np.random.default_rng(0), 1_000_000
    times = pd.date_range("2023-01-01", periods=rows, freq="min")
    values = np.where(rng.random((rows, 4)) < 0.0007, np.nan, rng.standard_normal((rows, 4)))
    data = pd.DataFrame(values, times, result.variables)
    modes = pd.DataFrame(np.eye(2)[rng.integers(2, size=rows)], times)
    replace(result, data=data, outliers=data > 2, mode_probability=modes).report(tmp_path / "it")
    # At this size a strip, the 60 that are ever drawn stay under 10 MB.
    assert (tmp_path / "it").stat().st_size < 4 * 10e6 / 60
