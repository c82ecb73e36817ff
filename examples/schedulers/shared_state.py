"""A scheduler in Omega's style: it keeps a copy of the fleet's capacity, and spreads tasks over it.

    python3 shared_state.py crawl --tasks 20 --memory 256 -- sh -c 'echo task $TASK'

BERTH_TOKEN gives the token, and BERTH_SERVER the URL. It exits with 0 once every task has succeeded.
"""

import sys

from common import Batch, Json, call, mebibytes

MOST_AT_ONCE = 100


class Fleet:
    def __init__(self) -> None:
        self.version = ""
        self.free: dict[str, int] = {}

    def follow(self, timeout: str) -> None:
        """Applies what has changed, and waits for a change if nothing has."""
        while True:
            page = call("GET", f"snapshot?since={self.version}&timeout={timeout}")
            if page["reset"]:
                self.free.clear()
            for instance in page["instances"]:
                is_usable = instance["open"] and instance["ready"] and not instance["taints"]
                self.free[instance["id"]] = mebibytes(instance["free"]) if is_usable else 0
            for instance in page["removed"]:
                self.free.pop(instance, None)
            self.version, timeout = page["version"], "0s"
            if not page["more"]:
                return

    def choose(self, count: int, memory: int) -> list[Json]:
        """The emptiest instance, again and again."""
        free = dict(self.free)
        places: list[Json] = []
        while len(places) < count and max(free.values(), default=0) >= memory:
            emptiest = max(free, key=lambda instance: free[instance])
            free[emptiest] -= memory
            places.append({"instance": emptiest})
        return places


def main() -> int:
    batch, fleet = Batch(__doc__), Fleet()
    while batch.waiting:
        # After a commit there is news at once, unless nothing was placed and nothing has changed.
        fleet.follow(timeout="5s")
        if places := fleet.choose(min(len(batch.waiting), MOST_AT_ONCE), batch.memory):
            batch.commit(places)
        if not batch.waiting:
            batch.await_placed()
    return 1 if batch.failed else 0


if __name__ == "__main__":
    sys.exit(main())
