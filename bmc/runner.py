"""Run one request: each task under its time limit, its attempts racing, its evidence replayed."""

import gc
import math
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from bmc.engines.budget import Budget, OutOfTime
from bmc.errors import InputError, InternalError
from bmc.processes.pacing import INTERVAL, Pacer
from bmc.processes.workers import OUT_OF_TIME, Failure, Worker, wait
from bmc.report.model import Entry, Heading, Problem
from bmc.request import Request
from bmc.result import Result, Scope, Verdict
from bmc.task import Plan

# Reading includes importing the solver, which a short timeout meant for a property should not cut off.
_LEAST_SECONDS_TO_READ = 10.0
_LEAST_SECONDS_FOR_A_FAULT = 0.5
_PACED_PART = 0.25
"""Of a time limit. After it an answer matters more than the processor, and every attempt runs freely."""


@dataclass(frozen=True)
class Share:
    """Every `parts`-th task of a request, from task `part` on."""

    request: Request
    part: int = 0
    parts: int = 1
    key: bytes = field(default_factory=lambda: os.urandom(16))


@dataclass(frozen=True)
class _Outline:
    """A task without its functions, which stay in the worker."""

    property: str
    delays: tuple[float, ...]
    shares: tuple[float, ...]
    """Empty if the attempts are not paced."""
    fault: bool
    seconds: float
    patience: float
    refusal: InputError | None


def run(share: Share, progress: Callable[[str], None]) -> Iterator[tuple[int, Entry]]:
    """The entries of the report, each with its task's number. Bad input ends them."""
    name, race = share.request.name, _Race(share)
    number, begun, timeout = -1, time.monotonic(), share.request.options.timeout
    try:
        progress(f"{name}: reading")
        read = race.outline()
        if isinstance(read, Failure):
            yield from (
                (number, entry) for entry in unanswered(share.request, f"{read.reason} while reading")
            )
            return
        facts, tasks = read
        yield number, Heading(name, facts)
        numbers = range(share.part, len(tasks), share.parts)
        # Reading and the search for faults come out of the properties' time, so the whole keeps to the limit.
        end = begun + timeout * max(1, sum(not tasks[number].fault for number in numbers))
        undecided = False
        for number in numbers:
            task, start = tasks[number], time.monotonic()
            if task.refusal:
                yield number, replace(Problem.of(name, task.refusal), property=task.property)
                continue
            if task.fault and undecided and start >= end:
                continue  # The check does not pass as it is, so no fault can make it mislead.
            least = _LEAST_SECONDS_FOR_A_FAULT if task.fault else timeout / 2
            try:
                result = race.decide(
                    number, task, min(timeout, task.seconds, max(least, end - start)), progress
                )
            except InternalError as error:
                yield number, Problem(name, error)
                result = _unknown(task.property, "internal error")
            if result.verdict is Verdict.VIOLATED or not task.fault:
                if share.request.command == "check":
                    result = _as_asked(result, share.request.options.bound)
                undecided |= result.verdict is Verdict.UNKNOWN
                yield number, replace(result, model=name, seconds=time.monotonic() - start)
    except (InputError, InternalError) as error:
        yield number, Problem.of(name, error)
    finally:
        race.release()


def unanswered(request: Request, reason: str) -> list[Entry]:
    """The entries for a model whose tasks are not known."""
    name = request.name
    asked = request.options.properties or ("all properties",)
    return [Heading(name), *(replace(_unknown(text, reason), model=name) for text in asked)]


def _unknown(name: str, reason: str) -> Result:
    return Result(name, Verdict.UNKNOWN, Scope.BOUNDED, reason)


def _as_asked(result: Result, bound: int | None) -> Result:
    """A pass for the first steps does not answer a question about more of them, or about all time."""
    if result.scope is not Scope.BOUNDED or result.verdict not in (Verdict.HOLDS, Verdict.MEASURED):
        return result
    if bound is not None and (result.bound is None or result.bound >= bound):
        return result
    extent = "so far" if result.bound is None else f"up to {result.bound}"
    found = f"clear {extent}" if result.verdict is Verdict.HOLDS else f"measured {extent}"
    asked = "for all time" if bound is None else f"up to {bound}"
    summary = f"{found}, but not {asked}" + (f": {result.summary}" if result.summary else "")
    return replace(result, verdict=Verdict.UNKNOWN, summary=summary)


