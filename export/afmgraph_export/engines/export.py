"""From a bundle to a bundle with checked engines."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import onnx

from afmgraph.errors import BundleError, InputError
from afmgraph.reconstruct.bundle import DETECT_FILE, Bundle, checksum, step_file
from afmgraph.reconstruct.engines import FUSED_FILE, RECORD_FILE, plan_file
from afmgraph_export.engines.builder import Sizes, detector_profiles, step_profiles
from afmgraph_export.engines.fused import Precision, fused_detector
from afmgraph_export.engines.parity import RunEngine, check_parity
from afmgraph_export.engines.record import Machine, Record, read_engines, source_of
from afmgraph_export.folder import check_replaceable, write_bundle


class Toolkit(Protocol):
    """What `runtime.TensorRT` offers."""

    machine: Machine

    def build(self, model: onnx.ModelProto, profiles: Sequence[Sizes], name: str) -> bytes: ...

    def load(self, plan: bytes) -> RunEngine: ...


def export_engines(bundle: Bundle, folder: Path, precision: Precision, toolkit: Toolkit) -> float:
    """Write `bundle` and its engines to `folder`. Returns their difference from ONNX Runtime."""
    manifest = bundle.manifest
    if not (manifest.tileable and manifest.neighbours):
        raise InputError(
            f"The {manifest.architecture} architecture sees the whole frame at once, and an "
            "engine needs inputs of a bounded size. Use it with ONNX Runtime."
        )
    check_replaceable(folder)
    fused = fused_detector(bundle, precision)
    plans = {plan_file(DETECT_FILE): toolkit.build(fused, detector_profiles(), FUSED_FILE)}
    # A step is too small to gain from float16, which cannot hold a position in a large frame.
    for name in map(step_file, manifest.orders):
        step = onnx.load_from_string(bundle.files[name])
        plans[plan_file(name)] = toolkit.build(step, step_profiles(manifest.neighbours.count), name)
    difference = _check(bundle, plans, precision, toolkit)

    record = Record(
        machine=toolkit.machine,
        precision=precision,
        source=source_of(manifest),
        checksums={name: checksum(plan) for name, plan in plans.items()},
    )
    files = bundle.files | plans
    files[FUSED_FILE] = fused.SerializeToString()
    files[RECORD_FILE] = (record.model_dump_json(indent=2) + "\n").encode()
    write_bundle(replace(bundle, folder=folder, files=files))
    return difference


def checked_engines(bundle: Bundle, cache: Path, toolkit: Toolkit) -> Path:
    """A folder of engines that have just passed the check: the bundle's own, or one in `cache`."""
    if not (bundle.folder / RECORD_FILE).exists():
        key = checksum(f"{source_of(bundle.manifest)} {toolkit.machine}".encode())[:16]
        bundle = replace(bundle, folder=cache / key)
        try:
            read_engines(bundle, toolkit.machine)
        except BundleError:
            export_engines(bundle, bundle.folder, "fp32", toolkit)
            return bundle.folder
    record, plans = read_engines(bundle, toolkit.machine)
    _check(bundle, plans, record.precision, toolkit)
    return bundle.folder


def _check(
    bundle: Bundle, plans: Mapping[str, bytes], precision: Precision, toolkit: Toolkit
) -> float:
    engines = {name: toolkit.load(plan) for name, plan in plans.items()}
    return check_parity(bundle, engines, precision)
