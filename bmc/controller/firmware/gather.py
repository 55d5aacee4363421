"""Compile in the caller's folder, where the headers are. The IR then travels with the sources."""

import json
from dataclasses import astuple, replace

from bmc.controller.firmware.compiler.clang import compile_program
from bmc.controller.firmware.options import FirmwareOptions
from bmc.controller.options import ControllerOptions
from bmc.source import Inputs, Source


def gather(inputs: Inputs, options: FirmwareOptions) -> Inputs:
    """Attaches `ir`, and `lines`: for each line that the IR refers to, the fields of its `Line`."""
    text, lines = compile_program(inputs.models, options)
    table = json.dumps({number: astuple(line) for number, line in lines.items()})
    compiled = {"ir": Source.of("program.ll", text), "lines": Source.of("lines.json", table)}
    for script in (inputs.attached[name] for name in ("against", "plant") if name in inputs.attached):
        from bmc.controller import gather as scripts

        compiled |= scripts.gather(Inputs((script,)), ControllerOptions()).attached
    return replace(inputs, attached={**inputs.attached, **compiled})
