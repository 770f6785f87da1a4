"""Reading the routing file and the bundles that it names. See docs/ab-testing.md."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NamedTuple

import pydantic
from pydantic import BaseModel, ConfigDict, Field

from afmgraph.errors import InputError
from afmgraph.reconstruct.bundle import ORDERS, SHIPPED_BUNDLE, Bundle, checksum, read_bundle
from afmgraph.serving.routing import Variant

FORMAT_VERSION = 1
MAX_BYTES = 2**16

_STRICT = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)
_Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=40)]


class _Entry(BaseModel):
    model_config = _STRICT
    bundle: str | None = Field(default=None, pattern=r"^[^\x00]+$")
    order: str | None = None
    weight: float = Field(default=0, ge=0)
    shadow: float = Field(default=0, ge=0, le=1)


class _File(BaseModel):
    model_config = _STRICT
    format_version: int = Field(default=FORMAT_VERSION, ge=1)
    variants: dict[_Name, _Entry] = Field(max_length=32)


class Routing(NamedTuple):
    variants: list[Variant]
    bundles: dict[str, Bundle]  # by version

    def __str__(self) -> str:
        total = sum(variant.weight for variant in self.variants)
        return ", ".join(
            each.name
            + (f" {each.weight / total:.0%}" if each.weight else "")
            + (f" (shadows {each.shadow:.0%})" if each.shadow else "")
            for each in self.variants
        )


def version_of(bundle: Bundle) -> str:
    """It changes with the networks or their settings, but not with the bundle's place."""
    return checksum(bundle.manifest.model_dump_json(exclude_defaults=True).encode())[:12]


def single_bundle(model: str | None) -> Routing:
    """All orders of a bundle's folder, or of the shipped one with the order `model` by default."""
    bundle = read_bundle(SHIPPED_BUNDLE if model is None or model in ORDERS else model)
    version, orders = version_of(bundle), bundle.manifest.orders
    default = model if model in ORDERS else orders[0]
    variants = [
        Variant(order, version, order, bundle.model_name(order), weight=float(order == default))
        for order in orders
    ]
    return Routing(variants, {version: bundle})


def read_routing(path: Path) -> Routing:
    """Raises `InputError` if the file or one of its bundles cannot be used."""
    entries = _entries(path)
    if not any(entry.weight for entry in entries.values()):
        raise InputError(f"{path}: no variant takes requests. Give one of them `weight = 1`.")
    routing = Routing([], {})
    for name, entry in entries.items():
        try:
            bundle = read_bundle(_folder(path, entry))
        except InputError as error:
            raise InputError(f"{path}, variant {name}: {error}") from error
        orders = bundle.manifest.orders
        # A variant called "y" that ran another order would spoil a comparison unnoticed.
        order = entry.order or (name if name in ORDERS or not entry.bundle else orders[0])
        if order not in orders:
            raise InputError(
                f"{path}, variant {name}: its bundle has no order {order!r}. "
                f"Set `order` to one of {', '.join(orders)}."
            )
        version, model = version_of(bundle), bundle.model_name(order)
        routing.variants.append(Variant(name, version, order, model, entry.weight, entry.shadow))
        routing.bundles[version] = bundle
    return routing


def fingerprint(path: Path) -> list[object]:
    """Something that changes whenever the file or one of its own bundles does."""
    found: list[object] = []
    with suppress(InputError, OSError):
        found.append(_identity(path))
        for entry in _entries(path).values():
            if entry.bundle:
                found += map(_identity, sorted(_folder(path, entry).glob("*")))
    return found


def _identity(file: Path) -> tuple[int, ...]:
    status = file.stat()
    return status.st_ino, status.st_size, status.st_ctime_ns


def _folder(path: Path, entry: _Entry) -> Path:
    return path.parent / entry.bundle if entry.bundle else SHIPPED_BUNDLE


def _entries(path: Path) -> dict[str, _Entry]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"it is larger than {MAX_BYTES // 1024} KiB")
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} is not a routing file ({error}). Give TOML in UTF-8.") from error
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise InputError(f"{path} has format {version}, from a later release. Upgrade afmgraph.")
    try:
        return _File.model_validate(content).variants
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{path} is not valid ({'.'.join(map(str, first['loc']))}: {first['msg']}). "
            "Each [variants.NAME] may set bundle, order, weight and shadow."
        ) from error
