"""Designs with limits: their meaning against a plain simulator, and their verdicts against enumeration."""

import math
import random
from fractions import Fraction

import pytest

from bmc.controller import check
from bmc.controller.analysis.cuts import linearized
from bmc.controller.certify import certify
from bmc.controller.replay import replay
from bmc.engines.budget import Budget
from bmc.errors import InputError
from encoders.controller.simulate import run
from tests.controller.designs import largest_error, periods, rational, reachable
from tests.controller.test_commands import EXAMPLES, loaded, results, words

SCHEMES = ("none", "clamp", "conditional", "back-calculation")
FORMULAS = {"ForwardEuler": 0, "BackwardEuler": 1, "Trapezoidal": Fraction(1, 2)}
LOOP = """Ts = 0.125; plant = tf(0.146, [1 -0.927], Ts); controller = pid(0.8125, 1, 0, 0, Ts);
output_limit = [-1 1]; anti_windup = 'clamp'; int_bits = 6; frac_bits = 12;"""


def one(text, name, **options):
    """As the runner does: the evidence is replayed, and the certificate checked."""
    result, (model, options) = results(text, properties=name, **options)[name], loaded(text, **options)
    assert not result.has_evidence() or replay(model, options, result, False).reproduced
    assert not result.certificate or certify(model, options, result, Budget()).reproduced
    return result


def limited(value, low, high):
    return max(low, min(high, value))


def plain_pid(errors, scheme, share, rounded, rate=None, dead=0):
    """Kp = 0.75, Ki Ts = 0.25, Kd / Tf = 0.5 with a pole at 0.5, and Kb Ts = 0.375. Limits are -1 and 0.5."""
    integral = derivative = before = output = 0
    for raw_error in errors:
        error = limited(raw_error, -1.5, 1.5)
        error -= limited(error, -dead, dead)
        derivative = rounded(error / 2) + rounded(-before / 2) + rounded(derivative / 2)
        following = integral + rounded(error / 4)
        following = limited(following, -1, Fraction(1, 2)) if scheme == "clamp" else following
        if scheme in ("none", "clamp"):
            part = rounded((1 - share) * integral) + rounded(share * following)
        else:
            part = integral + rounded(share * error / 4)
        wanted = rounded(error * 3 / 4) + part + derivative
        output = limited(
            wanted if rate is None else limited(wanted, output - rate, output + rate), -1, Fraction(1, 2)
        )
        if scheme == "conditional" and (wanted - output) * error > 0:
            following = integral
        if scheme == "back-calculation":
            following += rounded((output - wanted) * 3 / 8)
        integral, before = following, error
        yield output


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("formula", FORMULAS)
@pytest.mark.parametrize("extras", [False, True])
def test_each_scheme_is_the_textbook_one_in_both_systems(scheme, formula, extras):
    text = f"""controller = pid(0.75, 0.5, 0.5, 1, 0.5, 'IFormula', '{formula}'); output_limit = [-1 0.5];
    input_limit = [-1.5 1.5]; anti_windup = '{scheme}'; int_bits = 8; frac_bits = 5; rounding = 'floor';
    input_range = [-2 2]; {"anti_windup_gain = 0.75;" * (scheme == "back-calculation")}
    {"rate_limit = [-0.5 0.5]; dead_zone = [-0.125 0.125];" * extras}"""
    datapath, rng = loaded(text)[0].datapath(), random.Random(1)
    inputs = [[word] for _ in range(20) for word in [rng.randint(-64, 64)] * rng.randint(1, 6)]
    errors = [Fraction(word, 32) for (word,) in inputs]
    more = {"rate": Fraction(1, 4), "dead": Fraction(1, 8)} if extras else {}
    for graph, rounded in (
        (datapath, lambda x: Fraction(math.floor(x * 32), 32)),
        (datapath.ideal, Fraction),
    ):
        expected = list(plain_pid(errors, scheme, FORMULAS[formula], rounded, **more))
        assert [rational(sample.values["y1"]) / 32 for sample in run(graph, inputs)] == expected


def small_design(seed):
    rng = random.Random(seed)
    scheme, kp, ki = rng.choice(SCHEMES), rng.choice([0.5, 0.75, 1.25]), rng.choice([0.25, 0.5])
    system = f"controller = pid({kp}, {ki}, 0, 0, 1); anti_windup = '{scheme}';"
    if seed % 3 == 0:
        system = f"num = [{rng.uniform(0.3, 1.5):.2f}]; den = [1 {rng.uniform(-0.9, 0.9):.2f}]; Ts = 1;"
    extra = rng.choice(
        ["", "", "rate_limit = [-0.5 0.25];", "dead_zone = [-0.25 0.25];", "input_limit = [-0.5 1];"]
    )
    rounding, overflow = rng.choice(["floor", "nearest", "zero"]), rng.choice(["wrap", "saturate"])
    return f"""{system} output_limit = [-1.5 1.25]; {extra} rounding = '{rounding}'; overflow = '{overflow}';
    int_bits = {rng.choice([2, 3])}; frac_bits = 2;"""


