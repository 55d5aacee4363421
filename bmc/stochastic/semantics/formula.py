"""CSL formulas in a small core, and what a path formula means on one path."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from bmc.result import Verdict
from bmc.source import Place
from bmc.stochastic.semantics import expression as ex
from bmc.stochastic.semantics.expression import Expr, Valuation

S = TypeVar("S")

VERDICTS = {True: Verdict.HOLDS, False: Verdict.VIOLATED, None: Verdict.UNKNOWN}


@dataclass(frozen=True, eq=False)
class Not:
    operand: "Formula"


@dataclass(frozen=True, eq=False)
class And:
    operands: tuple["Formula", ...]
    """Those without an operator come first: they cost neither samples nor error."""


@dataclass(frozen=True)
class Window:
    """When an until may reach its target."""

    opens: float = 0.0
    """A state entered at this time or later is in the window."""
    outlasts: float = 0.0
    """So is an earlier state that is left after this time."""
    closes: float = math.inf
    counts_steps: bool = False
    written: tuple[float, float] = (0.0, math.inf)
    """Its ends, without the allowance that sampled times need for rounding."""


@dataclass(frozen=True, eq=False)
class Path:
    """`hold U target` within the window, or its negation. `X f` is `true U f` at step 1."""

    hold: "Formula"
    target: "Formula"
    window: Window
    negated: bool
    text: str


@dataclass(frozen=True, eq=False)
class Reward:
    """The expected reward at an instant (I), up to a time (C), until a target (F), or in the long run (S)."""

    kind: str
    rate: Expr
    """What a state earns in a unit of time or a step, with the mean reward of its transitions (not for I)."""
    path: Path
    """Ends where the reward stops accruing."""
    text: str
    place: Place


@dataclass(frozen=True, eq=False)
class LongRun:
    """The share of all time in which a formula holds."""

    operand: "Formula"
    text: str


@dataclass(frozen=True, eq=False)
class Indicator:
    """1 where a formula holds, and else 0."""

    operand: "Formula"
    text: str = "the formula holds"


@dataclass(frozen=True, eq=False)
class Filter:
    """One number from the values in some states: min, max, sum, avg, first, state (the only one) or range."""

    op: str
    operand: "Quantity"
    states: "Formula"
    place: Place


@dataclass(frozen=True, eq=False)
class Arithmetic:
    op: str
    left: "Quantity"
    right: "Quantity"


Quantity: TypeAlias = Expr | Path | Reward | LongRun | Indicator | Filter | Arithmetic
"""A number in each state. A path formula stands for its probability."""


@dataclass(frozen=True, eq=False)
class Threshold:
    """`quantity >= bound`, or `>` if strict. The other comparisons are negations of these."""

    quantity: Quantity
    bound: float
    strict: bool
    number: int
    """The place of its quantity in `Property.quantities`."""
    text: str
    """The quantity, as it was written."""

    @property
    def is_qualitative(self) -> bool:
        """It asks only whether something can happen, which no statistical test can deny."""
        return isinstance(self.quantity, Path) and self.bound in (0, 1)


Formula: TypeAlias = Expr | Not | And | Threshold


@dataclass(frozen=True)
class Property:
    name: str
    formula: Formula | None
    """None if it asks for the value of the last quantity."""
    quantities: tuple[Quantity, ...]
    """That of each operator, inner ones first. Saved results refer to them by their place here."""
    printed: tuple[Filter, ...] = ()
    """The values that `filter(print, ...)` and `filter(printall, ...)` ask to see."""

    def path(self, number: int) -> Path:
        """The path formula that is followed to sample a probability or a reward."""
        quantity = self.quantities[number]
        path = quantity.path if isinstance(quantity, Reward) else quantity
        assert isinstance(path, Path)
        return path


def negated(formula: Formula) -> Formula:
    if isinstance(formula, Expr):
        return ex.negation(formula)
    return formula.operand if isinstance(formula, Not) else Not(formula)


def conjunction(operands: Iterable[Formula]) -> Formula:
    flat = [part for each in operands for part in (each.operands if isinstance(each, And) else (each,))]
    plain = ex.all_of(part for part in flat if isinstance(part, Expr))
    sampled = [part for part in flat if not isinstance(part, Expr)]
    if not sampled or not plain.high:
        return plain
    parts = sampled if plain.low else [plain, *sampled]
    return And(tuple(parts)) if len(parts) > 1 else parts[0]


def disjunction(operands: Iterable[Formula]) -> Formula:
    return negated(conjunction(map(negated, operands)))


def operators(formula: Formula | Path) -> Iterator[Threshold]:
    """The outermost operators."""
    match formula:
        case Threshold():
            yield formula
        case Not(operand):
            yield from operators(operand)
        case And(operands):
            for operand in operands:
                yield from operators(operand)
        case Path(hold, target):
            yield from operators(hold)
            yield from operators(target)


def is_nested(path: Path) -> bool:
    return not (isinstance(path.hold, Expr) and isinstance(path.target, Expr))


def envelope(formula: Formula) -> tuple[Expr, Expr]:
    """Where the formula surely holds and where it may, whatever its P operators say."""
    match formula:
        case Expr():
            return formula, formula
        case Not(operand):
            surely, possibly = envelope(operand)
            return ex.negation(possibly), ex.negation(surely)
        case And(operands):
            parts = [envelope(operand) for operand in operands]
            return ex.all_of(part[0] for part in parts), ex.all_of(part[1] for part in parts)
        case Threshold():
            return ex.FALSE, ex.TRUE


def truth(formula: Formula, values: Valuation, verdict: Callable[[Threshold], bool | None]) -> bool | None:
    """In Kleene's logic, with None for unknown. Asks for no verdict once the answer is settled."""
    match formula:
        case Expr():
            return bool(values.of(formula))
        case Not(operand):
            found = truth(operand, values, verdict)
            return None if found is None else not found
        case And(operands):
            known: bool | None = True
            for operand in operands:
                if (found := truth(operand, values, verdict)) is False:
                    return False
                known = known and found
            return known
        case Threshold():
            return verdict(formula)


class Stay(NamedTuple, Generic[S]):
    """A state, occupied from `entry` until just before `exit`."""

    state: S
    entry: float
    exit: float
    """Infinite if the state lasts for ever."""
    event: str = ""
    """What led to it."""


def outcome(path: Path, stays: Iterable[Stay[S]], holds: Callable[[Formula, S], bool | None]) -> bool | None:
    """Reads no more stays than it needs. None if they run out first, or an operand is unknown."""
    window = path.window
    for step, (state, entry, exit, _) in enumerate(stays):
        if window.counts_steps:
            entry, exit = step, step + 1 if exit < math.inf else exit
        entered = entry >= window.opens
        reached = (entered or exit > window.outlasts) and holds(path.target, state)
        if reached and entered:
            return not path.negated
        if reached is None or (held := holds(path.hold, state)) is None:
            return None
        if held and reached:
            return not path.negated
        if not held or exit > window.closes or exit == math.inf:
            return path.negated
    return None
