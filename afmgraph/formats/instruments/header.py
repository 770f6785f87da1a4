"""The text headers of instrument files."""

from pathlib import Path

_LONGEST = 2**20  # bytes; real headers have 5 to 20 kB


class Header(dict[str, str]):
    """Entries by their lower-case names. A missing one means a damaged file."""

    def __missing__(self, key: str) -> str:
        raise ValueError(f"its header has no {key}")

    def number(self, key: str) -> float:
        """The entry as a number. Windows writes a decimal comma in many languages."""
        return float(self[key].replace(",", "."))

    def numbers(self, key: str, separator: str | None = None) -> list[float]:
        """The entry as a list of numbers."""
        return [float(part.replace(",", ".")) for part in self[key].split(separator)]

    def optional(self, key: str, scale: float = 1.0) -> float | None:
        """The entry times `scale`, if it is there and is a number."""
        try:
            return self.number(key) * scale
        except ValueError:
            return None


def header_text(path: Path, end: bytes) -> tuple[str, int]:
    """The text before the marker `end`, and the offset of the first byte after the marker."""
    with path.open("rb") as file:
        text, found, _ = file.read(_LONGEST).partition(end)
    if not found:
        raise ValueError("its header has no end")
    return text.decode("latin-1"), len(text) + len(end)
