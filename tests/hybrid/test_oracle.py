"""The checker against brute force, on seeded random programs."""

import os
import random
from fractions import Fraction

import pytest
from scipy.integrate import solve_ivp

from bmc.engines.budget import Budget
from bmc.hybrid.proof.differential import Motion
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.semantics.conform import makes_step
from encoders.hybrid.logic.formulas import both, compare, holds, substitute
from encoders.hybrid.logic.syntax import TRUE, Name, Number
from encoders.hybrid.logic.terms import value_of
from encoders.hybrid.modelplex.conditions import conditions_of
from encoders.hybrid.programs.flow import solve
from tests.hybrid import oracle
from tests.hybrid.helpers import derived_of, model_of, problem, safety

SEEDS = range(int(os.environ.get("BMC_SEEDS", "14")))
BOUND = 2


def least_unsafe_depth(body, safe):
    states = [{"x": Fraction(x), "v": Fraction(0), "a": Fraction(0), "t": Fraction(0)} for x in (0, 1)]
    for depth in range(BOUND + 1):
        if not all(map(safe.meaning, states)):
            return depth
        found = {tuple(after.items()) for state in states[:300] for after in body.meaning(state)}
        states = [dict(items) for items in sorted(found)]
    return None


@pytest.mark.parametrize("seed", SEEDS)
def test_safety_agrees_with_simulation(seed):
    chance = random.Random(seed)
    body, safe = oracle.cycle(chance), oracle.formula(chance)
    while not all(safe.meaning({"x": x, "v": 0}) for x in (0, 1)):
        safe = oracle.formula(chance)
    result = safety(
        problem(f"(x = 0 | x = 1) & v = 0 & a = 0 -> [{{{body.text}}}*] {safe.text}"), bound=BOUND
    )
    if result.verdict == "violated":
        assert not safe.meaning(
            {"v": 0} | {name: Fraction(text) for name, text in result.traces[0].steps[-1].items()}
        )
    if (depth := least_unsafe_depth(body, safe)) is not None:
        assert result.verdict == "violated"
        assert int(result.values["iterations"]) <= depth
    assert result.verdict != "unknown"


@pytest.mark.parametrize("seed", SEEDS)
def test_a_safe_program_is_proved(seed):
    """The loop ends with a test of the safety condition, so it is safe, and its own invariant."""
    chance = random.Random(3000 + seed)
    body, safe = oracle.cycle(chance), oracle.formula(chance)
    while not all(safe.meaning({"x": x, "v": 0}) for x in (0, 1)):
        safe = oracle.formula(chance)
    result = safety(
        problem(f"(x = 0 | x = 1) & v = 0 & a = 0 -> [{{{body.text} ?{safe.text};}}*] {safe.text}")
    )
    assert result.is_proof() and result.certificate


@pytest.mark.parametrize("seed", SEEDS)
def test_monitor_accepts_the_steps_of_the_program_and_no_others(seed):
    chance = random.Random(1000 + seed)
    body = oracle.cycle(chance, clock=seed % 3 > 0)
    model, derived = derived_of(problem(f"[{{{body.text}}}*] true"))
    for _ in range(12):
        before = {name: chance.choice(oracle.VALUES) for name in model.variables}
        reached = body.meaning(before)
        for after in chance.sample(reached, min(3, len(reached))):
            assert makes_step(model, before, after, errors={}, moves=True) is not False
            assert holds(derived.formula, model.step(before, after)) or not derived.faithful
        for near in chance.choices([*reached, before], k=4):
            name = chance.choice(model.state)
            after = {**near, name: near[name] + chance.choice([-1, Fraction(1, 2), 2])}
            expected = makes_step(model, before, after, errors={}, moves=True)
            accepted = holds(derived.formula, model.step(before, after))
            assert expected is None or accepted == expected or (expected and not derived.faithful)


def random_polynomial(chance, monomials):
    return " + ".join(f"({chance.choice([-2, -1, 1, 2])})*{m}" for m in chance.sample(monomials, 2))


@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_learnt_of_an_unsolved_ode_holds_along_numerical_solutions(seed):
    chance = random.Random(2000 + seed)
    rates = [random_polynomial(chance, ["1", "x", "y", "x*y", f"{name}*{name}"]) for name in "xy"]
    goals = [f"{random_polynomial(chance, ['1', 'x', 'y', 'x*x', 'y*y'])} {r} 0" for r in (">", ">=", "!=")]
    model = model_of(problem(f"[{{x' = {rates[0]}, y' = {rates[1]}}}] ({' & '.join(goals)})"))
    (ode,) = model.program.steps
    flow = solve(ode, {}, lambda stem: Name(f"{stem}#"))
    x, y = start = [Fraction(chance.randint(-4, 4), 2) for _ in "xy"]
    known = [compare(Name(n), "=", Number(v)) for n, v in zip("xy", start, strict=True)]
    motion = Motion(Prover(Budget(60)), flow, [*known, compare(Name(flow.time), ">=")])
    motion.explore()
    motion.pursue([substitute(model.safe, flow.now)])

    def speeds(time, state):
        return [value_of(rate, dict(zip("xy", state, strict=True))) for _, rate in ode.rates]

    def escapes(time, state):
        return max(map(abs, state)) - 20

    escapes.terminal = True
    path = solve_ivp(speeds, (0, 3), [float(x), float(y)], events=escapes, rtol=1e-10, atol=1e-12)
    # Each comparison is given room for the error of integration.
    errors = dict.fromkeys(flow.unsolved, Fraction(1, 10**5))
    learnt = conditions_of(TRUE, both(*motion.learnt), errors)
    for time, *state in list(zip(path.t, *path.y, strict=True))[::4]:
        values = dict(zip((flow.time, "x#", "y#"), map(Fraction, (time, *state)), strict=True))
        assert learnt.accepts({"x": x, "y": y, **values})
