"""Proofs are certified, and a corrupted analysis or certificate is refused."""

import os
import shutil
import subprocess
import sys
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from bmc.certificates.controller.responses import Claim, examine
from bmc.controller.analysis import bounds, envelope, response, roundings
from bmc.controller.analysis.cuts import linearized
from bmc.controller.certify import certify, obligations
from bmc.controller.check import decide
from bmc.controller.export import export
from bmc.controller.options import ControllerOptions
from bmc.controller.properties.error import UpperBound
from bmc.controller.properties.problem import Problem
from bmc.engines.budget import Budget
from bmc.result import Result, Scope, Verdict
from encoders.controller.formats import FLOAT32, FLOAT64
from encoders.controller.realize import realize
from tests.controller.designs import can_overflow, checked, largest_error, random_design, with_formats
from tests.controller.graphs import random_graph
from tests.controller.support import load
from tests.controller.test_domains import runs_until_a_fault

ERROR = "quantization-error"
RESONATOR = """A = [0.8815 0.2874; -0.2874 0.8815]; B = [0.1412; 0.0633]; C = [0.7213 -0.3378]; D = 0.0417;
int_bits = 4; frac_bits = 12;"""
SLOW = "num = 0.0021; den = [1 -0.999]; int_bits = 2; frac_bits = 22;"
CIC = """comb = [1 zeros(1, 7) -1]; num = conv(comb, comb); den = [1 -2 1]; realization = 'DFII';
frac_bits = 0; input_range = [-128 127]; error_limit = 0;"""


def proof_and_check(name, text, **options):
    model, options = load(text), ControllerOptions(**options)
    result = decide(name, Problem(model, options), Budget(60))
    return result, result.certificate and certify(model, options, result, Budget(60))


def scaled_response(monkeypatch):
    original = envelope.Envelope.__init__
    monkeypatch.setattr(
        envelope.Envelope,
        "__init__",
        lambda self, r, *rest: original(self, replace(r, values=0.4 * r.values), *rest),
    )


def dropped_tail(monkeypatch):
    original = response._after
    monkeypatch.setattr(response, "MAX_ENTRIES", 2**10)
    monkeypatch.setattr(response, "_after", lambda d, v, e, tail: original(d, v, e, np.zeros(v.shape[1:])))


def dropped_rounding(monkeypatch):
    monkeypatch.setattr(roundings, "product_errors", lambda datapath, node: [])


def invented_links(monkeypatch):
    original = bounds.Analysis.tightening
    monkeypatch.setattr(bounds.Analysis, "tightening", lambda self, work: original(self, work) + 12)


@pytest.mark.parametrize(
    ("corrupt", "name", "text"),
    [
        (scaled_response, ERROR, RESONATOR + "error_limit = 0.004;"),
        (scaled_response, "overflow", RESONATOR + "input_range = [-7 7];"),
        (dropped_tail, "overflow", SLOW),
        (dropped_tail, ERROR, SLOW + "input_range = [-0.5 0.5]; error_limit = 6e-5;"),
        (dropped_rounding, ERROR, RESONATOR + "error_limit = 0.002;"),
        (invented_links, ERROR, RESONATOR + "error_limit = 0.005;"),
    ],
)
def test_a_corrupted_analysis_is_refused(monkeypatch, corrupt, name, text):
    assert proof_and_check(name, text)[0].verdict == "violated"
    corrupt(monkeypatch)
    # The search for a run to show might expose the fault first.
    monkeypatch.setattr("bmc.controller.properties.error._Stage.search", lambda *_: None)
    result, check = proof_and_check(name, text)
    assert (result.is_proof(), check.reproduced) == (True, False)


