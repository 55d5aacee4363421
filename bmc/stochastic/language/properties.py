"""From the syntax of a property to a formula of CSL with rewards."""

import math
from dataclasses import dataclass, field, replace

from bmc.errors import InputError
from bmc.stochastic.language.property_file import Entry
from bmc.stochastic.language.rewards import Rewards
from bmc.stochastic.language.scope import Names, Scope
from bmc.stochastic.language.syntax import Node, subnodes, text_of
from bmc.stochastic.semantics import expression as ex
from bmc.stochastic.semantics.formula import (
    Arithmetic,
    Filter,
    Formula,
    Indicator,
    LongRun,
    Path,
    Property,
    Quantity,
    Reward,
    Threshold,
    Window,
    conjunction,
    disjunction,
    negated,
)
from bmc.stochastic.semantics.model import TIME_TOLERANCE

MAX_OPERATORS = 1_000
"""Operators in one property, with `<=>`, W and references written out."""

_SPELLINGS = {"+": "sum", "&": "forall", "|": "exists"}
_OF_NUMBERS = ("min", "max", "sum", "avg", "range")
_OF_EITHER = ("first", "state", "print", "printall")


def read_property(
    entry: Entry, names: Names, discrete: bool, markovian: bool, rewards: Rewards | None = None
) -> Property:
    if isinstance(entry.node, InputError):
        raise entry.node
    reader = _Reader(Scope(names, entry.source), discrete, markovian, rewards)
    formula = None
    if not reader.is_number(entry.node):
        formula = reader.formula(entry.node)
    elif (quantity := reader.quantity(entry.node)) not in reader.quantities[-1:]:
        reader.quantities.append(quantity)
    return Property(entry.name, formula, tuple(reader.quantities), tuple(reader.printed))


