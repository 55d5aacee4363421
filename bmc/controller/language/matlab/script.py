"""Follow a script, with its functions and the files beside it, to the values that it leaves."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatchcase

from bmc.controller.language.matlab import library, roles, syntax
from bmc.controller.language.matlab.expressions import Evaluator
from bmc.controller.language.matlab.folder import Folder, file_name
from bmc.controller.language.matlab.matfile import read_mat, read_table
from bmc.controller.language.matlab.parser import parse_expression, parse_script
from bmc.controller.language.matlab.roles import Argument
from bmc.controller.language.matlab.statements import Interpreter
from bmc.controller.language.matlab.syntax import Apply, Assign, Expression, Name
from bmc.controller.language.matlab.values import (
    Cell,
    ScriptError,
    Struct,
    Unknown,
    Unsupported,
    Value,
    as_text,
    first_unknown,
    is_discrete,
    scalar,
    truth,
)
from bmc.controller.language.matlab.workspace import SAVE_ADVICE, Origin, Variable, Workspace
from bmc.errors import InputError
from bmc.source import Source

MAX_CALLS = 32
_ALL = ("all", "variables", "-all", "-a", "-v")
_EXCEPT = ("-except", "-x")
_HIDDEN_ASSIGNMENTS = frozenset(
    {"eval", "evalc", "evalin", "assignin", "uiimport", "uiopen", "keyboard", "v2struct"}
)
_COMMANDS = frozenset({"clear", "clearvars", "load", "run", "source", "syms", "set", "global", "persistent"})
"""These change variables that the statement does not assign to."""
_QUESTIONS = ("input", "menu", "inputdlg")


def evaluate_script(
    source: Source | Folder,
    overrides: Mapping[str, Value],
    is_needed: Callable[[int], bool] = lambda at: True,
    first_release: bool = False,
) -> Workspace:
    """An override stands in for every assignment to its name, so what is computed from it follows.

    A file of nothing but functions stands for the body of its first, whose arguments are overrides.
    """
    folder = source if isinstance(source, Folder) else Folder(source)
    parsed = parse_script(folder.main, escapes=first_release)
    script = _Script(folder, is_needed, first_release)
    script.overrides = {name: Variable(value, overridden=True) for name, value in overrides.items()}
    script.variables.update(script.overrides)
    script.functions = parsed.functions
    if main := parsed.main:
        named = [name for name in main.parameters if name not in (syntax.IGNORED, "varargin")]
        script.usage.asked += [name for name in named if name not in overrides]
        script.usage.shown.update(named)
        script.usage.returned = main.results
        given = [k for k, name in enumerate(main.parameters, 1) if name in overrides and not first_release]
        script.counts = max(given, default=0), 0
    script.run(main.body if main else parsed.body)
    held = {name for name, variable in script.variables.items() if not isinstance(variable.value, Unknown)}
    script.usage.asked = [name for name in script.usage.asked if name not in held]
    return Workspace(folder, script.variables, script.usage, first_release)


def evaluate_expression(source: Source, first_release: bool = False) -> Value:
    value = Evaluator(Folder(source), first_release=first_release).value(parse_expression(source))
    if isinstance(value, Unknown):
        raise InputError(value.reason, source.name)
    return value


def with_expressions(workspace: Workspace, texts: Sequence[str], option: str) -> Workspace:
    """With one more variable for each expression of an option, whose name is that expression."""
    evaluator = Evaluator(workspace.source)
    evaluator.variables.update(workspace.variables)
    for text in texts:
        evaluator.reads.clear()
        value = evaluator.value(workspace.source.expression(Source.of(option, text)))
        evaluator.variables[text] = Variable(value, origin=Origin(tuple(evaluator.reads)))
    return replace(workspace, variables=evaluator.variables)


class _Script(Interpreter):
    functions: Mapping[str, syntax.Function] = {}
    """Those of the file that is being followed."""
    counts = 0, 0
    """`nargin` and `nargout`."""
    _nesting = 0
    _globals: Mapping[str, Unknown] = {}

    def call(self, name: str, nodes: Sequence[Expression], count: int, at: int) -> Sequence[Value]:
        try:
            return self._call(name, nodes, count, at)
        finally:
            if self._globals and not self._is_builtin(name):
                self._forget_globals()

    def _is_builtin(self, name: str) -> bool:
        """Whether it runs none of the user's code."""
        is_own = name in self.functions or self.source.file(name, ".m")
        return library.knows(name) and not is_own and not name.startswith("ode")

    def _call(self, name: str, nodes: Sequence[Expression], count: int, at: int) -> Sequence[Value]:
        if name in ("nargin", "nargout") and not nodes:
            return (scalar(self.counts[name == "nargout"]),)
        if name in self.usage.asked and not self.in_function:
            return (Unknown(f"{name} is an argument of the file's function", at, variable=name),)
        if name in self.functions:
            return self._invoke(name, self.functions[name], self.functions, nodes, count, at)
        try:
            script = self.source.script(name)
        except InputError as error:
            raise Unsupported(f"{name} cannot be read ({error})") from None
        if script and script.main:
            return self._invoke(name, script.main, script.functions, nodes, count, at)
        if name in _HIDDEN_ASSIGNMENTS:
            raise ScriptError(_may_set_anything(name))
        if name in _QUESTIONS:
            return (Unknown(f"{name} asks for a value", at),) * count
        if name == "load" and count:
            loaded = self._loaded(values := [argument.value for argument in self.arguments(nodes)], at)
            if isinstance(loaded, Unknown):
                return (loaded,)
            is_table = any(not file_name(as_text(word), ".mat").endswith(".mat") for word in values)
            return (*loaded.values(),) if is_table else (Struct(loaded),)
        if name == "inline" and len(nodes) > 1 and all(isinstance(_text(node), str) for node in nodes):
            body, *parameters = (str(_text(node)) for node in nodes)
            expression = self.source.expression(Source.of(f"{self.source.name} (inline)", body))
            return (self.value(syntax.Lambda(at, tuple(parameters), expression)),)
        if name == "exist" and nodes:
            # Whether a file or a function exists depends on where the script runs.
            subject, *kind = (self.value(node) for node in nodes)
            is_file = isinstance(subject, str) and kind in ([], ["file"]) and self.source.file(subject, "")
            if is_file and not self.first_release:
                return (scalar(2),)
            if not isinstance(subject, str) or (subject not in self.variables and kind != ["var"]):
                raise Unsupported("the result of exist depends on where the script runs")
            return (truth(subject in self.variables),)
        return super().call(name, nodes, count, at)

    def _invoke(
        self,
        name: str,
        function: syntax.Function,
        functions: Mapping[str, syntax.Function],
        nodes: Sequence[Expression],
        count: int,
        at: int,
    ) -> Sequence[Value]:
        arguments, parameters = self.arguments(nodes), function.parameters
        local = {
            key: Variable(a.value, at, Origin(a.origins))
            for key, a in zip(parameters, arguments, strict=False)
        }
        if parameters[-1:] == ("varargin",):
            local["varargin"] = Variable(Cell(tuple(a.value for a in arguments[len(parameters) - 1 :])))
        elif len(arguments) > len(parameters):
            raise ScriptError(f"{name} takes {len(parameters)} arguments")
        outer = self.variables, self.overrides, self.names_read, self.reads, self.counts, self.in_function
        self.variables, self.overrides, self.names_read, self.reads = local, {}, set(), []
        self.counts, self.in_function = (len(arguments), count), True
        try:
            with self._within(functions):
                self.run(function.body)
            for key in local.keys() - self.names_read - {*parameters, *function.results}:
                self.usage.idle_locals[key] = local[key].at or at
        finally:
            self.variables, self.overrides, self.names_read, self.reads, self.counts, self.in_function = outer
        for result in function.results[:count]:
            if result not in local:
                raise Unsupported(f"{name} does not set its result {result}")
            self.reads.append(local[result].origin)
        return [self.charged(local[result].value) for result in function.results[:count]]

    @contextmanager
    def _within(self, functions: Mapping[str, syntax.Function]) -> Iterator[None]:
        if self._nesting >= MAX_CALLS:
            raise ScriptError(f"calls are nested more than {MAX_CALLS} deep")
        outer, self.functions = self.functions, functions
        self._nesting += 1
        try:
            yield
        finally:
            self.functions = outer
            self._nesting -= 1

    def assign(self, statement: Assign) -> None:
        if self.may_set_anything(statement) and syntax.head(statement.value) not in _HIDDEN_ASSIGNMENTS:
            try:
                self._command(statement.value)
            except ScriptError as error:
                raise self.source.error(str(error), statement.at) from None
            return
        super().assign(statement)
        if any(name in _QUESTIONS for name in syntax.names_in(statement.value)) and not self.in_function:
            names = [target.name for target in statement.targets if isinstance(target, Name)]
            self.usage.asked += [name for name in names if name not in self.overrides]

    def _forget(self, statement: Assign, cause: Unknown) -> None:
        if self._globals and not all(
            x in self.variables or self._is_builtin(x) for x in syntax.names_in(statement.value)
        ):
            self._forget_globals()
        super()._forget(statement, cause)

    def observed(self, nodes: Sequence[Expression]) -> list[Argument]:
        for name in (name for node in nodes for name in syntax.names_in(node) if not self.first_release):
            if name in _HIDDEN_ASSIGNMENTS and name not in self.variables:
                raise self.source.error(_may_set_anything(name), nodes[0].at)
        return super().observed(nodes)

    def may_set_anything(self, statement: Assign) -> bool:
        name = syntax.head(statement.value)
        if not name or name in self.variables or name in self.functions or name in self.usage.asked:
            return False
        if name in _HIDDEN_ASSIGNMENTS or statement.targets:
            return name in _HIDDEN_ASSIGNMENTS
        arguments = statement.value.arguments if isinstance(statement.value, Apply) else ()
        if name == "set":  # Otherwise it sets a figure's properties.
            subject = self.variables.get(syntax.head(arguments[0]) or "") if arguments else None
            return subject is not None and (is_discrete(subject.value) or hasattr(subject.value, "ts"))
        if name in _COMMANDS or arguments:
            return name in _COMMANDS
        if script := self.source.script(name):
            return not script.main
        return not library.knows(name)  # It may be a script that is missing.

    def may_give_system(self, node: Expression) -> bool:
        if syntax.head(node) in library.PASSED_OVER | library.DEFERRED or "s" in map(_text, _arguments(node)):
            return False
        return any(
            self.is_system(name)
            or name in roles.MAKES_SYSTEMS
            or name in self.functions
            or self.source.file(name, ".m")
            for name in syntax.names_in(node)
        )

    def _command(self, node: Expression) -> None:
        name = str(syntax.head(node))
        if name == "set":
            raise ScriptError("'set' on a system is not supported; assign to it, as in sys.Ts = 0.1")
        values = [argument.value for argument in self.arguments(_arguments(node))]
        if name == "load":
            if isinstance(loaded := self._loaded(values, node.at), Unknown):
                raise ScriptError(f"{loaded.reason}, and loading it may set any variable; {SAVE_ADVICE}")
            for key, value in loaded.items():
                self.bind(Name(node.at, key), value)
            return
        words = [value for value in values if isinstance(value, str)]
        if len(words) != len(values):
            raise ScriptError(f"{name} takes plain names here")
        if name in ("clear", "clearvars"):
            self._clear(words, node.at)
        elif name in ("global", "persistent"):
            self._share(name, words, node.at)
        elif name == "syms":
            for word in words:
                self.bind(Name(node.at, word.partition("(")[0]), Unknown(roles.SYMBOL, node.at))
        else:
            self._run_file(words[0] if words else name)

    def _share(self, kind: str, names: Sequence[str], at: int) -> None:
        """They are unknown inside a function, and in the script once it has called one."""
        shared = Unknown(f"{kind} variables are not followed into functions", at)
        for name in names:
            if self.in_function or name not in self.variables:
                self.bind(Name(at, name), shared)
        if not self.in_function:
            self._globals = {**self._globals, **dict.fromkeys(names, shared)}

    def _forget_globals(self) -> None:
        for name, cause in self._globals.items() if not self.in_function else ():
            if old := self.variables.get(name):
                self.bind(Name(old.at or 0, name), replace(cause, system=is_discrete(old.value)))

    def _run_file(self, name: str) -> None:
        if not (script := self.source.script(name)):
            hint = library.misspelt(name, self.variables) or f"; {SAVE_ADVICE}"
            raise ScriptError(f"'{name}' is no known function, nor a script in this file's folder{hint}")
        if not script.main:
            with self._within(script.functions):
                self.run(script.body)

    def _loaded(self, values: Sequence[Value], at: int) -> Mapping[str, Value] | Unknown:
        if unknown := first_unknown(values):
            return replace(unknown, reason="the name of the file is not known", deferred=False)
        name, *wanted = [word for word in map(as_text, values) if word not in ("-mat", "-ascii")] or [
            "matlab"
        ]
        if any(word.startswith("-") for word in (name, *wanted)):
            return Unknown("this option of load is not supported", at)
        if not (source := self.source.file(name, ".mat")):
            return Unknown(f"{name[:80]} is not a .mat file or a small table in this file's folder", at)
        if not file_name(name, ".mat").endswith(".mat"):
            table = None if wanted or self.first_release else read_table(source, at)
            return (
                {_variable_of(name): table}
                if table
                else Unknown(f"{name[:80]} is no plain table of numbers", at)
            )
        try:
            found = read_mat(source, at)
        except InputError as error:
            return Unknown(f"{name} {error.message.partition('; ')[0]}", at)
        return {key: value for key, value in found.items() if _matches(key, wanted or ["*"])}

    def _clear(self, words: Sequence[str], at: int) -> None:
        """A variable that is gone must not be checked."""
        if any(word[:1] == "-" and word not in _ALL + _EXCEPT for word in words):
            raise ScriptError("clear takes plain names here")
        split = next((k for k, word in enumerate(words) if word in _EXCEPT), len(words))
        gone, kept = [word for word in words[:split] if word not in _ALL] or ["*"], words[split + 1 :]
        for name in self.variables.keys() - self.overrides.keys():
            if _matches(name, gone) and not _matches(name, kept):
                del self.variables[name]
                if gone == ["*"] and name not in self.names_read and not self.in_function:
                    self.usage.cleared[name] = at


def _may_set_anything(name: str) -> str:
    return f"'{name}' is not supported, since it may set any variable; {SAVE_ADVICE}"


def _variable_of(file: str) -> str:
    """The name that MATLAB gives to a table that it loads."""
    stem = re.sub(r"[^A-Za-z0-9]", "_", os.path.splitext(file_name(file, ""))[0])
    return stem if stem[:1].isalpha() else f"X{stem}"


def _arguments(node: Expression) -> Sequence[Expression]:
    return node.arguments if isinstance(node, Apply) else ()


def _text(node: Expression) -> object:
    return node.value if isinstance(node, syntax.Literal) else None


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
