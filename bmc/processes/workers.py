"""Worker processes: each runs one job at a time, and is killed from outside when it overruns.

A solver may ignore its time limit, exhaust memory or crash. Only another process can turn all three into a
`Failure`, so every job runs in one.
"""

import atexit
import contextlib
import gc
import math
import multiprocessing
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from multiprocessing import connection
from types import ModuleType
from typing import Any

from bmc.engines.budget import Budget, OutOfTime
from bmc.errors import InputError, InternalError
from encoders.limits import MAX_NESTING

OUT_OF_TIME = "out of time"

_GRACE = 0.3  # Seconds between a job's deadline and its worker's death.
_MEMORY_INTERVAL = 0.05
# A worker that has worked this long is not kept idle: it may hold much memory, and a new one costs far less.
_RETIREMENT = 5.0
_STACK_BYTES = 2**28 - 2**16  # The most that every platform allows.
_FRAMES_PER_LEVEL = 20
_CANCEL, _STOP, _PAUSE, _RESUME = b"cancel", b"stop", b"pause", b"resume"

# Kept between calls, so that a library user's second check does not import the solver again.
_idle: list["Worker"] = []


@dataclass(frozen=True)
class Failure:
    """A job that ended without its value."""

    reason: str
    learnt: Any = None
    """The last thing that it left with `Budget.learnt`."""
    finished: Sequence[Any] = ()
    """All that it handed over with `Budget.finished`."""


class Worker:
    def __init__(self, fork: bool) -> None:
        context: Any = multiprocessing.get_context("fork" if fork else "spawn")
        self._pipe, theirs = context.Pipe()
        inherited = self._pipe if fork else None
        self._process = context.Process(target=_serve, args=(theirs, inherited), daemon=True)
        # Workers may start workers. They are safe to: each leaves as soon as its parent does.
        multiprocessing.current_process().daemon = False
        with _without_interrupts(), contextlib.nullcontext() if fork else _without_main():
            self._process.start()
        self._fork = fork
        theirs.close()
        self.alive, self.busy = True, False
        self.learnt: Any = None
        """The last thing that the job left with `Budget.learnt`."""
        self.outlook, self.steps = 1.0, 0
        """What the job last said with `Budget.outlook`, and how often it has reported progress."""
        self._paused = False
        self._cpu_before = math.inf
        """What the process had used when the job began."""
        self._finished: list[Any] = []
        self._outcome: Any = None
        self._started = self._worked = self._heard = 0.0
        self._kill_at = math.inf
        self._megabytes: int | None = None

    @classmethod
    def acquire(cls, fork: bool = sys.platform == "linux") -> "Worker":
        with contextlib.suppress(IndexError):
            while not (worker := _idle.pop())._process.is_alive():
                worker.kill()
            return worker
        return cls(fork)

    def start(
        self,
        function: Callable[[Any, Budget], object],
        item: object,
        seconds: float = math.inf,
        megabytes: int | None = None,
    ) -> None:
        # A spawned worker lacks the user's script, so a simulator defined there must travel as code.
        job = (pickle if self._fork else import_module("cloudpickle")).dumps((function, item, seconds))
        self.busy, self.learnt, self._finished, self._megabytes = True, None, [], megabytes
        self.outlook, self.steps, self._paused, self._cpu_before = 1.0, 0, False, math.inf
        self._started = self._heard = time.monotonic()
        self._kill_at = self._started + seconds + _GRACE
        self._tell(job)

    def cancel(self) -> None:
        if self.busy:
            self._kill_at = min(self._kill_at, time.monotonic() + _GRACE)
            self._tell(_CANCEL)

    def pause(self, paused: bool) -> None:
        """A paused job waits the next time that it looks at its budget."""
        if self.busy and paused != self._paused:
            self._paused = paused
            self._tell(_PAUSE if paused else _RESUME)

    def cpu_seconds(self) -> float:
        """Used by this job so far."""
        import psutil

        with contextlib.suppress(psutil.Error):
            return max(0.0, float(sum(psutil.Process(self._process.pid).cpu_times()[:4])) - self._cpu_before)
        return 0.0

    def outcome(self) -> Any:
        """The finished job's value or `Failure`. Raises what the job raised."""
        outcome, self._outcome = self._outcome, None
        if isinstance(outcome, InputError | InternalError):
            raise outcome
        return outcome

    def release(self) -> None:
        if self.busy:
            self.kill()
        elif self.alive and self._worked < _RETIREMENT:
            _idle.append(self)
        elif self.alive:
            self._stop()

    def kill(self, reason: str = "stopped") -> None:
        if self.alive:
            self.alive = False
            _kill_descendants(self._process.pid)
            self._process.kill()
            self._process.join()
            self._pipe.close()
        self._finish(Failure(reason, self.learnt, self._finished))

    def _stop(self) -> None:
        self._tell(_STOP)
        self._process.join(_GRACE)
        if self._process.is_alive():
            self.kill()
        self.alive = False
        self._pipe.close()

    def _tell(self, message: bytes) -> None:
        with contextlib.suppress(OSError):  # A dead worker is noticed when its pipe is read.
            self._pipe.send_bytes(message)

    def _finish(self, outcome: object) -> None:
        self.busy, self._outcome = False, outcome
        self._worked += time.monotonic() - self._started

    def _receive(self, progress: Callable[[str], None]) -> None:
        try:
            tag, value = self._pipe.recv()
        except (EOFError, OSError):
            self._process.join(_GRACE)
            code = self._process.exitcode or 0
            self.kill(f"the job crashed ({signal.strsignal(-code) if code < 0 else f'status {code}'})")
            return
        if tag == "progress":
            self.steps, self._heard = self.steps + 1, time.monotonic()
            progress(value)
        elif tag == "begun":
            self._cpu_before = value
        elif tag == "outlook":
            self.outlook = value
        elif tag == "learnt":
            self.learnt = value
        elif tag == "finished":
            self._finished.append(value)
        else:
            self._finish(Failure(value, self.learnt, self._finished) if tag == "failed" else value)

    def _enforce_limits(self) -> None:
        if time.monotonic() >= self._kill_at:
            self.kill(OUT_OF_TIME)
        elif self._megabytes and _resident_bytes(self._process.pid) > self._megabytes * 2**20:
            self.kill(f"out of memory (over {self._megabytes} MB)")


