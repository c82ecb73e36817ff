"""The commit gate. Nothing leaves `Manager.step` unless the writes that justify it are in the journal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from component import Effect, Guest, Program, Record, Refusal, Trap
from journal import Journal

# An answer that traps comes again when its call is repeated, so recovering from that must end somewhere.
MOST_UNBLAMED_TRAPS = 3


class Input:
    """A command or a report: an export, and its arguments after `now`."""

    def __init__(self, export: str, *args: Any) -> None:
        self.export = export
        self.args = args

    def deliver(self, guest: Guest, now: int) -> Refusal | None:
        try:
            guest.call(self.export, now, *self.args)
        except Refusal as refusal:
            return refusal
        return None


@dataclass
class Step:
    """What a batch releases. All of it is backed by the journal."""

    effects: list[Effect]
    events: list[Record]
    replies: list[Refusal | None]
    """For each command, why it changed nothing, or `None` if it was accepted."""
    deadline: int
    """When to step again at the latest."""

    def extend(self, later: "Step") -> None:
        self.effects += later.effects
        self.events += later.events
        self.replies += later.replies
        self.deadline = later.deadline


class Manager:
    def __init__(self, program: Program, config: Record, journal: Journal, next_nonce: Callable[[], int]) -> None:
        """`next_nonce` must never repeat itself."""
        self._program = program
        self._config = config
        self._journal = journal
        self._next_nonce = next_nonce
        self._guest: Guest | None = None
        self._unblamed_traps = 0

    def step(self, now: int, reports: Sequence[Input], commands: Sequence[Input]) -> Step:
        """Runs one batch. `now` must never go back."""
        try:
            return self._transact(now, reports, commands)
        except Trap:
            step = self._replay_singly(now, commands)
            if not any(reply and reply.code == "trapped" for reply in step.replies):
                self._unblamed_traps += 1
                if self._unblamed_traps > MOST_UNBLAMED_TRAPS:
                    raise
            return step

    def read(self, now: int, export: str, *args: Any) -> Any:
        """Runs a query between batches, so that it sees only what is committed."""
        guest = self._take(now)
        value = guest.call(export, *args)
        self._guest = guest
        return value

    def _replay_singly(self, now: int, commands: Sequence[Input]) -> Step:
        """Lets only the command at fault fail. The reports are dropped, since a rebuilt guest asks again."""
        step = self._transact(now, [], [])
        for command in commands:
            try:
                step.extend(self._transact(now, [], [command]))
            except Trap as trap:
                step.replies.append(Refusal("trapped", str(trap)))
                step.extend(self._transact(now, [], []))
        return step

    def _transact(self, now: int, reports: Sequence[Input], commands: Sequence[Input]) -> Step:
        """Decides, commits, and only then returns."""
        guest = self._take(now)
        for report in reports:
            report.deliver(guest, now)
        replies = [command.deliver(guest, now) for command in commands]
        deadline = guest.call("control.advance", now)

        effects, writes = guest.inbox.collect()
        if writes.records or writes.events:
            self._journal.commit(now, writes)
        self._guest = guest
        return Step(effects, list(writes.events), replies, deadline)

    def _take(self, now: int) -> Guest:
        """The caller puts it back if all goes well. After a trap or a failed commit it is ahead of the journal."""
        guest, self._guest = self._guest, None
        return guest or self._rebuild(now)

    def _rebuild(self, now: int) -> Guest:
        guest = Guest(self._program)
        try:
            guest.call("control.restore", self._journal.load())
            guest.call("control.start", now, self._next_nonce(), self._config)
        except Refusal as refusal:
            raise RuntimeError(f"the component refused to start: {refusal.message}") from refusal
        return guest
