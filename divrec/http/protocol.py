"""uvicorn's HTTP protocol, with one packet for a response, a limit on headers, and errors in JSON."""

import asyncio
from typing import Any

import msgspec
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from divrec_core.errors import InvalidInput
from divrec_core.parsing import failure

HEAD_BYTES = 64 * 1024

_PROBLEM = msgspec.json.encode(
    failure(InvalidInput("not plain HTTP, or over 64 KiB of URL and headers. Send long requests by POST"))
)
_UNREADABLE = (
    b"HTTP/1.1 400 Bad Request\r\ncontent-type: application/json\r\nconnection: close\r\n"
    b"content-length: %d\r\n\r\n%s" % (len(_PROBLEM), _PROBLEM)
)


class _Pairing:
    """Holds a write back until the next one, or until the event loop's next turn."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._held = transport, b""
        self._soon = asyncio.get_running_loop().call_soon
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if self._held:
            self._held += data
            self._flush()
        else:
            self._held = data
            self._soon(self._flush)

    def _flush(self) -> None:
        data, self._held = self._held, b""
        if data and not self.is_closing():
            self._transport.write(data)

    def close(self) -> None:
        self._flush()
        self._transport.close()


class Protocol(HttpToolsProtocol):
    _head_bytes = 0
    """Received since the parser last finished a head or passed on some body."""

    def connection_made(self, transport: Any) -> None:
        # uvicorn sends a head and its body apart, which doubles the system calls on both sides.
        paired: Any = _Pairing(transport)
        super().connection_made(paired)

    def data_received(self, data: bytes | memoryview) -> None:
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > HEAD_BYTES:  # The parser would collect headers without end.
            self.send_400_response("")

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        self.transport.write(_UNREADABLE)
        self.transport.close()
