"""Obligations for stability and for full rank, of the linear system that `step` gives."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from bmc.certificates.controller import obligations
from bmc.certificates.controller.sample import INPUT, STATE, Hypothesis, Sample, Weights
from bmc.certificates.controller.series import Series, geometric
from bmc.engines.budget import Budget
from encoders.controller.certificate import Form, Obligation
from encoders.controller.datapath import Datapath
from encoders.controller.domains.intervals import ANY

_MOST_SOLVED_STATES = 12
_PRIMES = (2**31 - 1, 2**31 - 19)


def _linear(datapath: Datapath) -> tuple[list[Weights], list[Weights]]:
    """The next states and the outputs."""
    result = Sample(datapath, Hypothesis(), lambda weights: ANY, {}).result
    return [form.weights for form in result.following], [result.values[n].weights for n in datapath.outputs]


def stability(datapath: Datapath, budget: Budget) -> list[str]:
    """With no input, every state is less than a fixed share of bounds on the earlier ones."""
    rows, states = _linear(datapath)[0], [(STATE, name) for name in datapath.state_names]
    series = Series(dict(zip(states, rows, strict=True)), dict.fromkeys(states, 1), {}, [])
    while series.extend(patience=2**12 if len(states) <= _MOST_SOLVED_STATES else math.inf):
        budget.check()
        matrix = series.contraction(series.weights_of_states())
        sizes = geometric(matrix, np.ones(len(matrix)))
        if (matrix @ sizes < 0.999 * sizes).all():
            forms = (
                Form(Fraction(0), {i: Fraction(x) * Fraction(sizes[i]) for i, x in enumerate(row) if x})
                for row in matrix
            )
            claims = zip(forms, map(Fraction, sizes), strict=True)
            return list(
                obligations.scripts([Obligation(*claim, True, "a state shrinks") for claim in claims])
            )
    # A pole is too near the unit circle to be followed, or is beyond it.
    from bmc.engines.solvers.smt import smtlib
    from encoders.algebra.formulas import Formulas
    from encoders.algebra.matrices import characteristic_factors

    formulas, a = Formulas(), [[Fraction(row.get(state, 0)) for state in states] for row in rows]
    outside = formulas.make.Or(map(formulas.has_root_outside, characteristic_factors(a)))
    return [smtlib([*formulas.definitions, outside])]


def full_rank(datapath: Datapath, of_inputs: bool) -> list[str] | None:
    """No direction is at right angles to all of B, A B, ...; or, if not `of_inputs`, of C, C A, ..."""
    (following, outputs), states = _linear(datapath), [(STATE, name) for name in datapath.state_names]
    a = _integers([[row.get(state, 0) for state in states] for row in following], len(states))
    if of_inputs:
        a, block = a.T, [[row.get((INPUT, entry.name), 0) for row in following] for entry in datapath.inputs]
    else:
        block = [[row.get(state, 0) for state in states] for row in outputs]
    vectors = _integers(block, len(states))
    if len(states) > _MOST_SOLVED_STATES:
        # A rank can only fall modulo a prime.
        rank = max(_rank_modulo(a, vectors, prime) for prime in _PRIMES)
        failure = "the rank modulo a prime is not full", f"(< {rank}.0 {len(states)}.0)"
        return [obligations.script([], [], [failure])] if rank == len(states) else None
    names, equations = [f"w{i}" for i in range(len(states))], []
    for _ in states:
        equations += [f"(= {obligations.linear(zip(vector, names, strict=True))} 0.0)" for vector in vectors]
        vectors = vectors @ a
    return [
        obligations.script(names, equations, [("a direction is lost", f"(> {name} 0.0)") for name in names])
    ]


def _integers(rows: Sequence[Sequence[Fraction | int]], width: int) -> np.ndarray:
    scale = math.lcm(*(value.denominator for row in rows for value in row))
    return np.array([[int(value * scale) for value in row] for row in rows], object).reshape(len(rows), width)


def _rank_modulo(a: np.ndarray, vectors: np.ndarray, prime: int) -> int:
    a, waiting, basis = a % prime, list(vectors % prime), list[tuple[int, np.ndarray]]()
    while waiting:
        vector = waiting.pop()
        for pivot, known in basis:
            vector = (known[pivot] * vector - vector[pivot] * known) % prime
        if vector.any():
            basis.append((int(np.flatnonzero(vector)[0]), vector))
            waiting.append(vector @ a % prime)
    return len(basis)
