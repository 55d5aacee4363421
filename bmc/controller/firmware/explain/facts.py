"""What was read and what is assumed, for the top of a report."""

from bmc.controller.firmware.explain.faults import shown
from bmc.controller.firmware.machine.signals import Signal
from bmc.controller.firmware.model import Firmware
from bmc.controller.firmware.options import FirmwareOptions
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
    assumed = [
        f"{leaf.name} = {shown(value)}"
        for block, leaf in graph.constants()
        if (block, leaf) not in setup.written | setup.given.keys() and block.symbol and leaf.type.is_number
        if not setup.module.variable(block.symbol).is_static
        and not isinstance(value := graph.sample.number((block, leaf), initial=True), Signal)
    ]
    if assumed:
        lines.append(f"taken as constant, though another file could write them: {listed(assumed)}")
    if places := graph.sample.machine.can_fuse:
        how = "do" if setup.settings.number("fused") else "do not; --set fused=true if your compiler's do"
        lines.append(
            f"on {counted(len(places), 'line')} a product and a sum could round once, and here they {how}"
        )
    reached = {site.place.line for site in graph.sites.values()}
    lines += [
        f"{place}: {words}" for line, (place, words) in setup.module.warnings.items() if line not in reached
    ][:5]
    return [*lines, *model.facts]
