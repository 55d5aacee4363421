"""Eliminating existential quantifiers so that the result stays readable, with a witness for each.

The quantifiers are pushed inwards. A symbol then goes by the one-point rule, by solving an equation of degree
1 or 2 (virtual substitution), or by pairing its bounds (Fourier-Motzkin). Each step leaves a
`Lemma`, so that a solver can confirm the result without meeting a quantifier.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial, reduce

from encoders.hybrid.logic import terms
from encoders.hybrid.logic.cases import solved_for, split_cases
from encoders.hybrid.logic.formulas import (
    MIRRORED,
    atoms,
    both,
    compare,
    conjuncts,
    either,
    gap_relation,
    implies,
    joined,
    map_atoms,
    names,
    negation,
    substitute,
)
from encoders.hybrid.logic.polynomial import Polynomial, cleared, constant, expand_gap, series, variable
from encoders.hybrid.logic.syntax import (
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Compare,
    Formula,
    Name,
    Or,
    Quantified,
    Relation,
    Term,
)


@dataclass(frozen=True)
class Lemma:
    """`after` says that `before` is true of some value of `symbol`, and then one of `witnesses` is such."""

    symbol: str
    before: Formula
    after: Formula
    witnesses: tuple[Term, ...]
    """None are known where the step was left to a solver."""
    definition: Formula = TRUE
    """Of a square root that the witnesses mention. Some value always satisfies it."""
    given: Formula = TRUE
    """What is known where the step is taken. It does not mention the symbol."""
    equation: Formula | None = None
    """A conjunct of `before`, where `after` is just the rest with that equation's solution put in."""

    def exactness(self) -> tuple[Formula, Formula]:
        if self.equation is not None:
            return self.equation, compare(Name(self.symbol), "=", self.witnesses[0])
        return both(self.given, self.before), self.after

    def validity(self) -> tuple[Formula, Formula]:
        """As premise and conclusion."""
        cases = (substitute(self.before, {self.symbol: witness}) for witness in self.witnesses)
        return both(self.given, self.after, self.definition), either(*cases)


class Stuck(Exception):
    """No rule removes this symbol."""


def _give_up(symbol: str, formula: Formula) -> Formula:
    raise Stuck(symbol)


