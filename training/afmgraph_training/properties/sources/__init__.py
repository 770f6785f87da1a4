"""Where the property sets come from. Building one needs RDKit; training on it does not."""