@pytest.mark.parametrize("seed", range(18))
def test_verdicts_for_all_time_agree_with_enumeration(seed):
    datapath = loaded(text := small_design(seed))[0].datapath()
    samples = list(reachable(datapath))
    overflow = one(text, "overflow")
    assert overflow.verdict == "violated" if any(sample.faults for sample in samples) else overflow.is_proof()
    top = max(sample.values["y1"] for sample in samples) / 4
    assert one(text, "response", settings={"response_limit": f"[-Inf {top}]"}).is_proof()
    assert one(text, "response", settings={"response_limit": f"[-Inf {top - 0.01}]"}).verdict == "violated"
    cycles = one(text, "limit-cycle")
    assert cycles.verdict == "violated" if periods(datapath) else cycles.is_proof()


@pytest.mark.parametrize("seed", range(6))
def test_the_error_within_a_bound_turns_at_the_true_maximum(seed):
    worst = largest_error(loaded(text := small_design(seed))[0].datapath(), 3)
    assert one(text, "quantization-error", bound=3, limit=float(worst) + 1e-9).verdict == "holds"
    assert one(text, "quantization-error", bound=3, limit=float(worst) - 1e-9).verdict == "violated"


def test_wind_up_is_caught_and_its_cure_is_proved():
    text = (EXAMPLES / "speed_loop.m").read_text()
    result = one(text, "response")
    assert result.verdict == "violated"
    assert "Wind-up" in words(result)
    assert "With anti_windup = 'clamp', response is proved" in words(result)
    cured = one(text, "response", settings={"anti_windup": "clamp"})
    assert cured.is_proof()
    assert cured.certificate["method"] == "invariant"
    assert not replay(*loaded(text, settings={"anti_windup": "clamp"}), result, True).reproduced


@pytest.mark.parametrize("scheme", SCHEMES)
def test_an_unreachable_reference_overflows_the_integral_only_without_anti_windup(scheme):
    result = one(LOOP, "overflow", settings={"anti_windup": scheme, "input_range": "[-3 3]"})
    assert result.evidence["node"] == "integral'" if scheme == "none" else result.is_proof()


def test_a_response_within_the_bound_names_the_later_failure():
    result = one(LOOP, "response", bound=4, settings={"response_limit": "[-1.2 1.2]"})
    assert (result.verdict, result.scope) == ("holds", "bounded")
    assert "It fails later" in words(result)


@pytest.mark.parametrize(
    "text",
    [
        "[num, den] = butter(2, 0.2); int_bits = 3; frac_bits = 13;",
        LOOP.replace("int_bits = 6; frac_bits = 12;", "number_type = 'float32';"),
        LOOP + "adc_bits = 10; adc_range = [-4 4]; rate_limit = [-4 4]; dead_zone = [-0.01 0.01];",
    ],
)
def test_the_measured_response_is_a_narrow_bracket_that_limits_agree_with(text):
    reached, proved = (abs(Fraction(one(text, "response").values[name])) for name in ("reached", "proved"))
    assert 0.85 * proved <= reached <= proved
    for limit, verdict in ((float(proved) * 1.01, "holds"), (float(reached) * 0.99, "violated")):
        assert one(text, "response", settings={"response_limit": f"[-{limit} {limit}]"}).verdict == verdict


@pytest.mark.parametrize(
    "text",
    [
        LOOP + "input_range = [-0.1 0.1];",
        "[num, den] = butter(4, 0.2); output_limit = [-0.7 0.7]; int_bits = 4; frac_bits = 16;",
        LOOP.replace("'clamp'", "'back-calculation'"),
    ],
    ids=["the limits never act", "a limit on the output alone", "an invariant of both systems"],
)
def test_the_error_is_proved_for_all_time(text):
    assert one(text, "quantization-error", limit=0.02).is_proof()


def test_the_error_through_acting_limits_is_bounded_within_the_bound():
    result = one(LOOP, "quantization-error", limit=0.01, bound=20)
    assert (result.verdict, result.scope) == ("holds", "bounded")