class Elimination:
    def __init__(
        self,
        possible: Callable[[Formula], bool] = lambda formula: formula != FALSE,
        last_resort: Callable[[str, Formula], Formula] = _give_up,
        constants: Collection[str] = (),
    ) -> None:
        """`possible` is false only of formulas that cannot hold. A hard case that needs a product of
        `constants` to be zero is left out, and named in `provisos`."""
        self._oracle = possible
        self._given: Formula = TRUE
        self._last_resort = last_resort
        self._constants = constants
        self.lemmas: list[Lemma] = []
        self.provisos: list[Formula] = []
        """The result implies the formula that it came from, and is equivalent to it where these hold."""

    def without_quantifiers(self, formula: Formula) -> Formula:
        if isinstance(formula, Compare):
            return formula
        if not isinstance(formula, Quantified):
            return joined(type(formula), map(self.without_quantifiers, formula.parts))
        body = self.without_quantifiers(formula.body)
        if formula.every:
            return negation(self.exists([formula.variable], negation(body)))
        return self.exists([formula.variable], body)

    def exists(self, symbols: Collection[str], formula: Formula) -> Formula:
        if isinstance(formula, Or):
            return either(*(self.exists(symbols, part) for part in formula.parts))
        parts = conjuncts(formula)
        users: dict[str, list[Formula]] = {}
        for part in parts:
            for symbol in sorted(names(part).intersection(symbols)):
                users.setdefault(symbol, []).append(part)
        if not users:
            return formula
        if solutions := list(_one_points(users)):
            _, symbol, equation, value = min(solutions, key=lambda found: found[0])
            changed = {p: TRUE if p is equation else substitute(p, {symbol: value}) for p in users[symbol]}
            after = both(*changed.values())
            self.lemmas.append(Lemma(symbol, both(*changed), after, (value,), equation=equation))
            return self.exists(symbols, both(*(changed.get(part, part) for part in parts)))
        for part in parts:
            own = [symbol for symbol, found in users.items() if found == [part]]
            if isinstance(part, Or) and own and len(own) == len(names(part).intersection(users)):
                with self._beside(parts, own):
                    inner = self.exists(own, part)
                return self.exists(symbols, both(*(inner if p is part else p for p in parts)))
        symbol = min(users, key=lambda symbol: _difficulty(symbol, users[symbol]))
        with self._beside(parts, [symbol]):
            result = self._remove(symbol, users[symbol])
        first = parts.index(users[symbol][0])
        others = (part for part in parts[first:] if part not in users[symbol])
        return self.exists(symbols, both(*parts[:first], result, *others))

    def _remove(self, symbol: str, parts: Sequence[Formula]) -> Formula:
        formula = both(*parts)
        if not self._possible(formula):
            return FALSE
        if (split := split_cases(formula, [symbol])) != formula:
            return self.exists([symbol], split)
        if any(expand_gap(atom).hidden([symbol]) for atom in atoms(formula)):
            return self._noted(Lemma(symbol, formula, self._last_resort(symbol, formula), ()))
        equations = _equations(symbol, parts)
        if equations and len(equations[0][1]) == 2:
            return self._solve(symbol, parts, *equations[0])
        # A split that brings out an equation settles the symbol, and spares the other splits.
        for part in sorted(parts, key=lambda part: not _equations(symbol, list(atoms(part)))):
            if cases := _cases(part):
                branches = (both(*(case if p is part else p for p in parts)) for case in cases)
                return either(*(self.exists([symbol], b) for b in branches if self._possible(b)))
        if equations and len(equations[0][1]) == 3:
            return self._solve(symbol, parts, *equations[0])
        if all(len(expand_gap(atom).by_powers(symbol)) <= 2 for atom in atoms(formula)):
            return self._pair_bounds(symbol, list(atoms(formula)))
        return self._noted(Lemma(symbol, formula, self._last_resort(symbol, formula), ()))

    def _solve(
        self, symbol: str, parts: Sequence[Formula], equation: Compare, coefficients: list[Polynomial]
    ) -> Formula:
        """By the equation's roots if its leading coefficient is not zero, and else by what is left of it."""
        lead = coefficients[-1]
        rest = both(*(part for part in parts if part is not equation))
        nonzero = _nonzero(lead)
        before = both(nonzero, *parts)
        if len(coefficients) == 2:
            after = map_atoms(rest, lambda atom: self._at_ratio(atom, symbol, -coefficients[0], lead))
            witness = terms.divide((-coefficients[0]).term(), lead.term())
            regular = self._noted(Lemma(symbol, before, both(nonzero, after), (witness,)))
        else:
            regular = self._noted(_by_roots(symbol, before, rest, coefficients))
        lower = series(coefficients[:-1], variable(symbol)).compared("=")
        cases = [regular]
        for condition in conjuncts(nonzero):
            degenerate = both(negation(condition), substitute(both(lower, rest), _vanishing(condition)))
            hard = any(len(expand_gap(atom).by_powers(symbol)) > 2 for atom in atoms(degenerate))
            if hard and names(condition) <= set(self._constants) and self._possible(degenerate):
                self.provisos.append(condition)
            elif self._possible(degenerate):
                cases.append(self.exists([symbol], degenerate))
        return either(*cases)

    def _at_ratio(self, atom: Compare, symbol: str, top: Polynomial, bottom: Polynomial) -> Formula:
        """The comparison at top/bottom, without a division."""
        coefficients, relation = expand_gap(atom).by_powers(symbol), gap_relation(atom)
        if symbol not in names(atom):
            return atom
        value = cleared(coefficients, top, bottom)
        for piece, exponent in _pieces(bottom):
            powers = exponent * (len(coefficients) - 1)
            while piece.as_number() is None and value and not value - (part := value.quotient(piece)) * piece:
                value, powers = part, powers - 1
            if powers % 2 and relation in (">", ">="):
                value = value * (self._sign(piece) or piece)
        return value.compared(relation)

    def _pair_bounds(self, symbol: str, bounds: Sequence[Compare], signs: Sequence[int] = ()) -> Formula:
        """A value exists if each lower bound is below each upper one, for some `signs` of their slopes."""
        lines = [[*expand_gap(bound).by_powers(symbol), Polynomial()][:2] for bound in bounds]
        relations: dict[int, Relation] = {1: ">", -1: "<", 0: "="}
        known = both(*(line[1].compared(relations[sign]) for line, sign in zip(lines, signs, strict=False)))
        if not self._possible(known):
            return FALSE
        if len(signs) < len(bounds):
            return either(*(self._pair_bounds(symbol, bounds, [*signs, sign]) for sign in relations))
        sides: dict[int, list[tuple[Term, bool]]] = {1: [], -1: []}
        after = [known]
        for bound, (offset, slope), sign in zip(bounds, lines, signs, strict=True):
            if sign:
                sides[sign].append((_ratio(-offset, slope), gap_relation(bound) == ">"))
            else:
                after.append(offset.compared(gap_relation(bound)))
        after += [compare(low, "<" if a or b else "<=", high) for low, a in sides[1] for high, b in sides[-1]]
        witness = _between([low for low, _ in sides[1]], [high for high, _ in sides[-1]])
        return self._noted(Lemma(symbol, both(known, *bounds), both(*after), (witness,)))

    def _sign(self, polynomial: Polynomial) -> int:
        """Its sign wherever it is not zero, or 0 if that is not known."""
        if not self._possible(polynomial.compared("<")):
            return 1
        return 0 if self._possible(polynomial.compared(">")) else -1

    @contextmanager
    def _beside(self, parts: Sequence[Formula], symbols: Collection[str]) -> Iterator[None]:
        """The comparisons next to a quantifier hold inside it, and rule out many of its cases."""
        outer = self._given
        self._given = both(
            outer, *(p for p in parts if isinstance(p, Compare) and names(p).isdisjoint(symbols))
        )
        yield
        self._given = outer

    def _possible(self, formula: Formula) -> bool:
        return formula != FALSE and self._oracle(both(self._given, formula))

    def _noted(self, lemma: Lemma) -> Formula:
        self.lemmas.append(replace(lemma, given=self._given))
        return lemma.after


