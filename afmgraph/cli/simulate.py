"""`afmgraph simulate`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from afmgraph.errors import InputError
from afmgraph.formats import write_scan
from afmgraph.formats.files import check_output, naming
from afmgraph.scan import MAX_HEIGHTS


def simulate(
    structure: Annotated[str, typer.Argument(help="A structure file, or SMILES.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The scan to write: an .npz file.")
    ],
    heights: Annotated[int, typer.Option(min=1, max=MAX_HEIGHTS, help="How many images.")] = 10,
    step: Annotated[float, typer.Option(metavar="Å", help="Between the images.")] = 0.1,
    lift: Annotated[
        float, typer.Option(min=-1, metavar="Å", help="Raises every image; negative is closer.")
    ] = 0.0,
    width: Annotated[
        float | None, typer.Option(metavar="Å", help="Of a square frame. By default it fits.")
    ] = None,
    pixel_size: Annotated[float, typer.Option(metavar="Å")] = 0.125,
    amplitude: Annotated[float, typer.Option(metavar="Å", help="Peak to peak.")] = 1.0,
    stiffness: Annotated[float, typer.Option(metavar="N/m", help="The tip's, sideways.")] = 0.25,
    tilt: Annotated[
        tuple[float, float], typer.Option(metavar="X Y", help="The probe's rest position, in Å.")
    ] = (0.0, 0.0),
    potential: Annotated[
        str, typer.Option(metavar="NAME", help="Of the atoms: density or lennard-jones.")
    ] = "density",
) -> None:
    """Simulate constant-height CO-tip images of a structure, seen from above along z."""
    from afmgraph import simulate as simulator
    from afmgraph.formats.structures import read_structure
    from afmgraph.simulate.images import framed, pixels_across, standard_heights

    check_output(output, [".npz"], [Path(structure[:255])])
    for name, length in {"--step": step, "--pixel-size": pixel_size, "--width": width}.items():
        if length is not None and not 1e-6 < length < 1e6:
            raise InputError(f"{name} is {length:g}. Give a positive length, in Å.")
    positions, numbers, charges = read_structure(structure)

    side = pixels_across(width, pixel_size) if width else None
    positions, (rows, columns) = framed(positions, pixel_size, (side, side) if side else None)
    with naming(structure):
        scan = simulator.simulate(
            positions,
            numbers,
            charges,
            potential=potential,
            shape=(rows, columns),
            pixel_size=pixel_size,
            heights=standard_heights(positions, numbers, heights, step, potential) + lift,
            tip=simulator.Tip((stiffness, stiffness), tilt),
            amplitude=amplitude,
        )
    write_scan(
        output, scan, positions=positions, numbers=numbers, charges=charges, tip_tilt=np.array(tilt)
    )
    typer.echo(f"Wrote {output}: {heights} × {rows} × {columns} values.", err=True)
