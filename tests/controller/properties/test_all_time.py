"""Without a bound the question is about all time: late faults are found, and a bounded pass is no answer."""

import json
from dataclasses import replace
from fractions import Fraction

import pytest

from bmc.controller.replay import replay
from encoders.controller.realize import realize
from encoders.controller.simulate import run
from tests.controller.designs import checked, random_design, rational, reachable
from tests.controller.test_commands import loaded, one, words

FIR = "b = fir1(64, 0.3); int_bits = 1; frac_bits = 15;"
CREEPING = "num = 2^-14; den = [1 -1]; int_bits = 4; frac_bits = 20; input_range = [-1 1.25];"
SLOW_LOOP = """plant = tf(0.001, [1 -0.999], 1); controller = pid(0.5, 0.0006, 0, 0, 1);
int_bits = 5; frac_bits = 11; accumulator = 'wide';"""
STALLING = """Ts = 1e-4; plant = c2d(tf(2, [0.2 1]), Ts); controller = pid(1, 6, 0, 0, Ts);
int_bits = 4; frac_bits = 12; accumulator = 'wide'; tsr = 1; p = 2;"""


def test_a_long_filter_overflows_after_the_default_bound():
    result, bounded = one(FIR, "overflow"), one(FIR, "overflow", bound=20)
    assert (result.verdict, result.values["sample"]) == ("violated", "32")
    assert (bounded.verdict, bounded.scope) == ("holds", "bounded")
    assert "fails later, at sample 32" in words(bounded)


def test_a_fault_over_100_000_samples_deep_is_small_on_disk_and_replays(cli, tmp_path):
    (tmp_path / "model.m").write_text(CREEPING)
    (result,) = cli("check", "model.m", "--property", "overflow", "--json").results
    # 80 LSB are added at each sample, and 2^23 do not fit.
    assert int(result["values"]["sample"]) == -(-(2**23) // 80) - 1
    (saved,) = (tmp_path / "bmc-out").glob("*.json")
    assert saved.stat().st_size < 10_000
    assert json.loads(saved.read_text())["result"]["evidence"]["inputs"] == [[104_858, "1.25"]]
    assert cli("replay", saved).status == 1


def test_a_late_error_around_a_plant_replays_and_its_inputs_cannot_be_forged():
    result, (model, options) = one(SLOW_LOOP, "quantization-error", limit=0.25), loaded(SLOW_LOOP, limit=0.25)
    assert result.verdict == "violated"
    assert result.traces[0].first > 500
    assert result.traces[0].headings["u1"] == "r"
    assert replay(model, options, result, False).reproduced
    samples = result.traces[0].first + len(result.traces[0].steps)
    for inputs in (
        None,
        [],
        [[samples, "0"]],
        [[samples, "9"]],
        [[10**12, "1"]],
        [[-1, "1"]],
        [["x"]],
        [[samples]],
    ):
        assert not replay(model, options, replace(result, evidence={"inputs": inputs}), False).reproduced


def test_a_limit_inside_the_bracket_ends_by_itself_and_says_how_far_it_is_clear():
    text = "num = [0.0201 0.0402 0.0201]; den = [1 -1.561 0.6414]; int_bits = 3; frac_bits = 21;"
    measured = one(text, "quantization-error")
    reached, proved = (Fraction(measured.values[name]) for name in ("reached", "proved"))
    assert (measured.verdict, measured.scope) == ("measured", "unbounded")
    result = one(text, "quantization-error", limit=float(proved - (proved - reached) / 3))
    assert result.verdict == "unknown"
    assert f"clear for the first {result.bound} samples" in result.summary


def test_overflow_for_all_time_agrees_with_all_reachable_states():
    verdicts = []
    for seed in range(600, 680):
        datapath = realize(design := random_design(seed, loops=False))
        if len(datapath.delays) <= 3:
            overflows = any(sample.overflows for sample in reachable(datapath))
            verdicts.append((result := checked("overflow", design, None)).verdict)
            assert result.verdict == ("violated" if overflows else "holds"), seed
            assert result.verdict != "holds" or result.scope == "unbounded"
    assert len(set(verdicts)) == 2


def test_a_cycle_longer_than_the_default_bound_is_found():
    text = "A = [0.9951 0.0980; -0.0980 0.9951]; B = [1; 0]; C = [1 0]; D = 0; int_bits = 4; frac_bits = 12;"
    result = one(text, "limit-cycle")
    assert result.verdict == "violated"
    assert int(result.values["period"]) > 20
    assert replay(*loaded(text), result, False).reproduced


def test_settling_is_judged_on_the_implementation_with_the_linear_figure_beside_it():
    result = one(STALLING, "settling-time")
    assert result.verdict == "violated"
    assert "0.9371" in result.summary
    assert Fraction(result.values["linear_settling_time"]) < 1
    assert replay(*loaded(STALLING), result, False).reproduced
    finer = {"frac_bits": 20}
    assert one(STALLING, "settling-time", settings=finer).is_proof()
    assert not replay(*loaded(STALLING, settings=finer), result, True).reproduced


def test_a_response_that_sticks_inside_its_band_is_proved_by_repeating():
    """The roundings could add up to more than the band, but these do not."""
    text = """plant = tf(0.07, [1 -0.9], 1); controller = pid(0.5, 0.0625, 0, 0, 1); accumulator = 'wide';
    int_bits = 4; frac_bits = 8; tsr = 200; p = 5;"""
    assert one(text, "settling-time").is_proof()
    assert one(text, "settling-time", settings={"p": 0.5}).verdict == "violated"


@pytest.mark.parametrize("seed", range(12))
def test_step_verdicts_agree_with_a_long_exact_run(seed):
    pole, bits = Fraction(50 + 4 * seed, 100), 5 + seed % 4
    text = f"""num = {float(1 - pole + Fraction(1, 4))}; den = [1 {-float(pole)} 0.25];
    int_bits = 3; frac_bits = {bits};
    rounding = '{("floor", "nearest", "zero")[seed % 3]}'; ts = 1; tsr = 6; p = 4; overshoot_limit = 3;"""
    datapath = loaded(text)[0].datapath()
    outputs = [rational(sample.values["y1"]) / 2**bits for sample in run(datapath, [[2**bits]] * 400)]
    settles, stays_low = (
        all(abs(y - 1) <= Fraction(4, 100) for y in outputs[6:]),
        max(outputs) <= Fraction(103, 100),
    )
    for name, holds in (("settling-time", settles), ("overshoot", stays_low)):
        result = one(text, name)
        assert (result.verdict, result.scope) == ("holds" if holds else "violated", "unbounded")
        assert holds or replay(*loaded(text), result, False).reproduced
