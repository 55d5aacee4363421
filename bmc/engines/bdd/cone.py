"""The cone of influence, kept sound where the rest of the system could block or be unfair.

A variable *owns* the conjuncts that mention its next value if some value satisfies them whatever the others
are. Peeling off such variables one by one leaves the conjuncts that may block. A cone holds those, and is
closed under ownership; so each of its runs extends to the whole system, by choosing the other variables in
the reverse order of peeling. Initial conditions are treated in the same way.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

from bmc.engines.bdd.manager import Bdd
from bmc.engines.bdd.space import Space
from bmc.engines.budget import Budget
from encoders.transition.structure import Part
from encoders.transition.system import System, Term

_MAX_SHARED = 2
"""A variable is not tried while more conjuncts than this tie it to others: their product could be huge."""
_MAX_STEPPED = 16
"""Nor is it tried on a conjunct with more next values than this, which seldom has an owner and is large."""


class Cones:
    def __init__(self, space: Space, system: System, budget: Budget) -> None:
        self._space, self._system = space, system
        parts = space.structure.parts
        self._init, self._trans, self._invar = parts(system.init), parts(system.trans), parts(system.invar)
        self._inputs = {variable.name for variable in system.variables if variable.next is None}
        self._ranges: dict[str, list[Part]] = defaultdict(list)
        for part in (*self._invar, *(part for part in self._trans if part.names <= self._inputs)):
            if len(part.names) == 1:
                self._ranges[min(part.names)].append(part)
        self.reads: dict[str, set[str]] = defaultdict(set)
        """For each variable, those that the conjuncts it owns mention."""
        invar = [(part, part.now) for part in self._invar]
        trans = [(part, part.next or self._chosen_inputs(part)) for part in self._trans]
        self.blocking = self._peel(trans + invar, True, budget)
        """The conjuncts that may leave a state with no successor."""
        unowned = self._peel([(part, part.now) for part in self._init] + invar, False, budget)
        self._always = {name for part in (*self.blocking, *unowned) for name in part.names}

    def of(self, terms: Iterable[Term]) -> frozenset[str]:
        """The variables that bear on these terms."""
        names = self._always.union(*(self._space.structure.part(term).names for term in terms))
        stack = list(names)
        while stack:
            fresh = self.reads[stack.pop()] - names
            names |= fresh
            stack += fresh
        return frozenset(names)

    def system(self, names: frozenset[str]) -> System:
        """What the system says of these variables alone."""

        def inside(*terms: Term) -> bool:
            return all(self._space.structure.part(term).names <= names for term in terms)

        def kept(parts: list[Part]) -> tuple[Term, ...]:
            return tuple(part.term for part in parts if part.names <= names)

        return replace(
            self._system,
            variables=tuple(variable for variable in self._system.variables if variable.name in names),
            init=kept(self._init),
            trans=kept(self._trans),
            invar=kept(self._invar),
            justice=tuple(filter(inside, self._system.justice)),
            compassion=tuple(pair for pair in self._system.compassion if inside(*pair)),
        )

    def _range(self, name: str) -> Bdd:
        return self._space.conjunction(self._space.term(part.term) for part in self._ranges[name])

    def _chosen_inputs(self, part: Part) -> frozenset[str]:
        """An input may own its range, and nothing else."""
        return part.now if len(part.now) == 1 and part.now <= self._inputs else frozenset()

    def _peel(self, items: list[tuple[Part, frozenset[str]]], later: bool, budget: Budget) -> list[Part]:
        """The unowned conjuncts. Each item is one, and the variables that could be chosen to satisfy it."""
        buckets: dict[str, dict[int, None]] = defaultdict(dict)
        for index, (_, choosers) in enumerate(items):
            for name in sorted(choosers):
                buckets[name][index] = None
        left, pending = dict(enumerate(items)), dict.fromkeys(buckets)
        while pending:
            budget.check()
            name, _ = pending.popitem()
            bucket = {index: left[index] for index in buckets[name] if index in left}
            if not bucket or sum(len(choosers) > 1 for _, choosers in bucket.values()) > _MAX_SHARED:
                continue
            if self._always_satisfiable(name, list(bucket.values()), later, budget):
                for index, (part, choosers) in bucket.items():
                    del left[index]
                    self.reads[name] |= part.names
                    pending |= dict.fromkeys(sorted(choosers - {name}))
        return [part for part, _ in left.values()]

    def _always_satisfiable(
        self, name: str, bucket: list[tuple[Part, frozenset[str]]], later: bool, budget: Budget
    ) -> bool:
        space, variable = self._space, self._space.variables[name]
        primed = later and variable.next is not None

        def mentions(term: Term) -> bool:
            part = space.structure.part(term)
            return name in (part.next if primed else part.now)

        # Seen in the term itself, this spares the diagram of a function that no property reads.
        if len(bucket) == 1 and _assigns(
            bucket[0][0].term, variable.next if primed else variable.now, mentions
        ):
            return True
        if any(len(part.next) > _MAX_STEPPED for part, _ in bucket):
            return False
        wanted, given = space.true, space.true
        now: set[str] = set()
        chosen: set[str] = set()
        for part, choosers in bucket:
            bdd = space.term(part.term, budget)
            is_invariant = primed and not part.next
            wanted &= space.prime_few(bdd, part.now) if is_invariant else bdd
            now |= set() if is_invariant else part.now
            chosen |= choosers
        for other in now if primed else now - {name}:
            given &= self._range(other)
        for other in chosen - {name} if primed else ():
            given &= space.prime_few(self._range(other), [other])
        return given.imp(wanted.exists(space.cube((), [name]) if primed else space.cube([name]))).valid()


def _assigns(root: Term, symbol: Term, mentions: Callable[[Term], bool]) -> bool:
    """Whether the term plainly offers a value for the symbol in every case."""
    stack = [root]
    while stack:
        term = stack.pop()
        if term.is_ite() and not mentions(term.arg(0)):
            stack += term.args()[1:]
        elif term.is_or():
            stack.append(term.arg(0))
        elif not (term.is_equals() or term.is_iff()) or term.arg(0) is not symbol or mentions(term.arg(1)):
            return False
    return True
