"""Assembling the Triton model repository of one bundle from the templates in model_repository."""

import shutil
from pathlib import Path

from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig

from afmgraph.reconstruct.bundle import Bundle
from afmgraph.serving.connection import ROUTER

_PACKED = Path(__file__).with_name("model_repository")  # in a wheel
TEMPLATES = _PACKED if _PACKED.is_dir() else Path(__file__).parents[2] / "model_repository"


def assemble_repository(scratch: Path, bundle: Bundle, default_order: str) -> None:
    """Write the repository `scratch`/models, for a server that runs in `scratch`."""
    # Python inside Triton ignores the locale, so the bundle gets an ASCII path.
    link = "bundle"
    (scratch / link).symlink_to(bundle.folder.resolve())
    orders = bundle.manifest.orders

    def add(name: str, template: str | None = None, **parameters: str) -> None:
        source, target = TEMPLATES / (template or name), scratch / "models" / name
        # Triton wants a version's folder even of an ensemble, which has no files.
        (target / "1").mkdir(parents=True)
        for adapter in source.glob("1/model.py"):
            shutil.copyfile(adapter, target / "1" / "model.py")
        config = text_format.Parse((source / "config.pbtxt").read_text("utf-8"), ModelConfig())
        config.name = name
        for key, value in parameters.items():
            config.parameters[key].string_value = value
        (target / "config.pbtxt").write_text(text_format.MessageToString(config), "utf-8")

    add(ROUTER, bundle=link, order=default_order)
    add("pipeline")
    add("prepare", bundle=link)
    add("detect", bundle=link)
    add("build", bundle=link, **{f"name-{order}": bundle.model_name(order) for order in orders})
    for order in orders:
        add(f"step-{order}", "step", bundle=link, order=order)
    add("echo")