@contextlib.contextmanager
def _without_interrupts() -> Iterator[None]:
    """Hold Ctrl-C back. A new worker inherits that, so it cannot be caught halfway through its start."""
    if sys.platform == "win32":
        yield
        return
    usual = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, usual)


@contextlib.contextmanager
def _without_main() -> Iterator[None]:
    """Hide the user's script from `spawn`, which would run it again in each worker."""
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


def wait(
    workers: Iterable[Worker], seconds: float = math.inf, progress: Callable[[str], None] = lambda text: None
) -> None:
    """Return when one of these workers is no longer busy, or after `seconds`.

    `progress` gets what they say of their work, and an empty text for each second of silence.
    """
    watched = {worker._pipe: worker for worker in workers}
    end = time.monotonic() + seconds
    while watched and all(worker.busy for worker in watched.values()):
        pause = _MEMORY_INTERVAL if any(worker._megabytes for worker in watched.values()) else 1.0
        now = time.monotonic()
        wake = min(now + pause, end, *(worker._kill_at for worker in watched.values()))
        for pipe in connection.wait(list(watched), max(0.0, wake - now)):
            watched[pipe]._receive(progress)
        if time.monotonic() - max(worker._heard for worker in watched.values()) >= 1:
            progress("")
            next(iter(watched.values()))._heard = time.monotonic()
        for worker in watched.values():
            if worker.busy:
                worker._enforce_limits()
        if time.monotonic() >= end:
            return


