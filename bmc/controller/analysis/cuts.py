"""The linear analysis of any datapath: a node that is not linear is cut out, or is shown to be a wire.

Every clamp is first taken to be a wire. Those that the resulting ranges cannot keep from acting are cut: each
becomes an input, boxed by interval arithmetic. The ranges then found tighten the boxes, and so on.
Everything here holds up to and including a run's first fault.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from bmc.controller.analysis.bounds import Analysis
from encoders.controller.datapath import Clamp, Datapath, Literal, Node, Select, Sum
from encoders.controller.domains.intervals import Interval, Intervals, contains, hull, meet, over, span_of
from encoders.controller.formats import Float
from encoders.controller.rewrite import clamps_as_wires, cut
from encoders.controller.step import Step

_ROUNDS, _MOST_UNROLLED = 6, 1024


@dataclass(frozen=True)
class Linearized:
    analysis: Analysis
    """Of the sums that are left. Its `datapath` has the original's inputs, and then those for the cuts."""
    wires: Mapping[str, str]
    """The clamps and selections that always pass one signal."""
    boxes: Mapping[str, Interval]
    """Of the nodes that are cut."""
    spans: Mapping[str, Interval]
    """Of every signal of the original."""
    possible_faults: list[str]

    def certificate(self) -> dict[str, object]:
        """For all time, that there is no fault; and, if the boxes feed no output, for the error."""
        return (
            self.analysis.certificate()
            | {"wires": dict(self.wires)}
            | {"cuts": {name: [str(end) for end in box] for name, box in self.boxes.items()}}
        )


def linearized(datapath: Datapath, samples: int = 1, for_all_time: bool = True) -> Linearized:
    found = _refined(datapath, samples, for_all_time, _narrowed(datapath, {}))
    has_selection = any(isinstance(datapath.by_name[name], Select) for name in found.boxes)
    if for_all_time or not (has_selection and found.possible_faults) or samples > _MOST_UNROLLED:
        return found
    # A state that passes a selection, as in conditional integration, has no range until it is followed.
    delays = _unrolled(datapath, found.spans, samples)
    return _refined(datapath, samples, False, _narrowed(datapath, {}, delays=delays))


def _unrolled(datapath: Datapath, known: Mapping[str, Interval], samples: int) -> dict[str, Interval]:
    """The ranges of the controller's delays over so many samples, by interval arithmetic from the start."""
    starts = zip(datapath.delays, datapath.initial_state, strict=True)
    spans = {delay.name: (start, start) for delay, start in starts if not delay.exact}
    for _ in range(samples - 1):
        values = over(datapath, Intervals(known, until_fault=True), spans).values
        spans = {d.name: hull([spans[d.name], values[d.source]]) for d in datapath.delays if not d.exact}
    return spans


def _refined(datapath: Datapath, samples: int, for_all_time: bool, result: Step[Interval]) -> Linearized:
    """`result` has ranges that are already known."""
    wires, wraps = clamps_as_wires(datapath), set[str]()
    found = None
    for _ in range(_ROUNDS + len(wires) + len(datapath.sums)):
        boxes = {
            node.name: result.values[node.name]
            for node in datapath.nodes
            if node.name in wraps or not (node.name in wires or isinstance(node, Sum | Literal))
        }
        analysis = Analysis(cut(datapath, boxes, wires), samples)
        ranges = (analysis.unbounded if for_all_time else analysis.bounded).before_overflow
        # A wire's own range is what has to be confirmed.
        trial = _narrowed(
            datapath, {n: span for n, span in ranges.spans.items() if n not in wires}, result, ranges.spans
        )
        acting = {
            name
            for name, passed in wires.items()
            if _passed(datapath, datapath.by_name[name], trial) != passed
        }
        intended = {
            name for name in ranges.excess if name not in wires and not _ends_run(datapath.by_name[name])
        }
        if acting or intended:
            wires = {name: passed for name, passed in wires.items() if name not in acting}
            wraps |= intended
            continue
        fits = {node.name for node in analysis.datapath.sums if node.name not in ranges.excess}
        faults = [name for name, flag in trial.faults.items() if flag is not False and name not in fits]
        before, found = found, Linearized(analysis, wires, boxes, trial.values, faults)
        more = {node.name: passed for node in datapath.nodes if (passed := _passed(datapath, node, trial))}
        settled = all(contains(trial.values[name], box) for name, box in boxes.items()) and more == wires
        if settled or (before is not None and before.spans == found.spans):
            break
        result, wires = trial, wires | more
    assert found is not None
    return found


def _ends_run(node: Node) -> bool:
    return node.checked and node.when is None


def _narrowed(
    datapath: Datapath,
    known: Mapping[str, Interval],
    before: Step[Interval] | None = None,
    delays: Mapping[str, Interval] | None = None,
) -> Step[Interval]:
    """Interval arithmetic, in passes that each start from the delays' ranges of the last."""
    state = {
        d.name: (d.type.least, d.type.most)
        if isinstance(d.type, Float) and _stays_finite(datapath)
        else span_of(d.type)
        for d in datapath.delays
    }
    for spans in (delays or {}, before.values if before else {}):
        state = {name: meet(span, spans.get(name, span)) for name, span in state.items()}
    for _ in range(3):
        result = over(datapath, Intervals(known, until_fault=True), state)
        latest = dict(result.values)
        for delay, start in zip(datapath.delays, datapath.initial_state, strict=True):
            latest[delay.name] = state[delay.name] = meet(
                state[delay.name], hull([latest[delay.source], (start, start)])
            )
    return result


def _stays_finite(datapath: Datapath) -> bool:
    return all(_ends_run(node) for node in datapath.nodes if isinstance(node.type, Float))


def _passed(datapath: Datapath, node: Node, result: Step[Interval]) -> str | None:
    """The signal that a clamp or a selection is shown always to pass."""
    values = result.values
    if isinstance(node, Select):
        is_zero = Intervals().equal(values[node.condition], (0, 0))
        return None if is_zero is None else node.no if is_zero else node.yes
    if not isinstance(node, Clamp):
        return None

    def real(name: str) -> Interval:
        return Intervals().sum([datapath.types[name].step], [values[name]])

    above = node.low is None or Intervals().less(real(node.operand), real(node.low)) is False
    below = node.high is None or Intervals().less(real(node.high), real(node.operand)) is False
    return node.operand if above and below else None
