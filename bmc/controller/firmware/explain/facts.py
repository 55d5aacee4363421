"""What was read and what is assumed, for the top of a report."""

from functools import cache

from bmc.controller.firmware.explain.faults import shown
from bmc.controller.firmware.machine.values import Block
from bmc.controller.firmware.model import Firmware
from bmc.controller.firmware.options import FirmwareOptions
from bmc.controller.firmware.program.graph import Graph
from bmc.phrases import counted, listed


def facts(model: Firmware, options: FirmwareOptions) -> list[str]:
    graph, setup = model.graph, model.graph.setup
    inputs = [
        f"{name} in [{shown(entry.least)}, {shown(entry.most)}]" for name, (entry, _) in graph.inputs.items()
    ]
    after = f" after {', '.join(entry.name for entry in setup.inits)}" * bool(setup.inits)
    variables = list(dict.fromkeys(name.partition("[")[0] for name in graph.slots))
    state = (
        f"{counted(len(graph.slots), 'number')} of state ({listed(variables)})" if variables else "no state"
    )
    lines = [
        f"{setup.step.name}{after}, for {options.target or 'arm'}: {state}; {listed(inputs) or 'no input'}"
    ]
    lines += _assumed_constant(graph)
    if places := graph.sample.machine.can_fuse:
        how = "do" if setup.settings.number("fused") else "do not; --set fused=true if your compiler's do"
        lines.append(
            f"on {counted(len(places), 'line')} a product and a sum could round once, and here they {how}"
        )
    reached = {site.place.line for site in graph.sites.values()}
    unreached = (
        pair for line, pairs in setup.module.warnings.items() if line not in reached for pair in pairs
    )
    lines += [f"{place}: {warned.words}" for place, warned in unreached][:5]
    return [*lines, *model.facts]


def _assumed_constant(graph: Graph) -> list[str]:
    """The variables that the step only reads, but that code which never runs here could write."""
    setup, module = graph.setup, graph.setup.module
    ran = setup.called | graph.sample.machine.called

    @cache
    def writer(block: Block) -> str:
        others = (symbol for symbol in module.mentioning(block.symbol) if symbol not in ran)
        names = [module.debug.name(module.subprograms[symbol]) for symbol in others]
        return listed(names, 3) or ("" if module.variable(block.symbol).is_static else "another file")

    found: dict[str, list[str]] = {}
    for block, leaf in graph.constants():
        if block.symbol and leaf.type.is_number and (block, leaf) not in setup.given and writer(block):
            value = graph.sample.number((block, leaf), initial=True)
            found.setdefault(writer(block), []).append(f"{leaf.name} = {shown(value)}")
    return [
        f"taken as constant, though {who} could write there (see --input): {listed(values)}"
        for who, values in found.items()
    ]
