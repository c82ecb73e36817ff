"""Clusters, runs and Spark sessions."""

import hashlib
import os
import re
import secrets
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import relay
from .models import BerthError, Cluster, Run, RunFailed
from .transport import Transport, find_server

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Place = str | os.PathLike[str]


class Berth:
    """Finds the server as the `berth` command does. A call goes on trying for `retry_for` seconds while that is down."""

    def __init__(
        self, url: str | None = None, token: str | None = None, *, ca_file: str | None = None, retry_for: float = 60
    ) -> None:
        self._api = Transport(*find_server(url, token), ca_file or os.environ.get("BERTH_CA_FILE"), retry_for)

    def clusters(self) -> list[Cluster]:
        found, query = [], dict[str, str]()
        while True:
            page = self._api.call("GET", "clusters", query=query)
            found += [Cluster.of(item) for item in page["items"]]
            if not page["next"]:
                return found
            query = {"cursor": page["next"]}

    def cluster(self, name: str) -> Cluster:
        return Cluster.of(self._api.call("GET", "clusters", name))

    def up(self, name: str, spec: Mapping[str, Any], *, timeout: float = 600) -> Cluster:
        """Creates or resizes a cluster, given the keys of a cluster file, and waits until it runs."""
        self._api.call("PUT", "clusters", name, body=dict(spec))
        cluster = Cluster.of(self._await("clusters", name, "running", ("running", "stopped", "failed"), timeout))
        if cluster.state != "running":
            raise BerthError(f"cluster {name} has {cluster.state}: {cluster.reason}")
        return cluster

    def down(self, name: str, *, timeout: float = 600) -> None:
        self._api.call("DELETE", "clusters", name)
        self._await("clusters", name, "stopped", ("stopped", "failed"), timeout)

    def submit(
        self,
        cluster: str,
        application: Place,
        arguments: Sequence[str] = (),
        *,
        name: str | None = None,
        ephemeral: Mapping[str, Any] | None = None,
        py_files: Sequence[Place] = (),
        requirements: Sequence[str] = (),
        conf: Mapping[str, str] | None = None,
        options: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
        retries: int | None = None,
        timeout: str | None = None,
    ) -> Run:
        """Uploads the local files, and queues a run. The same request under the same `name` finds the first run."""
        files: dict[str, str] = {}
        words = [word for key, value in (conf or {}).items() for word in ("--conf", f"{key}={value}")]
        if py_files:
            words += ["--py-files", ",".join(self._send(place, files) for place in py_files)]
        spark = {
            "application": self._send(application, files),
            "arguments": list(arguments),
            "options": [*words, *options],
            "requirements": list(requirements),
        }
        stem = re.sub("[^A-Za-z0-9]+", "-", Path(application).stem)[:32].strip("-") or "run"
        run = {
            # Named here, so that a request whose answer is lost can be repeated.
            "name": name or f"{stem}-{secrets.token_hex(4)}",
            "cluster": cluster,
            "ephemeral": None if ephemeral is None else dict(ephemeral),
            "spark": spark,
            "files": files,
            "env": dict(env or {}),
            "retries": retries,
            "timeout": timeout,
        }
        return Run.of(self._api.call("POST", "runs", body=run))

    def run(self, name: str) -> Run:
        return Run.of(self._api.call("GET", "runs", name))

    def wait(self, name: str, *, timeout: float = float("inf"), check: bool = True) -> Run:
        """With `check`, it raises `RunFailed` unless the run succeeds. After a `TimeoutError`, the run goes on."""
        run = Run.of(self._await("runs", name, "ended", ("succeeded", "failed", "cancelled", "timed-out"), timeout))
        if check and run.state != "succeeded":
            raise RunFailed(run)
        return run

    def cancel(self, name: str) -> Run:
        return Run.of(self._api.call("DELETE", "runs", name))

    def logs(self, name: str, *, follow: bool = False) -> Iterator[str]:
        """A run's output in pieces, one attempt after the other. With `follow`, it goes on until the run ends."""
        attempt, offset = 0, 0
        while True:
            run = self.run(name)
            earlier = run.json["earlier_containers"]
            piece = self._log_piece([*earlier, run.json["container"]][attempt], offset)
            if piece["text"]:
                offset = piece["next"]
                yield piece["text"]
            elif attempt < len(earlier) and (piece["final"] or run.has_ended or not follow):
                attempt, offset = attempt + 1, 0
            elif run.has_ended or not follow:
                return
            else:
                time.sleep(0.5)

    def session(self, cluster: str) -> "SparkSession":
        """A session on the cluster's Spark Connect server, through Berth's own address. It needs `pyspark[connect]`."""
        from pyspark.sql import SparkSession

        spark = self.cluster(cluster).json["spark"] or {}
        if not spark.get("connect_url"):
            raise BerthError(f"cluster {cluster} runs no Spark Connect server; start it with `connect = true`")

        def open_tunnel() -> Any:
            # Asked anew each time, since the container may have been replaced.
            endpoints = self._api.call("GET", "clusters", cluster, "groups", "connect", "endpoints")["items"]
            if not endpoints:
                raise BerthError(f"the Spark Connect server of cluster {cluster} is not ready")
            return self._api.tunnel("containers", endpoints[0]["container"], "ports", "connect")

        open_tunnel().close()
        url = f"sc://localhost:{relay.listen(open_tunnel)}/"
        if spark["authenticates"]:
            url += f";token={self._api.call('GET', 'clusters', cluster, 'secret')['secret']}"
        return SparkSession.builder.remote(url).create()

    def _send(self, place: Place, files: dict[str, str]) -> str:
        """Returns what the driver should call it. A URL is the driver's to fetch."""
        if isinstance(place, str) and re.match("[A-Za-z0-9+.-]+:/", place):
            return place
        path = Path(place)
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        if files.setdefault(path.name, digest) != digest or re.search("[,#]", path.name):
            raise BerthError(f"rename {path}: a run's files need names of their own, with no ',' or '#'")
        try:
            self._api.call("GET", "uploads", digest)
        except BerthError as error:
            if error.status != 404:
                raise
            self._api.call("PUT", "uploads", digest, body=path)
        return f"./{path.name}"

    def _log_piece(self, container: str | None, offset: int) -> Any:
        try:
            if container:
                return self._api.call("GET", "containers", container, "logs", query={"offset": str(offset)})
        except BerthError as error:
            if error.status != 404:
                raise
        return {"text": "", "final": True}

    def _await(self, kind: str, name: str, goal: str, ends: Sequence[str], timeout: float) -> Any:
        give_up_at = time.monotonic() + timeout
        while True:
            left = min(max(give_up_at - time.monotonic(), 0), 10)
            found = self._api.call("GET", kind, name, query={"wait": goal, "timeout": f"{round(left * 1000) + 1}ms"})
            if found["state"] in ends:
                return found
            if time.monotonic() >= give_up_at:
                raise TimeoutError(f"{name} is still {found['state']}: {found['reason'] or 'it goes on'}")
