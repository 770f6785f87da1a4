"""Inference calls over gRPC, in NumPy arrays and afmgraph's own errors."""

import json
from collections.abc import Mapping
from concurrent.futures import Future

import numpy as np
from tritonclient import grpc as triton

from afmgraph.errors import AfmgraphError, InputError, ServerError
from afmgraph.graph import MoleculeGraph
from afmgraph.scan import Scan

ROUTER = "afmgraph"  # the server's public model

_CHANNEL_OPTIONS = [
    ("grpc.max_send_message_length", triton.MAX_GRPC_MESSAGE_SIZE),
    ("grpc.max_receive_message_length", triton.MAX_GRPC_MESSAGE_SIZE),
    # Scans go to the named server only, never through a web proxy set in the environment.
    ("grpc.enable_http_proxy", 0),
    # After a failed attempt gRPC refuses calls until its next one, by default for up to 2 minutes,
    # and shares that state between all channels to one address.
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_reconnect_backoff_ms", 1000),
]


class Connection:
    """A channel to one server, on which every call has `timeout` seconds."""

    def __init__(self, address: str, timeout: float) -> None:
        self.address = address
        self.timeout = timeout
        self._triton = triton.InferenceServerClient(address, channel_args=_CHANNEL_OPTIONS)

    def close(self) -> None:
        self._triton.close()

    def server_name(self) -> str | None:
        """The name that the server was started with, or None if nothing answers."""
        try:
            return self._triton.get_server_metadata(client_timeout=1).name
        except triton.InferenceServerException:
            return None

    def submit(self, model: str, tensors: Mapping[str, np.ndarray]) -> Future[triton.InferResult]:
        """Start a call with a batch of one. The future raises `InputError` or `ServerError`."""
        inputs = []
        for name, array in tensors.items():
            batch = array[np.newaxis]
            tensor = triton.InferInput(name, batch.shape, triton.np_to_triton_dtype(batch.dtype))
            inputs.append(tensor.set_data_from_numpy(batch))

        reply: Future[triton.InferResult] = Future()

        def finish(result: triton.InferResult, error: triton.InferenceServerException) -> None:
            if error is None:
                reply.set_result(result)
            else:
                reply.set_exception(self._explain(error))

        self._triton.async_infer(model, inputs, finish, client_timeout=self.timeout)
        return reply

    def _explain(self, error: triton.InferenceServerException) -> AfmgraphError:
        server, cause = f"The server at {self.address}", error.message()
        match error.status():
            case "StatusCode.INVALID_ARGUMENT":
                return InputError(cause)
            case "StatusCode.DEADLINE_EXCEEDED":
                return ServerError(f"{server} did not answer within {self.timeout:g} s.")
            case "StatusCode.UNAVAILABLE":
                return ServerError(
                    f"{server} cannot be reached. Is `afmgraph serve` running there? ({cause})"
                )
            case "StatusCode.NOT_FOUND" | "StatusCode.UNIMPLEMENTED":
                return ServerError(f"{server} does not serve afmgraph: {cause}")
        return ServerError(f"{server} failed: {cause}")


def request_tensors(scan: Scan, model: str | None = None) -> dict[str, np.ndarray]:
    """The router's inputs, without their batch axis."""
    tensors: dict[str, np.ndarray] = {
        "df": np.asarray(scan.df, np.float32),
        "pixel_size": np.array([scan.pixel_size], np.float64),
        "heights": np.asarray(scan.heights, np.float64),
    }
    if scan.amplitude is not None:
        tensors["amplitude"] = np.array([scan.amplitude], np.float64)
    if model is not None:
        tensors["model"] = np.array([model], object)
    return tensors


def reply_graph(reply: triton.InferResult) -> MoleculeGraph:
    return MoleculeGraph.from_dict(json.loads(reply.as_numpy("graph").item()))
