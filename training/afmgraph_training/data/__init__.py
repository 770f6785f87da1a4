"""Simulated samples: molecules are placed in a scene, imaged, spoiled and batched."""
