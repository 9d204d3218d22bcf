"""Reading a request's body, within the limit on its size."""

import asyncio
import gzip
import zlib
from codecs import BOM_UTF8
from io import BytesIO
from typing import TypeVar

import msgspec
from starlette.requests import ClientDisconnect, Request

from graph.transport.admission import Ticket
from resolvers.base import limits
from resolvers.base.access import Caller
from resolvers.base.limits import KIB, MIB
from resolvers.errors import BadInput, LimitExceeded, RequestError

T = TypeVar("T")

# A sender that stalls must not keep its room for ever.
STALL_SECONDS = 30


class TooLarge(LimitExceeded):
    pass


class BodyLimit:
    def __init__(self, max_body_bytes: int, caller: Caller | RequestError) -> None:
        self._has_key = isinstance(caller, Caller)
        self.most = (
            max_body_bytes if self._has_key else min(max_body_bytes, limits.BODY_BYTES_WITHOUT_KEY)
        )

    def check(self, size: int) -> None:
        if size > self.most:
            unit, name = (MIB, "MiB") if self.most >= MIB else (KIB, "KiB")
            mend = (
                "(ISOTHERM_MAX_BODY_BYTES), counted after decompression. Send it in parts."
                if self._has_key
                else "for a request without a key. Send one, as `Authorization: Bearer KEY`."
            )
            raise TooLarge(f"The body is over the size limit of {self.most / unit:g} {name} {mend}")


async def read_body(request: Request, limit: BodyLimit, ticket: Ticket) -> bytes:
    encoding = request.headers.get("content-encoding", "identity").lower()
    if encoding not in ("identity", "gzip", "x-gzip"):
        raise BadInput("The only `Content-Encoding` that is understood is gzip.")
    announced = int(request.headers.get("content-length", 0))
    limit.check(announced)
    await ticket.hold(announced)
    chunks, size = [], 0
    try:
        async with asyncio.timeout(STALL_SECONDS) as stall:
            async for chunk in request.stream():
                chunks.append(chunk)
                limit.check(size := size + len(chunk))
                if size > announced:
                    await ticket.hold(size)
                if chunk and size != announced:
                    stall.reschedule(asyncio.get_running_loop().time() + STALL_SECONDS)
    except (TimeoutError, ClientDisconnect):
        raise BadInput("The body stopped before its end. Send it again.") from None
    body = b"".join(chunks)
    if encoding != "identity":
        body = _gunzip(body, limit.most + 1)
        limit.check(len(body))
        await ticket.hold(len(body))
    return body.removeprefix(BOM_UTF8)


def decode(decoder: msgspec.json.Decoder[T], text: bytes | str, what: str) -> T:
    try:
        return decoder.decode(text)
    except RecursionError:
        raise LimitExceeded(
            f"{what} is nested too deeply. The limit on JSON nesting is {limits.JSON_NESTING}."
        ) from None
    except UnicodeError:
        raise BadInput(f"{what} is not UTF-8.") from None
    except msgspec.DecodeError as error:
        raise BadInput(f"{what} cannot be read: {error}.") from None


def _gunzip(body: bytes, most: int) -> bytes:
    try:
        return gzip.GzipFile(fileobj=BytesIO(body)).read(most)
    except (OSError, EOFError, zlib.error) as error:
        raise BadInput(f"The body is not the gzip that its header says: {error}.") from None
