"""Checks an invariant of a datapath: a polytope that holds the initial state, and that no sample leaves.

The certificate lists facets, each `sum of weight * delay <= bound` in the units that the delays hold. With
`ideal`, the ideal system runs beside the implementation, and `ideal_weights` are on its delays. Each
obligation is built from `step` over the reals. `needs` only says which facets to assume, to keep a query
small: assuming fewer is always sound. A facet with `multipliers` may need no query.
"""

import functools
import itertools
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

import z3

from bmc.certificates.controller.responses import Claim
from bmc.certificates.multipliers import kept_facets
from bmc.engines.budget import Budget
from bmc.engines.solvers import smt
from bmc.phrases import counted
from bmc.result import Replay
from encoders.controller.datapath import Datapath
from encoders.controller.domains.pieces import Form, NotPiecewise, Pieces, combined
from encoders.controller.domains.reals import Real, Reals
from encoders.controller.formats import Float
from encoders.controller.step import step
from encoders.transition.system import Term

__all__ = ["METHOD", "Claim", "check", "obligations"]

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
    facets = counted(len(certificate["facets"]), "facet")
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


class _Problem:
    def __init__(self, datapath: Datapath, certificate: Mapping[str, Any], claim: Claim) -> None:
        self._certificate, self._claim = certificate, claim
        self._until_fault = certificate.get("until_fault") is True
        self.reals = reals = Reals(until_fault=self._until_fault)
        self._graphs = [datapath, datapath.ideal][: 1 + (certificate.get("ideal") is True)]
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
        terms, entries = self.reals.terms, self._certificate.get("facets")
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise _Malformed("it has no list of facets")
        facets = [self._facet(entry) for entry in entries]
        start = [value for graph in self._graphs for value in graph.initial_state]
        yield (
            "initial",
            [terms.Bool(any(sum(w * start[i] for i, w in form.items()) > most for form, most in facets))],
        )
        now, following = (
            list(itertools.chain(*part)) for part in (self._states, (s.following for s in self._steps))
        )
        assumed = functools.cache(lambda place: terms.Not(self._beyond(*facets[place], now, False)))

        def needed(entry: Mapping[str, Any]) -> list[Term]:
            places = entry.get("needs", list(range(len(facets))))
            if not isinstance(places, list) or not all(
                type(k) is int and 0 <= k < len(facets) for k in places
            ):
                raise _Malformed("a facet that is needed is not there")
            return list(map(assumed, places))

        kept = self._kept(entries, facets) if use_multipliers else set()
        yield "claim", [*needed(self._certificate), terms.Or(list(self._failures(bool(kept))))]
        for number, entry in enumerate(entries):
            if number not in kept:
                yield f"facet {number}", [*needed(entry), self._beyond(*facets[number], following, True)]

    def _facet(self, entry: Mapping[str, Any]) -> tuple[Form, Fraction]:
        """The ideal system's delays are numbered after the implementation's."""
        names, form = self._graphs[0].state_names, Form()
        for system, key in enumerate(("weights", "ideal_weights")):
            given = entry.get(key, {})
            if not isinstance(given, dict) or not given.keys() <= {
                *names[: len(names) * (system < len(self._graphs))]
            }:
                raise _Malformed("a weight is for no delay")
            form |= {
                system * len(names) + i: _rational(given[name])
                for i, name in enumerate(names)
                if name in given
            }
        return form, _rational(entry.get("bound"))

    def _kept(
        self, entries: Sequence[Mapping[str, Any]], facets: Sequence[tuple[Form, Fraction]]
    ) -> set[int]:
        datapath, certificate = self._graphs[0], self._certificate
        if not (
            given := {k: entry["multipliers"] for k, entry in enumerate(entries) if "multipliers" in entry}
        ):
            return set()
        count, has_floats = (
            len(datapath.delays),
            any(isinstance(each, Float) for each in datapath.types.values()),
        )
        # The pieces' state has the ideal system's distance from the implementation.
        moved = [
            (combined((1, 1), (form, {i - count: w for i, w in form.items() if i >= count})), most)
            for form, most in facets
        ]
        try:
            sizes = [_rational(size) for size in certificate["sizes"]]
            if len(sizes) != count * len(self._graphs) or not isinstance(certificate["wrapping"], list):
                raise _Malformed("it has no size for each delay, or no list of the nodes that wrap")
            domain = Pieces(
                datapath, len(self._graphs) > 1, certificate["wrapping"], self._claim.faults, sizes
            )
            return kept_facets(domain, moved, given, sizes if has_floats else None)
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


def _rational(text: object) -> Fraction:
    if not isinstance(text, str) or not _RATIONAL.fullmatch(text):
        raise _Malformed(f"{str(text)[:40]!r} is no number")
    return Fraction(text)
