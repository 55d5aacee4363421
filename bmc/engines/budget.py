"""A job's deadline, and its line to the process that watches it.

Stopping at `check` is a courtesy that keeps the worker and its caches alive: the watcher kills a worker that
overruns, so a deadline holds even inside a solver that ignores its own.
"""

import math
import time
from collections.abc import Callable
from typing import Any

_PROGRESS_INTERVAL = 0.1


class OutOfTime(Exception):
    """The deadline has passed, or the answer is no longer wanted."""


class Budget:
    def __init__(
        self,
        seconds: float = math.inf,
        send: Callable[[str, object], None] = lambda tag, value: None,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> None:
        self._end = time.monotonic() + seconds
        self._send = send
        self._cancelled = cancelled
        self._quiet_until = [0.0]
        """Shared with the budgets of its stages, of which there may be thousands a second."""

    def remaining(self) -> float:
        """Seconds left; infinite if there is no deadline."""
        return 0.0 if self._cancelled() else max(0.0, self._end - time.monotonic())

    def check(self) -> None:
        if self.remaining() <= 0:
            raise OutOfTime

    def part(self, seconds: float) -> "Budget":
        """A budget for one stage, which ends no later than this one."""
        stage = Budget(min(seconds, self.remaining()), self._send, self._cancelled)
        stage._quiet_until = self._quiet_until
        return stage

    def of_cpu(self, seconds: float) -> "Budget":
        """A stage that ends once this process has used so much more of the processor, whatever the load."""
        end = time.process_time() + seconds
        return Budget(self.remaining(), self._send, lambda: self._cancelled() or time.process_time() >= end)

    def vetting(self, vet: Callable[[Any], object]) -> "Budget":
        """This budget, with everything learnt passed through `vet` first."""

        def send(tag: str, value: object) -> None:
            self._send(tag, vet(value) if tag == "learnt" else value)

        return Budget(self.remaining(), send, self._cancelled)

    def silenced(self) -> "Budget":
        """A budget with the same deadline that reports nothing, for a side question."""
        return Budget(cancelled=lambda: self.remaining() <= 0)

    def learnt(self, answer: object) -> None:
        """Leave the answer that stands if the job is stopped now. In a task's attempt, that is a `Result`."""
        self._send("learnt", answer)

    def finished(self, part: object) -> None:
        """Hand over a part of the job's value, which is kept even if the job is stopped later."""
        self._send("finished", part)

    def outlook(self, factor: float) -> None:
        """Scale this attempt's share of the processor: above 1 if it is converging, below if bogged down."""
        self._send("outlook", factor)

    def progress(self, text: str) -> None:
        """A few words for the status line, which also show that a step was made. Cheap enough for a loop."""
        if (now := time.monotonic()) >= self._quiet_until[0]:
            self._quiet_until[0] = now + _PROGRESS_INTERVAL
            self._send("progress", text)
