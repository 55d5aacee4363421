"""Refines a polytope that some affine pieces keep, until it meets their demands or stops shrinking."""

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from bmc.certificates.multipliers import floats
from bmc.controller.analysis.response import Floats
from bmc.controller.invariants.polytope import Map, Polytope, seeds
from bmc.controller.invariants.programs import Regions
from bmc.controller.search.batch import as_float
from bmc.engines.budget import Budget
from encoders.controller.domains.pieces import Form, NotPiecewise, Piece, Pieces

MAX_PIECES = 300
_MOST_ROUNDS, _MOST_FACETS = 80, 500
_MOST_FOR_A_SOLVER = 100
"""Facets times states. A larger certificate comes with multipliers."""


@dataclass(frozen=True)
class Demand:
    """A form that is to stay under `allowed`."""

    kind: str
    """`fit` or `fault` for a node; `high` or `low` for an output."""
    name: str
    form: Form
    allowed: float = 0
    guards: int | None = None
    """How many of its piece's guards apply, if not all."""

    @property
    def is_soft(self) -> bool:
        """Whether an invariant that fails it is still of use, for the bound that it does give."""
        return self.kind in ("high", "low")


@dataclass(frozen=True)
class Found:
    facets: list[dict[str, Any]]
    needs: list[int]
    """The facets from which the demands' bounds follow."""
    tops: dict[tuple[str, str], float]
    """The bound on the demands of each kind and name."""


def scales_of(cloud: Floats) -> Floats:
    """For each coordinate, a power of two that no point passes."""
    sizes = np.abs(cloud).max(axis=0)
    scales: Floats = 2.0 ** np.ceil(np.log2(np.where(sizes > 0, sizes, 1)))
    return scales


class Guess:
    def __init__(
        self, domain: Pieces, demands_of: Callable[[Piece], Iterable[Demand]], cloud: Floats
    ) -> None:
        """`cloud` has points that the polytope must hold, by rows. It should outline the answer."""
        pieces = sorted(domain.pieces(), key=lambda piece: piece.following is None)
        if not 0 < len(pieces) <= MAX_PIECES or pieces[0].following is None:
            raise NotPiecewise
        self._domain, self._scales = domain, scales_of(cloud)
        self.misfits: set[str] = set()
        """The nodes that the last polytope does not keep from overflowing."""
        self._demands: list[Demand] = []
        regions, where = [piece.guards for piece in pieces], []
        for number, piece in enumerate(pieces):
            for demand in demands_of(piece):
                regions += [] if demand.guards is None else [piece.guards[: demand.guards]]
                where.append(number if demand.guards is None else len(regions) - 1)
                self._demands.append(demand)
        self._map = self._normalized([piece.following for piece in pieces if piece.following], regions, where)
        self._polytope = Polytope(self._map, cloud / self._scales)

    def _normalized(self, following: list[list[Form]], regions: list[list[Form]], where: list[int]) -> Map:
        domain = self._domain
        states, one = domain.states, domain.one
        inputs = [domain.ranges[place] for place in range(states, one)]
        factors = np.ones(domain.length)
        factors[:one] = [*self._scales, *(as_float(most - least) / 2 for least, most in inputs)]

        def converted(forms: list[Form]) -> Floats:
            rows: Floats = floats(forms, len(factors))
            rows[:, one] += rows[:, states:one] @ [as_float(most + least) / 2 for least, most in inputs]
            return rows * factors

        def sizes(forms: Floats) -> Floats:
            size = np.linalg.norm(forms[:, :one], axis=1, keepdims=True)
            return np.where(size > 0, size, 1)

        guards, demands = list(map(converted, regions)), converted([each.form for each in self._demands])
        self._sizes, self._guard_sizes = sizes(demands)[:, 0], [sizes(forms)[:, 0] for forms in guards]
        guards = [forms / sizes(forms) for forms in guards]
        ends = np.array([domain.ranges.get(place, (-np.inf, np.inf)) for place in range(states)], float)
        return Map(
            Regions(states, len(inputs), len(factors), guards),
            guards[: len(following)],
            np.array(list(map(converted, following))) / self._scales[:, None],
            demands / self._sizes[:, None],
            np.array(where, int),
            np.concatenate([ends[:, 1] / self._scales, -ends[:, 0] / self._scales]),
        )

    def refined(
        self, names: Sequence[str], work: float, budget: Budget, may_wrap: bool = False
    ) -> Found | None:
        """`names` are those of the states. With `may_wrap`, every facet also assumes what the demands do."""
        polytope, states = self._polytope, len(self._scales)
        allowed = np.array([demand.allowed for demand in self._demands])
        groups = np.unique([f"{d.kind} {d.name}" for d in self._demands], return_inverse=True)[1]
        is_soft = np.array([demand.is_soft for demand in self._demands], bool)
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
        return best and self._found(best[1], best[2], names, may_wrap)

    def _found(self, polytope: Polytope, values: Floats, names: Sequence[str], may_wrap: bool) -> Found:
        kept = np.flatnonzero(polytope.needed() & ~polytope.is_given).tolist()
        places = {facet: place for place, facet in enumerate(kept)}
        common = set(range(2 * len(names))) | (polytope.needs(None) if may_wrap else set())

        def needs(facet: int | None) -> list[int]:
            return sorted(places[each] for each in polytope.needs(facet) | common if each in places)

        entries, factors = {}, {}
        for facet in kept:
            entries[facet], factors[facet] = self._facet(polytope, facet, names)
            entries[facet]["needs"] = needs(facet)
        for facet in kept if len(kept) * len(names) > _MOST_FOR_A_SOLVER else ():
            if (found := polytope.multipliers(facet)) is not None:
                entries[facet]["multipliers"] = [
                    [[places[k], w * factors[facet] / factors[k]] for k, w in facets.items() if k in places]
                    + [[len(kept) + k, w * factors[facet] / float(sizes[k])] for k, w in guards.items()]
                    for (facets, guards), sizes in zip(found, self._guard_sizes, strict=False)
                ]
        tops: dict[tuple[str, str], float] = {}
        for demand, value in zip(self._demands, values.tolist(), strict=True):
            tops[demand.kind, demand.name] = max(value, tops.get((demand.kind, demand.name), value))
        return Found([*entries.values()], needs(None), tops)

    def _facet(self, polytope: Polytope, facet: int, names: Sequence[str]) -> tuple[dict[str, Any], float]:
        """With whole weights; and what the facet has been multiplied by for that."""
        integers = polytope.integers[facet]
        weights = [
            Fraction(int(weight)) / Fraction(scale)
            for weight, scale in zip(integers, self._scales, strict=True)
        ]
        unit = Fraction(
            math.gcd(*(w.numerator for w in weights)), math.lcm(*(w.denominator for w in weights))
        )
        factor = float(np.abs(integers).max() / np.abs(polytope.directions[facet]).max() / float(unit))
        named = {name: str(weight / unit) for name, weight in zip(names, weights, strict=True) if weight}
        return {"weights": named, "bound": str(Fraction(float(polytope.bounds[facet]) * factor))}, factor


def _has_stalled(history: list[float]) -> bool:
    """Whether the last rounds have gained next to nothing."""
    return len(history) > 5 and history[-6] - history[-1] < 4e-3
