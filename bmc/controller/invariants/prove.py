"""Proves a goal unreachable for all time by an inductive invariant, which is checked before use."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from bmc.certificates import inductive
from bmc.controller.analysis.response import Floats
from bmc.controller.explain.numbers import up
from bmc.controller.invariants import gaps
from bmc.controller.invariants.guess import Demand, Found, Guess, scales_of
from bmc.controller.search.batch import as_float
from bmc.controller.semantics.goals import ErrorOver, Faults, Goal, Outside
from bmc.engines.budget import Budget
from encoders.controller.datapath import Datapath, Fault
from encoders.controller.domains.gaps import Gaps
from encoders.controller.domains.pieces import NotPiecewise, Piece, Pieces, combined
from encoders.controller.formats import Format

MAX_STATES, MAX_NODES = 24, 1000
WORK = 2.5e5
"""In linear programs: a second or two."""
_ROOM = 4
"""The rounding of floats is allowed for in states of up to so many times the size reached."""


@dataclass(frozen=True)
class Invariant:
    """The solver has confirmed the claim, which is the goal's if that could be proved."""

    claim: inductive.Claim
    certificate: dict[str, Any]


def prove(
    datapath: Datapath, goal: Goal, cloud: Floats, budget: Budget, work: float = WORK
) -> Invariant | None:
    """`cloud` is from `Extremes`. If a band or an error is not proved, the claim has the best bound."""
    if not 0 < len(datapath.delays) <= MAX_STATES or len(datapath.nodes) > MAX_NODES:
        return None
    start = [as_float(value) for value in datapath.initial_state]
    cloud = np.concatenate([cloud[:, : len(start)], [start]])
    try:
        with np.errstate(all="ignore"):
            if isinstance(goal, ErrorOver):
                found = _of_error(datapath, goal.limit, cloud, budget, work)
            else:
                found = _of_states(datapath, goal, cloud, budget, work)
    except (NotPiecewise, OverflowError):
        return None
    budget.progress("checking the invariant")
    is_confirmed = found and inductive.check(datapath, found.certificate, found.claim, budget).reproduced
    return found if is_confirmed else None


def _of_states(
    datapath: Datapath, goal: Faults | Outside, cloud: Floats, budget: Budget, work: float
) -> Invariant | None:
    """A node that cannot be kept from overflowing is next taken to wrap, unless that is the goal."""
    faults = frozenset(
        node.name
        for node in datapath.nodes
        if isinstance(goal, Faults) and node.checked and (goal.nodes is None or node.name in goal.nodes)
    )
    sizes, wrapping = [_ROOM * Fraction(scale) for scale in scales_of(cloud)], set[str]()
    for _ in range(3):
        guess = Guess(Pieces(datapath, wrapping, faults, sizes), partial(_demands, datapath, goal), cloud)
        may_wrap = bool(wrapping) or any(not node.checked or node.when for node in datapath.nodes)
        if found := guess.refined(datapath.state_names, work, budget, may_wrap):
            certificate = {"method": inductive.METHOD, "until_fault": not wrapping}
            pieces = {"wrapping": sorted(wrapping), "sizes": list(map(str, sizes))}
            polytope = {"facets": found.facets, "needs": found.needs}
            return Invariant(_claim(datapath, goal, faults, found), certificate | pieces | polytope)
        if not guess.misfits or guess.misfits & faults:
            break
        wrapping |= guess.misfits
    return None


def _demands(datapath: Datapath, goal: Faults | Outside, piece: Piece) -> Iterator[Demand]:
    for demand in piece.demands:
        kind = "fault" if isinstance(datapath.by_name[demand.node], Fault) else "fit"
        yield Demand(kind, demand.node, demand.form, guards=demand.guards)
    for name, sign, end in goal.sides() if piece.following and isinstance(goal, Outside) else ():
        layout = datapath.types[name]
        most = sign * end / layout.step
        allowed = as_float(most // 1 + 1 if isinstance(layout, Format) else most)
        yield Demand("high" if sign > 0 else "low", name, combined([sign], [piece.outputs[name]]), allowed)


def _claim(
    datapath: Datapath, goal: Faults | Outside, faults: Collection[str], found: Found
) -> inductive.Claim:
    if isinstance(goal, Faults):
        return inductive.Claim(faults=faults)

    def top(kind: str, name: str) -> Fraction | None:
        if (value := found.tops.get((kind, name))) is None:
            return None
        layout = datapath.types[name]
        is_word = isinstance(layout, Format)
        return math.floor(value) * layout.step if is_word else Fraction(up(Fraction(value) * layout.step))

    ends = ((name, top("low", name), top("high", name)) for name in goal.bands)
    return inductive.Claim(bands=tuple((name, low and -low, high) for name, low, high in ends))


def _of_error(
    datapath: Datapath, limit: Fraction | None, cloud: Floats, budget: Budget, work: float
) -> Invariant | None:
    """One polytope bounds the implementation's states, and a second their gap from the ideal system's."""
    reached = zip(datapath.state_names, cloud.min(axis=0).tolist(), cloud.max(axis=0).tolist(), strict=True)
    box = {name: (Fraction(low), Fraction(high)) for name, low, high in reached}
    if (outline := gaps.outline(Gaps(datapath, box), budget)) is None:
        return None
    states = _of_states(datapath, Faults(), cloud, budget, max(work, WORK))
    if states is None or states.certificate["wrapping"]:
        return None
    domain = Gaps(datapath, inductive.box_of(datapath, states.certificate))

    def demands(piece: Piece) -> Iterator[Demand]:
        for name, form in piece.outputs.items():
            allowed = as_float((limit or 0) / datapath.types[name].step)
            yield from (
                Demand("high", name, form, allowed),
                Demand("low", name, combined([-1], [form]), allowed),
            )

    if not (found := Guess(domain, demands, outline).refined(datapath.state_names, work, budget)):
        return None
    error = max(Fraction(top) * datapath.types[name].step for (_, name), top in found.tops.items())
    polytope = {"facets": found.facets, "needs": found.needs}
    return Invariant(inductive.Claim(error=Fraction(up(error))), states.certificate | {"gaps": polytope})
