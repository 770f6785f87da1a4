"""A control script that records heights from far to near for as long as they are worth it.

    python examples/control_script.py result.json [HOST:PORT]

It replays the demo's scan. To use it on a microscope, replace `record`, PIXEL_SIZE and HEIGHTS.
"""

import sys

import numpy as np

import afmgraph
from afmgraph.cli.demo import DEMO_SCAN
from afmgraph.errors import ServerError
from afmgraph_client.live import Action, Predictor, Session

DEMO = afmgraph.read_scan(DEMO_SCAN)
PIXEL_SIZE = DEMO.pixel_size  # Å
# Å, far to near. The last is your limit: advice knows nothing of what is safe for the tip.
HEIGHTS = sorted(DEMO.heights, reverse=True)


def record(height: float) -> np.ndarray:
    """The frequency shift (y, x) at this height. Row 0 is the bottom of the frame."""
    return DEMO.df[np.abs(DEMO.heights - height).argmin()]


def main(predictor: Predictor, result: str) -> None:
    session = Session(predictor)
    for height in HEIGHTS:
        try:
            update = session.add(record(height), height, PIXEL_SIZE)
        except ServerError as error:  # the session has kept the frame
            print(f"{height:.2f} Å: no advice. {error}")
            continue
        update.graph.save(result, update.scan)
        print(f"{height:.2f} Å: {update.advice.action}. {update.advice.reason}")
        if update.advice.action != Action.closer:
            break


if __name__ == "__main__":
    match sys.argv[1:]:
        case [result]:
            main(afmgraph.load_model(), result)
        case [result, address]:
            from afmgraph_client import Client

            with Client(address) as client:
                main(client, result)
        case _:
            sys.exit(__doc__)
