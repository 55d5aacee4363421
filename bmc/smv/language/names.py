"""What each name of a flattened model stands for, and expressions with their names resolved and typed.

As in NuSMV, there is one table of full names (`a.b[2]`), and a parameter is a reference to its argument.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from bmc.errors import InputError, suggest
from bmc.smv.language.literals import literal
from bmc.smv.language.operators import apply, as_integer, constant_integer
from bmc.smv.language.syntax import Node, spelling
from bmc.source import Place, Source
from encoders.smv.expr import SET, SHOWN, Expr, Terms
from encoders.smv.types import Refusal

_REFERENCES = ("name", "self", ".", "[]")
MAX_ELEMENTS = 250_000


@dataclass(frozen=True)
class Scope:
    """Where an expression was written."""

    path: str
    """The full name of the module instance; empty for main, unless the model was given a prefix."""
    source: Source
    constants: set[str]
    """The model's symbolic constants."""

    def at(self, node: Node) -> Place:
        return Place(self.source, node.offset)


class Array(NamedTuple):
    low: int
    items: tuple["Thing", ...]


Thing: TypeAlias = Expr | Array


@dataclass(frozen=True)
class Definition:
    """A DEFINE, or the argument of a parameter."""

    node: Node
    scope: Scope


@dataclass(frozen=True)
class Group:
    """A module instance."""

    turn: Expr | None = None
    """Of a process, the value of the scheduler that picks it."""


_UNDECLARED = Group()
"""The part that declared names such as `a.b` and `a[0]` have in common."""

Entry: TypeAlias = Expr | Definition | Group | range
"""A range gives the indices of an array, whose elements have entries of their own."""


