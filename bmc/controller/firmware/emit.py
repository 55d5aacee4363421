"""`bmc emit`: a test that takes the user's own function through a saved counterexample."""

import itertools
import math
import os
import re
from fractions import Fraction
from typing import Any

from bmc.controller.firmware.explain.witness import Witness
from bmc.controller.firmware.machine.signals import Hazard
from bmc.controller.firmware.model import Firmware
from bmc.controller.firmware.options import C_ENDINGS, FirmwareOptions
from bmc.controller.firmware.program.caller import Caller, literal
from bmc.controller.firmware.question import ERROR, LIMIT_CYCLE, RESPONSE, STABILITY, Question
from bmc.controller.firmware.replay import recorded_run, replay
from bmc.controller.semantics.run import Run
from bmc.errors import InputError
from bmc.output import c_comment
from bmc.result import Result, Verdict

_SANITIZERS = "-fsanitize=undefined,float-cast-overflow,float-divide-by-zero -fno-sanitize-recover=all"


def emit(model: Firmware, options: FirmwareOptions, counterexample: Result | None) -> dict[str, str]:
    if (
        counterexample is None
        or counterexample.verdict is not Verdict.VIOLATED
        or counterexample.property == STABILITY
    ):
        raise InputError("for C code, `bmc emit` takes a saved counterexample that has a run", model.name)
    if options.language == "python":
        raise InputError("the test of C code is in C", model.name)
    if not (found := replay(model, options, counterexample, edited=False)).reproduced:
        raise InputError(f"the counterexample does not reproduce: {found.summary}", model.name)
    main, *others = model.files
    if re.search(r"""["\\\x00-\x1f]|\?\?""", os.path.basename(main)):
        raise InputError("C cannot #include a file with a quote, a backslash or ?? in its name", main)
    question, run = recorded_run(model, counterexample, edited=False)
    caller, is_c = Caller(model.graph), main.lower().endswith(C_ENDINGS)
    ending = "_test.c" if is_c else "_test.cpp"
    flags = [f"-I{folder}" for folder in (os.path.dirname(main) or ".", *options.include)]
    flags += [f"-D{macro}" for macro in options.define] + ["-fno-access-control"] * (not is_c)
    test = os.path.splitext(os.path.basename(main))[0] + ending
    comments = [
        f"Written by bmc. It calls {model.graph.setup.step.name} with the inputs of a "
        f"counterexample to {question.name}:",
        found.summary,
        f"Build it for a target with the integer widths of {options.target or 'arm'}:",
        f"  {'cc' if is_c else 'c++'} -ffp-contract=off {_SANITIZERS} {' '.join(flags)} "
        f"{' '.join([test, *others])} -lm",
        "It exits with 0 only if the failure is gone.",
    ]
    names = [entry.name for entry, _ in model.graph.inputs.values()]
    columns = run.columns(names)
    stretches = itertools.groupby(
        zip(*(columns[name].values for name in names), strict=True) if names else [()] * len(run)
    )
    rows = [", ".join([str(len(list(same))), *map(literal, row)]) for row, same in stretches]
    fields = "".join(
        f" {caller.c_type(kind)} u{i};" for i, (_, kind) in enumerate(model.graph.inputs.values())
    )
    lines = [
        *map(c_comment, comments),
        *(f"#include <{name}.h>" for name in ("math", "stdint", "stdio")),
        "",
        "#define main bmc_main_of_the_firmware",
        f'#include "{os.path.basename(main)}"',
        "#undef main",
        "",
        "/* The inputs, each row held for so many samples. */",
        f"static const struct bmc_row {{ long samples;{fields} }} bmc_rows[] = {{",
        *(f"    {{{row}}}," for row in rows),
        "}, *bmc_row;",
        *caller.definitions(),
        "",
        "int main(void)",
        "{",
        f"    double y[{max(1, len(model.graph.datapath.outputs))}] = {{0}};",
        *(f"    {line}" for line in caller.setup()),
        f"    for (bmc_row = bmc_rows; bmc_row < bmc_rows + {len(rows)}; bmc_row++)",
        "        for (long k = 0; k < bmc_row->samples; k++) {",
        *(f"            {line}" for line in caller.step()),
        "        }",
        f'    printf("the output at sample {len(run) - 1} is %.17g\\n", y[0]);',
        f"    if ({_failure(question, run)}) {{",
        '        puts("the failure reproduces");',
        "        return 1;",
        "    }",
        '    puts("no failure");',
        "    return 0;",
        "}",
    ]
    return {ending: "\n".join(lines) + "\n"}


def _failure(question: Question, run: Run) -> str:
    """A condition on the last outputs. No sanitizer sees a narrowing by a cast, so there they must differ."""
    outputs, last = question.model.graph.datapath.outputs, len(run) - 1

    def value(of: Run, name: str) -> float:
        held: Any = of.columns([name], last)[name].at(0)
        return held if isinstance(held, float) else float(Fraction(*held))

    if question.name == ERROR and question.limit is not None:
        ideal = [
            value(run, f"ideal {name}") if question.is_compared else value(run.ideal, name)
            for name in outputs
        ]
        return " || ".join(
            f"!(fabs(y[{i}] - {literal(x)}) <= {literal(float(question.limit))})" for i, x in enumerate(ideal)
        )
    if question.name == RESPONSE and question.model.datapath is question.model.graph.datapath:
        low, high = (literal(float(end)) for end in question.model.response_limit or ())
        return " || ".join(f"!({low} <= y[{i}] && y[{i}] <= {high})" for i in range(len(outputs)))
    event = None if question.name in (LIMIT_CYCLE, RESPONSE) else Witness(question, run).event
    if event is not None and event.site.hazard not in (Hazard.NARROWING, Hazard.CONSTANT, Hazard.INFINITE):
        return "0 /* A sanitizer, or the assertion, stops the program before this. */"
    recorded = [value(run, name) for name in outputs]
    same = [
        f"y[{i}] == {literal(x)}" if math.isfinite(x) else f"!isfinite(y[{i}])"
        for i, x in enumerate(recorded)
    ]
    return (" && ".join(same) or "0") + " /* As recorded with the failure. */"
