"""A datapath beside its distance from the ideal system, as one datapath.

The extra delays hold differences, not the ideal values, since a difference stays small where the values do
not. A signal in which nothing has been rounded is shared, and has no difference. Every signal must have a
step of 1, as those of a program in C do, and the constants must be the ideal ones.
"""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from encoders.controller.datapath import (
    Clamp,
    Compare,
    Constant,
    Datapath,
    Delay,
    Fault,
    Literal,
    Node,
    Operation,
    Operator,
    Relation,
    Select,
    Sum,
    Term,
)
from encoders.controller.formats import TRUTH, Exact, Float, Format

EXACT = Exact()
_ZERO = "(0)"
_ARITHMETIC = (Operator.PRODUCT, Operator.QUOTIENT, Operator.MULTIPLY_ADD)


def terms(*pairs: tuple[int | Fraction, str]) -> tuple[Term, ...]:
    return tuple(Term(Constant.of(gain), name) for gain, name in pairs if gain)


def rewired(node: Node, name: str, source: Callable[[str], str]) -> Node:
    """A copy that reads other signals, and is never at fault."""
    node = replace(node, name=name, checked=False, when=None)
    match node:
        case Sum():
            return replace(
                node, terms=tuple(replace(term, operand=source(term.operand)) for term in node.terms)
            )
        case Operation():
            return replace(node, arguments=tuple(map(source, node.arguments)))
        case Compare():
            return replace(node, left=source(node.left), right=source(node.right))
        case Select():
            return replace(node, condition=source(node.condition), yes=source(node.yes), no=source(node.no))
        case Clamp():
            low, high = (end and source(end) for end in (node.low, node.high))
            return replace(node, operand=source(node.operand), low=low, high=high)
    return node


def with_roundings_apart(datapath: Datapath) -> Datapath:
    """Each product or quotient that rounds becomes an exact one and a sum. By a literal, it is only a sum.

    The values are the same up to a run's first fault.
    """
    nodes: list[Node] = []
    for node in datapath.nodes:
        is_float = isinstance(node.type, Float)
        if not isinstance(node, Operation) or node.operator not in _ARITHMETIC:
            nodes.append(node)
        elif node.checked if is_float else node.operator is Operator.QUOTIENT:
            left, right, *addend = node.arguments
            a, b = (_literal(datapath, name) for name in (left, right))
            pair: tuple[int | Fraction, str]
            if node.operator is Operator.QUOTIENT and b:
                pair = 1 / b, left
            elif node.operator is not Operator.QUOTIENT and (a or b):
                pair = (a, right) if a else (b, left)
            else:
                operator, pair = Operator.PRODUCT if addend else node.operator, (1, f"{node.name} unrounded")
                checked = node.checked and operator is Operator.QUOTIENT
                nodes.append(
                    Operation(pair[1], EXACT, operator, (left, right), checked=checked, when=node.when)
                )
            nodes.append(Sum(f"{node.name} exact", EXACT, terms(pair, *((1, name) for name in addend))))
            whole = terms((1, nodes[-1].name))
            nodes.append(
                Sum(node.name, node.type, whole, node.rounding, checked=node.checked, when=node.when)
            )
        else:
            nodes.append(node)
    return replace(datapath, nodes=tuple(nodes))


def _literal(datapath: Datapath, name: str) -> Fraction:
    """Its value if it is one, else 0."""
    return node.constant.value if isinstance(node := datapath.by_name.get(name), Literal) else Fraction(0)


def error_of(name: str) -> str:
    """The signal that holds this one less its ideal value."""
    return f"error of {name}"


def with_errors(datapath: Datapath) -> Datapath:
    """Adds `error_of` each output. Of the unchecked integers, only a copy of one signal may wrap.

    A checked node must not be at fault where its `when` holds, and may hold anything elsewhere.
    """
    return _Differences(datapath).result


