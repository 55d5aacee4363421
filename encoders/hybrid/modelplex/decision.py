"""The part of a cycle that a sandbox guards: what the controller does between one motion and the next."""

from collections.abc import Iterator, Sequence

from encoders.hybrid.logic.syntax import (
    Assign,
    Assume,
    Block,
    Choice,
    Loop,
    Number,
    Ode,
    Program,
    statements,
    written,
)
from encoders.hybrid.logic.terms import names_in

SKIP = Block(())


class SeveralDecisions(Exception):
    """The cycle has a decision that a sandbox before its first motion would not see."""


def moves(program: Program) -> bool:
    return any(isinstance(statement, Ode) for statement in statements(program))


def steps_of(program: Program) -> Iterator[Program]:
    if isinstance(program, Block):
        for step in program.steps:
            yield from steps_of(step)
    else:
        yield program


def plant_first(cycle: Program) -> tuple[Program, Program] | None:
    """The plant and the controller, if no more than the reset of a clock comes before the plant."""
    steps = list(steps_of(cycle))
    end = max((k + 1 for k, step in enumerate(steps) if moves(step)), default=0)
    plant, controller = Block(tuple(steps[:end])), Block(tuple(steps[end:]))
    assignments = (s for s in statements(plant) if isinstance(s, Assign))
    resets = all(s in steps and isinstance(s.value, Number) for s in assignments)
    return (plant, controller) if end and written(controller) and resets else None


def decision(cycle: Program) -> Program:
    """The runs that lead up to a motion, which ends them with a test of its domain.

    The plant moves after every decision, so a cycle with no motion, such as one that takes a message, is
    no decision by itself. One such cycle may come first.
    """
    moving, still = _until_motion(cycle)[0], _motionless(cycle)
    if moving is None:
        return cycle
    _refuse_later_decisions(cycle)
    return moving if still is None else Block((Choice((SKIP, still)), moving))


def after_motion(program: Program) -> Iterator[Program]:
    """The assignments that follow a motion, within one iteration."""
    match program:
        case Block():
            steps = list(steps_of(program))
            for k, step in enumerate(steps):
                yield from after_motion(step)
                # A loop that opens the cycle returns to where the cycle starts.
                if moves(step) and (k or not isinstance(step, Loop)):
                    yield from (s for s in statements(Block(tuple(steps[k + 1 :]))) if isinstance(s, Assign))
                    return
        case Choice(branches):
            for branch in branches:
                yield from after_motion(branch)
        case Loop(body):
            yield from after_motion(body)


def _refuse_later_decisions(cycle: Program) -> None:
    odes = (statement for statement in statements(cycle) if isinstance(statement, Ode))
    driving = {name for ode in odes for _, rate in ode.rates for name in names_in(rate)}
    for name in driving.intersection(written(Block(tuple(after_motion(cycle))))):
        raise SeveralDecisions(
            f"{name} drives the plant and is set after a motion has begun, where a sandbox would not see it; "
            "a sandbox needs one controller in each cycle"
        )


def _until_motion(program: Program) -> tuple[Program | None, Program | None]:
    """The runs up to the start of their first motion, and the runs that have none."""
    match program:
        case Ode():
            return Assume(program.domain), None
        case Loop(body) if moves(body):
            return _until_motion(body)[0], SKIP
        case Choice(branches):
            moving, still = zip(*map(_until_motion, branches), strict=True)
            return _any(moving), _any(still)
        case Block(steps):
            found: list[Program | None] = []
            done: list[Program] = []
            for step in steps:
                first, whole = _until_motion(step)
                found.append(first and Block((*done, first)))
                if whole is None:
                    return _any(found), None
                done.append(whole)
            return _any(found), Block(tuple(done))
    return None, program


def _motionless(program: Program) -> Program | None:
    """The runs that meet no ODE, nor a loop around one."""
    if not moves(program):
        return program
    if isinstance(program, Choice):
        return _any([_motionless(branch) for branch in program.branches])
    if isinstance(program, Block) and all(steps := [_motionless(step) for step in program.steps]):
        return Block(tuple(filter(None, steps)))
    return None


def _any(branches: Sequence[Program | None]) -> Program | None:
    found = tuple(filter(None, branches))
    return Choice(found) if len(found) > 1 else found[0] if found else None
