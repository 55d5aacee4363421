"""The SMT route: the property's HyperLTL formula over the Kripke structure, decided by the HyperLTL engine.

The verdict is the engine's. Its traces, in which a step is a whole observation, are then retold in events.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import pairwise

from pysmt.environment import Environment

from bmc.des.explain import wording
from bmc.des.findings import Observation
from bmc.des.limits import body_of, kripke_of
from bmc.des.options import DesOptions
from bmc.des.search.explicit.graph import Graph
from bmc.des.search.explicit.pairs import search_pairs
from bmc.des.semantics import Observer
from bmc.engines.answer import Answer, Run
from bmc.engines.budget import Budget
from bmc.engines.hyper.checker import Checker
from bmc.errors import InternalError
from bmc.result import Result, Scope, Verdict
from encoders.des.automata import Plant
from encoders.des.kripke import Copy, Kripke
from encoders.des.properties import Body, Certainty, Leak, Pairs, Property, Turn
from encoders.temporal.formula import Formula
from encoders.temporal.hyper import HyperFormula, Trace
from encoders.transition.system import Term


def hyper_formula(kripke: Kripke, entry: Property, steps: int | None) -> tuple[HyperFormula, list[Copy]]:
    env = Environment()
    copies = [Copy(kripke, env, trace) for trace in range(1, len(entry.prefix) + 1)]

    @cache
    def lowered(body: Body) -> Formula[Term]:
        if (atom := body.atom) is None:
            return Formula(body.op, tuple(map(lowered, body.args)))
        return Formula(body.op, atom=copies[atom.trace - 1].term(atom, copies[(atom.other or 1) - 1]))

    prefix = tuple(
        Trace(str(k + 1), entry.prefix[k] == "A", copy.system(), model="plant")
        for k, copy in enumerate(copies)
    )
    return HyperFormula(prefix, lowered(body_of(entry, steps))), copies


def solve(plant: Plant, name: str, entry: Property, options: DesOptions, budget: Budget) -> Result:
    """Decide a property of a plant with one component, as a HyperLTL formula."""
    kripke = kripke_of(plant if "fault" in entry.needs else replace(plant, faults=frozenset()), budget)
    formula, copies = hyper_formula(kripke, entry, options.steps)

    def meanwhile(answer: Answer) -> None:
        if result := _undecided(name, answer):
            budget.learnt(result)

    answer, question = Checker(formula).smt(options.bound, budget, learnt=meanwhile), entry.search
    if result := _undecided(name, answer):
        return result
    if isinstance(question, Certainty):
        witness = _endless(kripke, copies[0], answer.runs[0]) if answer.verdict is Verdict.HOLDS else None
        return wording.certainty_result(plant, name, witness)
    if answer.verdict is Verdict.HOLDS:
        return (
            _with_delay(plant, name, budget)
            if name == "diagnosability"
            else wording.holds(name, options.steps)
        )
    if isinstance(question, Leak):
        leak = _leak(plant, question, kripke, copies[0], answer.runs[0], budget)
        return wording.leak_result(plant, name, question, leak)
    visited = {
        int(step[copy.state.name])
        for copy, run in zip(copies, answer.runs[:2], strict=False)
        for step in run.steps
    }
    return _retold(plant, name, question, visited, budget)


def _undecided(name: str, answer: Answer) -> Result | None:
    advice = "; --engine auto searches completely"
    if answer.verdict is Verdict.UNKNOWN:
        return Result(name, Verdict.UNKNOWN, answer.scope, answer.method + advice, answer.depth)
    if answer.verdict is Verdict.HOLDS and answer.scope is Scope.BOUNDED:
        summary = "the solver found no violation, but no proof either" + advice
        return Result(name, Verdict.HOLDS, Scope.BOUNDED, summary, answer.depth)
    return None


def _with_delay(plant: Plant, name: str, budget: Budget) -> Result:
    """A formula says only that there is a delay; the search over pairs measures it."""
    outcome = search_pairs(Graph(plant), Pairs(Turn.FAULT), budget)
    if outcome.violation:
        raise InternalError(f"the solver proved {name}, but two runs violate it")
    return wording.holds(name, delay=outcome.delay, every_run=outcome.hidden_deadlock is None)


def _retold(plant: Plant, name: str, question: Pairs, visited: set[int], budget: Budget) -> Result:
    """The events between the states of the solver's traces, found among the transitions around them."""
    outcome = search_pairs(Graph(plant).around(visited), question, budget)
    if twins := outcome.hidden_deadlock if name == wording.DEADLOCK else outcome.violation:
        return wording.twins_result(plant, name, question, twins)
    if outcome.violation:
        return wording.holds(name)  # A deadlock is news only beside a diagnosability that holds.
    raise InternalError(f"the solver's traces do not violate {name}")


def _observed(kripke: Kripke, copy: Copy, run: Run, rounds: int) -> Observation:
    """What a trace shows with so many more rounds of its loop. The instant is its first pause."""
    steps = [*run.steps, *(run.steps[run.loop :] * rounds if run.loop is not None else ())]
    symbols: list[str] = []
    pauses = []
    for before, step in pairwise(steps):
        if step[copy.pause.name]:
            pauses.append(len(symbols))
        elif not before[copy.pause.name]:
            symbols.append(kripke.symbols[int(step[copy.seen.name])])
    return Observation(symbols, pauses[0] if pauses else len(symbols))


def _endless(kripke: Kripke, copy: Copy, run: Run) -> Observation:
    return replace(_observed(kripke, copy, run, 1), cycle=len(_observed(kripke, copy, run, 0).symbols))


def _leak(plant: Plant, question: Leak, kripke: Kripke, copy: Copy, run: Run, budget: Budget) -> Observation:
    """The trace's observation up to where its last partner dies, which may be many rounds into its loop."""
    rounds = 1
    shown: Sequence[str] | None = None
    while (observation := _observed(kripke, copy, run, rounds)).symbols != shown:
        budget.check()
        shown, instant = observation.symbols, 0 if question.at_start else observation.instant
        for count, known in enumerate(Observer(plant, shown).hindsight(instant, question.at_start), instant):
            if known.is_secret():
                return Observation(shown[:count], instant)
        rounds *= 2
    raise InternalError("the solver's trace gives no secret away")
