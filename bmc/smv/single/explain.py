"""An engine's answer as a result in the model's own terms."""

from bisect import bisect_left
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from bmc.engines.answer import Answer
from bmc.engines.answer import Run as CodedRun
from bmc.result import Result, Scope, Trace, Verdict
from bmc.smv.language.model import Logic, Model, Spec
from bmc.smv.language.precedence import unparse
from bmc.smv.semantics.runs import Run, to_trace, without_inputs
from bmc.smv.single.replay import failing_step, path_of
from encoders.smv.expr import INPUT, Expr
from encoders.smv.lower import Lowering
from encoders.temporal.formula import Formula, Op

_Continuation: TypeAlias = tuple[Run, tuple[int, int]]
"""A fair lasso, and the trace and step from which it goes on."""

_FAULTS = {
    "no initial state": "the model has no initial state, so every specification holds vacuously",
    "no fair path": "no path goes on for ever and is fair, so every CTL and LTL formula holds vacuously",
}


def spec_result(model: Model, lowering: Lowering, spec: Spec, answer: Answer) -> Result:
    result = _plain(spec.label, answer)
    if answer.certificate is not None:
        of = "ltl" if "rounds" in answer.certificate else "invariant"
        result = replace(
            result, certificate={"check": str(spec.logic), "of": of, "proof": answer.certificate}
        )
    if not answer.runs:
        return result
    assert spec.formula is not None
    if spec.logic is Logic.CTL:
        traces, continuations = _tree(model, lowering, spec, answer)
        summary = (
            "false in an initial state"
            if answer.verdict is Verdict.VIOLATED
            else "true in every initial state"
        )
    else:
        reads_inputs = any(atom.flags & INPUT for atom in spec.atoms)
        whole = _decoded(model, lowering, answer.runs[0], reads_inputs)
        run, onward = _shortened(spec.formula, whole, reads_inputs)
        step = failing_step(spec.formula, spec.logic, run)
        traces = [replace(to_trace(run, "run", spec.watched), marked=step)]
        continuations = [(onward, (0, len(run.states) - 1))] if onward and not model.plainly_fair else []
        if run.loop is not None:
            summary = f"false on a run that loops back to step {run.loop}"
        else:
            summary = f"false at step {step}" if step is not None else "false however this run goes on"
    evidence: dict[str, Any] = {"check": str(spec.logic)}
    if continuations:  # Replay needs them to see that a run goes on fairly; a reader does not.
        evidence["continuations"] = [
            {"parent": list(parent), "loop": run.loop, "steps": to_trace(run, "").steps}
            for run, parent in continuations
        ]
    return replace(result, summary=f"{summary} ({answer.method})", traces=traces, evidence=evidence)


def _shortened(formula: Formula[Expr], run: Run, last_inputs: bool) -> tuple[Run, Run | None]:
    """The shortest prefix of a lasso that makes the formula false by itself, and the lasso from there on."""

    def prefix(last: int) -> Run:
        state = run.states[last]
        return Run([*run.states[:last], state if last_inputs else without_inputs(state)])

    def settles(last: int) -> bool:
        return path_of(prefix(last)).truth(formula) is False

    end = len(run.states) - 1
    if run.loop is None or not settles(end):
        return run, None
    last = bisect_left(range(end), True, key=settles)
    return prefix(last), Run([*run.states[last:], *run.states[run.loop : last]], max(0, run.loop - last))


def fault_result(model: Model, lowering: Lowering, name: str, answer: Answer) -> Result:
    """The result of the check for `consistency` or `deadlock`."""
    result = _plain(name, answer)
    if answer.verdict is not Verdict.VIOLATED:
        return result
    result = replace(result, evidence={"check": name})
    if name == "consistency":
        return replace(result, summary=_FAULTS.get(answer.method, answer.method))
    run = _decoded(model, lowering, answer.runs[0], False)
    last = len(run.states) - 1
    return replace(
        result,
        summary=f"the state at step {last} has no successor",
        notes=["CTL and LTL see only paths that go on for ever, so their verdicts ignore this run."],
        traces=[replace(to_trace(run, "run"), marked=last)],
    )


def _plain(name: str, answer: Answer) -> Result:
    bound = answer.depth if answer.scope is Scope.BOUNDED else None
    return Result(name, answer.verdict, answer.scope, answer.method, bound)


def _decoded(model: Model, lowering: Lowering, run: CodedRun, last_inputs: bool) -> Run:
    states = [lowering.decode(model.variables, step) for step in run.steps]
    if run.loop is None and not last_inputs:
        return Run([*states[:-1], without_inputs(states[-1])])
    return Run(states, run.loop)


def _tree(
    model: Model, lowering: Lowering, spec: Spec, answer: Answer
) -> tuple[list[Trace], list[_Continuation]]:
    """A run that goes on where its parent ends is joined to it, so the tree branches only where it must."""
    written = {lowering.formula(part): node for part, node in spec.parts.items()}
    branches: list[_Branch] = []
    continuations: list[_Continuation] = []
    starts: list[tuple[int, int]] = []  # The branch and the step at which each of the engine's runs begins.
    for coded in answer.runs:
        run, parent = _decoded(model, lowering, coded, False), None
        if coded.parent is not None:
            number, offset = starts[coded.parent[0]]
            parent = number, offset + coded.parent[1]
        if parent is not None and coded.shows is None:
            continuations.append((run, parent))
            number, step = parent
        elif parent is not None and branches[parent[0]].ends_at(parent[1]):
            (number, step), before = parent, branches[parent[0]].run.states[:-1]
            branches[number].run = Run([*before, *run.states], None if run.loop is None else run.loop + step)
        else:
            number, step = len(branches), 0
            branches.append(_Branch(run, parent))
        starts.append((number, step))
        if coded.shows is not None and coded.shows in written:
            claim = f"{unparse(written[coded.shows])} is {str(coded.shows.op is Op.EXISTS).lower()}"
            branches[number].claims.setdefault(claim, step)
    traces = [
        replace(
            to_trace(branch.run, f"run {number}" if branches[1:] else "run", spec.watched),
            parent=branch.parent,
            note=branch.note(),
        )
        for number, branch in enumerate(branches, 1)
    ]
    return traces, continuations


@dataclass
class _Branch:
    run: Run
    parent: tuple[int, int] | None
    claims: dict[str, int] = field(default_factory=dict)
    """What it shows, and from which step."""

    def ends_at(self, step: int) -> bool:
        return self.run.loop is None and step == len(self.run.states) - 1

    def note(self) -> str:
        if not self.claims:
            return "an initial state"
        claims = (f"at step {step}, {claim}" if step else claim for claim, step in self.claims.items())
        return f"shows that {'; '.join(claims)}"
