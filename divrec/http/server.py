"""Runs the app on a socket."""

import asyncio
import gc
import ipaddress
import resource
import signal
import socket
import threading
import time
from contextlib import suppress
from typing import Self

import uvicorn
import uvloop

from divrec.http.app import create_app
from divrec.http.backend import Backend
from divrec.http.protocol import Protocol
from divrec.http.wiring import connect, disconnect
from divrec_core import metrics
from divrec_core.errors import InvalidInput, Unavailable
from divrec_core.service import Service


def _listen(host: str, port: int, token: str | None) -> socket.socket:
    if token and not (token.isascii() and token.isprintable() and token == token.strip()):
        raise InvalidInput("token must be printable ASCII, without spaces around it", "token")
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        if not token and not ipaddress.ip_address(address[0]).is_loopback:
            raise InvalidInput(
                f"{host} is not loopback, so it needs a token: set DIVREC_TOKEN or give --token-file",
                "token",
            )
        return socket.create_server(address, family=family, backlog=4096)
    except (OSError, UnicodeError) as error:
        raise Unavailable(f"cannot listen on {host} port {port}: {error}. See --host and --port") from None


class Server:
    """Listens at once, in a thread of its own. It is ready from `attach` on; calls before that wait."""

    def __init__(
        self, host: str = "127.0.0.1", port: int = 8000, *, token: str | None = None, role: str = "embedded"
    ) -> None:
        listener = _listen(host, port, token)
        address, port = listener.getsockname()[:2]
        self.url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        self._backend = Backend()
        config = uvicorn.Config(
            create_app(self._backend, role, token),
            http=Protocol,
            ws="none",
            lifespan="off",
            backlog=4096,
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            # Longer than the minute for which proxies and client pools reuse a connection.
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
        )
        self._uvicorn = uvicorn.Server(config)
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._run, args=(listener,), name="http", daemon=True)
        self._thread.start()

    def _run(self, listener: socket.socket) -> None:
        with listener, asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._uvicorn.serve([listener]))
            runner.run(self._backend.close())

    def attach(self, service: Service) -> None:
        """Starts answering from `service`, which the caller closes after this server."""
        asyncio.run_coroutine_threadsafe(self._backend.attach(service, connect(service)), self._loop).result()
        metrics.READY.set(1)

    def run_until_stopped(self) -> None:
        """Blocks the main thread until Ctrl-C or SIGTERM, then finishes the calls in progress."""
        # A full collection over the imported modules would stall every request for tens of milliseconds.
        gc.freeze()
        # Under the usual limit of 1,024 files, a crowd of callers would leave RocksDB none to write to.
        files, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(files, min(most, 65_536)), most))
        previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            # Another thread may receive the signal, which only an awake main thread then notices.
            while self._thread.is_alive():
                time.sleep(0.2)
        signal.signal(signal.SIGTERM, previous)
        self.close()

    def close(self) -> None:
        metrics.READY.set(0)
        self._uvicorn.should_exit = True
        self._thread.join()
        disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
