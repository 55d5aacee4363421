"""Diamonds as first-order formulas: <program>goal says that some choices make a run that ends in the goal."""

from encoders.hybrid.logic.formulas import (
    both,
    compare,
    either,
    implies,
    names,
    quantified,
    substitute,
)
from encoders.hybrid.logic.syntax import Compare, Formula, Loop, Name, Ode, Program, Term, written
from encoders.hybrid.programs.domain import between, during
from encoders.hybrid.programs.execution import Execution, Path, is_fresh
from encoders.hybrid.programs.flow import Flow

_MOST_SYMBOLS = 120
_MOST_PATHS = 64


def diamond(program: Program, goal: Formula, iterations: int) -> tuple[Formula, bool]:
    """A formula that implies the diamond, and whether the two are equivalent.

    They are unless there is a loop, which is followed for up to so many `iterations`, or an ODE with no
    polynomial
    solution.
    """
    runs = _Runs(iterations)
    cases = []
    for end in runs.run(program, [Path()]):
        case = both(*end.facts, end.at_end(goal))
        for symbol in sorted(filter(is_fresh, names(case)), key=lambda name: -int(name.rpartition("#")[2])):
            case = quantified(False, symbol, case)
        cases.append(case)
    return either(*cases), runs.exact


class _Runs(Execution):
    """Divisions stay in the formula unguarded, for whoever assumes or proves it to guard."""

    def __init__(self, iterations: int) -> None:
        super().__init__(width=_MOST_PATHS, guard=False)
        self.exact = True
        self._iterations = iterations
        self._depth = 0

    def condition(self, formula: Formula) -> Formula:
        return formula

    def demand(self, path: Path, term: Term) -> Path:
        return path.assuming(path.at_end(Compare(term, "=", term)))

    def evolve(self, ode: Ode, flow: Flow, domain: Formula, path: Path) -> Path:
        if flow.unsolved:
            self.exact = False
            flow, polynomial = flow.parabola()
            path = path.assuming(either(compare(Name(flow.time), "="), polynomial))
        inside = substitute(domain, flow.now)
        if (bracket := between(inside, flow.time)).exact:
            return path.assuming(inside, bracket.sufficient).storing(flow.now)
        moment = self.fresh("tau")
        always = implies(during(moment, flow.time), substitute(inside, {flow.time: moment}))
        return path.assuming(inside, quantified(True, moment.name, always)).storing(flow.now)

    def repeat(self, loop: Loop, paths: list[Path]) -> list[Path]:
        self.exact = False
        self._depth += 1
        ends = list(paths)
        for _ in range(self._iterations if self._depth == 1 else 2):
            if self.symbols > _MOST_SYMBOLS:
                break
            paths = self.merged(self.run(loop.body, paths), width=1)
            ends += paths
            paths = [self.named(path, written(loop.body)) for path in paths]
        self._depth -= 1
        return self.merged(ends)
