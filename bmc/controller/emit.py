"""`bmc emit`: C99 for exactly the arithmetic that was checked, and a test from a counterexample."""

import re
from pathlib import Path

from bmc.controller.c import cmsis
from bmc.controller.c.expressions import Unwritable
from bmc.controller.c.harness import harness
from bmc.controller.c.program import Program
from bmc.controller.explain.facts import facts
from bmc.controller.model import Controller
from bmc.controller.options import ControllerOptions
from bmc.controller.replay import replay
from bmc.errors import InputError
from bmc.result import Result
from encoders.controller.presets import Preset


def emit(model: Controller, options: ControllerOptions, counterexample: Result | None) -> dict[str, str]:
    path = Path(model.name)
    if re.search(r"""["'\\\x00-\x1f]|\?\?""", path.stem):
        raise InputError("C cannot #include a file with a quote, a backslash or ?? in its name", model.name)
    if options.language not in (None, "c"):
        raise InputError(f"a controller is written in C, not in {options.language}", model.name)
    program = Program(path.stem, model.datapath(), model.design.decimation, options.name)
    description = [f"Written by bmc from {path.name}.", *facts(model, program.datapath)]
    try:
        files = {".h": program.header(description), ".c": program.source()}
    except Unwritable as reason:
        raise model.error(str(reason), "formats") from None
    if preset := Preset.of(model.design.arithmetic):
        files["_cmsis.h"] = cmsis.header(program, model.design, preset)
    if counterexample is not None:
        if not (found := replay(model, options, counterexample, edited=False)).reproduced:
            raise InputError(f"the counterexample does not reproduce: {found.summary}", model.name)
        files["_test.c"] = harness(program, counterexample, model.error_limit, options.depth)
    return files
