"""Seconds from starting `afmgraph open` on 1,000 .sxm files to its first screen in Chromium.

PYTHONPATH=tests python benchmarks/workbench.py
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

import afmgraph
from afmgraph.cli.demo import DEMO_SCAN
from formats.sxm_writer import write_sxm

SERIES = 100  # of ten heights
# Each stage's test, in the page.
STAGES = {
    "first screen, with thumbnails": "[...document.images].some((image) => image.naturalWidth)",
    "all files read": f"document.querySelector('nav').innerText.includes('{10 * SERIES} files')",
    "first molecule": "document.querySelector('.card.named')",
}

with tempfile.TemporaryDirectory() as root, sync_playwright() as driver:
    scan, folder = afmgraph.read_scan(DEMO_SCAN), Path(root, "night")
    folder.mkdir()
    for series in range(SERIES):
        for index, (image, z) in enumerate(zip(scan.df, scan.heights, strict=True)):
            path = folder / f"scan_{series:03}{index}.sxm"
            write_sxm(path, image, scan.pixel_size, z, centre=(50 * series, 0))
    page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    command = [sys.executable, "-m", "afmgraph", "open", folder, "--no-browser"]
    start = time.perf_counter()
    with subprocess.Popen(
        [*command, "--out-dir", Path(root, "out")], stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            link = process.stdout.readline()
            print(f"link: {time.perf_counter() - start:.1f} s")
            page.goto(link)
            for stage, test in STAGES.items():
                page.wait_for_function(f"() => {test}", polling=50, timeout=300_000)
                print(f"{stage}: {time.perf_counter() - start:.1f} s")
        finally:
            process.terminate()
