"""Time each stage of a prediction, the command, and large frames. See docs/figures-of-merit.md."""

import argparse
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.metadata import version
from multiprocessing import get_context
from pathlib import Path

import numpy as np

import afmgraph
from afmgraph.chemistry.decode import decode
from afmgraph.knowledge import Knowledge
from afmgraph.prepare import prepare
from afmgraph.reconstruct.bundle import SHIPPED_BUNDLE, read_bundle
from afmgraph.reconstruct.detect import detect_many
from afmgraph.reconstruct.sessions import Detector
from afmgraph.reconstruct.views import mean_evidence

TRIPHENYLENE = "c1ccc2c(c1)c1ccccc1c1ccccc21"  # C18H12: 30 atoms
MANY = 8  # scans in one call of predict_many


def simulated_scan() -> afmgraph.Scan:
    """128 × 128 × 10, with the molecule in the middle."""
    # Imported here, so that the processes whose memory is measured do not load them.
    from afmgraph.formats.structures import read_structure
    from afmgraph.simulate import simulate

    positions, numbers, charges = read_structure(TRIPHENYLENE)
    return simulate(positions - positions.mean(axis=0) + [8, 8, 0], numbers, charges)


def report(name: str, work: Callable[[], object], repeats: int, scans: int = 1) -> None:
    """Print the times for each scan, after a first run that is not counted."""
    times = []
    for _ in range(1 + repeats):
        wall, cpu = time.perf_counter(), cpu_time()
        work()
        times.append((time.perf_counter() - wall, cpu_time() - cpu))
    walls, cpus = np.transpose(times[1:]) * 1000 / scans
    figures = *np.percentile(walls, [50, 0, 90]), np.median(cpus)
    print(f"| {name} |", *(f"{figure:.1f} |" for figure in figures), flush=True)


def cpu_time() -> float:
    children = os.times()
    return time.process_time() + children.children_user + children.children_system


def time_stages(path: Path, folder: Path, threads: int | None, repeats: int) -> None:
    scan = afmgraph.read_scan(path)
    model = afmgraph.load_model(folder, threads=threads, thorough=False)
    detector = Detector(read_bundle(folder), threads)
    ranges = model.manifest.training_ranges
    prepared = prepare(scan, ranges)
    (detection,) = model.detect([prepared])
    evidence = mean_evidence(model.build([detection]))
    maps = detector(prepared.images[None])
    command = [sys.executable, "-m", "afmgraph", "predict", str(path), "--model", str(folder)]

    print(f"\n{len(detection.points)} points, {len(model.predict(scan).elements)} atoms\n")
    print("| Stage | Median, ms | Best | 90th percentile | Median CPU time |")
    print("| --- | ---: | ---: | ---: | ---: |")
    report("prepare", lambda: prepare(scan, ranges), repeats)
    report("CNN", lambda: detector(prepared.images[None]), repeats)
    report(
        "peaks and features",
        lambda: detect_many([prepared], lambda _: maps, model.manifest),
        repeats,
    )
    report("build", lambda: model.build([detection]), repeats)
    report("decode", lambda: decode(evidence, Knowledge()), repeats)
    told = Knowledge.of(formula="C18H12")
    report("decode, with the formula", lambda: decode(evidence, told), repeats)
    report("`predict`, fast", lambda: model.predict(scan), repeats)
    thorough = afmgraph.load_model(folder, threads=threads)
    report("`predict`", lambda: thorough.predict(scan), repeats)
    report("`predict_many`, each scan", lambda: thorough.predict_many([scan] * MANY), 3, MANY)
    if model.order == "random":
        averaging = afmgraph.load_model(folder, average=20, threads=threads, thorough=False)
        report("`predict`, fast, mean of 20 orders", lambda: averaging.predict(scan), repeats)
    # An installed package has its bytecode. A checkout gets it in the first run.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    run = partial(subprocess.run, command, check=True, capture_output=True, env=environment)
    report("`afmgraph predict`", run, 5)


def time_frame(path: Path, folder: Path, threads: int | None, side: int, fast: bool) -> None:
    """Predict the scan repeated to `side` pixels. Peak memory needs a process of its own."""
    scan = afmgraph.read_scan(path)
    df = np.pad(scan.df[:, :side, :side], [(0, 0), *2 * [(0, max(side - 128, 0))]], "wrap")
    frame = afmgraph.Scan(df, scan.pixel_size, scan.heights)
    model = afmgraph.load_model(folder, threads=threads, thorough=not fast)
    start = time.perf_counter()
    atoms = len(model.predict(frame).elements)
    seconds = time.perf_counter() - start
    megabytes = int(linux_field("/proc/self/status", "VmHWM").split()[0]) * 1024 / 1e6
    row = f"{side} | {side * scan.pixel_size:g} | {atoms} | {seconds:.2f} | {megabytes:.0f}"
    print(f"| {row} |", flush=True)


def linux_field(file: str, name: str) -> str:
    found = re.search(rf"^{name}\s*:\s*(.*)", Path(file).read_text(), re.MULTILINE)
    return found[1] if found else "unknown"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=SHIPPED_BUNDLE, help="a bundle's folder")
    parser.add_argument("--threads", type=int, help="for the CNN; by default all cores")
    parser.add_argument("--repeats", type=int, default=100)
    parser.add_argument("--sides", type=int, nargs="*", default=[128, 512, 1280])
    parser.add_argument("--fast", action="store_true", help="for the large frames")
    options = parser.parse_args()

    cores, load = len(os.sched_getaffinity(0)), os.getloadavg()[0]
    print(f"{linux_field('/proc/cpuinfo', 'model name')}, {cores} cores, load {load:.1f}")
    libraries = (
        f"{name} {version(name)}" for name in ("afmgraph", "numpy", "scipy", "onnxruntime")
    )
    print(f"Python {platform.python_version()}", *libraries, sep=", ")

    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "scan.npz")
        afmgraph.write_scan(path, simulated_scan())
        time_stages(path, options.model, options.threads, options.repeats)
        print("\n| Side, pixels | Side, Å | Atoms | First prediction, s | Peak memory, MB |")
        print("| ---: | ---: | ---: | ---: | ---: |", flush=True)
        with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
            for side in options.sides:
                pool.submit(
                    time_frame, path, options.model, options.threads, side, options.fast
                ).result()


if __name__ == "__main__":
    main()
