"""A molecule's properties, from its bonds and positions.

Training reads `inputs` and `manifest` on machines without RDKit, so this file must not import it.
"""
