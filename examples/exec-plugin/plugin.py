#!/usr/bin/env python3
"""An exec plugin for a make-believe cloud, whose instances and containers are entries in a JSON file.

Usage: plugin.py STATE_FILE. To reach a real cloud, replace the bodies of Cloud's methods with calls to its API.
"""

import asyncio
import json
import sys
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]

BOOT_SECONDS = 0.5
METHODS = {"launch", "await_instance", "terminate", "list_instances", "place", "unplace", "list_containers"}
OPTIONAL_METHODS = {"signal", "usage"}


class CloudError(Exception):
    """A failure whose `kind` tells Berth what to do next."""

    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Cloud:
    """Berth may repeat any call, and may restart the plugin at any moment."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.state: Json = json.loads(path.read_text()) if path.exists() else {"tokens": {}, "vms": {}, "unplaced": []}

    async def launch(self, params: Json) -> Json:
        token = params["token"]
        if token not in self.state["tokens"]:
            self.state["tokens"][token] = [f"vm-{token}-{number}" for number in range(params["count"])]
            for vm_id in self.state["tokens"][token]:
                tags = {key: params.get(key) for key in ("token", "owner", "type", "zone", "market")}
                self.state["vms"][vm_id] = {**tags, "ready_at": time.time() + BOOT_SECONDS, "containers": {}}
            self.save()
        return {"ids": self.state["tokens"][token]}

    async def await_instance(self, params: Json) -> Json:
        await asyncio.sleep(self.find(params["id"])["ready_at"] - time.time())
        return {"address": "127.0.0.1"}

    async def terminate(self, params: Json) -> Json:
        self.state["vms"].pop(params["id"], None)
        self.save()
        return {}

    async def list_instances(self, params: Json) -> Json:
        owned = ((vm_id, vm) for vm_id, vm in self.state["vms"].items() if vm["owner"] == params["owner"])
        return {"instances": [{"id": vm_id, "token": vm["token"], "type": vm["type"]} for vm_id, vm in owned]}

    async def place(self, params: Json) -> Json:
        container_id = params["container"]["id"]
        if container_id in self.state["unplaced"]:
            raise CloudError("fatal", f"{container_id} has been unplaced")
        if params["container"].get("scratch") is not None:
            raise CloudError("fatal", "this plugin has no scratch volumes")
        self.find(params["instance"]["id"])["containers"].setdefault(container_id, {"state": "running"})
        self.save()
        return {}

    async def unplace(self, params: Json) -> Json:
        container_id = params["container"]["id"]
        self.state["unplaced"].append(container_id)
        self.find(params["instance"]["id"])["containers"].pop(container_id, None)
        self.save()
        return {}

    async def list_containers(self, params: Json) -> Json:
        containers = self.find(params["instance"]["id"])["containers"]
        return {"containers": [{"id": container_id, **rest} for container_id, rest in containers.items()]}

    async def signal(self, params: Json) -> Json:
        """Lets a container hand over its work before it is unplaced. These have none, so it is only noted."""
        if container := self.find(params["instance"]["id"])["containers"].get(params["container"]["id"]):
            container["last_signal"] = params["signal"]
            self.save()
        return {}

    async def usage(self, _params: Json) -> Json:
        """For autoscaling on `cpus` or `memory`: thousandths of a core, and MiB."""
        return {"cpus": 250, "memory": 512}

    def find(self, vm_id: str) -> Json:
        if vm_id not in self.state["vms"]:
            raise CloudError("not_found", f"there is no instance {vm_id}")
        vm: Json = self.state["vms"][vm_id]
        return vm

    def save(self) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        draft = self.path.with_suffix(".new")
        draft.write_text(json.dumps(self.state))
        draft.replace(self.path)


async def answer(cloud: Cloud, request: Json) -> None:
    reply: Json = {"jsonrpc": "2.0", "id": request["id"]}
    try:
        if request["method"] in METHODS | OPTIONAL_METHODS:
            reply["result"] = await getattr(cloud, request["method"])(request["params"])
        else:
            reply["error"] = {"code": -32601, "message": "no such method"}
    except CloudError as error:
        reply["error"] = {"code": -32000, "message": str(error), "data": {"kind": error.kind}}
    except OSError as error:  # With no kind, the outcome is unknown, and Berth repeats the call.
        reply["error"] = {"code": -32000, "message": str(error)}
    print(json.dumps(reply), flush=True)


async def main() -> None:
    cloud = Cloud(Path(sys.argv[1]))
    calls: set[asyncio.Task[None]] = set()
    while line := await asyncio.to_thread(sys.stdin.readline):
        call = asyncio.create_task(answer(cloud, json.loads(line)))
        calls.add(call)
        call.add_done_callback(calls.discard)


if __name__ == "__main__":
    asyncio.run(main())
