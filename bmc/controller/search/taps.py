"""The inputs that give a FIR filter its largest error.

Each input sample meets one tap of the last sum. So it can be chosen for that product's rounding alone and, in
a float, for that of the addition that follows it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bmc.controller.search.batch import as_exact
from encoders.controller.datapath import Datapath, Input, Sum
from encoders.controller.formats import FLOAT32, Float, Format
from encoders.controller.simulate import Stimulus

_CHOICES = 64


def steered_taps(datapath: Datapath, longest: int) -> Iterator[Stimulus]:
    """For each side of the error. None unless the output is a sum of the one input's past values."""
    node, (entry, *others) = datapath.by_name.get(datapath.outputs[0]), datapath.inputs
    if others or not isinstance(node, Sum) or type(node.type) is not type(entry.type):
        return
    taps = [_tap(datapath, name) for name in node.operands]
    if {origin for origin, _ in taps} != {entry.name}:
        return
    ages = [age for _, age in taps]
    length = min(longest, max(ages) + 1)
    for sign in (1, -1):
        choose = _in_float if isinstance(node.type, Float) else _in_format
        inputs = [(entry.most,)] * length
        used = [index for index, age in enumerate(ages) if age < length]
        for index, value in zip(used, choose(datapath, node, entry, used, sign), strict=True):
            inputs[length - 1 - ages[index]] = (as_exact(value),)
        yield inputs


def _tap(datapath: Datapath, name: str) -> tuple[str, int]:
    """Looks through a sum that only copies, as in direct form II."""
    origin, age = datapath.ages.get(name, (name, 0))
    plan = datapath.accumulations.get(origin)
    return datapath.by_name[origin].operands[0] if plan and list(plan.gains) == [1] else origin, age


def _in_format(datapath: Datapath, node: Sum, entry: Input, used: list[int], sign: int) -> Iterator[int]:
    """Among the words near both ends of the range."""
    assert isinstance(entry.type, Format)
    plan, ideal = datapath.accumulations[node.name], datapath.ideal.accumulations[node.name].gains
    least, most = int(entry.least), int(entry.most)
    # Near depths reach the low bits of a large coefficient's product, and far ones those of a small one's.
    depths = {int(i**2 * (most - least) / (16 * _CHOICES**2)) + i for i in range(_CHOICES)}
    depths = {depth for depth in depths if depth <= most - least} if plan.weights is None else {0}
    bits = entry.type.bits + max((abs(p.numerator) + p.denominator).bit_length() for p in plan.products)
    words = np.array([w for d in sorted(depths) for w in (least + d, most - d)], int if bits < 62 else object)
    reals = words.astype(float)
    for index in used:
        errors, scaling = float(plan.gains[index] - ideal[index]) * reals, plan.products[index]
        if plan.weights is None:
            lost = scaling.of_words(words) * scaling.denominator - scaling.numerator * words
            errors += lost.astype(float) * float(plan.store.gain / scaling.denominator)
        yield words[np.argmax(sign * errors)]


def _in_float(datapath: Datapath, node: Sum, entry: Input, used: list[int], sign: int) -> Iterator[float]:
    """Among values near the end of the range that makes the sum grow, since larger sums round by more."""
    kind: Any = np.float32 if node.type == FLOAT32 else np.float64
    least, most, total = float(entry.least), float(entry.most), kind(0)
    depths = np.random.default_rng(0).random((len(used), _CHOICES)) ** 2 * (most - least) / 64
    for index, depth in zip(used, depths, strict=True):
        coefficient = node.terms[index].coefficient
        gain, rises = kind(coefficient.value), (coefficient.value > 0) == (most >= -least)
        values = (most - depth if rises else least + depth).astype(kind)
        exact = gain * values.astype(np.longdouble)
        totals = (total + (exact if node.fused else gain * values)).astype(kind)
        errors = (
            totals - (total + exact) + float(coefficient.value - coefficient.ideal) * values.astype(float)
        )
        total = totals[best := np.argmax(sign * errors)]
        yield float(values[best])
