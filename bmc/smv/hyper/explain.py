"""The HyperLTL engine's answer as a result in the models' own terms."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from bmc.engines.hyper.checker import HyperAnswer
from bmc.result import Result, Scope, Trace, Verdict
from bmc.smv.hyper.read import HyperModel, Quantified
from bmc.smv.hyper.runs import beside, decisive, settling_step, together
from bmc.smv.options import SmvOptions
from bmc.smv.semantics.evaluate import Frame
from bmc.smv.semantics.runs import Run, known_value
from encoders.smv.expr import Expr, leaves
from encoders.smv.lower import Lowering
from encoders.smv.types import show
from encoders.temporal.formula import atoms

_MOST_DIFFERENCES = 3


def explained(model: HyperModel, options: SmvOptions, lowering: Lowering, answer: HyperAnswer) -> Result:
    bound = answer.depth if answer.scope is Scope.BOUNDED else None
    result = Result(model.label, answer.verdict, answer.scope, answer.method, bound)
    if answer.runs:
        runs = [
            Run([lowering.decode(trace.model.variables, step) for step in run.steps], run.loop)
            for trace, run in zip(model.blocks[0], answer.runs, strict=True)
        ]
        summary, traces = _unmatched(model, runs, answer.dies) if model.blocks[1:] else _related(model, runs)
        result = replace(
            result, summary=f"{summary} ({answer.method})", traces=traces, evidence={"check": "HyperLTL"}
        )
    elif answer.verdict is Verdict.VIOLATED:
        summary = f"no choice of {_named(model.blocks[0])} makes it true ({answer.method})"
        result = replace(result, summary=summary, evidence={"check": "HyperLTL"})
    if options.semantics is None:
        return result
    value = "could not be evaluated" if answer.bounded is None else f"is {str(answer.bounded).lower()}"
    note = (
        f"Cut off after step {options.depth}, under the {options.semantics} semantics, the formula {value}."
    )
    values = {} if answer.bounded is None else {"bounded": str(int(answer.bounded))}
    return replace(result, values=values, notes=[note])


def _related(model: HyperModel, runs: Sequence[Run]) -> tuple[str, list[Trace]]:
    """Without alternation, the runs are the whole story."""
    joint, names = together(runs), _named(model.prefix)
    step = settling_step(model.body, joint)
    if step is not None and all(trace.model.plainly_fair for trace in model.prefix):
        runs = [Run(run.states[: step + 1]) for run in runs]
    if not model.prefix[0].universal:
        summary = f"witnessed by {names}" + ("" if step is None else f", by step {step}")
    elif step is None:
        read = set(leaves(atoms(model.body)))
        step = next((at for at, frame in enumerate(joint.frames) if _differences(model, frame, read)), None)
        summary = f"false on {names}, looping for ever" + (
            "" if step is None else f"; they part at step {step}"
        )
    elif differences := _differences(
        model, joint.frames[step], set(leaves(decisive(model.body, joint, step)))
    ):
        summary = f"{names} part at step {step}: {'; '.join(differences[:_MOST_DIFFERENCES])}"
    else:
        summary = f"false on {names} by step {step}"
    return summary, beside(model.prefix, runs, step)


def _differences(model: HyperModel, frame: Frame, read: set[Expr]) -> list[str]:
    """The formula's names that depend on these variables alone, and on which the runs differ."""
    values: dict[str, dict[str, str]] = defaultdict(dict)
    for trace in model.prefix:
        for name, expr in trace.watched.items():
            if read.issuperset(leaves([expr])) and (value := known_value(frame, expr)) is not None:
                values[name][trace.name] = show(value)
    return [
        ", ".join(f"{name}[{trace}] = {value}" for trace, value in shown.items())
        for name, shown in values.items()
        if len(set(shown.values())) > 1
    ]


def _unmatched(model: HyperModel, runs: Sequence[Run], dies: int | None) -> tuple[str, list[Trace]]:
    outer, inner = model.blocks[:2]
    names, others = _named(outer), " and ".join(trace.name for trace in inner)
    if not outer[0].universal:
        return f"witnessed by {names}, whatever {others} may do", beside(outer, runs, None)
    summary = f"{names} {'have' if outer[1:] else 'has'} no partner {others}"
    if dies is not None:
        summary += f": the last candidate dies at step {dies}"
    elif not model.blocks[2:]:
        summary += ": no candidate satisfies the formula for ever"
    return summary, beside(outer, runs, dies)


def _named(traces: Sequence[Quantified]) -> str:
    *others, last = (trace.name for trace in traces)
    return f"runs {', '.join(others)} and {last}" if others else f"run {last}"
