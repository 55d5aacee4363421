"""Kalman filters, and the regulators that feed back an estimated state."""

from dataclasses import replace
from fractions import Fraction

from bmc.controller.language.matlab.arithmetic import (
    add,
    adjoint,
    blocks,
    divide,
    multiply,
    negated,
    scaled,
    solve,
    subtract,
)
from bmc.controller.language.matlab.indexing import select
from bmc.controller.language.matlab.library.design import riccati
from bmc.controller.language.matlab.systems import as_state_space, feedback, product, state_space
from bmc.controller.language.matlab.values import (
    ONE,
    Function,
    Matrix,
    ScriptError,
    StateSpace,
    Value,
    as_matrix,
    as_square,
    filled,
    identity,
    row,
    scalar,
)


def _dlqe(a: Value, g: Value, c: Value, q: Value, r: Value) -> tuple[Value, ...]:
    """The innovation gain M, and the covariance P before the measurement."""
    noise = multiply(multiply(as_matrix(g), as_matrix(q)), adjoint(as_matrix(g)))
    seen = adjoint(as_matrix(c))
    _, p, _ = riccati(True, adjoint(as_matrix(a)), seen, noise, r)
    shown = multiply(as_matrix(c), p)
    return adjoint(solve(add(multiply(shown, seen), as_matrix(r)), shown)), p


def _lqe(a: Value, g: Value, c: Value, q: Value, r: Value) -> tuple[Value, ...]:
    noise = multiply(multiply(as_matrix(g), as_matrix(q)), adjoint(as_matrix(g)))
    gain, p, poles = riccati(False, adjoint(as_matrix(a)), adjoint(as_matrix(c)), noise, r)
    return adjoint(gain), p, poles


def _reg(value: Value, feedback: Value, correction: Value) -> StateSpace:
    """From y to u = -K x, where x is an observer's estimate. The minus sign is inside it."""
    plant, k, gain = as_state_space(value), as_matrix(feedback), as_matrix(correction)
    a = subtract(plant.a, multiply(gain, plant.c))
    a = subtract(a, multiply(subtract(plant.b, multiply(gain, plant.d)), k))
    return replace(state_space(a, gain, scaled(k, -ONE), scalar(0), plant.ts), positive=True)


def _span(start: int, stop: int) -> Matrix:
    return row(map(Fraction, range(start + 1, stop + 1)))


def _kalman(value: Value, process: Value, sensor: Value, *more: Value) -> tuple[Value, ...]:
    """The estimator from [u; y] to the estimates [y; x], then L, P and the innovation gain.

    The plant's last inputs are the noise w, and it measures y = C x + D u + H w + v.
    """
    if not isinstance(value, StateSpace):
        raise ScriptError("the plant must be in state space")
    kinds, others = (
        [x for x in more if isinstance(x, str)],
        [as_matrix(x) for x in more if not isinstance(x, str)],
    )
    if len(others) > 1 or kinds not in ([], ["current"], ["delayed"]):
        raise ScriptError("a choice of sensors and known inputs is not supported")
    q, r, a, c = as_square(process), as_square(sensor), value.a, value.c
    (outputs, inputs), n = value.d.shape, a.height
    if (known := inputs - q.height) < 0 or r.height != outputs or not n or not q.data:
        raise ScriptError("Q must have a row for each noise input, and R one for each output")
    b, d = (select(part, (":", _span(0, known))) for part in (value.b, value.d))
    g, h = (select(part, (":", _span(known, inputs))) for part in (value.b, value.d))
    cross = others[0] if others and any(others[0].data) else filled(q.height, outputs)
    # The covariance of w with all the noise on y, and that of the noise on y with itself.
    shared = add(multiply(q, adjoint(h)), cross)
    noise = add(add(r, multiply(h, shared)), adjoint(multiply(h, cross)))
    driven = multiply(multiply(g, q), adjoint(g))
    gain, p, _ = riccati(value.ts != 0, adjoint(a), adjoint(c), driven, noise, multiply(g, shared))
    gain, seen = adjoint(gain), multiply(p, adjoint(c))
    innovation = add(multiply(c, seen), noise)
    update = divide(seen, innovation) if value.ts else filled(0, 0)
    # Each estimate is its prediction, plus a share of the surprise y - C x - D u.
    share = filled(outputs + n, outputs)
    if value.ts and kinds != ["delayed"]:
        share = blocks([divide(add(multiply(c, seen), multiply(h, shared)), innovation)], [update])
    surprise = blocks([negated(d), identity(outputs)])
    estimator = state_space(
        subtract(a, multiply(gain, c)),
        add(blocks([b, filled(n, outputs)]), multiply(gain, surprise)),
        subtract(blocks([c], [identity(n)]), multiply(share, c)),
        add(blocks([d, filled(outputs, outputs)], [filled(n, known + outputs)]), multiply(share, surprise)),
        value.ts,
    )
    return estimator, gain, p, update


def _lqgreg(value: Value, law: Value, kind: Value = "current") -> StateSpace:
    """From y to u = -K x, where x is the estimate of `kalman`'s estimator, which is also given u."""
    estimator, k = as_state_space(value), as_matrix(law)
    (outputs, inputs), n, known = estimator.d.shape, estimator.a.height, k.height
    if kind != "current" or k.width != n or outputs - n != inputs - known or outputs <= n:
        raise ScriptError("expected an estimator from kalman, and a gain with a row for each known input")
    rows = _span(outputs - n, outputs)
    states = replace(estimator, c=select(estimator.c, (rows, ":")), d=select(estimator.d, (rows, ":")))
    back = blocks([identity(known)], [filled(inputs - known, known)])
    closed = as_state_space(feedback(as_state_space(product(as_state_space(negated(k)), states)), back, 1))
    measured = (":", _span(known, inputs))
    return replace(closed, b=select(closed.b, measured), d=select(closed.d, measured), positive=True)


FUNCTIONS: dict[str, Function] = {
    "dlqe": _dlqe,
    "lqe": _lqe,
    "reg": _reg,
    "kalman": _kalman,
    "lqgreg": _lqgreg,
}
