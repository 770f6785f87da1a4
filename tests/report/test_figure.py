import itertools
from dataclasses import replace
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_hex
from matplotlib.text import Text
from PIL import Image

from afmgraph.calibration import Calibration
from afmgraph.chemistry.decode import NO_BONDS
from afmgraph.graph import Match
from afmgraph.report.drawing import COLOURS, DOUBTFUL, INFERRED, Box
from afmgraph.report.figure import arrange, draw_figure, save_figure
from afmgraph.report.plot import WIDTH
from report.examples import EMPTY, flat, joined, scan_of, sheet

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
SVG = "{http://www.w3.org/2000/svg}"


def panels(figure):
    return {axes.get_label(): axes for axes in figure.axes}


def texts(figure):
    return {text.get_text() for text in figure.findobj(Text)}


def test_image_atoms_marks_and_bar_share_one_frame(graph, scan):
    figure = draw_figure(graph, scan)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1] / 255

    def colour(panel, point):
        column, row = panels(figure)[panel].transData.transform(point).astype(int)
        return to_hex(pixels[row, column])

    points = graph.positions[:, :2]
    bromine, oxygen, [hydrogen] = points[0], points[5], points[graph.inferred]
    assert colour("image-2", bromine) > "#e00000"
    assert colour("image-2", (bromine[0], 12 - bromine[1] + 3)) < "#400000"
    assert colour("graph", points[1]) == COLOURS["C"]
    assert colour("graph", np.add(bromine, 0.38)) == COLOURS["Br"]  # only a square reaches there
    assert colour("graph", np.add(oxygen, (0, 0.56))) == DOUBTFUL
    assert colour("graph", hydrogen) == INFERRED
    [bar] = figure.findobj(lambda artist: artist.get_gid() == "graph-bar")
    assert np.ptp(bar.get_xdata()) == pytest.approx(5)
    assert "5 Å" in texts(panels(figure)["graph"])


def test_svg_is_vectors_and_text_whatever_the_users_settings(tmp_path, graph, scan):
    named = replace(graph, model=r"$\frac$ <b>", warnings=(r"$\oops$.sxm",))
    with matplotlib.rc_context({"text.usetex": True, "savefig.bbox": "tight"}):
        save_figure(tmp_path / "a.SVG", named, scan)
        assert matplotlib.rcParams["text.usetex"]
    save_figure(tmp_path / "b.svg", named, scan)
    assert (tmp_path / "a.SVG").read_bytes() == (tmp_path / "b.svg").read_bytes()
    root = ElementTree.parse(tmp_path / "b.svg").getroot()
    assert len(list(root.iter(f"{SVG}image"))) == 4
    assert {text.text for text in root.iter(f"{SVG}text")} >= {
        *("Δz = 0.20 Å", "5 Å", "Br?", "C₆H₅BrO", "element guessed", "H inferred, not seen"),
        *("doubtful atom (< 0.7)", "doubtful bond (< 0.7)"),
    }


def test_pdf_embeds_real_fonts(tmp_path, graph):
    save_figure(tmp_path / "a.pdf", graph, None)
    content = (tmp_path / "a.pdf").read_bytes()
    assert b"/FontFile2" in content
    assert b"/Type3" not in content
    assert b"/Subtype /Image" not in content


@pytest.mark.parametrize("with_scan", [True, False])
def test_no_atoms(tmp_path, scan, with_scan):
    scan = scan if with_scan else None
    assert "No atoms found" in texts(draw_figure(EMPTY, scan))
    save_figure(tmp_path / "a.png", EMPTY, scan)
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.width / picture.info["dpi"][0] * 25.4 == pytest.approx(180, abs=0.5)


def test_the_bar_leaves_a_thin_strip_uncovered():
    figure = draw_figure(EMPTY, scan_of(EMPTY, shape=(16, 400)))
    [bar] = figure.findobj(lambda artist: artist.get_gid() == "graph-bar")
    assert min(bar.get_ydata()) > 2


def test_four_of_fifteen_heights(graph):
    labels = {text for text in texts(draw_figure(graph, scan_of(graph, heights=15))) if "Δ" in text}
    assert labels == {f"Δz = {height} Å" for height in ("0.00", "0.50", "0.90", "1.40")}


