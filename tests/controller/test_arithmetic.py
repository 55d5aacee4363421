"""The simulator against APyTypes and against the definitions, and the realizations against scipy."""

import itertools
import random
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from apytypes import APyFixed, OverflowMode, QuantizationMode
from scipy import signal

from bmc.controller.search.batch import Lanes
from encoders.controller.design import Design, Realization, StateSpace, TransferFunction, Unrealizable
from encoders.controller.formats import Accumulator, Arithmetic, Format, Overflow, Rounding
from encoders.controller.realize import realize
from encoders.controller.simulate import IdealSystem, run
from tests.controller.designs import random_arithmetic, random_design, random_state_space, rational

QUANTIZATION = {
    Rounding.NEAREST: QuantizationMode.TIES_AWAY,
    Rounding.FLOOR: QuantizationMode.TRN,
    Rounding.ZERO: QuantizationMode.TRN_ZERO,
    Rounding.CONVERGENT: QuantizationMode.TIES_EVEN,
}
OVERFLOW = {Overflow.WRAP: OverflowMode.WRAP, Overflow.SATURATE: OverflowMode.SAT}
UNIT = ((Fraction(-1), Fraction(1)),)
AMPLE = 80


def fractions(*values):
    return tuple(Fraction(str(value)) for value in values)


def fixed(word, int_bits, frac_bits):
    return APyFixed(word % 2 ** (int_bits + frac_bits), int_bits=int_bits, frac_bits=frac_bits)


def word_of(number):
    bits = number.to_bits()
    return bits - (bits >> number.bits - 1 << number.bits)


def cast(number, int_bits, frac_bits, rounding, overflow=Overflow.WRAP):
    rounded = number.cast(int_bits=AMPLE, frac_bits=frac_bits, quantization=QUANTIZATION[rounding])
    fitted = rounded.cast(int_bits=int_bits, frac_bits=frac_bits, overflow=OVERFLOW[overflow])
    # After a wrap from several limbs APyTypes 0.5 keeps the old sign bits, and a later cast would see them.
    return fixed(fitted.to_bits(), int_bits, frac_bits)


def quantized(value, layout, wires=True):
    if wires and abs(value) == 1:
        return fixed(int(value), 2, 0)
    long = fixed(int(value * 2**200), AMPLE, 200)
    return cast(long, layout.int_bits, layout.frac_bits, Rounding.NEAREST, Overflow.SATURATE)


def stored(arithmetic, coefficients, operands):
    """One sum of products in APyTypes, from the file's settings alone."""
    words, mode = arithmetic.signal, arithmetic.accumulator
    whole = words.frac_bits + arithmetic.coefficient.frac_bits
    int_bits = arithmetic.accumulator_int_bits or (words.int_bits if mode is Accumulator.NARROW else AMPLE)
    frac_bits = arithmetic.accumulator_frac_bits or (whole if mode is Accumulator.WIDE else words.frac_bits)
    register = (
        int_bits,
        frac_bits,
        arithmetic.rounding,
        arithmetic.accumulator_overflow or arithmetic.overflow,
    )
    total = fixed(0, 1, 0)
    for coefficient, operand in zip(coefficients, operands, strict=True):
        product = quantized(coefficient, arithmetic.coefficient) * operand
        total = cast(total + cast(product, *register), *register)
    return cast(total, words.int_bits, words.frac_bits, arithmetic.rounding, arithmetic.overflow)


def arithmetics():
    for frac_bits, *modes in itertools.product((3, 14, 61), Rounding, Overflow, Accumulator):
        yield Arithmetic(Format(2, frac_bits), Format(2, frac_bits), *modes)
    yield from (random_arithmetic(random.Random(seed), 5) for seed in range(120))


def random_inputs(rng, datapath, samples):
    return [[rng.randint(entry.least, entry.most) for entry in datapath.inputs] for _ in range(samples)]


def test_state_space_equals_apytypes_bit_for_bit():
    overflows = 0
    for seed, arithmetic in enumerate(arithmetics()):
        rng, words = random.Random(seed), arithmetic.signal
        system = random_state_space(rng, 2, 2, 1)
        datapath = realize(Design(system, arithmetic, ((Fraction(-2), Fraction(2)),) * 2))
        state = [quantized(value, words, wires=False) for value in system.x0 or fractions(0, 0)]
        for sample in run(datapath, random_inputs(rng, datapath, 12)):
            operands = state + [
                fixed(sample.values[u], words.int_bits, words.frac_bits) for u in ("u1", "u2")
            ]
            assert sample.values["y1"] == word_of(stored(arithmetic, system.c[0] + system.d[0], operands))
            state = [stored(arithmetic, a + b, operands) for a, b in zip(system.a, system.b, strict=True)]
            assert sample.following == tuple(map(word_of, state))
            overflows += bool(sample.overflows)
    assert overflows > 100


