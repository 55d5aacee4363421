"""Random HyperLTL formulas over tiny systems, and their meaning by enumeration."""

import itertools
import random

from pysmt.environment import Environment

from encoders.temporal.formula import Formula, Op
from encoders.temporal.hyper import HyperFormula, Trace
from encoders.transition.system import System, Variable, compose
from tests.oracles.transition import Oracle, evaluate, random_ltl


def random_graph(rng, faults):
    """(initial, edges, halting, justice, compassion). Only with `faults` are there dead ends and fairness."""
    states = range(rng.choice((2, 3, 4, 4)))
    counts = (0, 1, 1, 1, 2, 2) if faults else (1, 1, 2)
    edges = {state: rng.sample(states, rng.choice(counts)) for state in states}
    halting = rng.sample(states, rng.randint(0, 2))
    if rng.random() < 0.6:  # Otherwise `halt` lies.
        edges |= {state: [state] for state in halting}

    def some():
        return rng.sample(states, rng.randint(1, 2))

    justice = [some() for _ in range(rng.choice((0, 0, 1, 2)) * faults)]
    compassion = [(some(), some()) for _ in range(rng.choice((0, 0, 0, 1)) * faults)]
    return some(), edges, halting, justice, compassion


def trace_of(env, name, universal, graph, model):
    initial, edges, halting, justice, compassion = graph
    terms, kind = env.formula_manager, env.type_manager.BVType(2)
    state = Variable(name, terms.Symbol(name, kind), terms.Symbol(name + "'", kind))

    def among(values, symbol=state.now):
        return terms.Or(terms.Equals(symbol, terms.BV(value, 2)) for value in values)

    system = System(
        env,
        (state,),
        (among(initial),),
        (
            terms.Or(
                terms.And(among([source]), among(targets, state.next)) for source, targets in edges.items()
            ),
        ),
        (among(edges),),
        tuple(map(among, justice)),
        tuple((among(p), among(q)) for p, q in compassion),
        total=all(edges.values()),
    )
    return Trace(name, universal, system, among(halting), model)


def random_formula(seed, quantifiers, size=4, faults=True):
    """The formula, and the graph of each trace."""
    rng, env = random.Random(seed), Environment()
    faults = faults and rng.random() < 0.5
    models = [random_graph(rng, faults) for _ in range(2)]
    chosen = [rng.choice((0, 0, 1)) for _ in range(quantifiers)]
    kinds = [rng.random() < 0.5]
    kinds += [
        kinds[0] != (rng.random() < 0.75) if at % 2 else rng.random() < 0.5 for at in range(1, quantifiers)
    ]
    prefix = tuple(trace_of(env, "ABC"[at], kinds[at], models[m], m) for at, m in enumerate(chosen))
    body = random_ltl(rng, compose([trace.system for trace in prefix]), size, past=False)
    return HyperFormula(prefix, body), [models[m] for m in chosen]


def bounded_truth(formula, graphs, semantics, bound):
    """The definition in Hsu, Sánchez and Bonakdarpour, over all paths of `bound` transitions."""

    def paths(initial, edges, *_):
        found = [[state] for state in initial]
        for _ in range(bound):
            found = [[*path, target] for path in found for target in edges[path[-1]]]
        return found

    def quantify(chosen):
        if len(chosen) == len(graphs):
            return body(chosen)
        combine = all if formula.prefix[len(chosen)].universal else any
        return combine(quantify([*chosen, path]) for path in paths(*graphs[len(chosen)]))

    def body(chosen):
        symbols = [trace.system.variables[0].now for trace in formula.prefix]
        halted = semantics.startswith("h") and all(p[-1] in g[2] for p, g in zip(chosen, graphs, strict=True))
        beyond = semantics.endswith("opt")

        def holds(part, sign, at):
            def arg(number, when=at):
                return holds(part.args[number], sign, when)

            if part.op is Op.ATOM:
                return evaluate(part.atom, {s: p[at] for s, p in zip(symbols, chosen, strict=True)}) == sign
            if part.op in (Op.TRUE, Op.FALSE):
                return (part.op is Op.TRUE) == sign
            if part.op is Op.NOT:
                return holds(part.args[0], not sign, at)
            if part.op in (Op.AND, Op.OR):
                return (all if (part.op is Op.AND) == sign else any)(map(arg, range(len(part.args))))
            if part.op is Op.IFF:
                return any(
                    holds(part.args[0], v, at) and holds(part.args[1], v == sign, at) for v in (True, False)
                )
            if at == bound and halted:
                return arg(-1)
            if part.op is Op.NEXT:
                return beyond if at == bound else arg(0, at + 1)
            later = beyond if at == bound else holds(part, sign, at + 1)
            if (part.op is Op.UNTIL) == sign:
                return arg(1) or (arg(0) and later)
            return arg(1) and (arg(0) or later)

        return holds(formula.body, True, 0)

    return quantify([])


def lassos(graph, longest):
    """The fair lassos of at most so many states, as (states, loop)."""
    initial, edges, _, justice, compassion = graph
    paths = [[state] for state in initial]
    for _ in range(longest):
        for path in paths:
            for loop in range(len(path)):
                cycle = set(path[loop:])
                just = all(cycle.intersection(states) for states in justice)
                kind = all(cycle.intersection(q) or not cycle.intersection(p) for p, q in compassion)
                if path[loop] in edges[path[-1]] and just and kind:
                    yield path, loop
        paths = [[*path, target] for path in paths for target in edges[path[-1]]]


def has_partner(formula, fixed):
    """With the first block's traces fixed to lassos: do any of the second block satisfy the matrix?"""
    env = formula.whole.env
    terms, systems = env.formula_manager, []
    for trace, (path, loop) in zip(formula.blocks[0], fixed, strict=True):
        (state,) = trace.system.variables
        kind = env.type_manager.BVType(width := len(path).bit_length())
        name = f"clock{width}{trace.name}"
        clock = Variable(name, terms.Symbol(name, kind), terms.Symbol(name + "'", kind))
        now, later = (
            [terms.Equals(s, terms.BV(at, width)) for at in range(len(path))] for s in (clock.now, clock.next)
        )
        shows = terms.Or(
            terms.And(at, terms.Equals(state.now, terms.BV(v, 2))) for at, v in zip(now, path, strict=True)
        )
        ticks = terms.Or(itertools.starmap(terms.And, zip(now, [*later[1:], later[loop]], strict=True)))
        systems.append(System(env, (state, clock), (now[0],), (ticks,), (shows,)))
    wanted = Formula(Op.NOT, (formula.body,)) if formula.prefix[-1].universal else formula.body
    return not Oracle(compose([*systems, formula.systems[1]])).ltl(Formula(Op.NOT, (wanted,)))
