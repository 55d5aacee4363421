"""Following an ODE with no solver: exactly where its solution is a polynomial, and elsewhere enclosed."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property

from bmc.hybrid.semantics.enclosure import Enclosure
from bmc.hybrid.semantics.truth import exact_part, ratio, satisfies
from encoders.hybrid.logic import terms
from encoders.hybrid.logic.cases import split_cases
from encoders.hybrid.logic.formulas import (
    atoms,
    both,
    compare,
    conjuncts,
    defined,
    guarded,
    height,
    is_algebraic,
    map_atoms,
    names,
    negation,
    substitute,
)
from encoders.hybrid.logic.intervals import Interval, Real, State, enclose
from encoders.hybrid.logic.polynomial import expand, expand_gap
from encoders.hybrid.logic.roots import has_solution
from encoders.hybrid.logic.syntax import FALSE, TRUE, Compare, Formula, Name, Number, Ode, Term
from encoders.hybrid.programs.flow import Flow, solve

TIME = "tau#"


def motion(ode: Ode, start: Mapping[str, Term]) -> dict[str, Term]:
    """Each variable as a polynomial in `TIME`, for those of which differentiation confirms that it is one."""
    flow = solve(ode, start, lambda stem: Name(TIME if stem == "tau" else f"{stem}#0"))
    rates = dict(ode.rates)
    for now in (flow.now, flow.parabola()[0].now):
        errors = {
            name: expand(now[name]).derivative(TIME) - expand(terms.replace(rates[name], now))
            for name in rates
        }
        if not any(errors.values()) and not any(expand(now[name]).mentions(flow.unsolved) for name in rates):
            return dict(now)
    return {
        name: value for name, value in flow.now.items() if terms.names_in(value).isdisjoint(flow.unsolved)
    }


def domain_of(ode: Ode) -> Formula:
    return both(ode.domain, defined(*(rate for _, rate in ode.rates)))


def stays_in(domain: Formula, paths: Mapping[str, Term], duration: Fraction) -> bool:
    inside = substitute(guarded(domain), paths)
    if TIME not in names(inside):
        return duration >= 0 and satisfies(inside, {})
    during = both(compare(Name(TIME), ">="), compare(Name(TIME), "<=", Number(duration)))
    return duration >= 0 and not any(has_solution(both(during, negation(p)), TIME) for p in conjuncts(inside))


class Motion:
    """The solution from one state in the domain, for any duration up to `until`."""

    def __init__(self, ode: Ode, start: State, equal: Sequence[Compare], until: Fraction, order: int) -> None:
        """The sides of the comparisons in `equal` are equal at the start. `order` is an enclosure's."""
        self._ode, self._start, self._equal, self._until, self._order = ode, start, equal, until, order
        self._rates = dict(ode.rates)
        self._paths = motion(ode, {name: Name(name) for name in start} | exact_part(start))

    def at(self, time: Real) -> dict[str, Real]:
        if not time:
            return dict(self._start)
        values = {**self._start, TIME: time}
        solved = {name: enclose(self._paths[name], values) for name in self._rates if name in self._paths}
        return {**(self._start if len(solved) == len(self._rates) else self._enclosure.at(time)), **solved}

    def stays(self, duration: Real, event: Compare | None, side: int) -> bool:
        """Whether it stays in its domain. Raises `Inexact` if that is unclear.

        With an `event`, it ends as soon, within `duration`, as that comparison's gap is zero and not of the
        sign `side`.
        """
        if not isinstance(duration, Interval):
            exact = [part for part in conjuncts(domain_of(self._ode)) if self._is_exact(part)]
            if not stays_in(both(*exact), self._paths, duration):
                return False
            # From here on only the others need an enclosure, which cannot tell a touch from a crossing.
            others = both(*(part for part in conjuncts(domain_of(self._ode)) if part not in exact))
        else:
            others = domain_of(self._ode)
        if (domain := self._changing(others)) == TRUE:
            return True
        ratios = {atom: ratio(atom, event) for atom in atoms(domain)} if event else {}
        ending = {atom: [0, side if r > 0 else -side] for atom, r in ratios.items() if r}
        return self._enclosure.stays(domain, duration, self._equal, ending)

    def kept(self) -> list[Compare]:
        """Those of the equalities at the start that last."""
        return [atom for atom in self._equal if self._keeps_sign(atom)]

    @cached_property
    def _enclosure(self) -> Enclosure:
        watched = atoms(self._changing(domain_of(self._ode)))
        return Enclosure(self._ode.rates, watched, self._start, self._until, self._order)

    def _is_exact(self, formula: Formula) -> bool:
        if not names(formula) <= self._paths.keys():
            return False
        along = substitute(formula, self._paths)
        return names(along) <= {TIME} and is_algebraic(along)

    def _changing(self, formula: Formula) -> Formula:
        """The formula, with each comparison that the motion cannot change replaced by its truth."""

        def settled(atom: Compare) -> Formula:
            if not self._keeps_sign(atom):
                return atom
            return TRUE if satisfies(atom, self._start, self._equal) else FALSE

        parts = (part for part in conjuncts(formula) if not names(part).isdisjoint(self._rates))
        if height(formula := both(*parts)):
            raise terms.Inexact("a quantifier cannot be evaluated on enclosures")
        return map_atoms(split_cases(guarded(formula), self._rates), settled)

    def _keeps_sign(self, atom: Compare) -> bool:
        """Whether its gap is a Darboux polynomial: one that divides its own derivative."""
        fixed = {name: value for name, value in exact_part(self._start).items() if name not in self._rates}
        flow = Flow(TIME, {}, {}, {x: expand(rate).replace(fixed) for x, rate in self._ode.rates}, {})
        if flow.smooth(polynomial := expand_gap(atom).replace(fixed)) != TRUE:
            return False
        rate = flow.derivative(polynomial)
        return not rate or not rate - rate.quotient(polynomial) * polynomial
