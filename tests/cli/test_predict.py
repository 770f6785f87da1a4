import json
import shutil
import subprocess
import sys

import ase.io
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import afmgraph
from afmgraph.cli import app
from afmgraph.cli.demo import DEMO_SCAN


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A working folder that holds scan.npz."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(DEMO_SCAN, "scan.npz")
    return tmp_path


@pytest.fixture
def pictures(folder):
    """The same scan as pictures, closest first, and the options that give their scale."""
    scan = afmgraph.read_scan(DEMO_SCAN)
    (folder / "series").mkdir()
    for index, image in enumerate(scan.df[np.argsort(scan.heights)]):
        grey = np.round(255 * (image - image.min()) / np.ptp(image)).astype(np.uint8)
        Image.fromarray(grey[::-1]).save(f"series/{70 + 10 * index}pm.png")
    step = np.ptp(scan.heights) / (len(scan.heights) - 1)
    return f"--width {scan.df.shape[2] * scan.pixel_size} --step {step}"


@pytest.fixture(scope="module")
def expected():
    graph = afmgraph.load_model().predict(afmgraph.read_scan(DEMO_SCAN))
    assert len(graph.bonds) >= 6
    return graph


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def test_summary_and_files(folder, expected):
    result = run("predict scan.npz -o a.json -o a.xyz -o a.png")
    assert (result.exit_code, result.stderr) == (0, "")
    assert expected.molecules[0].formula in result.stdout
    assert json.loads((folder / "a.json").read_text()) == expected.to_dict()
    assert tuple(ase.io.read("a.xyz").symbols) == expected.elements
    with Image.open("a.png") as picture:
        assert picture.width > 1000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "arguments"),
    [
        ("--model y", {"order": "y"}),
        ("--order z", {"order": "z"}),
        ("--average 3", {"average": 3}),
        ("--fast", {"thorough": False}),
    ],
)
def test_model_options_reach_the_model(options, arguments):
    graph = afmgraph.load_model(**arguments).predict(afmgraph.read_scan(DEMO_SCAN))
    assert json.loads(run(f"predict scan.npz --json {options}").stdout) == graph.to_dict()


@pytest.mark.slow
@pytest.mark.parametrize(("option", "thorough"), [("", True), ("--fast", False)])
def test_many_scans_are_predicted_as_one_is(folder, option, thorough):
    model = afmgraph.load_model(thorough=thorough)
    graph = model.predict(afmgraph.read_scan(DEMO_SCAN), elements="C,N,O,Cl")
    assert run(f"predict --each scan.npz --out-dir out --elements C,N,O,Cl {option}").exit_code == 0
    assert json.loads((folder / "out/scan.json").read_text()) == graph.to_dict()


def test_a_file_of_candidates_ranks_them_and_is_never_an_output(folder):
    text = "SMILES Name\r\nClc1cc(Cl)cc(Br)c1 BCB\r\n\r\n# a guess\r\nc1ccncc1\tpyridine\r\n"
    (folder / "list.smi").write_text(text, encoding="utf-8-sig", newline="")
    result = json.loads(run("predict scan.npz --fast --json --candidates list.smi").stdout)
    assert result["knowledge"]["candidates"] == ["Clc1cc(Cl)cc(Br)c1", "c1ccncc1"]
    assert run("predict scan.npz --candidates list.smi -o list.smi").exit_code == 2
    assert "pyridine" in (folder / "list.smi").read_text("utf-8")


@pytest.mark.parametrize(
    "command",
    [
        "predict missing.npz",
        "watch . --out-dir out",
        "session run frame.json",
        "acquire localhost:1 --out-dir out --start 2 --lowest 1 --step 0.1",
    ],
)
def test_knowledge_is_checked_before_any_work(command):
    result = run(f"{command} --formula C6h6")
    assert (result.exit_code, "'C6h6' cannot be read" in result.stderr) == (2, True)


@pytest.mark.slow
def test_pictures_give_the_atoms_of_their_scan(pictures, expected):
    result = run(f"predict series {pictures} --json")
    graph = afmgraph.MoleculeGraph.from_dict(json.loads(result.stdout)).seen()
    expected = expected.seen()
    assert sorted(graph.groups) == sorted(expected.groups)
    distances = np.linalg.norm(graph.positions[:, None] - expected.positions, axis=2)
    assert distances.min(axis=0).max() < 0.15


