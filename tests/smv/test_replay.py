import random
from dataclasses import replace

import pytest

from bmc.result import Verdict
from bmc.smv.options import SmvOptions
from bmc.smv.replay import replay
from bmc.smv.semantics.ltl import Path
from encoders.temporal.formula import Formula, Op
from tests.smv.checking import model_of, results_of

MODEL = """IVAR go : boolean; VAR x : 0..3;
    ASSIGN init(x) := 0; next(x) := case !go : x; x < 3 : x + 1; TRUE : 0; esac;
    DEFINE full := x = 3;
"""
FIXED = MODEL.replace("x < 3", "x < 2")
SPECS = ["INVARSPEC !full", "LTLSPEC G !full", "SPEC AG !full", "SPEC AG (x = 2 -> AX x = 2)"]


def outcome(text, result, edited=False):
    return replay(model_of(text), SmvOptions(), result, edited).reproduced


def with_steps(result, steps, **more):
    return replace(result, traces=[replace(result.traces[0], steps=steps, **more)])


@pytest.mark.parametrize("fairness", ["", "JUSTICE go "])
@pytest.mark.parametrize("spec", SPECS)
def test_a_counterexample_reproduces_until_the_model_is_fixed(spec, fairness):
    text = MODEL + fairness + spec
    result = results_of(text)[0]
    assert [step["x"] for step in result.traces[0].steps][-2:] == ["2", "3"]
    assert outcome(text, result) is True
    assert outcome(text + " VAR late : boolean; ASSIGN next(late) := !late;", result, edited=True) is True
    if "AX" not in spec:
        assert outcome(FIXED + fairness + spec, result, edited=True) is False


@pytest.mark.parametrize("spec", SPECS[:3])
def test_a_tampered_counterexample_does_not_reproduce(spec):
    text = MODEL + spec
    result = results_of(text)[0]
    steps = result.traces[0].steps
    for tampered in (
        with_steps(result, steps[1:]),
        with_steps(result, steps[:-1]),
        with_steps(result, [steps[0], steps[-1]]),
        with_steps(result, [{**step, "go": "FALSE"} for step in steps]),
        with_steps(result, [*steps[:-1], {"x": "7"}]),
        with_steps(result, [{"x": step["x"]} for step in steps]),
        with_steps(result, steps, loop=9),
        with_steps(result, []),
        replace(result, traces=[]),
        replace(result, verdict=Verdict.HOLDS),
        replace(result, evidence={**result.evidence, "continuations": [{"steps": 3}]}),
    ):
        assert outcome(text, tampered) is False


def test_a_loop_must_be_fair():
    result = results_of(MODEL + "LTLSPEC F full")[0]
    assert result.traces[0].loop is not None
    assert outcome(MODEL + "JUSTICE go LTLSPEC F full", result) is False


def test_a_prefix_counts_only_if_it_goes_on():
    result = results_of(MODEL + "SPEC AG !full")[0]
    assert outcome(MODEL + "TRANS !full SPEC AG !full", result) is False


def test_a_claim_about_all_paths_is_rechecked_on_a_small_model_and_left_open_on_a_large_one():
    assert outcome(FIXED + "SPEC EF full", result := results_of(FIXED + "SPEC EF full")[0]) is True
    assert outcome(MODEL + "SPEC EF full", result) is False
    large = FIXED + "VAR noise : word[30]; SPEC EF full"
    assert outcome(large, results_of(large)[0]) is None


def test_a_deadlock_and_a_vacuous_model_are_rechecked():
    text = "VAR s : 0..1; INIT s = 0 TRANS next(s) = s + 1 SPEC TRUE"
    for fault in results_of(text)[1:]:
        assert outcome(text, fault) is True
        assert outcome(text.replace("s + 1", "1"), fault, edited=True) is False


def test_a_tree_branches_only_where_one_path_cannot_explain():
    assert len(results_of(MODEL + "SPEC AG (x = 1 -> AX AF full)")[0].traces) == 1
    first, second = results_of(MODEL + "SPEC AG (x = 1 -> AX x = 1 | AX x = 2)")[0].traces
    assert (first.parent, second.parent) == (None, (0, 1))
    assert {first.steps[-1]["x"], second.steps[-1]["x"]} == {"1", "2"}
    assert results_of(MODEL + "SPEC EF full", witness=True)[0].traces[0].steps[-1]["full"] == "TRUE"


def by_definition(formula, word, step, horizon):
    """On a word so long that `horizon` further steps go round its loop once everything has settled."""

    def true(number, at):
        return by_definition(formula.args[number], word, at, horizon)

    if formula.op is Op.ATOM:
        return formula.atom in word[step]
    if formula.op in (Op.NOT, Op.NEXT):
        return not true(0, step) if formula.op is Op.NOT else true(0, step + 1)
    if formula.op in (Op.YESTERDAY, Op.WEAK_YESTERDAY):
        return true(0, step - 1) if step else formula.op is Op.WEAK_YESTERDAY
    sign = formula.op in (Op.UNTIL, Op.SINCE)
    future = formula.op in (Op.UNTIL, Op.RELEASE)
    for at in range(step, step + horizon) if future else range(step, -1, -1):
        if true(1, at) == sign:
            return sign
        if true(0, at) != sign:
            break
    return not sign


def test_ltl_on_a_lasso_agrees_with_the_definition():
    rng = random.Random(0)

    def formula(depth):
        if depth == 0:
            return Formula(Op.ATOM, atom=rng.choice("pq"))
        op = Op(rng.choice("!XYZUVST"))
        return Formula(op, tuple(formula(depth - 1) for _ in range(1 + (op in "UVST"))))

    for _ in range(600):
        steps = [rng.choice(["", "p", "q", "pq"]) for _ in range(rng.randint(1, 4))]
        loop, checked = rng.randrange(len(steps)), formula(3)
        expected = by_definition(checked, steps + steps[loop:] * 80, 0, 20)

        def atom(name, step, steps=steps):
            return name in steps[step]

        assert Path(len(steps), loop, atom).truth(checked) is expected
        assert Path(len(steps), None, atom).truth(checked) in (expected, None)
