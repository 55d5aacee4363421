"""Reading KeYmaera X archives."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction

from bmc.errors import InputError, suggest
from bmc.hybrid.language.archive import Entry, choose, entries_of
from bmc.hybrid.language.elaborate import Elaborator
from bmc.hybrid.language.numbers import exact, listed
from bmc.hybrid.language.problem import MAX_CLAIMS, Problem
from bmc.hybrid.language.scope import GRAMMAR, Node, Symbol, declared
from bmc.hybrid.language.stability import Some, stability_of
from bmc.hybrid.language.terms import Context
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
    models: list[Model] = []
    refused = []
    known: set[str] = set()
    for entry in entries:
        try:
            found, symbols = _models(
                entry,
                source,
                settings,
                options.candidate if len(entries) == 1 else None,
                inputs.from_first_release,
            )
        except InputError as error:
            place = f"in entry {entry.name!r}: " if len(entries) > 1 else ""
            refused.append(InputError(place + error.message, error.file, error.line, error.column))
        else:
            models += found
            known.update(symbols)
    if not models:
        raise refused[0]
    for name in settings.keys() - known:
        raise InputError(f"--set {name}: the model has no such parameter{suggest(name, known)}", source.name)
    if len({model.start for model in models}) == 1:
        hidden = listed("--unmeasured", options.unmeasured, models[0].variables)
        models = [replace(model, unmeasured=hidden) for model in models]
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


def _models(
    entry: Entry, source: Source, settings: Mapping[str, Fraction], candidate: str | None, first_release: bool
) -> tuple[list[Model], Iterable[str]]:
    """A model for each claim, and the names that `--set` could give."""
    if entry.problem is None:
        raise source.error("this entry has no Problem block", entry.start)
    symbols = declared(entry.declarations)
    entry.problem.refuse_unsupported()
    problem = Problem(symbols, settings)
    start = entry.problem.start + len(entry.problem.text) - len(entry.problem.text.lstrip())
    claims = list(
        itertools.islice(
            problem.claims(_parsed(entry.problem), Context(entry.problem, first_release=first_release)),
            MAX_CLAIMS + 1,
        )
    )
    if len(claims) > MAX_CLAIMS:
        raise source.error(f"this problem makes more claims than the limit of {MAX_CLAIMS}", start)
    used = [name for name in {**symbols, **problem.used} if name in problem.used]
    fixed = {name: settings[name] for name in used if name in settings}
    variables = tuple(name for name in used if name not in settings)
    models = []
    for number, claim in enumerate(claims, 1):
        init, steps = [], [step for step in claim.steps if not isinstance(step, Some)]
        plain = len(steps) == len(claim.steps)
        while steps and isinstance(first := steps[0], Assume):
            init.append(first.condition)
            steps.pop(0)
        model = Model(
            entry.name, source, start, variables, fixed, both(*init), Block(tuple(steps)), claim.safe
        )
        model = replace(model, understated=claim.understated)
        if not plain:
            found = stability_of(claim.steps, claim.safe, variables, list(problem.hints(Context(source))))
            if found is None:
                raise model.error(
                    "a box with a loop, or an ODE that has no polynomial solution, is supported inside "
                    "\\exists or "
                    "a diamond only where that states the stability or the attraction of the origin"
                )
            model = replace(model, init=found[0], program=found[1], stability=found[2])
        if len(claims) > 1:
            model = replace(model, name=f"{entry.name}, part {number}".removeprefix(", "), part=True)
        if fixed and model.init == FALSE:
            raise model.error("the values given with --set contradict the initial condition")
        if candidate is not None:
            constants = {name: s for name, s in symbols.items() if s.body or s.sort != "term"}
            model = replace(
                model, candidate=step_formula(model, Source.of("--candidate", candidate), constants)
            )
        models.append(model)
    return models, {*used, *(name for name, s in symbols.items() if s.sort == "term" and not s.parameters)}


def _parsed(source: Source) -> Node:
    try:
        tree: Node = GRAMMAR.parse(source, "formula")
    except InputError as error:
        if error.message.startswith(("unexpected '<'", "unexpected '>'")):
            message = f"{error.message.partition(';')[0]}; a chain such as a < b < c is written a < b & b < c"
            raise InputError(message, error.file, error.line, error.column) from None
        raise
    return tree


def _setting(name: str, value: str | float) -> Fraction:
    if (number := exact(str(value).strip())) is None:
        raise InputError(f"--set {name} takes a number such as 0.5 or 1/3, not {value!r}")
    return number
