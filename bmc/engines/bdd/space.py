"""The diagrams of one system: its variables as bits, its terms as diagrams, its states as valuations."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, cast

from bmc.engines.bdd.manager import Bdd, Manager, and_exists
from bmc.engines.bdd.ordering.static import Bit, arrangements
from bmc.engines.budget import Budget
from encoders.transition.bitblast import Circuits
from encoders.transition.structure import Structure, bottom_up, width
from encoders.transition.system import System, Term, Valuation, Value, Variable


class Space(Manager):
    """`room` is the most nodes that it may hold."""

    def __init__(self, system: System, order: Sequence[Bit] | None = None, room: int | None = None) -> None:
        bits = sum(map(width, system.variables))
        super().__init__(min(20, 10 + bits // 2, room.bit_length() if room else 20), room)
        self.structure = Structure()
        self.variables: dict[str, Variable] = {}
        self._now: dict[str, list[int]] = {}
        """The manager's numbers for a variable's bits. A state bit's next value has the following number."""
        self._types: dict[str, Callable[[int], Value]] = {}
        self._symbols: dict[Term, list[Bdd]] = {}
        self._values: dict[Term, list[Bdd]] = {}
        self._roots: dict[Term, Bdd] = {}
        self._points: dict[tuple[str, int, bool], Bdd] = {}
        self.terms_built = self.images = 0
        self._circuits = Circuits(self.true)
        self.watch: Callable[[Space], None] = lambda space: None
        """Is called between the steps of a long computation."""
        self._declare(system.variables)
        self._allocate(order or next(arrangements(system)))

    def add(self, variables: Iterable[Variable]) -> None:
        """Make room for those of the variables that are new, above all others."""
        if new := [variable for variable in variables if variable.name not in self.variables]:
            self._declare(new)
            self._allocate([(v.name, bit) for v in new for bit in range(width(v))[::-1]])

    def term(self, root: Term, budget: Budget | None = None) -> Bdd:
        """A Boolean term's diagram."""
        if root not in self._roots:
            values = self._values
            for term in bottom_up(root, values):
                if budget is not None:
                    budget.check()
                    self.watch(self)
                self.terms_built += 1
                args = [values[arg] for arg in term.args()]
                values[term] = self._symbols.get(term) or self._circuits.apply(term, args)
            self._roots[root] = values[root][0]
        return self._roots[root]

    def bits(self, names: Iterable[str], primed: bool = False) -> list[int]:
        """The manager's numbers for the bits of these variables, or of their next values."""
        return [bit + primed for name in names for bit in self._now[name]]

    def level(self, name: str) -> int:
        """Where a variable's topmost bit stands in the order."""
        return self._depths[name]

    def cube(self, names: Iterable[str], primed: Iterable[str] = ()) -> Bdd:
        """The cube with which to quantify away some variables, and the next values of others."""
        return self.cube_of((*self.bits(names), *self.bits(primed, True)))

    def prime(self, states: Bdd) -> Bdd:
        """The same set, over the next values."""
        return states.substitute(self._prime)

    def unprime(self, states: Bdd) -> Bdd:
        return states.substitute(self._unprime)

    def same(self, names: Iterable[str]) -> Bdd:
        """The condition that each of these state variables equals its next value."""
        return self.equal((bit, bit + 1) for bit in self.bits(names))

    def prime_few(self, states: Bdd, names: Collection[str]) -> Bdd:
        """As `prime`, for a set over a few variables, in a time that does not grow with the others."""
        return and_exists(states, self.same(names), self.cube(names))

    def unchanged(self, relation: Bdd, names: Collection[str]) -> Bdd:
        """What a relation demands of the rest if these variables keep their values."""
        return and_exists(relation, self.same(names), self.cube((), names))

    def point(self, valuation: Valuation, primed: bool = False) -> Bdd:
        """The set in which the named variables, or their next values, are as given."""
        result = self.true
        for name in sorted(valuation, key=self._depths.__getitem__, reverse=True):
            key = name, int(valuation[name]), primed
            if (cube := self._points.get(key)) is None:
                numbers = self.bits([name], primed)
                cube = self.literals({n: bool(key[1] >> bit & 1) for bit, n in enumerate(numbers)})
                self._points[key] = cube
            result &= cube
        return result

    def pick(
        self, states: Bdd, names: Iterable[str] | None = None, near: Valuation | None = None
    ) -> dict[str, Value]:
        """A member of a set that has one. Where there is a choice, a bit is as in `near`, or else 0."""
        wanted = {name: (near or {}).get(name, 0) for name in (self.variables if names is None else names)}
        bits = states.pick_cube_dd_set(self.point(wanted)).pick_cube()
        if bits is None:
            raise ValueError("an empty set has no member")
        picked = {}
        for name, preferred in wanted.items():
            value = int(preferred)
            for bit, number in enumerate(self._now[name]):
                if bits[number] is not None and bits[number] != value >> bit & 1:
                    value ^= 1 << bit
            picked[name] = self._types[name](value)
        return picked

    def count(self, states: Bdd, names: Iterable[str]) -> int:
        """The number of members of a set that depends on these variables alone."""
        total = self.manager.num_vars()
        return states.sat_count(total) >> total - len(self.bits(names))

    def members(self, states: Bdd, names: Sequence[str]) -> Iterator[dict[str, Value]]:
        """The members of a set over these variables, in increasing order of their values."""
        numbers = [number for name in names for number in reversed(self._now[name])]
        stack = [(states, 0, 0)]
        while stack:
            rest, depth, digits = stack.pop()
            if not rest.satisfiable():
                continue
            if depth < len(numbers):
                bit = self.manager.var(numbers[depth])
                stack.append((and_exists(rest, bit, bit), depth + 1, 2 * digits + 1))
                stack.append((and_exists(rest, ~bit, bit), depth + 1, 2 * digits))
                continue
            member = {}
            for name in names:
                depth -= len(self._now[name])
                member[name] = self._types[name](digits >> depth)
                digits &= (1 << depth) - 1
            yield member

    def gates(self, states: Bdd) -> dict[str, list[Any]]:
        """A set of states as a certificate's circuit, with an if-then-else gate for each node."""
        numbers: dict[Bdd, int] = {}
        nodes: list[tuple[int, Bdd, Bdd]] = []

        def visit(node: Bdd) -> None:
            if node not in numbers and (halves := node.cofactors()):
                visit(halves[0])
                visit(halves[1])
                nodes.append((cast(int, node.node_var()), *halves))
                numbers[node], numbers[~node] = len(nodes), -len(nodes)

        visit(states)
        # Literal 1 is true; then come the bits that are read, and then the gates.
        tests = {number: literal for literal, number in enumerate(sorted({node[0] for node in nodes}), 2)}
        literals = {node: n + (1 + len(tests)) * (1 if n > 0 else -1) for node, n in numbers.items()}
        literals |= {self.true: 1, self.false: -1}
        places = {number: [name, bit] for name, bits in self._now.items() for bit, number in enumerate(bits)}
        return {
            "bits": [places[number] for number in tests],
            "gates": [[tests[number], literals[high], literals[low]] for number, high, low in nodes],
            "clauses": [[literals[states]]],
        }

    def tidy(self) -> None:
        """Free dead nodes if they have piled up. Call it between the steps of a long computation."""
        self.watch(self)
        if self.collect():
            self._values = {}

    def _declare(self, variables: Iterable[Variable]) -> None:
        for variable in variables:
            self.variables[variable.name] = variable
            self.structure.declare(variable)
            self._types[variable.name] = bool if variable.now.symbol_type().is_bool_type() else int
            self._now[variable.name] = [-1] * width(variable)

    def _allocate(self, order: Sequence[Bit]) -> None:
        first = number = self.manager.num_vars()
        for name, bit in order:
            self._now[name][bit] = number
            number += 1 if self.variables[name].next is None else 2
        old = [self.manager.level_to_var(level) for level in range(first)]
        self.manager.set_var_order([*self.manager.add_vars(number - first), *old])
        self._depths = {name: min(map(self.manager.var_to_level, bits)) for name, bits in self._now.items()}
        var, states = self.manager.var, []
        for name, variable in self.variables.items():
            self._symbols[variable.now] = [var(bit) for bit in self._now[name]]
            if variable.next is not None:
                self._symbols[variable.next] = [var(bit + 1) for bit in self._now[name]]
                states += self._now[name]
        self._prime = self.renaming((bit, bit + 1) for bit in states)
        self._unprime = self.renaming((bit + 1, bit) for bit in states)
