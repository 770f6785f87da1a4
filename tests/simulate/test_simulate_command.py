import numpy as np
import pytest
from typer.testing import CliRunner

import afmgraph
from afmgraph.cli import app
from afmgraph.simulate import simulate


def run(*arguments):
    return CliRunner().invoke(app, ["simulate", *map(str, arguments)])


def test_smiles_becomes_a_labelled_scan(tmp_path):
    path = tmp_path / "scan.npz"
    assert (
        run(
            "c1ccccc1Br", "-o", path, "--heights", 3, "--step", 0.2, "--potential", "lennard-jones"
        ).exit_code
        == 0
    )
    scan, stored = afmgraph.read_scan(path), np.load(path)
    assert scan.df.shape == (3, 128, 128)
    np.testing.assert_allclose(np.diff(scan.heights), 0.2)
    row, column = np.unravel_index(scan.df[0].argmax(), (128, 128))
    bromine = stored["positions"][stored["numbers"] == 35][0]
    assert np.hypot(*(np.array([column, row]) * scan.pixel_size - bromine[:2])) < 1


def test_the_command_and_the_function_simulate_densities_alike(tmp_path):
    smiles = "Brc1ccccc1*c1ccccc1"
    assert run(smiles, "-o", tmp_path / "scan.npz", "--pixel-size", 0.4).exit_code == 0
    df = afmgraph.read_scan(tmp_path / "scan.npz").df
    np.testing.assert_allclose(df, simulate(smiles, pixel_size=0.4).df, atol=1e-4)
    spheres = simulate(smiles, pixel_size=0.4, potential="lennard-jones").df
    assert np.abs(df - spheres).max() > 1


def test_the_frame_grows_to_hold_a_structure_file(tmp_path):
    (tmp_path / "pair.xyz").write_text("2\n\nO -10 50 7 -0.1\nC 10 50 7 0.1\n")
    assert run(tmp_path / "pair.xyz", "-o", tmp_path / "s.npz", "--pixel-size", 0.5).exit_code == 0
    stored = np.load(tmp_path / "s.npz")
    assert stored["df"].shape == (10, 32, 56)
    np.testing.assert_allclose(stored["positions"], [[4, 8, 0], [24, 8, 0]])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing.xyz"], "no such file"),
        (["C", "--width", 1000], "limit"),
        (["C", "--pixel-size", 1.25e-11], "--pixel-size"),
        (["C", "--step", "nan"], "--step"),
        (["C", "--lift", "inf"], "infinity"),
        (["C", "--lift", -3], "--lift"),
        (["C", "--potential", "hard"], "lennard-jones"),
        (["C", "--stiffness", -1], "stiffness"),
    ],
)
def test_bad_input_gets_one_message_and_no_file(tmp_path, arguments, cause):
    result = run(*arguments, "-o", tmp_path / "scan.npz")
    assert result.exit_code == 2
    assert cause in result.stderr
    assert not list(tmp_path.iterdir())
