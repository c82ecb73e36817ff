"""A framework in Mesos's style: it fills the capacity that it is offered with tasks, and declines the rest.

    python3 offers.py render --tasks 20 --memory 256 -- sh -c 'echo task $TASK'

BERTH_TOKEN gives the token, and BERTH_SERVER the URL. It exits with 0 once every task has succeeded.
"""

import sys

from common import Batch, call, mebibytes


def place_all(batch: Batch) -> None:
    framework = f"frameworks/{batch.name}"
    call("PUT", framework, {"minimum": {"memory": f"{batch.memory}m"}})
    while batch.waiting:
        offers = call("GET", f"{framework}/offers?limit=20&timeout=30s")["items"]
        places = [
            {"instance": offer["instance"]["id"], "offer": offer["id"]}
            for offer in offers
            for _ in range(mebibytes(offer["resources"]) // batch.memory)
        ]
        if offers:
            batch.commit(places[:1000])
            # What has been accepted has ended, so this hands back only what could not be used.
            call("POST", f"{framework}/decline", {"offers": [offer["id"] for offer in offers], "filter": "1s"})
    # Or it would go on being offered capacity that others want.
    call("DELETE", framework)


def main() -> int:
    batch = Batch(__doc__)
    while batch.waiting:
        place_all(batch)
        batch.await_placed()
    return 1 if batch.failed else 0


if __name__ == "__main__":
    sys.exit(main())