def run_alone(
    function: Callable[[Any, Budget], object],
    item: object,
    seconds: float = math.inf,
    megabytes: int | None = None,
    worker: Worker | None = None,
) -> Any:
    """One job's value, or its `Failure`."""
    worker = worker or Worker.acquire()
    try:
        worker.start(function, item, seconds, megabytes)
        wait([worker])
        return worker.outcome()
    finally:
        worker.release()


@atexit.register
def stop_idle() -> None:
    while _idle:
        _idle.pop()._stop()


def _disown_idle() -> None:
    """A forked process, such as one of a user's `Pool`, must not use the workers of its parent."""
    while _idle:
        _idle.pop()._pipe.close()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_disown_idle)


def _descendants(pid: int) -> list[Any]:
    import psutil

    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).children(recursive=True)
    return []


def _kill_descendants(pid: int) -> None:
    import psutil

    for process in _descendants(pid):
        with contextlib.suppress(psutil.Error):
            process.kill()


def _resident_bytes(pid: int) -> int:
    import psutil

    with contextlib.suppress(psutil.Error):
        return sum(process.memory_info().rss for process in (psutil.Process(pid), *_descendants(pid)))
    return 0


def _serve(pipe: Any, parents_end: Any) -> None:
    """The worker's main thread only listens, so that it can cancel a job and notice its parent's death."""
    if parents_end is not None:
        parents_end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.dup2(2, 1)  # What a library prints must not end up in the JSON.
    sys.setrecursionlimit(MAX_NESTING * _FRAMES_PER_LEVEL)
    sys.set_int_max_str_digits(0)  # Exact values grow by some digits at every step.
    # Each BDD manager would reserve a gigabyte, and abort where the address space is capped (`ulimit -v`).
    os.environ.setdefault("OXIDD_STACK_SIZE", str(_STACK_BYTES // 4))
    _limit_blas_threads()
    gc.freeze()
    gc.set_threshold(100_000, 20, 20)  # Syntax trees and formulas are many small objects that live long.
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    cancelled, unpaused = threading.Event(), threading.Event()

    def is_cancelled() -> bool:
        return (unpaused.is_set() or unpaused.wait()) and cancelled.is_set()

    threading.stack_size(_STACK_BYTES)
    threading.Thread(target=_work, args=(pipe, jobs, is_cancelled), daemon=True).start()
    threading.stack_size(0)
    try:
        while (message := pipe.recv_bytes()) != _STOP:
            if message == _PAUSE:
                unpaused.clear()
                continue
            if message == _CANCEL:
                cancelled.set()
            elif message != _RESUME:
                cancelled.clear()
                jobs.put(message)
            unpaused.set()
        stop_idle()
    except (EOFError, OSError):
        _kill_descendants(os.getpid())
    os._exit(0)


def _limit_blas_threads() -> None:
    """One thread, unless the user says otherwise: on a busy machine, more make small solves far slower."""
    if "OPENBLAS_NUM_THREADS" not in os.environ:
        from threadpoolctl import threadpool_limits

        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # For a library that is yet to be loaded.
        threadpool_limits(1, "blas")


def _work(pipe: Any, jobs: queue.SimpleQueue[bytes], cancelled: Callable[[], bool]) -> None:
    lock = threading.Lock()

    def send(tag: str, value: object) -> None:
        with lock:
            pipe.send((tag, value))

    while True:
        job = jobs.get()
        send("begun", sum(os.times()[:4]))
        try:
            function, item, seconds = pickle.loads(job)
            send("done", function(item, Budget(seconds, send, cancelled)))
        except (InputError, InternalError) as error:
            send("done", error)
        except OutOfTime:
            send("failed", OUT_OF_TIME)
        except MemoryError:
            send("failed", "out of memory")
        except RecursionError:
            send("done", InputError(f"is nested deeper than the limit of {MAX_NESTING:,} levels"))
        except BaseException:  # A panic in a Rust library is no Exception.
            send("done", InternalError(traceback.format_exc(limit=-8)))
