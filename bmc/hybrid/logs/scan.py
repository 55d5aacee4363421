"""Running a monitor over a log. Each row after the first makes a step with the row before it."""

import contextlib
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from fractions import Fraction
from functools import partial
from typing import TextIO

import numpy as np

from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.hybrid.logs.arrays import Array
from bmc.hybrid.logs.csv_blocks import Log, Rows
from bmc.hybrid.logs.estimator import Estimator
from bmc.hybrid.logs.margins import Steps
from bmc.hybrid.model import Model
from bmc.hybrid.modelplex.readings import judged
from bmc.output import atomic
from bmc.source import decoded
from encoders.hybrid.logic.formulas import both, compare, names
from encoders.hybrid.logic.syntax import TRUE, Formula, Name, Number, post
from encoders.hybrid.modelplex.conditions import Group, conditions_of
from encoders.hybrid.modelplex.tolerance import Acceptance

_MOST_POINTS = 2000
_CHUNK_BYTES = 1 << 15


@dataclass(frozen=True)
class Step:
    number: int
    """That of the row which ends it, the first row being 0."""
    line: int
    before: Mapping[str, Fraction]
    after: Mapping[str, Fraction]


@dataclass
class Scan:
    """What has been seen so far."""

    steps: int = 0
    rejected: int = 0
    first_row: Mapping[str, Fraction] = field(default_factory=dict)
    first_rejected: Step | None = None
    by_history: bool = False
    """Whether that step would pass alone, and fails only after those before it."""
    tightest: Step | None = None
    least_margin: float = math.inf
    points: Array = field(default_factory=lambda: np.empty((2, 0)))
    """Steps and margins to plot: the least margin of each stretch of `stride` steps."""
    stride: int = 1
    patience: int = 20
    """How many more steps may be rejected before those that the arrays leave open count as rejected too."""


@dataclass(frozen=True)
class Demands:
    """What each step of a log must pass."""

    monitor: Acceptance
    safe: Acceptance
    """The safety condition, said of the state after the step."""
    solve: Callable[[Formula], bool | None]
    """Whether a formula has a solution, for the few steps whose errors no search finds."""
    history: Estimator | None
    """It is followed up to the first rejected step."""


def scan(
    model: Model,
    demands: Demands,
    path: str | os.PathLike[str],
    margins: str | os.PathLike[str] | None,
    budget: Budget,
    found: Callable[[Scan], None] = lambda scan: None,
) -> Scan:
    """`found` is told of the first rejected step as soon as it is met."""
    used = names(model.assumptions, demands.monitor.monitor, demands.safe.monitor)
    used |= demands.history.symbols if demands.history else set()
    needed = [
        name for name in model.variables if name in used or (name in model.state and post(name) in used)
    ]
    unread = (*needed, *model.unmeasured)
    known = [*needed, *(name for name in (*model.variables, *model.settings) if name not in unread)]
    seen = Scan()
    with contextlib.ExitStack() as stack:
        try:
            stream = stack.enter_context(open(path, "rb"))
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror}", os.fspath(path)) from None
        chunks = decoded(iter(partial(stream.read, _CHUNK_BYTES), b""))
        log = Log(chunks, os.fspath(path), needed or known, known, model.constants)
        output = stack.enter_context(atomic(margins)) if margins is not None else None
        for rows in log:
            budget.check()
            budget.progress(f"{seen.steps:,} steps")
            seen.first_row = seen.first_row or _state(log, rows, 0)
            if len(rows.lines) > 1:
                accepted, margin = _judged(model, demands, seen, log, rows)
                if output:
                    _write(output, seen.steps, rows, accepted, margin)
                _record(seen, log, rows, accepted, margin, found)
        if not seen.steps:
            raise InputError("has fewer than two rows of data, and so no step", os.fspath(path))
    return seen


def _judged(model: Model, demands: Demands, seen: Scan, log: Log, rows: Rows) -> tuple[Array, Array]:
    steps = Steps(rows, log.columns, model.state)
    settings = (compare(Name(n), "=", Number(v)) for n, v in model.settings.items() if n in log.columns)
    agrees = conditions_of(both(*settings), TRUE, {})
    accepted, margin = steps.judged(Group(True, (demands.monitor.conditions, agrees)))
    for name in (name for name in log.columns if name not in model.state):
        kept = steps.unchanged(name)
        accepted, margin = accepted & kept, np.where(kept, margin, -math.inf)
    safe, room = steps.judged(demands.safe.conditions)
    accepted, margin = accepted & safe, np.where(safe, margin, np.minimum(margin, room))
    if not seen.steps and model.loop and not judged(demands.safe, model.step(*[seen.first_row] * 2))[0]:
        accepted[0] = False
    for monitor in (demands.monitor, demands.safe):
        if monitor.branches is None:
            continue
        for k in np.flatnonzero(accepted & ~steps.fitted(monitor.branches, accepted)).tolist():
            accepted[k] = False
            if seen.patience > 0:
                readings = model.step(_state(log, rows, k), _state(log, rows, k + 1))
                accepted[k] = judged(monitor, readings)[0] or bool(demands.solve(monitor.query(readings)))
                seen.patience -= not accepted[k]
    if demands.history and seen.first_rejected is None:
        step = demands.history.follow(steps.estimate, steps.possible, len(accepted))
        if step is not None and accepted[: step + 1].all():
            accepted[step], seen.by_history = False, True
    return accepted, np.where(accepted, margin, np.minimum(margin, 0))


def _record(
    seen: Scan, log: Log, rows: Rows, accepted: Array, margin: Array, found: Callable[[Scan], None]
) -> None:
    def step(k: int) -> Step:
        return Step(
            seen.steps + k + 1, int(rows.lines[k + 1]), _state(log, rows, k), _state(log, rows, k + 1)
        )

    if margin[least := int(margin.argmin())] < seen.least_margin:
        seen.tightest, seen.least_margin = step(least), float(margin[least])
    first = seen.first_rejected is None and not accepted.all()
    if first:
        seen.first_rejected = step(int(accepted.argmin()))
    points = _lows(np.array([np.arange(len(margin)) + seen.steps + 1, margin]), seen.stride)
    seen.points = np.concatenate((seen.points, points), axis=1)
    while seen.points.shape[1] > _MOST_POINTS:
        seen.points, seen.stride = _lows(seen.points, 2), 2 * seen.stride
    seen.steps += len(margin)
    seen.rejected += int(np.count_nonzero(~accepted))
    if first:
        found(seen)


def _lows(points: Array, stride: int) -> Array:
    padded = np.pad(points[1], (0, -points.shape[1] % stride), constant_values=math.inf).reshape(-1, stride)
    return points[:, padded.argmin(axis=1) + stride * np.arange(len(padded))]


def _state(log: Log, rows: Rows, k: int) -> dict[str, Fraction]:
    return {name: Fraction(Decimal(cell)) for name, cell in zip(log.columns, rows.row(k), strict=True)}


def _write(output: TextIO, done: int, rows: Rows, accepted: Array, margin: Array) -> None:
    if not done:
        output.write("step,line,accepted,margin\n")
    steps = range(done + 1, done + 1 + len(margin))
    table = zip(steps, rows.lines[1:].tolist(), accepted.tolist(), (margin + 0.0).tolist(), strict=True)
    output.write("".join(map("%d,%d,%d,%.9g\n".__mod__, table)))
