"""What names mean, and the type check that turns syntax into expressions."""

import contextlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial, reduce

from lark import Token

from bmc.errors import InputError, suggest
from bmc.source import Place, Source
from bmc.stochastic.language.syntax import Node, parse, place_of
from bmc.stochastic.semantics import expression as ex
from bmc.stochastic.semantics.expression import Expr, Value
from encoders.limits import MAX_NESTING

_ARITIES = {"floor": 1, "ceil": 1, "round": 1, "pow": 2, "mod": 2, "log": 2}
_ACCEPTED = {
    "bool": ("bool",),
    "int": ("int",),
    "double": ("int", "double"),
    "any": ("bool", "int", "double"),
}
_WORDS = {"bool": "true or false", "int": "an integer", "double": "a real number"}
_OTHER_OPERATORS = {"E": "the path quantifier E", "A": "the path quantifier A", "m": "`multi`"}


@dataclass(frozen=True)
class Definition:
    """A constant, formula or label. It is read when first used, so the order of a file does not matter."""

    source: Source
    body: Node | None
    type: str = "any"
    is_constant: bool = False


@dataclass
class Names:
    """All that is declared. The names of labels keep their quotes."""

    settings: Mapping[str, str | float]
    variables: dict[str, Expr] = field(default_factory=dict)
    definitions: dict[str, Definition] = field(default_factory=dict)
    places: dict[str, Place] = field(default_factory=dict)
    lenient: bool = False
    """The text was saved by release 0.1.0, which took ambiguous chains from the left, and any `mod`."""
    actions: set[str] = field(default_factory=set)
    expanded: dict[tuple[str, object], Expr | None] = field(default_factory=dict)
    """By name and renaming; None while it is being read."""

    def claim(self, name: str, place: Place) -> None:
        if name in self.places or name in self.variables:
            raise place.error(f"{name} is declared twice")
        self.places[name] = place

    def define(self, source: Source, node: Node) -> None:
        name, body = node.children[-2:]
        self.claim(str(name), place := place_of(source, name))
        if node.data != "constant":
            self.definitions[name] = Definition(source, body, "bool" if node.data == "label" else "any")
            return
        word = node.children[0].children[-1]
        declared = {"const": "any", "rate": "double", "prob": "double"}.get(word, str(word))
        if name in self.settings:
            source = Source.of(f"--set {name}", _spelt(self.settings[name]))
            body = parse(source, "expression")
        self.definitions[name] = Definition(source if body else place.source, body, declared, True)

    def check_settings(self) -> None:
        constants = [name for name, definition in self.definitions.items() if definition.is_constant]
        for name in self.settings:
            if name not in constants:
                raise InputError(f"--set {name}: there is no such constant{suggest(name, constants)}")


def _spelt(setting: str | float) -> str:
    """As in a model, so that Python's True is `true` and its 3.0 can be an integer."""
    return setting if isinstance(setting, str) else str(setting).lower().removesuffix(".0")