@dataclass(frozen=True)
class _Reader:
    scope: Scope
    discrete: bool
    markovian: bool
    rewards: Rewards | None
    quantities: list[Quantity] = field(default_factory=list)
    printed: list[Filter] = field(default_factory=list)
    with_operator: dict[int, bool] = field(default_factory=dict)
    """By the identity of a node."""
    enclosing: int = 0
    references: tuple[str, ...] = ()

    def is_number(self, node: Node) -> bool:
        children = node.children
        match node.data if self._has_operator(node) else None:
            case None:
                return self.scope.expression(node, "any").type != "bool"
            case "operator":
                return bool(children[-5].children[-1] == "?")
            case "filter":
                op = _SPELLINGS.get(children[2], children[2])
                return self.is_number(children[4]) if op in _OF_EITHER else op not in ("forall", "exists")
            case "quoted" | "name":
                inner, body = self._referred(node)
                return inner.is_number(body)
            case "group":
                return self.is_number(children[1])
            case "binary":
                return children[1] in ("+", "-", "*", "/", "^")
        return node.data in ("minus", "call")

    def quantity(self, node: Node) -> Quantity:
        children = node.children
        if not self._has_operator(node):
            return self.scope.expression(node, "double")
        if not self.is_number(node):
            raise self.scope.place(node).error("this is true or false, where a number is needed")
        match node.data:
            case "operator":
                measured = self._measured(node)
                return self._filtered(measured, children[-2]) if children[-2] else measured
            case "filter":
                return self._filter(node)
            case "quoted" | "name":
                inner, body = self._referred(node)
                return inner.quantity(body)
            case "group":
                return self.quantity(children[1])
            case "minus":
                return Arithmetic("-", ex.constant(0), self.quantity(children[1]))
            case "binary" if children[1] != "^":
                return Arithmetic(str(children[1]), self.quantity(children[0]), self.quantity(children[2]))
        raise self.scope.place(node).error("only + - * and / are supported on the values of P, R and S")

    def formula(self, node: Node) -> Formula:
        children = node.children
        if self._has_operator(node) and self.is_number(node):
            raise self.scope.place(node).error(
                "this is a number, where true or false is needed: compare it, as in P>=0.9"
            )
        match node.data if self._has_operator(node) else None:
            case "operator":
                compared = self._bounded(node)
                if not children[-2]:
                    return compared
                return self._for_all(compared, self.formula(children[-2].children[0]), node)
            case "filter" if _SPELLINGS.get(children[2], children[2]) == "forall":
                return self._for_all(self.formula(children[4]), self._among(node), node)
            case "filter":
                return self._threshold(self._filter(node), ">", 0, node)
            case "binary" if children[1] in ("<", "<=", ">", ">="):
                left, right = self.quantity(children[0]), self.quantity(children[2])
                if isinstance(right, ex.Expr) and right.is_constant:
                    return self._threshold(left, children[1], right.value, children[0])
                return self._threshold(Arithmetic("-", left, right), children[1], 0, node)
            case "quoted" | "name":
                inner, body = self._referred(node)
                return inner.formula(body)
            case "group":
                return self.formula(children[1])
            case "negation":
                return negated(self.formula(children[1]))
            case "conjunction":
                return conjunction([self.formula(child) for child in children])
            case "disjunction":
                return disjunction([self.formula(child) for child in children])
            case "binary" if children[1] == "=>":
                self.scope.refuse_chain(node)
                return disjunction([negated(self.formula(children[0])), self.formula(children[2])])
            case "binary" if children[1] in ("<=>", "=", "!="):
                same = self._choice(
                    children[0], self.formula(children[2]), negated(self.formula(children[2]))
                )
                return negated(same) if children[1] == "!=" else same
            case "conditional":
                return self._choice(children[0], self.formula(children[2]), self.formula(children[3]))
            case _:
                return self.scope.expression(node, "bool")

    def _choice(self, condition: Node, then: Formula, otherwise: Formula) -> Formula:
        """The condition is read twice, so that the limit on operators bounds the formula's size."""
        first = conjunction([self.formula(condition), then])
        return disjunction([first, conjunction([negated(self.formula(condition)), otherwise])])

    def _referred(self, node: Node) -> tuple["_Reader", Node]:
        if (name := node.children[0]) in self.references:
            raise self.scope.place(node).error(f"{name} is defined in terms of itself")
        definition = self.scope.names.definitions[name]
        scope = replace(self.scope, source=definition.source)
        return replace(self, scope=scope, references=(*self.references, name)), definition.body or node

    def _has_operator(self, node: Node) -> bool:
        if id(node) not in self.with_operator:
            self.with_operator[id(node)] = False
            inside = subnodes(node)
            if node.data in ("quoted", "name"):
                definition = self.scope.names.definitions.get(node.children[0])
                inside = [definition.body] if definition and definition.body else []
            found = node.data in ("operator", "filter") or any(map(self._has_operator, inside))
            self.with_operator[id(node)] = found
        return self.with_operator[id(node)]

    def _numbered(self, quantity: Quantity, node: Node) -> int:
        if quantity not in self.quantities:
            self.quantities.append(quantity)
        if len(self.quantities) > MAX_OPERATORS:
            raise self.scope.place(node).error(
                f"there are more than the limit of {MAX_OPERATORS:,} operators"
            )
        return self.quantities.index(quantity)

    def _bounded(self, node: Node) -> Formula:
        comparison, written = node.children[-5].children
        bound = float(self.scope.constant(written, "double"))
        if node.children[0][0] != "R" and not 0 <= bound <= 1:
            raise self.scope.place(written).error(f"a probability is between 0 and 1, not {bound:g}")
        return self._threshold(self._measured(node), comparison, bound, node)

    def _threshold(self, quantity: Quantity, comparison: str, bound: float, node: Node) -> Formula:
        strict, number = comparison in (">", "<="), self._numbered(quantity, node)
        named = isinstance(quantity, Path | Reward | LongRun)
        text = getattr(quantity, "text", "") if named else text_of(self.scope.source, node)
        above: Formula = Threshold(quantity, bound, strict, number, text)
        if named and (bound < 0 or (bound == 0 and not strict)):
            above = ex.TRUE
        elif isinstance(quantity, Path | LongRun) and (bound > 1 or (bound == 1 and strict)):
            above = ex.FALSE
        return above if comparison in (">", ">=") else negated(above)

    def _for_all(self, formula: Formula, states: Formula, node: Node) -> Formula:
        failures = Filter(
            "sum", Indicator(negated(formula), "the formula fails"), states, self.scope.place(node)
        )
        return self._threshold(failures, "<=", 0, node)

    def _among(self, node: Node) -> Formula:
        return self.formula(node.children[-2]) if node.children[-2] else ex.TRUE

    def _filter(self, node: Node) -> Quantity:
        word, body = node.children[2], node.children[4]
        op = _SPELLINGS.get(word, str(word))
        if op not in (*_OF_NUMBERS, *_OF_EITHER, "count", "exists"):
            known = ", ".join((*_OF_NUMBERS, *_OF_EITHER, "count", "forall", "exists"))
            raise self.scope.place(word).error(f"the filter {op} is not supported; there are {known}")
        numeric = op in _OF_NUMBERS or (op in _OF_EITHER and self.is_number(body))
        operand = self.quantity(body) if numeric else Indicator(self.formula(body))
        found = Filter(
            "sum" if op in ("count", "exists") else op, operand, self._among(node), self.scope.place(node)
        )
        if not op.startswith("print"):
            return found
        self.printed.append(found)
        return operand

    def _filtered(self, quantity: Quantity, node: Node) -> Filter:
        """The older form of a filter, as in `P=? [ F done {busy}{max} ]`."""
        states, *words = node.children
        for word in words:
            if word not in ("min", "max"):
                raise self.scope.place(word).error(f"min or max is needed here, not {word}")
        op = "range" if len(set(words)) > 1 else str(words[0]) if words else "state"
        return Filter(op, quantity, self.formula(states), self.scope.place(node))

    def _measured(self, node: Node) -> Quantity:
        """What a P, R or S operator measures."""
        if self.enclosing and not self.markovian:
            raise self.scope.place(node).error(
                "a nested P is not supported with general delays: the future depends on the clocks too"
            )
        inner, body = replace(self, enclosing=self.enclosing + 1), node.children[-3]
        quantity: Quantity
        match node.children[0][0]:
            case "P":
                quantity = inner._path(body)
            case "S":
                quantity = LongRun(inner.formula(body), text_of(self.scope.source, body))
            case _:
                quantity = inner._reward(node, body)
        self._numbered(quantity, node)
        return quantity

    def _reward(self, node: Node, body: Node) -> Reward:
        if self.rewards is None:
            raise self.scope.place(node).error("R needs a model file with a `rewards` block")
        kind, text = str(body.children[0]), text_of(self.scope.source, body)
        rate, place = self.rewards.rate(node.children[1], self.scope, self.scope.place(node), kind != "I")
        time = self._time(body.children[2]) if len(body.children) == 3 else math.inf
        target = self.formula(body.children[1]) if kind == "F" else ex.FALSE
        window = Window(closes=time, counts_steps=self.discrete, written=(0, time))
        return Reward(kind, rate, Path(ex.TRUE, target, window, False, text), text, place)

    def _path(self, node: Node) -> Path:
        if node.data == "grouped_path":
            return self._path(node.children[1])
        if node.data == "negated_path":
            path = self._path(node.children[1])
            return replace(path, negated=not path.negated, text=text_of(self.scope.source, node))
        text = text_of(self.scope.source, node)
        if node.data == "next":
            return Path(ex.TRUE, self.formula(node.children[1]), Window(1, 1, 1, True, (1, 1)), False, text)
        *first, word, bound, second = node.children
        hold = self.formula(first[0]) if first else ex.constant(word == "F")
        target = self.formula(second)
        if word == "W":
            again = [self.formula(first[0]), self.formula(second)]
            hold, target = disjunction([negated(hold), target]), disjunction(again)
        # As in PRISM, a W b is (!a | b) R (a | b), G b is false R b, and a R b is !(!a U !b).
        if dual := word not in ("U", "F"):
            hold, target = negated(hold), negated(target)
        return Path(hold, target, self._window(bound), dual, text)

    def _window(self, bound: Node | None) -> Window:
        if bound is None:
            return Window(counts_steps=self.discrete)
        sign = bound.children[0]
        times = [self._time(node) for node in bound.children[1::2]]
        low = 0.0 if sign in ("<", "<=") else times[0]
        high = math.inf if sign in (">", ">=") else times[-1]
        if self.discrete:
            low, high = low + (sign == ">"), high - (sign == "<")
        if low > high or (sign == "<" and times[0] == 0):
            raise self.scope.place(bound).error("no time is within this bound")
        if self.discrete:
            return Window(low, low, high, True, (low, high))
        early, late = 1 - TIME_TOLERANCE, 1 + TIME_TOLERANCE
        opens = math.nextafter(low * late, math.inf) if sign == ">" else low * early
        return Window(opens, low * late, high * (early if sign == "<" else late), False, (low, high))

    def _time(self, node: Node) -> float:
        time = float(self.scope.constant(node, "double"))
        if time < 0:
            raise self.scope.place(node).error(f"a time bound cannot be negative, as {time:g} is")
        if self.discrete and time % 1:
            raise self.scope.place(node).error(f"a bound in a DTMC counts steps, so it cannot be {time:g}")
        return time
