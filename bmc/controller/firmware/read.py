"""Read a compiled program as a datapath."""

import json
from dataclasses import replace
from fractions import Fraction

from bmc.controller.firmware.ir.module import Module
from bmc.controller.firmware.ir.places import Line, Warned
from bmc.controller.firmware.model import Firmware
from bmc.controller.firmware.options import FirmwareOptions
from bmc.controller.firmware.program.graph import Graph
from bmc.controller.firmware.program.setup import Setup
from bmc.errors import InputError
from bmc.source import Inputs


def read(inputs: Inputs, options: FirmwareOptions) -> Firmware:
    if "ir" not in inputs.attached or "lines" not in inputs.attached:
        raise InputError("has not been compiled", inputs.name)
    lines = {
        int(number): Line(file, at, written, expanded, library, tuple(Warned(*each) for each in warnings))
        for number, (file, at, written, expanded, library, warnings) in json.loads(
            inputs.attached["lines"].text
        ).items()
    }
    graph = Graph(Setup(Module(inputs.attached["ir"].text, lines), options, inputs.models[0].name))
    settings = graph.setup.settings
    limit = settings.number("error_limit") if options.limit is None else Fraction(repr(options.limit))
    if limit is not None and limit < 0:
        raise InputError("--set error_limit cannot be negative")
    band = settings.intervals("response_limit", ["the output"])
    model = Firmware(
        tuple(source.name for source in inputs.models),
        graph,
        graph.datapath,
        None,
        limit,
        (band[0][0], band[0][1]) if band else None,
    )
    if options.against is None and options.plant is None:
        for name in {"input_scale", "output_scale"} & settings.texts.keys():
            raise InputError(f"--set {name} needs --against or --plant")
        return model
    return _joined(model, inputs, options)


def _joined(model: Firmware, inputs: Inputs, options: FirmwareOptions) -> Firmware:
    from bmc.controller import read as scripts
    from bmc.controller.firmware.program import joining
    from bmc.controller.options import ControllerOptions

    if options.against is not None and options.plant is not None:
        raise InputError("--against compares the controller alone, so it cannot go with --plant")
    if options.plant is not None:
        script = scripts.read(
            Inputs((inputs.attached["plant"],), inputs.attached), ControllerOptions(system="plant")
        )
        loop, fact = joining.around_plant(model.graph, script)
        return replace(model, datapath=loop, facts=(fact,))
    script = scripts.read(
        Inputs((inputs.attached["against"],), inputs.attached), ControllerOptions(system=options.system)
    )
    compared, fact = joining.beside_design(model.graph, script)
    if model.error_limit is None and script.error_limit is not None:
        model = replace(
            model, error_limit=script.error_limit * abs(joining.scales(model.graph.setup.settings)[1])
        )
    return replace(model, compared=compared, facts=(fact,))
