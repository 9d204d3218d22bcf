"""`POST /ingest/{network}`, for senders that cannot wrap a body in GraphQL."""

import asyncio

from msgspec import json
from starlette.requests import Request
from starlette.responses import Response

from cql.rows import Scope
from graph.schema.scalars import parse_time
from graph.transport.bodies import BodyLimit, read_body
from graph.transport.refusals import JSON, refusal
from graph.transport.worker import Worker
from resolvers import ingest
from resolvers.context import Context
from resolvers.errors import BadInput, Unavailable


async def receive(request: Request) -> Response:
    worker = Worker.of(request)
    try:
        with worker.admission.ticket() as ticket:
            caller = await worker.sign_in.caller(request.headers.get("authorization"))
            caller.require(Scope.INGEST)
            body = await read_body(
                request, BodyLimit(worker.settings.max_body_bytes, caller), ticket
            )
            message = ingest.Message(
                _text(body), request.query_params.get("sensor"), _received_at(request)
            )
            context = Context(worker.service, caller, len(body))
            async with asyncio.timeout(worker.settings.max_operation_seconds):
                result = await ingest.ingest(context, request.path_params["network"], message)
    except TimeoutError:
        return refusal(Unavailable("The events were not stored in time. Send them again."))
    except Exception as error:
        return refusal(error)
    status = 422 if result.rejected and not result.accepted else 200
    return Response(json.encode(result), status, media_type=JSON)


def _text(body: bytes) -> str:
    try:
        return body.decode()
    except UnicodeDecodeError as error:
        raise BadInput(
            f"The body is not UTF-8, at byte {error.start}. "
            "If it is gzipped, send `Content-Encoding: gzip`."
        ) from None


def _received_at(request: Request) -> int | None:
    text = request.query_params.get("receivedAt")
    try:
        # In a query string, the + of an offset arrives as a space.
        return None if text is None else parse_time(text[:11] + text[11:].replace(" ", "+"))
    except ValueError as error:
        raise BadInput(f"`receivedAt` cannot be read. {error}") from None
