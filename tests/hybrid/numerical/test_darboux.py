"""Darboux polynomials, planted in random fields."""

import random

import pytest

from bmc.hybrid.numerical.darboux import Field
from encoders.hybrid.logic.polynomial import constant, variable

X, Y = variable("x"), variable("y")


def linear(chance):
    return X * chance.choice([-2, -1, 1, 3]) + Y * chance.choice([-1, 1, 2]) + constant(chance.randint(-2, 2))


def derivative(rates, p):
    return p.derivative("x") * rates["x"] + p.derivative("y") * rates["y"]


@pytest.mark.parametrize("seed", range(5))
def test_a_planted_polynomial_is_found_and_every_other_is_one(seed):
    chance = random.Random(seed)
    planted, turn = linear(chance) + (X * X + Y * Y * 2) * (seed % 2), linear(chance)
    rates = {
        "x": planted * chance.randint(1, 3) - turn * planted.derivative("y"),
        "y": planted * chance.randint(-3, -1) + turn * planted.derivative("x"),
    }
    found = list(Field(rates, lambda: None).darboux_polynomials())
    # Several may share a cofactor, and then any basis of them is right.
    cofactor = derivative(rates, planted).quotient(planted)
    assert any(not derivative(rates, p) - cofactor * p for p in found)
    for p in found:
        assert not derivative(rates, p) - derivative(rates, p).quotient(p) * p


def test_an_energy_with_a_parameter_is_found_once():
    rates = {"x": Y, "y": -variable("k") * X - X**3}
    [energy] = Field(rates, lambda: None).first_integrals()
    assert energy.mentions(["k"]) and not derivative(rates, energy)
