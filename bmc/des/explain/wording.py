"""Findings in the user's terms: events, states and what is seen."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from bmc.des.explain.diagram import diagrams
from bmc.des.explain.traces import observation_trace, run_rows
from bmc.des.findings import Observation, Survey, Twins
from bmc.des.semantics import Observer
from bmc.phrases import counted
from bmc.result import Result, Scope, Trace, Verdict
from encoders.des.automata import SILENT, Plant
from encoders.des.properties import Leak, Pairs, Turn

DEADLOCK = "deadlock"

_MOST_WORDS = 24

_PROMISES = {
    "diagnosability": "every fault is detected within a bounded number of events",
    "predictability": "before every fault, what has been seen shows that a fault must come",
    "strong-detectability": "after enough observations, the current state is always known",
    "weak-detectability": "along some endless observation, the current state becomes known and stays so",
    "i-detectability": "after enough observations, the initial state is always known",
    "delayed-detectability": "after enough further observations, the state at any instant is always known",
    "initial-state-opacity": "no observation shows that the initial state was secret",
    "current-state-opacity": "no observation shows that the current state is secret",
    "infinite-step-opacity": "no observation shows that the state was secret at any instant",
    "k-step-opacity": "no observation shows that the state was secret within the last {steps}",
    DEADLOCK: "no fault ends in a deadlock unnoticed",
}


def holds(name: str, steps: int | None = None, delay: int | None = None, every_run: bool = True) -> Result:
    summary = _PROMISES[name].format(steps=counted(steps or 0, "observation"))
    if name != "diagnosability" or delay is None:
        return Result(name, Verdict.HOLDS, Scope.UNBOUNDED, summary)
    when = f"at most {counted(delay, 'event')} after it" if delay else "as it happens"
    summary = f"every fault is detected {when}{'' if every_run else ', unless the plant stops first'}"
    return Result(name, Verdict.HOLDS, Scope.UNBOUNDED, summary, values={"delay": str(delay)})


def twins_result(plant: Plant, name: str, question: Pairs, twins: Twins) -> Result:
    steps, turn, cycle = twins.steps, twins.turn, twins.cycle
    left = [(step.left_event, step.left) for step in steps]
    right = [(step.right_event, step.right) for step in steps]
    loop = cycle.start if cycle and not question.cycle_first else None
    names = ("faulty", "healthy") if question.about_faults else ("one", "other")
    first = Trace(names[0], run_rows(plant, left, with_seen=False), loop, turn, layout="beside")
    second = Trace(names[1], run_rows(plant, right), loop, layout="beside")

    def seen(start: int, end: int) -> str:
        return _words(plant.symbols.get(event, SILENT) for event, _ in right[start:end])

    apart = f"{plant.name(steps[turn].left)} or {plant.name(steps[turn].right)}"
    both = f"Both are seen as: {seen(0, cycle.start)}; then for ever: {seen(cycle.start, cycle.stop)}."
    evidence = {}
    if name == DEADLOCK:
        ending = plant.name(steps[-1].left)
        summary = f"after {steps[turn].left_event} the plant can stop in {ending}, and no observer ever knows"
        both = f"Both are seen as: {seen(0, len(steps))}. Diagnosability covers only the runs that go on."
    elif question.turn is Turn.FAULT:
        summary = f"after {steps[turn].left_event} the plant can look healthy for ever"
    elif question.turn is Turn.WARNING:
        fault = next(move for move in plant.moves(steps[turn].left) if move[0] in plant.faults)
        rows = run_rows(plant, [*left[: turn + 1], fault], with_seen=False)
        first = replace(first, steps=rows, loop=None, marked=turn + 1)
        summary = f"{fault[0]} can strike while the plant looks like one that stays healthy for ever"
        both = f"Until the fault, both are seen as: {seen(0, turn + 1)}."
    elif question.cycle_first:
        summary = f"however long one watches, the state can still turn out to be {apart}"
        both = f"Both are seen as: {seen(0, cycle.start)}; then any number of times (steps {cycle.start} to "
        both += f"{cycle[-1]}): {seen(cycle.start, cycle.stop)}; then: {seen(cycle.stop, len(steps))}."
        evidence = {"repeat_from": cycle.start, "repeat_to": cycle[-1]}
    else:
        which = "the initial state" if question.turn is Turn.START else f"the state at step {turn}"
        summary = f"an observer may never learn whether {which} was {apart}"
    figures = diagrams(plant, [first, second], shade_secrets=False)
    result = Result(name, Verdict.VIOLATED, Scope.UNBOUNDED, summary, notes=[both], evidence=evidence)
    return replace(result, traces=[first, second], figures=figures)


def leak_result(plant: Plant, name: str, question: Leak, leak: Observation) -> Result:
    observer = Observer(plant, leak.symbols)
    *_, known = observer.hindsight(leak.instant, question.at_start)
    if question.at_start:
        claim = "the initial state was"
    else:
        claim = (
            "the state is" if leak.instant == len(leak.symbols) else f"the state at step {leak.instant} was"
        )
    when = f"after seeing {_words(leak.symbols)}" if leak.symbols else "before seeing anything"
    summary = f"{when}, an observer knows that {claim} secret: {known}"
    traces = [observation_trace(observer, leak.symbols, leak.instant, None, question.at_start)]
    traces += _a_run(plant, observer, leak.instant, question.at_start)
    figures = diagrams(plant, traces, shade_secrets=True)
    return Result(name, Verdict.VIOLATED, Scope.UNBOUNDED, summary, traces=traces, figures=figures)


def certainty_result(plant: Plant, name: str, witness: Observation | None) -> Result:
    if witness is None:
        summary = "there is no endless observation along which the current state becomes known and stays so"
        return Result(name, Verdict.VIOLATED, Scope.UNBOUNDED, summary)
    observer = Observer(plant, witness.symbols)
    trace = observation_trace(observer, witness.symbols, witness.instant, witness.cycle)
    figures = diagrams(plant, _a_run(plant, observer, witness.instant, False), shade_secrets=False)
    return replace(holds(name), traces=[trace], figures=figures)


def _a_run(plant: Plant, observer: Observer, instant: int, at_start: bool) -> list[Trace]:
    run, marked = observer.run(instant, at_start)
    return [Trace("run", run_rows(plant, run), marked=marked, note="one that is seen so")] if run else []


def caveats(plant: Plant, needs: Sequence[str], survey: Survey) -> Iterator[str]:
    """Notes on what makes a verdict vacuous, or breaks the usual assumptions about a plant."""
    if "fault" in needs and not survey.can_fault:
        yield "No fault can ever happen, so there is nothing to check."
    elif "fault" in needs and (shown := sorted(event for event in plant.faults if plant.symbols[event])):
        yield f"The fault {', '.join(shown)} is itself observable; --unobservable would hide it."
    if "secret" in needs and not survey.reaches_secret:
        yield "No secret state can be reached, so there is nothing to check."
    if survey.deadlock is not None:
        yield f"State {plant.name(survey.deadlock)} is a deadlock: a run that reaches it ends there."
    if survey.silent_cycle is not None:
        yield f"State {plant.name(survey.silent_cycle)} is on an unobservable cycle: a run can go on unseen."


def facts(plant: Plant) -> list[str]:
    sizes = [len(component.states) for component in plant.components]
    if len(sizes) == 1:
        shape = f"{counted(sizes[0], 'state')}, {counted(len(plant.components[0].events), 'transition')}"
    else:
        shape = f"{len(sizes)} automata in parallel, of {_words((f'{n:,}' for n in sizes), ', ')} states"
    hidden = _words((event for event, symbol in plant.symbols.items() if symbol == SILENT), ", ")
    return [f"{shape}; {counted(len(plant.symbols), 'event')}; unobservable: {hidden}"]


def _words(names: Iterable[str], separator: str = " ") -> str:
    words = list(filter(None, names))
    if len(words) > _MOST_WORDS:
        half = _MOST_WORDS // 2
        words[half:-half] = [f"... ({len(words) - 2 * half:,} more) ..."]
    return separator.join(words) or "(nothing)"
