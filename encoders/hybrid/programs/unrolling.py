"""All runs of a program with a given number of loop iterations, as one formula."""

from encoders.hybrid.logic.formulas import compare, defined, either, negation, substitute
from encoders.hybrid.logic.syntax import (
    ONE,
    TRUE,
    ZERO,
    Formula,
    Loop,
    Name,
    Ode,
    Program,
    Term,
    loops,
    written,
)
from encoders.hybrid.programs.domain import between
from encoders.hybrid.programs.execution import Execution, Path
from encoders.hybrid.programs.flow import Flow


class Unrolling(Execution):
    """With `genuine` it under-approximates: each solution is a run. Without, it covers every run.

    A loop runs exactly `depth` times, or `at_most` that often, as each does where there are several.
    """

    def __init__(self, program: Program, depth: int, *, genuine: bool, at_most: bool = False) -> None:
        super().__init__(width=1, guard=genuine)
        self._program = program
        self._depth = depth
        self._genuine = genuine
        self._at_most = at_most or len(loops(program)) > 1
        self._undefined: list[Path] = []
        self.unsolved = False
        """Whether an ODE was met that has no polynomial solution."""

    def failures(self, init: Formula, safe: Formula) -> list[Path]:
        """The runs from `init` that end outside `safe`, and unless `genuine`, those that divide by zero."""
        ends = self.run(self._program, [Path().assuming(self.condition(init))])
        return [*(end.assuming(end.at_end(self.condition(negation(safe)))) for end in ends), *self._undefined]

    def demand(self, path: Path, term: Term) -> Path:
        if not self._genuine and (condition := path.at_end(defined(term))) not in (TRUE, *path.facts):
            self._undefined.append(path.assuming(negation(condition)))
        return super().demand(path, term)

    def evolve(self, ode: Ode, flow: Flow, domain: Formula, path: Path) -> Path:
        self.unsolved |= bool(flow.unsolved)
        if self._genuine and flow.unsolved:
            flow, exact = flow.parabola()
            path = path.assuming(either(compare(Name(flow.time), "="), exact))
        inside = substitute(domain, flow.now)
        inner = between(flow.solved_part(inside), flow.time)
        return path.assuming(inside, inner.sufficient if self._genuine else inner.necessary).storing(flow.now)

    def repeat(self, loop: Loop, paths: list[Path]) -> list[Path]:
        early: list[Path] = []
        for iteration in range(self._depth):
            if self._at_most:
                early += [path.deciding("repeat", ZERO) for path in paths]
            if iteration:
                paths = [self.named(path, written(loop.body)) for path in paths]
            paths = self.run(loop.body, [path.deciding("repeat", ONE) for path in paths])
        return self.merged(early + [path.deciding("repeat", ZERO) for path in paths])
