"""Variable orders, from the structure of a system alone.

Wide words that are copied, added or compared with each other have their bits interleaved. A few variables
that most others read, such as a scheduler, go on top. The rest are placed near those that they meet, except
that an index goes above the array that it selects from.

No one such rule suits every system, so there are rivals to that order: with narrow words interleaved too, or
none; and with the variables as declared, or by the numbers in their names.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import TypeAlias

from pysmt import operators as ops

from bmc.engines.bdd.ordering.placement import place
from encoders.transition.abstraction import structure_of
from encoders.transition.structure import Part, Structure, bottom_up, width
from encoders.transition.system import System, Term

Bit: TypeAlias = tuple[str, int]
Order: TypeAlias = tuple[Bit, ...]
"""Every bit, from the top."""
Block: TypeAlias = list[str]
Names: TypeAlias = frozenset[str]

_WIDE = 5
_CLEARLY = 1.5
_HUB_BITS = 10
"""More would hurt: a diagram may have to remember every value of the variables on top."""
_MANY_BITS = 10
"""Of data above their index, or of a word above another, all of whose values a diagram has to remember."""


def arrangements(system: System, hints: Sequence[Term] = ()) -> Iterator[Order]:
    """Different orders, the likeliest first. `hints` are terms that will be built too."""
    structure, widths = structure_of(system), {v.name: width(v) for v in system.variables}
    terms = (*system.init, *system.trans, *system.invar, *system.justice, *hints)
    if system.order:
        rank = {name: at for at, name in enumerate(system.order)}
        inputs = {variable.name for variable in system.variables if variable.next is None}
        blocks = _blocks(system, terms, _WIDE)
        blocks.sort(key=lambda block: min(rank.get(n, -1 if n in inputs else len(rank)) for n in block))
        yield _bits(blocks, widths)
        return
    parts, selections = structure.parts((*system.trans, *system.invar)), _selections(system, structure, terms)
    groupings: list[list[Block]] = []
    seen: set[Order] = set()
    for least in (_WIDE, 2, max(widths.values(), default=0) + 1):
        if (declared := _blocks(system, terms, least)) in groupings:
            continue
        groupings.append(declared)
        for blocks in (_placed(declared, parts, widths), list(declared), sorted(declared, key=_numbered)):
            for index, data in selections:
                first = next(at for at, block in enumerate(blocks) if not data.isdisjoint(block))
                blocks[first:] = sorted(blocks[first:], key=index.isdisjoint)
            if (order := _bits(blocks, widths)) not in seen:
                seen.add(order)
                yield order


def suits(order: Order, system: System, terms: Sequence[Term]) -> bool:
    """Whether an order interleaves the wide words that meet in these terms, and has their indices on top."""
    place = {bit: at for at, bit in enumerate(order)}
    for index, data in () if system.order else _selections(system, structure_of(system), terms):
        if sum(name in data for name, _ in order[: max(place[name, 0] for name in index)]) > _MANY_BITS:
            return False
    return all(
        max(place[name, 1] for name in block) < min(place[name, 0] for name in block)
        for block in _blocks(system, terms, _MANY_BITS)
        if block[1:]
    )


def _bits(blocks: list[Block], widths: dict[str, int]) -> Order:
    return tuple(
        (name, bit)
        for block in blocks
        for bit in reversed(range(max(widths[name] for name in block)))
        for name in block
        if bit < widths[name]
    )


def _numbered(block: Block) -> int:
    """The last number in a name, which tends to say to which process or stage the variable belongs."""
    return int([-1, *re.findall(r"[0-9]{1,9}", block[0])][-1])


def _selections(system: System, structure: Structure, terms: Sequence[Term]) -> list[tuple[Names, Names]]:
    """The few variables that choose among the values of many others, each time with those others."""
    masks: dict[str, int] = {}  # Sets of variables are masks of their bits, since a case can be very long.
    offset = 0
    for variable in system.variables:
        masks[variable.name], offset = (1 << width(variable)) - 1 << offset, offset + width(variable)
    offered: dict[Term, int] = {}
    found: dict[Names, int] = defaultdict(int)
    for root in terms:
        for term in bottom_up(root, offered):
            if term.is_symbol():
                offered[term] = masks[min(structure.part(term).names)]
            elif term.is_ite():
                offered[term] = offered[term.arg(1)] | offered[term.arg(2)]
                if offered[term].bit_count() > _MANY_BITS:
                    found[structure.part(term.arg(0)).names] |= offered[term]
            else:
                operands = term.args() if term.is_bv_op() or term.is_not() else ()
                offered[term] = reduce(or_, (offered[arg] for arg in operands), 0)
    return [
        (index, frozenset(name for name, mask in masks.items() if mask & data))
        for index, data in found.items()
        if 0 < sum(masks[name].bit_count() for name in index) <= _HUB_BITS
    ]


def _blocks(system: System, terms: Sequence[Term], least: int) -> list[Block]:
    """Variables in the order of their declaration, with words of `least` bits that meet in one block."""
    leader = {variable.name: variable.name for variable in system.variables}

    def find(name: str) -> str:
        while leader[name] != name:
            leader[name] = name = leader[leader[name]]
        return name

    # For each term, one of the wide words whose bits flow into its value.
    source: dict[Term, str | None] = {
        symbol: variable.name
        for variable in system.variables
        for symbol in (variable.now, variable.next)
        if width(variable) >= least and symbol is not None
    }
    if source:
        for root in terms:
            for term in bottom_up(root, source):
                names = [name for arg in term.args() if (name := source[arg]) is not None]
                for name in names[1:]:
                    leader[find(name)] = find(names[0])
                source[term] = names[0] if names and term.node_type() not in ops.RELATIONS else None
    blocks: dict[str, Block] = {}
    for name in leader:
        blocks.setdefault(find(name), []).append(name)
    return list(blocks.values())


def _placed(blocks: list[Block], parts: list[Part], widths: dict[str, int]) -> list[Block]:
    number = {name: index for index, block in enumerate(blocks) for name in block}
    sizes = [sum(widths[name] for name in block) for block in blocks]
    supports = dict.fromkeys((part.names, part.next or part.now) for part in parts)
    readers = [{index} for index in range(len(blocks))]
    for names, targets in supports:
        reading = {number[target] for target in targets}
        for name in names:
            readers[number[name]] |= reading
    assigned = {number[name] for part in parts if part.now for name in part.next}
    hubs = _hubs([len(each) for each in readers], sizes, assigned)
    weights = Counter(frozenset(number[name] for name in names) for names in dict(supports.keys()))
    for block, net in enumerate(readers):
        if block not in hubs:
            weights[frozenset(net)] += sizes[block]
    nets = [
        (rest, weight) for net, weight in weights.items() if len(rest := sorted(net.difference(hubs))) > 1
    ]
    others = [block for block in range(len(blocks)) if block not in hubs]
    placed = place(others, nets, [sorted(others, key=lambda block: _numbered(blocks[block])), others])
    # Saturation closes a diagram from the bottom up, so of the two directions take the one that lets it.
    height = {block: len(placed) - at for at, block in enumerate(placed)}
    spans = [
        heights
        for names, _ in supports
        if (heights := [height[b] for n in names if (b := number[n]) in height])
    ]
    if _CLEARLY * sum(len(placed) + 1 - min(span) for span in spans) < sum(map(max, spans)):
        placed.reverse()
    return [blocks[index] for index in (*hubs, *placed)]


def _hubs(readers: list[int], sizes: list[int], assigned: set[int]) -> list[int]:
    """The few small blocks that most others read, given each block's number of readers and of bits.

    Where every process reads every other, none stands out, and each does better beside its own variables.
    Blocks that are not `assigned` are free choices, such as that of a scheduler, and stay on top even so.
    """
    hubs: list[int] = []
    crowd: list[int] = []
    for block in sorted(range(len(sizes)), key=lambda block: -readers[block]):
        if readers[block] > max(4, len(sizes) // 2) and sizes[block] <= _HUB_BITS:
            fits = sum(sizes[each] for each in (*hubs, block)) <= _HUB_BITS
            (hubs if fits else crowd).append(block)
    usual = readers[crowd[1]] if crowd[1:] else 0
    return [block for block in hubs if block not in assigned or readers[block] > usual + 1]
