"""Rechecks the proof that a transition system never reaches a target, against the whole system.

A certificate gives a lemma, and a number of steps k. Four obligations are then discharged:

    initial     the lemma holds at the first step of every run
    inductive   it is kept by any step that does not leave the target
    base        no run reaches the target in fewer than k transitions
    step        k transitions within the lemma and outside the target do not lead into the target

So a shortest run to the target stays within the lemma, and cannot exist. IC3 and reachability give k = 0.

The layout, all of whose keys may be left out:

    bits        [variable, bit] for literals 2, 3, ...; literal 1 is true, and a negative one is negated
    gates       the next literals: [a, b] is a conjunction, and [c, a, b] is "if c then a else b"
    clauses     the lemma, as lists of literals
    formula     more of the lemma, as an SMT-LIB term in which v0, v1, ... are the `variables`
    steps       k
    apart       pairs of steps of the k-induction whose states differ
    state       the literals that, with the `variables`, count as the state for that
    rounds      for an LTL formula: fair runs that refute it are bounded to fewer rounds than this

With `apart`, the base and the step forget the rest of the state from each step to the next. That only adds
runs, and among them a shortest to the target repeats no state after its first.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, starmap
from typing import Any, Literal, TypeAlias, TypeVar

from encoders.transition.circuit import AND, ITE, TRUE

T = TypeVar("T")
Part: TypeAlias = Literal["init", "invar", "trans", "link", "forgetful link", "lemma", "safe", "differ"]
Statement: TypeAlias = tuple[Literal["assume", "prove"], Part, Sequence[int]]
"""A part of the system or of the certificate, at a step or two. What is proved is assumed from then on."""

_MOST_STEPS = 100_000


class Malformed(ValueError):
    """The certificate does not have the layout, or speaks of what the system does not have."""


class Certificate:
    """The data of a file that may come from anywhere, with every number in its range."""

    def __init__(self, data: Mapping[str, Any]) -> None:
        self.bits = [(str(name), _number(bit, 0, 1 << 62)) for name, bit in data.get("bits", ())]
        known = 1 + len(self.bits)
        self.gates: list[list[int]] = []
        for operands in data.get("gates", ()):
            self.gates.append(_literals(operands, known))
            _number(len(operands), AND, ITE)
            known += 1
        self.clauses = [_literals(clause, known) for clause in data.get("clauses", ())]
        self.state = _literals(data.get("state", ()), known)
        self.variables = [str(name) for name in data.get("variables", ())]
        self.formula = str(data.get("formula", ""))
        self.steps = _number(data.get("steps", 0), 0, _MOST_STEPS)
        self.apart = [(_number(a, 0, b - 1), _number(b, 1, self.steps)) for a, b in data.get("apart", ())]
        self.rounds = _number(data.get("rounds", 1), 1, _MOST_STEPS)

    def table(
        self,
        true: T,
        negated: Callable[[T], T],
        bit: Callable[[str, int], T],
        gate: Callable[[Sequence[int], Mapping[int, T]], T],
    ) -> dict[int, T]:
        """What each literal stands for."""
        table = {TRUE: true, -TRUE: negated(true)}
        gates = (gate(operands, table) for operands in self.gates)
        for number, value in enumerate(chain(starmap(bit, self.bits), gates), start=TRUE + 1):
            table[number], table[-number] = value, negated(value)
        return table

    def obligations(self) -> Iterator[tuple[str, list[Statement]]]:
        start: list[Statement] = [("assume", "init", [0]), ("assume", "invar", [0])]
        if self.clauses or self.formula:
            yield "initial", [*start, ("prove", "lemma", [0])]
            step = [*_within(0), ("assume", "safe", [0]), *_leaving(0, "link"), ("assume", "invar", [1])]
            yield "inductive", [*step, ("prove", "lemma", [1])]
        link: Part = "forgetful link" if self.apart else "link"
        base: list[Statement] = start[:1]
        for k in range(self.steps + bool(self.apart)):
            base += [*(_leaving(k - 1, link) if k else ()), *_within(k), ("prove", "safe", [k])]
        if self.steps:
            yield "base", base
        path: list[Statement] = [("assume", "differ", pair) for pair in self.apart]
        for k in range(self.steps):
            path += [*_within(k), ("assume", "safe", [k]), *_leaving(k, link)]
        yield "step", [*path, *_within(self.steps), ("prove", "safe", [self.steps])]


def _within(step: int) -> list[Statement]:
    return [("assume", "invar", [step]), ("assume", "lemma", [step])]


def _leaving(step: int, link: Part) -> list[Statement]:
    return [("assume", "trans", [step]), ("assume", link, [step])]


def _number(value: Any, least: int, most: int) -> int:
    if not isinstance(value, int) or not least <= value <= most:
        raise Malformed(f"{value!r:.40} is not a whole number from {least} to {most}")
    return value


def _literals(values: Sequence[Any], known: int) -> list[int]:
    if 0 in values:
        raise Malformed("0 is not a literal")
    return [_number(value, -known, known) for value in values]
