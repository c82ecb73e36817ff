"""Feeds a script to the Python host's manager and journal, and prints what they decide. `wire.rs` has the format."""

import itertools
import json
import sys
from pathlib import Path
from typing import Any

from wasmtime.component import Variant

from component import Program, Record, Refusal, Writes
from journal import Journal
from manager import Input, Manager


class RecordingJournal(Journal):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.commits: list[Record] = []

    def commit(self, now: int, writes: Writes) -> None:
        super().commit(now, writes)
        records = [{"key": key, "value": value} for key, value in writes.records]
        self.commits.append({"records": records, "events": writes.events})


def decode(fields: Record) -> Any:
    match fields:
        case {"int64": digits}:
            return int(digits)
        case {"tag": tag, "val": payload}:
            return Variant(tag, payload)
    return fields


def encode(value: Any) -> Any:
    match value:
        case bool():
            return value
        case int():
            return str(value)
        case bytes():
            return value.hex()
        case list():
            return [encode(item) for item in value]
        case dict():
            return {name: encode(item) for name, item in value.items() if item is not None}
        case Variant(tag, payload):
            return {"tag": tag, "val": encode(payload)}
        case Refusal(code, message):
            return {"code": code, "message": message}
    return value


def to_inputs(inputs: list[list[Any]]) -> list[Input]:
    return [Input(f"{interface}.{name}", *args) for interface, name, *args in inputs]


def replay(component: Path, folder: Path, script_path: Path) -> None:
    script = json.loads(script_path.read_bytes(), object_hook=decode)
    journal = RecordingJournal(folder)
    manager = Manager(Program(component), script["config"], journal, itertools.count(script["nonce"]).__next__)
    for batch in script["batches"]:
        step = manager.step(batch["now"], to_inputs(batch["reports"]), to_inputs(batch["commands"]))
        decisions = {
            "calls": [[effect.name, effect.call, *effect.args] for effect in step.effects],
            "commits": journal.commits,
            "events": step.events,
            "replies": step.replies,
            "deadline": step.deadline,
        }
        print(json.dumps(encode(decisions)))
        journal.commits.clear()


if __name__ == "__main__":
    replay(*map(Path, sys.argv[1:]))
