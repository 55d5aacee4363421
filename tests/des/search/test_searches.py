"""The searches against the textbook constructions, and on plants that are too large for those."""

import random
from collections import Counter

import pytest

from benchmarks.des import valves
from bmc.des import semantics
from bmc.des.builder import Automaton
from bmc.des.check import plan
from bmc.engines.budget import Budget
from encoders.des.properties import PROPERTIES
from tests.des.textbook import Case, Textbook, random_case


@pytest.mark.parametrize(
    ("engine", "components", "cases"),
    [("explicit", 1, 700), ("bdd", 1, 150), ("bdd", 3, 150), ("explicit", 2, 150)],
)
def test_agrees_with_the_textbook(engine, components, cases, monkeypatch):
    monkeypatch.setattr(semantics, "_LISTED_WHOLE", 8)
    seen = Counter()
    for seed in range(cases):
        case = random_case(random.Random(seed), components, most_states=6 if components == 1 else 3)
        textbook, results = Textbook(case), case.results(engine=engine)
        assert all(result.is_final() for result in results.values())
        assert {name: r.verdict == "holds" for name, r in results.items()} == textbook.verdicts(), case
        assert results["diagnosability"].values.get("delay", "None") == str(textbook.delay()), case
        seen.update((name, result.verdict) for name, result in results.items())
    assert len(seen) == 2 * (len(PROPERTIES) + 1)


def test_the_game_proves_only_what_is_opaque():
    outcomes = Counter()
    for seed in range(200):
        case = random_case(random.Random(seed), 1 + seed % 2, most_states=4)
        verdicts = Textbook(case).verdicts()
        for task in plan(*case.plant(engine="bdd")).tasks:
            if task.property.endswith("opacity"):
                outcomes[task.attempts[1].run(Budget(60)).verdict, verdicts[task.property]] += 1
    assert outcomes.keys() <= {("holds", True), ("unknown", True), ("unknown", False)}
    assert outcomes["holds", True] > 5 * outcomes["unknown", True] and outcomes["unknown", False] > 100


def test_opacity_is_proved_where_the_estimates_are_too_many():
    case = Case(valves(8), {"secret": "*|*|leaking" + "|*" * 7})
    (task,) = plan(*case.plant(properties="infinite-step-opacity")).tasks
    assert task.attempts[1].run(Budget(60)).verdict == "holds"


def check(moves, name, initial="0", **options):
    """Each move is three characters: source, event and target. The events u and f are unobservable."""
    hidden = {move[1] for move in moves.split()} & {"u", "f"}
    case = Case([Automaton(map(tuple, moves.split()), initial=list(initial), unobservable=hidden)], options)
    return case.results(properties=name)


@pytest.mark.parametrize("engine", ["explicit", "bdd"])
class TestAssumptions:
    def test_a_fault_that_ends_in_a_deadlock_is_remarked(self, engine):
        results = check("0a0 0f1", "diagnosability", fault="f", engine=engine)
        assert results["diagnosability"].verdict == "holds"
        assert "unless the plant stops" in results["diagnosability"].summary
        assert "State 1 is a deadlock" in results["diagnosability"].notes[0]
        assert results["deadlock"].verdict == "violated"

    def test_a_deadlock_after_the_fault_is_known_is_only_named(self, engine):
        results = check("0a0 0f1 1b2", "diagnosability", fault="f", engine=engine)
        assert results["diagnosability"].values == {"delay": "1"}
        assert "State 2 is a deadlock" in results["diagnosability"].notes[0]
        assert results["deadlock"].verdict == "holds"

    def test_a_silent_loop_hides_a_fault_only_after_it(self, engine):
        after = check("0a0 0f1 1u2 2u2", "diagnosability", fault="f", engine=engine)["diagnosability"]
        assert after.verdict == "violated"
        assert "State 2 is on an unobservable cycle" in after.notes[-1]
        beside = check("0u2 2u2 0f1 1a1", "diagnosability", fault="f", engine=engine)["diagnosability"]
        assert beside.verdict == "holds"

    def test_an_empty_question_is_remarked(self, engine):
        results = check(
            "0a0 1f0", ["predictability", "current-state-opacity"], fault="f", secret="1", engine=engine
        )
        assert all("nothing to check" in result.notes[0] for result in results.values())


