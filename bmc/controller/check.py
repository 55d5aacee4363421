"""Which properties of a controller are checked, and by what."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from bmc.controller.explain.facts import facts
from bmc.controller.model import Controller
from bmc.controller.options import ControllerOptions
from bmc.controller.properties import (
    coefficients,
    error,
    limit_cycle,
    overflow,
    response,
    step_response,
    step_tests,
)
from bmc.controller.properties.algebra import check as algebraic
from bmc.controller.properties.frequency import check as frequency
from bmc.controller.properties.nonlinear import error as limited_error
from bmc.controller.properties.nonlinear import overflow as limited_overflow
from bmc.controller.properties.problem import Problem
from bmc.engines.budget import Budget
from bmc.errors import InputError, suggest
from bmc.result import Result
from bmc.task import Attempt, Plan, Task

_NUMERIC: dict[str, Callable[[Problem, Budget], Result]] = {
    error.NAME: error.check,
    overflow.NAME: overflow.check,
    response.NAME: response.check,
    limit_cycle.NAME: limit_cycle.check,
    coefficients.NAME: lambda problem, budget: coefficients.check(problem.datapath),
    **{name: partial(step_response.check, name) for name in step_tests.NAMES},
}
_WITH_LIMITS = {error.NAME: limited_error.check, overflow.NAME: limited_overflow.check}
_RECHECKED = ("stability", "controllability", "observability")
_DSVERIFIER_NAMES = {"error": error.NAME, "zero-input-limit-cycle": limit_cycle.NAME}


def plan(model: Controller, options: ControllerOptions) -> Plan:
    problem = Problem(model, options)
    names = properties(model, options)
    tasks = [Task(name, [Attempt(partial(decide, name, problem))]) for name in names]
    if coefficients.NAME not in names:
        tasks.append(
            Task(coefficients.NAME, [Attempt(partial(decide, coefficients.NAME, problem))], fault=True)
        )
    return Plan(tasks, facts(model, problem.datapath))


def properties(model: Controller, options: ControllerOptions) -> list[str]:
    """The properties asked for, or the defaults. Refuses options that do not apply to a controller."""
    if options.spec is not None:
        raise InputError("--spec does not apply to a controller; use --property", model.name)
    if options.engine not in ("auto", "smt"):
        raise InputError(f"--engine takes auto or smt for a controller, not {options.engine!r}", model.name)
    if options.depth < 1:
        raise InputError("--bound must be at least 1 for a controller: it counts samples", model.name)
    if options.solver not in (None, "z3"):
        from bmc.engines.solvers.smt import command_of

        command_of(options.solver)
    names = [_canonical(text, model) for text in options.properties]
    defaults = [error.NAME, overflow.NAME, *[response.NAME] * bool(model.response_limits)]
    names = list(dict.fromkeys(names or [*defaults, *algebraic.defaults(model), *model.frequency.limited]))
    linear = model.without_limits()
    for name in names:
        if name in frequency.PROPERTIES:
            frequency.require(name, linear, linear.datapath())
        elif name in algebraic.PROPERTIES:
            algebraic.require(name, linear)
    return names


def decide(name: str, problem: Problem, budget: Budget) -> Result:
    if name in (error.NAME, overflow.NAME) and not problem.may_search:
        from bmc.controller.properties import by_solver

        return (by_solver.error if name == error.NAME else by_solver.overflow)(problem, budget)
    if name in _NUMERIC:
        # An unstable system's responses become infinite, which every bound and search allows for.
        with np.errstate(all="ignore"):
            checks = _NUMERIC if problem.datapath.is_linear else _NUMERIC | _WITH_LIMITS
            return checks[name](problem, budget)
    if not problem.datapath.is_linear:
        result = decide(name, problem.linear, budget)
        return replace(result, summary=f"while no limit acts, {result.summary}")
    searches = problem.may_search and problem.options.solver is None
    if name in frequency.PROPERTIES:
        solver = None if searches else problem.solver
        return frequency.decide(name, problem.model, problem.datapath, budget, solver)
    if searches:
        result = algebraic.decide(name, problem.model, problem.datapath, budget)
    else:
        from bmc.controller.properties.algebra import smt

        result = smt.decide(name, problem.model, problem.datapath, budget, solver=problem.solver)
    is_checkable = name in _RECHECKED and result.is_proof()
    return replace(result, certificate={"method": "algebra"}) if is_checkable else result


def _canonical(text: str, model: Controller) -> str:
    """A property's own name. DSVerifier's spellings, such as QUANTIZATION_ERROR, are accepted."""
    name = text.strip().lower().replace("_", "-")
    name, known = (
        _DSVERIFIER_NAMES.get(name, name),
        list(dict.fromkeys([*_NUMERIC, *algebraic.PROPERTIES, *frequency.PROPERTIES])),
    )
    if name not in known:
        hint = suggest(name, known) or f"; it has {', '.join(known)}"
        raise InputError(f"a controller has no property {text!r}{hint}", model.name)
    return name
