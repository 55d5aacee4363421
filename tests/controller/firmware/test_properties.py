"""Each kind of program that firmware has, safe and faulty. Every result is replayed or certified."""

from dataclasses import replace

import pytest

from bmc.controller.firmware import certify, read
from bmc.controller.firmware.explain.advice import drifts
from bmc.controller.firmware.properties.linear import Linear
from bmc.controller.firmware.properties.safety import Safety
from bmc.controller.firmware.question import Question
from bmc.engines.budget import Budget
from bmc.result import Verdict
from tests.controller.firmware.compiled import compiled, decided

TEXT = """
int16_t negate(int16_t x) { return -x; }
int32_t shift(int16_t x) { return x << 17; }
int32_t divide(int16_t x) { return 1000 / (x - 77); }
int16_t table(uint16_t x) { static const int16_t t[16] = {1, 2}; return t[(x >> 8) + 1] - t[x >> 8]; }
int16_t convert(float x) { return 100 * x; }
float ratio(float x) { return 1 / x; }
int16_t count(bool on) { static int16_t n; return n += 9 * on; }
int32_t uptime(void) { static int32_t n; return n++; }
int16_t meant(int16_t x) { static int16_t n; return n += x; } // bmc: intended
float conditional(float e) { static float i; float u = 2 * e + i;
    if (u > 10 ? e < 0 : u < -10 ? e > 0 : 1) i += 0.01f * e;
    assert(fabsf(i) < 30); return u; }
int16_t smooth(int16_t x) { static int16_t y; return y += (x - y) >> 4; }
int16_t damped(int16_t x) { static int16_t y; return y = (15 * y + x) / 16; }
int16_t average(int16_t x) { static int16_t ring[4]; static int32_t sum; static unsigned at;
    sum += x - ring[at]; ring[at] = x; at = (at + 1) & 3; return sum >> 2; }
int16_t halved(int16_t x) { static int16_t y, z; static bool odd;
    if ((odd = !odd)) { int16_t next = (1316 * x + 25576 * y - 10508 * z) >> 14; z = y; y = next; }
    return y; }
int16_t by_sign(int16_t x) { static int16_t y, z; int32_t s = 1316 * x + 25576 * y - 10508 * z;
    z = y; return y = s < 0 ? -(-s >> 14) : s >> 14; }
int16_t saving(int16_t x) { static int16_t y; static int32_t low; int32_t s = 1638 * x + 31130 * y + low;
    low = s & 0x7FFF; return y = s >> 15; }
int16_t remaining(int16_t x) { static int16_t y; static int32_t low; int32_t s = 5 * x + 95 * y + low;
    low = s % 100; return y = s / 100; }
int16_t taken_off(int16_t x) { static int16_t y; static int32_t low; int32_t s = 1638 * x + 31130 * y + low;
    low = s & 0x7FFF; return y = (s - low) >> 15; }
int32_t split(int32_t x) { return (x >> 16) * 20000 + ((x & 0xFFFF) * 20000 >> 16); }
int16_t to_even(int16_t x) { static int16_t y; int32_t s = x + 3 * y;
    return y = (s + 1 + (s >> 2 & 1)) >> 2; }
"""
ERROR, HOLDS, VIOLATED = "quantization-error", Verdict.HOLDS, Verdict.VIOLATED


@pytest.fixture(scope="module")
def load():
    inputs, options = compiled(TEXT)

    def loaded(function, name="overflow", limit=None, span=None):
        settings = {"input_range": span} if span else {}
        chosen = replace(options, function=function, properties=[name], limit=limit, settings=settings)
        return read.read(inputs, chosen), chosen

    return loaded


