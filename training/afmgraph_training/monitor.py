"""What a person sees of a stage: a progress bar, and a log of the losses."""

import json
import math
from collections import defaultdict
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from torch import Tensor

from afmgraph.errors import AfmgraphError

_EVERY = 10.0  # seconds between reports


class Monitor(Progress):
    """Without a terminal it prints a line for each report. With no `log` it is silent."""

    def __init__(self, title: str, log: Path | None, seconds: float) -> None:
        columns = TextColumn(title), BarColumn(), TaskProgressColumn(), "{task.description}"
        console = Console(stderr=True, quiet=log is None)
        super().__init__(*columns, console=console, disable=not console.is_terminal)
        self._title, self._log, self._last = title, log, seconds
        self._task = self.add_task("starting", total=1)
        self._sums: dict[str, Tensor | float] = defaultdict(float)
        self._batches = self._samples = 0

    def note(self, losses: dict[str, Tensor], samples: int, seconds: float, done: float) -> None:
        """Count one batch, `seconds` into the stage, of which a share is now `done`."""
        for name, loss in losses.items():
            self._sums[name] += loss.detach()
        self._batches += 1
        self._samples += samples
        self.update(self._task, completed=done)
        if seconds - self._last >= _EVERY or done >= 1:
            self._report(seconds, done)

    def check(self) -> None:
        """Raise if the training has diverged, before its weights replace good ones."""
        if not math.isfinite(sum(map(float, self._sums.values()))):
            raise AfmgraphError(
                "The loss is no longer finite. Lower the learning rate and run the config again; "
                "it resumes from the last good checkpoint."
            )

    def _report(self, seconds: float, done: float) -> None:
        self.check()
        means = {name: float(total) / self._batches for name, total in self._sums.items()}
        rate = self._samples / max(seconds - self._last, 1e-3)
        text = "  ".join(f"{name} {mean:.4f}" for name, mean in means.items())
        text += f"  {rate:,.0f} samples/s"
        self.update(self._task, description=text)
        if self.disable:
            self.console.out(f"{self._title} {done:4.0%}  {text}", highlight=False)
        if self._log:
            line = {"stage": self._title, "seconds": round(seconds, 1), "samples_per_second": rate}
            with self._log.open("a", encoding="utf-8") as stream:
                print(json.dumps(line | means), file=stream)
        self._sums.clear()
        self._batches, self._samples, self._last = 0, 0, seconds