def member_name(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


class Names:
    def __init__(self) -> None:
        self.terms = Terms()
        self.entries: dict[str, Entry] = {"": Group()}
        self._values: dict[str, Thing] = {}
        self._aliases: dict[str, str] = {}
        self._indices: dict[tuple[int, str], tuple[Node, Expr]] = {}
        self._open: dict[tuple[str, str], None] = {}

    def declare(self, name: str, entry: Entry, place: Place) -> None:
        if self.entries.get(name, _UNDECLARED) is not _UNDECLARED:
            raise place.error(f"{name} is declared twice")
        if len(self.entries) > MAX_ELEMENTS:
            raise place.error(f"the flattened model has more than the limit of {MAX_ELEMENTS:,} names")
        self.entries[name] = entry

    def declared_name(self, node: Node, scope: Scope) -> str:
        """The full name that a declaration gives."""
        if node.op == "name":
            return member_name(scope.path, node.text)
        if node.op == "self":
            raise scope.at(node).error("self cannot be declared")
        base = self.reference(node.args[0], scope)
        if base is None:
            raise scope.at(node).error("a declared name takes only constant indices")
        self.entries.setdefault(base, _UNDECLARED)
        return (
            member_name(base, node.text) if node.op == "." else f"{base}[{self.integer(node.args[1], scope)}]"
        )

    def reference(self, node: Node, scope: Scope) -> str | None:
        """The full name, declared or not, that a node stands for; None if it is not a fixed name."""
        if node.op == "self":
            return scope.path
        if node.op == "name":
            return self._follow(member_name(scope.path, node.text))
        if node.op not in _REFERENCES or (base := self.reference(node.args[0], scope)) is None:
            return None
        if node.op == ".":
            return self._follow(member_name(base, node.text))
        index = self._index(node, scope)
        constant = index.op == "constant" and index.type.kind in ("integer", "word")
        return f"{base}[{index.detail}]" if constant else None

    def _index(self, node: Node, scope: Scope) -> Expr:
        """Kept, since it is asked for twice and `a[a[a[i]]]` would double the work at each level."""
        key = id(node), scope.path
        if key not in self._indices:
            self._indices[key] = node, self.expression(node.args[1], scope)
        return self._indices[key][1]

    def _follow(self, name: str) -> str:
        entry = self.entries.get(name)
        if not (isinstance(entry, Definition) and entry.node.op in _REFERENCES):
            return name
        if name not in self._aliases:
            self._enter("alias", name, entry)
            target = self.reference(entry.node, entry.scope)
            self._open.popitem()
            if target is None or target not in self.entries or self._ambiguous(entry.node, entry.scope):
                return name
            self._aliases[name] = target
        return self._aliases[name]

    def _enter(self, purpose: str, name: str, entry: Definition) -> None:
        if (purpose, name) in self._open:
            chain = [each for why, each in self._open if why == purpose]
            raise entry.scope.at(entry.node).error(circular([*chain[chain.index(name) :], name]))
        self._open[purpose, name] = None

    def _ambiguous(self, node: Node, scope: Scope) -> bool:
        """An instance may share its name with a constant, since it is no value."""
        if node.op != "name" or node.text not in scope.constants:
            return False
        return not isinstance(self.entries.get(member_name(scope.path, node.text)), Group)

    def integer(self, node: Node, scope: Scope) -> int:
        try:
            return constant_integer(self.expression(node, scope))
        except Refusal as refusal:
            raise scope.at(node).error(str(refusal)) from None

    def condition(self, node: Node, scope: Scope) -> Expr:
        expr = self.expression(node, scope)
        if expr.type.kind != "boolean" or expr.flags & SET:
            found = "a set" if expr.flags & SET else expr.type.name()
            raise scope.at(node).error(f"expected a boolean expression, but this one is {found}")
        return expr

    def expression(self, node: Node, scope: Scope) -> Expr:
        thing = self.thing(node, scope)
        if isinstance(thing, Array):
            raise scope.at(node).error("expected a single value, but this is an array")
        return thing

    def thing(self, node: Node, scope: Scope) -> Thing:
        """The value of an expression, which may be a whole array."""
        try:
            op = node.op
            if op in _REFERENCES:
                return self._referred(node, scope)
            if op in ("TRUE", "FALSE"):
                return self.terms.constant(op == "TRUE")
            if op in ("number", "real", "word"):
                return literal(self.terms, node)
            if node.temporal:
                raise Refusal("a temporal operator can stand only in a CTLSPEC or LTLSPEC, outside any value")
            if op == "CONSTARRAY":
                return self._constant_array(node.args[0], self.thing(node.args[1], scope), scope)
            args = [self.thing(arg, scope) for arg in node.args]
            if op in ("=", "!=") and not any(self._may_be_folded(arg, scope) for arg in node.args):
                _refuse_symbol_and_number(args)
            if op == "array":
                return Array(0, tuple(args))
            return self._apply(node.text if op == "call" else op, args, scope.at(node))
        except Refusal as refusal:
            raise scope.at(node).error(str(refusal)) from None

    def _may_be_folded(self, node: Node, scope: Scope) -> bool:
        """A `case` with constant conditions may have lost the branches that made its type mixed."""
        name = self.reference(node, scope)
        return node.op != "number" and (name is None or isinstance(self.entries.get(name), Definition))

    def _apply(self, op: str, args: Sequence[Thing], place: Place) -> Thing:
        single = [arg for arg in args if isinstance(arg, Expr)]
        if op in ("READ", "WRITE") and len(args) == (2 if op == "READ" else 3):
            return self._access(args[0], args[1], args[2] if args[2:] else None, place)
        if len(single) == len(args):
            if op == "next" and len(args) == 1:
                return self.terms.next(single[0])
            return apply(self.terms, op, single, place)
        arrays = [arg for arg in (args[1::2] if op == "case" else args) if isinstance(arg, Array)]
        if op not in ("=", "!=", "next", "case") or len(single) != (len(arrays) if op == "case" else 0):
            raise Refusal(f"{op} cannot be applied to an array here")
        if len({(array.low, len(array.items)) for array in arrays}) > 1:
            raise Refusal("these arrays have different indices")
        rows = [
            self._apply(op, [arg.items[at] if isinstance(arg, Array) else arg for arg in args], place)
            for at in range(len(arrays[0].items))
        ]
        if op in ("=", "!="):
            return self._apply("&" if op == "=" else "|", rows, place)
        return Array(arrays[0].low, tuple(rows))

    def _referred(self, node: Node, scope: Scope) -> Thing:
        name = self.reference(node, scope)
        if name is not None and name in self.entries:
            if self._ambiguous(node, scope):
                raise Refusal(f"{node.text} is ambiguous: it is both declared here and a symbolic constant")
            last = name.rpartition(".")[2]
            if self.entries[name] == Group() and last in scope.constants:
                return self.terms.constant(last)
            return self.value(name)
        if (spelt := spelling(node)) is not None and spelt in scope.constants:
            return self.terms.constant(spelt)
        if node.op == "[]":
            if name is not None and isinstance(self.entries.get(name.rpartition("[")[0]), range):
                raise Refusal(f"{name} is outside the array")
            array, index = self.thing(node.args[0], scope), self._index(node, scope)
            return self._access(array, index, None, scope.at(node))
        raise self.undeclared(node, name, scope)

    def undeclared(self, node: Node, name: str | None, scope: Scope) -> InputError:
        if name is None:
            return scope.at(node).error("only a module instance, named with constant indices, has members")
        if node.op != "name" and (base := self.reference(node.args[0], scope)) not in self.entries:
            return self.undeclared(node.args[0], base, scope)
        prefix = name.removesuffix(node.text)
        near = [each.removeprefix(prefix) for each in self.entries if each.startswith(prefix)][:20_000]
        hint = suggest(node.text, [*near, *sorted(scope.constants), "TRUE", "FALSE"]) if node.text else ""
        if "-" in node.text and prefix + node.text.partition("-")[0] in self.entries:
            hint = "; a hyphen is part of a name, so put a space before a minus sign or a comment"
        return scope.at(node).error(f"{spelling(node) or name} is not declared{hint}")

    def value(self, name: str) -> Thing:
        entry = self.entries[name]
        if isinstance(entry, Expr):
            return entry
        if isinstance(entry, Group):
            if entry.turn is not None:
                return entry.turn
            if entry is not _UNDECLARED:
                raise Refusal(f"{name or 'self'} is a module instance, not a value")
            raise Refusal(f"{name} is not declared as a whole, only in parts")
        if name not in self._values:
            if isinstance(entry, range):
                self._values[name] = Array(entry.start, tuple([self.value(f"{name}[{at}]") for at in entry]))
            else:
                self._enter("value", name, entry)
                self._values[name] = self.thing(entry.node, entry.scope)
                self._open.popitem()
        return self._values[name]

    def _access(self, array: Thing, index: Thing, written: Thing | None, place: Place) -> Thing:
        """An element of an array, or the array with that element replaced."""
        if not isinstance(array, Array):
            hint = "; one bit of a word is written w[i:i]" if array.type.kind == "word" else ""
            raise Refusal(f"only an array takes an index{hint}")
        if isinstance(index, Array) or index.type.kind not in ("integer", "word") or index.flags & SET:
            raise Refusal("an index is an integer or a word")
        terms, number = self.terms, as_integer(self.terms, index)
        low, high = array.low, array.low + len(array.items) - 1
        if written is None and number.op == "constant" and low <= number.detail <= high:
            return array.items[int(number.detail) - low]
        message = f"the index {SHOWN} is outside the array's {low}..{high}"
        failure = terms.fail(terms.true.type, place, message, number)
        inside = terms.choose(terms.between(number, low, high), terms.true, failure)
        if written is not None:
            hits = [terms.equal(number, terms.constant(at)) for at in range(low, high + 1)]
            items = [
                self._apply("case", (terms.all((inside, hit)), written, terms.true, item), place)
                for hit, item in zip(hits, array.items, strict=True)
            ]
            return Array(low, tuple(items))

        def search(first: int, last: int) -> Thing:
            if first == last:
                return array.items[first - low]
            middle = (first + last + 1) // 2
            below = terms.less(number, terms.constant(middle))
            return self._apply(
                "case", (below, search(first, middle - 1), terms.true, search(middle, last)), place
            )

        found = search(low, high)
        return self._apply("case", (inside, found, terms.true, found), place)

    def indices(self, node: Node, scope: Scope) -> range:
        """The indices of an array type, written as `0..3` or `word[2]`."""
        if node.op == "..":
            low, high = (self.integer(arg, scope) for arg in node.args)
        elif node.op == "word type" and node.text == "unsigned":
            low, high = 0, 2 ** min(max(self.integer(node.args[0], scope), 0), 64) - 1
        else:
            raise scope.at(node).error("an array's indices are a range or an unsigned word")
        if not 0 <= high - low < MAX_ELEMENTS:
            raise scope.at(node).error(f"an array has 1 to {MAX_ELEMENTS:,} elements")
        return range(low, high + 1)

    def _constant_array(self, of: Node, item: Thing, scope: Scope) -> Array:
        if of.op == "array type":
            indices = self.indices(of.args[0], scope)
            return Array(indices.start, (item,) * len(indices))
        if of.op == "call" and of.text == "typeof" and len(of.args) == 1:
            like = self.thing(of.args[0], scope)
            if isinstance(like, Array):
                return Array(like.low, (item,) * len(like.items))
        raise Refusal("CONSTARRAY takes an array type, or typeof() of an array")


def _refuse_symbol_and_number(operands: Sequence[Thing]) -> None:
    kinds = [each.type for each in operands if isinstance(each, Expr)]
    if {of.kind for of in kinds} == {"integer", "enum"}:
        symbols = next(of for of in kinds if of.kind == "enum")
        if all(isinstance(value, str) for value in symbols.values):
            raise Refusal(f"an integer cannot be compared with {symbols}")


def circular(chain: Sequence[str]) -> str:
    shown = chain if len(chain) <= 8 else [*chain[:4], "...", *chain[-3:]]
    return f"{chain[0]} is defined in terms of itself: {' needs '.join(shown)}"
