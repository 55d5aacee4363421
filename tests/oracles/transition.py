"""An explicit-state model checker for tiny systems, and seeded random systems and formulas to try it on.

It shares no code with the engines: terms are evaluated on integers, and fair cycles come from strongly
connected components.
"""

import operator
from collections import defaultdict
from functools import cached_property
from itertools import product

from pysmt import operators as ops
from pysmt.environment import Environment

from encoders.temporal.formula import Formula, Op
from encoders.transition.system import System, Variable

FUTURE = (Op.NEXT, Op.UNTIL, Op.RELEASE)
PAST = (Op.YESTERDAY, Op.WEAK_YESTERDAY, Op.SINCE, Op.TRIGGER)
UNARY = (Op.NOT, Op.NEXT, Op.YESTERDAY, Op.WEAK_YESTERDAY)

_CONNECTIVES = {
    Op.TRUE: lambda: True,
    Op.FALSE: lambda: False,
    Op.NOT: operator.not_,
    Op.AND: lambda *values: all(values),
    Op.OR: lambda *values: any(values),
    Op.IFF: operator.eq,
}
_OPERATORS = {
    ops.NOT: operator.not_,
    ops.AND: lambda *values: all(values),
    ops.OR: lambda *values: any(values),
    ops.IMPLIES: operator.le,
    ops.IFF: operator.eq,
    ops.EQUALS: operator.eq,
    ops.ITE: lambda condition, then, otherwise: then if condition else otherwise,
    ops.BV_ULT: operator.lt,
    ops.BV_ULE: operator.le,
    ops.BV_ADD: operator.add,
    ops.BV_SUB: operator.sub,
    ops.BV_MUL: operator.mul,
    ops.BV_XOR: operator.xor,
}


def evaluate(term, values):
    """A term's value, given those of its symbols. Knows the operators that the generators use."""
    if term.is_symbol():
        return values[term]
    if term.is_constant():
        return term.constant_value()
    value = _OPERATORS[term.node_type()](*(evaluate(arg, values) for arg in term.args()))
    return value % (1 << term.bv_width()) if term.node_type() in ops.BV_OPERATORS else value


def subformulas(formula):
    """Each once, arguments first."""
    return list(dict.fromkeys([*(sub for arg in formula.args for sub in subformulas(arg)), formula]))


