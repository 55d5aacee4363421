"""A certificate's obligation in bit-vectors, for a datapath of integers whose proof rests on their bits."""

from collections.abc import Mapping, Sequence
from typing import Any

from bmc.certificates.ranges.certificate import Claim, Relation
from encoders.controller.datapath import Datapath, Operation
from encoders.controller.domains.integers import BitVectors
from encoders.controller.domains.intervals import Interval
from encoders.controller.domains.terms import Terms
from encoders.controller.formats import TRUTH
from encoders.controller.step import step
from encoders.transition.system import Term


def needs_bits(datapath: Datapath) -> bool:
    operations = (node for node in datapath.nodes if isinstance(node, Operation) and node.type != TRUTH)
    return datapath.is_integral and any(node.operator in tuple("&|^") for node in operations)


def obligation(
    claim: Claim, ranges: Mapping[str, Interval], assumed: Sequence[Relation], kept: Sequence[Relation]
) -> list[Term]:
    """From within the ranges and the `assumed` relations, a sample breaks the claim or one that is `kept`."""
    datapath, theory = claim.datapath, BitVectors()
    terms, domain = theory.terms, Terms(theory)
    state = [theory.variable(f"state{i}", *ranges[name]) for i, name in enumerate(datapath.state_names)]
    inputs = [theory.variable(f"input{i}", int(e.least), int(e.most)) for i, e in enumerate(datapath.inputs)]
    sample = step(datapath, domain, state, inputs)

    def outside(value: Any, span: Interval) -> Term:
        return theory.any_of([theory.less(value, -(-span[0] // 1)), theory.less(span[1] // 1, value)])

    def fails(relation: Relation, values: Sequence[Any]) -> Term:
        named, whole = dict(zip(datapath.state_names, values, strict=True)), relation.in_integers()
        total = sum(int(weight) * named[name] for name, weight in whole.weights.items())
        applies = True if whole.mode is None else domain.equal(named[whole.mode[0]], whole.mode[1])
        return terms.And(theory.truth(applies), outside(total, whole.span))

    ends = theory.any_of(flag for name, flag in sample.faults.items() if name in claim.ending)
    faults = theory.any_of(flag for name, flag in sample.faults.items() if name not in claim.ending)
    left = [outside(sample.values[name], band) for name, band in claim.bands.items()]
    left += [fails(relation, sample.following) for relation in kept]
    given = [terms.Not(fails(relation, state)) for relation in assumed]
    return [*theory.assertions, *given, terms.Or(faults, terms.And(terms.Not(ends), terms.Or(left)))]
