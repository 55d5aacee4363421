"""Each kind of program that firmware has, safe and faulty. Every result is replayed or certified."""

from dataclasses import replace

import pytest

from bmc.controller.firmware import certify, read
from bmc.controller.firmware.explain.advice import drifts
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
