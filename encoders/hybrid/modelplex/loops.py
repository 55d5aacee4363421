"""Replacing the loops inside a cycle by programs that have none."""

from collections.abc import Callable

from encoders.hybrid.logic.formulas import names
from encoders.hybrid.logic.syntax import (
    Assign,
    Assume,
    Block,
    Choice,
    Formula,
    Loop,
    Name,
    Program,
    old,
    written,
)


def replaced(program: Program, replacement: Callable[[Loop], Program]) -> Program:
    """With each outermost loop replaced."""
    match program:
        case Block(steps):
            return Block(tuple(replaced(step, replacement) for step in steps))
        case Choice(branches):
            return Choice(tuple(replaced(branch, replacement) for branch in branches))
    return replacement(program) if isinstance(program, Loop) else program


def unrolled(body: Program, most: int) -> Program:
    """The runs of up to so many iterations."""
    return Choice((Block(()), Block((body, unrolled(body, most - 1))))) if most else Block(())


def summarised(loop: Loop, invariant: Formula) -> Program:
    """Any values for what the loop writes, of which the invariant holds."""
    recalled = (
        name.removeprefix("old(")[:-1] for name in sorted(names(invariant)) if name.startswith("old(")
    )
    entry = (Assign(old(name), Name(name)) for name in recalled)
    return Block((*entry, *(Assign(name, None) for name in written(loop.body)), Assume(invariant)))
