"""Families of molecules unlike the library's, on which the intervals are fitted and checked.

No network trains on them. A family is on one side only, so the check is on unseen chemistry.
In a template, R is a random substituent, D a donor, A an acceptor, and <...> repeats 1 to 6 times.
"""

import re
from collections.abc import Iterator

import numpy as np
from rdkit import Chem

_MOST_ATOMS = 60
_TRIES = 20  # for each molecule that is wanted; a small family runs out
_CHOICES = {
    "R": [*14 * ["[H]"], "C", "C", "F", "Cl", "Br", "O", "N", "OC", "C#N", "C=O", "C(F)(F)F", "S"],
    "D": ["N(C)C", "N", "O", "OC", "N9CCCC9", "SC", "NC"],
    "A": ["C=O", "C#N", "[N+](=O)[O-]", "C=C(C#N)C#N", "C(C)=O", "C=C9C(=O)NC(=O)NC9=O", "C=S"],
}

FITTED_FAMILIES = {
    "fused antiaromatics": """
        C1(R)=CC2=CC(R)=CC2=C1 C1(R)=CC2=CC3=CC(R)=CC3=CC2=C1 C1(R)=CC=C2C=CC=C(R)C=C2C=C1
        C1(R)=C(R)c2ccccc21 C1(R)=Cc2ccc3C=C(R)c4ccc1c2c43 C1(R)=NC2=CC(R)=NC2=C1
        C1(R)=CC(=O)C(R)=C1 C1(R)=CC2=C1C(R)=C2 C1(R)=CC2=CC=C(R)C=CC2=C1 C1(R)=NC(R)=N1
        C1(R)=CC=C2C(R)=CC2=C1 C1(R)=CC2=CC=CC3=CC=CC(=C1)N23""",
    "push-pull arenes": """
        c1cc(D)ccc1<C=C>c1ccc(A)cc1 c1cc(D)ccc1N=Nc1ccc(A)cc1 c1cc(D)sc1<C=C>c1ccc(A)s1
        c1cc(D)ccc1<C#C>A C1=CN(C)C=CC1=<CC=>C1C=CC(=O)C=C1 c1cc(D)ccc1<C=N>A""",
    "polyynes": "C(R)#C<C#C>R c1ccccc1<C#C>R N#C<C#C>R C1#C<C#CC#C>C#CC#C1",
    "quinodimethanes": """
        C(R)(R)=C1C=CC(C=C1)=C(R)R C(R)(R)=C1C=CC=CC1=C(R)R C(R)=<C1C=CC(C=C1)=>C(R)R
        C(R)(R)=<C1C=CC(S1)=>C(R)R O=<C1C=C(R)C(C=C1)=>O C(R)=C1C=CC2=CC(=CR)C=CC2=C1""",
    "cages": """
        C12(R)C3C4C1C5(R)C2C3C45 C12(R)C3C1(R)C23 C12(R)C3C1C4(R)C2C34 C1(R)C23CC12C3
        C1(R)(C2)CC2(R)C1 C1(R)C2CC3CC1CC(R)(C2)C3 C1(R)=CC2C=CC1C(R)=C2 C1(R)C<C2(CC2)>1
        C1(R)=CC2C(R)=CC12 C1N2CN3CN1C(R)N(C2)C3""",
    "hypervalent": """
        C(R)S(=O)(=O)OS(=O)(=O)R C(R)S(=O)(=N)CR C(R)P(=S)(R)SCR C(R)=P(C)(C)CR S(=O)(R)R
        C(R)N=S=NCR P(=O)(R)(R)<OP(=O)(O)>O C(R)S(=O)(=O)N=S=O S(=O)(=O)(R)R P(R)(R)R""",
    "heteroatom chains": """
        C(R)<N>CR C(R)O<O>CR C(R)S<S>CR [SiH2](R)<[SiH2]>R C(R)<N=N>CR P(R)<P>R
        S1S<S>C1R N(R)(R)OR""",
    "peptides and chains": """
        N<C(CR)C(=O)N>C C(R)<CCC>R C(R)<COC>CR C(R)<C(=O)OC>CR C(R)<NC(=O)N>CR C(R)<C(=O)>CR""",
    "dipoles": """
        C(R)(R)=[N+]=[N-] C(R)C#[N+][O-] C(R)=[N+]([O-])CR c1cc(R)ccc1[N+]#[C-]
        C(R)N=[N+]([O-])CR c1(R)c(R)no[n+]1[O-] C(R)[N+](C)(C)[O-] c1(R)nnc(R)nn1 C(R)N(R)N=O""",
    "perhalogenated": """
        C(R)<C(F)(F)>F C(R)<C(Cl)(Cl)>R C(I)(I)=C(R)I C(Br)(Br)(R)<C(Br)>R C(F)(R)=<C(F)C(F)=>CF
        N(Cl)(R)<C(F)(F)>R C(R)(R)(I)I""",
    "heavy double bonds": """
        C(R)(R)=[Si](R)R C(R)P=PCR C(R)C#P C(R)(R)=PR [SiH](R)=[SiH]R C(R)<C(=S)>CR
        c1(R)pc(R)pcp1 C(R)N=PR""",
    "polycycles": """
        c1(R)cc2ccc3ccc4ccc5ccc1c1c2c3c4c51 c1(R)ccc2c(c1)ccc1ccc3ccc4ccccc4c3c12
        c1(R)cc2cc3cc4cc5cocc5cc4cc3cc2cc1 c1(R)cc2nc3nc4nc5nc(R)cnc5nc4nc3nc2cc1
        c1(R)cc2ccc3ccc4ccc5ccc6ccc1c1c2c3c4c5c61 c1(R)cc2cc3cc4cc(R)cc4cc3cc2ccc1""",
    "annulenes": "C1(R)=C(R)C(R)=C1 C1(R)=C<C=C>C(R)=C1 C1(R)=C<C=CC=C>C=C1 C1(R)=CC#C<C=C>C#C1",
    "cumulenes": "C(R)(R)=C=<C=>C(R)R O=C=<C=>C(R)R c1ccccc1C(R)=<C=>C=CR O=C=<C=C=>O",
    "long acenes and rylenes": """
        c1(R)ccc2cc3cc4cc5cc6cc(R)ccc6cc5cc4cc3cc2c1 c1(R)ccc2cc3cc4cc5cc6cc7ccccc7cc6cc5cc4cc3cc2c1
        c1(R)ccc2cc3cc4cc5cc6cc7cc8ccccc8cc7cc6cc5cc4cc3cc2c1
        c1(R)cc2cccc3c2c(c1)c1ccc2c4cccc5cccc(c54)c4ccc3c1c24""",
    "azides and nitrates": """
        c1cc(R)c(A)cc1N=[N+]=[N-] C(R)<C>N=[N+]=[N-] C(R)<C(O[N+](=O)[O-])>R
        C(R)<N([N+](=O)[O-])C>R c1(R)nc(R)nc(n1)N=[N+]=[N-]""",
    "sugars": "OC<C(O)>C(=O)CR C1(O)OC(CR)C(O)C(R)C1O C1(CO)OC(OC2OC(CR)C(O)C2O)C(R)C1O",
    "macrocycles": """
        C1(R)CO<CCO>CCO1 C1(R)CN<CCN>CCS1 c1cc2ccc1<C>Cc1ccc(c(R)c1)CC2 O=C1C(R)<CC>CCCCO1""",
    "fulvenes and radialenes": """
        C1=CC=CC1=C(R)R C1=CC1=C(R)R C1(R)=CC1=C1C=CC(R)=C1 C1(R)=CC=CC1=C1C=CC=CC(R)=C1
        C1(=CR)<C(=C)>C1=CR C1=CC=CC=CC1=C(R)R C1(R)=CC=CC1=C1C=CC(R)=C1""",
    "siloxanes and phosphazenes": """
        [SiH2](R)<O[SiH](C)>R [SiH](R)1<O[SiH2]>O[SiH](R)O1 P1(R)(R)=NP(Cl)(Cl)=NP(R)(F)=N1
        [SiH2](R)<N[SiH2]>R S1N=S=NC(R)=N1""",
    "oligomers": "C(R)<c1ccc(s1)>R C(R)<c1ccc([nH]1)>R C(R)<c1nnc(o1)>R C(R)=C<C=CC=C>R",
}
CHECKED_FAMILIES = {
    "merocyanines": "C(D)=C<C=C>A C(D)=C(R)<C=C>A C1CCN(C)C1=<CC=>C(C#N)C#N",
    "oxocarbons": """
        O=C1C(=O)C(R)=C1R O=C1C(R)=C1R O=C1C(=O)C(R)=C(R)C1=O O=C1C(=O)C(=O)C(R)=C(R)C1=O
        O=C1<C(=O)>C(R)C1R""",
    "dyes": """
        O=C1c2cc(R)ccc2NC1=C1Nc2ccc(R)cc2C1=O O=C1c2cc(R)ccc2SC1=C1Sc2ccccc2C1=O
        O=C1NC(R)=C2C(=O)NC(R)=C12 c1(D)ccc2N=C3C=CC(=O)C(R)=C3Oc2c1 c1(D)ccc2C=C(A)C(=O)Oc2c1
        c1cc(D)ccc1C(c1ccc(R)cc1)=C1C=CC(=O)C=C1""",
    "sulfur-rich rings": """
        C1(R)=C(R)SC(S1)=C1SC=C(R)S1 S=C1SSC(R)=C1R S=C1SC(R)=C(R)S1 C1(R)=CSSC(R)=C1
        C1(R)SCSC(R)S1 c1(R)sc2c(c1)sc1cc(R)sc12""",
    "bowls and helicenes": """
        c1(R)cc2Cc3ccc4Cc5ccc6Cc1c1c2c3c4c5c61 c1(R)ccc2c(c1)ccc1ccc3ccc4ccc5ccccc5c4c3c12
        c1(R)ccc2c(c1)C1c3ccccc3C2c2ccc(R)cc21 c1(R)ccc2c(c1)C1(c3ccccc23)c2ccccc2c2ccccc12""",
    "phenylenes and dehydroannulenes": """
        c1(R)ccc2c(c1)c1cc3c(cc12)c1ccc(R)cc13 c1(R)ccc2C#Cc3ccccc3C#Cc2c1
        c1(R)ccc2C#Cc3ccccc3C#Cc3ccccc3C#Cc2c1 c1(R)ccc2C#CC#Cc3ccc(R)cc3C#CC#Cc2c1""",
    "cyanocarbons": """
        N#CC(R)=C(C#N)C#N N#CC(C#N)=C1C(R)=CC(C=C1R)=C(C#N)C#N N#CC(R)=<C(C#N)C(C#N)=>CR
        N#C<C(C#N)(R)>R N#CN=C1C(R)=CC(C=C1R)=NC#N""",
    "natural products": """
        CC12CCC3C(CCC4=CC(=O)CCC34C)C1CCC2R CC1=CC(R)C2CC1C2(C)CR CN1C2CCC1CC(R)C2R
        OCC1OC(n2cnc3c(R)ncnc32)C(R)C1O CC1(C)SC2C(R)C(=O)N2C1C(=O)O""",
    "strained heterocycles": """
        C1(R)(R)N=N1 C1(R)=NC1R C1(R)ON1CR C1(R)OOC1R C1(R)C(=O)N(R)C1R C1(R)(R)OO1 C1(R)=C(R)S1
        C1(R)C2N1C2R""",
    "8π heterocycles": """
        C1(R)=CNC(R)=CN1 C1(R)=CC=CC(R)=CO1 C1(R)=CC=CC(R)=CN1 C1(R)=CC=NC(R)=CC=C1 C1(R)=COC(R)=CO1
        C1(R)=NNC(R)=NN1 C1(R)=CC=CC(R)=CS1""",
}


def unusual_molecules(templates: str, count: int) -> Iterator[str]:
    """Up to `count` different canonical SMILES of one family."""
    rng, seen = np.random.default_rng(0), set[str]()
    for template in rng.choice(templates.split(), _TRIES * count):
        text = re.sub("<(.*?)>", lambda unit: unit[1] * rng.integers(1, 7), template)
        text = re.sub("[RDA]", lambda letter: rng.choice(_CHOICES[letter[0]]), text)
        molecule = Chem.MolFromSmiles(text)
        smiles = Chem.MolToSmiles(molecule)
        if smiles not in seen and Chem.AddHs(molecule).GetNumAtoms() <= _MOST_ATOMS:
            seen.add(smiles)
            yield smiles
            if len(seen) == count:
                return
