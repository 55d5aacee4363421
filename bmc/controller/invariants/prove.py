"""Proves a goal unreachable for all time, by a polytope that is refined until it does or stops shrinking."""

import copy
import itertools
import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from bmc.certificates import inductive
from bmc.certificates.multipliers import floats
from bmc.controller.analysis.response import Floats
from bmc.controller.explain.numbers import up
from bmc.controller.invariants.polytope import Map, Polytope, seeds
from bmc.controller.invariants.programs import Regions
from bmc.controller.search.batch import as_float
from bmc.controller.semantics.goals import ErrorOver, Faults, Goal, Outside
from bmc.engines.budget import Budget
from encoders.controller.datapath import Datapath, Fault
from encoders.controller.domains.pieces import Form, NotPiecewise, Piece, Pieces, combined
from encoders.controller.formats import Format

MAX_STATES, MAX_NODES, MAX_PIECES = 24, 1000, 300
WORK = 2.5e5
"""In linear programs: a second or two."""
_MOST_ROUNDS, _MOST_FACETS = 80, 500
_ROOM = 4
"""The rounding of floats is allowed for in states of up to so many times the size reached."""
_MOST_FOR_A_SOLVER = 100
"""Facets times states. A larger certificate comes with multipliers."""
_OUTPUT_KINDS = ("high", "low", "error")


@dataclass(frozen=True)
class Invariant:
    """The solver has confirmed the claim, which is the goal's if that could be proved."""

    claim: inductive.Claim
    certificate: dict[str, Any]


def prove(
    datapath: Datapath,
    goal: Goal,
    cloud: Floats,
    budget: Budget,
    work: float = WORK,
    wrapping: Collection[str] = (),
) -> Invariant | None:
    """`cloud` is from `Extremes` for this goal, and `wrapping` the nodes known to wrap or saturate.

    For a band or an error that cannot be proved, the claim has the best bounds that can.
    """
    if not 0 < cloud.shape[1] <= MAX_STATES or len(datapath.nodes) > MAX_NODES:
        return None
    wrapping = set(wrapping)
    for _ in range(3):
        try:
            guess = _Guess(datapath, goal, cloud, wrapping)
        except (NotPiecewise, OverflowError):
            return None
        with np.errstate(all="ignore"):
            found = guess.refined(work, budget)
        if found is not None:
            budget.progress("checking the invariant")
            return (
                found
                if inductive.check(datapath, found.certificate, found.claim, budget).reproduced
                else None
            )
        if not guess.misfits or any(_counts(goal, datapath, name) for name in guess.misfits):
            return None
        wrapping |= guess.misfits
    return None


def _counts(goal: Goal, datapath: Datapath, name: str) -> bool:
    """Whether a fault at this node is what the goal is about."""
    return (
        isinstance(goal, Faults)
        and datapath.by_name[name].checked
        and (goal.nodes is None or name in goal.nodes)
    )


@dataclass(frozen=True)
class _Demand:
    kind: str
    """`fit` or `fault` for a node; `high`, `low` or `error` for an output."""
    name: str
    form: Form
    guards: int | None = None