@pytest.mark.parametrize("form", ["DFI", "DFII", "TDFII"])
def test_direct_forms_equal_apytypes_bit_for_bit(form):
    b, (_, a1, a2) = fractions(0.31, -0.77, 0.43), fractions(1, -0.93, 0.52)
    function = TransferFunction(tuple(2 * value for value in b), (Fraction(2), 2 * a1, 2 * a2))
    for seed, arithmetic in enumerate(itertools.islice(arithmetics(), 0, None, 3)):
        datapath, words = realize(Design(function, arithmetic, UNIT, Realization(form))), arithmetic.signal
        u1 = u2 = s1 = s2 = fixed(0, 1, 0)
        for sample in run(datapath, random_inputs(random.Random(seed), datapath, 12)):
            u = fixed(sample.values["u1"], words.int_bits, words.frac_bits)
            if form == "DFI":
                y = stored(arithmetic, [*b, -a1, -a2], [u, u1, u2, s1, s2])
                u1, u2, s1, s2 = u, u1, y, s1
            elif form == "DFII":
                w = stored(arithmetic, [1, -a1, -a2], [u, s1, s2])
                y, s1, s2 = stored(arithmetic, b, [w, s1, s2]), w, s1
            else:
                y = stored(arithmetic, [b[0], 1], [u, s1])
                s1, s2 = (
                    stored(arithmetic, [b[1], -a1, 1], [u, y, s2]),
                    stored(arithmetic, [b[2], -a2], [u, y]),
                )
            assert sample.values["y1"] == word_of(y)


@pytest.mark.parametrize("realization", Realization)
@pytest.mark.parametrize("delay", [0, 1, 3])
def test_every_realization_has_the_transfer_function(realization, delay):
    num, den = [0] * delay + [0.1, 0.2, 0.15], [2, -1, 0.5, 0.2, 0.1]
    function = TransferFunction(fractions(*num), fractions(*den))
    arithmetic = Arithmetic(Format(20, 40), Format(10, 40))
    datapath = realize(Design(function, arithmetic, UNIT, realization, Fraction(1, 2)))
    inputs = random_inputs(random.Random(0), datapath, 12)
    expected = signal.lfilter(num, den, [row[0] for row in inputs])
    assert [float(rational(y)) for (y,) in IdealSystem(datapath).run(inputs)] == pytest.approx(
        expected, abs=1
    )
    assert [sample.values["y1"] for sample in run(datapath, inputs)] == pytest.approx(expected, abs=1e5)


def test_closed_loops_round_only_the_controller():
    plant = StateSpace(
        (fractions(0.9),), (fractions(0.3),), (fractions(0.7),), (fractions(0),), fractions(0.33)
    )
    arithmetic = Arithmetic(Format(3, 3), Format(3, 3), Rounding.FLOOR)
    with_gain = Design(plant, arithmetic, UNIT, gain=(fractions(0.6),))
    with_plant = Design(TransferFunction(fractions(0.6), fractions(1)), arithmetic, UNIT, plant=plant)
    laws = (lambda r, x: r + -5 * (x // 1) // 8, lambda r, x: 5 * (r - x * Fraction("0.7") // 1) // 8)
    for design, law in zip((with_gain, with_plant), laws, strict=True):
        x = Fraction("0.33") * 8
        for sample in run(realize(design), [[8], [-3], [5], [0], [7]]):
            assert rational(sample.values["y1"]) == Fraction("0.7") * x
            x = Fraction("0.9") * x + Fraction("0.3") * law(sample.values["u1"], x)


def test_a_loop_without_a_delay_is_refused():
    gain = TransferFunction(fractions(0.5), fractions(1))
    with pytest.raises(Unrealizable, match="no delay"):
        realize(Design(gain, Arithmetic(Format(3, 3), Format(3, 3)), UNIT, plant=gain))


def test_a_narrow_partial_sum_may_wrap_and_come_back_but_not_saturate():
    system = StateSpace((), (), ((),), (fractions(1, 1, -1),))
    narrow = Arithmetic(Format(2, 2), Format(2, 2), accumulator=Accumulator.NARROW)
    for overflow, word, overflows in ((Overflow.WRAP, 4, {}), (Overflow.SATURATE, 3, {"y1": 4})):
        datapath = realize(Design(system, replace(narrow, overflow=overflow), UNIT * 3))
        (sample,) = run(datapath, [[4, 4, 4]])
        assert (sample.values["y1"], sample.overflows) == (word, overflows)


@pytest.mark.parametrize("frac_bits", [4, 28, 29, 30, 31, 61])
def test_lanes_equal_the_simulator_on_both_sides_of_int64(frac_bits):
    for seed in range(25):
        datapath = realize(random_design(seed, frac_bits, loops=False))
        lanes, rng, words = Lanes(datapath), random.Random(seed), datapath.arithmetic.signal
        for _ in range(4):
            state = [
                rng.choice([words.least, words.most, rng.randint(words.least, words.most)])
                for _ in datapath.delays
            ]
            (inputs,) = random_inputs(rng, datapath, 1)
            batch = lanes.step([lanes.words([w]) for w in state], [lanes.words([w]) for w in inputs])
            (sample,) = run(datapath, [inputs], tuple(state))
            assert {name: int(value[0]) for name, value in batch.values.items()} == sample.values
            assert np.any(batch.overflowed) == bool(sample.overflows)
