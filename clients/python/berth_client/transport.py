"""Calls the HTTP API, through no proxy, and waits out a restart or a takeover."""

import http.client
import ipaddress
import json
import os
import socket
import ssl
import threading
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, quote, urlencode, urlsplit

from .models import BerthError

TIMEOUT = 120.0

# How long one of several servers may be silent.
PROBE_TIMEOUT = 5.0


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def with_scheme(url: str) -> str:
    return url if "://" in url else ("http://" if is_loopback(urlsplit(f"//{url}").hostname) else "https://") + url


def find_server(url: str | None, token: str | None) -> tuple[str, str]:
    url, token = url or os.environ.get("BERTH_SERVER"), token or os.environ.get("BERTH_TOKEN")
    url = url and ",".join(with_scheme(one.strip()) for one in url.split(","))
    if url and token:
        return url, token
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    folder = Path(os.environ.get("BERTH_DATA_DIR") or state / "berth")
    try:
        own_url = (folder / "url").read_text().strip()
        # The data directory's token goes only to its own server.
        if (url or own_url).rstrip("/") == own_url:
            return own_url, token or (folder / "token").read_text().strip()
    except OSError:
        pass
    raise BerthError(f"pass a server's URL and a token, or set BERTH_SERVER and BERTH_TOKEN; {folder} has none for it")


class Transport:
    def __init__(self, url: str, token: str, ca_file: str | None, retry_for: float) -> None:
        self._urls, self._token, self._retry_for = [urlsplit(one) for one in url.split(",")], token, retry_for
        if any(one.scheme not in ("http", "https") or not one.hostname for one in self._urls):
            raise BerthError(f"{url!r} is not a server's URL, such as http://127.0.0.1:7410")
        has_tls = any(one.scheme == "https" for one in self._urls)
        self._tls = ssl.create_default_context(cafile=ca_file) if has_tls else None
        self.url = self._urls[0]

    def call(self, method: str, *path: str, query: Mapping[str, str] | None = None, body: Any = None) -> Any:
        """Every request must be safe to repeat. `body` is JSON, or the path of a file."""
        give_up_at = time.monotonic() + self._retry_for
        while True:
            try:
                return self._call_once(method, self._target(path) + (f"?{urlencode(query)}" if query else ""), body)
            except BerthError as error:
                is_passing = error.status in (429, 503) or error.code == "unreachable"
                if not is_passing or time.monotonic() > give_up_at:
                    raise
            self.url = self._urls[(self._urls.index(self.url) + 1) % len(self._urls)]
            time.sleep(1 / len(self._urls))

    def tunnel(self, *path: str) -> socket.socket:
        connection = self._connection()
        connection.putrequest("GET", self._target(path))
        for name, value in (self._headers() | {"Connection": "upgrade", "Upgrade": "tcp"}).items():
            connection.putheader(name, value)
        connection.endheaders()
        stream: socket.socket = connection.sock
        # Byte by byte, since the container may speak first.
        head = b""
        while not head.endswith(b"\r\n\r\n") and (byte := stream.recv(1)):
            head += byte
        if head.split(b" ")[1:2] != [b"101"]:
            stream.close()
            raise BerthError(f"the server opened no tunnel: {head.decode(errors='replace').partition(chr(13))[0]}")
        return stream

    def _call_once(self, method: str, target: str, body: Any) -> Any:
        connection, headers, is_over = self._connection(), self._headers(), threading.Event()
        if len(self._urls) > 1:
            threading.Thread(target=self._cut_if_silent, args=(connection, self.url, is_over), daemon=True).start()
        try:
            if isinstance(body, Path):
                with body.open("rb") as file:
                    connection.request(method, target, file, headers | {"Content-Length": str(body.stat().st_size)})
            else:
                connection.request(method, target, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            status, text = response.status, response.read()
            if status in (502, 503, 504) and "json" not in response.getheader("Content-Type", ""):
                raise http.client.HTTPException(f"a proxy answered {status}")
            answer = json.loads(text)
        except (ssl.SSLCertVerificationError, ValueError) as error:
            raise BerthError(f"{self.url.geturl()} is no Berth server that can be trusted: {error}") from error
        except (OSError, http.client.HTTPException) as error:
            raise BerthError(f"cannot reach the server at {self.url.geturl()}: {error}", None, "unreachable") from error
        finally:
            is_over.set()
            connection.close()
        if status >= 300:
            raise BerthError(answer.get("detail", f"the server answered {status}"), status, answer.get("code"))
        return answer

    def _cut_if_silent(self, call: http.client.HTTPConnection, url: SplitResult, is_over: threading.Event) -> None:
        """A server that hangs keeps its connections open, and a wait can rightly take long."""
        while not is_over.wait(1):
            try:
                with closing(self._connection(url, PROBE_TIMEOUT)) as probe:
                    probe.request("GET", url.path.rstrip("/") + "/healthz")
                    probe.getresponse()
            except (OSError, http.client.HTTPException):
                with suppress(OSError, AttributeError):
                    call.sock.shutdown(socket.SHUT_RDWR)

    def _connection(self, url: SplitResult | None = None, timeout: float = TIMEOUT) -> http.client.HTTPConnection:
        url = url or self.url
        if url.scheme == "https":
            return http.client.HTTPSConnection(url.netloc, timeout=timeout, context=self._tls)
        return http.client.HTTPConnection(url.netloc, timeout=timeout)

    def _headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self._token}"}

    def _target(self, path: tuple[str, ...]) -> str:
        return "/".join([self.url.path.rstrip("/"), "v1", *(quote(part, safe="") for part in path)])
