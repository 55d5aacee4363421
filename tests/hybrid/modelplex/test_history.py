"""A row has one true state. Every evaluator is compared with z3 on the whole of a log."""

import ctypes
import math
import random
import runpy
import shutil
from fractions import Fraction

import pytest
import z3

from bmc.errors import InputError
from bmc.hybrid.logs import csv_blocks
from bmc.hybrid.runtime import Monitor
from bmc.source import Source
from encoders.hybrid.logic.text import formula_text
from tests.hybrid.helpers import ROBOT, TANK, derived_of, monitored, problem
from tests.hybrid.modelplex.test_emit import Verdict, compiled, written

CART = problem("[{a := *; ?-1 <= a & a <= 1; t := 0; {x' = v, v' = a, t' = 1 & t <= 1}}*] true")
LEAKY = problem("0 <= k & k <= 1 -> [{f := *; t := 0; {l' = f - k, t' = 1}}*] true")


def logged(folder, text, rows, **options):
    lines = [",".join(rows[0]), *(",".join(str(float(value)) for value in row.values()) for row in rows)]
    (folder / "run.csv").write_text("\n".join(lines))
    return monitored(text, log=folder / "run.csv", **options)[0]


def first_impossible(rows, errors, link):
    """The first step after which no true states fit all the rows so far."""
    solver = z3.Solver()
    truths = [{n: z3.Real(f"{n}{k}") for n in errors} for k in range(len(rows))]
    for k, (row, true) in enumerate(zip(rows, truths, strict=True)):
        exact = {name: z3.RealVal(str(Fraction(value))) for name, value in row.items()}
        solver.add([z3.Abs(true[n] - exact[n]) <= z3.RealVal(e) for n, e in errors.items() if e])
        solver.add(link(truths[k - 1], exact | true) if k else [])
        if solver.check() == z3.unsat:
            return k
    return None


def first_in_code(folder, model, rows):
    history = runpy.run_path(str(folder / "model_monitor.py"))["History"](rows[0])
    yield next((k for k, row in enumerate(rows) if k and not history.step(row)[0]), None)
    library, ranges = ctypes.CDLL(str(folder / "m.so")), (ctypes.c_double * 8)()
    library.model_history_step.restype = Verdict
    library.model_history_start(ranges)
    parameters, *states = (
        (ctypes.c_double * 8)(*(row.get(name, 0) for name in group))
        for row, group in ((rows[0], model.parameters), *((row, model.state) for row in rows))
    )
    verdicts = (
        library.model_history_step(ranges, parameters, *states[k - 1 : k + 1]) for k in range(1, len(rows))
    )
    yield next((k for k, verdict in enumerate(verdicts, 1) if not verdict.accepted), None)


def tank_rows(chance, drift):
    level, rows = 50, []
    for _ in range(25):
        flow = chance.randint(-8, 8) / 8
        level += flow / 2 + drift
        rows.append(
            {"full": 100, "cycle": 1, "level": level + chance.uniform(-0.1, 0.1), "flow": flow, "t": 0.5}
        )
    return rows


def cart_rows(chance, push, hidden):
    x, v, rows = 0, 3, []
    for _ in range(25):
        a = chance.randint(-8, 8) / 8
        x, v = x + v / 2 + (a + push) / 8, v + (a + push) / 2
        row = {"a": a, "t": 0.5, "x": x + chance.uniform(-0.1, 0.1), "v": v + chance.uniform(-0.1, 0.1)}
        rows.append({name: value for name, value in row.items() if name != hidden})
    return rows


def filling(before, after):
    return [after["level"] == before["level"] + after["flow"] * after["t"]]


