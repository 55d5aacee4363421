"""Sandboxes, against the model's own semantics and in closed loops."""

import ctypes
import math
import random
import re
import shutil
import subprocess
from fractions import Fraction
from functools import cache

import pytest

from benchmarks.hybrid.closed_loop import C_FLAGS, compiled_step, drive, initial_states
from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.hybrid import runtime
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.proof.prover import Prover
from bmc.hybrid.sandbox import emit_c, emit_python
from bmc.hybrid.sandbox.design import design
from bmc.hybrid.semantics.conform import makes_step
from tests.hybrid.helpers import EXAMPLES, HASTY, ROBOT, TANK, model_of, monitored, problem
from tests.hybrid.modelplex.test_emit import written

ROVER = (EXAMPLES / "rover.kyx").read_text()
BALL = problem(
    "0 <= h & h = H & v = 0 & 0 <= c & c <= 1 -> [{{h' = v, v' = -10 & h >= 0} if (h = 0) {v := -c*v;}}*"
    " @invariant(20*h + v^2 <= 20*H)] h <= H"
)
# It must brake or speed up, by its distance. Nothing says at first that v or T is not negative.
TRAIN = problem(
    "v^2 <= 2*(end - z) -> [{gap := v^2/2 + 2*v*T + T^2; "
    " {?end - z <= gap; a := -1; ++ ?end - z >= gap; a := 1;}"
    " t := 0; {z' = v, v' = a, t' = 1 & v >= 0 & t <= T}}* @invariant(v^2 <= 2*(end - z))] z <= end"
)
AT_REST = {"A": 1, "B": 2, "turn": 1, "walk": 0.5, "cycle": 0.1, "x": 0, "y": 0, "px": 9, "py": 9}
ROLLING = AT_REST | {"v": 0.7, "a": 0, "w": 0.1, "r": 7.0, "ux": 0, "uy": 0}
needs_c = pytest.mark.skipif(not shutil.which("gcc"), reason="needs a C compiler")


@cache
def designed(text, kind="sandbox", **options):
    options |= {"kind": kind}
    return design(model_of(text, **options), HybridOptions(**options), Prover(Budget(300)))


def step_of(text, **options):
    scope = {}
    exec(emit_python.python_file(designed(text, **options), ()), scope)
    return scope["step"]


def c_step_of(folder, text, **options):
    found = designed(text, **options)
    (folder / "model.c").write_text("".join(emit_c.c_files(found, (), "model")))
    return compiled_step(found.model, folder / "model.c")


@needs_c
@pytest.mark.parametrize(
    "text", [ROBOT, ROVER, TANK, BALL, TRAIN], ids=["robot", "rover", "tank", "ball", "train"]
)
def test_closed_loops(tmp_path, text):
    """Each exact action is a run of the model, and C's is the same one, rounded."""
    model, exact, in_c, chance = (
        designed(text).model,
        step_of(text),
        c_step_of(tmp_path, text),
        random.Random(0),
    )

    def both(state, proposal):
        action, accepted, is_monitored = exact(state, proposal)
        rounded, also = in_c(state, proposal)
        assert also <= accepted and is_monitored
        if also == accepted:
            assert rounded == pytest.approx(
                {name: float(value) for name, value in action.items()}, 1e-9, 1e-9
            )
        if chance.random() < 0.1 and action.get("r") != 0:
            before = {name: Fraction(value) for name, value in state.items()}
            assert makes_step(model, before, action, errors={}, moves=False)
        return rounded, also

    tally = drive(model, both, initial_states(model)[:3], 400)
    assert not tally.unsafe and tally.accepted == tally.allowed > 80
    assert tally.overruled > 5 and tally.moved > 40


def test_the_closed_loop_sees_a_missing_sandbox():
    model = model_of(ROBOT)
    assert drive(
        model, lambda state, proposal: (state | proposal | {"t": 0}, True), initial_states(model), 400
    ).unsafe


