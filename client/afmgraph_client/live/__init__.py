"""Predictions and advice while a series is being recorded. With a local model, needs no gRPC."""

from afmgraph_client.live.advice import Action, Advice
from afmgraph_client.live.session import Predictor, Session, Update

__all__ = ["Action", "Advice", "Predictor", "Session", "Update"]
