"""Generated monitors are compiled, run and compared with the exact one."""

import ctypes
import itertools
import math
import random
import runpy
import shutil
import subprocess
from fractions import Fraction

import pytest

from bmc.engines.budget import Budget
from bmc.hybrid.emit import emit
from bmc.hybrid.language.numbers import bounds
from bmc.hybrid.modelplex.readings import acceptance, judged
from bmc.hybrid.modelplex.testcases import Generator
from bmc.hybrid.options import HybridOptions
from bmc.hybrid.proof.prover import Prover
from encoders.hybrid.logic.syntax import TRUE
from tests.hybrid.helpers import ROBOT, TANK, archive_of, derived_of

AWKWARD = """ArchiveEntry "*/ \\" coding: nonsense
import os" Problem [{do := *; ?min(do, NAN)/do_ < abs(lambda)^3 + 0.1
| do != 1/3*max(NAN, 2);}*] true End. End."""
EXTREMES = [0.0, -0.0, 5e-324, 1e-170, -1e170, 1.7e308]


class Verdict(ctypes.Structure):
    _fields_ = (("accepted", ctypes.c_int), ("margin", ctypes.c_double))


def steps_of(model, monitor):
    """Safe, unsafe and boundary steps as doubles, their nearest neighbours, and wilder ones."""
    chance = random.Random(0)
    for case in itertools.islice(Generator(model, monitor, TRUE, Prover(Budget(120))), 9):
        step = {name: float(value) for name, value in case.values.items()}
        yield step
        for name in step:
            for value in (math.nextafter(step[name], math.inf), math.nextafter(step[name], -math.inf)):
                yield step | {name: value}
            yield step | {name: step[name] + chance.uniform(-0.01, 0.01)}
            yield step | {name: chance.choice(EXTREMES), chance.choice(list(step)): chance.choice(EXTREMES)}


def written(folder, text, **options):
    for ending, code in emit(archive_of(text, **options), HybridOptions(**options), None).items():
        (folder / f"model{ending}").write_text(code)


def compiled(folder, source="model_monitor.c"):
    """With the `fma` of newlib and picolibc, which rounds twice."""
    flags = "-std=c99 -pedantic -Wall -Wextra -Werror -O2 -ffp-contract=fast -shared -fPIC"
    (folder / "libc.h").write_text(
        "#include <math.h>\n#define fma(x, y, z) (*(volatile double[]){(x) * (y)} + (z))\n"
    )
    subprocess.run(
        ["gcc", *flags.split(), "-include", "libc.h", source, "-o", "m.so", "-lm"], cwd=folder, check=True
    )
    return ctypes.CDLL(str(folder / "m.so"))


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs a C compiler")
def test_a_rounded_product_is_not_taken_for_exact(tmp_path):
    written(tmp_path, "Problem [{?a*b >= c; ?c/b <= a; x := 0;}*] true End.", kind="controller")
    monitor, chance = compiled(tmp_path).model_monitor, random.Random(0)
    monitor.restype, state = Verdict, (ctypes.c_double * 1)(0)
    for a, b in [(1.5, 0.75), *((chance.random(), chance.random()) for _ in range(50))]:
        exact = Fraction(a) * Fraction(b) == a * b
        assert monitor((ctypes.c_double * 3)(a, b, a * b), state, state).accepted == exact


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs a C compiler")
@pytest.mark.parametrize(
    ("text", "options"),
    [(ROBOT, {}), (ROBOT, {"tolerance": 0.001}), (TANK, {"kind": "controller"}), (AWKWARD, {})],
    ids=["robot", "tolerance", "tank", "awkward"],
)
def test_generated_code_against_the_exact_monitor(tmp_path, text, options):
    written(tmp_path, text, language="c", **options)
    written(tmp_path, text, language="python", **options)
    monitor_in_c = compiled(tmp_path).model_monitor
    monitor_in_c.restype = Verdict
    python = runpy.run_path(str(tmp_path / "model_monitor.py"))["judge"]
    model, derived = derived_of(text, **options)
    monitor = acceptance(model, derived.formula, bounds("", options.get("tolerance"), model.state))

    def both_on(step):
        after = {name: step[f"{name}post"] for name in model.state}
        groups = (
            [step[name] for name in model.parameters],
            [step[name] for name in model.state],
            after.values(),
        )
        return monitor_in_c(*((ctypes.c_double * len(group))(*group) for group in groups)), python(
            step, after
        )

    exact_count = c_count = 0
    for step in steps_of(model, monitor):
        accepted, margin = judged(monitor, {name: Fraction(value) for name, value in step.items()})
        in_c, in_python = both_on(step)
        assert in_python == (accepted, margin)
        assert in_c.accepted <= accepted and in_c.margin <= margin
        exact_count, c_count = exact_count + accepted, c_count + in_c.accepted
        if accepted:
            in_c, in_python = both_on(step | {f"{model.state[0]}post": math.nan})
            assert not in_c.accepted and not in_python[0]
    assert c_count > 0.6 * exact_count > 10
