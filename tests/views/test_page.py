"""The report as its readers use it, opened from a file in Chromium and in Firefox."""

import runpy
import shutil
from dataclasses import replace
from functools import cache
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rootward as rw
from rootward.views import summary

PROGRAMS = runpy.run_path(str(Path(__file__).with_name("browsers.py")))["PROGRAMS"]
HOSTILE = '<a href="x">out</a> & <img src=x onerror=alert(1)>'
LONG = [f"Site.North.Column.{it}.Controller.Output.Filtered" for it in ("TIC41", "TIC42")]
SECTIONS = {
    "no-links": [],
    "windows": ["graph", "windows"],
    "trials": ["mixture"],
    "mutual-information": ["lags"],
    "comparison": ["graph", "matrix", "links"],
    "oscillation": ["causes", "cycles", "trends", "oscillation"],
    "watch": ["events", "trends", "families"],
}


def flipping(example):
    """The first link turns round in mode 1, and 20 days are missing after row 450."""
    result = example("switching")
    first, second, *_ = result.variables
    within = result.mode_links.copy()
    flipped = (within["mode"] == 1) & (within["source"] == first) & (within["target"] == second)
    turned = {"sign": -1, "gain": -2.5, "gain_low": -2.6, "gain_high": -2.4, "delay": 7}
    within.loc[flipped, list(turned)] = list(turned.values())
    times = pd.date_range("2024-03-01", periods=600, freq="min", tz="Europe/Berlin")
    times += pd.to_timedelta(20 * (np.arange(600) >= 450), "D")
    per_row = ("data", "outliers", "mode_probability")
    return replace(
        result,
        mode_links=within,
        hidden=pd.DataFrame(
            {
                "cause": 0,
                "variable": result.variables[2:],
                "sign": 1,
                "time_constant": 20.0,
                "share": 0.3,
            }
        ),
        descriptions={second: "Reflux flow", result.variables[3]: HOSTILE},
        **{name: getattr(result, name).set_axis(times) for name in per_row},
    )


def routed(example):
    """The strongest link is not on the route."""
    found = example("diagnosis")
    aside = {"source": found.variables[3], "strength": 9.0, "on_path": False}
    links = found.links[found.links["on_path"]]
    return replace(found, links=pd.concat([links.head(1).assign(**aside), links]))


def crowded(_):
    """26 variables drive the last one, and all their other pairs are linked too."""
    names = [*LONG, *(f"T{at}" for at in range(25))]
    values = np.random.default_rng(0).standard_normal((400, 27))
    result = rw.granger(pd.DataFrame(values, columns=names), lags=1)
    return replace(result, links=result.links.assign(significant=True))


@pytest.fixture(scope="session")
def written(example, tmp_path_factory):
    made = {"flipping": flipping, "routed": routed, "crowded": crowded}

    @cache
    def write(name):
        result = made[name](example) if name in made else example(name)
        result.report(path := tmp_path_factory.mktemp(name) / "report.html")
        return result, path

    return write


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request, tmp_path_factory):
    if not (program := shutil.which(request.param)):
        pytest.skip(f"there is no {request.param} on PATH")
    with PROGRAMS[request.param].started(program, tmp_path_factory.mktemp("profile")) as started:
        started.resize(1280)
        yield started


