"""A sandbox's fallback, proved to pass the monitor wherever the controller can come to run.

Candidates are the monitor's ways, with each free value kept, zero or at a limit. States at which earlier
candidates failed rule out most of them, and z3 proves the next or gives one more such state. If no single
candidate serves, several share the states between them.
"""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction

from bmc.engines.solvers.smt import Outcome
from bmc.errors import InputError
from bmc.hybrid.explain import rounded
from bmc.hybrid.model import Model, Values
from bmc.hybrid.modelplex.derive import NotDerived, projected
from bmc.hybrid.proof.prover import Answer, Prover
from bmc.hybrid.read import discrete_program
from bmc.source import Source
from encoders.hybrid.logic.formulas import (
    both,
    compare,
    conjuncts,
    defined,
    either,
    gap_relation,
    guarded,
    holds,
    map_atoms,
    names,
    negation,
    substitute,
)
from encoders.hybrid.logic.polynomial import expand_gap
from encoders.hybrid.logic.syntax import FALSE, ONE, TRUE, ZERO, Compare, Formula, Name, Number, Term, post
from encoders.hybrid.logic.terms import names_in
from encoders.hybrid.logic.text import formula_text, term_text
from encoders.hybrid.modelplex.conditions import conditions_of
from encoders.hybrid.modelplex.step import Step
from encoders.hybrid.modelplex.ways import MOST_WAYS, Way, bounds_on
from encoders.hybrid.programs.execution import Path

_MOST_ROUNDS = 30
_MOST_CANDIDATES = 40
"""Of one way, at one time."""


@dataclass(frozen=True)
class Case:
    """The fallback takes the first case whose `test` holds."""

    test: Formula
    values: Mapping[str, Term]
    proved: Formula
    """The rest of what the monitor asks of those values, which holds in every reachable state."""

    def text(self) -> str:
        changes = (f"{name} := {term_text(v)};" for name, v in self.values.items() if v != Name(name))
        test = [] if self.test == TRUE else [f"?{formula_text(self.test)};"]
        return " ".join([*test, *changes]) or "?true;"


@dataclass(frozen=True)
class _Candidate:
    asked: Formula
    """The tests of the user's program that lead to it."""
    guard: Formula
    values: tuple[tuple[str, Term], ...]

    @property
    def condition(self) -> Formula:
        return both(self.asked, self.guard)