def test_a_corrupted_analysis_ends_the_command_with_status_4(tmp_path):
    """`sitecustomize` corrupts every process of the command."""
    (tmp_path / "model.m").write_text(RESONATOR + "input_range = [-7 7];")
    (tmp_path / "sitecustomize.py").write_text(
        "import pytest\nfrom tests.controller.test_certificates import scaled_response\n"
        "scaled_response(pytest.MonkeyPatch())\n"
    )
    command = [sys.executable, "-m", "bmc", "check", "model.m", "--property", "overflow"]
    paths = {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(Path(__file__).parents[2])])}
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | paths, capture_output=True, text=True)
    assert (done.returncode, "proved" in done.stdout) == (4, False)
    assert "the certificate for overflow does not hold" in done.stdout + done.stderr


def test_the_smt_engine_and_the_export_use_no_floating_point_analysis(monkeypatch):
    monkeypatch.delattr(bounds.Analysis, "_watch")
    text = RESONATOR + "error_limit = 0.008;"
    for name in (ERROR, "overflow"):
        result, check = proof_and_check(name, text, engine="smt")
        assert (result.is_proof(), check.reproduced) == (True, True)
    assert proof_and_check("overflow", SLOW, engine="smt", bound=20)[0].scope == "bounded"
    assert (
        proof_and_check(ERROR, RESONATOR + "error_limit = 1e-4;", engine="smt", bound=2)[0].verdict
        == "violated"
    )
    assert len(export(load(text), ControllerOptions(bound=5, properties=(ERROR, "overflow")))) == 4


@pytest.mark.parametrize("name", [ERROR, "overflow", "stability", "controllability", "observability"])
def test_cvc5_confirms_the_obligations(name, tmp_path):
    text = RESONATOR + "error_limit = 0.008;"
    result, check = proof_and_check(name, text)
    assert check.reproduced
    if not shutil.which("cvc5"):
        pytest.skip("cvc5 is not installed")
    for ending, script in obligations(load(text), ControllerOptions(), result).items():
        (path := tmp_path / f"proof{ending}").write_text(script)
        assert subprocess.run(["cvc5", path], capture_output=True, text=True, check=True).stdout == "unsat\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("stability", "num = 1; den = [1 -1];"),
        ("stability", "num = 1; den = [1 0.3 1.001];"),
        ("controllability", "A = [0.5 0; 0 0.5]; B = [1; 0.5]; C = [1 0]; D = 0;"),
        ("observability", "A = [0.5 0; 0.5 0.25]; B = [1; 0.5]; C = [1 0]; D = 0;"),
    ],
)
def test_a_false_algebraic_verdict_is_refused(name, text):
    claimed = Result(name, Verdict.HOLDS, Scope.UNBOUNDED, certificate={"method": "algebra"})
    model = load(text + "int_bits = 4; frac_bits = 12;")
    assert certify(model, ControllerOptions(), claimed, Budget(60)).reproduced is False


def test_the_rank_of_a_large_system_is_rechecked_modulo_a_prime():
    text = "A = diag(ones(1, 15), -1) / 2; C = [zeros(1, 15) 1]; D = 0; int_bits = 2; frac_bits = 12;"
    result, check = proof_and_check("controllability", text + "B = [1; zeros(15, 1)];")
    assert check.reproduced
    assert not certify(
        load(text + "B = [0; ones(15, 1)];"), ControllerOptions(), result, Budget(60)
    ).reproduced


@pytest.mark.parametrize(
    "change",
    [
        {"added": {}},
        {"added": {"y1": ["1/0", "1"]}},
        {"added": {"y1": ["-1e999999999", "1"]}},
        {"added": {"y1": 3}},
        {"added": []},
        {"linked": {"u1": "many"}},
        {"cuts": {"x1'": ["0", "0"]}},
        {"wires": {"x1'": "u1"}},
        {"method": "algebra"},
    ],
)
def test_an_edited_certificate_is_refused(change):
    text = RESONATOR + "error_limit = 0.008;"
    result, _ = proof_and_check(ERROR, text)
    edited = replace(result, certificate={**result.certificate, **change})
    assert certify(load(text), ControllerOptions(), edited, Budget(60)).reproduced is False


