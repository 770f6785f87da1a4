"""The files of scanning-probe microscopes. A reader gives frames, and frames make a series."""
