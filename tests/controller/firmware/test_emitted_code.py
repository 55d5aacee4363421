"""The C that `bmc emit` writes, read back, gets the verdicts of its script."""

import os
import random
from dataclasses import replace
from fractions import Fraction

import pytest

from bmc.controller import check as script_check
from bmc.controller import emit
from bmc.controller import read as script_read
from bmc.controller.firmware import gather, read
from bmc.controller.firmware.options import FirmwareOptions
from bmc.controller.options import ControllerOptions
from bmc.engines.budget import Budget
from bmc.result import Verdict
from bmc.source import Inputs, Source
from tests.controller.firmware.compiled import decided

FIRST, COUNT = (int(os.environ.get(name, default)) for name, default in (("FIRST_SEED", 0), ("SEEDS", 5)))
ERROR = "quantization-error"
CALLER = """#include <assert.h>
#include "made.h"
static made_state state;
void init(void) { made_init(&state); }
made_output step(made_input u) { made_output y; int overflow = made_step(&state, &u, &y); CHECK; return y; }
"""


def script_of(seed):
    """With its fractional bits, and the size of its input."""
    draw = random.Random(seed)
    frac_bits, size = draw.choice([5, 13, 24]), draw.choice([Fraction(1, 8), Fraction(1, 2), Fraction(7, 2)])
    return (
        f"[b, a] = butter({draw.choice([1, 2])}, {draw.uniform(0.25, 0.6):.2f});"
        f"int_bits = 3; frac_bits = {frac_bits}; input_range = [-1 1] * {size};"
        f"realization = '{draw.choice(['DFI', 'DFII', 'TDFII'])}';"
        f"rounding = '{draw.choice(['floor', 'nearest', 'zero', 'convergent'])}';"
        f"overflow = '{draw.choice(['wrap', 'saturate'])}';"
        f"error_limit = {draw.choice([0.25, 60])} / 2^{frac_bits};",
        2**frac_bits,
        size,
    )


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_read_back_it_overflows_and_errs_exactly_when_its_script_does(seed, tmp_path):
    text, scale, size = script_of(seed)
    script, chosen = Source.of("made.m", text), ControllerOptions(properties=["overflow", ERROR])
    design = script_read.read(Inputs((script,)), chosen)
    tasks = script_check.plan(design, chosen).tasks
    expected = {task.property: task.attempts[0].run(Budget(600)).verdict for task in tasks}
    files = emit.emit(design, chosen, None)
    (tmp_path / "made.h").write_text(files[".h"])
    sources = Source.of("made.c", files[".c"]), Source.of("caller.c", CALLER)
    settings = {"input_range": f"[-1 1] * {size * scale}", "input_scale": scale, "output_scale": scale}
    options = FirmwareOptions(include=[str(tmp_path)], against="made.m", settings=settings)

    def verdicts(check, *names):
        given = replace(options, define=[f"CHECK={check}"])
        model = read.read(gather.gather(Inputs(sources, {"against": script}), given), given)
        return [decided(model, replace(given, properties=[name])).verdict for name in names]

    # The code wraps and saturates with no undefined behaviour, and reports the script's overflow. A bound on
    # the error from the design is not always found in C if the code saturates on the way.
    is_hard = (expected["overflow"], expected[ERROR]) == (Verdict.VIOLATED, Verdict.HOLDS)
    wanted = {"overflow": Verdict.HOLDS} | ({} if is_hard else {ERROR: expected[ERROR]})
    assert verdicts("(void)overflow", *wanted) == list(wanted.values()), text
    assert verdicts("assert(!overflow)", "assertion") == [expected["overflow"]], text
