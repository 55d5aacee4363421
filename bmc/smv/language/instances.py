"""The first pass of flattening: instantiates modules from main down, and declares every name."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from bmc.errors import suggest
from bmc.smv.language import syntax
from bmc.smv.language.names import Definition, Group, Names, Scope, member_name
from bmc.smv.language.parser import NO_TIMED_MODELS
from bmc.smv.language.syntax import Item, Module, Node, spelling
from bmc.source import Place
from encoders.smv import types
from encoders.smv.expr import Variable
from encoders.smv.model import SCHEDULER
from encoders.smv.types import Refusal, Type

_MAX_STATEMENTS = 1_000_000
_UNBOUNDED = {"integer": types.INTEGER, "real": types.REAL}


@dataclass(frozen=True)
class Statement:
    """An assignment, a condition or a specification, in one instance."""

    item: Item
    scope: Scope
    process: str
    """The path of the process, or of main, whose turn it waits for."""


@dataclass
class Instances:
    names: Names
    modules: Mapping[str, Module]
    variables: list[Variable] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)
    defines: list[str] = field(default_factory=list)
    processes: list[str] = field(default_factory=list)
    _foreign: list[tuple[syntax.Define, Scope]] = field(default_factory=list)
    _open: list[str] = field(default_factory=list)

    def expand(self, scope: Scope, settings: Mapping[str, Definition]) -> None:
        """Instantiate main and every module below it. `settings` replace DEFINEs of main."""
        self.processes.append(scope.path)
        self._instantiate(self.modules["main"], scope, scope.path, settings)
        # `left.ack := ...` defines a name in another instance, which may come later in the file.
        for define, written_in in self._foreign:
            self._define(define, written_in, {})
        if len(self.processes) > 1:
            self._schedule(scope)

    def _instantiate(
        self, module: Module, scope: Scope, process: str, settings: Mapping[str, Definition]
    ) -> None:
        items = list(self._items(module, scope, {module.name.text}))
        self._open.append(module.name.text)
        for item in items:  # Types may use the DEFINEs and constants that follow them.
            if isinstance(item, syntax.Define) and item.target.op == "name":
                self._define(item, scope, settings)
            elif isinstance(item, syntax.Define):
                self._foreign.append((item, scope))
            elif isinstance(item, syntax.Constants):
                scope.constants.update(self._symbol(name, scope) for name in item.names)
        for item in items:
            if isinstance(item, syntax.Declaration):
                self._declare(self.names.declared_name(item.target, scope), item.type, item, scope, process)
            elif not isinstance(item, syntax.Define | syntax.Constants):
                self.statements.append(Statement(item, scope, process))
        self._open.pop()
        if len(self.statements) > _MAX_STATEMENTS:
            limit = f"{_MAX_STATEMENTS:,} assignments and conditions"
            raise scope.at(module.name).error(f"the flattened model has more than the limit of {limit}")

    def _items(self, module: Module, scope: Scope, included: set[str]) -> Iterator[Item]:
        for item in module.items:
            if isinstance(item, syntax.Isa):
                if item.module.text in included:
                    raise scope.at(item.module).error(f"module {item.module.text} is already included here")
                included.add(item.module.text)
                yield from self._items(self._module(item.module, scope), scope, included)
            else:
                yield item

    def _module(self, node: Node, scope: Scope) -> Module:
        if node.text not in self.modules:
            if node.text == "clock":
                raise scope.at(node).error(NO_TIMED_MODELS)
            hint = suggest(node.text, [*self.modules, "boolean", *_UNBOUNDED])
            raise scope.at(node).error(f"there is no module or type named {node.text}{hint}")
        module = self.modules[node.text]
        if node.text in self._open:
            raise scope.at(node).error(f"module {node.text} contains itself")
        if len(node.args) != len(module.parameters):
            counts = f"{len(module.parameters)} parameters, but is given {len(node.args)}"
            raise scope.at(node).error(f"module {node.text} has {counts}")
        return module

    def _define(self, define: syntax.Define, scope: Scope, settings: Mapping[str, Definition]) -> None:
        name = self.names.declared_name(define.target, scope)
        entry = settings.get(define.target.text) or Definition(define.value, scope)
        self.names.declare(name, entry, scope.at(define.target))
        self.defines.append(name)

    def _declare(self, name: str, of: Node, item: syntax.Declaration, scope: Scope, process: str) -> None:
        names, place = self.names, scope.at(item.target)
        if of.op == "array type":
            indices = names.indices(of.args[0], scope)
            for index in indices:
                self._declare(f"{name}[{index}]", of.args[1], item, scope, process)
            names.declare(name, indices, place)
            return
        if of.op == "process":
            of, process = of.args[0], name
            self.processes.append(name)
            if of.op not in ("name", "call"):
                raise scope.at(of).error("expected a module after `process`")
        elif of.op not in ("name", "call") or (of.text in _UNBOUNDED and of.text not in self.modules):
            section: Any = item.section
            self.variables.append(Variable(name, self._type(of, scope), section))
            names.declare(name, names.terms.variable(self.variables[-1]), place)
            return
        module = self._module(of, scope)
        if item.section != "VAR":
            raise place.error(f"a module is instantiated under VAR, not under {item.section}")
        names.declare(name, Group(), place)
        for formal, actual in zip(module.parameters, of.args, strict=True):
            names.declare(f"{name}.{formal.text}", Definition(actual, scope), scope.at(formal))
        self._instantiate(module, Scope(name, scope.source, scope.constants), process, {})

    def _type(self, node: Node, scope: Scope) -> Type:
        try:
            if node.op == "boolean":
                return types.BOOLEAN
            if node.op == "name":
                return _UNBOUNDED[node.text]
            if node.op == "word type":
                return types.word(self.names.integer(node.args[0], scope), node.text == "signed")
            if node.op == "..":
                low, high = (self.names.integer(arg, scope) for arg in node.args)
                if low > high:
                    raise Refusal(f"the range {low}..{high} is empty")
                return types.interval(low, high)
            if node.op != "{}":
                raise Refusal("expected a type: boolean, a range, {...}, a word, an array or a module")
        except Refusal as refusal:
            raise scope.at(node).error(str(refusal)) from None
        if {arg.op for arg in node.args} == {"TRUE", "FALSE"}:
            return types.BOOLEAN
        values = [
            self.names.integer(arg, scope) if arg.op in ("number", "-", "+") else self._symbol(arg, scope)
            for arg in node.args
        ]
        scope.constants.update(value for value in values if isinstance(value, str))
        return types.enumeration(values)

    def _symbol(self, node: Node, scope: Scope) -> str:
        if (symbol := spelling(node)) is None:
            raise scope.at(node).error("expected a symbolic constant or an integer")
        return symbol

    def _schedule(self, scope: Scope) -> None:
        """Declares the input that picks a process, and each process's `running`."""
        names, place = self.names, Place(scope.source, 0)
        turns = [path.removeprefix(scope.path).removeprefix(".") or "main" for path in self.processes]
        if turns.count("main") > 1:
            raise place.error("a process cannot be named main")
        scheduler = Variable(member_name(scope.path, SCHEDULER), types.enumeration(turns), "IVAR")
        self.variables.insert(0, scheduler)
        turn = names.terms.variable(scheduler)
        names.declare(scheduler.name, turn, place)
        scope.constants.add("main")
        for path, value in zip(self.processes, turns, strict=True):
            names.entries[path] = Group(turn=names.terms.constant(value))
            names.declare(
                member_name(path, "running"), names.terms.equal(turn, names.terms.constant(value)), place
            )
