"""From prepared images to a graph: position grid, peaks, and one atom at a time."""