class _Differences:
    def __init__(self, datapath: Datapath) -> None:
        self._datapath = datapath
        self._differs = self._differing()
        self._nodes: dict[str, Node] = {_ZERO: Literal(_ZERO, EXACT, Constant.of(0))}
        self._ideal: dict[str, str] = {}
        for node in datapath.nodes:
            self._nodes[node.name] = node
            if node.name in self._differs and not isinstance(node, Fault):
                self._subtract(node)
        for name in set(datapath.outputs) - self._differs:
            self._add(Sum(error_of(name), EXACT, ()))
        delays = [
            Delay(error_of(delay.name), EXACT, self._error(delay.source), Constant.of(0))
            for delay in datapath.delays
            if delay.name in self._differs
        ]
        self.result = replace(datapath, delays=(*datapath.delays, *delays), nodes=tuple(self._nodes.values()))

    def _differing(self) -> set[str]:
        datapath, differs, size = self._datapath, set[str](), -1
        while size != len(differs):
            size = len(differs)
            for node in datapath.nodes:
                is_guarded = node.checked and node.when in differs
                if is_guarded or self._rounds(node) or not differs.isdisjoint(node.operands):
                    differs.add(node.name)
            for delay in datapath.delays:
                if delay.source in differs:
                    differs.add(delay.name)
        return differs

    def _rounds(self, node: Node) -> bool:
        if node.structural or isinstance(node.type, Exact) or not isinstance(node, Sum | Operation):
            return False
        types = [self._datapath.types[name] for name in node.operands]
        if isinstance(node, Operation):
            return isinstance(node.type, Float) or node.operator in (Operator.QUOTIENT, Operator.SHIFT_RIGHT)
        if isinstance(node.type, Format):
            may_wrap = not node.checked and [term.coefficient.value for term in node.terms] == [1]
            return may_wrap or not self._datapath.accumulations[node.name].store.is_exact
        if len(types) != 1 or abs(node.terms[0].coefficient.value) != 1 or isinstance(types[0], Exact):
            return True
        return types[0].bits > (node.type.bits if isinstance(types[0], Float) else node.type.precision)

    def _add(self, node: Node) -> str:
        self._nodes[node.name] = node
        return node.name

    def _error(self, name: str) -> str:
        return error_of(name) if name in self._differs else _ZERO

    def _ideal_of(self, name: str) -> str:
        if name in self._differs and name not in self._ideal:
            self._ideal[name] = self._add(Sum(f"ideal {name}", EXACT, terms((1, name), (-1, error_of(name)))))
        return self._ideal.get(name, name)

    def _plain(self, node: Node, name: str) -> str:
        """The node less its ideal copy. Intervals make little of this, so the other forms avoid it."""
        copy = rewired(self._datapath.ideal.by_name[node.name], f"ideal {node.name}", self._ideal_of)
        self._ideal[node.name] = self._add(copy)
        return self._add(Sum(name, EXACT, terms((1, node.name), (-1, copy.name))))

    def _subtract(self, node: Node) -> None:
        name, error = error_of(node.name), self._error
        if node.structural:
            self._plain(node, name)
        elif isinstance(node, Sum):
            pairs = [(term.coefficient.value, term.operand) for term in node.terms]
            lost = [(Fraction(1), node.name), *((-gain, operand) for gain, operand in pairs)]
            is_inexact = node.checked or self._rounds(node)
            if is_inexact := is_inexact and not isinstance(node.type, Exact):
                self._add(Sum(rounding_of(node.name), EXACT, terms(*lost)))
            lost = [(Fraction(1), rounding_of(node.name))] * is_inexact
            self._add(Sum(name, EXACT, terms(*lost, *((gain, error(operand)) for gain, operand in pairs))))
        elif isinstance(node, Select):
            self._select(node)
        elif isinstance(node, Clamp):
            self._clamp(node)
        elif isinstance(node, Operation) and node.operator is Operator.PRODUCT and not self._rounds(node):
            left, right = node.arguments
            parts = [(left, error(right)), (error(left), self._ideal_of(right))]
            products = [
                self._add(Operation(f"{name} {index}", EXACT, Operator.PRODUCT, part, checked=False))
                for index, part in enumerate(parts)
                if _ZERO not in part
            ]
            self._add(Sum(name, EXACT, terms(*((1, product) for product in products))))
        elif isinstance(node, Operation) and node.operator is Operator.QUOTIENT and not self._rounds(node):
            self._quotient(node)
        else:
            self._plain(node, name)

    def _test(self, name: str, relation: Relation, left: str, right: str) -> str:
        return self._add(Compare(name, TRUTH, relation, left, right))

    def _any(self, name: str, conditions: list[str], operator: Operator = Operator.OR) -> str:
        result = conditions[0]
        for index, condition in enumerate(conditions[1:]):
            result = self._add(
                Operation(f"{name} {index}", TRUTH, operator, (result, condition), checked=False)
            )
        return result

    def _select(self, node: Select) -> None:
        name, yes, no = error_of(node.name), self._error(node.yes), self._error(node.no)
        if node.condition in self._differs:
            both = [node.condition, self._ideal_of(node.condition)]
            parted = self._plain(node, f"{name} parted")
            no = self._add(Select(f"{name} no", EXACT, self._any(f"{name} either", both), parted, no))
            self._add(Select(name, EXACT, self._any(f"{name} both", both, Operator.AND), yes, no))
        else:
            self._add(Select(name, EXACT, node.condition, yes, no))

    def _clamp(self, node: Clamp) -> None:
        """Its error is between those of its operand and its limits.

        If it does not act, it is the operand's.
        """
        name = error_of(node.name)
        acting = [
            self._test(f"{name} acts {side} {index}", Relation.LESS, *map(value, pair))
            for side, pair in enumerate(((node.operand, node.low), (node.high, node.operand)))
            if None not in pair
            for index, value in enumerate((str, lambda each: self._ideal_of(str(each))))
        ]
        least = most = self._error(node.operand)
        for index, other in enumerate(dict.fromkeys(map(self._error, node.operands[1:]))):
            least = self._add(Clamp(f"{name} least {index}", EXACT, least, None, other))
            most = self._add(Clamp(f"{name} most {index}", EXACT, most, other, None))
        between = self._plain(node, f"{name} between")
        if None in (node.low, node.high) or self._are_ordered(str(node.low), str(node.high)):
            between = self._add(Clamp(f"{name} clamped", EXACT, between, least, most))
        self._add(Select(name, EXACT, self._any(f"{name} acts", acting), between, self._error(node.operand)))

    def _are_ordered(self, *names: str) -> bool:
        low, high = (self._nodes.get(name) for name in names)
        return (
            isinstance(low, Literal)
            and isinstance(high, Literal)
            and low.constant.value <= high.constant.value
        )

    def _quotient(self, node: Operation) -> None:
        name, (left, right) = error_of(node.name), node.arguments
        if right not in self._differs:
            self._add(Operation(name, EXACT, Operator.QUOTIENT, (self._error(left), right), checked=False))
            return
        ideal, plain = self._ideal_of(right), self._plain(node, f"{name} by zero")
        part = self._add(
            Operation(f"{name} part", EXACT, Operator.PRODUCT, (node.name, error_of(right)), checked=False)
        )
        above = self._add(Sum(f"{name} above", EXACT, terms((1, self._error(left)), (-1, part))))
        usual = self._add(Operation(f"{name} usual", EXACT, Operator.QUOTIENT, (above, ideal), checked=False))
        zeros = [self._test(f"{name} {each} is 0", Relation.EQUAL, each, _ZERO) for each in (right, ideal)]
        self._add(Select(name, EXACT, self._any(f"{name} zero", zeros), plain, usual))


def rounding_of(name: str) -> str:
    """The signal that holds what a sum adds to the exact value of its terms."""
    return f"rounding of {name}"


def needed_by(datapath: Datapath, names: list[str]) -> Datapath:
    """Only what these signals depend on, in this sample or an earlier one."""
    sources: dict[str, tuple[str, ...]] = {delay.name: (delay.source,) for delay in datapath.delays}
    sources |= {node.name: (*node.operands, *filter(None, (node.when,))) for node in datapath.nodes}
    kept, waiting = set(), list(names)
    while waiting:
        if (name := waiting.pop()) not in kept:
            kept.add(name)
            waiting += sources.get(name, ())
    return replace(
        datapath,
        delays=tuple(delay for delay in datapath.delays if delay.name in kept),
        nodes=tuple(node for node in datapath.nodes if node.name in kept),
        outputs=tuple(name for name in datapath.outputs if name in kept),
    )
