"""A saved counterexample as a witness in the standard form of its design's format, for other simulators."""

from collections.abc import Container, Iterator, Sequence

from bmc.errors import InputError
from bmc.hardware.options import HardwareOptions
from bmc.hardware.read import Model
from bmc.hardware.traces import choices_of
from bmc.result import Result
from encoders.hardware.design import Design, Sort
from encoders.hardware.simulate import Content, Values, cell, run

_LISTED_INDEX_BITS = 10
"""A larger array's other cells are given at once, by the `[*]` that BtorMC and btorsim add to the format."""


def emit(model: Model, options: HardwareOptions, counterexample: Result | None) -> dict[str, str]:
    if options.language is not None or options.name is not None:
        raise InputError("--language and --name do not apply to circuits")
    if counterexample is None or (claim := model.named(counterexample.property)) is None:
        raise InputError("`bmc emit` takes a counterexample that `bmc check` saved for a circuit", model.name)
    design = model.design
    steps = run(design, [choices_of(design, step) for step in counterexample.traces[0].steps])
    if design.is_aiger:
        return {f"-{claim.code}.aiw": "\n".join(["1", claim.code, *_aiger(design, steps), ".\n"])}
    return {f"-{claim.code}.wit": "\n".join(["sat", claim.code, *_btor2(design, steps), ".\n"])}


def _aiger(design: Design, steps: Iterator[Values]) -> Iterator[str]:
    for step, values in enumerate(steps):
        for nodes in [design.inputs] if step else [design.states, design.inputs]:
            yield "".join(str(values[node]) for node in nodes)


def _btor2(design: Design, steps: Iterator[Values]) -> Iterator[str]:
    names = {signal.parts[0]: signal.name for signal in reversed(design.signals)}

    def part(mark: str, nodes: Sequence[int], given: Container[int], values: Values) -> Iterator[str]:
        for place, node in enumerate(nodes):
            for text in () if node in given else _assignments(design.nodes[node].sort, values[node]):
                yield f"{place} {text} {names[node]}{mark}"

    for step, values in enumerate(steps):
        if states := list(part(f"#{step}", design.states, design.next if step else design.init, values)):
            yield from (f"#{step}", *states)
        yield from (f"@{step}", *part(f"@{step}", design.inputs, (), values))


def _assignments(sort: Sort, content: Content) -> Iterator[str]:
    if isinstance(content, int):
        yield f"{content:0{sort.width}b}"
        return
    listed = sort.address <= _LISTED_INDEX_BITS
    if not listed:
        yield f"[*] {content.default:0{sort.width}b}"
    for index in range(1 << sort.address) if listed else sorted(content.cells):
        yield f"[{index:0{sort.address}b}] {cell(content, index):0{sort.width}b}"
