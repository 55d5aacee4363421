"""Localisation: a system less the constraints on variables that some terms do not depend on.

Constraints are only ever dropped, so what is impossible in the abstraction is impossible. What is possible
there must be found again in the whole system, where the rest may deadlock or be unfair.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from encoders.transition.structure import Part, Structure
from encoders.transition.system import System, Term


def structure_of(system: System) -> Structure:
    structure = Structure()
    for variable in system.variables:
        structure.declare(variable)
    return structure


def localise(system: System, terms: Iterable[Term]) -> System:
    """The part of the system that the terms and fairness depend on; the system itself if that is all."""
    structure = structure_of(system)
    groups = [structure.parts(group) for group in (system.init, system.trans, system.invar)]
    constraining: dict[str, list[Part]] = defaultdict(list)
    for group in groups:
        for part in group:
            for name in _subjects(part, structure):
                constraining[name].append(part)
    roots = (*terms, *system.justice, *(term for pair in system.compassion for term in pair))
    names = {name for root in roots for name in structure.part(root).names}
    kept: set[Part] = set()
    stack = list(names)
    while stack:
        for part in constraining[stack.pop()]:
            if part not in kept:
                kept.add(part)
                stack += part.names - names
                names |= part.names
    if len(names) == len(system.variables):
        return system
    init, trans, invar = (tuple(p.term for p in group if p in kept or not p.names) for group in groups)
    variables = tuple(variable for variable in system.variables if variable.name in names)
    return replace(system, variables=variables, init=init, trans=trans, invar=invar)


def _subjects(part: Part, structure: Structure) -> frozenset[str]:
    """The variables that a conjunct is about, as opposed to those that it merely reads."""
    if (part.term.is_equals() or part.term.is_iff()) and part.term.arg(0).is_symbol():
        left = structure.part(part.term.arg(0))
        if left.next or not part.next:
            return left.names
    return part.next or part.now
