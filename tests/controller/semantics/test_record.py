"""The compiled loop against `step` on exact numbers."""

import itertools
import random
from fractions import Fraction

import pytest

from bmc.controller.search.deep import level
from bmc.controller.semantics.record import record, simulator_of
from encoders.controller.realize import realize
from encoders.controller.simulate import run, same_state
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


@pytest.mark.parametrize(
    "settings",
    [
        "int_bits = 1; frac_bits = 9;",
        "int_bits = 1; frac_bits = 9; rounding = 'floor'; accumulator = 'narrow'; overflow = 'saturate';",
        "int_bits = 2; frac_bits = 62; accumulator = 'wide'; rounding = 'convergent'; realization = 'DFII';",
        "int_bits = 2; frac_bits = 31; rounding = 'zero'; formats.y1 = [1 5]; coefficient_bits = 40;",
        "int_bits = 2; frac_bits = 9; output_limit = [-0.3 0.4]; input_limit = [-0.9 Inf];",
        "number_type = 'float32'; output_limit = [-0.3 0.4];",
        "number_type = 'float32'; fused = true; adc_bits = 12;",
        "number_type = 'float32'; fused = true; input_range = [-1e-38 1e-38];",
        "number_type = 'float32'; fused = true; input_range = [-3e38 3e38];",
        "number_type = 'float64'; input_range = [-1e-307 1e-307];",
    ],
)
def test_a_filter_simulated_by_columns_equals_one_simulated_by_samples(monkeypatch, settings):
    monkeypatch.setattr("bmc.controller.semantics.record._LONG_FILTER", 0)
    datapath = load(f"num = [0.9 -0.7 0 1 0.33 -0.001 0.5]; den = 1; {settings}").datapath()
    rng, (entry,) = random.Random(0), datapath.inputs
    for graph, samples in itertools.product((datapath, datapath.ideal), (3, 60)):
        inputs = [[level(entry, rng.uniform(-1, 1))] for _ in range(samples)]
        assert simulator_of(graph).is_long_filter
        assert_encloses(graph, inputs)
        *_, last = run(graph, inputs)
        assert same_state(record(graph, inputs).final, last.following)


def test_a_fused_operation_on_columns_rounds_once(monkeypatch):
    """The double nearest to this sum is halfway between two singles, and the sum itself is not."""
    monkeypatch.setattr("bmc.controller.semantics.record._LONG_FILTER", 0)
    datapath = load("num = [1 1+2^-23]; den = 1; number_type = 'float32'; fused = true;").datapath()
    first, second = (1 - Fraction(1, 2**23)) / 2**25, Fraction(1, 2) + Fraction(1, 2**24)
    assert record(datapath, [[first], [second]], names=["y1"]).columns["y1"].values[1] == second


def test_a_plant_that_creeps_up_to_a_rounding_boundary_is_never_taken_across_it():
    text = "plant = tf(0.3, [1 -0.7], 1); num = 0; den = 1; int_bits = 4; frac_bits = 8; rounding = 'floor';"
    datapath = load(text.replace("num = 0", "num = 1")).datapath()
    assert_encloses(datapath, [[64]] * 5 + [[0]] * 600)


def test_the_precision_of_a_stable_system_does_not_grow_with_the_run():
    ideal = load("[b, a] = butter(4, 0.05); int_bits = 4; frac_bits = 28;").datapath().ideal
    column = record(ideal, [[1000]] * 20_000, names=["y1"]).columns["y1"]
    assert column.scale.bit_length() < 1500
    assert float(rational(column.at(-1))) == pytest.approx(1000, rel=1e-9)
