import numpy as np
import pytest

from afmgraph.errors import InputError
from afmgraph.formats import write_scan
from afmgraph.scan import Scan
from afmgraph_training.evaluation.sources import labelled_files, read_labelled
from afmgraph_training.evaluation.truth import true_graph

WATER = {"positions": [(2, 2, 0), (2.96, 2, 0), (1.76, 2.93, 0)], "numbers": [8, 1, 1]}


def saved(folder, name="scan.npz", **labels):
    write_scan(folder / name, Scan(np.ones((1, 32, 32)), 0.125, [0]), **labels)
    return folder / name


def test_bonds_come_from_the_radii_unless_the_file_has_them(tmp_path):
    assert sorted(read_labelled(saved(tmp_path, **WATER)).bonds.tolist()) == [[0, 1], [0, 2]]
    both_ways = saved(tmp_path, **WATER, bonds=[(2, 1), (1, 2)])
    assert read_labelled(both_ways).bonds.tolist() == [[1, 2]]
    assert read_labelled(saved(tmp_path, **WATER, bonds=[])).bonds.shape == (0, 2)


@pytest.mark.parametrize(
    ("heights", "kind", "seen"), [([], "empty", 0), ([7, 6.3], "flat", 2), ([-2, -2.9], "3D", 1)]
)
def test_depth_is_counted_from_the_highest_atom(tmp_path, heights, kind, seen):
    positions = [(1 + place, 2, z) for place, z in enumerate(heights)]
    labelled = read_labelled(saved(tmp_path, positions=positions, numbers=[6] * len(heights)))
    assert (labelled.kind, len(true_graph(labelled).elements)) == (kind, seen)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ({"numbers": [8]}, "no positions"),
        (WATER | {"numbers": [8, 1]}, "3 positions and 2 numbers"),
        (WATER | {"numbers": [8, 1, 54]}, "holds 54"),
        (WATER | {"numbers": ["O", "H", "H"]}, "finite numbers"),
        (WATER | {"positions": np.full((3, 3), np.nan)}, "finite numbers"),
        (WATER | {"positions": np.eye(3, 2)}, r"shape \(3, 2\)"),
        (WATER | {"positions": np.array(WATER["positions"]) / 10}, "in Å"),
        (WATER | {"positions": np.zeros((200_000, 3))}, "larger than"),
        (WATER | {"bonds": [(1, 2), (1, 3)]}, "counted from 0"),
    ],
)
def test_bad_labels_are_refused_by_name(tmp_path, labels, cause):
    with pytest.raises(InputError, match=rf"scan\.npz: .*{cause}"):
        read_labelled(saved(tmp_path, **labels))


def test_stray_files_do_no_harm(tmp_path):
    for name in ("._a.npz", "notes.txt"):
        (tmp_path / name).write_text("stray")
    with pytest.raises(InputError, match=r"no \.npz"):
        labelled_files(tmp_path)
    scans = [saved(tmp_path, name, **WATER) for name in ("a.npz", "b.NPZ")]
    assert labelled_files(tmp_path) == scans


def test_the_reference_molecules_get_their_kinds_and_valences(shared_data):
    scans = {path.stem: read_labelled(path) for path in labelled_files(shared_data / "reference")}
    assert [len(scans[name].bonds) for name in ("bcb", "ptcda", "water")] == [12, 44, 14]
    for name, labelled in scans.items():
        assert labelled.kind == ("3D" if name.startswith(("solid", "water")) else "flat")
        degrees = np.bincount(labelled.bonds.ravel(), minlength=len(labelled.numbers))
        assert (degrees[labelled.numbers == 1] == 1).all()
        assert np.isin(degrees[labelled.numbers == 6], (2, 3, 4)).all()