@pytest.mark.parametrize(
    ("function", "unsafe", "safe", "words"),
    [
        (
            "negate",
            None,
            "[-32767 32767]",
            ":7: at sample 0, a narrowing conversion changes the value in `-x`",
        ),
        ("shift", "[0 16384]", "[-16384 16383]", "signed overflow in `x << 17`: 2147483648 is outside"),
        ("divide", None, "[0 76]", "division by zero in `1000 / (x - 77)`"),
        ("table", "[0 3840]", "[0 3839]", "an index is out of range"),
        ("convert", "[0 328]", "[0 327]", "a float does not fit"),
        ("ratio", "[0 1]", "[1e-30 1]", "infinite or NaN in `1 / x`"),
        ("count", None, "[0 0]", "at sample 3,640"),
    ],
)
def test_each_overflow_is_found_and_is_proved_absent_from_a_smaller_range(
    load, function, unsafe, safe, words
):
    result = decided(*load(function, span=unsafe))
    assert result.verdict is VIOLATED and words in result.summary
    assert decided(*load(function, span=safe)).verdict is HOLDS


@pytest.mark.parametrize(
    ("function", "name", "limit", "span", "verdict"),
    [
        ("conditional", "assertion", None, "[-50 50]", HOLDS),
        ("smooth", ERROR, 16, "[0 1000]", HOLDS),
        ("smooth", ERROR, 14, "[0 1000]", VIOLATED),
        ("smooth", "stability", None, None, HOLDS),
        ("meant", "stability", None, None, VIOLATED),
        ("smooth", "limit-cycle", None, "[-1000 1000]", VIOLATED),
        ("damped", "limit-cycle", None, None, HOLDS),
        ("average", "limit-cycle", None, None, HOLDS),
        ("average", ERROR, 1, None, HOLDS),
        ("by_sign", ERROR, 20, "[-20000 20000]", HOLDS),
        ("by_sign", "stability", None, None, HOLDS),
        ("saving", ERROR, 1.01, "[-20000 20000]", HOLDS),
        ("saving", ERROR, 0.9, "[-20000 20000]", VIOLATED),
        ("saving", "stability", None, None, HOLDS),
        ("remaining", ERROR, 2.01, "[-20000 20000]", HOLDS),
        ("remaining", "stability", None, None, HOLDS),
        ("split", ERROR, 0.5, None, VIOLATED),
        ("to_even", "stability", None, None, HOLDS),
    ],
)
def test_verdicts(load, function, name, limit, span, verdict):
    result = decided(*load(function, name, limit, span))
    assert result.verdict is verdict
    assert bool(result.certificate) == (verdict is HOLDS)


def test_ranges_alone_do_not_certify_that_there_is_no_limit_cycle(load):
    proof = replace(decided(*load("smooth")), property="limit-cycle")
    assert certify.certify(*load("smooth", "limit-cycle"), proof, Budget()).reproduced is False


def test_a_marked_wrap_is_listed(load):
    assert "Marked as intended, and not checked: program.c:15." in decided(*load("meant")).notes


def test_a_drift_too_slow_to_follow_is_estimated(load):
    model, _ = load("uptime")
    (note,) = drifts(Question(model, "overflow"), list(model.hazards))
    assert "n moves by 1 a sample" in note and "about 2,147,48" in note


def test_a_proof_over_a_period_holds_for_that_period_and_range_alone(load):
    model, options = load("halved", span="[-20000 20000]")
    proof = Safety(Question(model, "overflow"), options, Budget())._by_periods(Budget())
    assert certify.certify(model, options, proof, Budget()).reproduced
    assert certify.certify(*load("halved"), proof, Budget()).reproduced is False
    for samples in (1, 0, 10**9, "2"):
        changed = replace(proof, certificate=proof.certificate | {"samples": samples})
        assert certify.certify(model, options, changed, Budget()).reproduced is False


@pytest.mark.parametrize(
    ("function", "shown"),
    [
        ("saving", "0.0499878 / (1 - 0.950012 z^-1)"),
        ("to_even", "0.25 / (1 - 0.75 z^-1)"),
        ("taken_off", None),
    ],
)
def test_a_mask_is_never_taken_for_a_copy(load, function, shown):
    facts = Linear(load(function)[0]).facts()
    assert facts[0].endswith(shown) if shown else not facts