class Oracle:
    """States are tuples. An edge is (source, target, the value of every symbol)."""

    def __init__(self, system):
        self.system = system
        self.variables = [variable for variable in system.variables if variable.next is not None]
        self.inputs = [variable for variable in system.variables if variable.next is None]
        self.states = [state for state in _valuations(self.variables) if self._all(system.invar, state)]
        self.initial = {state for state in self.states if self._all(system.init, state)}
        self.edges = []
        symbols = [v.now for v in (*self.variables, *self.inputs)] + [v.next for v in self.variables]
        for source, chosen, target in product(self.states, _valuations(self.inputs), self.states):
            values = dict(zip(symbols, (*source, *chosen, *target), strict=True))
            if all(evaluate(term, values) for term in system.trans):
                self.edges.append((source, target, values))

    @cached_property
    def distance(self):
        """For each reachable state, the fewest transitions that lead to it."""
        distance, frontier, depth = {}, self.initial, 0
        while frontier:
            distance |= dict.fromkeys(frontier, depth)
            frontier = {target for source, target, _ in self.edges if source in frontier} - distance.keys()
            depth += 1
        return distance

    def invariant(self, term):
        """The distance of the nearest state in which the term fails (or fails on a step out), else None."""
        if self.system.env.fvo.get_free_variables(term) <= {variable.now for variable in self.variables}:
            return self._nearest(state for state in self.states if not self._all([term], state))
        return self._nearest(source for source, _, values in self.edges if not evaluate(term, values))

    def deadlock(self):
        """The distance of the nearest state with no successor, else None."""
        return self._nearest(set(self.states) - {source for source, _, _ in self.edges})

    def has_fair_path(self):
        return not self.ltl(Formula(Op.FALSE))

    @cached_property
    def fair(self):
        """The states with a just path. CTL ignores compassion."""
        return self._always(set(self.states))

    def ctl(self, formula):
        return self.initial & self.fair <= self.satisfying(formula)

    def satisfying(self, formula):
        """The states, reachable or not, in which a CTL formula is true."""
        everything = set(self.states)
        if formula.op is Op.ATOM:
            return {state for state in self.states if self._all([formula.atom], state)}
        if formula.op in _CONNECTIVES:
            args = [self.satisfying(arg) for arg in formula.args]
            return {s for s in self.states if _CONNECTIVES[formula.op](*(s in arg for arg in args))}
        path = formula.args[0]
        args = [self.satisfying(arg) for arg in path.args]
        if formula.op is Op.EXISTS:
            return self._exists(path.op, args)
        dual = {Op.NEXT: Op.NEXT, Op.UNTIL: Op.RELEASE, Op.RELEASE: Op.UNTIL}[path.op]
        return everything - self._exists(dual, [everything - arg for arg in args])

    def ltl(self, formula):
        """Whether every fair path satisfies the formula."""
        return not _has_refutation(formula, self.initial, self.edges, self.system)

    def state(self, step):
        return tuple(step[variable.name] for variable in self.variables)

    def is_run(self, run):
        """Whether each step is a transition. Only a child in a CTL tree may start in any state."""
        first = self.state(run.steps[0])
        return first in (self.states if run.parent else self.initial) and all(
            edge in self.edges for edge in self._edges_of(run)
        )

    def is_fair(self, run, compassion=True):
        """Whether the run is a lasso whose loop meets the fairness conditions."""
        if run.loop is None:
            return False
        loop = self._edges_of(run)[run.loop :]

        def met(term):
            return any(evaluate(term, values) for _, _, values in loop)

        pairs = self.system.compassion if compassion else ()
        return all(map(met, self.system.justice)) and all(met(q) or not met(p) for p, q in pairs)

    def refutes(self, formula, run):
        """Whether the run is a fair lasso of the system on which the LTL formula is false."""
        if run.loop is None or not self.is_run(run):
            return False
        following = [*range(1, len(run.steps)), run.loop]
        edges = [(i, following[i], values) for i, (_, _, values) in enumerate(self._edges_of(run))]
        return _has_refutation(formula, {0}, edges, self.system)

    def _edges_of(self, run):
        following = [*run.steps[1:], *([] if run.loop is None else [run.steps[run.loop]])]
        return [
            (
                self.state(step),
                self.state(after),
                {v.now: step[v.name] for v in self.system.variables}
                | {v.next: after[v.name] for v in self.variables},
            )
            for step, after in zip(run.steps, following, strict=False)
        ]

    def _all(self, terms, state):
        values = {variable.now: value for variable, value in zip(self.variables, state, strict=True)}
        return all(evaluate(term, values) for term in terms)

    def _nearest(self, states):
        return min((self.distance[state] for state in states if state in self.distance), default=None)

    def _exists(self, op, args):
        if op is Op.NEXT:
            return {source for source, target, _ in self.edges if target in args[0] and target in self.fair}
        if op is Op.UNTIL:
            return _leading_to(args[1] & self.fair, [edge for edge in self.edges if edge[0] in args[0]])
        return self._exists(Op.UNTIL, [args[1], args[0] & args[1]]) | self._always(args[1])

    def _always(self, states):
        edges = [edge for edge in self.edges if edge[0] in states]
        return _leading_to(_on_fair_cycles(edges, self.system.justice, ()), edges)


def _valuations(variables):
    types = [variable.now.symbol_type() for variable in variables]
    return list(product(*((False, True) if t.is_bool_type() else range(1 << t.width) for t in types)))


def _leading_to(goal, edges):
    sources = defaultdict(list)
    for source, target, _ in edges:
        sources[target].append(source)
    found, stack = set(goal), list(goal)
    while stack:
        fresh = set(sources[stack.pop()]) - found
        found |= fresh
        stack.extend(fresh)
    return found


def _components(edges):
    """The edges inside each strongly connected component (Kosaraju)."""
    forward, backward = defaultdict(list), defaultdict(list)
    for source, target, _ in edges:
        forward[source].append(target)
        backward[target].append(source)
    finished, seen, stack = [], set(), [(node, False) for node in forward]
    while stack:
        node, done = stack.pop()
        if done:
            finished.append(node)
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((target, False) for target in forward[node])]
    root_of = {}
    for root in reversed(finished):
        stack = [root]
        while stack:
            if (node := stack.pop()) not in root_of:
                root_of[node] = root
                stack += backward[node]
    inside = defaultdict(list)
    for edge in edges:
        if root_of[edge[0]] == root_of[edge[1]]:
            inside[root_of[edge[0]]].append(edge)
    return inside.values()


def _on_fair_cycles(edges, justice, compassion, holds=evaluate):
    nodes = set()
    for inside in _components(edges):

        def met(condition, inside=inside):
            return any(holds(condition, label) for _, _, label in inside)

        if not all(map(met, justice)):
            continue
        if unanswered := [p for p, q in compassion if met(p) and not met(q)]:
            rest = [edge for edge in inside if not any(holds(p, edge[2]) for p in unanswered)]
            nodes |= _on_fair_cycles(rest, justice, compassion, holds)
        else:
            nodes |= {source for source, _, _ in inside}
    return nodes


