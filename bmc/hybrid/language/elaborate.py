"""From parse trees to formulas and programs. A box or a diamond inside a formula becomes first-order."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

from lark import Token

from bmc.errors import suggest
from bmc.hybrid.language.scope import Symbol
from bmc.hybrid.language.terms import Context, TermElaborator
from encoders.hybrid.logic import syntax
from encoders.hybrid.logic.formulas import both, compare, either, implies, negation, quantified
from encoders.hybrid.logic.syntax import FALSE, TRUE, Formula, Program, Term
from encoders.hybrid.programs.modal import diamond

FOR_ALL = ("\\forall", "∀")
ITERATIONS = 32
"""For how many a diamond's loop is followed."""
_RELATIONS: Mapping[str, Any] = {"≤": "<=", "≥": ">=", "≠": "!="}


class Elaborator(TermElaborator):
    def __init__(self, symbols: Mapping[str, Symbol], settings: Mapping[str, Fraction]) -> None:
        super().__init__(symbols, settings)
        self._numbers = itertools.count(1)
        self._modalities = 0
        self._iterations = ITERATIONS
        self.understated = False
        """Whether a diamond was taken to have only some of its runs."""

    def program(self, node: Any, at: Context) -> Program:
        with self._nested(node, at):
            parts = node.children
            match node.data:
                case "sequence" | "block":
                    steps = tuple(self.program(part, at) for part in parts)
                    return steps[0] if len(steps) == 1 else syntax.Block(steps)
                case "program":
                    return syntax.Choice(tuple(self.program(part, at) for part in parts))
                case "assign":
                    return syntax.Assign(self._target(parts[0], at), self.term(parts[1], at))
                case "havoc":
                    return syntax.Assign(self._target(parts[0], at), None)
                case "test":
                    return syntax.Assume(self.formula(parts[0], at))
                case "invoke":
                    return self.program(*self._expansion(node, at, "program"))
                case "loop":
                    return syntax.Loop(self.program(parts[0], at), self._claims(parts[1], at, ()))
                case "ode":
                    return self._ode(node, at)
                case "conditional":
                    then = syntax.Block(
                        (syntax.Assume(self.formula(parts[0], at)), self.program(parts[1], at))
                    )
                    otherwise = syntax.Assume(negation(self.formula(parts[0], at.flipped())))
                    rest = [self.program(parts[2], at)] if parts[2] else []
                    return syntax.Choice((then, syntax.Block((otherwise, *rest))))
            raise at.error("assignments to a derivative are not supported", node)

    def formula(self, node: Any, at: Context) -> Formula:
        with self._nested(node, at):
            found = self._formula(node, at)
        return found if node.data in ("name", "call") else replace(found, text=at.text(node))

    def _formula(self, node: Any, at: Context) -> Formula:
        parts = node.children
        match node.data:
            case "conjunction":
                return both(*(self.formula(part, at) for part in parts))
            case "disjunction":
                return either(*(self.formula(part, at) for part in parts))
            case "negation":
                return negation(self.formula(parts[0], at.flipped()))
            case "implies" | "implied":
                premise, conclusion = parts if node.data == "implies" else parts[::-1]
                return implies(self.formula(premise, at.flipped()), self.formula(conclusion, at))
            case "iff":
                return self._equivalence(node, at)
            case "comparison":
                sign = parts[1].children[0]
                return compare(
                    self.term(parts[0], at), _RELATIONS.get(sign, str(sign)), self.term(parts[2], at)
                )
            case "name" if parts[0] in ("true", "false"):
                return TRUE if parts[0] == "true" else FALSE
            case "name" | "call":
                return self.formula(*self._expansion(node, at, "formula"))
            case "box" | "diamond":
                return self._modal(node, at)
            case "quantified":
                return self._quantified(node, at)
        raise at.error("expected a formula, such as a comparison, but this is a term", node)

    def _target(self, token: Token, at: Context) -> str:
        name = token.removesuffix("'")
        if name in at.bound and name not in at.arguments:
            return at.bound[name]
        if name.endswith("_"):  # KeYmaera X's own auxiliary variables need no declaration.
            self._symbols.setdefault(name, Symbol("term", at.source))
        symbol = self._symbols.get(name)
        if symbol is None and not self._open:
            raise at.error(f"{name} is not declared{suggest(name, self._symbols)}", token)
        if name in at.arguments or (symbol and (symbol.sort != "term" or symbol.parameters or symbol.body)):
            raise at.error(f"{name} is not a variable, so the program cannot change it", token)
        if name in self._settings:
            raise at.error(f"--set fixes only parameters, and the program changes {name}", token)
        self.used[name] = None
        return name

    def _ode(self, node: Any, at: Context) -> syntax.Ode:
        *equations, domain, claims = node.children
        rates: dict[str, Term] = {}
        for token, rate in (equation.children for equation in equations):
            if (name := self._target(token, at)) in rates:
                raise at.error(f"{token} has two equations", token)
            rates[name] = self.term(rate, at)
        inside = self.formula(domain, at) if domain else TRUE
        return syntax.Ode(tuple(rates.items()), inside, self._claims(claims, at, rates))

    def _claims(self, node: Any, at: Context, moving: Collection[str]) -> tuple[Formula, ...]:
        at = replace(at, annotated=moving)
        return tuple(self.formula(claim, at) for claim in node.children) if node else ()

    def _equivalence(self, node: Any, at: Context) -> Formula:
        """Each side is both assumed and claimed, which only a box or a diamond needs to be read twice for."""
        nodes, modalities = self._nodes, self._modalities
        left, right = assumed = [self.formula(part, at) for part in node.children]
        if modalities == self._modalities:
            self._count(self._nodes - nodes, node, at)
        else:
            assumed = [self.formula(part, at.flipped()) for part in node.children]
        first, second = (f"({at.text(part)})" for part in node.children)
        return both(
            replace(implies(assumed[0], right), text=f"{first} -> {second}"),
            replace(implies(assumed[1], left), text=f"{second} -> {first}"),
        )

    def _modal(self, node: Any, at: Context) -> Formula:
        """A box is a diamond, negated inside and out."""
        box = node.data == "box"
        self._modalities += 1
        program = self.program(node.children[0], at.flipped() if box else at)
        goal = self.formula(node.children[1], at)
        may_understate = at.assumed == box or at.annotated is not None
        found, exact = diamond(program, negation(goal) if box else goal, self._iterations * may_understate)
        if not exact and not may_understate:
            raise at.error(
                f"a {node.data} with a loop, or an ODE that has no polynomial solution, is not supported "
                + ("here: only as what the problem claims" if box else "as an assumption"),
                node,
            )
        self.understated |= not exact and at.annotated is None
        return negation(found) if box else found

    def _quantified(self, node: Any, at: Context) -> Formula:
        quantifier, *variables, body = node.children
        bound = {str(name): f"{name}$b{next(self._numbers)}" for name in variables}
        arguments = {name: value for name, value in at.arguments.items() if name not in bound}
        formula = self.formula(body, replace(at, arguments=arguments, bound={**at.bound, **bound}))
        for name in reversed(bound.values()):
            formula = quantified(quantifier in FOR_ALL, name, formula)
        return formula
