"""The ways in which the engine saves work, each against the plain way."""

import itertools
import random
from dataclasses import replace

import pytest

from benchmarks.smv.families import fifo
from benchmarks.smv.models import bridge, filter_lock, philosophers
from bmc.engines.bdd.checker import TOO_LARGE, Checker
from bmc.engines.bdd.fixpoints.fair import Fairness, fair_hull
from bmc.engines.bdd.fixpoints.saturation import Saturation
from bmc.engines.bdd.fixpoints.search import Rings, leading_to, wander
from bmc.engines.bdd.ordering.placement import place
from bmc.engines.bdd.ordering.static import arrangements
from bmc.engines.bdd.relation import Machine
from bmc.engines.bdd.space import Space
from bmc.engines.budget import Budget, OutOfTime
from bmc.result import Verdict
from bmc.smv.language.flatten import flatten
from bmc.source import Source
from encoders.smv.lower import Lowering
from tests.oracles.transition import random_system


def lowered(text):
    model, lowering = flatten(Source.of("model.smv", text)), Lowering(False)
    return lowering.system(model), [lowering.formula(spec.formula) for spec in model.specs]


def saturated(system):
    machine = Machine(Space(system), system)
    saturation = Saturation(machine)
    while saturation.grow(Budget()):
        pass
    assert saturation.reached == Rings(machine, machine.init).close(Budget())
    return saturation


def test_saturation_reaches_what_breadth_first_search_does():
    found = [saturated(random_system(random.Random(seed), bits=14)).has_events for seed in range(120)]
    assert sum(found) > 8


def test_saturation_learns_steps_that_change_several_variables():
    for text in (philosophers(8), filter_lock(3)):
        saturation = saturated(lowered(text)[0])
        assert saturation.has_events and saturation.explains


def test_events_lead_back_to_a_goal_from_the_same_states_as_steps_do(monkeypatch):
    monkeypatch.setattr("bmc.engines.bdd.fixpoints.search._SHALLOW", 0)
    systems = [random_system(random.Random(seed), bits=10) for seed in range(150)]
    rng, helped = random.Random(0), 0
    for system in (*systems, *[lowered(filter_lock(3))[0], lowered(philosophers(4))[0]] * 10):
        machine = Machine(space := Space(system), system)
        saturation = Saturation(machine)
        while saturation.grow(Budget()):
            pass
        bits = space.bits(machine.names)
        goal, barred = (
            space.literals({bit: rng.random() < 0.3 for bit in rng.choices(bits, k=3)}) for _ in range(2)
        )
        along = ~barred & rng.choice([machine.states, saturation.reached])
        plain = leading_to(machine, goal, along, Budget())
        machine.shortcut = saturation.leading_to
        assert leading_to(machine, goal, along, Budget()) == plain
        helped += saturation.leading_to(goal, along, Budget()) != goal
    assert helped > 10


def in_short_turns(fixpoint, *arguments):
    """Its value and its number of turns, each of which allows one more look at the clock than the last."""
    for turns in itertools.count(1):
        looks = itertools.count()
        try:
            return fixpoint(*arguments, Budget(cancelled=lambda: next(looks) > turns)), turns  # noqa: B023
        except OutOfTime:
            pass


def test_a_fixpoint_goes_on_from_where_its_turn_ended():
    system, (last,) = lowered(
        "MODULE main VAR x : 0..255; ASSIGN next(x) := min(x + 1, 255); INVARSPEC x = 255"
    )
    machine = Machine(space := Space(system), system)
    goal = space.term(last.atom)
    found, turns = in_short_turns(leading_to, machine, goal, space.true)
    assert found == space.true and turns < 100
    hull, turns = in_short_turns(fair_hull, machine, Fairness([]), ~goal)
    assert hull.states == space.false and turns < 100


def test_an_interrupted_search_finds_the_same_fair_states():
    interrupted = 0
    for seed in range(100):
        system = random_system(random.Random(seed), bits=8)
        machine = Machine(Space(system), system)
        question = machine, Fairness.of(machine), machine.states
        hull, turns = in_short_turns(fair_hull, *question)
        assert hull == fair_hull(*question, Budget())
        interrupted += turns > 2 and system.has_fairness
    assert interrupted > 10


def test_the_inputs_stay_in_a_relation_that_would_explode_without_them():
    system, _ = lowered(filter_lock(7))
    names = ["turn", *(variable.name for variable in system.states)]
    system = replace(system, order=tuple(names))
    machine = Machine(Space(system, room=3_000_000), system)
    rings = Rings(machine, machine.init)
    assert all(rings.grow(Budget()) for _ in range(9))


def test_processes_that_all_read_each_other_keep_their_variables_together():
    names = [name for name, bit in next(arrangements(lowered(bridge(6))[0])) if bit == 0]
    assert names[0] == "move"
    assert all(abs(names.index(f"at{k}") - names.index(f"clock{k}")) == 1 for k in range(6))


def test_placement_untangles_a_shuffled_chain():
    items = random.Random(0).sample(range(12), 12)
    order = place(items, [([k, k + 1], 1) for k in range(11)])
    assert sorted(order) == list(range(12))
    assert sum(abs(order.index(k) - order.index(k + 1)) for k in range(11)) <= 15