class _Guess:
    def __init__(self, datapath: Datapath, goal: Goal, cloud: Floats, wrapping: Collection[str]) -> None:
        self._datapath, self._goal, self._wrapping = datapath, goal, wrapping
        self._faults = frozenset(node.name for node in datapath.nodes if _counts(goal, datapath, node.name))
        self._is_paired = isinstance(goal, ErrorOver)
        self.misfits: set[str] = set()
        """The nodes that the last invariant does not keep from overflowing."""
        starts = [[as_float(value) for value in graph.initial_state] for graph in (datapath, datapath.ideal)]
        start = [*starts[0], *(np.subtract(starts[1], starts[0]) if self._is_paired else ())]
        cloud = np.concatenate([cloud, [start]])
        sizes = np.abs(cloud).max(axis=0)
        self._scales = 2.0 ** np.ceil(np.log2(np.where(sizes > 0, sizes, 1)))
        self._limits = [_ROOM * Fraction(scale) for scale in self._scales]
        self._domain = Pieces(datapath, self._is_paired, wrapping, self._faults, self._limits)
        pieces = list(self._domain.pieces())
        if len(pieces) > MAX_PIECES or not any(piece.following is not None for piece in pieces):
            raise NotPiecewise
        self._map = self._normalized(sorted(pieces, key=lambda piece: piece.following is None))
        self._polytope = Polytope(self._map, cloud / self._scales)

    def _normalized(self, pieces: list[Piece]) -> Map:
        states, inputs, one = len(self._scales), self._datapath.inputs, self._domain.one
        whole = [piece for piece in pieces if piece.following is not None]
        regions = [piece.guards for piece in pieces]
        self._demands: list[_Demand] = []
        where = []
        for number, piece in enumerate(pieces):
            for demand in self._demands_of(piece):
                regions += [] if demand.guards is None else [piece.guards[: demand.guards]]
                where.append(number if demand.guards is None else len(regions) - 1)
                self._demands.append(demand)
        following = [form for piece in whole for form in piece.following or ()]
        factors = np.ones(self._domain.length)
        factors[:one] = [*self._scales, *(as_float(e.most - e.least) / 2 for e in inputs)]

        def converted(forms: list[Form]) -> Floats:
            rows: Floats = floats(forms, len(factors))
            rows[:, one] += rows[:, states:one] @ [as_float(e.most + e.least) / 2 for e in inputs]
            return rows * factors

        def sizes(forms: Floats) -> Floats:
            size = np.linalg.norm(forms[:, :one], axis=1, keepdims=True)
            return np.where(size > 0, size, 1)

        guards, demands = (
            [converted(region) for region in regions],
            converted([d.form for d in self._demands]),
        )
        self._sizes, self._guard_sizes = sizes(demands)[:, 0], [sizes(forms)[:, 0] for forms in guards]
        types = [delay.type for delay in self._datapath.delays] + [None] * (
            states - len(self._datapath.delays)
        )
        ends = [[t.most, -t.least] if isinstance(t, Format) else [np.inf] * 2 for t in types]
        return Map(
            Regions(states, len(inputs), len(factors), [forms / sizes(forms) for forms in guards]),
            converted(following).reshape(len(whole), states, -1) / self._scales[:, None],
            demands / self._sizes[:, None],
            np.array(where, int),
            (np.array(ends, float).T / self._scales).ravel(),
        )

    def _demands_of(self, piece: Piece) -> Iterator[_Demand]:
        for demand in piece.demands:
            kind = "fault" if isinstance(self._datapath.by_name[demand.node], Fault) else "fit"
            yield _Demand(kind, demand.node, demand.form, demand.guards)
        if piece.following is None or isinstance(self._goal, Faults):
            return
        if isinstance(self._goal, Outside):
            for name, sign, _ in self._goal.sides():
                yield _Demand("high" if sign > 0 else "low", name, combined([sign], [piece.outputs[0][name]]))
        else:
            for name, sign in itertools.product(self._datapath.outputs, (1, -1)):
                yield _Demand("error", name, combined((sign, -sign), [each[name] for each in piece.outputs]))

    def _allowed(self, demand: _Demand) -> float:
        """What the demand's form must stay under."""
        goal, layout = self._goal, self._datapath.types[demand.name]
        if isinstance(goal, Outside) and demand.kind in _OUTPUT_KINDS:
            end = goal.bands[demand.name][demand.kind == "high"] or 0
            most = (end if demand.kind == "high" else -end) / layout.step
            return as_float(most // 1 + 1 if isinstance(layout, Format) else most)
        if isinstance(goal, ErrorOver) and demand.kind == "error":
            return as_float((goal.limit or 0) / layout.step)
        return 0

    def refined(self, work: float, budget: Budget) -> Invariant | None:
        polytope, states = self._polytope, len(self._scales)
        allowed = np.array(list(map(self._allowed, self._demands)))
        groups = np.unique([f"{d.kind} {d.name}" for d in self._demands], return_inverse=True)[1]
        is_soft = np.array([demand.kind in _OUTPUT_KINDS for demand in self._demands], bool)
        starts = self._map.demands[is_soft, :states] if is_soft.any() else np.eye(states)
        polytope.add(seeds(self._map, polytope.shape, np.unique(starts, axis=0)[:6]), 16 * states, apart=0.2)
        best: tuple[float, Polytope, Floats] | None = None
        history: list[float] = []
        for count in range(_MOST_ROUNDS):
            budget.check()
            budget.progress(f"an invariant of {len(polytope)} facets")
            polytope.tighten(thoroughly=count % 4 == 3)
            if count % 4 == 3:
                polytope.prune()
            values = polytope.demands.values(polytope.bounds) * self._sizes
            excess, unproved = (values - allowed) / self._sizes, polytope.unproved()
            worst = float(excess.max(initial=-1))
            self.misfits = {
                d.name for d, over in zip(self._demands, excess >= 0, strict=True) if over and d.kind == "fit"
            }
            if not unproved.any():
                if (best is None or worst < best[0]) and (excess[~is_soft] < 0).all():
                    best = worst, copy.deepcopy(polytope), values
                history.append(worst)
                if worst < 0 or _has_stalled(history):
                    break
            if (work := work - len(polytope) * len(self._map.following) - 2000) < 0:
                break
            tops = np.full(groups.max(initial=0) + 1, -np.inf)
            np.maximum.at(tops, groups, excess)
            if len(polytope) < _MOST_FACETS:
                polytope.refine((excess >= 0) * np.exp((excess - tops[groups]) / 0.01), 8 + 4 * states)
            if unproved.any() and not polytope.raise_caps(unproved, 1.1 + 0.04 * count):
                break
        return best and self._invariant(*best[1:])

    def _invariant(self, polytope: Polytope, values: Floats) -> Invariant:
        kept = np.flatnonzero(polytope.needed() & ~polytope.is_given).tolist()
        places = {facet: place for place, facet in enumerate(kept)}
        common = set(range(2 * len(self._scales)))
        if self._wrapping or any(not node.checked or node.when for node in self._datapath.nodes):
            common |= polytope.needs(None)  # They show that a node which could wrap does not.

        def needs(facet: int | None) -> list[int]:
            return sorted(places[each] for each in polytope.needs(facet) | common if each in places)

        entries, factors = {}, {}
        for facet in kept:
            entries[facet], factors[facet] = self._facet(polytope, facet)
            entries[facet]["needs"] = needs(facet)
        for facet in kept if len(kept) * len(self._scales) > _MOST_FOR_A_SOLVER or self._is_paired else ():
            if (found := polytope.multipliers(facet)) is not None:
                entries[facet]["multipliers"] = [
                    [[places[k], w * factors[facet] / factors[k]] for k, w in facets.items() if k in places]
                    + [[len(kept) + k, w * factors[facet] / float(sizes[k])] for k, w in guards.items()]
                    for (facets, guards), sizes in zip(found, self._guard_sizes, strict=False)
                ]
        certificate = {
            "method": inductive.METHOD,
            "ideal": self._is_paired,
            "until_fault": not self._wrapping,
        }
        pieces = {"wrapping": sorted(self._wrapping), "sizes": list(map(str, self._limits))}
        return Invariant(
            self._claim(values), certificate | pieces | {"facets": [*entries.values()], "needs": needs(None)}
        )

    def _facet(self, polytope: Polytope, facet: int) -> tuple[dict[str, Any], float]:
        """With whole weights; and what the facet has been multiplied by for that."""
        names, integers = self._datapath.state_names, polytope.integers[facet]
        weights = [
            Fraction(int(weight)) / Fraction(scale)
            for weight, scale in zip(integers, self._scales, strict=True)
        ]
        unit = Fraction(
            math.gcd(*(w.numerator for w in weights)), math.lcm(*(w.denominator for w in weights))
        )
        factor = float(np.abs(integers).max() / np.abs(polytope.directions[facet]).max() / float(unit))
        apart = weights[len(names) :] or [Fraction(0)] * len(names)
        parts = {
            "weights": [ours - other for ours, other in zip(weights, apart, strict=False)],
            "ideal_weights": apart,
        }
        named = {
            key: {n: str(w / unit) for n, w in zip(names, part, strict=True) if w}
            for key, part in parts.items()
        }
        entry: dict[str, Any] = {key: part for key, part in named.items() if part}
        return entry | {"bound": str(Fraction(float(polytope.bounds[facet]) * factor))}, factor

    def _claim(self, values: Floats) -> inductive.Claim:
        goal, tops = self._goal, dict[tuple[str, str], Fraction]()
        for demand, value in zip(self._demands, values.tolist(), strict=True):
            if demand.kind in _OUTPUT_KINDS:
                layout = self._datapath.types[demand.name]
                held = (
                    math.floor(value)
                    if isinstance(layout, Format) and not self._is_paired
                    else Fraction(value)
                )
                top, key = held * layout.step, (demand.kind, demand.name)
                top = top if isinstance(held, int) else Fraction(up(top))
                tops[key] = max(top, tops.get(key, top))
        if isinstance(goal, Outside):
            ends = ((name, tops.get(("low", name)), tops.get(("high", name))) for name in goal.bands)
            bands = ((name, low and -low, high) for name, low, high in ends)
            return inductive.Claim(bands=tuple(bands))
        return inductive.Claim(error=max(tops.values())) if tops else inductive.Claim(faults=self._faults)


def _has_stalled(history: list[float]) -> bool:
    """Whether the last rounds have gained next to nothing."""
    return len(history) > 5 and history[-6] - history[-1] < 4e-3
