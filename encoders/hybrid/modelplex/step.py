"""The step relation of a loop-free program: when some run leads from x to xpost (ModelPlex)."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from encoders.hybrid.logic.formulas import both, compare, conjuncts, either, names, substitute
from encoders.hybrid.logic.syntax import TRUE, Formula, Loop, Name, Ode, Program, post
from encoders.hybrid.programs.domain import between, during, parabolas
from encoders.hybrid.programs.execution import Execution, Path
from encoders.hybrid.programs.flow import Flow

Obligation: TypeAlias = tuple[Formula, Formula]
"""A premise, and what must follow from it."""

Approximation: TypeAlias = Callable[[Ode, Flow, Path], Sequence[Formula]]
"""Gives what is to be asked of an ODE's unsolved variables."""


class Step(Execution):
    def __init__(self, approximate: Approximation | None, width: int = 1) -> None:
        """With no way to `approximate`, the step is the controller's: each ODE lasts no time."""
        super().__init__(width=width, guard=True)
        self._approximate = approximate
        self.obligations: list[Obligation] = []
        """That what is asked of each domain keeps the motion inside it at every moment."""
        self.exact = True
        """False if more was asked of a domain than it needs."""

    def relation(self, program: Program, state: Sequence[str]) -> Formula:
        """Its fresh symbols are existential."""
        ends = self.run(program, [Path()])
        arrival = both(*(compare(Name(post(name)), "=", Name(name)) for name in state))
        return either(*(both(*end.facts, end.at_end(arrival)) for end in ends))

    def evolve(self, ode: Ode, flow: Flow, domain: Formula, path: Path) -> Path:
        time = Name(flow.time)
        if self._approximate is None:
            return path.assuming(compare(time, "="))
        inside = substitute(domain, flow.now)
        moment = Name(f"moment({flow.time})")
        for part in conjuncts(flow.solved_part(inside)):
            inner = between(part, flow.time)
            self.exact &= inner.exact
            path = path.assuming(inner.sufficient)
            if flow.time in names(part):
                lemmas = list(parabolas(part, flow.time, moment))
                premise = both(flow.initially(part), part, inner.sufficient, during(moment, flow.time))
                premise = both(premise, *(instance for _, instance in lemmas))
                self.obligations += [(TRUE, claim) for claim, _ in lemmas]
                self.obligations.append((premise, substitute(part, {flow.time: moment})))
        if flow.unsolved:
            path = path.assuming(*self._approximate(ode, flow, path.assuming(inside)))
        # With names for the last values, the domain comes out in terms of xpost and not of the solution.
        path = self.named(path.storing(flow.now), [name for name, _ in ode.rates])
        return path.assuming(path.at_end(domain))

    def repeat(self, loop: Loop, paths: list[Path]) -> list[Path]:
        raise ValueError("a step has no loop")
