"""The executor on a Dask cluster. Jobs carry their files with them, so workers share no file system."""

import contextlib
import itertools
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.processes.interface import Executor, Item, Value
from bmc.processes.workers import Failure, Worker, run_alone

_PATIENCE = 20  # Seconds to wait for a scheduler, or for a cluster with no worker to get one.
_QUEUED_PER_SLOT = 8


def connect(address: str, cleanup: contextlib.ExitStack) -> Executor:
    try:
        from distributed import Client
        from distributed.comm.addressing import get_address_host_port
    except ImportError:
        raise InputError("--cluster needs Dask: install bmc with its `cluster` extra") from None
    try:
        get_address_host_port(address)  # A client with a malformed address hangs while it closes.
    except (ValueError, NotImplementedError):
        raise InputError(f"--cluster takes an address such as tcp://HOST:8786, not {address!r}") from None
    try:
        client = cleanup.enter_context(Client(address, timeout=_PATIENCE, set_as_default=False))
        client.wait_for_workers(1, timeout=_PATIENCE)
    except (OSError, ValueError) as error:
        raise InputError(f"--cluster {address}: no scheduler with a worker answers ({error})") from None
    return _Cluster(sum(client.nthreads().values()), client, cleanup)


@dataclass(frozen=True)
class _Cluster:
    slots: int
    client: Any
    cleanup: contextlib.ExitStack

    def map(
        self, function: Callable[[Item, Budget], Value], items: Iterable[Item]
    ) -> Generator[Value | Failure, None, None]:
        return self.cleanup.enter_context(contextlib.closing(self._map(function, iter(items))))

    def _map(
        self, function: Callable[[Item, Budget], Value], items: Iterator[Item]
    ) -> Generator[Value | Failure, None, None]:
        from distributed import KilledWorker

        futures: deque[Any] = deque()
        staffed = time.monotonic()
        try:
            while True:
                for item in itertools.islice(items, self.slots * _QUEUED_PER_SLOT - len(futures)):
                    # Wrapped, since Dask would search a bare tuple or dataclass for tasks of its own.
                    futures.append(self.client.submit(_Remote(function, item), pure=False))
                if not futures:
                    return
                try:
                    outcome = futures[0].result(timeout=1)
                except TimeoutError:
                    if self.client.nthreads():
                        staffed = time.monotonic()
                    if time.monotonic() - staffed < _PATIENCE:
                        continue
                    outcome = Failure("the cluster has lost all its workers")
                except KilledWorker:
                    outcome = Failure("the job took down every worker that ran it")
                futures.popleft()
                yield outcome
        except KeyboardInterrupt:
            for future in futures:
                yield future.result() if future.status == "finished" else Failure("interrupted")
            raise


class _Remote:
    def __init__(self, function: Callable[[Any, Budget], object], item: object) -> None:
        self._function, self._item = function, item

    def __call__(self) -> Any:
        # A Dask worker has threads: forking it is unsafe, and so is running two solvers in it.
        return run_alone(self._function, self._item, worker=Worker.acquire(fork=False))
