"""The report and the notebook's view, in a real browser."""

import io
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from afmgraph import Scan
from afmgraph.calibration import Calibration
from afmgraph.graph import Alternative, Assessment, Candidate, Match
from afmgraph.knowledge import Knowledge
from afmgraph.report.notebook import graph_html
from afmgraph.report.page import html_page
from afmgraph.scan import Placement
from report.examples import EMPTY, flat, joined, scan_of, sheet

MARKUP = "</script><img src=x onerror=\"document.title='x'\"> &amp; $title 'é'.sxm"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        # Playwright's own flags turn off the browser's updates and background networking.
        browser = driver.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(offline=True, viewport={"width": 1100, "height": 900})


@pytest.fixture
def show(tab, tmp_path):
    """Opens HTML from a file. It must cause no error and load nothing else."""
    path, faults = tmp_path / "report.html", []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: faults.append(message.text),
        "request": lambda request: request.url == path.as_uri() or faults.append(request.url),
    }

    def show(html):
        path.write_text(html, encoding="utf-8")
        tab.goto(path.as_uri())
        return tab

    for event, listener in listeners.items():
        tab.on(event, listener)
    yield show
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert faults == []


def grey(page):
    return np.asarray(Image.open(io.BytesIO(page.locator("#view").screenshot())).convert("L"))


def place(shape, point):
    """The pixel of a point in Å, in a picture of the example's 16 × 12 Å frame."""
    x, y = (point[:2] + 0.0625) / (16, 12)
    return {"x": int(x * shape[1]), "y": int((1 - y) * shape[0])}


def test_keyboard_changes_height_and_hides_the_graph(show, graph, scan):
    page = show(html_page(graph, scan))
    covered = grey(page)
    for key in ("Tab", "Tab", "Space"):
        page.keyboard.press(key)
    closest = grey(page)
    carbon = place(closest.shape, graph.positions[1])
    assert covered[carbon["y"], carbon["x"]] < 100 < 200 < closest[carbon["y"], carbon["x"]]

    page.keyboard.press("Shift+Tab")
    for key, height in (("ArrowRight", "0.10"), ("End", "0.20")):
        page.keyboard.press(key)
        assert page.inner_text("#height-text") == f"Δz = {height} Å"
    assert grey(page).mean() > 1.2 * closest.mean()  # farther spots are wider


def test_atom_details_and_zoom(show, graph, scan):
    page = show(html_page(replace(graph, placement=Placement((100, 200), 90)), scan))
    box = page.locator("#view").bounding_box()
    assert page.inner_text("#bar") == "5 Å"
    assert page.locator("#bar").bounding_box()["width"] == pytest.approx(
        box["width"] * 5 / 16, 0.01
    )
    page.click("#view", position=place((box["height"], box["width"]), graph.positions[5]))
    x, y, _ = graph.positions[5]
    details = page.inner_text("#details")
    assert page.input_value("#atom") == "5"
    assert "0.40, doubtful" in details
    assert "single to C 4: 0.50, doubtful" in details
    assert f"{100 - y:.2f}, {200 + x:.2f} Å" in details

    page.fill("#atom", str(graph.inferred.argmax()))
    assert "H, inferred, not seen" in page.inner_text("#details")
    page.fill("#atom", "0")
    assert "Br, a guess within halogen" in page.inner_text("#details")
    page.select_option("#zoom", "5")
    assert page.inner_text("#bar") == "1 Å"
    page.fill("#atom", "999")
    assert page.inner_text("#details") == ""
    page.click("#view")
    assert page.input_value("#atom") == "0"


@pytest.mark.parametrize("in_notebook", [False, True])
def test_molecules_are_listed_and_users_text_stays_text(show, graph, in_notebook):
    ring = replace(flat("c1ccccc1", (20, 6)), bond_orders=[])
    both = joined([graph, ring])
    problems = [""] * len(graph.elements) + [MARKUP] * len(ring.elements)
    both = replace(both, model=MARKUP, warnings=(MARKUP, "caf\udce9.sxm"), problems=problems)
    page = show(
        '<meta charset="utf-8">' + graph_html(both) if in_notebook else html_page(both, None)
    )
    assert page.locator("img").count() == 0
    assert page.locator("li").all_inner_texts() == [MARKUP, "caf?.sxm"]
    assert f"model: {MARKUP}" in page.inner_text("body")
    rows = [row.locator("td").all_inner_texts()[2:] for row in page.locator("tr").all()[1:]]
    assert rows == [["C₆H₅BrO", "Oc1ccc(Br)cc1", "0.40"], ["C₆H₆", f"None: {MARKUP}", "0.90"]]


def test_alternatives_stand_under_the_smiles(show, graph):
    others = Alternative(0, "Fc1ccc(Br)cc1", 0.5), Alternative(0, MARKUP, 0.25)
    cell = show(html_page(replace(graph, alternatives=others), None)).locator("td").nth(3)
    assert cell.inner_text().splitlines() == [
        "Oc1ccc(Br)cc1",
        "or Fc1ccc(Br)cc1 (odds 0.50)",
        f"or {MARKUP} (odds 0.25)",
    ]


def test_knowledge_calibration_and_candidates(show):
    candidates = Candidate("c1ccncc1", 0.7), Candidate(MARKUP, 0.2)
    graph = replace(
        joined([flat("c1ccncc1"), *(flat("[Br]", (x, 2)) for x in (2, 6, 10))]),
        assessments=(Assessment(0, "c1ccncc1", 0.7, candidates),),
        knowledge=Knowledge(("C", "H", "N"), candidates=("c1ccncc1", MARKUP)),
        calibration=Calibration(1.1, shear=0.05),
    )
    page = show(html_page(graph, scan_of(graph)))
    assert page.inner_text("h1") == "C₅H₅N"
    lines = page.inner_text("main").splitlines()
    assert "Atoms seen: 14 · stray atoms: 3" in lines
    assert "Given: elements C, H, N · candidates 2" in lines
    assert "Calibration: scale +10%, shear +5%" in lines
    rivals = page.locator("#molecules td").nth(3).inner_text().splitlines()[1:]
    assert rivals == ["0.70 c1ccncc1", f"0.20 {MARKUP}", "0.10 none of these"]


def test_nothing_to_show(show):
    page = show(html_page(EMPTY, None))
    assert "No atoms were found." in page.inner_text("main")
    assert page.locator("#height:visible, #atom:visible").count() == 0


def test_simulation_is_beside_the_measurement(show, monkeypatch, graph, scan):
    monkeypatch.setattr("afmgraph.verify.simulated_image", lambda graph, scan: scan.df[1])
    page = show(html_page(replace(graph, match=Match(None, 3.2, 0.25)), scan))
    assert "Fitted tip: height 3.20 Å, stiffness 0.25 N/m" in page.inner_text("main")
    left, right = (image.bounding_box() for image in page.locator("#match image").all())
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] < right["x"]


def test_512_heights_are_thinned(graph):
    df = np.repeat(scan_of(graph, (48, 64), 0.25).df, 512, axis=0)
    html = html_page(graph, Scan(df, 0.25, np.linspace(0, 2, 512)))
    assert html.count("<image ") == 32
    assert "32 of 512 heights" in html
    assert "z = 2.00" in html


def test_a_notebook_is_not_flooded():
    assert len(graph_html(sheet(100))) < 1000
    waters = graph_html(joined([flat("O", (4 * index, 0)) for index in range(14)]))
    assert waters.count("<code") == 10
    assert "and 4 more" in waters
    assert "<script" not in waters
