"""The motion that an ODE causes: solved where it is a polynomial in time, and left open elsewhere."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction

from encoders.hybrid.logic.formulas import both, compare, conjuncts, names, substitute
from encoders.hybrid.logic.polynomial import Opaque, Polynomial, constant, expand, total, variable
from encoders.hybrid.logic.syntax import (
    FALSE,
    ONE,
    ZERO,
    Formula,
    Name,
    Number,
    Ode,
    Program,
    Term,
    old,
    primed,
    statements,
)
from encoders.hybrid.logic.terms import PIECEWISE, add, apply, divide, multiply, names_in, power, replace


@dataclass(frozen=True)
class Flow:
    """The symbol `time` is read both as any moment of the motion and as its duration."""

    time: str
    start: Mapping[str, Term]
    """Each variable's value as the motion starts; one that is absent is its own name."""
    now: Mapping[str, Term]
    """Each variable's value at `time`. An unsolved one is a symbol of its own."""
    rates: Mapping[str, Polynomial]
    """The derivative of each symbol that moves: `time`, and those of the unsolved variables."""
    origin: Mapping[str, Term]
    """The first value of each symbol that moves."""

    @property
    def unsolved(self) -> list[str]:
        return [symbol for symbol in self.rates if symbol != self.time]

    def derivative(self, polynomial: Polynomial) -> Polynomial:
        """The Lie derivative, wherever `smooth` holds of the polynomial."""
        inner = ((factor, self._rate(factor)) for factor in polynomial.hidden(self.rates))
        return total(polynomial.derivative(symbol) * rate for symbol, rate in (*self.rates.items(), *inner))

    def smooth(self, polynomial: Polynomial) -> Formula:
        """Where each function in it, of anything that moves, has a derivative."""
        conditions = []
        for factor in polynomial.hidden(self.rates):
            operator, (first, *rest) = factor.term.operator, factor.term.arguments
            if operator in PIECEWISE or (operator == "pow" and not names_in(rest[0]).isdisjoint(self.rates)):
                return FALSE
            conditions += [self.smooth(expand(argument)) for argument in factor.term.arguments]
            if operator in ("/", "pow"):
                conditions.append(compare(rest[0], "!=") if operator == "/" else compare(first, ">"))
        return both(*conditions)

    def _rate(self, factor: Opaque) -> Polynomial:
        """By the chain rule."""
        first, last = factor.term.arguments[0], factor.term.arguments[-1]
        match factor.term.operator:
            case "/":
                return -(variable(factor) ** 2) * self.derivative(expand(last))
            case "pow" if isinstance(last, Number) and last.value.numerator == 1:
                outer = expand(multiply(last, power(divide(ONE, factor.term), last.value.denominator - 1)))
            case "pow":
                outer = expand(divide(multiply(last, factor.term), first))
            case "sin":
                outer = expand(apply("cos", first))
            case "cos":
                outer = -expand(apply("sin", first))
            case "exp":
                outer = variable(factor)
            case _:
                return Polynomial()
        return outer * self.derivative(expand(first))

    def initially(self, formula: Formula) -> Formula:
        return substitute(formula, self.origin)

    def solved_part(self, formula: Formula) -> Formula:
        """The conjuncts that depend on nothing that moves but `time`."""
        return both(*(part for part in conjuncts(formula) if names(part).isdisjoint(self.unsolved)))

    def claim(self, ode: Ode, claim: Formula) -> Formula:
        """One of the ODE's annotations, said of this motion."""
        rates = dict(ode.rates)
        values = dict(self.now)
        for name in (symbol.removeprefix("old(").removesuffix(")") for symbol in names(claim)):
            values[old(name)] = self.start.get(name, Name(name))
        for name, rate in rates.items():
            values[primed(name)] = replace(rate, self.now)
        return substitute(claim, values)

    def parabola(self) -> tuple["Flow", Formula]:
        """The solved flow in which each unsolved variable follows its Taylor polynomial of degree 2, and the
        condition under which that is the true motion, as for a steered car that goes straight."""
        smooth = not any(rate.hidden(self.rates) for rate in self.rates.values())
        time, paths = variable(self.time), {}
        for symbol in self.unsolved:
            speed = self.rates[symbol] if smooth else Polynomial()
            bend = self.derivative(speed) * Fraction(1, 2)
            change = speed.replace(self.origin) * time + bend.replace(self.origin) * time**2
            paths[symbol] = add(self.origin[symbol], change.term_in(self.time))
        errors = (
            expand(path).derivative(self.time) - self.rates[s].replace(paths) for s, path in paths.items()
        )
        exact = both(*(part.compared("=") for error in errors for part in error.by_powers(self.time)))
        now = {name: replace(value, paths) for name, value in self.now.items()}
        flow = Flow(self.time, self.start, now, {self.time: constant(1)}, {self.time: ZERO})
        return flow, exact if smooth else FALSE


def solve(ode: Ode, start: Mapping[str, Term], fresh: Callable[[str], Name]) -> Flow:
    """Integrates, in dependency order, each rate that is a polynomial in variables already solved."""
    time = fresh("tau").name
    symbols = {name: fresh(name) for name, _ in ode.rates}
    now = {**start, **symbols}
    rates = {symbols[name].name: expand(replace(rate, now)) for name, rate in ode.rates}
    origin = {symbol.name: start.get(name, Name(name)) for name, symbol in symbols.items()}
    while ready := [s for s, rate in rates.items() if not rate.mentions(rates) and not rate.hidden([time])]:
        solved = {s: add(origin.pop(s), rates.pop(s).integral(time).term_in(time)) for s in ready}
        rates = {symbol: rate.replace(solved) for symbol, rate in rates.items()}
        now = {name: replace(value, solved) for name, value in now.items()}
    return Flow(time, start, now, {time: constant(1), **rates}, {time: ZERO, **origin})


def has_unsolved(program: Program) -> bool:
    """Whether one of its ODEs has no polynomial solution."""
    odes = (statement for statement in statements(program) if isinstance(statement, Ode))
    return any(solve(ode, {}, lambda stem: Name(f"{stem}#")).unsolved for ode in odes)
