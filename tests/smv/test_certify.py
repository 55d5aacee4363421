"""Proofs are rechecked against the model, and a wrong one is refused."""

import json
from dataclasses import replace

import pytest
import z3

import bmc
from bmc.engines.budget import Budget
from bmc.smv.certify import certify, obligations
from bmc.smv.check import plan
from bmc.smv.options import SmvOptions
from tests.smv.checking import model_of

COUNTERS = """MODULE main
IVAR up : boolean;
VAR x : 0..15; y : 0..15; idle : boolean;
ASSIGN
  init(x) := 0; next(x) := up ? (x + 2) mod 12 : x;
  init(y) := 1; next(y) := up ? (y + 2) mod 12 : y;
"""
TRUE = ["INVARSPEC x != 7", "INVARSPEC next(x) != 7", "INVARSPEC up -> y != 8", "LTLSPEC G x != 7"]


def proof(text, engine):
    model, options = model_of(text), SmvOptions(engine=engine, certificate="unused")
    return model, options, plan(model, options).tasks[0].attempts[0].run(Budget())


@pytest.mark.parametrize(
    ("spec", "engine"), [*((spec, e) for spec in TRUE for e in ("bdd", "smt")), ("SPEC AG x != 7", "bdd")]
)
def test_a_proof_is_confirmed_for_its_own_model_alone(spec, engine):
    model, options, result = proof(COUNTERS + spec, engine)
    result = replace(result, certificate=json.loads(json.dumps(result.certificate)))
    assert certify(model, options, result, Budget()).reproduced is True
    for script in obligations(model, options, result).values():
        solver = z3.Solver()
        solver.from_string(script)
        assert solver.check() == z3.unsat
    broken = model_of(COUNTERS.replace("+ 2", "+ 1") + spec)
    assert certify(broken, options, result, Budget()).reproduced is False
    assert certify(model, options, replace(result, property="x < 99"), Budget()).reproduced is False


def test_a_search_that_stops_early_is_found_out(monkeypatch):
    monkeypatch.setattr("bmc.engines.bdd.relation.Machine.image", lambda self, steps, budget=None: steps)
    model, options, result = proof(COUNTERS + "INVARSPEC x != 6", "bdd")
    assert result.is_proof()
    assert "`inductive` obligation fails" in certify(model, options, result, Budget()).summary


def test_an_invariant_of_the_start_alone_proves_no_other_formula():
    _, options, result = proof(COUNTERS + "SPEC NAME p := AG x != 7", "bdd")
    other = model_of(COUNTERS + "SPEC NAME p := AF x = 7")
    assert certify(other, options, result, Budget()).reproduced is False


def test_a_large_reachable_set_leaves_the_proof_uncertified(monkeypatch):
    monkeypatch.setattr("bmc.smv.single.check._MOST_GATES", 2)
    result = proof(COUNTERS + "INVARSPEC x + 1 = y", "bdd")[2]
    assert result.is_proof() and not result.certificate


def test_certificates_are_saved_and_replayed(tmp_path):
    model, saved = tmp_path / "m.smv", tmp_path / "proofs.json"
    model.write_text(COUNTERS + "INVARSPEC x != 7 SPEC AG EF x = 0")
    results = bmc.check(model, certificate=saved).results
    assert [(result.is_proof(), result.certified) for result in results] == [(True, False), (True, True)]
    assert bmc.replay(saved).reproduced
