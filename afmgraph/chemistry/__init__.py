"""From a graph of element groups to molecules: elements, bond orders, hydrogens and SMILES."""
