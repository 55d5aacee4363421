"""HyperLTL formulas over transition systems, and the rewritings that its engines share.

A quantifier ranges over the fair infinite paths of its system. The engines ask every formula as a game: are
there traces for the leading block of quantifiers, the *outer runs*, for which no choice of the next block has
traces for which no choice of the next ... satisfies the `matrix`?
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, permutations, product

from encoders.temporal.formula import Formula, Op, atoms, map_atoms, negation, normal_form, subformulas
from encoders.temporal.ltl_automaton import Promises
from encoders.transition.abstraction import structure_of
from encoders.transition.monitors import Extension, constant
from encoders.transition.structure import bottom_up
from encoders.transition.system import System, Term, Valuation, Variable, compose


@dataclass(frozen=True)
class Trace:
    name: str
    universal: bool
    system: System
    """Its own copy: the systems of a formula share one environment and no variable."""
    halt: Term | None = None
    """For the halting semantics. Without it, the trace never halts."""
    model: Hashable = None
    """Traces with the same value, if it is not None, are copies of one system, variable by variable."""


@dataclass(frozen=True, eq=False)
class HyperFormula:
    prefix: tuple[Trace, ...]
    body: Formula[Term]
    """With no past operator. Atoms may read states and inputs."""

    @cached_property
    def blocks(self) -> list[list[Trace]]:
        """The prefix, cut wherever the quantifier changes."""
        return [list(block) for _, block in groupby(self.prefix, lambda trace: trace.universal)]

    @cached_property
    def systems(self) -> list[System]:
        """The composed system of each block of quantifiers."""
        return [compose([trace.system for trace in block]) for block in self.blocks]

    @cached_property
    def whole(self) -> System:
        return compose(self.systems)

    @cached_property
    def matrix(self) -> Formula[Term]:
        """What the last block tries to make true, in negation normal form."""
        return normal_form(negation(self.body) if self.prefix[-1].universal else self.body)

    @cached_property
    def atoms(self) -> list[Term]:
        return atoms(self.body)

    @cached_property
    def halted(self) -> Term:
        terms = self.whole.env.formula_manager
        return terms.And(terms.FALSE() if trace.halt is None else trace.halt for trace in self.prefix)

    def automaton(self, matrix: Formula[Term], tag: str = "matrix") -> Promises:
        """The matrix's automaton, whose system has only its own variables and reads those of the traces."""
        return Promises(System(self.whole.env, (), (), ()), matrix, tag)

    def over_states(self) -> "HyperFormula":
        """The same formula, with each input that it reads made a part of the state."""
        structure = structure_of(self.whole)
        read = {name for term in (*self.atoms, self.halted) for name in structure.part(term).now}
        prefix = []
        for trace in self.prefix:
            inputs = {v.name for v in trace.system.variables if v.next is None and v.name in read}
            prefix.append(
                replace(trace, system=_stored(trace.system, inputs), model=None) if inputs else trace
            )
        return HyperFormula(tuple(prefix), self.body)

    def imitations(self) -> Iterator[Formula[Term]]:
        """With two blocks, the matrix where every trace of the second is one and the same outer run."""
        outer, inner = self.blocks
        for first in outer:
            if first.model is not None and all(partner.model == first.model for partner in inner):
                pairs = (zip(each.system.variables, first.system.variables, strict=True) for each in inner)
                yield substituted(self.whole, self.matrix, {a.now: b.now for pair in pairs for a, b in pair})

    @cached_property
    def likenesses(self) -> dict[Variable, list[Variable]]:
        """For each variable of the second block, the outer runs' variables that a partner may well copy.

        Those that an atom equates it with come first, and then the same variable of the same model.
        """
        own, theirs = ({v.now: v for v in system.variables} for system in self.systems[:2])
        alike: dict[Variable, list[Variable]] = {variable: [] for variable in theirs.values()}
        seen: set[Term] = set()
        for atom in self.atoms:
            for term in bottom_up(atom, seen):
                seen.add(term)
                if term.is_equals() or term.is_iff():
                    for one, other in permutations(term.args()):
                        if one in theirs and other in own:
                            alike[theirs[one]].append(own[other])
        for first, partner in product(*self.blocks[:2]):
            if first.model is not None and first.model == partner.model:
                for variable, like in zip(partner.system.variables, first.system.variables, strict=True):
                    alike[variable].append(like)
        return alike

    def prophesied(self) -> tuple[System, Formula[Term]]:
        """With two blocks: the outer runs, made to say at the start what the matrix asks of their own future.

        Each such subformula becomes an atom, so that `F fail[A] | G same` leaves the inner runs only `G
        same`.
        """
        outer, structure = self.systems[0], structure_of(self.whole)
        names = {variable.name for variable in outer.variables}
        own, temporal = set(), set()
        for part in subformulas(self.matrix):
            if all(arg in own for arg in part.args) and (
                part.atom is None or structure.part(part.atom).names <= names
            ):
                own.add(part)
            if part.op in (Op.NEXT, Op.UNTIL, Op.RELEASE) or any(arg in temporal for arg in part.args):
                temporal.add(part)
        extension = Extension(outer, "prophecy")
        duties: list[Formula[Term]] = []
        rewritten: dict[Formula[Term], Formula[Term]] = {}

        def rewrite(part: Formula[Term]) -> Formula[Term]:
            if part not in rewritten and part in own and part in temporal:
                # The outer runs want the matrix false, so only a denial need be borne out.
                granted = extension.state()
                extension.assign(granted, extension.terms.FALSE())
                rewritten[part] = Formula(Op.ATOM, atom=granted.now)
                duties.append(Formula(Op.OR, (rewritten[part], negation(part))))
            elif part not in rewritten and part.op in (Op.AND, Op.OR):
                rewritten[part] = Formula(part.op, tuple(map(rewrite, part.args)))
            return rewritten.get(part, part)

        matrix = rewrite(self.matrix)
        if not duties:
            return outer, self.matrix
        return Promises(
            extension.system(), normal_form(Formula(Op.AND, tuple(duties))), "duty"
        ).system, matrix


