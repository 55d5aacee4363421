"""A proof's certificate is confirmed, and one that has been corrupted is refused."""

import json
import shutil
import subprocess
from dataclasses import replace

import pytest

from bmc.engines.budget import Budget
from bmc.hybrid import check
from bmc.hybrid.certify import certify, obligations
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.proof.differential import Motion
from bmc.hybrid.proof.prover import Prover
from tests.hybrid.helpers import EXAMPLES, HASTY, ROBOT, archive_of, problem, safety

SPRING = (EXAMPLES / "spring.kyx").read_text()
OPTIONS = HybridOptions()


def confirmed(text, result, **changes):
    certificate = json.loads(json.dumps({**result.certificate, **changes}))
    return certify(archive_of(text), OPTIONS, replace(result, certificate=certificate), Budget(60)).reproduced


def test_a_weakened_or_forged_invariant_is_refused():
    result = safety(ROBOT)
    [step] = result.certificate["steps"]
    assert confirmed(ROBOT, result)
    assert confirmed(HASTY, result) is False
    for invariant in (
        step["invariant"][:1],
        [["<=", "x", "wall"]],
        [["or"]],
        [["=", "x", "x#2"], ["<=", "x#2", "wall"]],
        [["<=", "x$1", "wall"]],
        [["<=", ["^", "x", "1/2"], "wall"]],
        [7],
    ):
        assert confirmed(ROBOT, result, steps=[{"invariant": invariant}]) is False
    assert confirmed(ROBOT, result, steps=[]) is False


def test_a_false_fact_about_an_ode_is_refused():
    text = problem("x = 1 -> [{x' = -x}] x > 0")
    result = safety(text)
    assert confirmed(text, result)
    for rule in (["fixed"], ["follows"], ["rate", []], ["and", []], *(["rate", [k]] for k in range(4))):
        assert confirmed(text, result, steps=[{"lemmas": [[[">=", "x#2", "1"], rule]]}]) is False


@pytest.mark.parametrize(
    ("owner", "name", "answer", "text"),
    [
        (Prover, "proves", True, HASTY),
        (Motion, "_stays", ["follows"], problem("x = 1 -> [{x' = -x}] x >= 1")),
        (Prover, "proves", True, problem("[y := 1/x;] true")),
    ],
)
def test_a_corrupted_search_ends_in_a_refusal(monkeypatch, owner, name, answer, text):
    monkeypatch.setattr(owner, name, lambda *arguments: answer)
    result = check.plan(archive_of(text), OPTIONS).tasks[0].attempts[0].run(Budget(60))
    assert result.verdict == "holds" and confirmed(text, result) is False


@pytest.mark.skipif(not shutil.which("cvc5"), reason="needs cvc5")
def test_another_solver_confirms_the_obligations():
    scripts = obligations(archive_of(SPRING), OPTIONS, safety(SPRING))
    assert len(scripts) > 1
    for script in scripts.values():
        done = subprocess.run(
            ["cvc5", "--lang=smt2"], input=script, capture_output=True, text=True, timeout=99
        )
        assert done.stdout.strip() == "unsat"


def test_a_saved_certificate_is_rechecked(cli):
    [result] = cli("check", EXAMPLES / "robot.kyx", "--certificate", "proof.json", "--json").results
    assert result["certified"] and cli("replay", "proof.json").status == 0
