"""The probe-particle model of a CO tip: from atoms to frequency-shift images."""

from afmgraph.simulate.images import simulate
from afmgraph.simulate.model import Tip

__all__ = ["Tip", "simulate"]
