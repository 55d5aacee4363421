"""`bmc export`: the queries as SMT-LIB scripts, for any solver."""

from collections.abc import Iterator
from fractions import Fraction

from bmc.certificates.controller.obligations import one_script
from bmc.certificates.controller.responses import Claim
from bmc.certificates.frequency import breach
from bmc.controller.analysis.exact import prove
from bmc.controller.check import properties
from bmc.controller.model import Controller
from bmc.controller.options import ControllerOptions
from bmc.controller.properties import error, limit_cycle, overflow, response, step_tests
from bmc.controller.properties.algebra import check as algebraic
from bmc.controller.properties.algebra import smt
from bmc.controller.properties.problem import Problem
from bmc.engines.budget import Budget
from bmc.engines.solvers.smt import smtlib
from bmc.errors import InputError
from encoders.controller import queries
from encoders.controller.frequency import Responses
from encoders.controller.rewrite import with_bands
from encoders.transition.system import Term

MAX_PRODUCTS = 25_000
"""Each takes some 30 kB while z3 prints it."""
_EXACT = "sat: the property is violated. unsat: it holds"


def export(model: Controller, options: ControllerOptions) -> dict[str, str]:
    problem, scripts = Problem(model, options), {}
    for name in properties(model, options):
        if name == error.NAME and model.error_limit is None:
            if options.properties:
                raise InputError("quantization-error needs error_limit or --limit to be exported", model.name)
            continue
        for ending, body, meaning in _queries(name, problem):
            comment = f"{name} of {model.name}\n{meaning}"
            heading = "".join(f"; {line}\n" for line in comment.splitlines())
            scripts[f".{name}{ending}.smt2"] = (
                heading + body if isinstance(body, str) else smtlib(body, comment)
            )
    return scripts


def _queries(name: str, problem: Problem) -> Iterator[tuple[str, list[Term] | str, str]]:
    """Every number in them is from exact arithmetic."""
    datapath, samples = problem.datapath, problem.samples
    linear = problem.linear
    if name == response.NAME or name in step_tests.NAMES:
        yield from _band_queries(name, problem)
        return
    if name in algebraic.PROPERTIES:
        yield "", smt.query(name, linear.model, linear.datapath), f"{_EXACT}."
        return
    if name in problem.model.frequency.limited:
        requirements = Responses(linear.datapath, problem.model.frequency).requirements(name)
        yield "", [breach(requirements)], f"{_EXACT}, given that the system is stable."
        return
    if name not in (error.NAME, overflow.NAME, limit_cycle.NAME):
        raise InputError(f"{name} needs no solver, so there is no query to export", problem.model.name)
    # Unless the system can wait at rest, each sample's error has its own sum over all earlier inputs.
    at = [samples - 1] if datapath.can_idle else range(samples)
    _require_size(problem, samples, (name == error.NAME) * len(at) * samples * len(datapath.outputs))
    theories = queries.theories(datapath, name == error.NAME)
    meaning = f"{_EXACT} up to bound {samples}. Each value is counted in its own LSB."
    if name == limit_cycle.NAME:
        if not theories:
            raise InputError("floats have no exact formula here, so there is no query", problem.model.name)
        yield "", queries.cycle_query(datapath, theories[0](), range(1, samples + 1)).assertions, meaning
        return
    limit = problem.model.error_limit or Fraction(0)
    proof = prove(
        datapath, Claim(error=limit) if name == error.NAME else Claim(datapath.by_name), samples, Budget()
    )
    for theory in theories[:1]:
        if name == overflow.NAME:
            query = queries.overflow_query(datapath, theory(), samples, proof.before_overflow)
        else:
            query = queries.error_query(datapath, theory(), at, limit / problem.step, proof.ranges)
        yield "", query.assertions, meaning
    meaning = f"Roundings are free reals. unsat: it holds up to bound {samples}. sat says nothing."
    yield ".reals", one_script(proof.finding.obligations), meaning


def _band_queries(name: str, problem: Problem) -> Iterator[tuple[str, list[Term], str]]:
    """A step response is followed for `--bound` samples from the time by which it must have settled."""
    model, datapath = problem.model, problem.datapath
    if name != response.NAME:
        tests = list(step_tests.step_tests(name, model, datapath))
        if any(test.final is None for test in tests):
            raise InputError(f"the ideal system has no final value, so {name} has no query", model.name)
        cases = [(t.datapath, {t.signal: (t.low, t.high)}, t.first) for t in tests]
    elif model.response_limits:
        cases = [(datapath, dict(zip(datapath.outputs, model.response_limits, strict=True)), 0)]
    else:
        raise InputError("response needs response_limit to be exported", model.name)
    if not (theories := queries.theories(datapath)):
        raise InputError("floats have no exact formula here, so there is no query", model.name)
    for number, (graph, bands, first) in enumerate(cases, 1):
        _require_size(problem, samples := first + problem.samples)
        query = queries.overflow_query(with_bands(graph, bands, first), theories[0](), samples, None)
        yield f".{number}" * (len(cases) > 1), query.assertions, f"{_EXACT} up to bound {samples}."


def _require_size(problem: Problem, samples: int, more: int = 0) -> None:
    if samples * sum(len(node.operands) for node in problem.datapath.nodes) + more > MAX_PRODUCTS:
        raise InputError(
            f"the query has more than {MAX_PRODUCTS:,} products; lower --bound", problem.model.name
        )
