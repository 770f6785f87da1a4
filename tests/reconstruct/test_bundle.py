import json

import pytest

from afmgraph import load_model
from afmgraph.errors import BundleError
from afmgraph.reconstruct.bundle import checksum, read_bundle


def edit_manifest(bundle, **changes):
    path = bundle / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_format_1_opens(bundle):
    manifest = read_bundle(bundle).manifest
    assert (manifest.architecture, manifest.orders) == ("toy", ("random", "y"))
    assert (manifest.thresholds.peak_score, manifest.thresholds.depth) == (0.7, -0.8)
    assert (manifest.samples_seen, manifest.training_ranges) == (7, {"heights": (1, 15)})


def test_a_manifest_saved_by_a_windows_editor_opens(bundle):
    expected, path = read_bundle(bundle).manifest, bundle / "manifest.json"
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert read_bundle(bundle).manifest == expected


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 2, "new_key": 1}, "format 2.*Upgrade"),
        ({"treshold": 0.5}, "treshold"),
        ({"thresholds": {"peak_score": 1}}, "peak_score.*less than 1"),
        ({"thresholds": {"depth": float("nan")}}, "depth"),
        ({"grid": {"pixel_size": 0.1}}, "grid are not those of this release"),
        ({"classes": {"elements": ["C"]}}, "classes or grid"),
        ({"orders": []}, "orders"),
        ({"orders": ["../y"]}, "orders"),
        ({"checksums": {}}, "exactly detect.onnx"),
        ({"checksums": {"../detect.onnx": "0"}}, "exactly detect.onnx"),
    ],
)
def test_a_wrong_manifest_is_refused_with_its_cause(bundle, changes, message):
    edit_manifest(bundle, **changes)
    with pytest.raises(BundleError, match=message):
        read_bundle(bundle)


@pytest.mark.parametrize("name", ["manifest.json", "detect.onnx", "step-y.onnx"])
@pytest.mark.parametrize("length", [None, 0, 100])
def test_a_missing_or_truncated_file_is_named(bundle, name, length):
    path = bundle / name
    content = path.read_bytes()
    path.unlink()
    if length is not None:
        path.write_bytes(content[:length])
    with pytest.raises(BundleError, match=name):
        load_model(bundle)


def test_a_file_that_is_no_network_is_refused_despite_its_checksum(bundle):
    checksums = read_bundle(bundle).manifest.checksums | {"detect.onnx": checksum(b"text")}
    (bundle / "detect.onnx").write_bytes(b"text")
    edit_manifest(bundle, checksums=checksums)
    with pytest.raises(BundleError, match=r"cannot load .*detect\.onnx"):
        load_model(bundle)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(BundleError, match=r"rnadom is not a model.*random, y, z"):
        load_model("rnadom")
