"""What can be read off a system's terms without building a diagram: its conjuncts, and what each mentions."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace

from encoders.transition.system import System, Term, Variable

MAX_REGISTER_BITS = 8192


def bottom_up(root: Term, known: Container[Term]) -> Iterator[Term]:
    """The subterms not in `known`, arguments first. The caller must put each one there as it arrives."""
    stack = [root]
    while stack:
        if (term := stack[-1]) in known:
            stack.pop()
        elif missing := [arg for arg in term.args() if arg not in known]:
            stack += missing
        else:
            yield stack.pop()


def width(variable: Variable) -> int:
    """The variable's number of bits. An array has those of all its cells."""
    kind = variable.now.symbol_type()
    if kind.is_array_type():
        return int(kind.elem_type.width << min(kind.index_type.width, 64))
    return 1 if kind.is_bool_type() else int(kind.width)


def has_circuit(system: System) -> bool:
    """Whether its variables are finite, and its arrays small enough to be taken as registers."""
    arrays = [variable for variable in system.variables if variable.now.symbol_type().is_array_type()]
    rest = tuple(variable for variable in system.variables if variable not in arrays)
    return is_finite(replace(system, variables=rest)) and all(width(v) <= MAX_REGISTER_BITS for v in arrays)


def is_finite(system: System) -> bool:
    kinds = (variable.now.symbol_type() for variable in system.variables)
    return all(kind.is_bool_type() or kind.is_bv_type() for kind in kinds)


@dataclass(frozen=True, eq=False)
class Part:
    """A Boolean term, with the names of the variables that it mentions."""

    term: Term
    now: frozenset[str]
    """Current states and inputs."""
    next: frozenset[str]

    @property
    def names(self) -> frozenset[str]:
        return self.now | self.next


class Structure:
    def __init__(self) -> None:
        self._names: list[str] = []
        self._masks: dict[Term, int] = {}
        """Bits 2i and 2i + 1 stand for variable i and for its next value."""
        self._parts: dict[Term, Part] = {}

    def declare(self, variable: Variable) -> None:
        self._masks[variable.now] = 1 << 2 * len(self._names)
        if variable.next is not None:
            self._masks[variable.next] = 2 << 2 * len(self._names)
        self._names.append(variable.name)

    def part(self, term: Term) -> Part:
        if term not in self._parts:
            mask = self._mask(term)
            names: tuple[list[str], list[str]] = [], []
            while mask:
                bit = mask.bit_length() - 1
                names[bit & 1].append(self._names[bit >> 1])
                mask ^= 1 << bit
            self._parts[term] = Part(term, frozenset(names[0]), frozenset(names[1]))
        return self._parts[term]

    def parts(self, terms: Iterable[Term]) -> list[Part]:
        """The conjuncts of a conjunction, each once."""
        parts, seen, stack = [], set(), list(terms)[::-1]
        while stack:
            if (term := stack.pop()) not in seen:
                seen.add(term)
                if term.is_and():
                    stack += reversed(term.args())
                elif not term.is_true():
                    parts.append(self.part(term))
        return parts

    def _mask(self, root: Term) -> int:
        masks = self._masks
        for term in bottom_up(root, masks):
            mask = 0
            for arg in term.args():
                mask |= masks[arg]
            masks[term] = mask
        return masks[root]
