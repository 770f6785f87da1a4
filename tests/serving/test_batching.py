import numpy as np

from afmgraph.prepare import prepare
from afmgraph.reconstruct.bundle import read_bundle
from afmgraph.reconstruct.detect import detect_many
from afmgraph.reconstruct.sessions import Detector
from serving.toys import SPOT_BUNDLE, spots


def test_frames_that_pad_to_one_size_share_a_call_of_the_cnn():
    bundle = read_bundle(SPOT_BUNDLE)
    detector, calls = Detector(bundle), []

    def counting(images):
        calls.append((len(images), *images.shape[2:]))
        return detector(images)

    sizes = [(40, 48), (32, 32), (33, 45), (32, 800), (48, 47), *3 * [(256, 256)]]
    scans = [prepare(spots(*size), {}) for size in sizes]
    together = detect_many(scans, counting, bundle.manifest)
    assert calls == [(3, 48, 48), (1, 32, 32), *2 * [(1, 32, 480)], (2, 256, 256), (1, 256, 256)]
    assert len(together[0].points) == 2
    for scan, found in zip(scans, together, strict=True):
        for own, alone in zip(found, *detect_many([scan], detector, bundle.manifest), strict=True):
            np.testing.assert_allclose(own, alone, atol=1e-5)
