"""The key by which a library deduplicates and splits molecules, and the keys it must exclude."""

import numpy as np
from rdkit import Chem
from scipy.spatial import KDTree

HYDROGEN_BOND_REACH = 3.2  # Å, from oxygen to oxygen

# The molecules of the measured series and reference stacks that models are judged on.
TEST_MOLECULES = frozenset(
    """
    BFUQGKQXNGVSKC CLYVDMAATCIVBF CNBUFEUMIIGYIU CYMSWDXQAINALU DZHFFMWJXJBBRG GBWINHSBPKVUGH
    HASXWNVAYFHIGM HIZVPOSTRMNMOK IAWCIGLAQKOOTG JDVVGAQPNNXQDW JIPKGJMTLXNYJI KIACNIKPMWVBNY
    LJONFHJZAMXFIF LLNOMBQBEKFPFK PHNQJSCPEFQKSU POUQPJHFAGJDQA QJDWMTFGWKXMHT SEOGUMAXOKMHEU
    SHBVIPINOYBQEC VQHKTXKJAYPSHY WMLLTMYVTYRJLK WYBSEBZDXWKGMZ YDEIVWYETHMCHS YFZIEYJWTOQZHA
    YSYTZZFWNNJZCR ZTXTUIUYIXIUQV
    """.split()  # noqa: SIM905
)
# Those of the other outside sets. They are kept from the kind "surface", on which the decoder's
# prior is counted and most training scenes are built.
BENCHMARK_MOLECULES = frozenset(
    """
    AHTDNEXYTPIDPR AZQWKYJCGOJGHM BHXFKXOIODIUJO BIOPPFDHKHWJIA CGYGETOMCSJHJU DLKQHBOKULLWDQ
    DSSYKIVIOFKYAU FCEHBMOGCRZNNI GKPAFSPUNWLORC HXGDTGSAIMULJN HYZJCKYKOHLVJF IANQTJSKSUMEQM
    JDSHMPZPIAZGSV JRXXLCKWQFKACW JWAZRIHNYRIHIV KBVDUUXRXJTAJC KKEYFWRCBNTPAC LFMWZTSOMGDDJU
    LGRFSURHDFAFJT MWPLVEDNUUSJAV NJUABXPBERBJQA NQFOGDIWKQWFMN OPTASPLRGRRNAP RDOWQLZANAYVLL
    RSGRRCWDCXLEHS SDXUIOOHCIQXRP SWJPEBQEEAHIGZ UYFKCCJHBQJZOS VFXRTLIQMCGPAV VIXRAZODEODOJF
    WUTLDUAYWUUYOH WWBGWPHHLRSTFI XJHABGPPCLHLLV XSCHRSMBECNVNS YUFRAQHYKKPYLH YUXIWEBPPQSVAK
    YWDUZLFWHVQCHY YYVYAPXYZVYDHN ZHXUWDPHUQHFOV ZMYLPQSIIRATJM
    """.split()  # noqa: SIM905
)


def connectivity_key(molecule: Chem.Mol) -> str:
    """The InChIKey's first block, which stereoisomers and most tautomers share.

    This is coarser than `afmgraph.chemistry.naming.identity` on purpose: a tautomer of a test
    molecule must not be trained on. A water cluster is keyed by its hydrogen bonds, and needs a
    conformer.
    """
    if len(Chem.GetMolFrags(molecule)) > 1:
        is_oxygen = np.array([atom.GetSymbol() == "O" for atom in molecule.GetAtoms()])
        molecule = _network(molecule.GetConformer().GetPositions()[is_oxygen])
    return Chem.MolToInchiKey(molecule)[:14]


def _network(oxygens: np.ndarray) -> Chem.Mol:
    """A graph of bare oxygens, joined where they are within reach of a hydrogen bond."""
    network = Chem.RWMol()
    for _ in oxygens:
        atom = Chem.Atom("O")
        atom.SetNoImplicit(True)
        network.AddAtom(atom)
    for i, j in sorted(KDTree(oxygens).query_pairs(HYDROGEN_BOND_REACH)):
        network.AddBond(i, j, Chem.BondType.SINGLE)
    network.UpdatePropertyCache(strict=False)
    return network
