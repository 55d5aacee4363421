"""Covering every run of a program: each loop by an invariant, each unsolved ODE by facts about its motion.

The search for a proof and the checker of its certificate are both subclasses. They say which invariants and
facts to use, and see to it that each is justified.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

from encoders.hybrid.logic import terms
from encoders.hybrid.logic.formulas import compare, defined, implies, names, substitute
from encoders.hybrid.logic.syntax import TRUE, Formula, Loop, Ode, old, written
from encoders.hybrid.programs.domain import between
from encoders.hybrid.programs.execution import Execution, Path
from encoders.hybrid.programs.flow import Flow


@dataclass(frozen=True)
class Detail:
    """How much is kept of what is known. Any choice is sound."""

    paths: int
    """More are merged into one."""
    domains: bool
    """What a domain says of the moments between the ends of a motion."""
    history: bool
    """What was known, before a loop, of values that it overwrites."""


class Abstraction(Execution):
    def __init__(self, variables: Sequence[str], detail: Detail) -> None:
        super().__init__(width=detail.paths, guard=False)
        self._variables = variables
        self._detail = detail

    @abstractmethod
    def lemmas(self, ode: Ode, flow: Flow, path: Path) -> Sequence[Formula]:
        """What holds at every moment of an unsolved motion."""

    @abstractmethod
    def heads(self, loop: Loop, paths: list[Path]) -> list[Path]:
        """Each path after any number of iterations."""

    @abstractmethod
    def is_shown(self, path: Path, formula: Formula) -> bool:
        """Whether the formula is shown to hold at the end of the path."""

    def rates(self, ode: Ode, path: Path) -> tuple[Ode, Path]:
        """A constant rate that may divide by zero is then any number."""
        rates = dict(ode.rates)
        for name, rate in ode.rates:
            condition, constant = defined(rate), terms.names_in(rate).isdisjoint(rates)
            if condition != TRUE and constant and not self.is_shown(path, condition):
                rates[name] = self.fresh(name)
                path = path.assuming(path.at_end(implies(condition, compare(rates[name], "=", rate))))
        return replace(ode, rates=tuple(rates.items())), path

    def evolve(self, ode: Ode, flow: Flow, domain: Formula, path: Path) -> Path:
        inside = substitute(domain, flow.now)
        path = path.assuming(inside).storing(flow.now)
        if self._detail.domains:
            path = path.assuming(between(flow.solved_part(inside), flow.time).necessary)
        return path.assuming(*self.lemmas(ode, flow, path)) if flow.unsolved else path

    def repeat(self, loop: Loop, paths: list[Path]) -> list[Path]:
        """`old(x)` is one more variable, set on entry. An enclosing loop gets its own back afterwards."""
        if not paths:
            return []
        mentioned = names(*loop.claims)
        recalled = [name for name in self._variables if old(name) in mentioned]
        entries = [path.storing({old(name): path.value(name) for name in recalled}) for path in paths]
        return [
            head.storing({old(name): path.value(old(name)) for name in recalled})
            for path, head in zip(paths, self.heads(loop, entries), strict=True)
        ]

    def anywhere(self, path: Path, loop: Loop, invariant: Sequence[Formula]) -> Path:
        """The path with any values for what the loop writes, of which the invariant holds."""
        moved = path.storing({name: self.fresh(name) for name in written(loop.body)})
        live = names(*(compare(moved.value(v), "=") for v in (*self._variables, *moved.store)))
        facts = tuple(fact for fact in path.facts if self._detail.history or names(fact) <= live)
        return Path(facts, moved.store).assuming(*map(moved.at_end, invariant))
