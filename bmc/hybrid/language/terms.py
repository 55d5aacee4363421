"""From parse trees to terms: names resolved, sorts checked, definitions expanded."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import partial
from typing import Any

from lark import Token

from bmc.errors import InputError, suggest
from bmc.hybrid.language.numbers import exact
from bmc.hybrid.language.scope import Node, Sort, Symbol
from bmc.phrases import counted
from bmc.source import Source
from encoders.hybrid.logic import syntax, terms
from encoders.hybrid.logic.formulas import defined
from encoders.hybrid.logic.syntax import TRUE, ZERO, Name, Number, Term

MAX_DEPTH = 150
MAX_NODES = 100_000
MAX_EXPONENT = 64
_MAX_BITS = 8000
_LONGEST_TEXT = 2000
_BLANK = re.compile(r"(?:\s|/\*.*?\*/)+", re.DOTALL)
_WORD = re.compile(r"[\d.]*\d|\w+|\.(?:_\d+)?")
_HALF = Number(Fraction(1, 2))
_FUNCTIONS: Mapping[str, tuple[int, Callable[..., Term]]] = {
    "abs": (1, partial(terms.apply, "abs")),
    "min": (2, partial(terms.apply, "min")),
    "max": (2, partial(terms.apply, "max")),
    "sin": (1, partial(terms.apply, "sin")),
    "cos": (1, partial(terms.apply, "cos")),
    "exp": (1, partial(terms.apply, "exp")),
    "tan": (1, lambda angle: terms.divide(terms.apply("sin", angle), terms.apply("cos", angle))),
    "sqrt": (1, lambda square: terms.real_power(square, _HALF)),
}
_UNSUPPORTED = ("tanh", "arcsin", "arccos", "arctan", "pi", "log", "ln")


@dataclass(frozen=True)
class Context:
    """Where a node is read."""

    source: Source
    arguments: Mapping[str, tuple[Node, "Context"]] = field(default_factory=dict)
    expanding: tuple[str, ...] = ()
    annotated: Collection[str] | None = None
    """Inside an annotation, the variables whose rates it may mention."""
    bound: Mapping[str, str] = field(default_factory=dict)
    """The symbol for each variable of an enclosing quantifier."""
    assumed: bool = False
    """Whether the problem assumes a formula that stands here, and does not claim it."""
    first_release: bool = False
    """Whether to read a/-b*c as a/-(b*c), as the release did that saved a counterexample."""

    def flipped(self) -> "Context":
        return replace(self, assumed=not self.assumed)

    def text(self, node: Any) -> str:
        """What the user wrote, on one line, with the arguments of a definition put in."""

        def argument(found: re.Match[str]) -> str:
            if (given := self.arguments.get("._0" if found[0] == "." else found[0])) is None:
                return found[0]
            text = given[1].text(given[0])
            return text if given[0].data in ("name", "call", "number") else f"({text})"

        written = _BLANK.sub(" ", self.source.text[node.meta.start_pos : node.meta.end_pos][:_LONGEST_TEXT])
        return (_WORD.sub(argument, written) if self.arguments else written)[:_LONGEST_TEXT]

    def error(self, message: str, node: Any) -> InputError:
        while not isinstance(node, Token | None):
            node = next((child for child in node.children if child is not None), None)
        return self.source.error(message, (node.start_pos or 0) if node else 0)


class TermElaborator:
    def __init__(self, symbols: Mapping[str, Symbol], settings: Mapping[str, Fraction]) -> None:
        """With no symbols at all, as in the shortest models, names need no declaration."""
        self._symbols = dict(symbols)
        self._open = all(symbol.sort == "imported" for symbol in symbols.values())
        self._settings = settings
        self._depth = self._nodes = 0
        self.used: dict[str, None] = {}
        """The variables and constants met so far, including those that are set."""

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
        if node.children.count("/") + self._depth > MAX_DEPTH or len(node.children) > 20 * MAX_DEPTH:
            raise at.error("this product has more factors than the limit", node)
        factors: list[_Factor] = []
        operator, signs = None, 0
        for part in node.children:
            if not isinstance(part, Token):
                factors.append(_Factor(operator, signs, self.term(part, at)))
            operator, signs = (operator, signs + 1) if part == "-" else (part, 0)
        product = _small(_multiplied(factors[0].term, factors[1:], node, at), node, at)
        return terms.negative(product) if factors[0].signs % 2 else product

    def _power(self, node: Any, at: Context) -> Term:
        base, exponent = (self.term(part, at) for part in node.children)
        if not isinstance(exponent, Number):
            return terms.real_power(base, exponent)
        top, bottom = exponent.value.as_integer_ratio()
        if max(abs(top) * _power_within(base), bottom) > MAX_EXPONENT:
            raise at.error(f"this power is above the limit of {MAX_EXPONENT}", node.children[1])
        if base == ZERO and top < 0:
            raise at.error("division by zero", node)
        return _keeping(_small(terms.real_power(base, exponent), node, at), base)

    def _named(self, node: Any, at: Context) -> Term:
        token, *arguments = node.children
        name = "._0" if token == "." else str(token)
        symbol = self._symbols.get(name)
        if name in at.arguments and not arguments:
            argument, outer = at.arguments[name]
            return self.term(argument, outer)
        if name in at.bound and not arguments:
            return Name(at.bound[name])
        if name == "old" and len(arguments) == 1:
            if at.annotated is None:
                raise at.error("old(...) is supported only in an @invariant", node)
            inner = self.term(arguments[0], replace(at, annotated=None))
            return terms.replace(inner, {found: Name(syntax.old(found)) for found in terms.names_in(inner)})
        if name == "e" and not arguments and symbol and symbol.sort == "imported":
            return terms.apply("exp", syntax.ONE)
        if name in _FUNCTIONS and arguments and not (symbol and symbol.body):
            count, build = _FUNCTIONS[name]
            if len(arguments) != count:
                raise at.error(f"{name} takes {counted(count, 'argument')}", node)
            return build(*(self.term(argument, at) for argument in arguments))
        plain = (symbol.sort, symbol.parameters) == ("term", ()) if symbol else self._open and name[0] != "."
        if plain and not arguments and (name in self._settings or not (symbol and symbol.body)):
            self.used[name] = None
            return Number(self._settings[name]) if name in self._settings else Name(name)
        return self.term(*self._expansion(node, at, "term"))

    def _expansion(self, node: Any, at: Context, sort: Sort) -> tuple[Node, Context]:
        """A definition's body, and where to read it."""
        name, *arguments = node.children
        symbol = self._symbols.get(name)
        if symbol.sort == "imported" if symbol else name in _UNSUPPORTED:
            raise at.error(f"{name} is not supported; the functions are {', '.join(_FUNCTIONS)}", node)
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
        given = {name: (argument, at) for name, argument in zip(symbol.parameters, arguments, strict=True)}
        return symbol.body, replace(
            at, source=symbol.source, arguments=given, expanding=(*at.expanding, str(name))
        )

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


