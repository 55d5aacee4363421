"""Reading KeYmaera X archives."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction

from bmc.errors import InputError, suggest
from bmc.hybrid.language.archive import Entry, choose, entries_of
from bmc.hybrid.language.elaborate import Context, Elaborator
from bmc.hybrid.language.numbers import exact
from bmc.hybrid.language.scope import GRAMMAR, Node, Symbol, declared
from bmc.hybrid.model import Archive, Model
from bmc.hybrid.options import HybridOptions
from bmc.source import Inputs, Source
from encoders.hybrid.logic.formulas import both
from encoders.hybrid.logic.syntax import (
    FALSE,
    Assign,
    Assume,
    Block,
    Formula,
    Loop,
    Ode,
    Program,
    statements,
    written,
)


def read(inputs: Inputs, options: HybridOptions) -> Archive:
    if options.spec is not None:
        raise InputError("--spec does not apply to hybrid programs: the file's Problem says what is safe")
    if options.engine not in ("auto", "smt"):
        raise InputError(f"--engine takes auto or smt for hybrid programs, not {options.engine!r}")
    source = inputs.models[0]
    entries = entries_of(source)
    if options.entry is not None:
        entries = [choose(entries, options.entry, source)]
    settings = {name: _setting(name, value) for name, value in options.settings.items()}
    models, refused = [], []
    known: set[str] = set()
    for entry in entries:
        try:
            model, symbols = _model(entry, source, settings, options.candidate if len(entries) == 1 else None)
        except InputError as error:
            place = f"in entry {entry.name!r}: " if len(entries) > 1 else ""
            refused.append(InputError(place + error.message, error.file, error.line, error.column))
        else:
            models.append(model)
            known.update(symbols)
    if not models:
        raise refused[0]
    for name in settings.keys() - known:
        raise InputError(f"--set {name}: the model has no such parameter{suggest(name, known)}", source.name)
    return Archive(tuple(models), tuple(refused))


def step_formula(model: Model, source: Source, symbols: Mapping[str, Symbol] | None = None) -> Formula:
    """A formula about the model's variables before a step and after it."""
    names = (*model.symbols, *model.settings)
    scope = {**dict.fromkeys(names, Symbol("term", source)), **(symbols or {})}
    return Elaborator(scope, model.settings).formula(_parsed(source), Context(source))


def discrete_program(model: Model, source: Source) -> Program:
    """A program that sets some of the model's variables, with no free choice of a value and no motion."""
    scope = dict.fromkeys((*model.variables, *model.settings), Symbol("term", source))
    program = Elaborator(scope, model.settings).program(GRAMMAR.parse(source, "program"), Context(source))
    for statement in statements(program):
        if isinstance(statement, Ode | Loop) or (isinstance(statement, Assign) and statement.value is None):
            raise source.error("may have no ODE, loop or := *", 0)
    for name in set(written(program)).difference(model.state):
        raise source.error(f"changes the parameter {name}", 0)
    return program


def _model(
    entry: Entry, source: Source, settings: Mapping[str, Fraction], candidate: str | None
) -> tuple[Model, Iterable[str]]:
    """The model, and the names that `--set` could give."""
    if entry.problem is None:
        raise source.error("this entry has no Problem block", entry.start)
    symbols = declared(entry.declarations)
    entry.problem.refuse_unsupported()
    elaborator = Elaborator(symbols, settings)
    steps, safe = elaborator.problem(_parsed(entry.problem), Context(entry.problem))
    init = []
    while steps and isinstance(first := steps[0], Assume):
        init.append(first.condition)
        steps.pop(0)
    used = [name for name in {**symbols, **elaborator.used} if name in elaborator.used]
    fixed = {name: settings[name] for name in used if name in settings}
    variables = tuple(name for name in used if name not in settings)
    start = entry.problem.start + len(entry.problem.text) - len(entry.problem.text.lstrip())
    model = Model(entry.name, source, start, variables, fixed, both(*init), Block(tuple(steps)), safe)
    if fixed and model.init == FALSE:
        raise model.error("the values given with --set contradict the initial condition")
    if candidate is not None:
        constants = {name: symbol for name, symbol in symbols.items() if symbol.body or symbol.sort != "term"}
        model = replace(model, candidate=step_formula(model, Source.of("--candidate", candidate), constants))
    return model, {*used, *(name for name, s in symbols.items() if s.sort == "term" and not s.parameters)}


def _parsed(source: Source) -> Node:
    try:
        tree: Node = GRAMMAR.parse(source, "formula")
    except InputError as error:
        # Where a formula may start, "<" can only open a diamond.
        if error.message.startswith("unexpected '<'") or error.message.startswith("unexpected character '<'"):
            message = "unexpected '<'; diamonds <program> and chains such as a < b < c are not supported"
            raise InputError(message, error.file, error.line, error.column) from None
        raise
    return tree


def _setting(name: str, value: str | float) -> Fraction:
    if (number := exact(str(value).strip())) is None:
        raise InputError(f"--set {name} takes a number such as 0.5 or 1/3, not {value!r}")
    return number
