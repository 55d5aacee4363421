"""Reads a HyperLTL formula and its models: a copy for each quantifier, with the trace's name as a prefix."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from pathlib import PurePath

from bmc.errors import InputError, suggest
from bmc.phrases import counted
from bmc.smv.hyper.parser import LOOSE, LOOSE_HINT, Quantifier, parse_formula
from bmc.smv.language.flatten import flatten
from bmc.smv.language.model import Logic, Model
from bmc.smv.language.names import Definition, Names, Scope
from bmc.smv.language.parser import excerpt, parse_expression
from bmc.smv.language.precedence import Misparse, branch
from bmc.smv.language.specs import temporal
from bmc.smv.language.syntax import Node
from bmc.smv.options import SmvOptions
from bmc.source import Inputs, Source
from encoders.smv.expr import FAILS, NEXT, SET, Expr
from encoders.temporal.formula import Formula, atoms

MAX_QUANTIFIERS = 32
_CONNECTIVES = {"!", "&", "|", "->", "<->", "G", "F", "X", "U", "V", "W"}


@dataclass(frozen=True, eq=False)
class Quantified:
    name: str
    universal: bool
    model: Model
    watched: Mapping[str, Expr]
    """What the formula reads of this trace, by its name in the model."""
    halt: Expr | None


@dataclass(frozen=True, eq=False)
class HyperModel:
    label: str
    prefix: tuple[Quantified, ...]
    body: Formula[Expr]
    remarks: tuple[str, ...]

    @cached_property
    def blocks(self) -> list[list[Quantified]]:
        """The prefix, cut wherever the quantifier changes."""
        return [list(block) for _, block in groupby(self.prefix, lambda trace: trace.universal)]

    @cached_property
    def distinct(self) -> list[Model]:
        """One copy of each model."""
        return list({trace.model.scope.source: trace.model for trace in self.prefix}.values())


def read(inputs: Inputs, options: SmvOptions) -> HyperModel:
    source = inputs.attached["spec"]
    given = {
        "--property": bool(options.properties),
        "--index": options.index is not None,
        "--order": options.order is not None,
        "--witness": options.witness,
    }
    if flags := [flag for flag, is_given in given.items() if is_given]:
        raise InputError(f"{flags[0]} does not apply to a HyperLTL formula", source.name)
    prefix, node = parse_formula(source)
    names = Names()
    models = {}
    for quantifier, file in zip(prefix, _files(prefix, inputs.models, source), strict=True):
        with in_own_names(file, quantifier.trace):
            models[quantifier.trace] = flatten(file, names, quantifier.trace, options.settings)
    resolver = _Resolver(models, names, source)
    body = resolver.formula(node)
    quantified = tuple(
        Quantified(q.trace, q.universal, models[q.trace], resolver.watched[q.trace], _halt(models[q.trace]))
        for q in prefix
    )
    remarks = [f"line {source.error('', at).line} of the formula: {LOOSE_HINT}" for at in resolver.loose[:1]]
    if (options.semantics or "").startswith("h") and any(each.halt is None for each in quantified):
        remarks.append("a model has no boolean named halt, so its runs never halt")
    return HyperModel(PurePath(source.name).stem, quantified, body, tuple(remarks))


@contextmanager
def in_own_names(file: Source, trace: str) -> Iterator[None]:
    """An error in a model's file speaks of its names as they stand there, without the trace's prefix."""
    try:
        yield
    except InputError as error:
        if error.file != file.name:
            raise
        raise InputError(re.sub(rf"(?<![\w.]){trace}\.", "", error.message), *error.args[1:]) from None


def fallible(model: HyperModel, options: SmvOptions) -> list[Model]:
    """The models that may deadlock or lack a fair run, each on its own and with no specification."""
    sources = [each.scope.source for each in model.distinct if not each.plainly_consistent]
    return [replace(flatten(source, settings=options.settings), specs=()) for source in sources]


def _files(prefix: Sequence[Quantifier], files: Sequence[Source], source: Source) -> Sequence[Source]:
    """The model of each quantifier."""
    if not prefix:
        raise source.error("a HyperLTL formula begins with a quantifier, such as Forall A .", 0)
    if prefix[MAX_QUANTIFIERS:]:
        raise source.error(f"the limit is {MAX_QUANTIFIERS} quantifiers", prefix[MAX_QUANTIFIERS].offset)
    for place, quantifier in enumerate(prefix):
        if any(quantifier.trace == earlier.trace for earlier in prefix[:place]):
            raise source.error(f"the trace {quantifier.trace} is quantified twice", quantifier.offset)
    if len(files) not in (1, len(prefix)):
        count = f"{counted(len(prefix), 'quantifier')} but {len(files)} models"
        offset = prefix[min(len(files), len(prefix) - 1)].offset
        raise source.error(f"there are {count}: give one model for all, or one for each", offset)
    return files if files[1:] else [files[0]] * len(prefix)


def _halt(model: Model) -> Expr | None:
    name = f"{model.scope.path}.halt"
    halt = model.names.value(name) if isinstance(model.names.entries.get(name), Expr | Definition) else None
    usable = isinstance(halt, Expr) and halt.type.kind == "boolean" and not halt.flags & (SET | NEXT)
    return halt if usable and isinstance(halt, Expr) else None


def _moved(node: Node, distance: int) -> Node:
    return node._replace(
        args=tuple(_moved(arg, distance) for arg in node.args), offset=node.offset + distance
    )


def _weak_until(left: Node, right: Node, at: int) -> Node:
    """Rewrite `left W right`. One operand must be repeated: the shallower, so that chains stay small."""
    if right.temporal and right.depth > left.depth:
        return branch("|", [branch("U", [left, right], at), branch("G", [left], at)], at)
    return branch("V", [right, branch("|", [left, right], at)], at)


class _Resolver:
    """Moves each trace into the names that it applies to, so that `(x + 1)[A]` is `A.x + 1`."""

    def __init__(self, models: Mapping[str, Model], names: Names, source: Source) -> None:
        self._models, self._names, self._source = models, names, source
        self._scope = Scope("", source, {name for model in models.values() for name in model.scope.constants})
        self.watched: dict[str, dict[str, Expr]] = {trace: {} for trace in models}
        self.loose: list[int] = []
        """The offsets of each `=` that a reader used to SMV may misread."""

    def formula(self, root: Node) -> Formula[Expr]:
        try:
            node = self._condition(root, None)
        except Misparse as error:
            raise self._source.error(*error.args) from None
        try:
            body = temporal(node, Logic.LTL, self._names, self._scope)
        except InputError as error:
            if not self.loose or "declared" in error.message:
                raise
            raise InputError(f"{error.message} ({LOOSE_HINT})", *error.args[1:]) from None
        if any(atom.flags & NEXT for atom in atoms(body)):
            raise self._source.error("a HyperLTL formula cannot read next(...); write X instead", root.offset)
        self._watch(node)
        return body

    def _condition(self, node: Node, trace: str | None) -> Node:
        """Where only a formula can stand, AutoHyper's 1 and 0 are TRUE and FALSE."""
        if node.op == "number" and node.text in ("0", "1") and trace is None:
            return Node("TRUE" if node.text == "1" else "FALSE", (), node.offset)
        return self._resolved(node, trace)

    def _resolved(self, node: Node, trace: str | None) -> Node:
        op = node.op
        if op == "on":
            return self._on(node, trace)
        if op == "text":
            return self._resolved(self._parsed(node), trace)
        if op in ("name", "self"):
            return self._name(node, trace)
        if op == "=" and node.text == LOOSE:
            self.loose.append(node.offset)
        args = [(self._condition if op in _CONNECTIVES else self._resolved)(arg, trace) for arg in node.args]
        if op == "W":
            return _weak_until(args[0], args[1], node.offset)
        return branch(op, args, node.offset, "" if op == "=" else node.text) if args else node

    def _parsed(self, text: Node) -> Node:
        """The text of an atom. It is parsed alone, since an excerpt costs as much as the whole file."""
        try:
            node = _moved(parse_expression(Source.of(self._source.name, text.text)), text.offset)
        except InputError:
            node = parse_expression(excerpt(self._source, text.offset, text.offset + len(text.text)))
        if node.temporal:
            raise self._source.error("a temporal operator belongs outside the atom", node.offset)
        return node

    def _on(self, node: Node, trace: str | None) -> Node:
        (inner,) = node.args
        if node.text in self._models and (trace is None or f"{trace}.{node.text}" not in self._names.entries):
            return self._resolved(inner, node.text)
        if trace is not None and inner.op != "text":
            index = Node("name", (), node.offset, node.text)
            return self._resolved(branch("[]", [inner, index], inner.offset), trace)
        bound = ", ".join(self._models)
        raise self._source.error(
            f"the trace {node.text} is not quantified; the traces are {bound}", node.offset
        )

    def _name(self, node: Node, trace: str | None) -> Node:
        name, entries = node.text or node.op, self._names.entries
        if trace is not None and f"{trace}.{name}" in entries:
            return branch(".", [Node("name", (), node.offset, trace)], node.offset, name)
        if name in self._scope.constants:
            return node
        if name in ("true", "false"):
            return Node(name.upper(), (), node.offset)
        if trace is None and (owners := [each for each in self._models if f"{each}.{name}" in entries]):
            raise self._source.error(
                f"say which trace {name} is read on, as in {name}[{owners[0]}]", node.offset
            )
        where = "" if trace is None else f" in {self._models[trace].scope.source.name}"
        known = [full.partition(".")[2] for full in entries if trace is None or full.startswith(f"{trace}.")]
        hint = suggest(name, [*known[:20_000], *sorted(self._scope.constants), "TRUE", "FALSE"])
        raise self._source.error(f"{name} is not declared{where}{hint}", node.offset)

    def _watch(self, root: Node) -> None:
        stack, seen = [root], set()
        while stack:
            if id(node := stack.pop()) in seen:
                continue
            seen.add(id(node))
            full = self._names.reference(node, self._scope)
            if (
                full is None
                or "." not in full
                or not isinstance(self._names.entries.get(full), Expr | Definition)
            ):
                stack += reversed(node.args)
            elif isinstance(value := self._names.value(full), Expr) and not value.flags & (SET | FAILS):
                trace, _, name = full.partition(".")
                self.watched[trace][name] = value
