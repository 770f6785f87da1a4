"""Data sets, scores and experiments for the property network, CFFN."""