def rolling(before, after):
    a, t = after["a"], after["t"]
    return [after["x"] == before["x"] + before["v"] * t + a * t * t / 2, after["v"] == before["v"] + a * t]


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs a C compiler")
@pytest.mark.parametrize(
    ("text", "options", "errors", "rows_of", "link"),
    [
        (TANK, {"tolerance": "level=0.1"}, {"level": "0.1"}, lambda c, d: tank_rows(c, d / 4), filling),
        (
            CART,
            {"tolerance": "x=0.1,v=0.1"},
            {"x": "0.1", "v": "0.1"},
            lambda c, d: cart_rows(c, d, ""),
            rolling,
        ),
        (
            CART,
            {"tolerance": "x=0.1", "unmeasured": "v"},
            {"x": "0.1", "v": None},
            lambda c, d: cart_rows(c, 3 * d, "v"),
            rolling,
        ),
    ],
    ids=["tank", "cart", "cart with no speedometer"],
)
def test_against_the_whole_log(tmp_path, monkeypatch, text, options, errors, rows_of, link):
    """Generated code has only ranges, which with two variables may see a drift later, and never sooner."""
    monkeypatch.setattr(csv_blocks, "_BLOCK_CHARACTERS", 400)
    for language in ("c", "python"):
        written(tmp_path, text, language=language, **options)
    compiled(tmp_path)
    model, chance = derived_of(text, **options)[0], random.Random(0)
    for drift in (0, 0, 0.1, -0.1, 0.05):
        rows = rows_of(chance, drift)
        expected = first_impossible(rows, errors, link)
        result = logged(tmp_path, text, rows, **options)
        assert result.verdict == ("violated" if drift else "holds") and (expected is None) == (not drift)
        assert result.values.get("first_violation") == (expected and str(expected))
        for found in first_in_code(tmp_path, model, rows):
            assert found == expected if len(errors) == 1 or not drift else found >= expected


@pytest.mark.parametrize("block", [500, 1 << 20])
def test_a_position_that_no_one_speed_explains(tmp_path, monkeypatch, block):
    """Each speed alone is within its range, but the cart cannot change it with no acceleration."""
    monkeypatch.setattr(csv_blocks, "_BLOCK_CHARACTERS", block)
    chance = random.Random(1)
    for sway in (0, 0.03, 0.2, 0.6):
        wander = (sway * math.sin(k / 6) + chance.uniform(-0.07, 0.07) for k in range(60))
        rows = [{"a": 0.25, "t": 0.5, "x": k + k * k / 32 + error} for k, error in enumerate(wander)]
        expected = first_impossible(rows, {"x": "0.1", "v": None}, rolling)
        result = logged(tmp_path, CART, rows, tolerance="x=0.1", unmeasured="v")
        assert result.values.get("first_violation") == (expected and str(expected))
        assert (expected is None) == (sway < 0.1)


def test_a_slow_drift_is_explained(tmp_path):
    rows = [{"full": 100, "cycle": 1, "level": 50 - k * 0.03, "flow": 0, "t": 1} for k in range(20)]
    result = logged(tmp_path, TANK, rows, tolerance="level=0.1")
    assert result.values["first_violation"] == "7"
    assert any("Alone it would pass" in note and "between 49.9 and 49.92" in note for note in result.notes)
    monitor = Monitor(Source.of("tank.kyx", TANK), tolerance="level=0.1")
    history = monitor.history(rows[0])
    assert all(monitor.check(*rows[k : k + 2]) for k in range(19))
    assert [k for k in range(1, 20) if not history.step(rows[k])] == [7, 14]


def test_an_unknown_parameter_must_keep_one_value(tmp_path):
    assert formula_text(derived_of(LEAKY, unmeasured="k")[1].formula).count("k") == 0
    for levels, verdict in (
        ((9, 8.5, 8, 7.5), "holds"),
        ((9, 8.5, 8, 7.75), "violated"),
        ((9, 7), "violated"),
    ):
        result = logged(tmp_path, LEAKY, [{"l": level, "f": 0, "t": 1} for level in levels], unmeasured="k")
        assert result.verdict == verdict
        assert verdict == "violated" or "the true k is 0.5" in result.notes[-1]


def test_an_actuator_with_no_reading(tmp_path):
    rows = [
        {"wall": 99, "A": 1, "B": 2, "cycle": 1, "x": x, "v": v, "t": 1}
        for x, v in ((0, 0), (0.5, 1), (2.5, 3))
    ]
    with pytest.raises(InputError, match="--unmeasured a"):
        logged(tmp_path, ROBOT, rows)
    assert logged(tmp_path, ROBOT, rows[:2], unmeasured="a").verdict == "holds"
    assert logged(tmp_path, ROBOT, rows, unmeasured="a").values["first_violation"] == "2"
