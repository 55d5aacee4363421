"""Seeded random circuits, and their shortest runs by explicit search."""

from functools import cache
from itertools import pairwise, product

from encoders.transition.circuit import TRUE, Circuit, Gates


def random_circuit(rng):
    """Some latches are twins of others, and targets are narrow, so there is much to merge and to prove."""
    gates = Gates()
    latches = [gates.leaf() for _ in range(rng.randint(2, 6))]
    inputs = [gates.leaf() for _ in range(rng.randint(0, 2))]

    def logic(source, leaves, depth):
        if depth == 0 or source.random() < 0.15:
            return source.choice(leaves) * source.choice((1, -1))
        a, b, c = (logic(source, leaves, depth - 1) for _ in range(3))
        return source.choice(
            (gates.both(a, b), gates.either(a, b), gates.choose(a, b, c), gates.choose(a, b, -b))
        )

    nexts = {latch: logic(rng, latches + inputs, 2) for latch in latches}
    init = {latch: latch * rng.choice((1, -1, -1)) for latch in latches if rng.random() < 0.9}
    if rng.random() < 0.5:
        carry = inputs[0] if inputs else TRUE
        for latch in latches[:4]:
            nexts[latch], carry = gates.choose(carry, -latch, latch), gates.both(carry, latch)
    for latch in rng.sample(latches, rng.randint(0, 2)):
        twin, sign = gates.leaf(), rng.choice((1, -1))
        nexts[twin] = sign * gates.choose(gates.choose(latch, sign * twin, -sign * twin), nexts[latch], twin)
        init[twin] = twin * (sign if init.get(latch, 0) > 0 else -sign)
    latches = list(nexts)

    def some(leaves, chance):
        return [gates.either(logic(rng, leaves, 1), logic(rng, leaves, 1))] * (rng.random() < chance)

    return Circuit(
        gates,
        nexts,
        init=(*init.values(), *some(latches, 0.2)),
        invar=(*some(latches, 0.2), *some(latches + inputs, 0.2)),
        trans=tuple(some(latches + inputs, 0.2)),
        target=gates.every(logic(rng, latches + inputs[:1], 1) for _ in range(rng.randint(2, 4))),
        words={f"n{leaf}": [leaf] for leaf in (*latches, *inputs)},
    )


def evaluator(circuit, leaves):
    @cache
    def true(literal):
        if literal < 0:
            return not true(-literal)
        match circuit.gates.operands[literal]:
            case (a, b):
                return true(a) and true(b)
            case (condition, a, b):
                return true(a if true(condition) else b)
        return literal == TRUE or bool(leaves[literal])

    return true


def shortest(circuit):
    """The fewest transitions to the target, or None."""
    latches = list(circuit.nexts)
    leaves = [*latches, *(bit for (bit,) in circuit.words.values() if bit not in circuit.nexts)]

    def steps(state):
        for chosen in product((False, True), repeat=len(leaves) - len(latches)):
            true = evaluator(circuit, dict(zip(leaves, (*state, *chosen), strict=True)))
            if all(map(true, circuit.invar)):
                yield true

    states = product((False, True), repeat=len(latches))
    layer = {state for state in states if any(all(map(true, circuit.init)) for true in steps(state))}
    seen, depth = set(layer), 0
    while layer:
        taken = [true for state in layer for true in steps(state)]
        if any(true(circuit.target) for true in taken):
            return depth
        layer = {
            tuple(map(true, circuit.nexts.values())) for true in taken if all(map(true, circuit.trans))
        } - seen
        seen, depth = seen | layer, depth + 1
    return None


def is_run(circuit, path):
    steps = [evaluator(circuit, {circuit.words[name][0]: bit for name, bit in step.items()}) for step in path]
    return (
        all(map(steps[0], circuit.init))
        and all(true(literal) for true in steps for literal in circuit.invar)
        and all(true(literal) for true in steps[:-1] for literal in circuit.trans)
        and all(a(value) == b(latch) for a, b in pairwise(steps) for latch, value in circuit.nexts.items())
        and steps[-1](circuit.target)
    )
