"""Checks an invariant of a datapath: a polytope that holds the initial state, and that no sample leaves.

The certificate lists facets, each `sum of weight * delay <= bound` in the units that the delays hold. For an
error it also has `gaps`: a second polytope, on the ideal system's delays less the implementation's. Each
obligation is built from `step` over the reals. `needs` only says which facets to assume, to keep a query
small: assuming fewer is always sound. A facet with `multipliers` may need no query.
"""

import functools
import itertools
import json
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import z3

from bmc.certificates.controller.responses import Claim
from bmc.certificates.multipliers import bounding_box, kept_facets
from bmc.engines.budget import Budget
from bmc.engines.solvers import smt
from bmc.phrases import counted
from bmc.result import Replay
from encoders.controller.datapath import Datapath
from encoders.controller.domains.gaps import Gaps
from encoders.controller.domains.intervals import Interval, span_of
from encoders.controller.domains.pieces import Form, NotPiecewise, Pieces, combined
from encoders.controller.domains.reals import Real, Reals
from encoders.controller.formats import Format
from encoders.controller.step import step
from encoders.transition.system import Term

__all__ = ["METHOD", "Claim", "box_of", "check", "obligations"]

METHOD = "invariant"
_RATIONAL = re.compile(r"-?\d{1,1000}(/[1-9]\d{0,1000})?")


class _Malformed(ValueError):
    pass


_confirmed: list[object] = []
"""The last one. A search has its guess checked before it claims a proof, and the runner then asks again."""


def check(datapath: Datapath, certificate: Mapping[str, Any], claim: Claim, budget: Budget) -> Replay:
    faults = {name for name in claim.faults if datapath.by_name[name].checked}
    key = faults, list(claim.bands), claim.error, json.dumps(certificate, sort_keys=True), datapath
    if key not in _confirmed:
        try:
            problem = _Problem(datapath, certificate, claim)
            queries = list(problem.queries(use_multipliers=True))
        except _Malformed as fault:
            return Replay(False, f"the invariant is malformed: {fault}")
        convert, solver = smt.Converter(), z3.SimpleSolver()
        solver.add([convert(term) for term in problem.reals.assertions])
        for name, terms in queries:
            solver.push()
            solver.add([convert(term) for term in terms])
            outcome = smt.check(solver, budget)
            solver.pop()
            if outcome is not smt.Outcome.UNSAT:
                is_refuted = outcome is smt.Outcome.SAT
                return Replay(False if is_refuted else None, f"z3 does not confirm the obligation {name}")
        _confirmed[:] = [key]
    facets = counted(len(certificate["facets"]) + len(certificate.get("gaps", {}).get("facets", ())), "facet")
    return Replay(
        True, f"an invariant of {facets} holds at first, is kept by every sample, and implies the claim"
    )


def obligations(datapath: Datapath, certificate: Mapping[str, Any], claim: Claim) -> list[str] | Replay:
    """SMT-LIB scripts, each of which must be `unsat`; or why there are none."""
    try:
        problem = _Problem(datapath, certificate, claim)
        queries = list(problem.queries())
    except _Malformed as fault:
        return Replay(False, f"the invariant is malformed: {fault}")
    return [smt.smtlib([*problem.reals.assertions, *terms], name) for name, terms in queries]


def box_of(datapath: Datapath, certificate: Mapping[str, Any]) -> dict[str, Interval]:
    """The ranges of the delays that their types and the facets on single delays bound."""
    ranges = {i: span_of(d.type) for i, d in enumerate(datapath.delays) if isinstance(d.type, Format)}
    box = bounding_box(ranges, _Polytope(datapath, certificate).facets)
    return {datapath.state_names[place]: (low, high) for place, (low, high) in box.items()}


class _Polytope:
    def __init__(self, datapath: Datapath, given: Any) -> None:
        entries = given.get("facets") if isinstance(given, Mapping) else None
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise _Malformed("it has no list of facets")
        places = {name: place for place, name in enumerate(datapath.state_names)}
        self.facets: list[tuple[Form, Fraction]] = []
        for entry in entries:
            weights = entry.get("weights", {})
            if not isinstance(weights, dict) or not weights.keys() <= places.keys():
                raise _Malformed("a weight is for no delay")
            form: Form = {places[name]: _rational(weight) for name, weight in weights.items()}
            self.facets.append((combined([1], [form]), _rational(entry.get("bound"))))
        self.needs = [self._needs(entry) for entry in entries]
        self.claim_needs = self._needs(given)
        self.multipliers = {
            k: entry["multipliers"] for k, entry in enumerate(entries) if "multipliers" in entry
        }

    def _needs(self, entry: Mapping[str, Any]) -> list[int]:
        places = entry.get("needs", list(range(len(self.facets))))
        if not isinstance(places, list) or not all(
            type(k) is int and 0 <= k < len(self.facets) for k in places
        ):
            raise _Malformed("a facet that is needed is not there")
        return places

    def holds(self, point: Sequence[int | Fraction]) -> bool:
        return all(sum(w * point[i] for i, w in form.items()) <= most for form, most in self.facets)


