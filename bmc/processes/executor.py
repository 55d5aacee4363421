"""Runs independent jobs on local processes, or hands them to a Dask cluster."""

import contextlib
import itertools
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from bmc.engines.budget import Budget
from bmc.processes.interface import Executor, Item, Value
from bmc.processes.workers import Failure, Worker, wait

# How many jobs a slot may finish ahead of a slow one. It bounds the memory of values that wait their turn.
LOOKAHEAD = 32


@contextlib.contextmanager
def executor(
    jobs: int | None = None, cluster: str | None = None, progress: Callable[[str], None] = lambda text: None
) -> Iterator[Executor]:
    with contextlib.ExitStack() as cleanup:
        if cluster is None:
            yield _Local(jobs or cores(), cleanup, progress)
        else:
            from bmc.processes.cluster import connect

            yield connect(cluster, cleanup)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass
class _Job:
    worker: Worker | None
    """None once the job has ended."""
    outcome: Any = None
    error: Exception | None = None


@dataclass(frozen=True)
class _Local:
    slots: int
    cleanup: contextlib.ExitStack
    progress: Callable[[str], None]

    def map(
        self, function: Callable[[Item, Budget], Value], items: Iterable[Item]
    ) -> Generator[Value | Failure, None, None]:
        return self.cleanup.enter_context(contextlib.closing(self._map(function, iter(items))))

    def _map(
        self, function: Callable[[Item, Budget], Value], items: Iterator[Item]
    ) -> Generator[Value | Failure, None, None]:
        jobs: deque[_Job] = deque()
        workers: list[Worker] = []
        try:
            while True:
                workers = [worker for worker in workers if worker.alive]
                free = [worker for worker in workers if not worker.busy]
                room = min(self.slots - len(workers) + len(free), self.slots * LOOKAHEAD - len(jobs))
                for item in itertools.islice(items, room):
                    if not free:
                        workers.append(Worker.acquire())
                        free.append(workers[-1])
                    jobs.append(_Job(worker := free.pop()))
                    worker.start(function, item)
                if not jobs:
                    return
                if jobs[0].worker is not None:
                    wait((worker for worker in workers if worker.busy), progress=self.progress)
                    _collect(jobs)
                elif (job := jobs.popleft()).error:
                    raise job.error
                else:
                    yield job.outcome
        except KeyboardInterrupt:
            for worker in workers:
                if worker.busy:
                    worker.kill("interrupted")
            _collect(jobs)
            yield from (job.outcome for job in jobs if not job.error)
            raise
        finally:
            for worker in workers:
                worker.release()


def _collect(jobs: Iterable[_Job]) -> None:
    for job in jobs:
        if job.worker is not None and not job.worker.busy:
            try:
                job.outcome = job.worker.outcome()
            except Exception as error:  # Raised in its turn, as it would be with one process.
                job.error = error
            job.worker = None
