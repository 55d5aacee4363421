"""The transfer function that a program really implements, where it is linear, and its poles."""

from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from bmc.certificates.ranges.spans import NOTHING, Affine, either_arm
from bmc.controller.explain.numbers import brief, down, up
from bmc.controller.firmware.model import Firmware
from bmc.controller.firmware.program.wraps import is_wrap
from bmc.controller.firmware.question import STABILITY
from bmc.errors import InputError
from bmc.result import Result, Scope, Verdict
from encoders.algebra.schur import is_inside, radius_bounds
from encoders.controller.datapath import Clamp, Datapath, Literal, Node, Select, Sum
from encoders.controller.difference import EXACT, needed_by, terms, with_roundings_apart
from encoders.controller.formats import TRUTH, Format
from encoders.controller.transfer import Transfer

MOST_STATES = 128
_MOST_SHOWN = 7
_CARRIES = 3


class Linear:
    def __init__(self, model: Firmware) -> None:
        self._model = model
        self.datapath = _linear(model.datapath)
        """With no rounding, limit or constant; None if that is not linear."""

    @cached_property
    def _transfer(self) -> Transfer:
        assert self.datapath is not None
        return Transfer(self.datapath)

    @property
    def is_unstable(self) -> bool:
        """An integrator's pole on the circle does not count."""
        return self.datapath is not None and not all(
            is_inside(factor, 1 + Fraction(1, 10**9)) for factor in self._transfer.factors
        )

    def facts(self) -> list[str]:
        if self.datapath is None or not self.datapath.delays:
            return []
        transfer, lines = self._transfer, []
        for output, row in zip(self.datapath.outputs, transfer.linear.outputs, strict=True):
            for entry in self.datapath.inputs:
                if any(top := transfer.numerator(entry.name, row)):
                    bottom = f" / {_written(transfer.denominator)}" * (len(transfer.denominator) > 1)
                    lines.append(
                        f"without rounding or limits, {output} / {entry.name} = {_written(top)}{bottom}"
                    )
        poles = [pole for factor in transfer.factors for pole in np.roots([float(x) for x in factor]) if pole]
        upper = sorted((pole for pole in poles if pole.imag >= 0), key=lambda pole: -abs(pole))[:_MOST_SHOWN]
        texts = [f"{pole.real:.6g}" + f" ± {pole.imag:.6g}j" * bool(pole.imag) for pole in upper]
        unstable = ", so it is unstable" * self.is_unstable
        return [*lines[:4], *[f"poles: {', '.join(texts)}{unstable}"] * bool(texts)]

    def require(self) -> None:
        if self.datapath is None:
            raise InputError(
                "stability needs code that is linear but for rounding and limits, with at most "
                f"{MOST_STATES} states",
                self._model.name,
            )

    def stability(self) -> Result:
        factors = self._transfer.factors
        low, high = radius_bounds(factors) if factors else (Fraction(0), Fraction(0))
        if all(map(is_inside, factors)):
            summary = f"every pole is inside the unit circle; the largest has modulus {up(high, 6)}"
            values, certificate = {"radius": up(high)}, {"method": "algebra"}
            return Result(
                STABILITY, Verdict.HOLDS, Scope.UNBOUNDED, summary, None, values, certificate=certificate
            )
        where = "outside the unit circle" if self.is_unstable else "on the unit circle, as an integrator's is"
        notes = [
            "Check the signs of the feedback terms, the shift after them, and their digits."
        ] * self.is_unstable
        summary = f"a pole has modulus {down(low, 6)}, {where}"
        return Result(
            STABILITY, Verdict.VIOLATED, Scope.UNBOUNDED, summary, values={"radius": down(low)}, notes=notes
        )


def _linear(datapath: Datapath) -> Datapath | None:
    apart = with_roundings_apart(datapath)
    bare = needed_by(
        replace(apart, nodes=tuple(replace(n, when=None) for n in apart.nodes)), [*datapath.outputs]
    )
    forms: dict[str, Affine] = {}
    order = {name: place for place, name in enumerate(bare.types)}
    from_state = set(bare.state_names)
    for node in bare.nodes:
        varying = [name for name in node.operands if not isinstance(bare.by_name.get(name), Literal)]
        if not from_state.isdisjoint(varying):
            from_state.add(node.name)
        if node.structural and is_wrap(node) and node.type == TRUTH:
            forms[node.name] = [], NOTHING  # A single bit, as in rounding to even, carries no gain.
        elif node.name in from_state and _picks_bits(bare, node):
            continue
        elif isinstance(node, Sum):
            forms[node.name] = [(term.coefficient.value, term.operand) for term in node.terms], NOTHING
        elif isinstance(node, Literal) or (isinstance(node, Clamp) and len(varying) == 1):
            forms[node.name] = [(1, name) for name in varying], NOTHING
        elif isinstance(node, Select) and (form := either_arm(node, forms, order)):
            forms[node.name] = form
    nodes = (Sum(n.name, EXACT, terms(*forms[n.name][0])) if n.name in forms else n for n in bare.nodes)
    bare = needed_by(replace(bare, nodes=tuple(nodes)), [*datapath.outputs])
    if not forms.keys() >= bare.by_name.keys():
        return None
    delays = tuple(replace(delay, type=EXACT) for delay in bare.delays)
    return replace(bare, delays=delays) if len(delays) <= MOST_STATES else None


def _picks_bits(datapath: Datapath, node: Node) -> bool:
    """Whether it is a mask that drops more than a sum's carries. Such a value is no copy of its operand."""
    if not node.structural or not is_wrap(node):
        return False
    kept, given = node.type, datapath.types[node.operands[0]]
    return (
        isinstance(kept, Format) and isinstance(given, Format) and kept.bits < min(32, given.bits - _CARRIES)
    )


def _written(coefficients: tuple[Fraction, ...]) -> str:
    parts = [(power, value) for power, value in enumerate(coefficients) if value]
    texts = [f"{'-' if x < 0 else '+'} {brief(abs(x))}{f' z^-{power}' * bool(power)}" for power, x in parts]
    text = " ".join([*texts[:_MOST_SHOWN], *["..."] * (len(texts) > _MOST_SHOWN)]).removeprefix("+ ")
    text = "-" + text[2:] if text.startswith("- ") else text
    return f"({text})" if len(parts) > 1 else text
