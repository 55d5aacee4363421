"""Finding an ODE that can never start, which makes whatever is proved of its motions vacuous."""

from collections.abc import Sequence

from bmc.engines.solvers.smt import Outcome
from bmc.hybrid.model import Model
from bmc.hybrid.proof.prover import Prover
from encoders.hybrid.logic.syntax import Formula, Loop, Ode, Program, statements
from encoders.hybrid.programs.abstraction import Abstraction, Detail
from encoders.hybrid.programs.execution import Path
from encoders.hybrid.programs.flow import Flow


def stuck_ode(model: Model, prover: Prover) -> Ode | None:
    """An ODE that runs reach only outside its domain; or, if no ODE can start at all, the first one.

    A mode that no run enters is no fault, since a model may well cover more cases than its parameters allow.
    """
    odes = [statement for statement in statements(model.program) if isinstance(statement, Ode)]
    starts = _Starts(model, prover, odes)
    starts.run(model.program, [Path().assuming(starts.condition(model.init))])
    suspects = starts.reached if starts.started else [*starts.reached, *odes]
    return next((ode for ode in suspects if ode not in starts.started), None)


class _Starts(Abstraction):
    """Notes which ODEs can start. After its first iteration, a loop is taken to be in any state."""

    def __init__(self, model: Model, prover: Prover, odes: Sequence[Ode]) -> None:
        super().__init__(model.variables, Detail(paths=4, domains=False, history=False))
        self._prover = prover
        self._odes = set(odes)
        self.reached: list[Ode] = []
        self.started: set[Ode] = set()

    def run(self, program: Program, paths: list[Path]) -> list[Path]:
        if self.started == self._odes:
            return []
        if isinstance(program, Ode) and program not in self.started:
            domain = self.condition(program.domain)
            if self._some([path.assuming(path.at_end(domain)) for path in paths]):
                self.started.add(program)
            elif self._some(paths):
                self.reached.append(program)
        return super().run(program, paths)

    def heads(self, loop: Loop, paths: list[Path]) -> list[Path]:
        if not self._some(self.run(loop.body, paths)):
            return paths
        heads = [self.anywhere(path, loop, ()) for path in paths]
        self.run(loop.body, heads)
        return heads

    def lemmas(self, ode: Ode, flow: Flow, path: Path) -> Sequence[Formula]:
        return ()

    def is_shown(self, path: Path, formula: Formula) -> bool:
        return False

    def demand(self, path: Path, term: object) -> Path:
        return path

    def _some(self, paths: Sequence[Path]) -> bool:
        return any(self._prover.solve(path.facts).outcome is not Outcome.UNSAT for path in paths)
