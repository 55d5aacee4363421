"""The compiled loop against `step` on exact numbers."""

import random
from fractions import Fraction

import pytest

from bmc.controller.semantics.record import record
from encoders.controller.realize import realize
from encoders.controller.simulate import run
from tests.controller.designs import random_design, rational
from tests.controller.support import load


def assert_encloses(datapath, inputs):
    names = list(datapath.types)
    found, samples = record(datapath, inputs, names=names), list(run(datapath, inputs))
    for name, column in found.columns.items():
        assert Fraction(column.radius, column.scale) < 2**-60
        for k, sample in enumerate(samples):
            if isinstance(true := sample.values[name], float):
                assert str(column.at(k)) == str(true)
            else:
                assert abs(rational(column.at(k)) - rational(true)) <= Fraction(
                    column.radius, column.scale
                ), (name, k)
    assert found.fault == next(((k, name) for k, s in enumerate(samples) for name in s.faults), None)


@pytest.mark.parametrize("samples", [12, 300])
def test_every_signal_of_random_designs_is_enclosed(samples):
    for seed in range(60 if samples < 100 else 12):
        datapath, rng = realize(random_design(seed, frac_bits=6)), random.Random(seed)
        inputs = [[rng.randint(e.least, e.most) for e in datapath.inputs] for _ in range(samples)]
        assert_encloses(datapath, inputs)
        assert_encloses(datapath.ideal, inputs)


def test_a_plant_that_creeps_up_to_a_rounding_boundary_is_never_taken_across_it():
    text = "plant = tf(0.3, [1 -0.7], 1); num = 0; den = 1; int_bits = 4; frac_bits = 8; rounding = 'floor';"
    datapath = load(text.replace("num = 0", "num = 1")).datapath()
    assert_encloses(datapath, [[64]] * 5 + [[0]] * 600)


def test_the_precision_of_a_stable_system_does_not_grow_with_the_run():
    ideal = load("[b, a] = butter(4, 0.05); int_bits = 4; frac_bits = 28;").datapath().ideal
    column = record(ideal, [[1000]] * 20_000, names=["y1"]).columns["y1"]
    assert column.scale.bit_length() < 1500
    assert float(rational(column.at(-1))) == pytest.approx(1000, rel=1e-9)
