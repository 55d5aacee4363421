"""With a tolerance, one choice of true values must satisfy the whole monitor, in every evaluator."""

import ctypes
import random
import runpy
import shutil
from fractions import Fraction

import pytest

from bmc.engines.budget import Budget
from bmc.engines.solvers.smt import Outcome
from bmc.hybrid.logs.csv_blocks import Log
from bmc.hybrid.logs.margins import Steps
from bmc.hybrid.modelplex.readings import acceptance, judged
from bmc.hybrid.proof.prover import Prover
from tests.hybrid.helpers import ROBOT, derived_of, monitored, problem
from tests.hybrid.modelplex.test_emit import Verdict, compiled, written

ROVER = problem(
    "d^2 + e^2 = 1 -> [{{go := 1; ++ go := 0;} c := 0; {p' = go*d, d' = -e, e' = d, c' = 1 & c <= 1}"
    " @invariant(d^2 + e^2 = 1, (go = 1 -> p - old(p) <= c))}*] d^2 + e^2 = 1"
)
TWINS = problem("[{t := 0; {x' = 10, y' = 10, t' = 1}}*] true")


def robot_step(chance):
    x, v, t = chance.uniform(0, 50), chance.choice([0, 3, 80]), chance.choice([0.5, chance.uniform(0, 0.5)])
    a = chance.choice([1, chance.random(), -2 if v else 0])
    before = {"wall": 9999, "A": 1, "B": 2, "cycle": 0.5, "x": x, "v": v, "a": 0, "t": 0}
    return before, before | {"x": x + v * t + a * t * t / 2, "v": v + a * t, "a": a, "t": t}


def rover_step(chance):
    ends = [chance.choice([(1, 0), (0.6, 0.8), (0, -1)]) for _ in "ab"]
    return [{"go": 1, "p": k / 2, "d": d, "e": e, "c": 0.5} for k, (d, e) in enumerate(ends)]


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs a C compiler")
@pytest.mark.parametrize(
    ("text", "true_step", "error"),
    [(ROBOT, robot_step, "0.01"), (ROBOT, robot_step, "1e-7"), (ROVER, rover_step, "0.001")],
    ids=["robot", "fine", "rover"],
)
def test_every_evaluator_agrees_with_z3(tmp_path, text, true_step, error):
    model, derived = derived_of(text)
    monitor = acceptance(model, derived.formula, dict.fromkeys(model.state, Fraction(error)))
    for language in ("c", "python"):
        written(tmp_path, text, language=language, tolerance=error)
    in_c, in_python = (
        compiled(tmp_path).model_monitor,
        runpy.run_path(str(tmp_path / "model_monitor.py"))["accepts"],
    )
    in_c.restype = Verdict
    chance, prover, answers = random.Random(0), Prover(Budget(120)), []
    for trial in range(60):
        size = float(error) * (1 if trial % 2 else 1.7)
        before, after = (
            {n: value + chance.uniform(-size, size) * (n in model.state) for n, value in state.items()}
            for state in true_step(chance)
        )
        readings = {name: Fraction(value) for name, value in model.step(before, after).items()}
        expected = bool(trial % 2) or prover.settle([monitor.query(readings)]).outcome is Outcome.SAT
        groups = (
            [s[n] for n in names]
            for s, names in ((before, model.parameters), (before, model.state), (after, model.state))
        )
        lines = [model.variables, *([repr(float(s[n])) for n in model.variables] for s in (before, after))]
        [rows] = Log(iter(["\n".join(map(",".join, lines))]), "log", model.variables, model.variables, ())
        steps = Steps(rows, model.variables, model.state)
        assert judged(monitor, readings)[0] == in_python(before, after) == expected
        assert in_c(*((ctypes.c_double * len(g))(*g) for g in groups)).accepted == expected
        assert steps.fitted(monitor.branches, steps.judged(monitor.conditions)[0])[0] == expected
        answers.append(expected)
    assert answers.count(False) > 3


@pytest.mark.parametrize(
    ("text", "log", "tolerance", "verdict"),
    [
        (ROVER, "go,p,d,e,c\n1,0,1,0,0\n1,1000,0.6,0.8,0.9\n", "1e-9", "violated"),
        (ROVER, "go,p,d,e,c\n1,0,1,0,0\n1,0.8,0.6,0.8,0.9\n", "1e-9", "holds"),
        (TWINS, "x,y,t\n0,0,0\n10.9,9.1,1\n", "0.1", "violated"),
        (TWINS, "x,y,t\n0,0,0\n10.9,10.5,1\n", "0.1", "holds"),
        (TWINS, "x,y,t\n0,0,0\n10.9,10.499,1\n", "0.1", "violated"),
    ],
)
def test_each_comparison_alone_could_pass(tmp_path, text, log, tolerance, verdict):
    (path := tmp_path / "run.csv").write_text(log)
    [result] = monitored(text, log=path, tolerance=tolerance)
    assert result.verdict == verdict
    assert verdict == "holds" or any("break the rest" in note for note in result.notes)
