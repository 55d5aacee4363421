"""The four bounded semantics of HyperLTL (Hsu, Sánchez and Bonakdarpour, TACAS 2021).

Traces have the positions 0 to k. The semantics differ only in what they make of a promise at position k: it
is broken, it is kept, or, once every trace has halted, it is judged as if that position repeated for ever.
"""

from enum import StrEnum

from encoders.temporal.formula import Formula, Op, subformulas
from encoders.temporal.ltl_automaton import Promises
from encoders.transition.monitors import Extension
from encoders.transition.system import Goal, System, Term, compose


class Semantics(StrEnum):
    PES = "pes"
    OPT = "opt"
    HPES = "hpes"
    HOPT = "hopt"

    @property
    def optimistic(self) -> bool:
        return self.endswith("opt")

    @property
    def halting(self) -> bool:
        return self.startswith("h")

    @property
    def dual(self) -> "Semantics":
        """A formula is true under one just when its negation is false under the other."""
        return Semantics("h" * self.halting + ("pes" if self.optimistic else "opt"))


def last_values(automaton: Promises, semantics: Semantics, halted: Term) -> dict[Formula[Term], Term]:
    """The truth of each subformula at the last position, as a term over the traces' states."""
    terms = automaton.system.env.formula_manager
    beyond = terms.Bool(semantics.optimistic)
    cut: dict[Formula[Term], Term] = {}
    frozen: dict[Formula[Term], Term] = {}
    for part in subformulas(automaton.formula):
        args, stuck = [cut[arg] for arg in part.args], [frozen[arg] for arg in part.args]
        match part.op:
            case Op.NEXT:
                cut[part], frozen[part] = beyond, stuck[0]
            case Op.UNTIL:
                cut[part], frozen[part] = terms.Or(args[1], terms.And(args[0], beyond)), stuck[1]
            case Op.RELEASE:
                cut[part], frozen[part] = terms.And(args[1], terms.Or(args[0], beyond)), stuck[1]
            case Op.AND | Op.OR:
                connect = terms.And if part.op is Op.AND else terms.Or
                cut[part], frozen[part] = connect(args), connect(stuck)
            case _:
                cut[part] = frozen[part] = automaton.value[part]
    return {part: terms.Ite(halted, frozen[part], cut[part]) for part in cut} if semantics.halting else cut


def accepting(automaton: Promises, semantics: Semantics, halted: Term) -> Term:
    """Whether what is due at the last position is true there."""
    terms, last = automaton.system.env.formula_manager, last_values(automaton, semantics, halted)
    due = [(automaton.start, automaton.formula), *((each.due, each.formula) for each in automaton.promises)]
    return terms.And(terms.Implies(variable.now, last[formula]) for variable, formula in due)


def bounded_goal(system: System, automaton: Promises, last: Term, bound: int) -> Goal:
    """The target is reached by the runs of exactly `bound` transitions that end in a state of `last`."""
    both, width = compose([system, automaton.system]), (bound + 1).bit_length()
    extension = Extension(System(both.env, both.variables, both.init, both.trans, both.invar), "position")
    terms, position = extension.terms, extension.state(system.env.type_manager.BVType(width))
    extension.init.append(terms.Equals(position.now, terms.BV(0, width)))
    extension.assign(position, terms.BVAdd(position.now, terms.BV(1, width)))
    return Goal(extension.system(), terms.And(terms.Equals(position.now, terms.BV(bound, width)), last))
