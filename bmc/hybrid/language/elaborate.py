"""From parse trees to terms, formulas and programs: names resolved, sorts checked, definitions expanded."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from lark import Token

from bmc.errors import InputError, suggest
from bmc.hybrid.language.numbers import exact
from bmc.hybrid.language.scope import Node, Sort, Symbol
from bmc.phrases import counted
from bmc.source import Source
from encoders.hybrid.logic import syntax, terms
from encoders.hybrid.logic.formulas import both, compare, either, implies, negation
from encoders.hybrid.logic.syntax import FALSE, TRUE, ZERO, Formula, Name, Number, Operator, Program, Term

MAX_DEPTH = 150
MAX_NODES = 100_000
MAX_EXPONENT = 64
_MAX_BITS = 8000
_FUNCTIONS: Mapping[str, tuple[Operator, int]] = {"abs": ("abs", 1), "min": ("min", 2), "max": ("max", 2)}
_TRANSCENDENTAL = (
    "sin",
    "cos",
    "tan",
    "tanh",
    "exp",
    "sqrt",
    "arcsin",
    "arccos",
    "arctan",
    "pi",
    "log",
    "ln",
)
_RELATIONS: Mapping[str, Any] = {"≤": "<=", "≥": ">=", "≠": "!="}


@dataclass(frozen=True)
class Context:
    """Where a node is read."""

    source: Source
    arguments: Mapping[str, tuple[Node, "Context"]] = field(default_factory=dict)
    expanding: tuple[str, ...] = ()
    annotated: Collection[str] | None = None
    """Inside an annotation, the variables whose rates it may mention."""

    def error(self, message: str, node: Any) -> InputError:
        while not isinstance(node, Token | None):
            node = next((child for child in node.children if child is not None), None)
        return self.source.error(message, (node.start_pos or 0) if node else 0)


class Elaborator:
    def __init__(self, symbols: Mapping[str, Symbol], settings: Mapping[str, Fraction]) -> None:
        """With no symbols at all, as in the shortest models, names need no declaration."""
        self._symbols = dict(symbols)
        self._open = all(symbol.sort == "imported" for symbol in symbols.values())
        self._settings = settings
        self._depth = self._nodes = 0
        self.used: dict[str, None] = {}
        """The variables and constants met so far, including those that are set."""

    def problem(self, node: Any, at: Context) -> tuple[list[Program], Formula]:
        """`A -> [p](B -> [q]C)` says that C holds after `?A; p; ?B; q`."""
        steps: list[Program] = []
        while self._has_box(node):
            first, last = node.children[0], node.children[-1]
            if node.data == "box":
                steps.append(self.program(first, at))
            elif node.data == "implies":
                steps.append(syntax.Assume(self.formula(first, at)))
            elif node.data == "disjunction":
                steps += [syntax.Assume(negation(self.formula(part, at))) for part in node.children[:-1]]
            elif node.data == "quantified" and first in ("\\forall", "∀"):
                self._symbols.setdefault(str(node.children[1]), Symbol("term", at.source))
                if steps:
                    steps.append(syntax.Assign(self._target(node.children[1], at), None))
            elif node.data in ("name", "call"):
                last, at = self._expansion(node, at, "formula")
            else:
                break
            node = last
        return steps, self.formula(node, at)

    def program(self, node: Any, at: Context) -> Program:
        with self._nested(node, at):
            parts = node.children
            match node.data:
                case "sequence" | "block":
                    steps = tuple(self.program(part, at) for part in parts)
                    return steps[0] if len(steps) == 1 else syntax.Block(steps)
                case "program":
                    return syntax.Choice(tuple(self.program(part, at) for part in parts))
                case "assign":
                    return syntax.Assign(self._target(parts[0], at), self.term(parts[1], at))
                case "havoc":
                    return syntax.Assign(self._target(parts[0], at), None)
                case "test":
                    return syntax.Assume(self.formula(parts[0], at))
                case "invoke":
                    return self.program(*self._expansion(node, at, "program"))
                case "loop":
                    return syntax.Loop(self.program(parts[0], at), self._claims(parts[1], at, ()))
                case "ode":
                    return self._ode(node, at)
                case "conditional":
                    condition = self.formula(parts[0], at)
                    then = syntax.Block((syntax.Assume(condition), self.program(parts[1], at)))
                    rest = [self.program(parts[2], at)] if parts[2] else []
                    return syntax.Choice((then, syntax.Block((syntax.Assume(negation(condition)), *rest))))
            raise at.error("assignments to a derivative are not supported", node)

    def formula(self, node: Any, at: Context) -> Formula:
        with self._nested(node, at):
            parts = node.children
            match node.data:
                case "conjunction":
                    return both(*(self.formula(part, at) for part in parts))
                case "disjunction":
                    return either(*(self.formula(part, at) for part in parts))
                case "negation":
                    return negation(self.formula(parts[0], at))
                case "implies":
                    return implies(self.formula(parts[0], at), self.formula(parts[1], at))
                case "implied":
                    return implies(self.formula(parts[1], at), self.formula(parts[0], at))
                case "iff":
                    before = self._nodes
                    left, right = (self.formula(part, at) for part in parts)
                    self._count(self._nodes - before, node, at)  # Each side appears twice.
                    return both(implies(left, right), implies(right, left))
                case "comparison":
                    relation = _RELATIONS.get(parts[1], str(parts[1]))
                    return compare(self.term(parts[0], at), relation, self.term(parts[2], at))
                case "name" if parts[0] in ("true", "false"):
                    return TRUE if parts[0] == "true" else FALSE
                case "name" | "call":
                    return self.formula(*self._expansion(node, at, "formula"))
                case "box":
                    raise at.error("a box is supported only as in Init -> [program] Safe, not here", node)
                case "quantified":
                    raise at.error("quantifiers are supported only as \\forall around the problem", node)
            raise at.error("expected a formula, such as a comparison, but this is a term", node)

    def term(self, node: Any, at: Context) -> Term:
        with self._nested(node, at):
            parts = node.children
            match node.data:
                case "number":
                    if (value := exact(parts[0])) is None:
                        raise at.error("this number has too many digits", node)
                    return Number(value)
                case "signed":
                    return terms.negative(self.term(parts[1], at))
                case "sum":
                    summands = zip(["+", *parts[1::2]], (self.term(p, at) for p in parts[::2]), strict=True)
                    return terms.add(*(t if sign == "+" else terms.negative(t) for sign, t in summands))
                case "product":
                    return self._product(node, at)
                case "power":
                    return self._power(node, at)
                case "primed":
                    if parts[0][:-1] not in (at.annotated or ()):
                        raise at.error(
                            f"{parts[0]} can appear only in its ODE and that ODE's annotation", node
                        )
                    return Name(str(parts[0]))
                case "name" | "call":
                    return self._named(node, at)
            raise at.error("expected a term, but this is a formula", node)

    def _product(self, node: Any, at: Context) -> Term:
        if node.children[1::2].count("/") + self._depth > MAX_DEPTH or len(node.children) > 20 * MAX_DEPTH:
            raise at.error("this product has more factors than the limit", node)
        product = self.term(node.children[0], at)
        for sign, part in zip(node.children[1::2], node.children[2::2], strict=True):
            factor = self.term(part, at)
            if sign == "/" and factor == ZERO:
                raise at.error("division by zero", sign)
            product = _small((terms.multiply if sign == "*" else terms.divide)(product, factor), node, at)
        return product

    def _power(self, node: Any, at: Context) -> Term:
        base, exponent = (self.term(part, at) for part in node.children)
        if not isinstance(exponent, Number) or exponent.value.denominator != 1:
            raise at.error(
                "only whole numbers are supported as exponents, so roots are not", node.children[1]
            )
        if abs(exponent.value) * _power_within(base) > MAX_EXPONENT:
            raise at.error(f"this power is above the limit of {MAX_EXPONENT}", node.children[1])
        if base == ZERO and exponent.value < 0:
            raise at.error("division by zero", node)
        return _small(terms.power(base, int(exponent.value)), node, at)

    def _named(self, node: Any, at: Context) -> Term:
        token, *arguments = node.children
        name = "._0" if token == "." else str(token)
        symbol = self._symbols.get(name)
        if name in at.arguments and not arguments:
            argument, outer = at.arguments[name]
            return self.term(argument, outer)
        if name == "old" and len(arguments) == 1:
            if at.annotated is None:
                raise at.error("old(...) is supported only in an @invariant", node)
            inner = self.term(arguments[0], replace(at, annotated=None))
            return terms.replace(inner, {found: Name(syntax.old(found)) for found in terms.names_in(inner)})
        if name in _FUNCTIONS and arguments and not (symbol and symbol.body):
            operator, count = _FUNCTIONS[name]
            if len(arguments) != count:
                raise at.error(f"{name} takes {counted(count, 'argument')}", node)
            return terms.apply(operator, *(self.term(argument, at) for argument in arguments))
        plain = (symbol.sort, symbol.parameters) == ("term", ()) if symbol else self._open and name[0] != "."
        if plain and not arguments and (name in self._settings or not (symbol and symbol.body)):
            self.used[name] = None
            return Number(self._settings[name]) if name in self._settings else Name(name)
        return self.term(*self._expansion(node, at, "term"))

    def _expansion(self, node: Any, at: Context, sort: Sort) -> tuple[Node, Context]:
        """A definition's body, and where to read it."""
        name, *arguments = node.children
        symbol = self._symbols.get(name)
        if symbol.sort == "imported" if symbol else name in _TRANSCENDENTAL:
            raise at.error(
                f"{name} is not supported: terms are rational functions with abs, min and max", node
            )
        if symbol is None:
            raise at.error(f"{name} is not declared{suggest(name, self._symbols)}", node)
        if symbol.sort != sort:
            raise at.error(f"expected a {sort}, but {name} is a {symbol.sort}", node)
        if len(arguments) != len(symbol.parameters):
            raise at.error(f"{name} takes {len(symbol.parameters)} arguments, not {len(arguments)}", node)
        if symbol.body is None:
            what = {"term": "function", "formula": "predicate", "program": "program"}[sort]
            raise at.error(f"the {what} {name} has no definition, which is not supported", node)
        if name in at.expanding:
            raise at.error(f"{name} is defined in terms of itself", node)
        bound = {name: (argument, at) for name, argument in zip(symbol.parameters, arguments, strict=True)}
        return symbol.body, Context(symbol.source, bound, (*at.expanding, str(name)), at.annotated)

    def _target(self, token: Token, at: Context) -> str:
        name = token.removesuffix("'")
        symbol = self._symbols.get(name)
        if symbol is None and not self._open:
            raise at.error(f"{name} is not declared{suggest(name, self._symbols)}", token)
        if name in at.arguments or (symbol and (symbol.sort != "term" or symbol.parameters or symbol.body)):
            raise at.error(f"{name} is not a variable, so the program cannot change it", token)
        if name in self._settings:
            raise at.error(f"--set fixes only parameters, and the program changes {name}", token)
        self.used[name] = None
        return name

    def _ode(self, node: Any, at: Context) -> syntax.Ode:
        *equations, domain, claims = node.children
        rates: dict[str, Term] = {}
        for token, rate in (equation.children for equation in equations):
            if (name := self._target(token, at)) in rates:
                raise at.error(f"{token} has two equations", token)
            rates[name] = self.term(rate, at)
        inside = self.formula(domain, at) if domain else TRUE
        return syntax.Ode(tuple(rates.items()), inside, self._claims(claims, at, rates))

    def _claims(self, node: Any, at: Context, moving: Collection[str]) -> tuple[Formula, ...]:
        at = replace(at, annotated=moving)
        return tuple(self.formula(claim, at) for claim in node.children) if node else ()

    def _has_box(self, node: Any) -> bool:
        """Whether there is one in the node, or in a definition that it uses."""
        pending, seen = [node], set()
        while pending:
            for part in pending.pop().iter_subtrees_topdown():
                if part.data == "box":
                    return True
                if part.data in ("name", "call") and (name := str(part.children[0])) not in seen:
                    seen.add(name)
                    symbol = self._symbols.get(name)
                    pending += [symbol.body] if symbol and symbol.body else []
        return False

    @contextmanager
    def _nested(self, node: Node, at: Context) -> Iterator[None]:
        self._depth += 1
        self._count(1, node, at)
        if self._depth > MAX_DEPTH:
            raise at.error(f"this is nested more deeply than the limit of {MAX_DEPTH}", node)
        yield
        self._depth -= 1

    def _count(self, nodes: int, node: Node, at: Context) -> None:
        self._nodes += nodes
        if self._nodes > MAX_NODES:
            raise at.error(f"with its definitions expanded, the model has over {MAX_NODES:,} parts", node)


def _small(term: Term, node: Node, at: Context) -> Term:
    lead = term.arguments[0] if isinstance(term, syntax.Apply) else term
    if isinstance(lead, Number) and max(map(int.bit_length, lead.value.as_integer_ratio())) > _MAX_BITS:
        raise at.error("this number has too many digits", node)
    return term


def _power_within(term: Term) -> int:
    """The highest power to which anything inside is already raised."""
    if not isinstance(term, syntax.Apply):
        return 1
    own = terms.exponent_of(term.arguments[1]) if term.operator == "^" else 1
    return own * max(map(_power_within, term.arguments))