def test_an_equation_is_solved_and_not_tested():
    step, chance = step_of(ROVER), random.Random(0)
    for _ in range(50):
        w = chance.uniform(-1, 1)
        for proposal in ({"w": w, "r": 0.7 / w}, {"w": w}, {"r": 0.7 / w}):
            action, accepted, _ = step(ROLLING, {"a": 1} | proposal)
            assert accepted and action["r"] * action["w"] == Fraction(0.7)
            assert float(action["w"]) == pytest.approx(w)
    assert not step(ROLLING, {"a": 1, "w": 0.5, "r": 1.41})[1]
    assert not step(ROLLING, {"a": 1, "r": 0.69})[1]


def test_a_tolerance_never_lets_a_value_past_its_limit():
    step, state = step_of(ROBOT, tolerance="0.1"), {"wall": 10, "A": 1, "B": 2, "cycle": 0.5, "x": 0, "v": 2}
    for x, asked, acted, accepted in (
        (0, 1.09, 1, True),
        (0, 0.95, 0.95, True),
        (0, 1.11, -2, False),
        (8, -1.91, -2, True),
        (8, -1.89, -2, False),
    ):
        action, verdict, _ = step(state | {"x": x}, {"a": asked})
        assert (action["a"], verdict) == (acted, accepted)
    assert not step_of(ROBOT, tolerance="0")(state, {"a": math.nextafter(1, 2)})[1]


def test_with_sensor_error_a_decision_is_allowed_in_every_true_state():
    step, model, chance = step_of(ROBOT, sensor_error="x=0.3,v=0.1"), model_of(ROBOT), random.Random(0)
    answers = []
    for _ in range(60):
        read = {
            "wall": 10,
            "A": 1,
            "B": 2,
            "cycle": 0.5,
            "x": chance.uniform(5, 9),
            "v": chance.uniform(0.1, 2),
        }
        action, accepted, _ = step(read, {"a": 1})
        worst = action | {"x": action["x"] + Fraction(3, 10), "v": action["v"] + Fraction(1, 10)}
        assert accepted == makes_step(model, worst, worst | {"a": Fraction(1)}, errors={}, moves=False)
        answers.append(accepted)
    assert 10 < sum(answers) < 50


def test_sensor_error_covers_what_the_model_chooses_anew():
    text = problem("[{{gap := *; ?gap >= 1; u := 1; ++ u := 0;} {gap' = -u}}*] true")
    step = step_of(text, sensor_error="0.5")
    assert [step({"gap": gap}, {"u": 1})[1] for gap in (1.4, 1.5)] == [False, True]


def test_a_variable_with_no_sensor():
    text = problem(
        "0 <= l & l <= m & l <= seen + 1 & m >= seen + 1 -> "
        " [{{f := *; ?0 <= f & f <= m - seen - 1; ++ f := 0;} t := 0;"
        " {l' = f, t' = 1 & t <= 1 & l >= 0} seen := *; ?l - 1 <= seen;}*"
        " @invariant(l <= m & l <= seen + 1)] l <= m"
    )
    step = step_of(text, unmeasured="l")
    assert [step({"m": 9, "seen": 5}, {"f": f})[1:] for f in (3, 3.1)] == [(True, True), (False, True)]
    assert "does not guard seen" in designed(text, unmeasured="l").notes[-1]


def test_the_fallback_is_proved_over_what_is_reachable():
    bare = ROBOT.replace("@invariant(v >= 0 & ", "@invariant(")
    assert designed(bare, fallback="a := -B;").fallback_text == "a := -B; t := 0;"
    assert len(designed(TRAIN).fallback) == 2 and "v >= 0 & 0 <= T at first" in designed(TRAIN).notes[1]


def test_a_cycle_with_no_motion_is_no_decision():
    """The plant moves on after a message, so the old acceleration must be allowed anew."""
    text = ROBOT.replace("  [{\n", "  [{heard := *; ++\n").replace("Real t;", "Real t, heard;")
    step, state = step_of(text), {"wall": 10, "A": 1, "B": 2, "cycle": 0.5, "v": 2, "a": 1}
    assert [step(state | {"x": x}, {"heard": 5})[1] for x in (0, 8)] == [True, False]


