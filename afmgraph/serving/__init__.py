"""The stages of a prediction, run as the models of a Triton server."""
