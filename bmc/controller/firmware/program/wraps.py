"""Which of a program's intended wraps are also in its ideal system."""

from dataclasses import replace

from encoders.controller.datapath import Datapath, Node, Operation, Operator, Sum
from encoders.controller.formats import Float, Format


def with_wraps_kept(datapath: Datapath) -> Datapath:
    """The ideal system keeps an intended wrap wherever its operand is a whole number there too."""
    fractional = {name for name, layout in datapath.types.items() if isinstance(layout, Float)}

    def has_fraction(node: Node) -> bool:
        if node.structural or (
            isinstance(node.type, Format) and node.type.bits == 1 and not isinstance(node, Sum)
        ):
            return False
        if isinstance(node, Operation) and node.operator in (Operator.AND, Operator.OR, Operator.XOR):
            return False
        divides = isinstance(node, Operation) and node.operator is Operator.QUOTIENT
        divides |= isinstance(node, Sum) and any(
            each.coefficient.value.denominator > 1 for each in node.terms
        )
        return divides or not fractional.isdisjoint(node.operands)

    size = -1
    while size != len(fractional):
        size = len(fractional)
        for node in datapath.nodes:
            if node.name not in fractional and has_fraction(node):
                fractional.add(node.name)
        for delay in datapath.delays:
            if delay.source in fractional:
                fractional.add(delay.name)

    def is_kept(node: Node) -> bool:
        is_wrap = (
            isinstance(node, Sum) and not node.checked and [t.coefficient.value for t in node.terms] == [1]
        )
        return is_wrap and node.name not in fractional

    return replace(
        datapath, nodes=tuple(replace(n, structural=True) if is_kept(n) else n for n in datapath.nodes)
    )
