"""The traces of one block and the automaton that judges them, as one automaton that reads the earlier traces.

A *letter* is the value of each largest subterm that reads the earlier traces alone. Letters are enumerated,
and only those that occur, so no diagram need relate two blocks and the order of their variables does not
matter.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

from bmc.engines.bdd.manager import Bdd, and_exists
from bmc.engines.bdd.relation import Machine
from bmc.engines.bdd.space import Space
from bmc.engines.budget import Budget
from encoders.temporal.reachability import without_compassion
from encoders.transition.bitblast import Circuits
from encoders.transition.structure import bottom_up
from encoders.transition.system import System, Term

Letter: TypeAlias = tuple[bool, ...]
_WIDE = 10


class InnerBlock:
    def __init__(
        self, space: Space, block: System, automaton: System, budget: Budget, also: Sequence[Term] = ()
    ) -> None:
        """`also` are further terms that `given` will be asked for."""
        self.space, self._terms = space, block.env.formula_manager
        judge = without_compassion(replace(automaton, compassion=(*automaton.compassion, *block.compassion)))
        space.add(judge.variables)
        self.machine = Machine(space, block, budget)
        self.judge = judge
        self.justice = (*block.justice, *judge.justice)
        self.relation = self._terms.And(judge.trans)
        self.init = self.machine.init & space.term(self._terms.And(judge.init))
        self._judged = space.cube(variable.name for variable in judge.variables)
        self._own = {variable.name for variable in (*block.variables, *judge.variables)}
        self._fixed: dict[Term, list[Bdd]] = {}
        self._observed: dict[Term, range] = {}
        self._bits: list[Term] = []
        self._split([self.relation, *self.justice, *also], budget)
        self._tests = [space.term(bit, budget) for bit in self._bits]
        self._circuits = Circuits(space.true)
        self._given: dict[tuple[Term, Letter], Bdd] = {}
        self._after: dict[Bdd, Bdd] = {}

    @cached_property
    def is_wide(self) -> bool:
        """Whether a letter holds a word with too many values to go through before trying anything else."""
        return any(len(bits) >= _WIDE for bits in self._observed.values())

    def unanswered(self, outer: Bdd, states: Bdd) -> Bdd:
        """The outer runs that have none of these inner runs or, if letters are wide, will have none next."""
        if not states.satisfiable():
            return outer
        if not self.is_wide:
            return self.space.false
        own = self.space.cube(sorted(self._own), (variable.name for variable in self.judge.states))
        return outer & ~and_exists(states, self.space.term(self.relation), own)

    def letters(self, states: Bdd) -> Iterator[tuple[Letter, Bdd]]:
        """States of the earlier traces, sorted by the letter that they show."""
        stack: list[tuple[Letter, Bdd]] = [((), states)] if states.satisfiable() else []
        while stack:
            letter, rest = stack.pop()
            while len(letter) < len(self._tests):
                test = self._tests[len(letter)]
                if (high := rest & test) == rest:
                    letter += (True,)
                    continue
                if high.satisfiable():
                    stack.append(((*letter, True), high))
                    rest = test.imp_strict(rest)
                letter += (False,)
            yield letter, rest

    def guard(self, letter: Letter) -> Term:
        """True of the earlier traces where they show this letter."""
        return self._terms.And(
            bit if on else self._terms.Not(bit) for bit, on in zip(self._bits, letter, strict=True)
        )

    def given(self, root: Term, letter: Letter) -> Bdd:
        """A term's diagram once the letter is known."""
        if (root, letter) not in self._given:
            constants = [self.space.true if on else self.space.false for on in letter]
            values = self._fixed | {
                term: constants[at.start : at.stop] for term, at in self._observed.items()
            }
            for term in bottom_up(root, values):
                values[term] = self._circuits.apply(term, [values[arg] for arg in term.args()])
            self._given[root, letter] = values[root][0]
        return self._given[root, letter]

    def after(self, states: Bdd, letter: Letter, budget: Budget, meeting: Term | None = None) -> Bdd:
        """Where these inner runs can be after the letter; with `meeting`, by a step that meets it."""
        if meeting is not None:
            states &= self.given(meeting, letter)
        steps = and_exists(states, self.given(self.relation, letter), self._judged)
        if steps not in self._after:
            self._after[steps] = self.machine.image(steps, budget)
        return self._after[steps]

    def _split(self, roots: list[Term], budget: Budget) -> None:
        """Find the largest subterms that read only the earlier traces, and those that read none of them."""
        seen = set()
        while roots:
            if (term := roots.pop()) in seen:
                continue
            seen.add(term)
            names = self.space.structure.part(term).names
            if names <= self._own:
                self._fixed[term] = [self.space.term(bit, budget) for bit in self._bits_of(term)]
            elif names.isdisjoint(self._own):
                start = len(self._bits)
                self._bits += self._bits_of(term)
                self._observed[term] = range(start, len(self._bits))
            else:
                roots += term.args()

    def _bits_of(self, term: Term) -> list[Term]:
        terms, kind = self._terms, self.machine.system.env.stc.get_type(term)
        if kind.is_bool_type():
            return [term]
        return [terms.Equals(terms.BVExtract(term, bit, bit), terms.BV(1, 1)) for bit in range(kind.width)]