@pytest.fixture
def opened(browser, written):
    """Opens a report, or resets the open one. It must not fail, raise a dialog or fetch a file."""

    def open_report(name):
        browser.result, path = written(name)
        if browser.name != name:
            # Under one address, a browser compiles Plotly once.
            browser.open(Path(shutil.copy(path, path.parents[1])))
            browser.js("void (window.atFirst = {...state})")
            browser.js("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
            browser.name = name
        browser.js("change(atFirst)")
        return browser

    yield open_report
    troubles, browser.troubles[:] = browser.troubles[:], []
    assert not troubles


def shown_links(page):
    return page.texts(".edge:not([style*='none']) title")


def plotted(page, tag):
    line = page.js(f"(({{x, y}}) => [x, y])($('#plot').data.find(it => it.meta === {tag}))")
    return pd.Series(line[1], pd.to_datetime(line[0]), dtype=float)


def shown_span(page):
    return pd.to_datetime(page.js("$('#plot').layout.xaxis.range"), format="ISO8601")


def test_users_text_stays_text(opened, names):
    page = opened("flipping")
    assert page.js("all('script').length") == 4
    assert page.js("all('img, a:not(nav a)').length") == 0
    assert set(names) == set(page.texts("#labels b"))
    assert HOSTILE in page.texts("#labels small")
    page.bring("#matrix")
    page.settle()
    assert {"=1+1", names[2]} < set(page.texts("#cells .ytick text"))
    assert page.texts("#cells .ytick text")[0].startswith("<script>")


def test_a_mode_changes_the_graph_the_panel_the_matrix_and_the_table_alike(opened, names):
    page = opened("flipping")
    page.click(".node[data-pick='{\"tag\":0}']")
    assert "raises" in page.text("#focus-effects")
    page.type("#mode", "ArrowDown", "ArrowDown")
    told = f"{names[0]} lowers =1+1 (Reflux flow) after 7 min"
    assert [it.split(" (gain")[0] for it in shown_links(page)] == [told]
    assert "lowers =1+1 (Reflux flow) after 7 mingain −2.5 ± 0.1" in page.text("#focus-effects")
    assert page.texts("#links td")[1:5] == ["lowers", "=1+1Reflux flow", "7 min", "−2.5 ± 0.1"]
    mode = page.js("$('#mode').selectedOptions[0].text")
    assert mode.startswith(f"{names[2]} high")
    assert page.text("#shown") == f"The one link in this mode: {mode}"
    page.bring("#matrix")
    page.settle()
    assert [it[0] for it in page.texts("#cells .heatmap-label") if it] == ["−"]


def test_the_slider_says_what_it_shows(opened):
    page = opened("flipping")
    assert (page.text("#shown"), len(shown_links(page))) == ("All 2 links", 2)
    page.type("#slider", "Home")
    assert (page.text("#shown"), len(shown_links(page))) == ("The strongest 1 of 2 links", 1)


def test_the_panel_covers_nothing_and_closes(opened):
    page, node = opened("flipping"), ".node[data-pick='{\"tag\":1}']"
    page.type(node, " ")
    assert page.text("#focus h3") == "=1+1Reflux flow"
    assert "explains" in page.text("#focus-causes")
    assert "unexplained" in page.text("#focus-drivers")
    assert (
        0 < page.box(node)["top"] < page.box("#graph")["bottom"] <= page.box("#focus")["top"] < 800
    )
    page.click("#close")
    assert page.js("$('#focus').hidden")


def test_a_link_shows_its_two_trends_and_what_a_step_would_do(opened, names):
    page = opened("flipping")
    page.click("#links tr[data-pick='{\"link\":0}']")
    assert page.texts("#labels b") == names[:2]
    assert page.text("#step").startswith(f"Holding {names[0]} 1 higher moves =1+1")
    settled = page.js("$('#focus .js-plotly-plot').data.at(-1).y.at(-1)")
    assert settled == pytest.approx(page.result.effect(*names[:2])["response"].iloc[-1], rel=1e-5)
    assert 0 <= page.box("#strips")["top"] < 400


def test_a_variable_is_found_by_its_description(opened):
    page = opened("flipping")
    page.type("#search", *"flow refl", "Enter")
    assert page.texts("#labels b")[0] == "=1+1"
    assert "Rank 2 of 4 by influence" in page.text("#focus")


def test_a_hidden_cause_leads_and_shows_the_variables_that_feel_it(opened, names):
    page = opened("flipping")
    assert page.text("h1").startswith(f"A cause that is not measured moves {names[2]} and")
    page.click("#hidden tbody tr")
    assert page.texts("#labels b") == names[2:]


def test_a_break_of_20_days_is_a_break(opened):
    page = opened("flipping")
    line = plotted(page, 1)
    (gap,) = np.flatnonzero(line.isna())
    assert line.index[gap + 1] - line.index[gap - 1] >= pd.Timedelta(days=20)
    assert np.ptp(shown_span(page)) > pd.Timedelta(days=20)


@pytest.mark.parametrize(
    ("table", "column"), [("hidden", 2), ("modes", 1), ("variables", 1), ("links", 1)]
)
def test_every_table_sorts(opened, table, column):
    page, orders = opened("flipping"), []
    for _ in range(2):
        page.click(f"#{table} th:nth-child({column})")
        orders.append(page.texts(f"#{table} td:nth-child({column})"))
    assert orders[0] == orders[1][::-1] != orders[1]


def test_in_print_the_panel_is_clear_of_the_graph_and_no_text_is_under_7_points(opened):
    from pypdf import PdfReader

    def measure(text, page_matrix, text_matrix, _, size):
        scales = [np.linalg.det(np.reshape(it[:4], (2, 2))) for it in (page_matrix, text_matrix)]
        sizes.extend([size * abs(np.prod(scales)) ** 0.5] if text.strip() else [])

    page, sizes = opened("flipping"), []
    page.click(".node")
    assert page.js("getComputedStyle($('#focus')).position") == "relative"
    sheets = PdfReader(BytesIO(page.pdf())).pages
    text = "".join(
        filter(str.isalnum, "".join(it.extract_text(visitor_text=measure) for it in sheets))
    )
    assert 7 <= min(sizes) < 9
    assert "Sourcecause" in text
    assert "Wholerecord" not in text


def test_trends_are_the_readings_and_zoom_pan_and_read_out_together(opened, names):
    page = opened("routed")
    data, box = page.result.data, page.bring("#plot")
    x, y = box["x"] + box["width"] / 2, box["y"] + 150
    page.drag((x, y), (x + 50, y), (x + 120, y))
    page.settle()
    zoomed = shown_span(page)
    assert pd.Timedelta("45min") < np.ptp(zoomed) < pd.Timedelta("60min")
    page.drag((x, y), (x - 100, y), (x - 300, y), shift=True)
    page.settle()
    assert (shown_span(page) - zoomed > pd.Timedelta("10min")).all()
    for tag, name in enumerate(names):
        line = plotted(page, tag)
        assert len(line) > 45
        np.testing.assert_allclose(line, data[name][line.index], rtol=1e-6)
    page.point(x, y)
    moment = page.text("#moment").split(" · ")[0]
    assert abs(pd.Timestamp(moment) - shown_span(page).mean()) < pd.Timedelta("3min")
    read = [float(it.replace("−", "-")) for it in page.texts("#labels output")]
    np.testing.assert_allclose(read, data.loc[moment, page.texts("#labels b")], rtol=1e-6)
    page.click("[data-move=whole]")
    assert shown_span(page)[0] == data.index[0]


def test_a_diagnosis_tells_its_routes_from_the_other_links(opened, names):
    page = opened("routed")
    assert page.text("h1").startswith(f"{page.result.confidence.capitalize()} confidence")
    assert page.text("#shown") == "All 2 links on routes, and the one other link (pale)"
    page.type("#slider", "Home")
    assert page.text("#shown").startswith("The strongest 1 of 2 links on routes, and not the one")
    page.click("#routes tbody tr")
    assert page.texts("#labels b") == names[:3]


def test_on_a_phone_the_fault_is_on_the_screen(opened):
    page = opened("routed")
    page.resize(390)
    try:
        page.settle()
        assert page.js("document.documentElement.scrollWidth <= innerWidth")
        for part in ("#causes .blamed td:last-child", ".node.cause", "#plot .point"):
            assert 0 <= page.box(part)["left"] < page.box(part)["right"] <= 390
    finally:
        page.resize(1280)
        page.settle()


def test_the_panel_lists_every_cause_and_every_link_has_its_spectrum(opened):
    page = opened("crowded")
    page.click("#variables tr[data-pick='{\"tag\":26}']")
    assert page.texts("#focus h4") == ["Causes: 26", "Effects: 26"]
    assert len(page.texts("#focus-causes li")) == 26
    page.click("#focus-causes li:last-child")
    source = page.text("#focus h3").split()[0]
    drawn = page.js("(({x, y}) => [x, y])($('#focus .js-plotly-plot').data[0])")
    wanted = page.result.system().spectral_granger(drawn[0], source=[source], target=["T24"])
    np.testing.assert_allclose(drawn[1], wanted, rtol=1e-3, atol=1e-9)


def test_the_matrix_gives_values_and_long_names_stay_different(opened):
    page = opened("crowded")
    assert len(set(page.texts(".node text"))) == 27
    page.bring("#cells")
    page.settle()
    assert len(set(page.texts("#cells .ytick text"))) == 27
    box = page.bring("#cells .nsewdrag")
    cell = box["x"] + box["width"] * 13.5 / 27, box["y"] + box["height"] * 14.5 / 27
    page.point(*cell)
    page.drag(cell)
    share = 100 * -np.expm1(-page.result.matrix().loc["T12", "T11"])
    assert page.text("#focus h3").split()[:3:2] == ["T11", "T12"]
    assert f"Explains{share:.2g}%" in page.text("#focus dl")


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
@pytest.mark.parametrize("name", SECTIONS)
def test_every_kind_of_section_draws(opened, name):
    page = opened(name)
    page.js("[...waiting.keys()].forEach(drawNow)")
    assert page.text("h1") == summary.sentences(page.result)[0]
    sections = page.js("all('section').map(it => it.id)")
    assert page.js("all('nav a').map(it => it.hash.slice(1))") == sections
    assert [it for it in sections if it in SECTIONS[name]] == SECTIONS[name]
    assert page.js("all('[data-chart]').every(it => $('.trace', it))")
    assert not {"None", "undefined", "NaN", "null"} & set(
        page.js("$('main').innerText.split('Notes on the data')[0]").split()
    )
