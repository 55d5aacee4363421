"""Many models in one call: spread over the executor, reported in the order given, saved as they come."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TypeAlias

from bmc import runner, saved
from bmc.batch.sweep import Point, Sweep, points_of
from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.kinds import DECLARED, Options
from bmc.output import discard
from bmc.processes.executor import cores, executor
from bmc.processes.interface import Executor
from bmc.processes.workers import Failure
from bmc.report.model import Entry, Problem
from bmc.request import File, Request, grouped, name_of, request_for, with_property_file
from bmc.result import Result
from bmc.runner import Share

Progress: TypeAlias = Callable[[str], None]
_Numbered: TypeAlias = list[tuple[int, Entry]]


def entries(
    files: Sequence[File], command: str, options: Options, progress: Progress = lambda text: None
) -> Iterator[Entry]:
    """Files are read only shortly before their turn, so memory does not grow with their number."""
    files, options = with_property_file(files, options)
    groups = grouped(files, options)
    points = points_of(options.settings) if command == "check" else [{}]
    count = len(groups) * len(points)
    if options.certificate is not None:
        if count > 1:
            raise InputError("--certificate takes one model, and no sweep")
        discard(options.certificate)
    requests = (_request(group, command, options, point) for group in groups for point in points)
    with closing(_outcomes(requests, count, options, progress)) as outcomes:
        for group in groups:
            sweep = Sweep()
            for point in points:
                request, found = next(outcomes)
                shown = iter(found) if isinstance(request, Problem) else _saved(request, found, options)
                yield from sweep.record(point, shown) if point else shown
            yield from sweep.summary(" ".join(map(name_of, group)))
        # On an interrupt the executor first hands over what had finished, and raises only after that.
        next(outcomes, None)


def _outcomes(
    requests: Iterable[Request | Problem], count: int, options: Options, progress: Progress
) -> Generator[tuple[Request | Problem, Iterable[Entry]], None, None]:
    if any(DECLARED[name].in_place for name in options.given()):
        options = replace(options, cluster=None)
    if count == 1:
        requests = list(requests)
        # One model's properties share work, so they are split only when the user asks for more processes.
        asked = options.cluster is not None or (options.jobs or 1) > 1
        spread = asked and not any(map(_spreads_itself, requests))
    else:
        spread = options.cluster is not None or (options.jobs or cores()) > 1
    if not spread:
        for request in requests:
            if isinstance(request, Problem):
                yield request, [request]
            else:
                yield request, (entry for _, entry in runner.run(Share(request), progress))
        return
    done = 0

    def tell(text: str) -> None:
        progress(text and f"{done} of {count} done; {text}")

    with executor(options.jobs, options.cluster, tell) as pool:
        parts = max(1, pool.slots // count) if options.cluster or options.jobs else 1
        for outcome in _spread(requests, pool, parts):
            yield outcome
            done += 1
            tell("checking")


def _request(files: Sequence[File], command: str, options: Options, point: Point) -> Request | Problem:
    try:
        request = request_for(files, command, replace(options, settings={**options.settings, **point}))
    except InputError as error:
        return Problem.of(" ".join(map(name_of, files)), error)
    return replace(request, point=point)


def _spreads_itself(request: Request | Problem) -> bool:
    return isinstance(request, Request) and request.command in request.kind.spreads


def _spread(
    requests: Iterable[Request | Problem], pool: Executor, parts: int
) -> Iterator[tuple[Request | Problem, list[Entry]]]:
    sent: deque[Request | Problem] = deque()

    def shares() -> Iterator[Share | None]:
        for request in requests:
            sent.append(request)
            for part in range(parts):
                if isinstance(request, Problem):
                    yield None
                else:
                    alone = replace(request.options, jobs=1, cluster=None)
                    yield Share(replace(request, options=alone), part, parts)

    outcomes: list[_Numbered | Failure] = []
    for outcome in pool.map(_run_share, shares()):
        outcomes.append(outcome)
        if len(outcomes) == parts:
            request = sent.popleft()
            yield request, [request] if isinstance(request, Problem) else _merged(request, outcomes)
            outcomes = []


def _run_share(share: Share | None, budget: Budget) -> _Numbered:
    found: _Numbered = []
    for entry in runner.run(share, budget.progress) if share else ():
        found.append(entry)
        budget.finished(entry)
    return found


def _merged(request: Request, outcomes: Sequence[_Numbered | Failure]) -> list[Entry]:
    """The entries that one process would have given."""
    by_task: dict[int, list[Entry]] = {}
    for outcome in outcomes:
        numbered = outcome.finished if isinstance(outcome, Failure) else outcome
        own: dict[int, list[Entry]] = {}
        for number, entry in numbered:
            own.setdefault(number, []).append(entry)
        # Every share reads the model. If any failed to, its entries under -1 are the ones to keep.
        by_task |= {n: found for n, found in own.items() if _gravity(found) >= _gravity(by_task.get(n, []))}
    merged: list[Entry] = []
    for number in sorted(by_task):
        merged += by_task[number]
        if (
            isinstance(last := merged[-1], Problem)
            and isinstance(last.error, InputError)
            and not last.property
        ):
            return merged
    for outcome in outcomes:
        if isinstance(outcome, Failure) and outcome.reason != "interrupted":
            return merged + runner.unanswered(request, outcome.reason)[bool(merged) :]
    return merged


def _gravity(found: Sequence[Entry]) -> tuple[bool, int]:
    return any(isinstance(entry, Problem) for entry in found), len(found)


def _saved(request: Request, found: Iterable[Entry], options: Options) -> Iterator[Entry]:
    proofs = []
    for entry in found:
        if isinstance(entry, Result) and entry.certified and entry.certificate:
            proofs.append(entry)
        if options.out is None or not isinstance(entry, Result) or not (entry.replayed or entry.traces):
            yield entry
            continue
        try:
            yield replace(entry, saved=saved.save_counterexample(request, entry, options.out))
        except InputError as error:
            yield entry
            yield Problem(entry.model, error)
    if proofs and options.certificate is not None:
        try:
            saved.save_certificate(request, proofs, options.certificate)
        except InputError as error:
            yield Problem(request.name, error)
