"""What is proved of random programs holds on their runs, and a wrong certificate is refused."""

import contextlib
import os
from dataclasses import replace
from fractions import Fraction

import pytest
import z3

from bmc.certificates.ranges.certificate import Certificate
from bmc.certificates.ranges.check import Check
from bmc.controller.firmware import certify, check, read
from bmc.controller.firmware.proof import widening
from bmc.controller.firmware.proof.prover import Prover
from bmc.controller.firmware.question import ERROR, OVERFLOW, Question, before_any_fault
from bmc.controller.semantics.balls import Imprecise
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget, OutOfTime
from bmc.result import Verdict
from encoders.controller import simulate
from encoders.controller.difference import error_of
from tests.controller.firmware.compiled import compiled, decided, model_of
from tests.controller.firmware.programs import Program

FIRST, COUNT = (int(os.environ.get(name, default)) for name, default in (("FIRST_SEED", 0), ("SEEDS", 10)))
BIQUAD = """int16_t step(int16_t x) { static int16_t y1, y2;
    int16_t y = (int16_t)((1316 * x + 25576 * y1 - 10508 * y2) >> 14); y2 = y1; return y1 = y; }"""
AVERAGE = """static int16_t ring[6]; static int32_t total; static int at;
int16_t step(int16_t x) { total += x - ring[at]; ring[at] = x; at = (at + 1) % 6; return total / 6; }"""


@pytest.fixture(scope="module")
def models():
    programs = [Program(seed, f"p{seed}_") for seed in range(FIRST, FIRST + COUNT)]
    inputs, options = compiled("".join(each.text for each in programs), settings={"input_range": "[1 100]"})
    return [(each, read.read(inputs, replace(options, function=f"{each.prefix}step"))) for each in programs]


def stimuli(program, samples):
    draw = program.random
    held = [[[a, b]] * samples for a in (1, 100) for b in (1, 100)]
    return [
        *held,
        *([[draw.randint(1, 100), draw.randint(1, 100)] for _ in range(samples)] for _ in range(3)),
    ]


def test_ranges_hold_on_runs_and_a_proof_means_no_fault(models):
    proofs = 0
    for program, model in models:
        prover, proof = Prover(Question(model, OVERFLOW).claim()), None
        with contextlib.suppress(OutOfTime):
            proof = prover.by_ranges(Budget()) or prover.by_solver(Budget(1))
        proofs += proof is not None
        for stimulus in stimuli(program, 300):
            run = Run(model.datapath, stimulus)
            assert proof is None or run.first_fault is None, program.text
            if (clean := before_any_fault(run)) and not prover.best.moving:
                for name, column in clean.columns([*prover.best.ranges]).items():
                    low, high = prover.best.ranges[name]
                    assert low <= min(column.values) and max(column.values) <= high, program.text
    assert proofs > COUNT / 5


def test_the_datapath_of_errors_is_the_program_less_its_ideal(models):
    compared = 0
    for program, model in models:
        question, stimulus = Question(model, ERROR), stimuli(program, 4)[-1]
        if Run(model.datapath, stimulus).first_fault is None:
            actual, ideal = (simulate.run(each, stimulus) for each in (model.datapath, model.datapath.ideal))
            joined = simulate.run(question.claim().datapath, stimulus)
            for samples in zip(actual, ideal, joined, strict=True):
                held = (
                    samples[0].values["return"],
                    samples[1].values["return"],
                    samples[2].values[error_of("return")],
                )
                ours, exact, error = (Fraction(x.numerator, x.denominator) for x in held)
                assert ours - exact == error, program.text
                compared += error != 0
    assert compared


def test_a_bound_on_the_error_is_not_passed(models):
    bounded = 0
    for program, model in models:
        question = Question(model, ERROR)
        if (prover := Prover(question.claim(wraps=True))).by_ranges(Budget()):
            most, bounded = max(map(abs, prover.best.spans.values[error_of("return")])), bounded + 1
            for stimulus in stimuli(program, 30):
                with contextlib.suppress(Imprecise):
                    assert Run(question.datapath, stimulus).worst.error <= most, program.text
    assert bounded > COUNT / 5


@pytest.mark.parametrize(
    ("text", "change"),
    [
        (BIQUAD, lambda data: data["ranges"].update(y1=["-20000", "20000"])),
        (BIQUAD, lambda data: data["ranges"].update(y1=["1", "30000"])),
        (BIQUAD, lambda data: data.update(sums={name: ["-1", "1"] for name in data["sums"]})),
        (BIQUAD, lambda data: data.update(sums={})),
        (BIQUAD, lambda data: data["ranges"].update(other=["0", "1"])),
        (BIQUAD, lambda data: data["ranges"].update(y1=["0", "1e9"])),
        (BIQUAD, lambda data: data.update(ranges=[])),
        (AVERAGE, lambda data: data.update(relations=[])),
        (AVERAGE, lambda data: data["relations"][0]["weights"].update(total="2")),
        (AVERAGE, lambda data: data["relations"][0].update(range=["1", "1"])),
        (AVERAGE, lambda data: data["relations"][0].update({"while": ["total", "0"]})),
    ],
)
def test_a_changed_certificate_is_refused(text, change):
    model, options = model_of(text, settings={"input_range": "[-20000 20000]"} if text is BIQUAD else {})
    result = decided(model, options)
    assert result.verdict is Verdict.HOLDS
    change(result.certificate)
    assert certify.certify(model, options, result, Budget()).reproduced is False


def test_a_certificate_does_not_carry_over_to_a_larger_input_or_a_lower_limit():
    given = {"properties": [ERROR], "limit": 50, "settings": {"input_range": "[-20000 20000]"}}
    result = decided(*model_of(BIQUAD, **given))
    for changed in (given | {"limit": 5}, given | {"settings": {}}):
        assert certify.certify(*model_of(BIQUAD, **changed), result, Budget()).reproduced is False
    lowered = replace(result, values={"proved": "3"})
    assert certify.certify(*model_of(BIQUAD, **given), lowered, Budget()).reproduced is False


def test_an_analysis_that_claims_too_much_proves_nothing(monkeypatch):
    def hopeful(self, budget):
        return Certificate(dict.fromkeys(("y1", "y2"), (-100, 100)))

    monkeypatch.setattr(widening.Widening, "certificate", hopeful)
    model, options = model_of(BIQUAD)
    assert check.plan(model, options).tasks[0].attempts[0].run(Budget()).verdict is Verdict.VIOLATED
    assert Check(Question(model, OVERFLOW).claim(), hopeful(None, None)).decide(Budget())[0] is False


def test_the_exported_obligation_is_unsatisfiable():
    model, options = model_of(AVERAGE)
    (script,) = certify.obligations(model, options, decided(model, options)).values()
    solver = z3.Solver()
    solver.from_string(script)
    assert solver.check() == z3.unsat
