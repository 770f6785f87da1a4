"""The gallery's data: a card for each series, and the census."""

from functools import lru_cache
from typing import Any

from afmgraph.census import Species, census
from afmgraph.report import wording
from afmgraph.workbench.entry import Entry
from afmgraph.workbench.files import File, digest
from afmgraph.workbench.folder import Series
from afmgraph.workbench.workspace import Workspace


def label(workspace: Workspace, series: Series) -> str:
    return series.name if series.files[0].root == workspace.folder.root else f"added/{series.name}"


def folder_census(workspace: Workspace) -> list[Species]:
    entries = filter(None, map(workspace.loaded, workspace.series))
    return census({label(workspace, each.series): each.graph for each in entries if each.graph})


def card(workspace: Workspace, series: Series) -> dict[str, Any]:
    entry = workspace.loaded(series)
    is_pending = not series.problem and (entry is None or workspace.is_pending(entry))
    shown = {"name": label(workspace, series), "pending": is_pending, **_frames(series)}
    if entry is None:
        return shown | {"reason": series.problem}
    return shown | _outcome(entry)


def _frames(series: Series) -> dict[str, Any]:
    files = series.files
    placed = [file for file in files if file.header and file.header.signed]
    closest = min(placed, key=lambda file: _height(file) or 0, default=files[0])
    count = sum(file.images for file in files)
    return {
        "id": series.id,
        "closest": closest.id,
        "facts": [*_metadata(closest), *[f"{count} images"] * (count > 1)],
        "frames": [
            {
                "id": file.id,
                "text": " · ".join(
                    [file.path.name, *_metadata(file), *_height_above(file, closest)]
                ),
                "picture": f"files/{file.id}/{digest(file.state)}.png" if file.images else None,
            }
            for file in files
        ],
    }


def _outcome(entry: Entry) -> dict[str, Any]:
    outcome = {"revision": entry.revision, "reason": entry.series.problem or entry.error}
    if (graph := entry.graph) is None:
        return outcome
    outcome |= {"title": wording.title(graph), "corrected": entry.is_corrected}
    if closest := [file.id for file in entry.files if file.path.name == entry.notes.closest]:
        outcome["closest"] = closest[0]
    if found := census({"": graph}):
        counts = {species.smiles: species.count for species in found}
        return outcome | {"species": counts, "grade": wording.grade(found[0].confidence)}
    causes = [f"The largest part is a fragment: {each.problem}." for each in graph.molecules[:1]]
    return outcome | {"reason": entry.error or next(iter([*causes, *graph.warnings]), None)}


@lru_cache(maxsize=8192)
def _metadata(file: File) -> tuple[str, ...]:
    facts = [f"{file.time:%Y-%m-%d %H:%M}"]
    if file.header and (bias := file.header.bias) is not None:
        facts.append(f"{bias:.3g} V" if abs(bias) >= 1 else f"{round(1000 * bias, 1) + 0:g} mV")
    if file.size:
        unit, scale = ("Å", 1) if max(file.size) < 1000 else ("nm", 10)
        facts.append(f"{' × '.join(f'{round(side / scale, 1):g}' for side in file.size)} {unit}")
    return tuple(facts)


def _height(file: File) -> float | None:
    return file.header.height if file.header and file.header.signed else None


def _height_above(file: File, closest: File) -> list[str]:
    height, lowest = _height(file), _height(closest)
    if height is None or lowest is None or file.problem:
        return []
    return [f"Δz = {height - lowest:.2f} Å"]
