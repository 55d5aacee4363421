"""A certificate's obligations about a system's own terms, as formulas that have no solution."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import z3

from bmc.certificates.transition.induction import Certificate, Malformed, Part
from bmc.engines.solvers.smt import printable
from bmc.engines.solvers.z3terms import Converter, Expr, Substitution
from encoders.transition.circuit import AND
from encoders.transition.structure import width
from encoders.transition.system import Goal, Term, Variable


def formulas(goal: Goal, certificate: Certificate) -> Iterator[tuple[str, Expr]]:
    steps = _Steps(goal, certificate)
    for name, statements in certificate.obligations():
        broken = z3.BoolVal(False)
        for verb, part, at in reversed(statements):
            formula = steps.formula(part, at)
            broken = z3.And(formula, broken) if verb == "assume" else z3.Or(z3.Not(formula), broken)
        yield name, broken


class _Steps:
    """Each step has its own copy of every variable, and of every next value."""

    def __init__(self, goal: Goal, certificate: Certificate) -> None:
        system, convert = goal.system, Converter()
        terms, named = system.env.formula_manager, {variable.name: variable for variable in system.variables}
        table = certificate.table(
            terms.TRUE(),
            terms.Not,
            lambda name, place: _bit(terms, named[name], place),
            lambda gate, known: (terms.And if len(gate) == AND else terms.Ite)(*(known[x] for x in gate)),
        )
        lemma = terms.And(terms.Or(table[literal] for literal in clause) for clause in certificate.clauses)
        parts = {"init": system.init, "invar": system.invar, "trans": system.trans}
        self._parts = {name: convert(terms.And(conjuncts)) for name, conjuncts in parts.items()}
        self._parts["safe"] = z3.Not(convert(goal.target))
        variables = [named[name].now for name in certificate.variables]
        self._parts["lemma"] = z3.And(
            convert(lemma), _parsed(certificate.formula, list(map(convert, variables)))
        )
        nexts = {variable.now: variable.next for variable in system.states}
        state = [*variables, *(table[literal] for literal in certificate.state)]
        if (
            not system.env.fvo.get_free_variables(terms.And(terms.EqualsOrIff(x, x) for x in state))
            <= nexts.keys()
        ):
            raise Malformed("an input is no part of the state")
        advance = Substitution(list(map(convert, nexts)), list(map(convert, nexts.values())))
        self._links = {
            "link": [(convert(now), convert(later)) for now, later in nexts.items()],
            "forgetful link": [(convert(term), advance(convert(term))) for term in state],
        }
        self._symbols = {
            f"{number}:{printable(v.name)}": convert(v.now) for number, v in enumerate(named.values())
        }
        self._symbols |= {
            f"{number}:{printable(v.name)}'": convert(v.next) for number, v in enumerate(system.states)
        }
        self._copies: dict[int, Substitution] = {}

    def formula(self, part: Part, at: Sequence[int]) -> Expr:
        here = self._copy(at[0])
        if part == "differ":
            there = self._copy(at[1])
            return z3.Or(False, *(z3.Not(_same(here(x), there(x))) for x, _ in self._links["forgetful link"]))
        if part in self._links:
            there = self._copy(at[0] + 1)
            return z3.And(True, *(_same(there(now), here(later)) for now, later in self._links[part]))
        return here(self._parts[part])

    def _copy(self, step: int) -> Substitution:
        if step not in self._copies:
            copies = [z3.Const(f"{name}@{step}", symbol.sort()) for name, symbol in self._symbols.items()]
            self._copies[step] = Substitution(list(self._symbols.values()), copies)
        return self._copies[step]


def _same(a: Expr, b: Expr) -> Expr:
    return z3.BoolRef(z3.Z3_mk_eq(a.ctx_ref(), a.ast, b.ast), a.ctx)


def _bit(terms: Any, variable: Variable, place: int) -> Term:
    word, kind = variable.now, variable.now.symbol_type()
    if place >= width(variable):
        raise Malformed(f"{variable.name} has no bit {place}")
    if kind.is_array_type():
        index, place = divmod(place, kind.elem_type.width)
        word = terms.Select(word, terms.BV(index, kind.index_type.width))
    return word if kind.is_bool_type() else terms.Equals(terms.BVExtract(word, place, place), terms.BV(1, 1))


def _parsed(text: str, variables: Sequence[Expr]) -> Expr:
    """Only one term: z3's reader would also obey commands, which could follow a bracket that closes early."""
    depths = accumulate(1 if bracket == "(" else -1 for bracket in re.findall("[()]", text))
    if re.search(r'[^ -~]|["|;\\]', text) or min(depths, default=0) < 0 or text.count("(") != text.count(")"):
        raise Malformed("the formula is not one term")
    try:
        names = {f"v{number}": variable for number, variable in enumerate(variables)}
        return z3.parse_smt2_string(f"(assert (and true {text}))", decls=names)[0]
    except z3.Z3Exception:
        raise Malformed("the formula cannot be read") from None
