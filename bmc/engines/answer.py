"""What an engine says of a transition system, before a kind of model puts it in the user's terms."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from bmc.result import Scope, Verdict
from encoders.temporal.formula import Formula
from encoders.transition.system import System, Term, Valuation


@dataclass(frozen=True)
class Run:
    """Step i holds every variable by name: state i, and the inputs that leave it.

    A finite run's last step may lack inputs. In a lasso, the last step leads to step `loop`.
    """

    steps: tuple[Valuation, ...]
    loop: int | None = None
    parent: tuple[int, int] | None = None
    """In a CTL tree, the earlier run and the step of it whose state this run starts from."""
    shows: Formula[Term] | None = None
    """In a CTL tree, the subformula of the checked formula whose value this run explains."""

    def of(self, system: System) -> "Run":
        """The run with this system's variables alone."""
        names = [variable.name for variable in system.variables]
        return replace(self, steps=tuple({n: step[n] for n in names if n in step} for step in self.steps))

    def rolled(self) -> "Run":
        """The same infinite path, with its loop begun as early as it can be."""
        end, loop = len(self.steps), self.loop
        while loop and self.steps[loop - 1] == self.steps[end - 1]:
            end, loop = end - 1, loop - 1
        return replace(self, steps=self.steps[:end], loop=loop)


@dataclass(frozen=True)
class Answer:
    verdict: Verdict
    scope: Scope
    method: str
    """How it was decided (`3-induction`), or why it was not."""
    depth: int | None = None
    """The number of transitions searched, where the scope is bounded."""
    runs: tuple[Run, ...] = ()
    certificate: Mapping[str, Any] | None = None
    """With the proof of an invariant, the JSON data from which `bmc.certificates` rechecks it."""

    @property
    def is_proof(self) -> bool:
        return self.verdict is Verdict.HOLDS and self.scope is Scope.UNBOUNDED
