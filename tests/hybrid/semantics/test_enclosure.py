"""Validated motions, against closed forms and a floating-point integrator."""

import random
from fractions import Fraction

import mpmath
import pytest
from scipy.integrate import solve_ivp

from bmc.hybrid.semantics.motion import Motion
from encoders.hybrid.logic.intervals import bounds
from encoders.hybrid.logic.terms import Inexact, value_of
from tests.hybrid.helpers import exactly, model_of, problem


def motion_of(ode, until, **start):
    (statement,) = model_of(problem(f"[{{{ode}}}] true")).program.steps
    return statement, Motion(statement, exactly(**start), (), Fraction(until), 10)


@pytest.mark.parametrize(
    ("ode", "start", "solution"),
    [
        ("x' = -x", {"x": 20}, lambda t: 20 * mpmath.exp(-t)),
        ("x' = -y, y' = x", {"x": 1, "y": 0}, mpmath.cos),
        ("x' = 1/x", {"x": 1}, lambda t: mpmath.sqrt(1 + 2 * t)),
        ("x' = -x^3", {"x": 1}, lambda t: 1 / mpmath.sqrt(1 + 2 * t)),
        ("x' = x^(1/3)", {"x": 1}, lambda t: (1 + 2 * t / 3) ** 1.5),
        ("x' = exp(-x)", {"x": 0}, lambda t: mpmath.log(1 + t)),
        ("x' = cos(x)", {"x": 0}, lambda t: mpmath.asin(mpmath.tanh(t))),
        ("x' = sin(t), t' = 1", {"x": 0, "t": 0}, lambda t: 1 - mpmath.cos(t)),
        ("x' = min(1, 2 - x)", {"x": 0}, lambda t: 2 - mpmath.exp(1 - t)),
        ("x' = abs(x) + 1", {"x": -1}, lambda t: mpmath.exp(t) / 2 - 1),
    ],
)
def test_it_encloses_the_closed_form_tightly(ode, start, solution):
    low, high = bounds(motion_of(ode, 2, **start)[1].at(Fraction(2))["x"])
    with mpmath.workprec(400):
        assert low <= Fraction(str(solution(mpmath.mpf(2)))) <= high
    assert high - low < 1e-9


@pytest.mark.parametrize("seed", range(8))
def test_it_agrees_with_numerical_integration(seed):
    chance = random.Random(seed)
    parts = ["1", "x", "y", "x*y", "x^2", "1/(2 + y^2)", "max(x, y)"]
    rates = [" + ".join(f"({chance.choice([-1, 0.5])})*{m}" for m in chance.sample(parts, 3)) for _ in "xy"]
    ode, motion = motion_of(f"x' = {rates[0]}, y' = {rates[1]}", "0.5", x=0.3, y=-0.2)

    def speeds(time, state):
        return [value_of(rate, dict(zip("xy", state, strict=True))) for _, rate in ode.rates]

    expected = solve_ivp(speeds, (0, 0.5), [0.3, -0.2], rtol=1e-11, atol=1e-12).y[:, -1]
    found = motion.at(Fraction(1, 2))
    assert [float(bounds(found[name])[0]) for name in "xy"] == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("domain", "duration", "stays"),
    [
        ("y >= 0", "3.14159", True),
        ("y >= 0", "3.1416", False),
        ("y >= 0", "7", False),
        ("y <= 0", "0.001", False),
        ("x <= 1", "6", True),
        ("y < 0.999999", "3", False),
        ("y < 1.000001", "3", True),
        ("x^2 + y^2 = 1", "9", True),
        ("x > 0 | y > 0.1", "3", True),
        ("x > 0.5 | y > 0.9", "2", False),
    ],
)
def test_a_domain_must_hold_at_every_moment(domain, duration, stays):
    _, motion = motion_of(f"x' = -y, y' = x & {domain}", duration, x=1, y=0)
    assert motion.stays(Fraction(duration), None, 0) == stays


@pytest.mark.parametrize("ode", ["x' = x^2", "x' = -1/x"])
def test_a_solution_that_ends_is_not_followed_past_its_end(ode):
    with pytest.raises(Inexact):
        motion_of(ode, 2, x=1)[1].at(Fraction(2))
