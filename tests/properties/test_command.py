import json
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from afmgraph import InputError, predict_properties
from afmgraph.cli import app
from afmgraph.properties.result import Properties
from afmgraph.reconstruct.bundle import SHIPPED_BUNDLE
from properties.specimens import scanned

STORED = json.loads(Path(__file__).with_name("properties-1.json").read_bytes())


def run(*arguments):
    return CliRunner().invoke(app, ["properties", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def result(tmp_path):
    scanned("Brc1ccccc1").save(tmp_path / "result.json")
    return tmp_path / "result.json"


def test_it_prints_and_writes_what_the_function_returns(result, tmp_path):
    expected = predict_properties(result)
    printed = run(result, "-o", tmp_path / "Zoë.json")
    assert (printed.exit_code, printed.stdout) == (0, f"{expected}\n")
    assert printed.stderr.startswith("warning:")
    for text in run(result, "--json").stdout, (tmp_path / "Zoë.json").read_text():
        assert Properties.from_dict(json.loads(text)) == expected


def test_one_model_can_be_chosen(result):
    (molecule,) = json.loads(run(result, "--json", "--model", "xtb").stdout)["molecules"]
    assert list(molecule["models"]) == ["xtb"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.sdf"], "missing.sdf"),
        (["result.json", "-o", "result.json"], "overwrite an input"),
        (["result.json", "-o", "a.png"], "must end in .json"),
        (["result.json", "--model", "dft"], "qm9, xtb"),
        (["result.json", "--model", SHIPPED_BUNDLE], "graphs, not properties"),
        (["result.json", "--timeout", "5"], "need --server"),
        ([SHIPPED_BUNDLE.with_name("demo.npz")], "afmgraph predict"),
    ],
)
def test_bad_input_gets_one_message(result, monkeypatch, arguments, words):
    monkeypatch.chdir(result.parent)
    refused = run(*arguments)
    assert (refused.exit_code, refused.stdout, refused.stderr.count("\n")) == (2, "", 1)
    assert words in refused.stderr


@pytest.mark.slow
def test_it_needs_neither_torch_nor_grpc(result):
    code = "import sys; sys.modules.update(torch=None, grpc=None); import afmgraph.__main__"
    done = subprocess.run([sys.executable, "-c", code, "properties", result], capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"GFN2-xTB" in done.stdout


def test_format_1_is_read_and_written_as_it_was():
    assert Properties.from_dict(STORED | {"later": 1}).to_dict() == STORED
    with pytest.raises(InputError, match="Upgrade"):
        Properties.from_dict(STORED | {"format_version": 2})


def test_the_summary_gives_no_more_digits_than_the_error_allows():
    assert str(Properties.from_dict(STORED)).splitlines() == [
        "C6H5Br  confidence 0.95  Brc1ccccc1",
        "  Doubt: 1 Br guessed.",
        "  xtb: GFN2-xTB, from positions relaxed with MMFF94s",
        "    Dipole moment       1.23 ± 0.46   D",
        "    HOMO-LUMO gap      4.321 ± 0.099  eV",
        "    ± is the mean absolute error on 7 test molecules.",
        "  qm9: no values. It holds Br.",
    ]
