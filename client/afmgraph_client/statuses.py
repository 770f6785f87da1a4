"""From the status of a failed gRPC call to the error that says what to do."""

import re

from afmgraph import errors

_NO_CONNECTION = re.compile("failed to connect|errors resolving|resolution failed")
_UNKNOWN_INPUT = re.compile("unexpected inference input|expected number of inputs")
_TLS_FAULTS = {
    "certificate has expired": (
        "shows an expired certificate. Renew it with `afmgraph certificates` and restart the "
        "server, or correct this machine's clock."
    ),
    "CERTIFICATE_VERIFY_FAILED": (
        "shows a certificate that this client's ca.pem does not vouch for. Use a client's folder "
        "from the certificates that the server was started with."
    ),
    "Hostname Verification|not in peer certificate": (
        "has no certificate for this name. Add it with `afmgraph certificates DIR --host NAME`, "
        "and restart the server."
    ),
    "WRONG_VERSION_NUMBER": "does not use TLS. Start it with --tls, or connect without.",
}


def explain(address: str, status: str, cause: str, timeout: float) -> errors.AfmgraphError:
    """`status` is the name of a gRPC status code, and `cause` its message."""
    server = f"The server at {address}"
    match status:
        case "INVALID_ARGUMENT" if _UNKNOWN_INPUT.search(cause):
            return errors.InputError(
                f"{server} does not know an input that was sent. Upgrade afmgraph there. ({cause})"
            )
        case "INVALID_ARGUMENT":
            return errors.InputError(cause)
        case "DEADLINE_EXCEEDED":
            return errors.DeadlineError(f"{server} did not answer within {timeout:g} s.")
        case "UNAVAILABLE" if _NO_CONNECTION.search(cause):
            return _not_connected(server, cause)
        case "UNAVAILABLE" if "overloaded" in cause:
            return errors.OverloadedError(f"{server} refused the request: {cause}")
        case "UNAVAILABLE" | "NOT_FOUND" if "unknown model: 'properties' is not found" in cause:
            return errors.ServerError(
                f"{server} has no property models. Upgrade afmgraph there, or predict locally."
            )
        # A Triton that is starting answers before it has its models.
        case "UNAVAILABLE" | "CANCELLED" | "NOT_FOUND":
            return errors.UnavailableError(f"{server} is not available: {cause}")
        case "INTERNAL" if "Stub process" in cause:
            return errors.UnavailableError(f"{server} is restarting a model: {cause}")
        case "UNIMPLEMENTED":
            return errors.ServerError(f"{server} does not serve afmgraph: {cause}")
    return errors.ServerError(f"{server} failed: {cause}")


def _not_connected(server: str, cause: str) -> errors.ServerError:
    for pattern, advice in _TLS_FAULTS.items():
        if re.search(pattern, cause):
            return errors.TlsError(f"{server} {advice}")
    advice = "Is `afmgraph serve` running there?"
    # A server that rejects a client only hangs up, as does a forwarded port with nothing behind it.
    if re.search("Socket closed|reset by peer|Broken pipe|End of TCP|ALERT|aborted", cause):
        advice += " If it uses TLS, connect with one of its clients' folders."
    return errors.UnreachableError(f"{server} cannot be reached. {advice} ({cause})")