def test_every_bound_for_all_time_is_certified_and_none_below_the_truth():
    certified = 0
    for seed in range(90):
        design = (with_formats if seed % 3 == 1 else random_design)(seed, [2, 2, 12, 60][seed % 4])
        if seed % 7 == 0 and seed % 4 > 1:
            design = replace(
                design, arithmetic=replace(design.arithmetic, floating=[FLOAT32, FLOAT64][seed % 2])
            )
        with np.errstate(all="ignore"):
            analysis = bounds.Analysis(datapath := realize(design), 20)
            overflows = analysis.unbounded.before_overflow.possible_overflows
            bound = UpperBound(analysis.unbounded, None if overflows else analysis.tightening(2**20)).value

            def holds(claim, analysis=analysis):
                return examine(analysis.datapath, analysis.certificate(), claim, Budget()).failure is None

            assert overflows or holds(Claim(datapath.by_name)), seed
            if bound is not None:
                assert holds(Claim(error=bound * datapath.unit * Fraction("1.000001"))), seed
                certified += 1
            if bound is not None and seed % 4 < 2:
                assert not can_overflow(datapath, 2) or not holds(Claim(datapath.by_name)), seed
                worst = largest_error(datapath, 2)
                assert not worst or not holds(Claim(error=worst * Fraction("0.999999"))), seed
    assert certified > 40


def test_a_cut_graph_is_certified_only_if_it_has_no_fault():
    verdicts = []
    for seed in range(100):
        datapath = random_graph(seed, size=4)
        with np.errstate(all="ignore"):
            found = linearized(datapath)
            verdicts.append(
                examine(datapath, found.certificate(), Claim(datapath.by_name), Budget()).failure is None
            )
        assert verdicts[-1] or found.possible_faults, seed
        assert not verdicts[-1] or not any(sample.faults for sample in runs_until_a_fault(datapath)), seed
    assert sum(verdicts) > 5


def test_wraps_that_cancel_leave_no_error_unless_the_output_is_a_bit_short():
    result, check = proof_and_check(ERROR, CIC + "int_bits = 14;")
    assert (result.is_proof(), check.reproduced) == (True, True)
    assert checked(ERROR, load(CIC + "int_bits = 13;").design, None, Fraction(0)).verdict == "violated"
    assert certify(load(CIC + "int_bits = 13;"), ControllerOptions(), result, Budget(60)).reproduced is False
    saturating = load(CIC + "int_bits = 14; overflow = 'saturate';")
    assert checked(ERROR, saturating.design, None, Fraction(0)).verdict == "violated"
    assert not certify(saturating, ControllerOptions(), result, Budget(60)).reproduced


@pytest.mark.parametrize(
    "den", ["[1 -1.9979 0.998]", "conv([1 -0.998], [1 -0.997])", "conv([1 1.99 0.996], [1 -1.995 0.997])"]
)
def test_the_tail_of_crowded_poles_is_bounded_closely(monkeypatch, den):
    datapath = load(f"num = [0.3 -0.2]; den = {den}; int_bits = 24; frac_bits = 30;").datapath()
    whole = bounds.Analysis(datapath, 1).responses
    monkeypatch.setattr(response, "MAX_ENTRIES", 2**11)
    cut = bounds.Analysis(datapath, 1).responses
    for long, short in ((whole.sums, cut.sums), (whole.error, cut.error), (whole.ideal, cut.ideal)):
        truth = np.abs(long.values[len(short.values) :]).sum(axis=0)
        assert len(short.values) < 300 < 20_000 < len(long.values)
        assert (truth <= short.tail).all() and (short.tail <= 1.6 * truth + 1e-12).all()


def test_the_bound_stays_tight_for_a_pole_whose_tail_is_cut_short(monkeypatch):
    design = load("num = 0.0000101; den = [1 -0.99999]; int_bits = 2; frac_bits = 40;").design
    whole = UpperBound(bounds.Analysis(realize(design), 2**19).unbounded, None).value
    monkeypatch.setattr(response, "MAX_ENTRIES", 2**18)
    assert (
        whole * Fraction("0.999")
        < UpperBound(bounds.Analysis(realize(design), 1).unbounded, None).value
        < whole * 2
    )
