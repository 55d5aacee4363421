"""A design as a transition system in pySMT's terms. A word of one bit is a Boolean."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pysmt.environment import Environment

from encoders.hardware.design import BIT, Design, Node, Property, Sort
from encoders.transition.bitblast import fold
from encoders.transition.system import Goal, System, Term, Variable


def bad_goal(design: Design, bad: Property) -> Goal:
    """The goal of reaching a bad state, over its cone of influence. Target and `invar` may read inputs."""
    lowering = _Lowering(design, design.cone([*bad.conditions, *design.constraints]))
    system = replace(lowering.system(), invar=lowering.bits(design.constraints))
    return Goal(system, lowering.bits(bad.conditions)[0])


def justice_system(design: Design, justice: Property) -> System:
    """The system whose fair paths are the runs that refute a justice property."""
    lowering = _Lowering(design, range(1, len(design.nodes)))
    system, conditions = lowering.system(), lowering.bits([*justice.conditions, *design.fairness])
    return replace(system, trans=(*system.trans, *lowering.bits(design.constraints)), justice=conditions)


def gates_needed(design: Design, bad: Property) -> int:
    """Roughly how large the circuit of `bad_goal` would be."""
    total = 0
    for number in design.cone([*bad.conditions, *design.constraints]):
        node = design.nodes[number]
        sorts = (node.sort, *(design.nodes[abs(arg)].sort for arg in node.args))
        bits = max(sort.width << min(sort.address, 64) for sort in sorts)
        total += 3 * bits * bits if node.op[-3:] in ("mul", "ulo", "div", "rem", "mod") else bits
    return total


class _Lowering:
    def __init__(self, design: Design, numbers: Sequence[int]) -> None:
        self._design, self._env = design, Environment()
        self._terms = terms = self._env.formula_manager
        self._boolean, self._operators = _boolean(terms), _operators(terms)
        self._variables: dict[int, Variable] = {}
        self._done: dict[int, Term] = {}
        for number in numbers:
            node = design.nodes[number]
            if name := design.variables.get(number):
                later = self._symbol(f"{name}'", node.sort) if node.op == "state" else None
                self._variables[number] = Variable(name, self._symbol(name, node.sort), later)
                self._done[number] = self._variables[number].now
            else:
                self._done[number] = self._apply(node)

    def bits(self, references: Sequence[int]) -> tuple[Term, ...]:
        return tuple(map(self._term, references))

    def system(self) -> System:
        design, terms = self._design, self._terms
        variables, init, trans = list(self._variables.values()), [], []
        for number, variable in self._variables.items():
            sort = design.nodes[number].sort
            if number in design.init:
                value = self._term(design.init[number])
                if sort != design.nodes[abs(design.init[number])].sort:
                    value = terms.Array(self._word_type(sort.address), self._word(design.init[number]))
                init.append(terms.EqualsOrIff(variable.now, value))
            if number in design.next:
                trans.append(terms.EqualsOrIff(variable.next, self._term(design.next[number])))
            elif variable.next is not None:
                # As an input, so that no constraint can be mistaken for the state's definition.
                name = f"{variable.name}:choice"
                variables.append(Variable(name, self._symbol(name, sort), None))
                trans.append(terms.EqualsOrIff(variable.next, variables[-1].now))
        return System(self._env, tuple(variables), tuple(init), tuple(trans))

    def _word_type(self, width: int) -> Any:
        return self._env.type_manager.BVType(width)

    def _symbol(self, name: str, sort: Sort) -> Term:
        types, word = self._env.type_manager, self._word_type(sort.width)
        if sort.address:
            return self._terms.Symbol(name, types.ArrayType(self._word_type(sort.address), word))
        return self._terms.Symbol(name, types.BOOL() if sort == BIT else word)

    def _term(self, reference: int) -> Term:
        term, terms = self._done[abs(reference)], self._terms
        if reference > 0:
            return term
        return terms.Not(term) if self._design.nodes[-reference].sort == BIT else terms.BVNot(term)

    def _word(self, reference: int) -> Term:
        """A bit-vector or an array, even of one bit."""
        term, terms = self._term(reference), self._terms
        if self._design.nodes[abs(reference)].sort != BIT:
            return term
        return terms.Ite(term, terms.BV(1, 1), terms.BV(0, 1))

    def _apply(self, node: Node) -> Term:
        terms, op, width = self._terms, node.op, node.sort.width
        sorts = [self._design.nodes[abs(arg)].sort for arg in node.args]
        if op == "const":
            return terms.Bool(bool(node.number)) if node.sort == BIT else terms.BV(node.number, width)
        if op == "ite" or (op in self._boolean and set(sorts) == {BIT}):
            return self._boolean[op](*map(self._term, node.args))
        args = list(map(self._word, node.args))
        if op == "slice":
            term = terms.BVExtract(args[0], node.number, node.number + width - 1)
        elif op in ("uext", "sext"):
            term = (terms.BVZExt if op == "uext" else terms.BVSExt)(args[0], width - sorts[0].width)
        else:
            term = self._operators[op](*args)
        if node.sort == BIT and self._env.stc.get_type(term).is_bv_type():
            return terms.Equals(term, terms.BV(1, 1))
        return term


def _boolean(terms: Any) -> dict[str, Callable[..., Term]]:
    return {
        "not": terms.Not,
        "and": terms.And,
        "or": terms.Or,
        "xor": terms.Xor,
        "neq": terms.Xor,
        "eq": terms.Iff,
        "iff": terms.Iff,
        "implies": terms.Implies,
        "ite": terms.Ite,
    }


def _operators(terms: Any) -> dict[str, Callable[..., Term]]:
    def like(word: Term, value: int) -> Term:
        return terms.BV(value % (1 << word.bv_width()), word.bv_width())

    def bit(word: Term, place: int) -> Term:
        return terms.Equals(terms.BVExtract(word, place, place), terms.BV(1, 1))

    def rotation(forward: Any, backward: Any) -> Callable[[Term, Term], Term]:
        def rotated(word: Term, amount: Term) -> Term:
            size = like(word, word.bv_width())
            amount = terms.BVURem(amount, size)
            return terms.BVOr(forward(word, amount), backward(word, terms.BVSub(size, amount)))

        return rotated

    def overflow(operation: Any, extend: Any, more: int | None = 1) -> Callable[[Term, Term], Term]:
        """Whether the result differs from that in `more` more bits; None doubles the width."""

        def overflows(a: Term, b: Term) -> Term:
            step = more or a.bv_width()
            return terms.NotEquals(extend(operation(a, b), step), operation(extend(a, step), extend(b, step)))

        return overflows

    def modulo(a: Term, b: Term) -> Term:
        rest, sign = terms.BVSRem(a, b), a.bv_width() - 1
        kept = terms.Or(terms.Equals(rest, like(a, 0)), terms.Iff(bit(a, sign), bit(b, sign)))
        return terms.Ite(kept, rest, terms.BVAdd(rest, b))

    return {
        "not": terms.BVNot,
        "inc": lambda a: terms.BVAdd(a, like(a, 1)),
        "dec": lambda a: terms.BVSub(a, like(a, 1)),
        "neg": terms.BVNeg,
        "redand": lambda a: terms.Equals(a, like(a, -1)),
        "redor": lambda a: terms.NotEquals(a, like(a, 0)),
        "redxor": lambda a: fold(terms.Xor, [bit(a, place) for place in range(a.bv_width())]),
        "eq": terms.Equals,
        "neq": terms.NotEquals,
        "sgt": terms.BVSGT,
        "sgte": terms.BVSGE,
        "slt": terms.BVSLT,
        "slte": terms.BVSLE,
        "ugt": terms.BVUGT,
        "ugte": terms.BVUGE,
        "ult": terms.BVULT,
        "ulte": terms.BVULE,
        "and": terms.BVAnd,
        "nand": terms.BVNand,
        "or": terms.BVOr,
        "nor": terms.BVNor,
        "xor": terms.BVXor,
        "xnor": lambda a, b: terms.BVNot(terms.BVXor(a, b)),
        "rol": rotation(terms.BVLShl, terms.BVLShr),
        "ror": rotation(terms.BVLShr, terms.BVLShl),
        "sll": terms.BVLShl,
        "sra": terms.BVAShr,
        "srl": terms.BVLShr,
        "add": terms.BVAdd,
        "sub": terms.BVSub,
        "mul": terms.BVMul,
        "sdiv": terms.BVSDiv,
        "udiv": terms.BVUDiv,
        "smod": modulo,
        "srem": terms.BVSRem,
        "urem": terms.BVURem,
        "saddo": overflow(terms.BVAdd, terms.BVSExt),
        "uaddo": overflow(terms.BVAdd, terms.BVZExt),
        "ssubo": overflow(terms.BVSub, terms.BVSExt),
        "usubo": terms.BVULT,
        "smulo": overflow(terms.BVMul, terms.BVSExt, None),
        "umulo": overflow(terms.BVMul, terms.BVZExt, None),
        "sdivo": lambda a, b: terms.And(
            terms.Equals(a, like(a, 1 << a.bv_width() - 1)), terms.Equals(b, like(b, -1))
        ),
        "udivo": lambda a, b: terms.FALSE(),
        "concat": terms.BVConcat,
        "read": terms.Select,
        "write": terms.Store,
    }
