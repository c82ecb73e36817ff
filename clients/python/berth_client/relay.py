"""Leads the connections to a port of this machine through the server."""

import contextlib
import selectors
import socket
import ssl
import threading
from collections.abc import Callable

from .models import BerthError

PIECE = 1 << 16


def listen(open_tunnel: Callable[[], socket.socket]) -> int:
    """Returns the port, which stays open for as long as the process lives."""
    listener = socket.create_server(("127.0.0.1", 0))

    def accept() -> None:
        while True:
            threading.Thread(target=relay, args=(listener.accept()[0], open_tunnel), daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return int(listener.getsockname()[1])


def relay(near: socket.socket, open_tunnel: Callable[[], socket.socket]) -> None:
    # One thread serves both ways, since a TLS connection cannot be shared between two.
    with contextlib.suppress(OSError, BerthError), near, open_tunnel() as far, selectors.DefaultSelector() as selector:
        selector.register(near, selectors.EVENT_READ, (near, far))
        selector.register(far, selectors.EVENT_READ, (far, near))
        while True:
            for key, _ in selector.select():
                source, target = key.data
                source.setblocking(False)
                try:
                    piece = source.recv(PIECE)
                except (ssl.SSLWantReadError, BlockingIOError):
                    continue
                if not piece:
                    return
                target.setblocking(True)
                target.sendall(piece)
