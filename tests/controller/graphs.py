"""Seeded random graphs with every kind of node, and their meaning written again in plain fractions."""

import itertools
import math
import operator
import random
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
    Operation,
    Operator,
    Relation,
    Select,
    Sum,
    Term,
)
from encoders.controller.formats import TRUTH, Exact, Float, Format, Overflow, Rounding

MINIFLOAT = Float(7, 3)
"""Small enough to enumerate: it ends at 224, and is subnormal below 1/64."""
ROUND = {
    Rounding.FLOOR: math.floor,
    Rounding.ZERO: math.trunc,
    Rounding.CONVERGENT: round,
    Rounding.NEAREST: lambda x: math.floor(abs(x) + Fraction(1, 2)) * (1 if x > 0 else -1),
}
RELATIONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq, "!=": operator.ne}
BITS = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


class NotFinite(Exception):
    pass


def random_graph(seed, floats=None, size=7):
    rng = random.Random(seed)

    def layout(may_float=True):
        if floats and may_float and rng.random() < 0.6:
            return floats
        frac_bits = rng.randint(-1, 2)
        return Format(rng.randint(2, 5) - frac_bits, frac_bits, rng.random() < 0.8)

    first, kept = layout(False), layout()
    types, nodes = {"u": first, "x": kept}, []

    def pick(wanted=lambda each: True):
        return rng.choice([name for name, each in types.items() if wanted(each)])

    def modes():
        return {"rounding": rng.choice(list(Rounding)), "overflow": rng.choice(list(Overflow))}

    def guard():
        return {"checked": rng.random() < 0.8, "when": pick(is_word) if rng.random() < 0.2 else None}

    def random_sum(name, result):
        gains = [1, -1, 2, 0.5, -0.75, 0.375, 1.25, -0.125] + [Fraction(1, 3)] * is_word(result)
        terms = tuple(
            Term(Constant.of(Fraction(rng.choice(gains))), pick()) for _ in range(rng.randint(1, 3))
        )
        if not is_word(result):
            return Sum(name, result, terms, fused=rng.random() < 0.5, **guard())
        bits = rng.choice([None, result.frac_bits, result.frac_bits + 1])
        register = Format(result.int_bits + 1, bits) if bits is not None and rng.random() < 0.4 else None
        extra = {"sum_frac_bits": bits, "register": register, "register_overflow": rng.choice(list(Overflow))}
        return Sum(name, result, terms, **modes(), **extra, **guard())

    for number in range(size):
        name, a = f"n{number}", pick()
        alike = (
            [
                pick(types[a].__eq__ if not is_word(types[a]) else lambda t, a=a: t == types[a])
                for _ in range(2)
            ]
            if is_word(types[a])
            else [pick(lambda t: not is_word(t)) for _ in range(2)]
        )
        match rng.choice(
            ["sum", "sum", "literal", "operation", "operation", "compare", "select", "clamp", "fault"]
        ):
            case "sum":
                node = random_sum(name, layout())
            case "literal":
                word = rng.randint(types[a].least, types[a].most) if is_word(types[a]) else rng.randint(-7, 7)
                node = Literal(name, types[a], Constant.of(word * types[a].step))
            case "compare":
                node = Compare(name, TRUTH, rng.choice(list(Relation)), a, pick())
            case "select":
                node = Select(name, types[a], pick(), a, alike[0])
            case "clamp":
                node = Clamp(name, types[a], a, *(end if rng.random() < 0.8 else None for end in alike))
            case "fault":
                node = Fault(name, TRUTH, pick(is_word), "assertion", when=guard()["when"])
            case _:
                chosen = rng.choice(list(Operator))
                arguments, result = (a, pick(), pick())[: 3 if chosen == "fma" else 2], layout()
                if chosen in ("%", "&", "|", "^"):
                    result = types[word := pick(is_word)]
                    arguments = word, pick(lambda t, result=result: t == result)
                elif chosen in ("<<", ">>"):
                    arguments = a, "u"
                node = Operation(name, result, chosen, arguments, **modes(), **guard())
        nodes.append(node)
        types[name] = node.type
    nodes.append(random_sum("y", kept))
    delay = Delay("x", kept, "y", Constant.of(rng.randint(0, 1) * kept.step))
    return Datapath((Input("u", first, first.least, first.most),), (delay,), tuple(nodes), ("y",))


def is_word(layout):
    return isinstance(layout, Format)


def values_of(layout):
    if is_word(layout):
        return list(range(layout.least, layout.most + 1))
    assert layout == MINIFLOAT
    sizes = {Fraction(units, 256) * 2**doublings for units in range(8) for doublings in range(14)}
    return sorted(sizes | {-size for size in sizes})


