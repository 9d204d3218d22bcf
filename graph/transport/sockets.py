"""graphql-transport-ws. Each operation is signed in, budgeted and admitted by itself."""

import asyncio
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from graphql import OperationType
from msgspec import Raw, Struct, json
from starlette.websockets import WebSocket, WebSocketDisconnect

from graph.execution.operations import GraphQLRequest, errors_of
from graph.transport.bodies import BodyLimit, decode
from graph.transport.worker import Worker
from resolvers.base import limits
from resolvers.base.access import Caller
from resolvers.errors import LimitExceeded, RequestError, Unauthenticated, Unavailable

PROTOCOL = "graphql-transport-ws"
INIT_SECONDS = 10


class _Message(Struct):
    type: str
    id: str | None = None
    payload: Raw = Raw(b"null")


_MESSAGE = json.Decoder(_Message)
_REQUEST = json.Decoder(GraphQLRequest, float_hook=float)
_PARAMETERS = json.Decoder(dict[str, Any] | None)


class _Close(Exception):
    def __init__(self, code: int, reason: str) -> None:
        self.code = code
        self.reason = reason


async def graphql(socket: WebSocket) -> None:
    worker = Worker.of(socket)
    if not _is_allowed(socket, worker.settings.origins):
        await socket.close()
        return
    if PROTOCOL not in socket.scope["subprotocols"]:
        await socket.accept()
        await socket.close(4406, f"The only subprotocol is {PROTOCOL}")
        return
    await socket.accept(PROTOCOL)
    with suppress(WebSocketDisconnect):
        await _Session(socket, worker).run()


def _is_allowed(socket: WebSocket, origins: list[str]) -> bool:
    """Browsers apply no CORS to WebSockets. Other clients send no origin."""
    origin = socket.headers.get("origin", "").lower()
    is_ours = urlsplit(origin).netloc == socket.headers.get("host", "").lower()
    return not origin or is_ours or origin in origins or "*" in origins


class _Session:
    def __init__(self, socket: WebSocket, worker: Worker) -> None:
        self._socket = socket
        self._worker = worker
        self._authorization = socket.headers.get("authorization")
        self._limit = BodyLimit(worker.settings.max_body_bytes, Unauthenticated())
        self._running: dict[str, asyncio.Task[None]] = {}

    async def run(self) -> None:
        try:
            await self._initialise()
            while True:
                await self._handle(await self._receive())
        except _Close as close:
            await self._close(close.code, close.reason)
        except RequestError as error:
            await self._close(1009 if isinstance(error, LimitExceeded) else 4400, str(error))
        finally:
            for task in self._running.values():
                task.cancel()

    async def _close(self, code: int, reason: str) -> None:
        # A close frame has room for 123 bytes.
        await self._socket.close(code, reason.encode()[:123].decode(errors="ignore"))

    async def _receive(self) -> _Message:
        """The next message that is no ping or pong."""
        while True:
            frame = await self._socket.receive()
            if frame["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            if frame.get("text") is None:
                raise _Close(4400, "A message must be text")
            self._limit.check(len(frame["text"]))
            message = decode(_MESSAGE, frame["text"], "The message")
            if message.type == "ping":
                await self._send("pong")
            elif message.type != "pong":
                return message

    async def _initialise(self) -> None:
        try:
            async with asyncio.timeout(INIT_SECONDS):
                message = await self._receive()
        except TimeoutError:
            raise _Close(4408, "Connection initialisation timeout") from None
        if message.type != "connection_init":
            raise _Close(4401, "Unauthorized")
        for name, value in (
            decode(_PARAMETERS, bytes(message.payload), "The payload") or {}
        ).items():
            if name.lower() == "authorization" and isinstance(value, str):
                self._authorization = value
        caller = await self._worker.sign_in.caller_or_why_not(self._authorization)
        if self._authorization and not isinstance(caller, Caller):
            raise _Close(1013 if isinstance(caller, Unavailable) else 4403, str(caller))
        self._limit = BodyLimit(self._worker.settings.max_body_bytes, caller)
        await self._send("connection_ack")

    async def _handle(self, message: _Message) -> None:
        if message.type == "connection_init":
            raise _Close(4429, "Too many initialisation requests")
        if message.id is None or message.type not in ("subscribe", "complete"):
            raise _Close(4400, "The message has an unknown type, or no id")
        if message.type == "complete":
            if task := self._running.pop(message.id, None):
                task.cancel()
        elif message.id in self._running:
            raise _Close(4409, f"Subscriber for {message.id} already exists")
        elif len(self._running) >= limits.OPERATIONS_PER_SOCKET:
            full = LimitExceeded(
                f"The limit is {limits.OPERATIONS_PER_SOCKET} operations at once on a WebSocket."
            )
            await self._send("error", message.id, errors_of(full))
        else:
            self._running[message.id] = asyncio.create_task(
                self._operate(message.id, message.payload)
            )
            await asyncio.sleep(0)  # it takes its ticket before the next message is read

    async def _operate(self, operation_id: str, payload: Raw) -> None:
        async def send_result(result: bytes) -> None:
            await self._send("next", operation_id, Raw(result))

        worker, errors = self._worker, None
        try:
            with worker.admission.ticket() as ticket:
                await ticket.hold(len(payload), patient=False)
                request = decode(_REQUEST, bytes(payload), "The payload")
                operation = await worker.operations.prepare(request, len(payload))
                if operation.type is not OperationType.SUBSCRIPTION:
                    caller = await worker.sign_in.caller_or_why_not(self._authorization)
                    await send_result(await worker.operations.execute(operation, caller))
            if operation.type is OperationType.SUBSCRIPTION:
                await worker.operations.subscribe(operation, self._authorization, send_result)
        except Exception as error:
            errors = errors_of(error)
        del self._running[operation_id]
        await self._send("error" if errors else "complete", operation_id, errors)

    async def _send(
        self, kind: str, operation_id: str | None = None, payload: object = None
    ) -> None:
        fields = {"type": kind, "id": operation_id, "payload": payload}
        text = json.encode({name: value for name, value in fields.items() if value is not None})
        # Once the client has gone, the loop that receives ends the session.
        with suppress(WebSocketDisconnect, RuntimeError):
            await self._socket.send_text(text.decode())