@dataclass(frozen=True, eq=False)
class Scope:
    """Reads the expressions of one file, under the renaming of one module."""

    names: Names
    source: Source
    renaming: Mapping[str, str] = field(default_factory=dict)

    def place(self, node: Node | Token) -> Place:
        return place_of(self.source, node)

    def renamed(self, name: str) -> str:
        return self.renaming.get(name, str(name))

    def expression(self, node: Node, wanted: str, depth: int = 0) -> Expr:
        if depth > MAX_NESTING:
            raise self.place(node).error(f"is nested deeper than the limit of {MAX_NESTING:,} levels")
        expr = self._read(node, lambda child, kind: self.expression(child, kind, depth + 1), depth)
        if expr.type not in _ACCEPTED[wanted]:
            need = "a number" if wanted == "double" else _WORDS[wanted]
            raise self.place(node).error(f"this is {_WORDS[expr.type]}, where {need} is needed")
        return expr

    def constant(self, node: Node, wanted: str) -> Value:
        expr = self.expression(node, wanted)
        if not expr.is_constant:
            _raise_if_undefined(expr)
            raise self.place(node).error("this must be constant, but it depends on a variable")
        if not math.isfinite(expr.value) or (wanted == "int" and expr.value % 1):
            raise self.place(node).error(f"this comes to {expr.value}, where {_WORDS[wanted]} is needed")
        return int(expr.value) if wanted == "int" else expr.value

    def check_definitions(self) -> None:
        """Find a mistake even in a definition that nothing uses."""
        for name, definition in self.names.definitions.items():
            if definition.body and (definition.source is self.source or name in self.names.settings):
                self._named(Token("NAME", name), 0)

    def _read(self, node: Node, read: Callable[[Node, str], Expr], depth: int) -> Expr:
        children = node.children
        match node.data:
            case "number":
                return self._number(children[0])
            case "truth":
                return ex.constant(children[0] == "true")
            case "name" | "quoted":
                return self._named(children[0], depth)
            case "group":
                return read(children[1], "any")
            case "minus":
                return ex.minus(read(children[1], "double"))
            case "negation":
                return ex.negation(read(children[1], "bool"))
            case "conjunction":
                return ex.all_of(read(child, "bool") for child in children)
            case "disjunction":
                return ex.any_of(read(child, "bool") for child in children)
            case "conditional":
                condition, then = read(children[0], "bool"), read(children[2], "any")
                return ex.choice(condition, then, read(children[3], _kind_of(then)))
            case "binary":
                return self._binary(node, read)
            case "call":
                return self._call(children[0], children[2].children, read)
            case "unsupported":
                operator = _OTHER_OPERATORS[children[0][0]]
                raise self.place(node).error(f"{operator} is not supported: P, R and S can be checked")
            case "interval":
                raise self.place(node).error("intervals of probabilities are not supported")
            case _:
                raise self.place(node).error(
                    "P, R, S and filter can stand only in a property, joined by ! & | => <=> + - * / < >"
                )

    def refuse_chain(self, node: Node) -> None:
        """Tools, and versions of PRISM, disagree on how `a => b => c` and `a^b^c` group."""
        left, operator, _ = node.children
        if (
            operator in ("=>", "^")
            and not self.names.lenient
            and left.data == "binary"
            and left.children[1] == operator
        ):
            raise self.place(operator).error(f"a chain of {operator} is ambiguous: add parentheses")

    def _binary(self, node: Node, read: Callable[[Node, str], Expr]) -> Expr:
        self.refuse_chain(node)
        first, op, second = node.children
        left = read(first, "any" if op in ("=", "!=") else "bool" if op in ("=>", "<=>") else "double")
        right = read(second, _kind_of(left))
        if op == "=>":
            return ex.any_of([ex.negation(left), right])
        if op == "^":
            return self._power(op, left, right)
        if op in ("+", "-", "*", "/"):
            return ex.arithmetic(str(op), left, right)
        return ex.comparison("=" if op == "<=>" else str(op), left, right)

    def _call(self, name: Token, nodes: list[Node], read: Callable[[Node, str], Expr]) -> Expr:
        if name == "func":
            name, nodes = nodes[0] if isinstance(nodes[0], Token) else nodes[0].children[0], nodes[1:]
            if name not in ("min", "max", *_ARITIES):
                raise self.place(name).error("the name of a function is needed here")
        if not nodes or len(nodes) != _ARITIES.get(name, len(nodes)):
            raise self.place(name).error(f"{name} takes {_ARITIES.get(name, 'some')} argument(s)")
        args = [read(node, "int" if name == "mod" else "double") for node in nodes]
        match name:
            case "floor":
                return ex.floor(args[0])
            case "ceil":
                return ex.minus(ex.floor(ex.minus(args[0])))
            case "round":
                return ex.floor(ex.arithmetic("+", args[0], ex.constant(0.5)))
            case "mod":
                positive = ex.comparison(">", args[1], ex.constant(0))
                return self._checked(ex.modulo(*args), positive, name, "the divisor of mod is not positive")
            case "pow":
                return self._power(name, *args)
            case "log":
                return ex.arithmetic("/", *map(ex.logarithm, args))
            case _:
                return reduce(lambda left, right: ex.arithmetic(str(name), left, right), args)

    def _power(self, token: Token, base: Expr, exponent: Expr) -> Expr:
        power = ex.arithmetic("pow", base, exponent)
        allowed = ex.comparison(">=", exponent, ex.constant(0)) if power.whole else ex.TRUE
        message = "a power of integers has a negative exponent (for a fraction, write the base as in 2.0)"
        return self._checked(power, allowed, token, message)

    def _checked(self, result: Expr, allowed: Expr, token: Token, message: str) -> Expr:
        return (
            result
            if self.names.lenient
            else ex.checked(result, allowed, partial(self.place(token).error, message))
        )

    def _number(self, token: Token) -> Expr:
        value = float(token)
        if value >= (2**53 if token.isdigit() else math.inf):
            raise self.place(token).error("this number is too large")
        return ex.constant(int(value) if token.isdigit() else value)

    def _named(self, token: Token, depth: int) -> Expr:
        names, name = self.names, self.renamed(token)
        if name in names.variables:
            return names.variables[name]
        if name not in names.definitions:
            if name in names.places:
                raise self.place(token).error(f"{name} is a variable, where a constant is needed")
            hint = suggest(name, [*names.variables, *names.definitions])
            raise self.place(token).error(f"{name} is not declared{hint}")
        definition = names.definitions[name]
        if definition.body is None:
            raise names.places[name].error(
                f"the constant {name} has no value: give it with --set {name}=VALUE"
            )
        # A formula is expanded before its module is renamed, so the renaming reaches into it.
        renaming = {} if definition.is_constant or name != token else self.renaming
        key = (name, tuple(renaming.items()))
        if key not in names.expanded:
            names.expanded[key] = None
            scope = Scope(names, definition.source, renaming)
            try:
                expr = scope.expression(definition.body, definition.type, depth + 1)
            finally:
                del names.expanded[key]  # Another property may ask for it after an error.
            if definition.is_constant and not expr.is_constant:
                _raise_if_undefined(expr)
                raise names.places[name].error(f"the constant {name} depends on a variable")
            names.expanded[key] = replace(ex.real(expr), whole=False) if definition.type == "double" else expr
        if (expanded := names.expanded[key]) is None:
            raise names.places[name].error(f"{name} is defined in terms of itself")
        return expanded


def _raise_if_undefined(expr: Expr) -> None:
    """An expression with no variable in it fails to be constant only if it has no value."""
    with contextlib.suppress(IndexError):
        ex.Valuation(()).of(expr)


def _kind_of(expr: Expr) -> str:
    """What the other operand must be."""
    return "bool" if expr.type == "bool" else "double"
