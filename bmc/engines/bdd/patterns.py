"""The shapes of temporal formulas for which there is a shorter way than the general one."""

from collections.abc import Iterator
from typing import Any, TypeAlias

from encoders.temporal.formula import Formula, Op
from encoders.transition.system import Term

Claim: TypeAlias = tuple[Formula[Term], bool]
"""That a formula is true, or that it is false."""


def denial(claim: Claim) -> Claim:
    return claim[0], not claim[1]


def conjuncts(root: Claim) -> Iterator[Claim]:
    seen, stack = set(), [root]
    while stack:
        formula, sign = claim = stack.pop()
        if claim in seen:
            continue
        seen.add(claim)
        if formula.op is Op.NOT:
            stack.append((formula.args[0], not sign))
        elif formula.op is (Op.AND if sign else Op.OR):
            stack += ((arg, sign) for arg in reversed(formula.args))
        else:
            yield claim


def globally(claim: Claim) -> Claim | None:
    """p, if the claim is AG p in CTL or G p in LTL."""
    formula, sign = claim
    path = formula.args[0] if formula.op is (Op.FORALL if sign else Op.EXISTS) else formula
    op, constant = (Op.RELEASE, Op.FALSE) if sign else (Op.UNTIL, Op.TRUE)
    return (path.args[1], sign) if path.op is op and path.args[0].op is constant else None


def as_term(claim: Claim, terms: Any) -> Term | None:
    """A claim with no temporal operator as one term, made by the formula manager `terms`."""
    connectives = {Op.NOT: terms.Not, Op.AND: terms.And, Op.OR: terms.Or, Op.IFF: terms.Iff}
    connectives |= {Op.TRUE: terms.TRUE, Op.FALSE: terms.FALSE}
    known: dict[Formula[Term], Term | None] = {}

    def convert(formula: Formula[Term]) -> Term | None:
        if formula.op not in connectives:
            return formula.atom
        if formula not in known:
            args = [convert(arg) for arg in formula.args]
            known[formula] = None if None in args else connectives[formula.op](*args)
        return known[formula]

    term = convert(claim[0])
    return term if term is None or claim[1] else terms.Not(term)
