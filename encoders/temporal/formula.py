"""Temporal formulas over atoms of any type: LTL with past, CTL, and the bodies of HyperLTL."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

A = TypeVar("A")
B = TypeVar("B")


class Op(StrEnum):
    ATOM = "atom"
    TRUE = "TRUE"
    FALSE = "FALSE"
    NOT = "!"
    AND = "&"
    OR = "|"
    IFF = "<->"
    NEXT = "X"
    UNTIL = "U"
    RELEASE = "V"
    YESTERDAY = "Y"
    WEAK_YESTERDAY = "Z"
    SINCE = "S"
    TRIGGER = "T"
    EXISTS = "E"
    FORALL = "A"
    """In CTL, a path quantifier's one argument is a NEXT, an UNTIL or a RELEASE."""


@dataclass(frozen=True, eq=False)
class Formula(Generic[A]):
    """Compared by identity, so that shared subformulas are visited once and hashing is flat.

    `F a` is `TRUE U a` and `G a` is `FALSE V a`; readers expand bounded operators. Engines take atoms that
    are Boolean terms of a `System`; readers and replay use the source model's expressions.
    """

    op: Op
    args: tuple["Formula[A]", ...] = ()
    atom: A | None = None


DUAL = {
    one: other
    for pair in (
        (Op.TRUE, Op.FALSE),
        (Op.AND, Op.OR),
        (Op.NEXT, Op.NEXT),
        (Op.UNTIL, Op.RELEASE),
        (Op.YESTERDAY, Op.WEAK_YESTERDAY),
        (Op.SINCE, Op.TRIGGER),
        (Op.EXISTS, Op.FORALL),
    )
    for one, other in (pair, pair[::-1])
}
"""What each operator becomes when a negation moves through it."""


def negation(formula: Formula[A]) -> Formula[A]:
    return Formula(Op.NOT, (formula,))


def eventually(formula: Formula[A]) -> Formula[A]:
    return Formula(Op.UNTIL, (Formula(Op.TRUE), formula))


def always(formula: Formula[A]) -> Formula[A]:
    return Formula(Op.RELEASE, (Formula(Op.FALSE), formula))


def subformulas(root: Formula[A]) -> list[Formula[A]]:
    """Every subformula once, each after its arguments."""
    found: dict[Formula[A], None] = {}
    stack = [root]
    while stack:
        if waiting := [arg for arg in stack[-1].args if arg not in found]:
            stack += reversed(waiting)
        else:
            found[stack.pop()] = None
    return list(found)


def atoms(root: Formula[A]) -> list[A]:
    return list(dict.fromkeys(part.atom for part in subformulas(root) if part.atom is not None))


def map_atoms(root: Formula[A], change: Callable[[A], B]) -> Formula[B]:
    done: dict[Formula[A], Formula[B]] = {}
    for part in subformulas(root):
        atom = None if part.atom is None else change(part.atom)
        done[part] = Formula(part.op, tuple(done[arg] for arg in part.args), atom)
    return done[root]


def normal_forms(root: Formula[A]) -> dict[tuple[Formula[A], bool], Formula[A]]:
    """Each subformula (True) and its negation (False), with no IFF and with NOT on atoms alone.

    Forms that are written alike are one object, since each costs an automaton a variable.
    """
    forms: dict[tuple[Formula[A], bool], Formula[A]] = {}
    made: dict[object, Formula[A]] = {}

    def make(op: Op, *args: Formula[A], atom: A | None = None) -> Formula[A]:
        return made.setdefault((op, args, atom), Formula(op, args, atom))

    for part in subformulas(root):
        for sign in (True, False):
            if part.op is Op.ATOM:
                form = make(Op.ATOM, atom=part.atom) if sign else make(Op.NOT, forms[part, True])
            elif part.op is Op.NOT:
                form = forms[part.args[0], not sign]
            elif part.op is Op.IFF:
                left, right = part.args
                form = make(
                    Op.OR, *(make(Op.AND, forms[left, it], forms[right, it == sign]) for it in (True, False))
                )
            else:
                form = make(part.op if sign else DUAL[part.op], *(forms[arg, sign] for arg in part.args))
            forms[part, sign] = form
    return forms


def normal_form(root: Formula[A]) -> Formula[A]:
    return normal_forms(root)[root, True]


def invariant_of(formula: Formula[A]) -> A | None:
    """The atom p, if the formula is `G p` or `AG p`. It holds if p is true in every reachable state."""
    path = formula.args[0] if formula.op is Op.FORALL else formula
    return path.args[1].atom if path.op is Op.RELEASE and path.args[0].op is Op.FALSE else None
