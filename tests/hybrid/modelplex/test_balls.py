"""The arithmetic of generated C, against fractions."""

import ctypes
import itertools
import math
import operator
import random
import shutil
from fractions import Fraction

import pytest

from bmc.hybrid.modelplex.emit_c import template
from tests.hybrid.modelplex.test_emit import EXTREMES, compiled

OPERATIONS = {
    "add": operator.add,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "maximum": max,
    "minimum": min,
}


class Ball(ctypes.Structure):
    _fields_ = (("middle", ctypes.c_double), ("radius", ctypes.c_double))


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs a C compiler")
def test_each_result_encloses_the_true_one(tmp_path):
    exported = "".join(f"ball {name}_(ball a, ball b) {{ return {name}(a, b); }}\n" for name in OPERATIONS)
    (tmp_path / "balls.c").write_text(template("balls.c.txt").template + exported)
    library, chance, exact = compiled(tmp_path, "balls.c"), random.Random(0), 0

    def ball():
        short = math.ldexp(
            chance.getrandbits(chance.randint(1, 53)), chance.choice([-1074, -560, -30, 0, 480])
        )
        middle = chance.choice([short, short, chance.random(), chance.choice(EXTREMES)]) * chance.choice(
            [1, -1]
        )
        return Ball(middle, chance.choice([0, 0, 0, abs(middle) * 2.0 ** -chance.randint(0, 60), 5e-324]))

    for name, operation in OPERATIONS.items():
        function = getattr(library, f"{name}_")
        function.restype = Ball
        for _ in range(3000):
            a, b = ball(), ball()
            found = function(a, b)
            if math.isfinite(found.middle + found.radius):
                ends = ([Fraction(x.middle) + side * Fraction(x.radius) for side in (-1, 1)] for x in (a, b))
                for x, y in itertools.product(*ends):
                    assert abs(operation(x, y) - Fraction(found.middle)) <= found.radius
                exact += found.radius == 0
    assert exact > 2000
