"""What both schedulers need: the command line, the API, and a batch of like tasks."""

import argparse
import http.client
import json
import os
import sys
import time
import urllib.error
import urllib.request
from typing import Any

Json = dict[str, Any]

# How long the server may be away.
PATIENCE_SECONDS = 120


def call(method: str, path: str, body: Json | None = None) -> Json:
    """Every call that a scheduler makes is safe to repeat, so it is repeated until the server answers."""
    url = os.environ.get("BERTH_SERVER", "http://127.0.0.1:7410").rstrip("/") + "/v1/" + path
    headers = {"Authorization": "Bearer " + os.environ.get("BERTH_TOKEN", "")}
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode(), headers, method=method)
    give_up_at = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < give_up_at:
        try:
            with urllib.request.urlopen(request, timeout=60) as response:
                answer: Json = json.load(response)
                return answer
        except urllib.error.HTTPError as error:
            cause = json.load(error)["detail"]
            if (method, error.code) == ("DELETE", 404):
                return {}
            if error.code not in (429, 503):
                sys.exit(f"{method} {url}: {cause}")
        except (OSError, http.client.HTTPException) as error:
            cause = str(error)
        print(f"{method} {url}: {cause}; trying again", file=sys.stderr)
        time.sleep(1)
    sys.exit("the server has not answered; run the same command again to go on")


def mebibytes(resources: Json) -> int:
    """The API writes a size as whole GiB or MiB, and leaves out what is used up."""
    size: str = resources.get("memory", "0MiB")
    return int(size[:-3]) * (1024 if size.endswith("GiB") else 1)


class Batch:
    """Tasks are named NUMBER-ATTEMPT. Berth places a name only once, so this needs no memory across its own restarts."""

    def __init__(self, description: str | None) -> None:
        parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
        parser.add_argument("name", help="the scheduler's name; a new batch needs a new one")
        parser.add_argument("--tasks", type=int, default=1)
        parser.add_argument("--memory", type=int, default=256, metavar="MIB", help="for each task")
        parser.add_argument("command", nargs="+", help="it gets its number in the variable TASK")
        arguments = parser.parse_args()
        self.name: str = arguments.name
        self.memory: int = arguments.memory
        self.command: list[str] = arguments.command
        self.waiting = [f"{number}-1" for number in range(arguments.tasks)]
        self.placed: list[str] = []
        self.failed = 0
        if self.memory < 1:
            parser.error("--memory must be at least 1")

    def commit(self, places: list[Json]) -> None:
        """Puts a waiting task in each place, as far as they go."""
        template = {"command": self.command, "resources": {"memory": f"{self.memory}m"}}
        placements = [
            {"name": task, "env": {"TASK": task.split("-")[0]}, **template, **place}
            for task, place in zip(self.waiting, places, strict=False)
        ]
        receipt = call("POST", "transactions", {"scheduler": self.name, "atomic": False, "placements": placements})
        for verdict in receipt["placements"]:
            if verdict["outcome"] == "conflict":
                print(f"{verdict['run']}: conflict: {verdict['reason']}", flush=True)
                if verdict["reason_code"] == "name-taken":
                    sys.exit(1)
            else:
                print(f"{verdict['run']}: {verdict['outcome']} on {verdict['instance']}", flush=True)
                self.waiting.remove(verdict["name"])
                self.placed.append(verdict["name"])

    def await_placed(self) -> None:
        """A task that lost its capacity has never started, so it waits again, under a new name."""
        while self.placed:
            run = call("GET", f"runs/{self.name}.{self.placed[0]}?wait=ended&timeout=30s")
            if run["state"] in ("succeeded", "failed", "cancelled", "timed-out"):
                number, attempt = self.placed.pop(0).split("-")
                print(f"{run['name']}: {run['state']}", flush=True)
                if run["reason_code"] == "room-lost":
                    self.waiting.append(f"{number}-{int(attempt) + 1}")
                elif run["state"] != "succeeded":
                    self.failed += 1
