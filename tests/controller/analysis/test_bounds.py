"""Bounds at sizes that enumeration cannot reach: against exact responses, and against long searches."""

from fractions import Fraction

import numpy as np
import pytest

from bmc.controller.analysis.response import responses
from bmc.controller.explain.numbers import brief, down, exact, up
from encoders.controller.design import Design, TransferFunction
from encoders.controller.formats import Accumulator, Arithmetic, Format, Ratio
from encoders.controller.realize import realize
from encoders.controller.simulate import IdealSystem
from tests.controller.designs import checked, random_design

UNIT = ((Fraction(-1), Fraction(1)),)


def first_order(pole, frac_bits, gain="0.001"):
    function = TransferFunction((Fraction(gain),), (Fraction(1), -Fraction(pole)))
    layout = Format(2, frac_bits)
    return Design(function, Arithmetic(layout, layout, accumulator=Accumulator.WIDE), UNIT)


def test_responses_enclose_the_exact_ones():
    for seed in range(30):
        datapath = realize(random_design(seed, 20))
        free, impulses = IdealSystem(datapath).responses(40)
        ideal = responses(datapath, [], 40).ideal
        for column, truth in [*enumerate(impulses), (-1, free)]:
            for lag, row in np.ndindex(40, len(datapath.outputs)):
                value, error = (float(part[lag, row, column]) for part in (ideal.values, ideal.errors))
                assert abs(Fraction(value) - truth[lag][row]) <= error <= 1e-6 * (1 + abs(value))


@pytest.mark.parametrize("pole", ["0.5", "0.999", "0.99999"])
def test_the_tail_covers_the_rest_of_a_geometric_series(pole):
    ideal = responses(realize(first_order(pole, 30)), [], 5).ideal
    total = Fraction("0.001") / (1 - Fraction(pole))
    covered = float(ideal.values[:, 0, 0].sum() + ideal.errors[:, 0, 0].sum() + ideal.tail[0, 0])
    assert total <= covered * (1 + 1e-15) <= total * Fraction("1.001")


def test_a_bound_for_all_time_covers_long_searches():
    unbounded = 0
    for seed in range(16):
        design = random_design(seed, [6, 14, 29, 61][seed % 4])
        forever = checked("quantization-error", design, 1).values.get("proved_for_all_time")
        if forever:
            unbounded += 1
            assert Fraction(checked("quantization-error", design, 40).values["reached"]) <= Fraction(
                forever
            ), seed
    assert unbounded > 5


@pytest.mark.parametrize("frac_bits", [14, 30, 62])
def test_the_bracket_is_narrow_at_any_word_length(frac_bits):
    values = checked("quantization-error", first_order("0.83", frac_bits, "0.13"), 20).values
    assert Fraction("0.9") < Fraction(values["reached"]) / Fraction(values["proved"]) <= 1


def test_the_search_steers_every_tap_of_a_delay_line():
    taps, layout = tuple(Fraction(k * k % 89 + 3, 997) for k in range(16)), Format(2, 12)
    design = Design(TransferFunction(taps, (Fraction(1),)), Arithmetic(layout, layout), UNIT)
    values = checked("quantization-error", design, 20, Fraction(1)).values
    assert Fraction(values["reached"]) > Fraction("0.95") * Fraction(values["proved"])


def test_an_error_that_passes_the_limit_late_is_not_proved_for_all_time():
    design = first_order("0.9917", 12, "0.0083")
    early = checked("quantization-error", design, 10, Fraction("0.01"))
    assert (early.verdict, early.scope) == ("holds", "bounded")
    assert checked("quantization-error", design, 400, Fraction("0.01")).verdict == "violated"


def test_a_system_that_grows_past_floating_point_is_still_refuted():
    layout = Format(12, 4)
    function = TransferFunction((Fraction(1),), (Fraction(1), Fraction("-900.1")))
    design = Design(function, Arithmetic(layout, layout), UNIT)
    assert checked("overflow", design, 300).verdict == "violated"
    result = checked("quantization-error", design, 300, Fraction(1))
    assert result.verdict == "violated"
    assert "proved" not in result.values


def test_numbers_are_exact_or_rounded_the_stated_way():
    assert [exact(Ratio(3, 16)), exact(Ratio(-2, 6)), exact(0), exact(Ratio(1, 2**64))[-6:]] == [
        "0.1875",
        "-1/3",
        "0",
        "890625",
    ]
    third = Fraction(1, 3)
    assert [down(third, 3), up(third, 3), down(-third, 3), brief(2 * third, 3)] == [
        "0.333",
        "0.334",
        "-0.334",
        "0.667",
    ]
    assert up(1 + Fraction(1, 10**40), 3) == "1.01"
    assert exact(Ratio(10**900, 3 * 10**902)) == "1/300"
    assert exact(Ratio(10**900 + 1, 3 * 10**1000)) == "3.3333333333333333333e-101"
    assert exact(Ratio(1, 3), is_rough=True) == "0.33333333333333333333"
