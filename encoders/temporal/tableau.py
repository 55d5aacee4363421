"""The symbolic tableau of an LTL formula with past (Kesten, Pnueli and Raviv).

Each temporal subformula gets one Boolean variable: a guess at the next step for a future operator, a memory
of the last step for a past one. Justice conditions forbid putting an eventuality off for ever.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from pysmt.typing import BOOL

from encoders.temporal.formula import Formula, Op
from encoders.transition.system import System, Term, Variable


def product(system: System, formula: Formula[Term]) -> System:
    """A system whose fair paths, less its added variables, are those of `system` that satisfy `formula`.

    The added variables, and the added terms of each kind, come last. Atoms may mention inputs and next
    states. A wrong guess leads to a deadlock, so only infinite paths of the product mean anything.
    """
    tableau = _Tableau(system)
    start, _ = tableau.value(formula)
    return replace(
        system,
        variables=(*system.variables, *tableau.variables),
        init=(*system.init, *tableau.init, start),
        trans=(*system.trans, *tableau.trans),
        justice=(*system.justice, *tableau.eventualities(formula)),
        total=False,
    )


class _Tableau:
    def __init__(self, system: System) -> None:
        self.variables: list[Variable] = []
        self.init: list[Term] = []
        self.trans: list[Term] = []
        self._env = system.env
        self._terms = system.env.formula_manager
        self._primed = {v.now: v.next for v in system.variables if v.next is not None}
        taken = {variable.name for variable in system.variables}
        self._names = (name for number in count() if (name := f"ltl#{number}") not in taken)
        self._values: dict[Formula[Term], tuple[Term, Term]] = {}

    def value(self, formula: Formula[Term]) -> tuple[Term, Term]:
        """The formula's truth as a term over this state, and as one over the next."""
        if formula not in self._values:
            self._values[formula] = self._encode(formula, [self.value(arg) for arg in formula.args])
        return self._values[formula]

    def eventualities(self, root: Formula[Term]) -> Iterator[Term]:
        """A tableau can err only by calling an UNTIL true or a RELEASE false; forbid it where it helps."""
        seen, stack = set(), [(root, True)]
        while stack:
            formula, wanted = entry = stack.pop()
            if entry in seen:
                continue
            seen.add(entry)
            if formula.op is (Op.UNTIL if wanted else Op.RELEASE):
                whole, goal = self.value(formula)[0], self.value(formula.args[1])[0]
                yield self._terms.Implies(whole, goal) if wanted else self._terms.Implies(goal, whole)
            signs = (True, False) if formula.op is Op.IFF else (wanted != (formula.op is Op.NOT),)
            stack.extend((arg, sign) for arg in formula.args for sign in signs)

    def _encode(self, formula: Formula[Term], args: list[tuple[Term, Term]]) -> tuple[Term, Term]:
        terms, op = self._terms, formula.op
        if op is Op.ATOM:
            return self._atom(formula.atom)
        if op in (Op.TRUE, Op.FALSE):
            return terms.Bool(op is Op.TRUE), terms.Bool(op is Op.TRUE)
        if connect := {Op.NOT: terms.Not, Op.AND: terms.And, Op.OR: terms.Or, Op.IFF: terms.Iff}.get(op):
            return connect(*(now for now, _ in args)), connect(*(later for _, later in args))
        if op in (Op.EXISTS, Op.FORALL):
            raise ValueError("an LTL formula has no path quantifier")

        link = self._fresh()
        if op in (Op.NEXT, Op.YESTERDAY, Op.WEAK_YESTERDAY):
            value, carried = link, args[0]
        else:
            outer, inner = (terms.Or, terms.And) if op in (Op.UNTIL, Op.SINCE) else (terms.And, terms.Or)
            now, later = (outer(args[1][time], inner(args[0][time], link[time])) for time in (0, 1))
            value = carried = now, later
        if op in (Op.NEXT, Op.UNTIL, Op.RELEASE):
            self.trans.append(terms.Iff(link[0], carried[1]))
        else:
            self.trans.append(terms.Iff(link[1], carried[0]))
            self.init.append(link[0] if op in (Op.WEAK_YESTERDAY, Op.TRIGGER) else terms.Not(link[0]))
        return value

    def _atom(self, atom: Term) -> tuple[Term, Term]:
        if self._env.fvo.get_free_variables(atom) <= self._primed.keys():
            return atom, self._env.substituter.substitute(atom, self._primed)
        # It speaks of the step that leaves the state, so the state guesses it.
        guess = self._fresh()
        self.trans.append(self._terms.Iff(guess[0], atom))
        return guess

    def _fresh(self) -> tuple[Term, Term]:
        name = next(self._names)
        now, later = self._terms.Symbol(name, BOOL), self._terms.Symbol(f"next({name})", BOOL)
        self.variables.append(Variable(name, now, later))
        return now, later
