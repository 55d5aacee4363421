"""Join a program to a script: its design to compare with, or its plant to control.

The program works in raw units and the script in its own. `input_scale` and `output_scale` are the raw units
in one of the script's.
"""

from dataclasses import replace
from fractions import Fraction

from bmc.controller.firmware.program.graph import Graph
from bmc.controller.firmware.program.settings import Settings, within
from bmc.controller.model import Controller
from bmc.errors import InputError
from bmc.phrases import counted
from encoders.controller.convert import state_space
from encoders.controller.datapath import Clamp, Constant, Datapath, Delay, Input, Literal, Node, Sum
from encoders.controller.difference import EXACT, error_of, rewired, terms
from encoders.controller.formats import TRUTH, Exact, Float, Rounding


def scales(settings: Settings) -> tuple[Fraction, Fraction]:
    found = [settings.number(name) for name in ("input_scale", "output_scale")]
    if 0 in found:
        raise InputError("--set input_scale and output_scale cannot be 0")
    return found[0] or Fraction(1), found[1] or Fraction(1)


def beside_design(graph: Graph, script: Controller) -> tuple[Datapath, str]:
    """With the differences of the outputs, in raw units, as its own; and what was assumed."""
    program, (into, out_of) = graph.datapath, scales(graph.setup.settings)
    design = replace(script, design=replace(script.design, plant=None), missing_format=None).datapath().ideal
    names = [entry.name for entry in program.inputs]
    is_subtracted = len(names) == 2 and len(design.inputs) == 1
    if len(program.outputs) != len(design.outputs) or not (is_subtracted or len(names) == len(design.inputs)):
        ours, theirs = (
            f"{counted(len(d.inputs), 'input')} and {counted(len(d.outputs), 'output')}"
            for d in (program, design)
        )
        raise InputError(f"the design has {theirs}, but {graph.setup.step.name} has {ours}", script.name)

    def own(name: str) -> str:
        return f"design {name}"

    feeds = (
        [[(1 / into, names[0]), (-1 / into, names[1])]] if is_subtracted else [[(1 / into, n)] for n in names]
    )
    nodes: list[Node] = [
        Sum(own(e.name), EXACT, terms(*feed)) for e, feed in zip(design.inputs, feeds, strict=True)
    ]
    for node in design.nodes:
        nodes.append(replace(rewired(node, own(node.name), own), type=TRUTH if node.type == TRUTH else EXACT))
    delays = [Delay(own(delay.name), EXACT, own(delay.source), delay.initial) for delay in design.delays]
    for ours, theirs in zip(program.outputs, design.outputs, strict=True):
        # If both outputs are clamped, only the difference of what is clamped has a short impulse response.
        inner = [(Fraction(1), _unclamped(program, ours)), (-out_of, own(_unclamped(design, theirs)))]
        nodes.append(Sum(f"unclamped {ours}", EXACT, terms(*inner)))
        nodes.append(Sum(f"ideal {ours}", EXACT, terms((out_of, own(theirs)))))
        nodes.append(Sum(error_of(ours), EXACT, terms((1, ours), (-1, f"ideal {ours}"))))
    joined = Datapath(
        program.inputs,
        (*program.delays, *delays),
        (*program.nodes, *nodes),
        tuple(map(error_of, program.outputs)),
    )
    fed = f"({names[0]} - {names[1]})" if is_subtracted else ", ".join(names)
    return (
        joined,
        f"{script.name} is given {fed} / {float(into):g}, and its output is multiplied by {float(out_of):g}",
    )


def _unclamped(datapath: Datapath, name: str) -> str:
    node = datapath.by_name.get(name)
    if isinstance(node, Clamp):
        return _unclamped(
            datapath, next(n for n in node.operands if not isinstance(datapath.by_name.get(n), Literal))
        )
    is_copy = isinstance(node, Sum) and [term.coefficient.value for term in node.terms] == [1]
    return _unclamped(datapath, node.operands[0]) if node and is_copy else name


def around_plant(graph: Graph, script: Controller) -> tuple[Datapath, str]:
    """The closed loop, whose input is the reference and whose output is the plant's; and what was assumed."""
    program, settings, plant = graph.datapath, graph.setup.settings, state_space(script.design.system)
    if (plant.inputs, plant.outputs, len(program.outputs)) != (1, 1, 1) or len(program.inputs) not in (1, 2):
        raise InputError(
            "--plant needs a plant with one input and one output, and a function with one output that takes "
            "the error, or the reference and the reading",
            script.name,
        )
    if plant.d[0][0]:
        raise InputError(
            "the plant passes its input straight to its output, so the loop needs a delay", script.name
        )
    (into, out_of), (*given, sensed) = scales(settings), program.inputs
    states = [f"plant.x{index + 1}" for index in range(plant.states)]
    before: list[Node] = [Sum("plant.y", EXACT, terms(*zip(plant.c[0], states, strict=True)))]
    if given:
        reference, reading = given[0], [(into, "plant.y")]
    else:
        row = next(iter(settings.intervals("input_range", ["the reference"]) or ()), None)
        reference = Input(
            "reference", sensed.type, *within(row, "the reference", graph.inputs[sensed.name][1])
        )
        reading = [(Fraction(1), reference.name), (-into, "plant.y")]
    ends = [Literal(f"plant.{side}", EXACT, Constant.of(getattr(sensed, side))) for side in ("least", "most")]
    before += [Sum("plant.reading", EXACT, terms(*reading)), *ends]
    before.append(Clamp("plant.limited", EXACT, "plant.reading", ends[0].name, ends[1].name))
    before.append(Sum(sensed.name, sensed.type, terms((1, "plant.limited")), Rounding.NEAREST, checked=False))
    after = [
        Sum(f"{name}'", EXACT, terms(*zip(row, states, strict=True), (gain[0] / out_of, program.outputs[0])))
        for name, row, gain in zip(states, plant.a, plant.b, strict=True)
    ]
    starts = plant.x0 or (Fraction(0),) * plant.states
    delays = [
        Delay(name, Exact(), f"{name}'", Constant.of(x)) for name, x in zip(states, starts, strict=True)
    ]
    loop = Datapath((reference,), (*program.delays, *delays), (*before, *program.nodes, *after), ("plant.y",))
    meaning = f"{float(into):g} y" if given else f"reference - {float(into):g} y"
    rounded = "" if isinstance(sensed.type, Float) else ", rounded and limited to its range"
    drive = f"{program.outputs[0]} / {float(out_of):g}"
    return loop, f"the plant of {script.name} is driven by {drive}, and {sensed.name} is {meaning}{rounded}"
