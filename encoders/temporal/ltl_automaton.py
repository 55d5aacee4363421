"""An automaton for an LTL formula with past, whose state is what the run has promised so far.

The formula is put in negation normal form, so that a step need only *imply* it. Unlike a tableau, which
guesses the truth of every subformula, this can therefore be done with a run: once nothing is owed, the prefix
satisfies the formula whatever follows. It also reads one step at a time, as a subset construction needs.
"""

from dataclasses import dataclass

from encoders.temporal.formula import Formula, Op, subformulas
from encoders.transition.monitors import Extension
from encoders.transition.system import System, Term, Variable


@dataclass(frozen=True)
class Promise:
    formula: Formula[Term]
    made: Term
    """An input: this step promises that the formula holds at the next."""
    due: Variable
    """The step before promised it."""


class Promises:
    """The fair paths of `system`, less the added variables, are those of `base` that satisfy the formula."""

    def __init__(self, base: System, normal: Formula[Term], tag: str = "promise") -> None:
        """The formula is in negation normal form. Its atoms may mention inputs and next states."""
        self.base, self.formula = base, normal
        self._extension = extension = Extension(base, tag)
        self._terms = terms = extension.terms
        self._nexts = {variable.next for variable in base.states}
        self._symbols_of = base.env.fvo.get_free_variables
        self._promises: dict[Formula[Term], Promise] = {}
        self.reads_next = False
        self.value: dict[Formula[Term], Term] = {}
        """For each subformula, a term over a state and its inputs that implies it."""
        for part in subformulas(normal):
            self.value[part] = self._encode(part, [self.value[arg] for arg in part.args])
        self.start = extension.state()
        """True at the first step alone."""
        extension.init.append(self.start.now)
        extension.assign(self.start, terms.FALSE())
        extension.trans.append(terms.Implies(self.start.now, self.value[normal]))
        self.promises = tuple(self._promises.values())
        extension.trans += [terms.Implies(each.due.now, self.value[each.formula]) for each in self.promises]
        owed = (self.start, *(each.due for each in self.promises))
        self.settled = terms.Not(terms.Or(variable.now for variable in owed))
        """A state in which nothing is owed any more."""
        self.system = extension.system()

    def _encode(self, part: Formula[Term], args: list[Term]) -> Term:
        terms, extension = self._terms, self._extension
        match part.op:
            case Op.TRUE | Op.FALSE:
                return terms.Bool(part.op is Op.TRUE)
            case Op.ATOM:
                return self._atom(part.atom)
            case Op.NOT:
                return terms.Not(args[0])
            case Op.AND:
                return terms.And(args)
            case Op.OR:
                return terms.Or(args)
            case Op.NEXT:
                return self._promise(part.args[0])
            case Op.UNTIL:
                later = self._promise(part)
                extension.justice.append(terms.Implies(later, args[1]))
                return terms.Or(args[1], terms.And(args[0], later))
            case Op.RELEASE:
                return terms.And(args[1], terms.Or(args[0], self._promise(part)))
            case Op.YESTERDAY | Op.WEAK_YESTERDAY | Op.SINCE | Op.TRIGGER:
                return self._remember(part.op, args)
        raise ValueError(f"{part.op} has no place in an LTL formula in negation normal form")

    def _atom(self, atom: Term) -> Term:
        if self._nexts.isdisjoint(self._symbols_of(atom)):
            return atom
        # Fairness conditions cannot read the next state, so an input stands for the atom.
        self.reads_next = True
        guess = self._extension.input().now
        self._extension.trans.append(self._terms.Iff(guess, atom))
        return guess

    def _promise(self, formula: Formula[Term]) -> Term:
        if formula not in self._promises:
            made, due = self._extension.input().now, self._extension.flag()
            self._extension.assign(due, made)
            self._promises[formula] = Promise(formula, made, due)
        return self._promises[formula].made

    def _remember(self, op: Op, args: list[Term]) -> Term:
        terms, memory = self._terms, self._extension.state()
        weak = op in (Op.WEAK_YESTERDAY, Op.TRIGGER)
        self._extension.init.append(memory.now if weak else terms.Not(memory.now))
        if op in (Op.YESTERDAY, Op.WEAK_YESTERDAY):
            self._extension.assign(memory, args[0])
            return memory.now
        outer, inner = (terms.And, terms.Or) if weak else (terms.Or, terms.And)
        value = outer(args[1], inner(args[0], memory.now))
        self._extension.assign(memory, value)
        return value
