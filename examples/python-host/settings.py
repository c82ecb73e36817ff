"""What this host asks of the manager: instances of 60 GiB, and clusters of 30 GiB containers."""

from component import Record


def memory(gibibytes: int) -> list[Record]:
    return [{"name": "memory", "value": gibibytes * 1024}]


CONFIG: Record = {
    "owner": "python-host",
    "offerings": [
        {"instance-type": "toy-60g", "resources": memory(60), "price": None, "parameters": [], "extensions": []}
    ],
    "max-instances": None,
    "reconcile-every": 10_000,
    "missing-grace": 60_000,
    "boot-timeout": 300_000,
    "call-timeout": 30_000,
    "first-port": 20_000,
    "last-port": 29_999,
    "extensions": [],
}


def cluster_spec(name: str, count: int) -> Record:
    template: Record = {
        "resources": memory(30),
        "command": ["work"],
        "env": [],
        "ports": [],
        "after": None,
        "ready": None,
        "options": [],
        "extensions": [],
    }
    group = {"name": "workers", "count": count, "min-count": None, "template": template, "extensions": []}
    return {"name": name, "groups": [group], "annotations": [], "extensions": []}
