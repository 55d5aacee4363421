"""`bmc check`: safety by induction, racing a search for a shortest counterexample."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from bmc.certificates.stability import System, stored_lyapunov
from bmc.engines.budget import Budget
from bmc.engines.solvers.smt import Outcome
from bmc.errors import InputError, suggest
from bmc.hybrid.explain import broken_part, charts_of, explained, texts, trace_of
from bmc.hybrid.model import Archive, Model
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.proof.consistency import stuck_ode
from bmc.hybrid.proof.counterexamples import Counterexample
from bmc.hybrid.proof.induction import prove
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.proof.unrolling import Findings, search
from bmc.phrases import counted
from bmc.result import Result, Scope, Verdict
from bmc.task import Attempt, Plan, Task
from encoders.hybrid.logic.formulas import lenient
from encoders.hybrid.logic.syntax import TRUE, Block, loops
from encoders.hybrid.logic.text import number_text, shown, term_text
from encoders.hybrid.programs.switching import NotSwitched

_SECONDS_BEFORE_SEARCH = 0.7
# A nonlinear query can ignore its time limit, so a process that orders its queries otherwise joins later.
_SECONDS_BEFORE_SECOND_TRY = 10.0
_SECONDS_FOR_CONSISTENCY = 5.0


def plan(archive: Archive, options: HybridOptions) -> Plan:
    known = {property_name(Archive((model,)), model) for model in archive.models}
    for name in options.properties:
        if name not in known:
            raise InputError(
                f"this model's only property is {' or '.join(sorted(known))}, not "
                f"{name!r}{suggest(name, known)}"
            )
    several = len(archive.models) + len(archive.refused) > 1
    tasks, faults = [], []
    for model in archive.models:
        if options.properties and property_name(Archive((model,)), model) not in options.properties:
            continue
        safety = _Safety(property_name(archive, model), model, options)
        attempts = [
            Attempt(partial(safety.by_induction, 0)),
            Attempt(partial(safety.by_unrolling, 0), _SECONDS_BEFORE_SEARCH),
            Attempt(safety.again, _SECONDS_BEFORE_SECOND_TRY),
        ]
        if model.stability:
            attempts = [Attempt(partial(_stability, safety.name, model))]
        tasks.append(Task(safety.name, attempts))
        faults.append(consistency(property_name(archive, model, "consistency"), model))
    if archive.refused:
        faults.append(Task("the other entries", [], refusal=_together(archive.refused)))
    return Plan([*tasks, *faults], () if several else facts(archive.models[0]))


def property_name(archive: Archive, model: Model, name: str = "") -> str:
    name = name or (
        "safety" if not model.stability else "attraction" if model.stability.attracts else "stability"
    )
    return f"{model.name}: {name}" if len(archive.models) + len(archive.refused) > 1 else name


def facts(model: Model) -> list[str]:
    lines = [f"entry: {model.name}"] if model.name else []
    if model.settings:
        lines.append("set: " + ", ".join(f"{name} = {number_text(v)}" for name, v in model.settings.items()))
    return lines


def consistency(name: str, model: Model) -> Task:
    def run(budget: Budget) -> Result:
        prover = Prover(budget)
        if prover.settle([lenient(model.init)]).outcome is Outcome.UNSAT:
            summary = "no state satisfies the initial condition, so what is proved from it says nothing"
        elif ode := stuck_ode(model, prover):
            equations = ", ".join(f"{variable}' = {term_text(rate)}" for variable, rate in ode.rates)
            summary = (
                f"the ODE {{{equations}}} can never start: no run reaches it with {shown(ode.domain)}, "
                "so what is proved of its motions says nothing"
            )
        else:
            return Result(name, Verdict.HOLDS, Scope.UNBOUNDED)
        return Result(name, Verdict.VIOLATED, Scope.UNBOUNDED, summary, evidence={"about": "consistency"})

    return Task(name, [Attempt(run)], fault=True, seconds=_SECONDS_FOR_CONSISTENCY)


def _stability(name: str, model: Model, budget: Budget) -> Result:
    from bmc.hybrid.proof.lyapunov import lyapunov

    claim = model.stability
    assert claim is not None
    try:
        proof = lyapunov(System(claim, model.init, model.program), Prover(budget))
    except NotSwitched as reason:
        return Result(name, Verdict.UNKNOWN, Scope.BOUNDED, f"no Lyapunov function was sought: {reason}")
    if proof is None:
        hint = "A function that the entry defines, of the same variables, is tried as one."
        return Result(name, Verdict.UNKNOWN, Scope.BOUNDED, "no Lyapunov function was found", notes=[hint])
    starts = "all runs" if claim.everywhere else "runs that start near enough"
    summary = (
        f"{starts} {'come to' if claim.attracts else 'always'} have {term_text(claim.norm)} below any bound"
    )
    notes = [f"Lyapunov function: {term_text(function)}" for function in dict.fromkeys(proof.functions)]
    certificate = {"entry": model.name, **stored_lyapunov(proof)}
    return Result(name, Verdict.HOLDS, Scope.UNBOUNDED, summary, notes=notes, certificate=certificate)


def _together(errors: Sequence[InputError]) -> InputError:
    first, *others = errors
    more = "".join(f"\n{error}" for error in others)
    return InputError(first.message + more, first.file, first.line, first.column)


class _Safety:
    def __init__(self, name: str, model: Model, options: HybridOptions) -> None:
        self.name = name
        self._model = model
        self._bound = options.bound
        self._simulates = options.engine != "smt"
        self._failed_proof: Sequence[str] | None = None
        self._searched: Findings | None = None

    def by_induction(self, first_round: int, budget: Budget) -> Result:
        proof = prove(self._model, Prover(budget, first_round))
        if proof.proved:
            return replace(self._proved(), notes=proof.notes, certificate=proof.certificate)
        self._failed_proof = proof.notes
        return Result(self.name, Verdict.UNKNOWN, Scope.BOUNDED, "no proof was found", notes=proof.notes)

    def by_unrolling(self, first_round: int, budget: Budget) -> Result:
        prover = Prover(budget, first_round)
        self._searched = self._searched or search(
            self._model,
            self._bound,
            prover,
            lambda so_far: budget.learnt(self._result(so_far)),
            self._simulates,
        )
        return self._result(self._searched)

    def again(self, budget: Budget) -> Result:
        """Induction and then unrolling, with longer slices, each unless this process has finished it."""
        if self._failed_proof is None and (proof := self.by_induction(2, budget)).is_final():
            return proof
        return self.by_unrolling(2, budget)

    def _proved(self) -> Result:
        claim = "the assumptions imply" if self._model.init != TRUE else "every state has"
        claim = "every run ends with" if self._model.program != Block(()) else claim
        return Result(self.name, Verdict.HOLDS, Scope.UNBOUNDED, f"{claim} {shown(self._model.safe)}")

    def _result(self, found: Findings) -> Result:
        if found.counterexample:
            return self._violation(
                found.counterexample, shortest=found.cleared + 1 == found.counterexample.depth
            )
        if not loops(self._model.program) and found.cleared == 0:
            return self._proved()
        result = Result(self.name, Verdict.HOLDS, Scope.BOUNDED, notes=self._failed_proof or ())
        cleared = counted(found.cleared, "iteration")
        summary = f"no run of up to {cleared} is unsafe, but no proof for all time was found"
        if found.cleared < (self._bound != 0):
            summary = "neither proved nor refuted"
        if self._bound is None or found.cleared < self._bound:
            result = replace(result, verdict=Verdict.UNKNOWN)
        if found.obstacle:
            summary += f": {found.obstacle}"
        # The runner keeps the result that has the most values, and this one says more than induction's.
        values = {"iterations": str(max(found.cleared, 0))}
        return replace(
            result, summary=summary, bound=found.cleared if found.cleared >= 0 else None, values=values
        )

    def _violation(self, found: Counterexample, shortest: bool) -> Result:
        broken = explained(broken_part(self._model.safe, found.run), found.run.values)
        when = f"after {counted(found.depth, 'iteration')}" if loops(self._model.program) else "at its end"
        decisions = {
            kind: [number_text(value) for value in values] for kind, values in found.decisions.items()
        }
        evidence = {"about": "run", "entry": self._model.name, "decisions": decisions}
        roots = {"roots": True, "first": texts(found.first)} if found.roots else {}
        return Result(
            self.name,
            Verdict.VIOLATED,
            Scope.UNBOUNDED,
            f"{when}, a run breaks {broken}",
            values={"iterations": str(found.depth)},
            notes=() if shortest else ("A shorter counterexample was not ruled out.",),
            traces=[trace_of(found.run)],
            evidence={**evidence, **roots},
            figures=charts_of(self._model, found.run),
        )
