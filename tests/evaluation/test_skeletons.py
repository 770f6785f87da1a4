import pytest
from rdkit import Chem

from afmgraph_training.evaluation.skeletons import agreement, largest_part, ring_sizes
from chemistry.drawn import drawn, without


@pytest.mark.parametrize(
    ("predicted", "true", "exact", "bonds"),
    [
        ("Ic1cc(F)cc(Cl)c1", "Clc1cc(Cl)cc(Br)c1", True, 1),
        ("C1CCCCC1", "c1ccccc1", True, 1),
        ("Sc1cc(Cl)cc(Br)c1", "Clc1cc(Cl)cc(Br)c1", False, 8 / 9),
        ("Clc1ccc(Cl)cc1", "Clc1cccc(Cl)c1", False, 7 / 8),
        ("Cc1ccccc1", "c1ccccc1", False, 1),
        ("c1ccncc1", "c1ccccc1", False, 4 / 6),
        # Both rings are there, but no path of right bonds joins them.
        ("c1ccccc1Oc1ccccc1", "c1ccccc1Cc1ccccc1", False, 6 / 14),
        ("O", "c1ccccc1", False, 0),
    ],
)
def test_skeletons_are_compared_by_group(predicted, true, exact, bonds):
    found = agreement(Chem.AddHs(Chem.MolFromSmiles(predicted)), Chem.MolFromSmiles(true))
    assert found == (exact, pytest.approx(bonds))


def test_rings_are_counted_by_size():
    assert ring_sizes(drawn("c1ccc2cccc2cc1")) == {5: 1, 7: 1}


def test_the_largest_part_is_taken_whole():
    assert len(largest_part(without(drawn("c1ccccc1C#Cc1ccco1"), 6)).elements) == 11