class _Race:
    """The workers of one request. An attempt goes back to the worker that has its engine's caches."""

    def __init__(self, share: Share) -> None:
        self._share = share
        self._options = share.request.options
        self._workers = [Worker.acquire()]
        self._used_by: dict[int, Worker] = {}
        self._start_up = 0.0
        self._last_winner = 0

    def outline(self) -> tuple[tuple[str, ...], list[_Outline]] | Failure:
        seconds = max(self._options.timeout, _LEAST_SECONDS_TO_READ)
        self._workers[0].start(_outline, self._share, seconds, self._options.memory)
        wait(self._workers)
        if isinstance(outcome := self._workers[0].outcome(), Failure):
            return outcome
        facts, tasks, self._start_up = outcome
        return facts, tasks

    def decide(self, number: int, task: _Outline, seconds: float, progress: Callable[[str], None]) -> Result:
        label = f"{self._share.request.name}: {task.property}"
        progress(label)
        start = time.monotonic()
        end, unpaced, give_up = start + seconds, start + _PACED_PART * seconds, math.inf
        self._settle()
        pacer = Pacer(task.shares, self._start_up, self._last_winner) if task.shares[1:] else None
        waiting, due = list(range(len(task.delays))), start
        running: dict[int, Worker] = {}
        results: list[Result] = []
        reasons: list[str] = []
        while True:
            now = time.monotonic()
            for attempt in list(waiting):
                if pacer:
                    ready = not running or pacer.is_due(attempt) or now >= unpaced
                else:
                    ready = attempt == waiting[0] and (now >= due or attempt - 1 not in running)
                if ready and (now < end or not attempt):
                    waiting.remove(attempt)
                    worker = running[attempt] = self._lane(attempt)
                    worker.start(_attempt, (self._share, number, attempt), end - now, self._options.memory)
                    due = now + task.delays[waiting[0]] if waiting and not pacer else math.inf
            if running and now >= give_up:
                reasons.append("the bound was reached, and without --bound it goes on")
            if not running or now >= give_up:
                return _best(task.property, results, reasons, min(self._options.timeout, task.seconds))
            wake = min(due if now < end else math.inf, give_up, now + INTERVAL if pacer else math.inf)
            wait(running.values(), wake - now, lambda text: progress(f"{label}: {text}" if text else label))
            for attempt in [attempt for attempt, worker in running.items() if not worker.busy]:
                outcome = running.pop(attempt).outcome()
                if isinstance(outcome, Failure):
                    reasons.append(outcome.reason)
                    outcome = outcome.learnt
                elif outcome.verdict is Verdict.HOLDS:
                    give_up = min(give_up, time.monotonic() + task.patience)
                if isinstance(outcome, Result):
                    if outcome.is_final():
                        self._last_winner = attempt
                        return outcome
                    results.append(outcome)
            # An attempt with a final answer is only certifying or shortening it, which no other can help.
            done = [each for each in running.values() if each.learnt is not None and each.learnt.is_final()]
            if done:
                waiting, give_up = [], math.inf
            if done or now >= unpaced or give_up < math.inf:
                for worker in running.values():
                    worker.pause(bool(done) and worker is not done[0] and now < end)
            elif pacer and running:
                pacer.pace(running)

    def release(self) -> None:
        for worker in reversed(self._workers):
            worker.release()

    def _settle(self) -> None:
        """Stop the attempts that lost the last race."""
        for worker in self._workers:
            worker.cancel()
        for worker in self._workers:
            wait([worker])

    def _lane(self, attempt: int) -> Worker:
        self._workers = [worker for worker in self._workers if worker.alive]
        free = [worker for worker in self._workers if not worker.busy]
        if self._used_by.get(attempt) not in free:
            if not free:
                free.append(Worker.acquire())
                self._workers += free
            self._used_by[attempt] = free[0]
        return self._used_by[attempt]


def _best(name: str, results: list[Result], reasons: list[str], seconds: float) -> Result:
    why = "; ".join(dict.fromkeys(reasons or ([] if results else [OUT_OF_TIME])))
    why = why.replace(OUT_OF_TIME, f"{OUT_OF_TIME} after {seconds:g} s")
    if not results:
        return _unknown(name, why)
    best = max(results, key=lambda r: (r.verdict is Verdict.HOLDS, r.bound or 0, len(r.values), len(r.notes)))
    if not why:
        return best
    if best.verdict is Verdict.UNKNOWN:
        return replace(best, summary=f"{why}; {best.summary}" if best.summary else why)
    return replace(best, notes=(*best.notes, f"The search for a stronger answer ended: {why}."))


# The rest runs in the worker, which keeps the latest model from one job to the next.

_loaded: dict[bytes, tuple[Any, Plan]] = {}
_first_costs: dict[str, float] = {}


def _load(share: Share) -> tuple[Any, Plan]:
    if share.key not in _loaded:
        if _loaded:
            _loaded.clear()
            gc.collect(1)  # Workers collect seldom, and a few dead objects can hold large arrays.
        request = share.request
        model = request.read()
        _loaded[share.key] = model, request.kind.module(request.command).plan(model, request.options)
    return _loaded[share.key]


def _outline(share: Share, budget: Budget) -> tuple[tuple[str, ...], list[_Outline], float]:
    """With the CPU seconds that a new process would need to get as far, imports included."""
    start = time.process_time()
    plan = _load(share)[1]
    cost = time.process_time() - start
    tasks = [
        _Outline(
            task.property,
            tuple(attempt.delay for attempt in task.attempts),
            tuple(attempt.share for attempt in task.attempts if attempt.share),
            task.fault,
            task.seconds or math.inf,
            task.patience,
            task.refusal,
        )
        for task in plan.tasks
    ]
    return tuple(plan.facts), tasks, max(cost, _first_costs.setdefault(share.request.kind.package, cost))


def _attempt(job: tuple[Share, int, int], budget: Budget) -> Result:
    share, number, attempt = job
    model, plan = _load(share)
    request = share.request

    def replayed(result: Result) -> Result:
        if not result.has_evidence():
            return result
        replay = request.kind.module("replay").replay(model, request.options, result, False)
        if replay.reproduced is False:
            raise InternalError(f"the evidence for {result.property} fails replay: {replay.summary}")
        return replace(result, replayed=bool(replay.reproduced))

    result = replayed(plan.tasks[number].attempts[attempt].run(budget.vetting(replayed)))
    return _certified(request, model, result, budget) if result.certificate else result


def _certified(request: Request, model: Any, result: Result, budget: Budget) -> Result:
    uncertified = replace(result, certificate={})
    budget.learnt(uncertified)  # If the time runs out here, the proof stands and is shown as not certified.
    try:
        found = request.kind.module("certify").certify(model, request.options, result, budget)
    except OutOfTime:
        return uncertified
    if found.reproduced is False:
        raise InternalError(f"the certificate for {result.property} does not hold: {found.summary}")
    if not found.reproduced:
        return uncertified
    return replace(uncertified if request.options.certificate is None else result, certified=True)