def test_placement_brings_partners_together_and_leaves_a_ring_alone():
    items = list(range(12))
    order = place(items, [([k, k + 6], 1) for k in range(6)])
    assert sorted(order) == items
    assert all(abs(order.index(k) - order.index(k + 6)) == 1 for k in range(6))
    assert place(items, [([k, (k + 1) % 12], 1) for k in items]) == items


def pairs(count):
    """Each a equals its b, in the worst order there is."""
    names = [f"{letter}{k}" for letter in "ab" for k in range(count)]
    equal = " & ".join(f"a{k} = b{k}" for k in range(count))
    system, (formula,) = lowered(
        f"MODULE main VAR {' '.join(f'{name} : boolean;' for name in names)} INVARSPEC {equal}"
    )
    return replace(system, order=tuple(names)), formula.atom


def test_every_rival_order_holds_each_bit_once():
    system, _ = lowered(fifo(3))
    first, *rivals = arrangements(system)
    assert len(set(first)) == len(first) and rivals
    assert all(sorted(order) == sorted(first) for order in rivals)


def test_a_better_order_takes_over_while_two_queues_are_searched(monkeypatch):
    monkeypatch.setattr("bmc.engines.bdd.manager.MAX_NODES", 3_000_000)
    system, (formula,) = lowered(fifo(5))
    checker = Checker(system)
    assert checker.invariant(formula.atom, Budget(60)).verdict is Verdict.HOLDS
    assert checker._workshop._order != next(arrangements(system, [formula.atom]))


def test_an_index_declared_after_its_array_goes_above_it(monkeypatch):
    monkeypatch.setattr("bmc.engines.bdd.manager.MAX_NODES", 300_000)
    system, formulas = lowered(
        "MODULE main VAR a : array 0..15 of 0..7; i : 0..15; INVARSPEC i < 9 | i > 8 INVARSPEC a[i] != 5"
    )
    checker = Checker(system)
    assert checker.invariant(formulas[0].atom, Budget(60)).verdict is Verdict.HOLDS
    (state,) = checker.invariant(formulas[1].atom, Budget(60)).runs[0].steps
    assert state[f"a[{state['i']}]"] == 5


def test_a_safety_formula_fails_as_early_as_it_can():
    system, (formula,) = lowered(
        "MODULE main VAR x : -4..4; INIT x = 0 TRANS abs(next(x) - x) = 1 JUSTICE x = -4 LTLSPEC G x != 2"
    )
    (run,) = Checker(system).ltl(formula, Budget(60)).runs
    assert [step["x"] - 4 for step in run.steps[:3]] == [0, 1, 2]


def test_wandering_backs_out_of_a_dead_end():
    system, (cycle,) = lowered(
        "MODULE main VAR x : 0..7; INIT x = 0 INVARSPEC x in {0, 4, 5}"
        " TRANS (x = 0 & next(x) in {1, 4}) | (x in {1, 4} & next(x) = x + 1) | (x = 5 & next(x) = 4)"
    )
    space = Space(system)
    assert wander(Machine(space, system), Budget()) == space.term(cycle.atom)


def test_a_full_manager_gives_unknown(monkeypatch):
    monkeypatch.setattr("bmc.engines.bdd.manager.MAX_NODES", 2000)
    system, term = pairs(14)
    answer = Checker(system).invariant(term, Budget())
    assert (answer.verdict, answer.method) == (Verdict.UNKNOWN, TOO_LARGE)


def test_a_multiplier_outside_the_cone_is_never_built():
    system, (formula,) = lowered(
        "MODULE main VAR a : word[32]; b : word[32]; c : word[32]; x : boolean;"
        "ASSIGN next(c) := a * b; init(x) := TRUE; next(x) := !x; SPEC AG AF x"
    )
    assert Checker(system).ctl(formula, Budget(60)).verdict is Verdict.HOLDS


def test_wide_words_that_meet_only_in_a_later_property():
    system, formulas = lowered(
        "MODULE main FROZENVAR a : word[40]; b : word[40]; INVARSPEC a = a INVARSPEC a != b + 0ud40_5"
    )
    checker = Checker(system)
    assert checker.invariant(formulas[0].atom, Budget(60)).verdict is Verdict.HOLDS
    (state,) = checker.invariant(formulas[1].atom, Budget(60)).runs[0].steps
    assert state["a"] == (state["b"] + 5) % 2**40


@pytest.mark.parametrize(("fuse", "verdict"), [(2, Verdict.HOLDS), (3, Verdict.VIOLATED)])
def test_a_variable_outside_the_cone_that_stops_every_run(fuse, verdict):
    system, (formula,) = lowered(
        "MODULE main VAR x : 0..3; fuse : 0..7; ASSIGN init(x) := 0; next(x) := (x + 1) mod 4;"
        f"INIT fuse = {fuse} TRANS next(fuse) = fuse - 1 INVARSPEC x < 3"
    )
    assert Checker(system).invariant(formula.atom, Budget()).verdict is verdict
