"""Datapaths derived from another, for analyses that need linear ones."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from encoders.controller.datapath import (
    Clamp,
    Compare,
    Constant,
    Datapath,
    Delay,
    Fault,
    Input,
    Literal,
    Node,
    Relation,
    Sum,
    Term,
)
from encoders.controller.design import Range
from encoders.controller.domains.intervals import Interval
from encoders.controller.formats import TRUTH, Exact, Format, NumberType, Overflow

CONSTANT = "(1)"
"""The input of which literals are multiples."""


def cut(datapath: Datapath, boxes: Mapping[str, Interval], wires: Mapping[str, str]) -> Datapath:
    """The sums alone. Each node in `wires` copies that signal, and each in `boxes` becomes an input.

    Any other node that is no sum or literal must be read by none that stays. While the wires' nodes do
    copy, and the boxes hold, every run of the datapath is a run of the result.
    """
    nodes: list[Node] = []
    for node in datapath.nodes:
        if node.name in wires:
            nodes.append(
                Sum(node.name, node.type, (Term(Constant.of(1), wires[node.name]),), label=node.label)
            )
        elif isinstance(node, Literal):
            nodes.append(Sum(node.name, node.type, (Term(node.constant, CONSTANT),), label=node.label))
        elif isinstance(node, Sum) and node.name not in boxes:
            nodes.append(node)
    read = {*datapath.outputs, *datapath.sources, *(name for node in nodes for name in node.operands)}
    inputs = [
        Input(name, datapath.types[name], *box)
        for name, box in boxes.items()
        if name in read and name not in wires
    ]
    inputs += [Input(CONSTANT, TRUTH, 1, 1)] * (CONSTANT in read)
    return replace(datapath, inputs=(*datapath.inputs, *inputs), nodes=tuple(nodes))


def clamps_as_wires(datapath: Datapath) -> dict[str, str]:
    return {node.name: node.operand for node in datapath.nodes if isinstance(node, Clamp)}


def before_output_clamps(datapath: Datapath) -> tuple[Datapath, Fraction]:
    """Without the clamps that only limit an output; and the most that rounding has moved their limits.

    A clamp never widens a difference, so the error is at most the larger of that and the error without them.
    """
    read = {*datapath.sources, *(name for node in datapath.nodes for name in node.operands)}
    last = {
        n.name: n for n in datapath.nodes if isinstance(n, Clamp) and n.name in {*datapath.outputs} - read
    }
    ends = [datapath.by_name.get(end) for clamp in last.values() for end in (clamp.low, clamp.high) if end]
    limits = {end.name: end.constant for end in ends if isinstance(end, Literal)}
    if not last or len(limits) < len(ends):
        return datapath, Fraction(0)
    nodes = tuple(node for node in datapath.nodes if node.name not in {*last, *limits})
    outputs = tuple(last[name].operand if name in last else name for name in datapath.outputs)
    shift = max((abs(limit.value - limit.ideal) for limit in limits.values()), default=Fraction(0))
    return replace(datapath, nodes=nodes, outputs=outputs), shift


def with_bands(datapath: Datapath, bands: Mapping[str, Range], first: int = 0) -> Datapath:
    """Its only faults are these signals' leaving their bands of real values, from sample `first` on."""
    nodes, delays, when = [replace(node, checked=False) for node in datapath.nodes], datapath.delays, None
    if first:
        count, one = Format(first.bit_length() + 2, 0), Constant.of(1)
        delays += (Delay("(sample)", count, "(next)", Constant.of(0)),)
        nodes += [
            Literal("(first)", count, Constant.of(first)),
            Compare("(early)", TRUTH, Relation.LESS, "(sample)", "(first)"),
            Compare(when := "(late)", TRUTH, Relation.AT_MOST, "(first)", "(sample)"),
            Sum("(next)", count, (Term(one, "(sample)"), Term(one, "(early)")), checked=False),
        ]
    for name, ends in bands.items():
        for sign, end in zip((-1, 1), ends, strict=True):
            if end is not None:
                layout: NumberType = Exact()
                if isinstance(own := datapath.types[name], Format):
                    word = sign * (sign * end // own.step)
                    layout, end = (
                        Format(word.bit_length() + 1 - own.frac_bits, own.frac_bits),
                        word * own.step,
                    )
                limit, beyond = f"({name} limit {sign})", f"({name} beyond {sign})"
                nodes += [
                    Literal(limit, layout, Constant.of(end)),
                    Compare(beyond, TRUTH, Relation.LESS, *(limit, name)[::sign]),
                    Fault(f"({name} fault {sign})", TRUTH, beyond, when=when),
                ]
    return replace(datapath, delays=delays, nodes=tuple(nodes))


def cancelling_wraps(datapath: Datapath) -> list[str]:
    """The sums whose wraps never show, as in the integrators of a CIC filter (Hogenauer, 1981).

    A wrap adds a multiple of 2^bits. It is lost in any sum that reads it without rounding and then wraps to a
    word in which that multiple is zero. Such a sum may in turn be one of these.
    """
    readers: dict[str, list[tuple[Node, int]]] = defaultdict(list)
    origins = _origins(datapath)
    for node in datapath.nodes:
        for index, name in enumerate(node.operands):
            readers[origins.get(name, name)].append((node, index))
        if node.when is not None:
            readers[origins.get(node.when, node.when)].append((node, -1))
    shown = {origins.get(name, name) for name in datapath.outputs}

    def is_modular(node: Node) -> bool:
        if not (isinstance(node, Sum) and isinstance(node.type, Format) and node.overflow is Overflow.WRAP):
            return False
        plan = datapath.accumulations[node.name]
        whole = all(gain.denominator == 1 for gain in plan.gains) and all(p.is_exact for p in plan.products)
        wide = node.register is None or (
            not node.saturates_partial_sums and node.register.int_bits >= node.type.int_bits
        )
        return whole and wide and plan.store.whole and not node.structural

    def absorbs(reader: Node, index: int, bits: int) -> bool:
        if index < 0 or not is_modular(reader):
            return False
        assert isinstance(reader.type, Format)
        return not (datapath.accumulations[reader.name].gains[index].numerator << bits) % (
            1 << reader.type.bits
        )

    return [
        node.name
        for node in datapath.fixed_nodes
        if isinstance(node.type, Format)
        and node.name not in shown
        and is_modular(node)
        and all(absorbs(*reader, node.type.bits) for reader in readers[node.name])
    ]


def without_wraps(datapath: Datapath, names: list[str]) -> Datapath:
    """With unlimited range at these `cancelling_wraps`. Every other node has the values that it had."""
    origins = _origins(datapath)
    exact = {name: Exact(datapath.types[name].frac_bits, whole=True) for name in names}
    nodes = (
        Sum(n.name, exact[n.name], n.terms) if isinstance(n, Sum) and n.name in exact else n
        for n in datapath.nodes
    )
    delays = (replace(delay, type=exact.get(origins[delay.name], delay.type)) for delay in datapath.delays)
    return replace(datapath, delays=tuple(delays), nodes=tuple(nodes))


def _origins(datapath: Datapath) -> dict[str, str]:
    return {name: origin for name, (origin, _) in datapath.ages.items()}
