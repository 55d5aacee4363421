"""Which of a program's intended wraps are also in its ideal system."""

from dataclasses import replace
from fractions import Fraction

from encoders.controller.datapath import Datapath, Literal, Node, Operation, Operator, Select, Sum
from encoders.controller.difference import terms
from encoders.controller.formats import Float, Format, Rounding


def is_wrap(node: Node) -> bool:
    """Whether it copies one signal into a type that may not hold it, on purpose."""
    return isinstance(node, Sum) and not node.checked and [t.coefficient.value for t in node.terms] == [1]


def with_residues(datapath: Datapath) -> Datapath:
    """Writes `a & 0x7FFF` beside `a >> 15` as `a - 32768 (a >> 15)`, and likewise `%` beside `/`.

    The values stay. But the ideal system's shift is exact, so it has no dropped bits to add in again, as
    error feedback and split products do. Bits that are compared, or that go with an index, are left alone.
    """
    divisions = {
        (node.operands[0], 1 / node.terms[0].coefficient.value, node.structural): node
        for node in datapath.nodes
        if isinstance(node, Sum) and len(node.terms) == 1 and not node.checked
    }
    as_bits = {
        name
        for node in datapath.nodes
        if node.structural or not isinstance(node, Sum | Select)
        for name in node.operands
    }
    nodes: dict[str, Node] = {}
    for node in datapath.nodes:
        if node.name not in as_bits and (modulus := _modulus(datapath, node)):
            whole = node.operands[0]
            division, layout = divisions.get((whole, modulus, False)), datapath.types[whole]
            if (
                division
                and isinstance(layout, Format)
                and (whole, modulus, True) not in divisions
                and (division.rounding is Rounding.FLOOR if is_wrap(node) else _truncates(division, layout))
            ):
                wide = Format(max(layout.bits, int(modulus).bit_length()) + 2, 0)
                pairs = terms((1, whole), (-modulus, division.name))
                residue = Sum(f"{node.name} residue", wide, pairs, checked=False)
                nodes |= {division.name: division, residue.name: residue}
                copy = terms((1, residue.name))
                node = Sum(node.name, node.type, copy, Rounding.FLOOR, checked=False, label=node.label)
        nodes.setdefault(node.name, node)
    return replace(datapath, nodes=tuple(nodes.values()))


def _modulus(datapath: Datapath, node: Node) -> Fraction | None:
    if isinstance(node, Operation) and node.operator is Operator.REMAINDER and not node.structural:
        divisor = datapath.by_name.get(node.arguments[1])
        return abs(divisor.constant.value) if isinstance(divisor, Literal) else None
    if is_wrap(node) and isinstance(node.type, Format) and not node.type.signed:
        return Fraction(2**node.type.bits)
    return None


def _truncates(division: Sum, dividend: Format) -> bool:
    return division.rounding is Rounding.ZERO or (division.rounding is Rounding.FLOOR and not dividend.signed)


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
        return is_wrap(node) and node.name not in fractional

    return replace(
        datapath, nodes=tuple(replace(n, structural=True) if is_kept(n) else n for n in datapath.nodes)
    )
