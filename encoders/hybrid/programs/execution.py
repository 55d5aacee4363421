"""Symbolic execution of hybrid programs. What to make of an ODE or a loop is left to a subclass."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from encoders.hybrid.logic import terms
from encoders.hybrid.logic.formulas import (
    both,
    compare,
    conjuncts,
    defined,
    either,
    guarded,
    lenient,
    substitute,
)
from encoders.hybrid.logic.polynomial import compact
from encoders.hybrid.logic.syntax import (
    FALSE,
    TRUE,
    Apply,
    Assign,
    Assume,
    Block,
    Choice,
    Formula,
    Loop,
    Name,
    Ode,
    Program,
    Term,
)
from encoders.hybrid.programs.flow import Flow, solve

Kind: TypeAlias = Literal["branch", "value", "duration", "repeat"]


@dataclass(frozen=True)
class Decision:
    """One resolution of the program's nondeterminism."""

    kind: Kind
    value: Term


@dataclass(frozen=True)
class Fork:
    """Where paths were merged: the facts of each, and what it decided."""

    ways: tuple[tuple[Formula, tuple["Decision | Fork", ...]], ...]


@dataclass(frozen=True)
class Path:
    """The runs that satisfy `facts`. A variable's own name stands for its first value."""

    facts: tuple[Formula, ...] = ()
    store: Mapping[str, Term] = field(default_factory=dict)
    decisions: tuple[Decision | Fork, ...] = ()

    def assuming(self, *facts: Formula) -> "Path":
        return replace(self, facts=self.facts + conjuncts(both(*facts)))

    def storing(self, values: Mapping[str, Term]) -> "Path":
        return replace(self, store={**self.store, **values})

    def deciding(self, kind: Kind, value: Term) -> "Path":
        return replace(self, decisions=(*self.decisions, Decision(kind, value)))

    def value(self, variable: str) -> Term:
        return self.store.get(variable, Name(variable))

    def at_end(self, formula: Formula) -> Formula:
        return substitute(formula, self.store)


def is_fresh(symbol: str) -> bool:
    return "#" in symbol


def decisions_taken(
    decisions: Sequence[Decision | Fork], fit: Callable[[Formula], float]
) -> Iterator[Decision]:
    """Those of one run, in program order. `fit` says how well the run satisfies the facts of a way."""
    for decision in decisions:
        if isinstance(decision, Decision):
            yield decision
        else:
            yield from decisions_taken(max(decision.ways, key=lambda way: fit(way[0]))[1], fit)


class Execution(ABC):
    def __init__(self, *, width: int, guard: bool) -> None:
        """More than `width` paths are merged into one.

        With `guard`, a run that divides by zero is no run. Without, a test that does so passes, and any other
        division is left to `demand`.
        """
        self._width = width
        self._guard = guard
        self.symbols = 0
        """How many fresh ones have been made."""

    @abstractmethod
    def evolve(self, ode: Ode, flow: Flow, domain: Formula, path: Path) -> Path:
        """The path after the motion. The given one has `domain` true at the start, and time >= 0."""

    @abstractmethod
    def repeat(self, loop: Loop, paths: list[Path]) -> list[Path]: ...

    def run(self, program: Program, paths: list[Path]) -> list[Path]:
        match program:
            case Block(steps):
                for step in steps:
                    paths = self.run(step, paths)
                return paths
            case Choice(branches):
                ends: list[Path] = []
                for index, branch in enumerate(branches):
                    ends += self.run(branch, [path.deciding("branch", terms.number(index)) for path in paths])
                return self.merged(ends)
            case Loop():
                return self.repeat(program, paths)
        return [end for path in paths if FALSE not in (end := self._step(program, path)).facts[-1:]]

    def fresh(self, stem: str) -> Name:
        self.symbols += 1
        return Name(f"{stem}#{self.symbols}")

    def condition(self, formula: Formula) -> Formula:
        return guarded(formula) if self._guard else lenient(formula)

    def demand(self, path: Path, term: Term) -> Path:
        """The path on which the term is evaluated. Called only if the term may have no value."""
        return path.assuming(path.at_end(defined(term)))

    def rates(self, ode: Ode, path: Path) -> tuple[Ode, Path]:
        """The equations to follow, and the path on which they start."""
        return ode, path

    def named(self, path: Path, variables: Sequence[str]) -> Path:
        """The same path, with a symbol for each of these variables whose value is a compound term."""
        symbols = {v: self.fresh(v) for v in variables if isinstance(path.store.get(v), Apply)}
        return path.assuming(*(compare(s, "=", path.store[v]) for v, s in symbols.items())).storing(symbols)

    def merged(self, paths: list[Path], width: int | None = None) -> list[Path]:
        if len(paths) <= (width or self._width):
            return paths
        facts = _shared([path.facts for path in paths])
        decisions = _shared([path.decisions for path in paths])
        variables = dict.fromkeys(name for path in paths for name in path.store)
        values = {name: [path.value(name) for path in paths] for name in variables}
        symbols = {name: self.fresh(name) for name, found in values.items() if len(set(found)) > 1}
        ways = [
            both(*path.facts[facts:], *(compare(s, "=", values[name][i]) for name, s in symbols.items()))
            for i, path in enumerate(paths)
        ]
        fork = Fork(tuple((way, path.decisions[decisions:]) for way, path in zip(ways, paths, strict=True)))
        first = paths[0]
        common = Path(first.facts[:facts], {**first.store, **symbols}, (*first.decisions[:decisions], fork))
        return [common.assuming(either(*ways))]

    def _step(self, statement: Assign | Assume | Ode, path: Path) -> Path:
        if isinstance(statement, Assume):
            return path.assuming(path.at_end(self.condition(statement.condition)))
        if isinstance(statement, Ode):
            domain = self.condition(statement.domain)
            statement, path = self.rates(statement, path)
            flow = solve(statement, path.store, self.fresh)
            if self._guard:
                domain = both(defined(*(rate for _, rate in statement.rates)), domain)
            time = Name(flow.time)
            path = path.assuming(path.at_end(domain), compare(time, ">=")).deciding("duration", time)
            path = self.evolve(statement, flow, domain, path)
            for _, rate in () if self._guard else statement.rates:
                path = self._evaluating(path, rate)
            return path
        if statement.value is None:
            symbol = self.fresh(statement.variable)
            return path.storing({statement.variable: symbol}).deciding("value", symbol)
        path = self._evaluating(path, statement.value)
        return path.storing({statement.variable: compact(terms.replace(statement.value, path.store))})

    def _evaluating(self, path: Path, term: Term) -> Path:
        return path if defined(term) == TRUE else self.demand(path, term)


def _shared(sequences: Sequence[Sequence[object]]) -> int:
    """The length of the prefix that they all took from one path."""
    columns = zip(*sequences, strict=False)
    return sum(1 for _ in itertools.takewhile(lambda column: all(x is column[0] for x in column), columns))
