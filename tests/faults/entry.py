"""`mobtree`, with traps that let the harness strike at the worst moment, and ways to cripple it.

The first argument is a file. When the harness writes `SIGNAL MOMENT ROLE` into it, the process sends itself that
signal the next time that the role is about to `compute` a batch, `send` its output, or `commit`.
The second argument names the safeguard to take away: `fence`, `offset` or `nothing`.
"""

import os
import signal
import sys
from pathlib import Path

from streams.agents.role import Role
from streams.cli import main
from streams.leases import Leases
from streams.store import Claim, Store


def set_traps(orders):
    def trap(owner, method, moment, role_of):
        original = getattr(owner, method)

        def trapped(*arguments):
            order = orders.read_text().split() if orders.exists() else []  # empty while it is being written
            if order[1:] == [moment, role_of(*arguments)]:
                orders.unlink()
                os.kill(os.getpid(), signal.Signals[order[0]])
            return original(*arguments)

        setattr(owner, method, trapped)

    trap(Leases, "_run", "compute", lambda _leases, _batch, lease: lease.role.name)
    trap(Role, "send", "send", lambda role, _outputs: role.name)
    trap(Store, "commit", "commit", lambda _store, claim, *_rest: claim.key.split(":")[1])


def remove_fence():
    Claim.matches = lambda _claim, _stored: True


def remove_stored_offset():
    """Go on from the offset that Kafka's group has, as a consumer ordinarily does."""
    original = Leases._claim

    async def claim(leases, partitions):
        context = leases._context
        committed = await context.kafka.admin.list_consumer_group_offsets(context.services.namespace)
        await original(leases, partitions)
        for tp in partitions & leases.held.keys():
            leases.held[tp].role.claim.offset = max(committed[tp].offset, 0) if tp in committed else 0

    Leases._claim = claim


if __name__ == "__main__":
    set_traps(Path(sys.argv.pop(1)))
    {"fence": remove_fence, "offset": remove_stored_offset, "nothing": lambda: None}[sys.argv.pop(1)]()
    main()