@dataclass(frozen=True)
class _Factor:
    operator: Token | None
    signs: int
    term: Term


def _multiplied(product: Term, factors: Sequence[_Factor], node: Node, at: Context) -> Term:
    """As KeYmaera X reads a sign after a division: a/-b*c is (a/-b)*c, but a/-b/c is a/-(b/c)."""
    taken = ("/", "*") if at.first_release else ("/",)
    for place, factor in enumerate(factors, 1):
        value = factor.term
        following = factors[place].operator if place < len(factors) else None
        if takes_rest := bool(factor.signs) and factor.operator == "/" and following in taken:
            value = _multiplied(value, factors[place:], node, at)
        if factor.operator == "/" and value == ZERO:
            raise at.error("division by zero", factor.operator)
        combine = terms.divide if factor.operator == "/" else terms.multiply
        combined = combine(product, terms.negative(value) if factor.signs % 2 else value)
        product = _keeping(_small(combined, node, at), product, value)
        if takes_rest:
            break
    return product


def _keeping(result: Term, *parts: Term) -> Term:
    """0*(1/x) and (1/x)^0 are numbers only where 1/x has a value."""
    doubtful = [part for part in parts if isinstance(result, Number) and defined(part) != TRUE]
    return terms.add(result, *doubtful, *map(terms.negative, doubtful)) if doubtful else result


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
