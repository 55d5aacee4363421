"""From the syntax of properties, on the command line or in a file, to CSL formulas."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from bmc.errors import InputError, suggest
from bmc.source import Source
from bmc.stochastic.language.scope import Definition, Names, Scope
from bmc.stochastic.language.syntax import Node, parse, place_of, subnodes, text_of
from bmc.stochastic.model import TIME_TOLERANCE
from bmc.stochastic.semantics import expression as ex
from bmc.stochastic.semantics.formula import (
    Formula,
    Path,
    Probability,
    Property,
    Window,
    conjunction,
    disjunction,
    negated,
)

MAX_OPERATORS = 1_000
"""P operators in one property, with `<=>`, W and references written out."""


@dataclass(frozen=True)
class Entry:
    """A property that has been parsed but not yet understood."""

    name: str
    source: Source
    node: Node


def declare_properties(spec: Source | None, names: Names) -> list[Entry]:
    """The properties of a file. Its definitions, and its properties' names, join `names`."""
    if spec is None:
        return []
    entries = []
    for node in parse(spec, "properties").children:
        if node.data != "property":
            names.define(spec, node)
            continue
        *title, body = node.children
        entries.append(Entry(title[0].strip('"') if title else text_of(spec, body), spec, body))
        # Files often name a property after the label that it is about; the label then keeps the name.
        if title and title[0] not in names.places:
            names.claim(str(title[0]), place_of(spec, node))
            names.definitions[title[0]] = Definition(spec, body, "bool")
    return entries


def choose(asked: Sequence[str], listed: Sequence[Entry], names: Names) -> list[Entry]:
    """Each `--property` is the name of a listed property or a formula. Without any, all that are listed."""
    chosen = []
    for text in asked:
        if named := [entry for entry in listed if entry.name == text]:
            chosen += named
        elif text.isidentifier() and text not in (*names.variables, *names.definitions, "true", "false"):
            hint = suggest(text, [entry.name for entry in listed])
            raise InputError(f"there is no property named {text}{hint}", "--property")
        else:
            source = Source.of("--property", text.rstrip("; \t\r\n"))
            chosen.append(Entry(text, source, parse(source, "expression")))
    if not (asked or listed):
        raise InputError(
            "there is no property to check: give --property 'P>=0.9 [ F<=10 done ]' or --spec FILE"
        )
    return chosen or list(listed)


def read_property(entry: Entry, names: Names, discrete: bool, markovian: bool) -> Property:
    reader = _Reader(Scope(names, entry.source), discrete, markovian)
    node = entry.node
    while node.data == "group":
        node = node.children[1]
    formula = reader.path(node.children[-2], node) if node.data == "query" else reader.formula(node)
    return Property(entry.name, formula, tuple(reader.paths))


@dataclass(frozen=True)
class _Reader:
    scope: Scope
    discrete: bool
    markovian: bool
    paths: list[Path] = field(default_factory=list)
    sampled: dict[int, bool] = field(default_factory=dict)
    """By the identity of a node: whether there is a P in it."""
    enclosing: int = 0
    references: tuple[str, ...] = ()

    def formula(self, node: Node) -> Formula:
        children = node.children
        match node.data if self._has_operator(node) else None:
            case "probability":
                return self._probability(node)
            case "quoted" | "name":
                if children[0] in self.references:
                    raise self.scope.place(node).error(f"{children[0]} is defined in terms of itself")
                definition = self.scope.names.definitions[children[0]]
                scope = replace(self.scope, source=definition.source)
                inner = replace(self, scope=scope, references=(*self.references, children[0]))
                return inner.formula(definition.body or node)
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

    def _has_operator(self, node: Node) -> bool:
        if id(node) not in self.sampled:
            self.sampled[id(node)] = False
            inside = subnodes(node)
            if node.data in ("quoted", "name"):
                definition = self.scope.names.definitions.get(node.children[0])
                inside = [definition.body] if definition and definition.body else []
            self.sampled[id(node)] = node.data == "probability" or any(map(self._has_operator, inside))
        return self.sampled[id(node)]

    def _probability(self, node: Node) -> Formula:
        _, comparison, bound, _, body, _ = node.children
        threshold = float(self.scope.constant(bound, "double"))
        if not 0 <= threshold <= 1:
            raise self.scope.place(bound).error(f"a probability is between 0 and 1, not {threshold:g}")
        path = self.path(body, node)
        at_least: Formula = Probability(threshold, path, len(self.paths) - 1)
        if threshold == 0 and comparison in (">=", "<"):
            at_least = ex.TRUE
        elif threshold == 1 and comparison in (">", "<="):
            at_least = ex.FALSE
        return at_least if comparison in (">", ">=") else negated(at_least)

    def path(self, node: Node, operator: Node) -> Path:
        if self.enclosing and not self.markovian:
            raise self.scope.place(operator).error(
                "a nested P is not supported with general delays: the future depends on the clocks too"
            )
        while node.data == "grouped_path":
            node = node.children[1]
        if node.data == "filtered_path":
            raise self.scope.place(node.children[1]).error(
                "filters are not supported: paths start in one state"
            )
        inner = replace(self, enclosing=self.enclosing + 1)
        text = text_of(self.scope.source, node)
        if node.data == "next":
            path = Path(ex.TRUE, inner.formula(node.children[1]), Window(1, 1, 1, True), False, text)
        else:
            *first, word, bound, second = node.children
            hold = inner.formula(first[0]) if first else ex.constant(word == "F")
            target = inner.formula(second)
            if word == "W":
                again = [inner.formula(first[0]), inner.formula(second)]
                hold, target = disjunction([negated(hold), target]), disjunction(again)
            # As in PRISM, a W b is (!a | b) R (a | b), G b is false R b, and a R b is !(!a U !b).
            if dual := word not in ("U", "F"):
                hold, target = negated(hold), negated(target)
            path = Path(hold, target, self._window(bound), dual, text)
        self.paths.append(path)
        if len(self.paths) > MAX_OPERATORS:
            raise self.scope.place(operator).error(
                f"there are more than the limit of {MAX_OPERATORS:,} P operators"
            )
        return path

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
            return Window(low, low, high, True)
        early, late = 1 - TIME_TOLERANCE, 1 + TIME_TOLERANCE
        opens = math.nextafter(low * late, math.inf) if sign == ">" else low * early
        return Window(opens, low * late, high * (early if sign == "<" else late))

    def _time(self, node: Node) -> float:
        time = float(self.scope.constant(node, "double"))
        if time < 0:
            raise self.scope.place(node).error(f"a time bound cannot be negative, as {time:g} is")
        if self.discrete and time % 1:
            raise self.scope.place(node).error(f"a bound in a DTMC counts steps, so it cannot be {time:g}")
        return time
