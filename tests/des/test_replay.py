"""Evidence reproduces only where the definition is really violated."""

import random
from collections import Counter
from dataclasses import replace

from bmc.des import semantics
from bmc.des.builder import Automaton
from bmc.des.replay import replay
from bmc.result import Verdict
from encoders.des.properties import PROPERTIES
from tests.des.textbook import Case, Textbook, random_case


def supports(result, verdicts):
    """Whether the plant with these verdicts can have true evidence of this kind."""
    if result.property == "deadlock":
        return not verdicts["deadlock"] or not verdicts["diagnosability"]
    return verdicts[result.property] == (result.verdict is Verdict.HOLDS)


def tampered(result, rng):
    traces = list(result.traces)
    which = rng.randrange(len(traces))
    steps = [dict(step) for step in traces[which].steps]
    step, change = rng.choice(steps), rng.randrange(6)
    if change == 0:
        step[rng.choice(list(step))] = rng.choice([*"abcfu012", ""])
    elif change == 1:
        steps.remove(step)
    traces[which] = replace(traces[which], steps=steps)
    if change in (2, 3):
        number = rng.choice([None, *range(-1, len(steps) + 1)])
        traces = [replace(trace, **{"loop" if change == 2 else "marked": number}) for trace in traces]
    name = rng.choice(list(PROPERTIES)) if change > 3 else result.property
    return replace(result, traces=traces, property=name)


def test_every_run_that_is_shown_is_rechecked_with_what_it_shows():
    plant = Automaton([(0, "a", 0), (0, "f", 1), (1, "a", 1), (0, "b", 2)], initial=0, unobservable="f")
    case = Case([plant], {"fault": "f", "secret": "2"})
    for name in ("diagnosability", "current-state-opacity"):
        result = case.results(properties=name)[name]
        first, run = result.traces
        for change in ({"seen": "x"}, {"state": "1"}):
            wrong = replace(run, steps=[*run.steps[:-1], run.steps[-1] | change])
            assert replay(*case.plant(), replace(result, traces=[first, wrong]), False).reproduced is False


def test_a_leak_that_cannot_be_rechecked_is_unknown(monkeypatch):
    monkeypatch.setattr(semantics, "MAX_ESTIMATE", 100)
    tied = [
        Automaton([(0, f"u{k}", 1), (1, "undo", 0)], initial=0, unobservable=[f"u{k}", "undo"])
        for k in range(12)
    ]
    case = Case([Automaton([(0, "a", 1)], initial=0), *tied], {"secret": "1" + "|*" * 12})
    (result,) = case.results(properties="current-state-opacity").values()
    assert result.verdict == "unknown" and "limit of 100 states" in result.summary


def test_tampered_evidence_and_edited_models_never_reproduce_falsely():
    outcomes = Counter()
    for seed in range(250):
        rng = random.Random(seed)
        case = random_case(rng, most_states=4)
        (automaton,) = case.automata
        moves = list(automaton.transitions)
        used = sorted({x for move in moves for x in move[::2]})
        moves += [(x, rng.choice("abcuf"), rng.choice(used)) for x in used if rng.random() < 0.2]
        moves[0] = (*moves[0][:2], rng.choice(used))
        if {x for move in moves for x in move[::2]} != set(used):
            continue
        edit = Case([Automaton(moves, initial=automaton.initial, events=automaton.events)], case.options)
        results = [result for result in case.results().values() if result.traces]
        for model, edited in ((case, False), (edit, False), (edit, True)):
            verdicts, (plant, options) = Textbook(model).verdicts(), model.plant()
            for result in results:
                for evidence in (result, *(tampered(result, rng) for _ in range(5))):
                    found = replay(plant, options, evidence, edited)
                    assert not found.reproduced or supports(evidence, verdicts), (model, evidence)
                    outcomes[found.reproduced] += 1
    assert min(outcomes[True], outcomes[False]) > 2000
