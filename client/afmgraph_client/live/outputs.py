"""What a watcher writes: each series' results, which also record what is done, and index.html.

That page shows the latest series and its advice, above a table of all.
"""

import json
import math
import time
from base64 import b64encode
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from html import escape
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any, NamedTuple
from urllib.parse import quote

from afmgraph.atomic import atomic_path
from afmgraph.formats.files import span
from afmgraph.formats.instruments.survey import Survey
from afmgraph.formats.ownership import check_replaceable, is_own
from afmgraph.graph import Molecule, MoleculeGraph
from afmgraph.report.formula import subscripted
from afmgraph.report.results import write_results
from afmgraph.report.viewer import asset, viewer_in
from afmgraph_client.live.advice import Action, Advice
from afmgraph_client.live.session import Update
from afmgraph_client.live.sources import Source

Inputs = dict[str, str]  # each file's SHA-256, by its name

PAGE = "index.html"
_HEADINGS = {Action.closer: "Go closer", Action.enough: "Enough", Action.tip_changed: "Tip changed"}
_LISTED = 3  # molecules in a row of the table
_ADVICE_LIFETIME = 300  # s
# A watcher that is killed cannot take its advice down, so the page does that when it gets old.
_SCRIPT = """
const notice = document.querySelector(".closer");
if (notice && Date.now() > notice.dataset.expiry) {
  notice.className = "notice problem";
  document.title = notice.children[0].textContent = "Out of date";
  notice.children[1].textContent = "The watcher has not looked for minutes. It may have stopped.";
}
"""


@dataclass(frozen=True)
class Result:
    """What the page shows of a series."""

    graph: MoleculeGraph
    advice: Advice
    heights: int


def inputs_of(series: list[Source]) -> Inputs:
    return {source.path.name: source.sha256 for source in series}


class Outputs:
    """NAME.json, NAME.html and NAME.svg for each series, where NAME is its first file's."""

    def __init__(self, folder: Path, settings: dict[str, Any]) -> None:
        self.folder = folder
        self._settings = json.loads(json.dumps(settings))  # as they are read back

    def is_whole(self, name: str) -> bool:
        """Whether none of the series' files has been deleted."""
        return all(path.exists() for path in self._paths(name))

    def find(self, inputs: Inputs) -> Result | None:
        """The result that was written for these very files and settings, if there is one."""
        if not self.is_whole(name := next(iter(inputs))):
            return None
        stored = self._stored(name)
        if stored.get("inputs") != inputs or stored.get("settings") != self._settings:
            return None
        try:
            advice = Advice(Action(stored["advice"]["action"]), stored["advice"]["reason"])
            return Result(MoleculeGraph.from_dict(stored), advice, len(stored["heights"]))
        except (KeyError, TypeError, ValueError):
            return None

    def write(self, inputs: Inputs, update: Update) -> Result:
        """Write a series' files. The JSON comes last, so an interrupted series is done again."""
        name, *others = inputs
        self.folder.mkdir(parents=True, exist_ok=True)
        result, *pictures = self._paths(name)
        for path in (result, *pictures):
            check_replaceable(path)
        write_results(pictures, update.graph, update.scan, span(list(map(Path, inputs))))
        for other in others:
            # A file that came late may have joined two series, or gone before the first.
            if (theirs := self._stored(other).get("inputs")) and theirs.items() <= inputs.items():
                for path in filter(is_own, reversed(self._paths(other))):
                    path.unlink(missing_ok=True)
        stored = update.to_dict() | {"inputs": inputs, "settings": self._settings}
        with atomic_path(result) as temporary:
            temporary.write_text(json.dumps(stored, indent=2) + "\n", encoding="utf-8")
        return Result(update.graph, update.advice, len(update.scan.heights))

    def _paths(self, name: str) -> list[Path]:
        return [self.folder / f"{name}{suffix}" for suffix in (".json", ".html", ".svg")]

    def _stored(self, name: str) -> dict[str, Any]:
        path = self._paths(name)[0]
        try:
            return json.loads(path.read_bytes()) if is_own(path) else {}
        except ValueError:
            return {}


@dataclass
class Status:
    """The progress of a series. Until it is done, `result` is that of its earlier files."""

    inputs: Inputs
    result: Result | None = None
    error: Exception | None = None
    due: float = -math.inf  # when to try it
    pause: float = 0.0  # s

    @property
    def done(self) -> bool:
        return self.due == math.inf