def substituted(system: System, formula: Formula[Term], values: Mapping[Term, Term]) -> Formula[Term]:
    return map_atoms(formula, lambda atom: system.env.substituter.substitute(atom, dict(values)))


def pinned(
    base: System, variables: Sequence[Variable], steps: Sequence[Valuation], loop: int
) -> tuple[System, dict[Term, Term]]:
    """`base` with a clock that goes round a lasso, and each variable of that lasso as a term of the clock."""
    extension, width = Extension(base, "clock"), len(steps).bit_length()
    terms, clock = extension.terms, extension.state(base.env.type_manager.BVType(width))
    times = [terms.Equals(clock.now, terms.BV(step, width)) for step in range(len(steps))]
    extension.init.append(times[0])
    extension.invar.append(terms.BVULT(clock.now, terms.BV(len(steps), width)))
    extension.assign(
        clock, terms.Ite(times[-1], terms.BV(loop, width), terms.BVAdd(clock.now, terms.BV(1, width)))
    )
    values = {}
    for variable in variables:
        *earlier, value = (constant(terms, variable.now.symbol_type(), step[variable.name]) for step in steps)
        for time, then in zip(times, earlier, strict=False):
            value = terms.Ite(time, then, value)
        values[variable.now] = value
    return extension.system(), values


def _stored(system: System, inputs: set[str]) -> System:
    """The same infinite paths, with these inputs chosen on entering a state and not on leaving it."""
    terms, structure = system.env.formula_manager, structure_of(system)
    variables = tuple(
        replace(v, next=terms.Symbol(f"{v.name}#next", v.now.symbol_type())) if v.name in inputs else v
        for v in system.variables
    )
    ranges = tuple(part.term for part in structure.parts(system.trans) if part.names <= inputs)
    return replace(system, variables=variables, invar=(*system.invar, *ranges), total=False)
