"""index.html: the latest series and its advice, above a table of all."""

import math
import time
from dataclasses import dataclass
from html import escape
from importlib import resources
from pathlib import Path
from string import Template
from urllib.parse import quote

from afmgraph.atomic import atomic_path
from afmgraph.formats.files import listed
from afmgraph.formats.instruments.survey import Survey
from afmgraph.report.formula import subscripted
from afmgraph.report.sections import warning_list
from afmgraph_client.live.advice import Action
from afmgraph_client.live.outputs import Inputs, Result

PAGE = "index.html"
_HEADINGS = {Action.closer: "Go closer", Action.enough: "Enough", Action.tip_changed: "Tip changed"}


@dataclass
class Status:
    """Where a series stands. Until it is done, `result` is that of its earlier files."""

    inputs: Inputs
    result: Result | None = None
    error: Exception | None = None
    due: float = -math.inf  # when to try it
    pause: float = 0.0  # s

    @property
    def done(self) -> bool:
        return self.due == math.inf


class Page:
    """Written only when it has changed, which its time does every minute."""

    def __init__(self, out_dir: Path, folder: Path) -> None:
        self._path, self._folder = out_dir / PAGE, folder.absolute()
        self._template = Template(resources.files(__package__).joinpath(PAGE).read_text("utf-8"))
        self._text = ""

    def show(
        self, statuses: dict[str, Status], refused: dict[Path, str], trouble: str | None
    ) -> None:
        heading, latest = "Waiting for a scan", ""
        if statuses:
            heading, latest = _latest(*next(iter(statuses.items())))
        reasons = "".join(f"<li>{escape(line)}</li>" for line in Survey([], refused).reasons())
        text = self._template.substitute(
            title=heading,
            folder=escape(str(self._folder)),
            time=time.strftime("%Y-%m-%d %H:%M"),
            trouble=_notice("problem", "No access", trouble) if trouble else "",
            latest=latest or _notice("", heading, "Finished files appear here."),
            rows="".join(_row(name, status) for name, status in statuses.items()),
            refused=f"<h2>Files left out</h2><ul>{reasons}</ul>" if reasons else "",
        )
        if text != self._text:
            with atomic_path(self._path) as temporary:
                temporary.write_text(text, encoding="utf-8", errors="replace")
            self._text = text


def _latest(name: str, status: Status) -> tuple[str, str]:
    """The heading, and the whole section."""
    kind, heading, reason = _standing(status)
    section = _notice(kind, heading, reason)
    if status.result:
        # The query makes a browser load the figure again.
        version = f"{len(status.inputs)}{list(status.inputs.values())[-1][:8]}{status.done:d}"
        figure = f'<img src="{_link(name)}.svg?{version}" alt="The images and the graph">'
        section += f'{warning_list(status.result.graph)}<a href="{_link(name)}.html">{figure}</a>'
    return heading, section


def _standing(status: Status) -> tuple[str, str, str]:
    """A style, a heading and a reason. Advice for earlier frames is never shown."""
    if status.done and status.result:
        advice = status.result.advice
        return advice.action, _HEADINGS[advice.action], advice.reason
    if status.error:
        return "problem", "No result yet", f"{status.error} It is tried again."
    return "", "Waiting", "The latest frame has not been predicted yet."


def _notice(kind: str, heading: str, text: str) -> str:
    return f'<div class="notice {kind}"><h1>{heading}</h1><p>{escape(text)}</p></div>'


def _row(name: str, status: Status) -> str:
    _, heading, reason = _standing(status)
    first, heights, molecules = escape(name), "", ""
    if result := status.result:
        first, heights = f'<a href="{_link(name)}.html">{first}</a>', str(result.heights)
        molecules = listed(subscripted(molecule.formula) for molecule in result.graph.molecules)
    last = escape(list(status.inputs)[-1])
    cells = (first, last, heights, molecules, f"<b>{heading}.</b> {escape(reason)}")
    return f"<tr>{''.join(f'<td>{cell}</td>' for cell in cells)}</tr>\n"


def _link(name: str) -> str:
    return quote(name, errors="surrogateescape")
