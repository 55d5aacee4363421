"""What a user sees: the classic failures with their advice, replay, export, and refusals."""

import shutil
import subprocess
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import pytest
import z3

from bmc.controller import check, export
from bmc.controller.options import ControllerOptions
from bmc.controller.read import read
from bmc.controller.replay import replay
from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.source import Inputs, Source

EXAMPLES = Path(__file__).parents[2] / "examples"
FAILING = (EXAMPLES / "controller_fails.m").read_text()
CASCADE = """sos = [0.5 1 0.5 1 -1.2 0.7; 0.02 0.04 0.02 1 -0.9 0.25];
realization = 'TDFII'; int_bits = 3; frac_bits = 13;"""
TRUNCATING = "num = 0.1; den = [1 -0.9]; int_bits = 2; frac_bits = 14; rounding = 'floor';"
LOOP = """plant = tf(0.1, [1 -1], 1); num = 0.8; den = 1;
int_bits = 4; frac_bits = 8; error_limit = 0.02;"""
needs_cvc5 = pytest.mark.skipif(not shutil.which("cvc5"), reason="cvc5 is not installed")


def loaded(text, **options):
    options = ControllerOptions(**options)
    return read(Inputs((Source.of("model.m", text),)), options), options


def results(text, **options):
    return {
        task.property: task.attempts[0].run(Budget()) for task in check.plan(*loaded(text, **options)).tasks
    }


def one(text, name, **options):
    return results(text, properties=name, **options)[name]


def words(result):
    return " ".join([result.summary, *result.notes])


def test_the_demo_is_proved_for_all_time(cli):
    outcome = cli("check", "--bound", 20, EXAMPLES / "controller.m", "--json")
    assert outcome.status == 0
    assert [(r["verdict"], r["scope"]) for r in outcome.results] == [("holds", "unbounded")] * 5


def test_a_counterexample_replays_until_the_model_is_mended(cli, tmp_path):
    outcome = cli(
        "check", EXAMPLES / "controller_fails.m", "--x-size", 6, "--property", "QUANTIZATION_ERROR", "--json"
    )
    assert outcome.status == 1
    (saved,) = (tmp_path / "bmc-out").glob("*.json")
    assert cli("replay", saved).status == 1
    (tmp_path / "mended.m").write_text(FAILING.replace("frac_bits = 6", "frac_bits = 10"))
    assert cli("replay", saved, "--model", "mended.m").status == 0


def test_a_coefficient_that_does_not_fit_is_reported_whatever_was_asked():
    text = "num = [0.000945 0.00189 0.000945]; den = [1 -1.9112 0.915]; int_bits = 1; frac_bits = 15;"
    fault = results(text, properties="stability")["coefficients"]
    assert fault.verdict == "violated"
    assert "-a1 = 1.9112" in fault.summary
    assert "int_bits = 2" in fault.summary
    mended = {"coefficient_int_bits": 2, "coefficient_frac_bits": 14}
    assert one(text, "coefficients", settings=mended).verdict == "holds"


def test_a_numerator_that_rounds_to_zero_is_a_fault():
    text = "num = [1.066e-5 2.132e-5 1.066e-5]; den = [1 -1.990743 0.990786]; int_bits = 2; frac_bits = 14;"
    fault = one(text, "coefficients")
    assert "b0, b1, b2 round to zero" in fault.summary
    assert one(text, "coefficients", settings=fault.values).verdict == "holds"


def test_an_overflow_between_sections_names_the_node_and_its_cures_work():
    result = one(CASCADE, "overflow")
    assert result.evidence["node"] == "section1.y"
    assert "y1 would fit" in words(result)
    assert "int_bits = 5" in words(result)
    assert "Divide the numerator of section1 by 4" in words(result)
    assert one(CASCADE, "overflow", settings={"int_bits": 5}).scope == "unbounded"
    rescaled = CASCADE.replace("0.5 1 0.5", "0.125 0.25 0.125").replace("0.02 0.04 0.02", "0.08 0.16 0.08")
    assert one(rescaled, "overflow").scope == "unbounded"


def test_a_truncating_filter_sticks_and_the_cure_works():
    result = one(TRUNCATING, "limit-cycle")
    assert result.values == {"period": "1", "amplitude": "10"}
    assert [trace.name for trace in result.traces] == ["cycle", "run"]
    assert "rounding = 'zero'" in words(result)
    assert one(TRUNCATING, "limit-cycle", settings={"rounding": "'zero'"}).scope == "unbounded"