def test_no_length_is_printed_that_was_only_assumed(graph):
    scan = replace(scan_of(graph, heights=15), heights_assumed=True)
    shown = set(texts(draw_figure(graph, scan)))
    assert {"Closest image", "Image 15 of 15", "5 Å"} <= shown
    assert not any("Δz" in text for text in shown)
    figure = draw_figure(graph, replace(scan, size_assumed=True))
    assert not any("Å" in text for text in texts(figure))
    assert not figure.findobj(lambda artist: str(artist.get_gid()).endswith("-bar"))


def test_a_picture_without_a_size_gets_the_scale_that_was_found(graph):
    scan = replace(scan_of(graph), pixel_size=0.25, size_assumed=True)
    calibration = Calibration(0.5, size_assumed=True)
    stated = replace(graph, positions=calibration.undone(graph.positions), calibration=calibration)
    figure = draw_figure(stated, scan)
    panel = panels(figure)["graph"]
    assert np.ptp(panel.get_xlim()) == pytest.approx(16)
    assert "5 Å" in texts(figure)
    [bromine] = [line for line in panel.lines if line.get_markerfacecolor() == COLOURS["Br"]]
    assert bromine.get_xydata()[0] == pytest.approx(graph.positions[0, :2])


def test_boron_metals_and_unpaired_electrons_are_shown():
    graph = joined([flat("Bc1ccccc1*c1ccccc1[Cu]C"), flat("[c]1ccccc1", (20, 8))])
    shown = texts(draw_figure(graph))
    assert {"B", "Cu", "M", "M, a metal", "C•", "C₁₃H₁₃BCuM"} <= set(shown)
    assert not any("*" in text for text in shown)


def test_a_frame_without_molecules_says_why():
    strays = joined([flat("[Br]"), flat("[Br]", (12, 8))])
    assert "No molecule found" in texts(draw_figure(strays))
    assert "No bonds resolved" in texts(draw_figure(replace(strays, warnings=(NO_BONDS,))))


def test_simulation_is_beside_the_closest_image(monkeypatch, graph, scan):
    ramp = np.indices(scan.df.shape[1:])[0].astype(float)
    monkeypatch.setattr("afmgraph.verify.simulated_image", lambda graph, scan: ramp)
    figure = draw_figure(replace(graph, match=Match(None, 3.2, 0.25)), scan)
    titles = [text.get_text() for text in figure.texts]
    assert titles[titles.index("Δz = 0.00 Å") + 2] == "Simulated"
    assert panels(figure)["image-3"].images[0].get_array()[[0, -1], 0, 0].tolist() == [255, 0]


def test_twenty_molecules_are_counted_by_kind():
    kinds = ["c1ccc2cc3ccccc3cc2c1", "c1ccncc1", "O"]
    places = itertools.product(range(10, 100, 20), range(12, 100, 25))
    graph = joined([flat(kinds[index % 3], place, 1.5) for index, place in enumerate(places)])
    assert texts(draw_figure(graph)) >= {
        *("7 × C₁₄H₁₀", "7 × C₅H₅N", "6 × H₂O", "Side view of the largest: y across, z up")
    }


def test_side_view_has_the_tip_above(graph):
    positions = graph.positions.copy()
    positions[1:, 2] = -1
    side = panels(draw_figure(replace(graph, positions=positions)))["side"]
    [bromine] = [line for line in side.lines if line.get_markerfacecolor() == COLOURS["Br"]]
    assert bromine.get_xydata().tolist() == [[positions[0, 0], 0]]
    assert np.mean(side.get_ylim()) == pytest.approx(-0.5)


def test_a_sheet_is_a_skeleton_in_a_small_file(tmp_path):
    graph = sheet(80)
    save_figure(tmp_path / "a.svg", graph, None)
    content = (tmp_path / "a.svg").read_text(encoding="utf-8")
    assert "no SMILES" in content
    assert "Structural formula" not in content
    assert len(content) < 1000 * len(graph.elements)


@given(st.floats(2, 300), st.floats(2, 300), st.integers(0, 4))
def test_panels_keep_the_frames_shape_and_never_overlap(width, height, images):
    plan = arrange(Box(0, 0, width, height), images)
    for box in (*plan.images, plan.graph):
        assert box.width / box.height == pytest.approx(width / height)
    boxes = [*plan.images, plan.graph, plan.formula, plan.side]
    assert len(boxes) == images + 3
    assert all(box.left > 0 and box.right < WIDTH for box in boxes)
    assert min(box.bottom for box in boxes) == pytest.approx(plan.side.bottom)
    assert plan.side.bottom > -9.5
    for first, second in itertools.combinations(boxes, 2):
        assert first.right < second.left or first.bottom > second.top or second.right < first.left
