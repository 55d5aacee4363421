"""`bmc export`: the queries as SMT-LIB scripts, for any solver."""

from collections.abc import Iterator
from fractions import Fraction

from bmc.certificates.frequency import breach
from bmc.controller.check import properties
from bmc.controller.model import Controller
from bmc.controller.options import ControllerOptions
from bmc.controller.properties import algebraic, error, limit_cycle, overflow
from bmc.controller.properties.algebra import smt
from bmc.controller.properties.problem import Problem
from bmc.engines.solvers.smt import smtlib
from bmc.errors import InputError
from encoders.controller import queries
from encoders.controller.certificate import Obligation
from encoders.controller.frequency import Responses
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
        for ending, assertions, meaning in _queries(name, problem):
            scripts[f".{name}{ending}.smt2"] = smtlib(assertions, f"{name} of {model.name}\n{meaning}")
    return scripts


def _queries(name: str, problem: Problem) -> Iterator[tuple[str, list[Term], str]]:
    datapath, samples = problem.datapath, problem.samples
    if name in algebraic.PROPERTIES:
        yield "", smt.query(name, problem.model, datapath), f"{_EXACT}."
        return
    if name in problem.model.frequency.limited:
        requirements = Responses(datapath, problem.model.frequency).requirements(name)
        yield "", [breach(requirements)], f"{_EXACT}, given that the system is stable."
        return
    if name not in (error.NAME, overflow.NAME, limit_cycle.NAME):
        raise InputError(f"{name} needs no solver, so there is no query to export", problem.model.name)
    # Unless the system can wait at rest, each sample's error has its own sum over all earlier inputs.
    at = [samples - 1] if datapath.can_idle else range(samples)
    products = samples * sum(len(node.terms) for node in datapath.nodes)
    if products + (name == error.NAME) * len(at) * samples * len(datapath.outputs) > MAX_PRODUCTS:
        raise InputError(
            f"the query has more than {MAX_PRODUCTS:,} products; lower --bound", problem.model.name
        )
    theory, bounds = queries.theories(datapath)[0](), problem.analysis.bounded
    meaning = (
        f"{_EXACT} up to bound {samples}. Values are in steps of 2^-{datapath.arithmetic.signal.frac_bits}."
    )
    if name == limit_cycle.NAME:
        yield "", queries.cycle_query(datapath, theory, range(1, samples + 1)).assertions, meaning
        return
    obligations = bounds.overflow_obligations()
    if name == overflow.NAME:
        yield (
            "",
            queries.overflow_query(datapath, theory, samples, bounds.before_overflow).assertions,
            meaning,
        )
    else:
        limit = (problem.model.error_limit or Fraction(0)) / problem.step
        yield "", queries.error_query(datapath, theory, at, limit, bounds.ranges).assertions, meaning
        envelope = problem.analysis.error_without_overflow
        if obligations is None or envelope.peaks.max() == float("inf"):
            return
        aims = ((row, side) for row in range(len(datapath.outputs)) for side in (0, 1))
        obligations += [Obligation(envelope.form(*aim), limit, strict=False) for aim in aims]
    if obligations is not None:
        meaning = f"Roundings are free reals. unsat: it holds up to bound {samples}. sat says nothing."
        yield ".reals", queries.over_the_reals(datapath, obligations), meaning