def test_a_prediction_sandbox_guards_a_model_that_is_not_safe():
    step = step_of(HASTY, kind="prediction-sandbox")
    state = {"wall": 1, "A": 1, "B": 1, "cycle": 1, "v": 0}
    assert [step(state | {"x": x}, {"a": 1})[1] for x in (0, 0.4)] == [True, False]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            TANK,
            {"fallback": "flow := 1;"},
            r"needs 1 <= \(full - level\)/cycle, which is false where .*level = ",
        ),
        (ROBOT, {"fallback": "a := -2;"}, "can fail the monitor: it needs .*B"),
        (ROBOT, {"fallback": "?v > 1; a := -B;"}, "has no branch where v = "),
        (
            ROBOT.replace("a := -B;", "?v > 1; a := -B;"),
            {},
            "a decision only if .*v > 1.* give the controller a branch",
        ),
        (
            TANK.replace("-2 <= flow", "least <= flow").replace("full, ", "full, least, "),
            {},
            "only if least <= .*initial condition",
        ),
        (
            problem("[{a := 1; ++ a := 2;}  {{u := 1; ++ u := x;} {x' = u} u := *; {x' = u}}*] true"),
            {},
            "one controller",
        ),
        (ROBOT, {"tolerance": "x=0.1"}, "--sensor-error"),
        (problem("[{u := -x; {x' = u}}*] true"), {"sensor_error": "x=0.1"}, "computes u from x"),
        (ROBOT, {"unmeasured": "B"}, "assumptions on B"),
    ],
)
def test_refusals_say_what_fails(text, options, message):
    with pytest.raises(InputError, match=message):
        designed(text, **options)


def test_the_library_explains_a_rejection(monkeypatch):
    monkeypatch.setattr(runtime, "_in_worker", lambda *job: designed(ROVER))
    sandbox = runtime.Sandbox("rover.kyx")
    assert sandbox.fallback.startswith("a := -B;") and sandbox.outputs == ("a", "w", "r", "ux", "uy", "t")
    assert sandbox.apply(ROLLING, {"a": 1, "w": 0.5}).proposal.margin == 0.25
    [reason] = sandbox.apply(ROLLING, {"a": 1, "w": 1.5}).proposal.broken
    assert reason.startswith("wpost <= turn")
    with pytest.raises(InputError, match="value of v"):
        sandbox.apply(AT_REST, {})
    with pytest.raises(InputError, match="x is nan"):
        sandbox.apply(ROLLING | {"x": math.nan}, {})


@needs_c
def test_the_c_is_straight_line_and_links_beside_the_monitor(tmp_path):
    written(tmp_path, ROBOT, kind="sandbox")
    written(tmp_path, ROBOT, tolerance="0.01")
    code = re.sub(r"/\*.*?\*/", "", (tmp_path / "model_sandbox.c").read_text(), flags=re.DOTALL)
    assert not re.search(r"\b(for|while|goto|\w*alloc|fma)\b", code)
    (tmp_path / "both.c").write_text('#include "model_monitor.h"\n#include "model_sandbox.h"\n')
    sources = ["both.c", "model_sandbox.c", "model_monitor.c"]
    subprocess.run(
        ["gcc", *C_FLAGS, "-O0", "-shared", "-fPIC", *sources, "-o", "m.so", "-lm"], cwd=tmp_path, check=True
    )
    step = ctypes.CDLL(str(tmp_path / "m.so")).model_sandbox_step
    for x, a, outcome, acted in (
        (0, 1, 0, 1),
        (8, 1, 1, -2),
        (0, math.nan, 1, -2),
        (math.nan, 1, 2, -2),
        (-math.inf, 1, 2, -2),
    ):
        parameters, state, action = (
            (ctypes.c_double * 4)(*v) for v in ((10, 1, 2, 0.5), (x, 2, 0, 0.3), (x, 2, a, 0.3))
        )
        assert (step(parameters, state, action, action), action[2], action[3]) == (outcome, acted, 0)


def test_the_command_shows_the_fallback():
    [result] = monitored(TANK, kind="sandbox")
    assert result.verdict == "holds" and "`flow := 0; t := 0;`" in result.summary