class StaleNotice(NamedTuple):
    """Why the latest advice may not be about the microscope's latest frame."""

    heading: str
    reason: str


class Page:
    """The live page. It is rewritten only when its text changes, at least every minute."""

    def __init__(self, out_dir: Path, folder: Path) -> None:
        self._path, self._folder = out_dir / PAGE, folder.absolute()
        check_replaceable(self._path)
        self._template = Template(resources.files(__package__).joinpath(PAGE).read_text("utf-8"))
        self._text = ""

    def show(
        self, statuses: dict[str, Status], refused: dict[Path, str], stale: StaleNotice | None
    ) -> None:
        kind, heading, reason, latest = "", "Waiting for a scan", "Finished files appear here.", ""
        if statuses:
            name, status = next(iter(statuses.items()))
            (kind, heading, reason), latest = (
                _headline(status),
                _latest(self._path.parent, name, status),
            )
        if stale:
            kind, heading, reason = "problem", *stale
        reasons = "".join(f"<li>{escape(line)}</li>" for line in Survey([], refused).reasons())
        minute = int(time.time()) // 60 * 60
        text = self._template.substitute(
            title=heading,
            kind=kind,
            reason=escape(reason),
            folder=escape(str(self._folder)),
            time=time.strftime("%Y-%m-%d %H:%M", time.localtime(minute)),
            expiry=1000 * (minute + _ADVICE_LIFETIME),
            script=_SCRIPT,
            script_hash=_hash(_SCRIPT),
            viewer_script=asset("viewer.js"),
            viewer_hash=_hash(asset("viewer.js")),
            viewer_style=asset("viewer.css"),
            latest=latest,
            rows="".join(_row(name, status) for name, status in statuses.items()),
            refused=f"<h2>Files left out</h2><ul>{reasons}</ul>" if reasons else "",
        )
        if text != self._text:
            check_replaceable(self._path)
            with atomic_path(self._path) as temporary:
                temporary.write_text(text, encoding="utf-8", errors="replace")
            self._text = text


def _latest(out_dir: Path, name: str, status: Status) -> str:
    """The viewer of the latest series' report. Its images need not be read again for that."""
    report = out_dir / f"{name}.html"
    if not (status.result and report.exists()):
        return ""
    links = f'<a href="{_link(name)}.html">Report</a> · <a href="{_link(name)}.svg">Figure</a>'
    return f"{_viewer(report, report.stat().st_mtime_ns)}<p>{links}</p>"


@lru_cache(maxsize=1)
def _viewer(report: Path, _modified: int) -> str:
    return (is_own(report) and viewer_in(report.read_text(encoding="utf-8"))) or ""


def _hash(script: str) -> str:
    return b64encode(sha256(script.encode()).digest()).decode()


def _molecule(molecule: Molecule) -> str:
    formula = escape(subscripted(molecule.formula))
    if not molecule.smiles:
        return f"{formula}, a fragment"
    return f"{formula} <code>{escape(molecule.smiles)}</code> confidence {molecule.confidence:.2f}"


def _headline(status: Status) -> tuple[str, str, str]:
    """A CSS class, a heading and a reason. Advice for earlier frames is never shown."""
    if status.done and status.result:
        advice = status.result.advice
        return advice.action, _HEADINGS[advice.action], advice.reason
    if status.error:
        return "problem", "No result yet", f"{status.error} It is tried again."
    return "", "Waiting", "The latest frame has not been predicted yet."


def _row(name: str, status: Status) -> str:
    kind, heading, reason = _headline(status)
    # Only the notice at the top, which expires, may tell anyone to move the tip.
    heading = "Not settled" if kind == Action.closer else heading
    first, heights, molecules = escape(name), "", ""
    if result := status.result:
        first, heights = f'<a href="{_link(name)}.html">{first}</a>', str(result.heights)
        found = result.graph.molecules
        more = [f"and {len(found) - _LISTED} more"] * (len(found) > _LISTED)
        molecules = "<br>".join([*map(_molecule, found[:_LISTED]), *more])
    last = escape(list(status.inputs)[-1])
    cells = (first, last, heights, molecules, f"<b>{heading}.</b> {escape(reason)}")
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>\n"


def _link(name: str) -> str:
    return quote(name, errors="surrogateescape")
