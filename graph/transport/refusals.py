"""The HTTP answer to a request that is refused as a whole."""

from msgspec import json
from starlette.responses import Response

from graph.execution.operations import errors_of
from graph.transport.bodies import TooSlow

JSON = "application/json"

_STATUSES = {
    "BAD_INPUT": 400,
    "UNAUTHENTICATED": 401,
    "FORBIDDEN": 403,
    "NOT_FOUND": 404,
    "LIMIT_EXCEEDED": 413,
    "UNAVAILABLE": 503,
}
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "2"}}


def refusal(
    error: Exception, status: int | None = None, media_type: str = JSON, **headers: str
) -> Response:
    errors = errors_of(error)
    if isinstance(error, TooSlow):
        status, headers = 408, {"Connection": "close"}
    status = status or _STATUSES.get(errors[0]["extensions"]["code"], 500)
    return Response(
        json.encode({"errors": errors}), status, _HEADERS.get(status, {}) | headers, media_type
    )
