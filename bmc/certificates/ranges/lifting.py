"""Several samples as one. A counter that repeats is then a constant, and what it schedules is linear."""

from dataclasses import replace
from functools import partial

from bmc.certificates.ranges.certificate import Claim
from encoders.controller.datapath import Datapath, Fault, Input, Node
from encoders.controller.difference import rewired
from encoders.controller.domains.intervals import Interval

MAX_NODES = 6000


def lifted(claim: Claim, samples: int) -> Claim:
    """It implies the claim. Runs go on past the faults that would only end them."""
    if samples == 1:
        return claim
    datapath, inputs, nodes, bands = claim.datapath, list[Input](), list[Node](), dict[str, Interval]()
    if not 1 < samples <= MAX_NODES // max(1, len(datapath.nodes)):
        raise ValueError("the certificate spans too many samples")
    state = {name: name for name in datapath.state_names}
    for sample in range(samples):
        renamed = partial(_renamed, state, sample)
        inputs += [replace(entry, name=renamed(entry.name)) for entry in datapath.inputs]
        for node in (node for node in datapath.nodes if node.name not in claim.ending):
            copy = rewired(node, renamed(node.name), renamed)
            copy = replace(copy, condition=renamed(copy.condition)) if isinstance(copy, Fault) else copy
            nodes.append(replace(copy, checked=node.checked, when=node.when and renamed(node.when)))
        bands |= {renamed(name): band for name, band in claim.bands.items()}
        state = {delay.name: renamed(delay.source) for delay in datapath.delays}
    delays = tuple(replace(delay, source=state[delay.name]) for delay in datapath.delays)
    return Claim(Datapath(tuple(inputs), delays, tuple(nodes), ()), bands)


def _renamed(state: dict[str, str], sample: int, name: str) -> str:
    return state.get(name) or f"{name} at {sample}"
