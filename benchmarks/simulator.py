"""CPU time and agreement of afmgraph's simulator and ppafm's OpenCL simulator.

pip install ppafm pyopencl reikna     # and an OpenCL driver for the CPU, such as PoCL
python benchmarks/simulator.py [STRUCTURE | SMILES]
"""

import statistics
import sys
import time

import numpy as np
from ppafm.ocl.AFMulator import AFMulator

from afmgraph.formats.structures import read_structure
from afmgraph.simulate import simulate

PTCDA = "O=C1OC(=O)c2ccc3c4ccc5C(=O)OC(=O)c6ccc(c7ccc1c2c37)c4c56"
ROWS, COLUMNS, PIXEL = 128, 160, 0.125


def cpu_seconds(run, repeats):
    """The median over `repeats` runs, after one that compiles the kernels; and the last result."""
    run()
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = run()
        seconds.append(time.process_time() - start)
    return statistics.median(seconds), result


def main():
    positions, numbers, charges = read_structure(sys.argv[1] if sys.argv[1:] else PTCDA)
    centre = np.array([COLUMNS, ROWS]) * PIXEL / 2
    positions = positions + np.array([*(centre - positions[:, :2].mean(0)), -positions[:, 2].max()])

    our_seconds, scan = cpu_seconds(
        lambda: simulate(
            positions, numbers, charges, potential="lennard-jones", shape=(ROWS, COLUMNS)
        ),
        repeats=15,
    )
    top = scan.heights.max() + 0.45
    afmulator = AFMulator(
        pixPerAngstrome=10,
        scan_dim=(COLUMNS, ROWS, 19),
        scan_window=((0, 0, top - 1.9), ((COLUMNS - 1) * PIXEL, (ROWS - 1) * PIXEL, top)),
        tipR0=[0, 0, 4],
        npbc=(0, 0, 0),
    )
    their_seconds, theirs = cpu_seconds(lambda: afmulator(positions, numbers, charges), repeats=3)

    pairs = list(zip(scan.df, theirs.T[::-1], strict=True))
    correlation = min(np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in pairs)
    difference = max(np.linalg.norm(a - b) / np.linalg.norm(b) for a, b in pairs)
    print(f"{len(numbers)} atoms, 10 × {ROWS} × {COLUMNS} values")
    print(f"ppafm     {their_seconds:6.3f} CPU seconds")
    print(f"afmgraph  {our_seconds:6.3f} CPU seconds: {their_seconds / our_seconds:.0f} times less")
    print(f"worst image: correlation {correlation:.4f}, difference in Hz {difference:.1%}")


if __name__ == "__main__":
    main()
