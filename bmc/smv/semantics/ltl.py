"""LTL with past, evaluated on one lasso or one finite prefix.

Each subformula has a list of truth values. On a lasso its last `period` values repeat for ever, and a past
operator may need one more turn of the loop than its operands before it repeats. On a prefix, what lies past
the end is open, so a definite answer is true of every way to go on.
"""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from encoders.temporal.formula import Formula, Op

A = TypeVar("A")
_FALSE, _OPEN, _TRUE = 0, 1, 2
_DUAL = (Op.RELEASE, Op.TRIGGER)


class Path(Generic[A]):
    def __init__(self, length: int, loop: int | None, atom: Callable[[A, int], object]) -> None:
        """`atom` gives an atom's truth at a step, or None if the prefix does not settle it."""
        self._length, self._atom = length, atom
        self._period = 0 if loop is None else length - loop
        self._known: dict[Formula[A], list[int]] = {}

    def truth(self, formula: Formula[A], step: int = 0) -> bool | None:
        value = self._at(self._values(formula), step)
        return None if value == _OPEN else value == _TRUE

    def _at(self, values: Sequence[int], step: int) -> int:
        if step < len(values):
            return values[step]
        return values[(step - len(values)) % self._period - self._period] if self._period else _OPEN

    def _values(self, formula: Formula[A]) -> list[int]:
        if formula not in self._known:
            values = self._compute(formula, [self._values(arg) for arg in formula.args])
            while len(values) > self._length and values[-1] == values[-1 - self._period]:
                values.pop()
            self._known[formula] = values
        return self._known[formula]

    def _compute(self, formula: Formula[A], args: list[list[int]]) -> list[int]:
        op, size = formula.op, max(map(len, args), default=self._length)
        if formula.atom is not None:
            found = [self._atom(formula.atom, step) for step in range(size)]
            return [_OPEN if value is None else _TRUE if value else _FALSE for value in found]
        if op is Op.NEXT:
            return [self._at(args[0], step + 1) for step in range(size)]
        if op in (Op.YESTERDAY, Op.WEAK_YESTERDAY):
            return [_FALSE if op is Op.YESTERDAY else _TRUE, *args[0]][: size + bool(self._period)]
        size += self._period if op in (Op.SINCE, Op.TRIGGER) else 0
        rows = [[self._at(values, step) for values in args] for step in range(size)]
        if op in (Op.AND, Op.TRUE):
            return [min(row, default=_TRUE) for row in rows]
        if op in (Op.OR, Op.FALSE):
            return [max(row, default=_FALSE) for row in rows]
        if op is Op.NOT:
            return [_TRUE - a for (a,) in rows]
        if op is Op.IFF:
            return [max(min(a, b), _TRUE - max(a, b)) for a, b in rows]
        if op in _DUAL:
            negated = [[_TRUE - value for value in row] for row in rows]
            return [_TRUE - value for value in self._until(negated, past=op is Op.TRIGGER)]
        return self._until(rows, past=op is Op.SINCE)

    def _until(self, rows: list[list[int]], past: bool) -> list[int]:
        def sweep(ordered: Sequence[list[int]], value: int) -> list[int]:
            return [value := max(goal, min(along, value)) for along, goal in ordered]

        if past:
            return sweep(rows, _FALSE)
        beyond = sweep(rows[::-1][: self._period], _FALSE)[-1] if self._period else _OPEN
        return sweep(rows[::-1], beyond)[::-1]
