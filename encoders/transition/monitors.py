"""Adding variables and constraints to a transition system, and the terms that such monitors are made of."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import count
from typing import Any

from encoders.transition.system import System, Term, Valuation, Value, Variable


class Extension:
    """New names are `tag#number`, which no model can write."""

    def __init__(self, base: System, tag: str) -> None:
        self.terms = base.env.formula_manager
        self.variables: list[Variable] = []
        self.init: list[Term] = []
        self.trans: list[Term] = []
        self.invar: list[Term] = []
        self.justice: list[Term] = []
        self._base = base
        taken = {variable.name for variable in base.variables}
        self._names = (name for number in count() if (name := f"{tag}#{number}") not in taken)

    def input(self) -> Variable:
        name = next(self._names)
        self.variables.append(Variable(name, self.terms.Symbol(f"{name}:input"), None))
        return self.variables[-1]

    def state(self, kind: Any = None) -> Variable:
        """Boolean, unless another pySMT type is given."""
        name, kind = next(self._names), kind or self._base.env.type_manager.BOOL()
        # An environment gives a name one type for good, and other extensions reuse these names.
        now, later = (self.terms.Symbol(f"{name}:{kind}{mark}", kind) for mark in ("", "'"))
        self.variables.append(Variable(name, now, later))
        return self.variables[-1]

    def flag(self) -> Variable:
        """A Boolean that starts false."""
        variable = self.state()
        self.init.append(self.terms.Not(variable.now))
        return variable

    def assign(self, variable: Variable, value: Term) -> None:
        """Give the variable's next value."""
        self.trans.append(self.terms.EqualsOrIff(variable.next, value))

    def system(self) -> System:
        base = self._base
        return replace(
            base,
            variables=(*base.variables, *self.variables),
            init=(*base.init, *self.init),
            trans=(*base.trans, *self.trans),
            invar=(*base.invar, *self.invar),
            justice=(*base.justice, *self.justice),
            total=False,
        )


def constant(terms: Any, kind: Any, value: Value) -> Term:
    if kind.is_bv_type():
        return terms.BV(value, kind.width)
    if kind.is_bool_type():
        return terms.Bool(bool(value))
    return terms.Int(value) if kind.is_int_type() else terms.Real(value)


def point(terms: Any, variables: Iterable[Variable], values: Valuation) -> Term:
    """True just where these variables have these values."""
    return terms.And(
        terms.EqualsOrIff(v.now, constant(terms, v.now.symbol_type(), values[v.name])) for v in variables
    )


def primed(system: System, term: Term) -> Term:
    """The same term over the next state."""
    return system.env.substituter.substitute(term, {v.now: v.next for v in system.states})