def _has_refutation(formula, initial, edges, system):
    """Search the graph whose nodes are a state, what was promised of it, and what is remembered in it."""
    parts = subformulas(formula)
    future = [part for part in parts if part.op in FUTURE]
    past = [part for part in parts if part.op in PAST]
    terms = [*system.justice, *(term for pair in system.compassion for term in pair)]
    terms += [part.atom for part in parts if part.op is Op.ATOM]
    leaving = defaultdict(set)
    for source, target, values in edges:
        leaving[source].add((target, tuple(evaluate(term, values) for term in terms)))

    def carried(part, truth):
        return truth[part.args[0] if part.op in UNARY else part]

    def label(facts, guess, memory):
        truth = dict(zip(terms, facts, strict=True))
        links = dict(zip((*future, *past), (*guess, *memory), strict=True))
        for part in parts:
            args = [truth[arg] for arg in part.args]
            if part.op is Op.ATOM:
                truth[part] = truth[part.atom]
            elif part.op in _CONNECTIVES:
                truth[part] = _CONNECTIVES[part.op](*args)
            elif part.op in UNARY:
                truth[part] = links[part]
            elif part.op in (Op.UNTIL, Op.SINCE):
                truth[part] = args[1] or (args[0] and links[part])
            else:
                truth[part] = args[1] and (args[0] or links[part])
            if part.op in (Op.UNTIL, Op.RELEASE):
                truth["settled", part] = truth[part] == args[1]
        return truth

    first = tuple(part.op in (Op.WEAK_YESTERDAY, Op.TRIGGER) for part in past)
    stack = [(state, None, first) for state in initial]
    seen, graph, moves = set(stack), [], {}
    while stack:
        state, promise, memory = node = stack.pop()
        if (state, memory) not in moves:
            moves[state, memory] = by_promise = defaultdict(list)
            for (target, facts), guess in product(leaving[state], product((False, True), repeat=len(future))):
                truth = label(facts, guess, memory)
                move = (target, guess, tuple(carried(part, truth) for part in past)), truth
                by_promise[tuple(carried(part, truth) for part in future)].append(move)
                if not truth[formula]:
                    by_promise[None].append(move)
        for successor, truth in moves[state, memory][promise]:
            graph.append((node, successor, truth))
            if successor not in seen:
                seen.add(successor)
                stack.append(successor)
    justice = [*system.justice, *(("settled", part) for part in future if part.op is not Op.NEXT)]
    return bool(_on_fair_cycles(graph, justice, system.compassion, lambda key, truth: truth[key]))


def random_system(rng, bits=4, fairness=True):
    """A system of at most `bits` state bits. Some deadlock, some have no initial state or no fair path."""
    env = Environment()
    terms, types = env.formula_manager, env.type_manager
    variables, left = [], rng.randint(2, bits)
    while left:
        width = min(left, rng.choice((1, 1, 2, 2, 3)))
        kind, name = types.BOOL() if width == 1 else types.BVType(width), f"v{len(variables)}"
        variables.append(Variable(name, terms.Symbol(name, kind), terms.Symbol(name + "'", kind)))
        left -= width
    inputs = [terms.Symbol("i", rng.choice((types.BOOL(), types.BVType(2))))] * (rng.random() < 0.5)
    now, later = [v.now for v in variables], [v.next for v in variables]
    init, trans, invar = [], [], []
    style = rng.choice(("together", "together", "in turn", "at will"))

    def equal(left, right):
        return terms.Iff(left, right) if left.symbol_type().is_bool_type() else terms.Equals(left, right)

    for index, variable in enumerate(variables):
        kind = variable.now.symbol_type()
        if rng.random() < 0.8:
            init.append(equal(variable.now, _random_value(rng, terms, kind, now[:index], 0)))
        if kind.is_bv_type() and rng.random() < 0.25:
            invar.append(terms.BVULT(variable.now, terms.BV(rng.randrange(2, 1 << kind.width), kind.width)))
        read = [variable.now, *rng.sample(now, rng.randint(0, len(now))), *inputs]
        read += later[:index] * (rng.random() < 0.15)
        values = [_random_value(rng, terms, kind, read, 2) for _ in range(rng.choice((1, 1, 2)))]
        step, stay = (
            terms.Or(equal(variable.next, value) for value in values),
            equal(variable.next, variable.now),
        )
        if style == "in turn" and inputs:
            step = terms.Ite(_random_condition(rng, terms, inputs, 0), step, stay)
        elif style == "at will":
            step = terms.Or(step, stay)
        if rng.random() < 0.9:
            trans.append(step)
    for constraints, symbols, chance in (
        (init, now, 0.1),
        (invar, now, 0.1),
        (trans, now + inputs + later, 0.3),
        (trans, later, 0.1),
        (trans, inputs, 0.2),
    ):
        if symbols and rng.random() < chance:
            constraints.append(terms.Or(_random_condition(rng, terms, symbols, 1) for _ in range(2)))

    def condition():
        return _random_condition(rng, terms, now + inputs, rng.randint(0, 1))

    return System(
        env,
        (*variables, *(Variable("i", symbol, None) for symbol in inputs)),
        tuple(init),
        tuple(trans),
        tuple(invar),
        tuple(condition() for _ in range(rng.choice((0, 0, 1, 2)) * fairness)),
        tuple((condition(), condition()) for _ in range(rng.choice((0, 0, 0, 1, 2)) * fairness)),
    )


