"""What the server answers."""

from dataclasses import dataclass, field, fields
from typing import Any, Self


class BerthError(Exception):
    """A refusal, with the API's `status` and `code`, or a server that is out of reach, with neither."""

    def __init__(self, message: str, status: int | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code = status, code


@dataclass(frozen=True)
class _Answer:
    name: str
    tenant: str
    state: str
    reason: str | None
    json: dict[str, Any] = field(repr=False)

    @classmethod
    def of(cls, json: dict[str, Any]) -> Self:
        known: dict[str, Any] = {own.name: json.get(own.name) for own in fields(cls)}
        known["json"] = json
        return cls(**known)


@dataclass(frozen=True)
class Cluster(_Answer):
    """`json` has the rest of the API's answer."""

    price_per_hour: float


@dataclass(frozen=True)
class Run(_Answer):
    """`json` has the rest of the API's answer."""

    cluster: str
    cause: str | None
    exit_code: int | None
    cost: float | None

    @property
    def has_ended(self) -> bool:
        return self.state in ("succeeded", "failed", "cancelled", "timed-out")


class RunFailed(BerthError):
    """A run has ended, and has not succeeded."""

    def __init__(self, run: Run) -> None:
        super().__init__(f"run {run.name} has ended as {run.state}: {run.cause or run.reason}")
        self.run = run
