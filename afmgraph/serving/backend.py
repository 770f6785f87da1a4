"""What the adapters in model_repository share. It can be imported only inside Triton."""

import json
import traceback
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import numpy as np
import triton_python_backend_utils as triton

from afmgraph.errors import InputError, ServerError

Arrays = dict[str, np.ndarray]
# Triton defines its classes only after a model's imports.
Request: TypeAlias = Any
Response: TypeAlias = Any

# A call between models keeps an error's text but loses its code, so this marks bad input.
_BAD_INPUT = "bad input: "


def parameter(args: dict[str, str], name: str) -> str:
    """A parameter of the model's config, from the arguments of `initialize`."""
    return json.loads(args["model_config"])["parameters"][name]["string_value"]


def answer_each(requests: list[Request], stage: Callable[..., Arrays]) -> list[Response]:
    """Respond with `stage(**inputs)` to each request. Arrays have no batch axis."""
    return answer_together(requests, lambda jobs: [stage(**job) for job in jobs])


def answer_together(
    requests: list[Request], stage: Callable[[list[Arrays]], list[Arrays]]
) -> list[Response]:
    """Respond to all requests with one call of `stage`. A request that breaks it fails alone."""
    try:
        results = stage([only_item(request) for request in requests])
    except Exception as error:
        if len(requests) == 1:
            return [failure(error)]
        return [answer_together([request], stage)[0] for request in requests]
    return [response(batch_of_one(result)) for result in results]


def only_item(request: Request) -> Arrays:
    """A request's inputs without their batch axis."""
    inputs = arrays(request.inputs())
    if any(len(array) != 1 for array in inputs.values()):
        raise InputError("A request holds one scan: the first axis of each tensor has length 1.")
    return {name: array[0] for name, array in inputs.items()}


def batch_of_one(item: Arrays) -> Arrays:
    return {name: array[np.newaxis] for name, array in item.items()}


def arrays(tensors: Iterable[Any]) -> Arrays:
    return {tensor.name(): tensor.as_numpy() for tensor in tensors}


def text(array: np.ndarray) -> str:
    """The one string of a string tensor."""
    return array.item().decode(errors="replace")


def request(model: str, inputs: Arrays, output_names: list[str]) -> Request:
    """A call to another model of this server."""
    return triton.InferenceRequest(
        model_name=model,
        model_version=1,
        inputs=_tensors(inputs),
        requested_output_names=output_names,
        preferred_memory=triton.PreferredMemory(triton.TRITONSERVER_MEMORY_CPU, 0),
    )


def outputs(reply: Response) -> Arrays:
    """The arrays that another model replied with, or its error as an exception."""
    if reply.has_error():
        message = reply.error().message()
        _, marked, cause = message.partition(_BAD_INPUT)
        raise InputError(cause) if marked else ServerError(message)
    # The reply's shared memory is released with it.
    return {name: array.copy() for name, array in arrays(reply.output_tensors()).items()}


def response(results: Arrays) -> Response:
    return triton.InferenceResponse(_tensors(results))


def failure(error: Exception, public: bool = False) -> Response:
    """The response for `error`. It goes to a client if `public`, and otherwise to a model."""
    if isinstance(error, InputError):
        message, code = ("" if public else _BAD_INPUT) + str(error), triton.TritonError.INVALID_ARG
    elif isinstance(error, ServerError):
        message, code = str(error), triton.TritonError.INTERNAL
    else:
        triton.Logger.log_error("".join(traceback.format_exception(error)))
        message, code = f"{type(error).__name__}: {error}", triton.TritonError.INTERNAL
    return triton.InferenceResponse(error=triton.TritonError(message, code))


def _tensors(named: Arrays) -> list[Any]:
    return [triton.Tensor(name, array) for name, array in named.items()]