def test_a_pid_holds_up_to_a_bound_and_fails_later():
    text = "num = [1.7 -2.767 1.0835]; den = [1 -1.5 0.5]; int_bits = 6; frac_bits = 10; error_limit = 0.2;"
    result, later = (one(text, "quantization-error", bound=bound) for bound in (20, None))
    assert (result.verdict, result.scope, result.bound) == ("holds", "bounded", 20)
    assert "It fails later, at sample" in words(result)
    assert later.verdict == one(text, "quantization-error", bound=120).verdict == "violated"
    assert "plant" in words(one(text, "quantization-error", bound=20, limit=1000))


def test_a_loop_around_an_integrator_is_proved_but_has_a_dead_band():
    found = results(LOOP, properties=["quantization-error", "overflow", "limit-cycle"])
    assert [found[name].scope for name in ("quantization-error", "overflow")] == ["unbounded"] * 2
    assert found["limit-cycle"].values["period"] == "1"
    assert replay(*loaded(LOOP), found["limit-cycle"], False).reproduced


def test_the_advice_on_the_error_works():
    assert "frac_bits = 8" in words(one(FAILING, "quantization-error"))
    assert one(FAILING, "quantization-error", settings={"frac_bits": 8}).scope == "unbounded"


def test_a_measured_error_comes_with_the_run_that_attains_it():
    result = one(CASCADE, "quantization-error", settings={"int_bits": 5}, bound=8)
    attained = max(abs(Fraction(step["error_y1"])) for step in result.traces[0].steps)
    assert result.verdict == "measured"
    assert Fraction(result.values["reached"]) == pytest.approx(attained, rel=1e-15)


@pytest.mark.parametrize(
    ("text", "name"), [(FAILING, "quantization-error"), (CASCADE, "overflow"), (TRUNCATING, "limit-cycle")]
)
def test_a_tampered_result_does_not_reproduce(text, name):
    result, (model, options) = one(text, name), loaded(text)
    assert replay(model, options, result, False).reproduced

    def with_steps(change):
        return replace(result, traces=[replace(t, steps=[change(s) for s in t.steps]) for t in result.traces])

    tampered = [replace(result, traces=[]), replace(result, property="stability of mind")]
    tampered += [
        with_steps(lambda step, u=u: {**step, "u1": u}) for u in ("0", "7", "1/3", "1e999999999", "x")
    ]
    tampered += [with_steps(lambda step: {}), with_steps(lambda step: {**step, "y1": "0.4375"})]
    assert [replay(model, options, each, False).reproduced for each in tampered] == [False] * len(tampered)


def test_a_run_longer_than_the_bound_does_not_reproduce():
    assert not replay(*loaded(CASCADE, bound=2), one(CASCADE, "overflow"), False).reproduced


def answer(script, solver):
    if solver == "cvc5":
        return subprocess.run(
            ["cvc5", "--lang=smt2"], input=script, capture_output=True, text=True
        ).stdout.strip()
    inner = z3.Solver()
    inner.from_string(script)
    return str(inner.check())


@pytest.mark.parametrize("solver", ["z3", pytest.param("cvc5", marks=needs_cvc5)])
def test_exported_queries_have_the_verdicts_answers(solver):
    asked = {"properties": ["quantization-error", "overflow", "limit-cycle"], "bound": 2}
    for limit, expected in ((0.01, "sat"), (0.2, "unsat")):
        scripts = export.export(*loaded(FAILING, limit=limit, **asked))
        assert {ending: answer(script, solver) for ending, script in scripts.items()} == {
            ".quantization-error.smt2": expected,
            ".quantization-error.reals.smt2": expected,
            ".overflow.smt2": "unsat",
            ".overflow.reals.smt2": "unsat",
            ".limit-cycle.smt2": "sat",
        }


@needs_cvc5
@pytest.mark.parametrize(("limit", "verdict"), [(0.01, "violated"), (0.2, "holds")])
def test_another_solver_decides(limit, verdict):
    assert (
        one(FAILING, "quantization-error", engine="smt", solver="cvc5", bound=2, limit=limit).verdict
        == verdict
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"properties": "overflw"}, "did you mean overflow"),
        ({"engine": "bdd"}, "auto or smt"),
        ({"bound": 0}, "at least 1"),
        ({"solver": "cvc9"}, "did you mean"),
        ({"spec": "x.ltl"}, "--spec"),
        ({"settings": {"input_range": "[0.001 0.002]"}}, "no value of the format"),
        ({"settings": {"input_range": "[-0.01 0.01]"}}, "<2,6> but zero"),
    ],
)
def test_what_does_not_apply_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        check.plan(*loaded(FAILING, **options))