def every_case(datapath):
    return itertools.product(values_of(datapath.delays[0].type), values_of(datapath.inputs[0].type))


def nearest_float(value, layout):
    top = 2 ** (layout.bits - layout.precision - 1)
    exponent = value.numerator.bit_length() - value.denominator.bit_length()
    exponent += abs(value) >= Fraction(2) ** exponent
    ulp = Fraction(2) ** (max(exponent, 3 - top) - layout.precision)
    if abs(rounded := round(value / ulp) * ulp) >= 2**top:
        raise NotFinite
    return rounded


def real_sample(datapath, state, inputs):
    """Every signal's real value, and the faults. Raises `NotFinite` at an infinity."""
    names = [entry.name for entry in (*datapath.delays, *datapath.inputs)]
    real, faults = dict(zip(names, (*state, *inputs), strict=True)), []
    for node in datapath.nodes:
        real[node.name], lost = _node(node, real, datapath.types)
        if lost and node.checked and (node.when is None or real[node.when]):
            faults.append(node.name)
        if isinstance(node, Fault):
            real[node.name] = node.name in faults
    return real, faults


def ideal_sample(datapath, state, inputs):
    """Of a design's sums and clamps, with the coefficients as written and no rounding."""
    real = dict(zip([e.name for e in (*datapath.delays, *datapath.inputs)], (*state, *inputs), strict=True))
    for node in datapath.nodes:
        if isinstance(node, Sum):
            real[node.name] = sum(term.coefficient.ideal * real[term.operand] for term in node.terms)
        else:
            real[node.name] = node.constant.ideal if isinstance(node, Literal) else _node(node, real, {})[0]
    return real


def reference(datapath, x, u):
    """What every signal holds, and the faults."""
    types = datapath.types
    real, faults = real_sample(datapath, [x * types["x"].step], [u * types["u"].step])
    return {name: value / types[name].step for name, value in real.items()}, faults


def _stored(value, layout, rounding, overflow):
    if not is_word(layout):
        return nearest_float(value, layout), False
    word, count = ROUND[rounding](value / layout.step), 2**layout.bits
    least = -count // 2 if layout.signed else 0
    kept = (
        (word - least) % count + least if overflow == "wrap" else sorted([least, word, least + count - 1])[1]
    )
    return kept * layout.step, kept != word


def _node(node, real, types):
    operands = [real[name] for name in node.operands]
    match node:
        case Literal():
            return node.constant.value, False
        case Compare():
            return Fraction(RELATIONS[node.relation](*operands)), False
        case Select():
            return operands[1 if operands[0] else 2], False
        case Fault():
            return None, bool(operands[0])
        case Clamp():
            if node.low and operands[0] < real[node.low]:
                return real[node.low], False
            return min(operands[0], real[node.high or node.operand]), False
        case Sum():
            return _sum(node, [t.coefficient.value * x for t, x in zip(node.terms, operands, strict=True)])
    (a, b, *c), kind = operands, node.operator
    by_zero = kind in ("/", "%") and not b
    if by_zero and not is_word(node.type):
        raise NotFinite
    b = types[node.arguments[1]].step if by_zero else b
    if kind in BITS:
        exact = BITS[kind](int(a / node.type.step), int(b / node.type.step)) * node.type.step
    elif kind in ("<<", ">>"):
        exact = a * Fraction(2) ** (max(0, int(b / types["u"].step)) * (1 if kind == "<<" else -1))
    else:
        exact = a / b if kind == "/" else a - b * math.trunc(a / b) if kind == "%" else a * b + sum(c)
    value, lost = _stored(exact, node.type, node.rounding, node.overflow)
    return value, lost or by_zero


def _sum(node, products):
    if isinstance(node.type, Exact):
        return sum(products, Fraction(0)), False
    if not is_word(node.type):
        total = Fraction(0)
        for product in products:
            total += product if node.fused else nearest_float(product, node.type)
            total = nearest_float(total, node.type)
        return total, False
    if node.sum_frac_bits is not None:
        unit = Fraction(2) ** -node.sum_frac_bits
        products = [ROUND[node.rounding](product / unit) * unit for product in products]
    total, lost = sum(products), False
    if node.register and node.register_overflow == "wrap":
        total, lost = _stored(total, node.register, node.rounding, "wrap")
    elif node.register:
        total = 0
        for product in products:
            product, large = _stored(product, node.register, node.rounding, "saturate")
            total, full = _stored(total + product, node.register, node.rounding, "saturate")
            lost = lost or large or full
    value, outside = _stored(total, node.type, node.rounding, node.overflow)
    return value, lost or outside
