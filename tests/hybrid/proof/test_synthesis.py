"""Invariants that no annotation gives. The helper has each certificate checked."""

import json
from dataclasses import replace

import pytest

from bmc.engines.budget import Budget
from bmc.hybrid.certify import certify
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.proof.induction import prove
from bmc.hybrid.proof.prover import Prover
from encoders.hybrid.logic.cases import box_around
from encoders.hybrid.logic.text import shown
from tests.hybrid.helpers import EXAMPLES, archive_of, model_of, problem, safety

BARRIER = (EXAMPLES / "barrier.kyx").read_text()


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        (BARRIER, "Barrier certificate"),
        (problem("x = 1 & v = 0 -> [{x' = v, v' = x - x^3 - x^5}] x <= 1.1"), "First integral"),
        (
            problem("x^2 + y^2 < 0.25 -> [{x' = y + x*(1 - x^2 - y^2), y' = -x + y*(1 - x^2 - y^2)}] x < 1"),
            "Darboux invariant",
        ),
    ],
    ids=["barrier", "integral", "darboux"],
)
def test_it_is_found_and_shown(text, kind):
    result = safety(text)
    assert result.is_proof() and any(note.startswith(kind) for note in result.notes)


def test_signs_that_depend_on_each_other_are_found():
    assert safety(problem("x >= 0 & y >= 0 & z >= 0 -> [{x' = y, y' = z, z' = z^2}] x >= 0")).is_proof()


def test_a_barrier_proves_no_other_system():
    result = safety(BARRIER)
    stored = replace(result, certificate=json.loads(json.dumps(result.certificate)))
    for old, new in (("-x - v", "-x + v"), ("(v - 2)", "(v - 4)"), ("(x - 3)", "(x - 1)")):
        text = BARRIER.replace(old, new)
        assert certify(archive_of(text), HybridOptions(), stored, Budget(60)).reproduced is False


def test_no_barrier_is_found_where_a_motion_is_unsafe():
    assert not prove(model_of(BARRIER.replace("(x - 3)", "(x - 1)")), Prover(Budget(60)), rounds=1).proved


def test_a_safety_condition_with_an_excuse_suggests_the_loop_invariant():
    result = safety(
        problem("""v >= 0 & gap > v^2/2 -> [{
            {a := -1; ++ gap := *; ?gap > v^2/2 + v; a := 0; ++ ?v = 0; a := 0; gap := *;}
            t := 0; {gap' = -v, v' = a, t' = 1 & v >= 0 & t <= 1}}*] (v > 0 -> gap != 0)""")
    )
    assert result.is_proof() and "v <= 0 | gap > v^2/2" in result.notes[0]


@pytest.mark.parametrize(
    ("text", "box"),
    [
        ("u^2 + v^2 <= r^2", "u <= r & -u <= r & v <= r & -v <= r"),
        ("r^2 > u^2 + v^2", "u <= r & -u <= r & v <= r & -v <= r"),
        ("u^2 + v^2 >= r^2", None),
        ("u^2 + v^2 != r^2", None),
        ("u^2 - v^2 <= r^2", None),
        ("u^2 + v^3 <= r^2", None),
        ("u^2 + v^2 - 1 <= r^2", None),
    ],
)
def test_only_a_disc_has_a_box(text, box):
    found = box_around(model_of(problem(text)).safe)
    assert (found and shown(found[1])) == box
