"""The BDD package, as SMV models and automata both use it: one manager, its garbage, and its cubes.

Any operation on a diagram raises `Full` when the manager has no room left.
"""

import operator
from collections.abc import Iterable, Mapping
from typing import TypeAlias

from oxidd.bcdd import BCDDFunction, BCDDManager, BCDDSubstitution
from oxidd.util import BooleanOperator, DDMemoryError

from encoders.transition.bitblast import fold

Bdd: TypeAlias = BCDDFunction
Renaming: TypeAlias = BCDDSubstitution
Full = DDMemoryError

TOO_LARGE = "the BDDs grew too large"
MAX_NODES = 40_000_000
"""About 1.3 GB when full. Memory is only touched as it is used."""

_FIRST_COLLECTION = 2_000_000


def and_exists(left: Bdd, right: Bdd, cube: Bdd) -> Bdd:
    """The conjunction, with the cube's variables quantified away in the same pass."""
    return left.apply_exists(BooleanOperator.AND, right, cube)


class Manager:
    """Variables are known by their numbers, in the order in which they were added."""

    def __init__(self, cache_bits: int, room: int | None = None) -> None:
        """Too small a cache makes an image exponentially slower; a large one takes time to clear."""
        self.manager = BCDDManager(room or MAX_NODES, 1 << cache_bits, 1)
        self.true, self.false = self.manager.true(), self.manager.false()
        self._collect_at = _FIRST_COLLECTION
        self._freed = 0

    @property
    def work(self) -> int:
        """The nodes made so far: a measure of effort that is the same on every machine."""
        return self._freed + self.manager.approx_num_inner_nodes()

    def conjunction(self, operands: Iterable[Bdd]) -> Bdd:
        return fold(operator.and_, list(operands) or [self.true])

    def union(self, operands: Iterable[Bdd]) -> Bdd:
        return fold(operator.or_, list(operands) or [self.false])

    def literals(self, values: Mapping[int, bool]) -> Bdd:
        """The conjunction that gives each of these variables its value."""
        result, manager = self.true, self.manager
        for number in sorted(values, key=manager.var_to_level, reverse=True):
            result &= manager.var(number) if values[number] else manager.not_var(number)
        return result

    def cube_of(self, numbers: Iterable[int]) -> Bdd:
        """The cube with which to quantify these variables away."""
        return self.literals(dict.fromkeys(numbers, True))

    def equal(self, pairs: Iterable[tuple[int, int]]) -> Bdd:
        """The condition that the two variables of each pair are equal."""
        var, level = self.manager.var, self.manager.var_to_level
        return self.conjunction(var(a).equiv(var(b)) for a, b in sorted(pairs, key=lambda p: level(p[0])))

    def renaming(self, pairs: Iterable[tuple[int, int]]) -> Renaming:
        """A renaming for `Bdd.substitute`: the second variable of each pair replaces the first."""
        return Bdd.make_substitution((old, self.manager.var(new)) for old, new in pairs)

    def collect(self) -> bool:
        """Free dead nodes if they have piled up. Call it between the steps of a long computation."""
        if self.manager.approx_num_inner_nodes() <= self._collect_at:
            return False
        self._freed += self.manager.gc()
        live = self.manager.num_inner_nodes()
        self._collect_at = min(max(_FIRST_COLLECTION, 3 * live), (live + MAX_NODES) // 2)
        return True
