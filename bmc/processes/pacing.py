"""Holds the attempts at one property, each in its own process, to their shares of the processor.

The rule is that of `bmc.engines.schedule`: whoever is furthest behind works, and here the others are paused.
Two things scale a share: the engine's own outlook, and how long it has gone without finishing a step.
"""

import time
from collections.abc import Mapping, Sequence

from bmc.engines.schedule import Account
from bmc.processes.workers import Worker

INTERVAL = 0.04
"""Seconds between looks at the workers. One may get that far ahead before it is paused."""
_MOST_STALLED = 4
"""An attempt that has spent all its time on one step has its share divided by this."""


class Pacer:
    def __init__(self, shares: Sequence[float], start_up: float, favourite: int) -> None:
        """`start_up` is what a new process costs in CPU seconds, which its attempt must first be owed.

        The `favourite` pays nothing, and has at least a full share.
        """
        self._shares = [max(1.0, share) if n == favourite else share for n, share in enumerate(shares)]
        self._accounts = [Account() for _ in shares]
        # Each waits for the cost of those before it too, and for half as much again to set up its engine.
        self._starts = [
            0.0 if n in (0, favourite) else (n + 0.5) * start_up / share for n, share in enumerate(shares)
        ]
        self._alone_until = time.monotonic() + start_up
        self._steps = [0] * len(shares)
        self._last_step = [0.0] * len(shares)
        """The CPU seconds that each had spent when it last finished a step."""
        self._clock = 0.0

    def is_due(self, attempt: int) -> bool:
        return self._starts[attempt] <= self._clock

    def pace(self, running: Mapping[int, Worker]) -> None:
        if len(running) == 1 and time.monotonic() < self._alone_until and not self._clock:
            return  # Most properties are decided by now, and never pay for looking at a process.
        for attempt, worker in running.items():
            account, spent = self._accounts[attempt], worker.cpu_seconds()
            if worker.steps != self._steps[attempt]:
                self._steps[attempt], self._last_step[attempt] = worker.steps, spent
            stalled = 1 - self._last_step[attempt] / spent if spent and worker.steps else 0.0
            account.share = self._shares[attempt] * worker.outlook / (1 + (_MOST_STALLED - 1) * stalled)
            account.charge(max(0.0, spent - account.spent))
        self._clock = min(self._accounts[attempt].due for attempt in running)
        for attempt, worker in running.items():
            worker.pause(self._accounts[attempt].due > self._clock + INTERVAL)
