"""Recording a constant-height series on a microscope. This moves a real tip."""

from afmgraph_client.instruments.instrument import (
    Instrument,
    InstrumentError,
    Reading,
    ScanFrame,
    Setup,
)
from afmgraph_client.instruments.nanonis import Nanonis
from afmgraph_client.instruments.plan import Plan, Timing, dry_run
from afmgraph_client.instruments.series import Outcome, acquire

__all__ = [
    "Instrument",
    "InstrumentError",
    "Nanonis",
    "Outcome",
    "Plan",
    "Reading",
    "ScanFrame",
    "Setup",
    "Timing",
    "acquire",
    "dry_run",
]