def test_a_leak_shows_each_estimate_and_what_hindsight_adds():
    (result,) = check("0a1 0a2 1b3 2b4 3c3 4d4", "infinite-step-opacity", secret="1").values()
    observation, run = result.traces
    assert [row["estimate"] for row in observation.steps] == ["{0}", "{1, 2}", "{3, 4}", "{3}"]
    assert [row.get("state at step 1") for row in observation.steps] == [None, "{1, 2}", "{1, 2}", "{1}"]
    assert [row["state"] for row in run.steps] == ["0", "1", "3", "3"]


def test_a_small_plant_is_drawn_whole_with_the_runs_marked():
    result = check("0a0 0f1 1a1 0b2 2b2", "diagnosability", fault="f")["diagnosability"]
    (diagram,) = result.figures
    assert {(e.source + e.label + e.target, e.dashed, *e.runs) for e in diagram.edges} == {
        ("0a0", False, "healthy"),
        ("0f1", True, "faulty"),
        ("1a1", False, "faulty"),
        ("0b2", False),
        ("2b2", False),
    }


@pytest.mark.parametrize("mirrored", [False, True])
def test_an_exponential_observer_in_either_direction_is_not_built(mirrored):
    """Which of the last 60 symbols were `a` shows in the estimate; mirrored, in the reverse estimate."""
    moves = [("s", "a", "s"), ("s", "b", "s"), ("s", "a", "a0"), ("s", "b", "b0")]
    moves += [(f"{row}{k}", event, f"{row}{k + 1}") for row in "ab" for k in range(60) for event in "ab"]
    plant, name, secret = Automaton(moves, initial="s"), "current-state-opacity", "a60"
    if mirrored:
        moves = [move[::-1] for move in moves] + [("t", "a", "t"), ("t", "b", "t")]
        plant, name = Automaton(moves, initial=["a60", "t"]), "initial-state-opacity"
    assert Case([plant], {"secret": secret}).results(properties=name)[name].verdict == "holds"


def test_a_huge_k_costs_no_more_than_for_ever():
    moves = "0a1 0a2 1b3 3b1 2b4 4b2"
    assert check(moves, "k-step-opacity", secret="1", steps=100_000)["k-step-opacity"].verdict == "holds"


def test_a_composition_of_millions_of_states_is_decided_and_replayed():
    plant = valves(12)
    blocked = Case(plant, {"fault": "block0"}).results(properties="diagnosability")["diagnosability"]
    assert blocked.values == {"delay": "69"}
    assert (
        Case(plant, {"fault": "leak0"}).results(properties="diagnosability")["diagnosability"].verdict
        == "violated"
    )
    (leak,) = (
        Case(plant, {"secret": "*|" * 13 + "blocked"}).results(properties="current-state-opacity").values()
    )
    assert leak.traces[0].steps[-1]["seen"] == "dry11"
    assert leak.traces[0].steps[-1]["estimate"].endswith("|{blocked}")


def test_a_cycle_is_found_in_a_long_production_line():
    """Machines and buffers in turn. Counting the steps that every pair can take is hopeless here."""
    parts = []
    for k in range(16):
        start, end, fail = f"start{k}", f"end{k}", f"fail{k}"
        moves = [("idle", start, "busy"), ("busy", end, "idle"), ("busy", fail, "down")]
        hidden = [fail] if k % 2 else [fail, end]
        parts.append(Automaton([*moves, ("down", f"mend{k}", "idle")], initial="idle", unobservable=hidden))
        taken = [(n + 1, f"start{k + 1}", n) for n in range(2)]
        parts.append(Automaton([(0, end, 1), (1, end, 2), *taken], initial=0))
    plant, options = Case(parts, {"fault": "fail5"}).plant(properties="diagnosability")
    assert plan(plant, options).tasks[0].attempts[0].run(Budget(60)).verdict == "violated"


def test_evidence_from_a_dense_plant_is_short():
    rng = random.Random(1)
    moves = [(x, event, rng.randrange(2000)) for x in range(2000) for event in "abc"] + [(0, "f", 1)]
    results = Case([Automaton(moves, initial=0, unobservable="f")], {"fault": "f"}).results(
        properties="diagnosability"
    )
    assert 2 < len(results["diagnosability"].traces[0].steps) < 60