class _Problem:
    def __init__(self, datapath: Datapath, certificate: Mapping[str, Any], claim: Claim) -> None:
        self._certificate, self._claim = certificate, claim
        self._until_fault = certificate.get("until_fault") is True
        self.reals = reals = Reals(until_fault=self._until_fault)
        given = [certificate, *([certificate["gaps"]] if "gaps" in certificate else [])]
        self._polytopes = [_Polytope(datapath, each) for each in given]
        self._graphs = [datapath, datapath.ideal][: len(given)]
        inputs = [reals.variable(entry.name, entry.type) for entry in datapath.inputs]
        reals.assertions += [
            reals.within(u, e.least, e.most) for u, e in zip(inputs, datapath.inputs, strict=True)
        ]
        self._states = [[reals.variable(d.name, d.type) for d in graph.delays] for graph in self._graphs]
        self._steps = [
            step(g, reals, state, inputs) for g, state in zip(self._graphs, self._states, strict=True)
        ]

    def queries(self, use_multipliers: bool = False) -> Iterator[tuple[str, list[Term]]]:
        """Each is unsatisfiable, beside the assertions of `reals`, if the certificate is right."""
        reals, terms, polytopes = self.reals, self.reals.terms, self._polytopes
        starts = _with_gaps([graph.initial_state for graph in self._graphs], operator.sub)
        yield "initial", [terms.Bool(not all(map(_Polytope.holds, polytopes, starts)))]
        now, following = (
            _with_gaps(states, lambda ideal, ours: reals.sum((1, -1), (ideal, ours)))
            for states in (self._states, [each.following for each in self._steps])
        )

        @functools.cache
        def assumed(part: int, place: int) -> Term:
            return terms.Not(self._beyond(*polytopes[part].facets[place], now[part], False))

        kept = [self._kept(part) if use_multipliers else set() for part in range(len(polytopes))]
        claimed = [[assumed(part, k) for k in each.claim_needs] for part, each in enumerate(polytopes)]
        yield "claim", [*itertools.chain(*claimed), terms.Or(list(self._failures(any(kept))))]
        for part, polytope in enumerate(polytopes):
            for number, facet in enumerate(polytope.facets):
                if number not in kept[part]:
                    needed = [*claimed[0] * part, *(assumed(part, k) for k in polytope.needs[number])]
                    name = f"{'gap ' * part}facet {number}"
                    yield name, [*needed, self._beyond(*facet, following[part], True)]

    def _kept(self, part: int) -> set[int]:
        """The facets of the states' polytope, or with 1 of the gaps', that their multipliers settle."""
        datapath, certificate, polytope = self._graphs[0], self._certificate, self._polytopes[part]
        if not polytope.multipliers:
            return set()
        try:
            sizes, wrapping = [_rational(size) for size in certificate["sizes"]], certificate["wrapping"]
            if len(sizes) != len(datapath.delays) or not isinstance(wrapping, list) or (part and wrapping):
                return set()
            if part:
                gaps = Gaps(datapath, box_of(datapath, certificate))
                return kept_facets(gaps, polytope.facets, polytope.multipliers, None)
            pieces = Pieces(datapath, wrapping, self._claim.faults, sizes)
            return kept_facets(
                pieces, polytope.facets, polytope.multipliers, sizes if datapath.has_floats else None
            )
        except (NotPiecewise, OverflowError, LookupError, TypeError, ValueError):
            return set()

    def _beyond(self, form: Form, bound: Fraction, state: Sequence[Real], by_a_word: bool) -> Term:
        terms, total = self.reals.terms, self.reals.sum(list(form.values()), [state[place] for place in form])
        if total.whole and by_a_word:
            return terms.LE(terms.Real(bound // 1 + 1), total.term)
        return terms.LT(terms.Real(bound), total.term)

    def _failures(self, uses_pieces: bool) -> Iterator[Term]:
        reals, claim, datapath, result = self.reals, self._claim, self._graphs[0], self._steps[0]
        yield from reals.infinite
        yield from (reals.formula(flag) for name, flag in result.faults.items() if name in claim.faults)
        # What the pieces or `until_fault` took never to wrap must be shown not to.
        for name, flag in itertools.chain(*(each.lost.items() for each in self._steps)):
            node = datapath.by_name[name]
            is_wire = self._until_fault and node.checked and node.when is None
            if is_wire or (uses_pieces and name not in self._certificate["wrapping"]):
                yield reals.formula(flag)
        for name, low, high in claim.bands:
            ends = ((sign, end) for sign, end in ((1, high), (-1, low)) if end is not None)
            size = datapath.types[name].step
            yield from (
                self._beyond({0: sign}, sign * end / size, [result.values[name]], True) for sign, end in ends
            )
        if claim.error is not None and len(self._steps) == 1:
            raise _Malformed("it says nothing of the ideal system")
        for name, sign in itertools.product(datapath.outputs if claim.error is not None else (), (1, -1)):
            most, pair = (claim.error or 0) / datapath.types[name].step, [s.values[name] for s in self._steps]
            yield self._beyond({0: sign, 1: -sign}, most, pair, False)


def _with_gaps(systems: Sequence[Sequence[Any]], less: Callable[[Any, Any], Any]) -> list[Sequence[Any]]:
    """The implementation's state and, if the ideal system's follows it, that one less the first."""
    return [systems[0], *(list(map(less, ideal, systems[0])) for ideal in systems[1:])]


def _rational(text: object) -> Fraction:
    if not isinstance(text, str) or not _RATIONAL.fullmatch(text):
        raise _Malformed(f"{str(text)[:40]!r} is no number")
    return Fraction(text)