class Search:
    def __init__(
        self,
        model: Model,
        monitor: Formula,
        ways: Sequence[Way],
        reached: Formula,
        sensed: Callable[[Formula], Formula],
        prover: Prover,
    ) -> None:
        """`reached` is about the readings, and `sensed` gives what they must satisfy for a guard to hold."""
        self._model = model
        self._monitor = monitor
        self._ways = sorted(
            ways, key=lambda way: (len(way.free), sum(v != Name(n) for n, v in way.values.items()))
        )
        self._reached = reached
        self._sensed = sensed
        self._prover = prover
        self._points: list[Values] = []

    def fallback(self, text: str | None) -> list[Case]:
        """`text` is the user's program, if there is one."""
        paths = [Path()]
        if text is not None:
            program = discrete_program(self._model, Source.of("the fallback", text))
            paths = Step(None, MOST_WAYS).run(program, paths)
        chosen = self._single(paths, text is not None) or self._several(paths, text)
        return [self._case(candidate) for candidate in chosen]

    def _single(self, paths: Sequence[Path], own: bool) -> list[_Candidate]:
        tried: set[_Candidate] = set()
        for _ in range(_MOST_ROUNDS if len(paths) == 1 else 0):
            fresh = (c for c in self._candidates(paths, own, self._points) if c not in tried)
            if (candidate := next(fresh, None)) is None:
                break
            tried.add(candidate)
            answer = self._prover.patiently([self._reached, negation(candidate.condition)])
            if answer.outcome is Outcome.UNSAT:
                return [candidate]
            self._note(answer)
        return []

    def _several(self, paths: Sequence[Path], text: str | None) -> list[_Candidate]:
        chosen: list[_Candidate] = []
        for _ in range(_MOST_ROUNDS + len(paths)):
            answer = self._prover.settle([self._reached, negation(either(*(c.condition for c in chosen)))])
            if answer.outcome is Outcome.UNSAT:
                return chosen
            self._note(answer)
            found = [
                c for c in self._candidates(paths, text is not None, self._points[-1:]) if c not in chosen
            ]
            if not found:
                break
            chosen.append(max(found, key=lambda c: sum(holds(c.condition, point) for point in self._points)))
        raise self._refusal(paths, text)

    def _note(self, answer: Answer) -> None:
        if answer.model is not None:
            self._points.append({name: answer.value(name)[0] for name in self._model.variables})

    def _candidates(self, paths: Sequence[Path], own: bool, points: Sequence[Values]) -> Iterator[_Candidate]:
        """Those that pass at the points. The user's are completed with as little as serves."""
        for path in paths:
            asked = both(*path.facts)
            if not all(holds(asked, point) for point in points):
                continue
            set_ = {post(name): value for name, value in path.store.items()}
            for way in self._ways:
                fixed = way.at({post(name): set_[post(name)] for name in way.free if post(name) in set_})
                for filled in itertools.islice(self._filled(fixed, points), _MOST_CANDIDATES):
                    candidate = self._candidate(asked, filled, path.store)
                    if candidate.guard != FALSE and all(holds(candidate.guard, point) for point in points):
                        yield candidate

    def _candidate(self, asked: Formula, way: Way, own: Mapping[str, Term]) -> _Candidate:
        values = {**way.values, **own}
        guard = way.guard
        if values != way.values:
            after = {post(name): value for name, value in values.items()}
            guard = substitute(guarded(self._monitor), after)
        guard = self._sensed(both(defined(*values.values()), map_atoms(guard, _folded)))
        return _Candidate(asked, guard, tuple(values.items()))

    def _filled(self, way: Way, points: Sequence[Values]) -> Iterator[Way]:
        """The way with a term for each free value, as long as what is settled passes at the points."""
        symbols = set(map(post, way.free))
        parts = conjuncts(way.guard)
        settled = self._sensed(both(*(part for part in parts if names(part).isdisjoint(symbols))))
        if not all(holds(settled, point) for point in points):
            return
        if not way.free:
            yield way
            return
        name = way.free[0]
        choices: list[Term] = [Name(name)]
        # A fallback does not place what the plant moves: that is measured, as an obstacle's position is.
        if name not in self._model.moving:
            limits = sorted(bounds_on(post(name), parts), key=lambda limit: -limit[1])
            choices += [ZERO, *(limit for limit, _ in limits if names_in(limit).isdisjoint(symbols)), ONE]
        for choice in dict.fromkeys(choices if post(name) in names(way.guard) else choices[:1]):
            yield from self._filled(way.at({post(name): choice}), points)

    def _case(self, candidate: _Candidate) -> Case:
        parts, known = conjuncts(candidate.guard), [self._reached, candidate.asked]
        proved = [
            part
            for part in parts
            if self._prover.patiently([*known, negation(part)]).outcome is Outcome.UNSAT
        ]
        test = both(candidate.asked, *(part for part in parts if part not in proved))
        return Case(test, dict(candidate.values), both(*proved))

    def _refusal(self, paths: Sequence[Path], text: str | None) -> InputError:
        """Names what the candidate that comes nearest breaks, at the last state that none could serve."""
        model, point = self._model, self._points[-1]
        if (needed := self._for_any_decision(point)) is not None:
            advice = self._advice(needed, "give the controller a branch for such states")
            return model.error(
                "no fallback can serve, since the model's controller has a decision only if "
                f"{formula_text(needed)}, which is false where {_state(point, names(needed))}. {advice}"
            )
        near = [c for c in self._candidates(paths, text is not None, []) if holds(c.asked, point)]
        if not near:
            where = _state(point, names(*(fact for path in paths for fact in path.facts)) or set(point))
            what = "has no branch" if text else "can be left with no decision"
            return model.error(f"the {'fallback' if text else 'controller'} {what} where {where}")

        def failing(candidate: _Candidate) -> list[Formula]:
            return [part for part in conjuncts(candidate.guard) if not holds(part, point)]

        def distance(candidate: _Candidate) -> tuple[int, int]:
            return len(failing(candidate)), sum(not holds(candidate.guard, other) for other in self._points)

        best = min(near, key=distance)
        broken = both(*failing(best))
        if broken == TRUE:
            return model.error(f"no fallback of up to {_MOST_ROUNDS} cases was found; give one")
        nearest = both(*conditions_of(TRUE, broken, {}).broken(point))
        action = Case(TRUE, dict(best.values), TRUE).text()
        advice = self._advice(nearest, "give a fallback that serves there")
        subject = "the fallback" if text else "no fallback was given, and the nearest of the model's own,"
        return model.error(
            f"{subject} `{action}` can fail the monitor: it needs {formula_text(nearest)}, which is false "
            f"where {_state(point, names(nearest))}. {advice}"
        )

    def _for_any_decision(self, point: Values) -> Formula | None:
        """What every decision needs and the state lacks, if there is such a thing."""
        numbers = {name: Number(value) for name, value in point.items()}
        if self._prover.solve([substitute(guarded(self._monitor), numbers)]).outcome is Outcome.UNSAT:
            with contextlib.suppress(NotDerived):
                some = projected(self._model, self._prover, self._monitor, set(map(post, self._model.state)))
                return next((part for part in conjuncts(some.formula) if not holds(part, point)), None)
        return None

    def _advice(self, needed: Formula, other: str) -> str:
        model, prover = self._model, self._prover
        if names(needed) <= set(model.constants):
            return f"Add that to the initial condition, or {other}"
        if prover.solve([model.init, self._reached, negation(needed)]).outcome is Outcome.SAT:
            return f"A run can start so. Add that to the initial condition and the @invariant, or {other}"
        return f"If no run gets there, add that to the loop's @invariant; if one does, {other}"


def _folded(atom: Compare) -> Formula:
    """A value at its own limit is within it, however the two round."""
    if (difference := expand_gap(atom).as_number()) is None:
        return atom
    return both(defined(atom.left, atom.right), compare(Number(difference), gap_relation(atom)))


def _state(point: Mapping[str, Fraction], wanted: set[str]) -> str:
    return ", ".join(f"{name} = {rounded(value):g}" for name, value in point.items() if name in wanted)