@pytest.mark.slow
@pytest.mark.parametrize("noise", [0, 1])
def test_empty_frame_gives_no_atoms_and_says_so(noise):
    df = noise * np.random.default_rng(0).normal(size=(10, 128, 128)) - 3
    np.savez("empty.npz", df=df, pixel_size=0.125, heights=np.arange(10) / 10)
    result = run("predict empty.npz --json -o a.png -o a.xyz")
    assert result.exit_code == 0
    assert json.loads(result.stdout)["atoms"] == []
    assert "no atoms" in result.stderr.lower()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.npz -o a.json", "missing.npz: No such file"),
        ("cut.npz -o a.json", "cut.npz: The file is truncated"),
        ("cut.npz -o a.doc", "a.doc: The name of this output must end in"),
        ("scan.npz -o a.json -o nowhere/a.png", "no folder nowhere"),
        ("scan.npz -o series", "series: This is a folder"),
        ("scan.npz cut.npz", "--each"),
        ("scan.npz --width 15", "for pictures"),
        ("scan.npz --channel Current", "--channel"),
        ("series --width 15 -o series/../series/70pm.png", "overwrite an input"),
        ("scan.npz --model nothing -o a.json", "nothing"),
        ("scan.npz --average 0", "average"),
        ("scan.npz --server 127.0.0.1:1 --average 2", "local model"),
        ("scan.npz --key sample", "need --server"),
        ("scan.npz --each --server 127.0.0.1:1 --truth CC", "one scan"),
        ("scan.npz --each", "go together"),
        ("scan.npz --out-dir out", "go together"),
        ("scan.npz --each --out-dir out --json", "Leave out"),
        ("scan.npz --each --out-dir scan.npz", "cannot be made a folder"),
        ("scan.npz series/SCAN.npz --each --out-dir out", "would both be written"),
    ],
)
@pytest.mark.usefixtures("pictures")
def test_bad_input_gives_status_2_one_message_and_no_file(folder, arguments, message):
    (folder / "cut.npz").write_bytes(DEMO_SCAN.read_bytes()[:5000])
    before = contents(folder)
    result = run(f"predict {arguments}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert len(result.stderr.splitlines()) == 1
    assert message in result.stderr
    assert contents(folder) == before


@pytest.mark.slow
def test_each_carries_on_past_a_bad_scan(folder, pictures, expected):
    (folder / "bad.npz").touch()
    result = run(f"predict --each bad.npz scan.npz series --out-dir out/new --fast {pictures}")
    assert result.exit_code == 2
    assert "bad.npz: " in result.stderr
    assert "1 of 3" in result.stderr
    results = folder / "out" / "new"
    assert sorted(path.name for path in results.iterdir()) == [
        "scan.json",
        "series.json",
        "summary.csv",
    ]
    fast = afmgraph.load_model(thorough=False).predict(afmgraph.read_scan(DEMO_SCAN))
    assert json.loads((results / "scan.json").read_text()) == fast.to_dict()
    assert run("predict --each scan.npz --out-dir out/new --fast").exit_code == 0


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "afmgraph_client.client", None)
    result = run("predict scan.npz --server 127.0.0.1:1")
    assert result.exit_code == 1
    assert "[client]" in result.stderr


def test_measured_pictures_run_end_to_end(shared_data, folder):
    shutil.copytree(shared_data / "experimental" / "BCB", "BCB")
    assert run("predict BCB --width 15 -o a.png").exit_code == 0
    with Image.open("a.png") as picture:
        assert picture.width > 1000


@pytest.mark.slow
def test_demo_overwrites_nothing(folder, expected):
    (folder / "afmgraph-demo.png").write_text("mine")
    result = run("demo")
    assert result.exit_code == 0
    assert expected.molecules[0].formula in result.stdout
    assert (folder / "afmgraph-demo.png").read_text() == "mine"
    assert json.loads((folder / "afmgraph-demo-2.json").read_text()) == expected.to_dict()
    assert (folder / "afmgraph-demo-2.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_predict_imports_nothing_heavy_and_keeps_messages_off_standard_output(pictures):
    command = [sys.executable, "-X", "importtime", "-m", "afmgraph", "predict", "series", "--json"]
    process = subprocess.run([*command, *pictures.split()], capture_output=True, check=True)
    assert json.loads(process.stdout)["atoms"]
    assert b"70pm.png is the closest" in process.stderr
    imported = {line.split(b"|")[-1].strip() for line in process.stderr.splitlines()}
    assert b"onnxruntime" in imported
    assert not imported & {b"torch", b"grpc", b"ase", b"numba", b"matplotlib"}
