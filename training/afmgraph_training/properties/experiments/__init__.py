"""The paper's experiments as short runs, each beside the paper's figure and a baseline."""
