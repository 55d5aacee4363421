"""Initial values may read other states, as long as each can be computed before the first step."""

from graphlib import CycleError

from encoders.hardware.design import Design


def faulty_reset(design: Design) -> tuple[int, str] | None:
    """A state whose initial value cannot be, and why."""
    try:
        order = design.reset_order
    except CycleError as cycle:
        return max(
            node for node in cycle.args[1] if node in design.init
        ), "this initial value depends on itself"
    free = set(design.inputs)
    for node in order:
        if node in design.init and abs(design.init[node]) in free:
            return node, "an initial value cannot read an input; use a state that has no initial value"
        if not free.isdisjoint(map(abs, design.nodes[node].args)):
            free.add(node)
    return None