def random_term(rng, system, inputs=False, nexts=False):
    """A Boolean term over the state, and if asked over inputs and next states."""
    symbols = [v.now for v in system.variables if inputs or v.next is not None]
    symbols += [v.next for v in system.variables if nexts and v.next is not None]
    return _random_condition(rng, system.env.formula_manager, symbols, rng.randint(0, 2))


def random_ltl(rng, system, size=4, past=True, inputs=False, nexts=False):
    """A formula of at most `size` operators."""
    operators = [Op.NOT, Op.AND, Op.OR, Op.IFF, *FUTURE, *FUTURE, Op.UNTIL, Op.RELEASE, *(PAST * past)]
    return _random_formula(rng, size, operators, lambda: random_term(rng, system, inputs, nexts), False)


def random_ctl(rng, system, size=4):
    operators = [Op.NOT, Op.AND, Op.OR, Op.IFF, *FUTURE, *FUTURE, Op.UNTIL, Op.RELEASE]
    return _random_formula(rng, size, operators, lambda: random_term(rng, system), True)


def _random_formula(rng, size, operators, atom, branching):
    if size == 0 or rng.random() < 0.05:
        if rng.random() < 0.05:
            return Formula(rng.choice((Op.TRUE, Op.FALSE)))
        return Formula(Op.ATOM, atom=atom())
    op, share = rng.choice(operators), rng.randrange(size)

    def operand(size):
        return _random_formula(rng, size, operators, atom, branching)

    if op in UNARY:
        formula = Formula(op, (operand(size - 1),))
    elif op in (Op.UNTIL, Op.RELEASE) and rng.random() < 0.6:
        formula = Formula(op, (Formula(Op.TRUE if op is Op.UNTIL else Op.FALSE), operand(size - 1)))
    else:
        formula = Formula(op, (operand(share), operand(size - 1 - share)))
    return Formula(rng.choice((Op.EXISTS, Op.FORALL)), (formula,)) if branching and op in FUTURE else formula


def _random_condition(rng, terms, symbols, depth):
    if depth and rng.random() < 0.8:
        connect = rng.choice((terms.And, terms.Or, terms.Or, terms.Implies, terms.Iff))
        return connect(*(_random_condition(rng, terms, symbols, depth - 1) for _ in range(2)))
    atom = rng.choice(symbols)
    if atom.symbol_type().is_bv_type():
        compare = rng.choice((terms.Equals, terms.Equals, terms.BVULT, terms.BVULE))
        others = [symbol for symbol in symbols if symbol is not atom]
        atom = compare(atom, _random_value(rng, terms, atom.symbol_type(), others, 0))
    return terms.Not(atom) if rng.random() < 0.4 else atom


def _random_value(rng, terms, kind, symbols, depth):
    if kind.is_bool_type():
        if symbols and (depth or rng.random() < 0.3):
            return _random_condition(rng, terms, symbols, rng.randint(0, depth))
        return terms.Bool(rng.random() < 0.5)
    alike = [symbol for symbol in symbols if symbol.symbol_type() == kind]
    if depth == 0:
        constant = terms.BV(rng.randrange(1 << kind.width), kind.width)
        return rng.choice(alike) if alike and rng.random() < 0.5 else constant
    args = [_random_value(rng, terms, kind, symbols, depth - 1) for _ in range(2)]
    if rng.random() < 0.3:
        return terms.BVAdd(rng.choice(alike), terms.BV(1, kind.width))
    if rng.random() < 0.5:
        return terms.Ite(_random_condition(rng, terms, symbols, 0), *args)
    return rng.choice((terms.BVAdd, terms.BVSub, terms.BVMul, terms.BVXor))(*args)