def test_the_search_finds_where_only_one_system_holds_its_integral():
    settings = {"anti_windup": "conditional", "frac_bits": 24}
    assert one(LOOP, "quantization-error", limit=0.005, settings=settings).verdict == "violated"


def test_an_integral_that_winds_up_too_slowly_for_any_run_is_told_of():
    result = one(
        "controller = pid(1, 1e-6, 0, 0, 1); output_limit = [-1 1]; int_bits = 8; frac_bits = 24;", "overflow"
    )
    assert result.verdict == "unknown"
    assert "overflows after 126," in words(result)


def test_a_limited_drive_makes_a_stable_loop_hunt():
    text = """plant = tf([0.05 0.05], conv([1 -0.95], [1 -0.9]), 1); controller = pid(1.5, 0.05, 4, 1, 1);
    output_limit = [-1 1]; rate_limit = [-0.2 0.2]; anti_windup = 'clamp'; int_bits = 9; frac_bits = 7;"""
    stability, cycle = one(text, "stability"), one(text, "limit-cycle")
    assert stability.is_proof()
    assert "no limit acts" in words(stability)
    assert int(cycle.values["period"]) > 4
    assert "hunts" in words(cycle)


def test_the_step_response_is_judged_with_its_limits():
    text = LOOP + "overshoot_limit = 50; tsr = 8; p = 2;"
    assert all(one(text, name).is_proof() for name in ("overshoot", "settling-time"))
    assert one(text, "settling-time", settings={"output_limit": "[-0.4 0.4]"}).verdict == "violated"


def test_a_controller_may_take_the_reference_and_the_reading_apart():
    plant = "plant = tf(0.25, [1 -0.75], 1); int_bits = 4; frac_bits = 12; plant_uncertainty = 10;"
    apart = plant + "controller = ss(1, [0.25 -0.25], 1, [0.5 -0.5], 1);"
    inputs = [[4096]] * 30
    outputs = [
        [rational(sample.values["y1"]) for sample in run(loaded(text)[0].datapath().ideal, inputs)]
        for text in (apart, plant + "controller = pid(0.5, 0.25, 0, 0, 1);")
    ]
    assert outputs[0] == outputs[1]
    assert one(apart, "robust-stability").is_proof()
    assert (
        one(apart.replace("0.5 -0.5", "0.5 -9"), "robust-stability", settings={"int_bits": 6}).verdict
        == "violated"
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"output_limit": "[1 -1]"}, "lower end must come first"),
        ({"output_limit": "1"}, r"expected \[low high\]"),
        ({"output_limit": "[-100 100]"}, "beyond the format"),
        ({"anti_windup": "clamping"}, "did you mean clamp"),
        ({"controller": "tf([1 -0.5], [1 -1], 0.125)"}, "PID in parallel form"),
        ({"realization": "DFII"}, "PID in parallel form"),
        ({"controller": "pid(1, 0, 0, 0, 0.125)"}, "Ki is zero"),
        ({"rate_limit": "[-1e-6 1e-6]"}, "less than an LSB"),
        ({"dead_zone": "[0.1 0.2]"}, "include zero"),
        ({"anti_windup_gain": "2"}, "back-calculation"),
        ({"response_limit": "[-Inf Inf]"}, "limits nothing"),
    ],
)
def test_a_limit_that_cannot_be_honoured_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        check.plan(*loaded(LOOP, settings=settings))


def test_roundings_that_add_up_behind_a_limit_are_followed_until_they_show():
    text = """controller = pid(0.5, 20, 0, 0, 0.001); output_limit = [-1 1]; anti_windup = 'clamp';
    int_bits = 1; frac_bits = 15;"""
    assert one(text, "quantization-error", limit=0.02).verdict == "violated"
    assert "keeps growing" in words(one(text, "quantization-error", limit=1.5))


def test_conditional_integration_around_an_integrator_is_bounded_within_the_bound():
    text = """plant = c2d(tf(20, [1 4 0]), 0.01); controller = pid(4, 2, 0.4, 0.02, 0.01);
    output_limit = [-5 5]; anti_windup = 'conditional'; int_bits = 10; frac_bits = 22;"""
    datapath = loaded(text)[0].datapath()
    linear = linearized(datapath, 20, for_all_time=False)
    assert not linear.possible_faults
    for sample in run(datapath, [[1 << 22]] * 9 + [[-1 << 22]] * 11):
        assert all(low <= rational(sample.values[name]) <= high for name, (low, high) in linear.spans.items())


def test_a_float_that_sticks_among_the_subnormals_is_a_limit_cycle():
    assert one("num = 1; den = [1 -0.9]; number_type = 'float32';", "limit-cycle").verdict == "violated"
