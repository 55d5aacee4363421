"""Runs of several traces read as one, and shown side by side."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

from bmc.result import Trace
from bmc.smv.hyper.read import Quantified
from bmc.smv.semantics.ltl import Path
from bmc.smv.semantics.runs import Run, known_value, to_trace
from encoders.smv.expr import Expr
from encoders.temporal.formula import Formula, atoms

_LONGEST = 50_000
_MOST_ATOMS = 50
"""Each costs an evaluation of the whole formula."""


def together(runs: Sequence[Run]) -> Run:
    """A lasso if all are, and their loops come round together soon enough; else as long as all go."""
    finite = [len(run.states) for run in runs if run.loop is None]
    loop: int | None = max(run.loop or 0 for run in runs)
    length = min(finite) if finite else (loop or 0) + math.lcm(*(len(r.states) - (r.loop or 0) for r in runs))
    if finite or length > _LONGEST:
        length, loop = min(length, _LONGEST), None

    def place(run: Run, step: int) -> int:
        start = run.loop or 0
        return step if step < start else start + (step - start) % (len(run.states) - start)

    states = [
        {k: v for run in runs for k, v in run.states[place(run, step)].items()} for step in range(length)
    ]
    return Run(states, loop)


def truth(body: Formula[Expr], run: Run, steps: int | None = None) -> bool | None:
    """On the run, or on its first steps alone. None if it depends on how they go on."""
    length, loop = (len(run.states), run.loop) if steps is None else (steps, None)
    path: Path[Expr] = Path(length, loop, lambda atom, step: known_value(run.frames[step], atom))
    return path.truth(body)


def settling_step(body: Formula[Expr], run: Run) -> int | None:
    """The first step after which the body's truth no longer depends on what follows."""
    steps = range(len(run.states))
    step = bisect_left(steps, True, key=lambda last: truth(body, run, last + 1) is not None)
    return step if step in steps else None


def decisive(body: Formula[Expr], run: Run, step: int) -> list[Expr]:
    """The atoms whose values settle the body at this step."""

    def stays_open(hidden: Expr) -> bool:
        def value(atom: Expr, at: int) -> object:
            return None if (atom, at) == (hidden, step) else known_value(run.frames[at], atom)

        return Path(step + 1, None, value).truth(body) is None

    every = atoms(body)
    return (len(every) <= _MOST_ATOMS and list(filter(stays_open, every))) or every


def beside(traces: Sequence[Quantified], runs: Sequence[Run], marked: int | None) -> list[Trace]:
    """The runs as traces to be shown side by side, with what the formula reads first in each step."""
    shown = []
    for trace, run in zip(traces, runs, strict=True):
        plain = to_trace(run, trace.name, trace.watched, prefix=f"{trace.name}.")
        steps = [
            {name: step[name] for name in trace.watched if name in step} | dict(step) for step in plain.steps
        ]
        shown.append(replace(plain, steps=steps, marked=marked, layout="beside"))
    return shown