def _equations(symbol: str, parts: Sequence[Formula]) -> list[tuple[Compare, list[Polynomial]]]:
    """Each with its coefficients by the symbol's powers, simplest first."""
    found = [
        (part, coefficients)
        for part in parts
        if isinstance(part, Compare)
        and part.relation == "="
        and not expand_gap(part).hidden([symbol])
        and len(coefficients := expand_gap(part).by_powers(symbol)) > 1
    ]
    return sorted(found, key=lambda pair: (len(pair[1]), len(pair[1][-1].factors())))


def _one_points(users: dict[str, list[Formula]]) -> Iterator[tuple[tuple[bool, int], str, Compare, Term]]:
    """Equations that give a symbol's value outright, with a rank: names before numbers before terms."""
    for symbol, parts in users.items():
        for equation in (part for part in parts if isinstance(part, Compare) and part.relation == "="):
            for value in solved_for(equation, symbol).values():
                size = 0 if isinstance(value, Name) else sum(1 for _ in terms.subterms(value))
                yield (not terms.names_in(value).isdisjoint(users), size), symbol, equation, value


def _difficulty(symbol: str, parts: Sequence[Formula]) -> tuple[int, int]:
    equations = _equations(symbol, parts)
    return 0 if equations and len(equations[0][1]) == 2 else 1 if len(parts) > 1 else 2, len(parts)


def _cases(formula: Formula) -> tuple[Formula, ...]:
    if isinstance(formula, Compare) and formula.relation == "!=":
        return compare(formula.left, "<", formula.right), compare(formula.left, ">", formula.right)
    return formula.parts if isinstance(formula, Or) else ()


def _pieces(polynomial: Polynomial) -> list[tuple[Polynomial, int]]:
    """Factors, each with its exponent. Only a single summand is taken apart."""
    if len(polynomial.coefficients) > 1:
        return [(polynomial, 1)]
    [(monomial, value)] = polynomial.coefficients.items()
    return [(constant(value), 1), *((variable(factor), exponent) for factor, exponent in monomial)]


def _nonzero(polynomial: Polynomial) -> Formula:
    return both(*(piece.compared("!=") for piece, _ in _pieces(polynomial)))


def _vanishing(nonzero: Formula) -> dict[str, Term]:
    """A substitution that is true where the condition is false, if there is a simple one."""
    solutions = (solved_for(atom, name) for atom in atoms(nonzero) for name in sorted(names(atom)))
    return next(filter(None, solutions), {})


def _ratio(top: Polynomial, bottom: Polynomial) -> Term:
    scale = bottom.as_number()
    return (top * (1 / scale)).term() if scale else terms.divide(top.term(), bottom.term())


def _between(lows: Sequence[Term], highs: Sequence[Term]) -> Term:
    low = reduce(lambda a, b: terms.apply("max", a, b), lows) if lows else None
    high = reduce(lambda a, b: terms.apply("min", a, b), highs) if highs else None
    if low is None or high is None:
        return terms.add(low, ONE) if low else terms.subtract(high, ONE) if high else ZERO
    return terms.multiply(terms.number(Fraction(1, 2)), terms.add(low, high))


def _by_roots(symbol: str, before: Formula, rest: Formula, coefficients: list[Polynomial]) -> Lemma:
    c, b, a = coefficients
    square, root = b * b - a * c * 4, variable(f"root({symbol})")

    def at_root(atom: Compare, sign: int) -> Formula:
        """The comparison at (-b + sign*root)/2a, which has the sign of p + q*root."""
        if symbol not in names(atom):
            return atom
        parts = expand_gap(atom).by_powers(symbol)
        even = [*parts, Polynomial()] if len(parts) % 2 == 0 else parts
        powers = cleared(even, root * sign - b, a * 2).by_powers(f"root({symbol})")
        return _with_root(
            series(powers[::2], square), series(powers[1::2], square), square, gap_relation(atom)
        )

    cases = [map_atoms(rest, partial(at_root, sign=sign)) for sign in (1, -1)]
    real = square.compared(">=")
    witnesses = tuple(_ratio(root * sign - b, a * 2) for sign in (1, -1))
    definition = implies(real, both(root.compared(">="), (root * root - square).compared("=")))
    return Lemma(symbol, before, both(_nonzero(a), real, either(*cases)), witnesses, definition)


def _with_root(p: Polynomial, q: Polynomial, square: Polynomial, relation: Relation) -> Formula:
    """How p + q*sqrt(square) compares with zero."""
    if not q:
        return p.compared(relation)
    excess = p * p - q * q * square
    if relation in ("=", "!="):
        zero = both((p * q).compared("<="), excess.compared("="))
        return zero if relation == "=" else negation(zero)
    by_root = both(q.compared(">="), either(p.compared(relation), excess.compared(MIRRORED[relation])))
    return either(both(p.compared(relation), excess.compared(relation)), by_root)
