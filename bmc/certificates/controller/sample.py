"""One sample in affine forms: the linear system, and what each node adds to it.

Each node's value is a linear *base* plus one symbol for all else that it does: rounding, overflow, clamping.
A certificate claims a box for that symbol. Given the boxes at all earlier nodes and samples, the linear
system bounds what reaches a node, and that bounds what the node adds. If this is inside the box that was
claimed, then by induction every box always holds.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, TypeAlias

from encoders.controller.datapath import Datapath, Literal, Sum
from encoders.controller.domains.affine import NOTHING, Affine, Form, multiples
from encoders.controller.domains.intervals import ANY, Interval, Maybe, meet
from encoders.controller.formats import Format, Overflow, Scaling
from encoders.controller.step import step

Weights: TypeAlias = Mapping[Hashable, int | Fraction]
STATE, GAP, INPUT, ADDED, IDEAL = "state", "gap", "input", "added", "ideal"
"""A lasting symbol is one of these with a name. Beside the ideal system, a state is the ideal one plus a
gap, so that a small error is never the difference of two large bounds.
"""

_MOST_WATCHED_TERMS = 300


@dataclass(frozen=True)
class Hypothesis:
    added: Mapping[str, Interval] = field(default_factory=dict)
    """By node. A node that is left out adds nothing."""
    cuts: frozenset[str] = frozenset()
    """The sums whose base is zero, as that of any other node is."""
    wires: Mapping[str, str] = field(default_factory=dict)
    """The nodes whose base is another signal."""


class Sample(Affine):
    """`past` bounds the part of a form that is in the states."""

    def __init__(
        self,
        datapath: Datapath,
        hypothesis: Hypothesis,
        past: Callable[[Weights], Interval],
        spans: Mapping[str, Interval],
        tag: str = ADDED,
        with_gaps: bool = False,
    ) -> None:
        super().__init__()
        self.datapath, self.hypothesis, self._past = datapath, hypothesis, past
        self._tag = tag
        self.needed: dict[str, Interval] = {}
        """What each node is found to add."""
        self.fits: list[tuple[str, Form, Format]] = []
        self.uses: list[tuple[str, Scaling, str, Fraction]] = []
        """Each rounded product of a signal: the signal, how, in which node, and the error's weight there."""
        self._rounded: dict[Hashable, tuple[str, Scaling]] = {}
        state = [
            Form({(STATE, name): 1} | ({(GAP, name): 1} if with_gaps else {}), spans.get(name, ANY))
            for name in datapath.state_names
        ]
        inputs = [self.symbol((entry.least, entry.most), (INPUT, entry.name)) for entry in datapath.inputs]
        self._signals = dict(zip(datapath.types, [*inputs, *state], strict=False))
        self._names = {form: name for name, form in self._signals.items()}
        self.result = step(datapath, self, state, inputs)

    def bound(self, value: Form) -> Interval:
        if value in self._names or len(self.node.operands) > _MOST_WATCHED_TERMS:
            return value.span
        return meet(value.span, self.reach(value.weights))

    def reach(self, weights: Weights) -> Interval:
        past, present = split(weights)
        return self.intervals.sum([1, 1], [self._past(past), self.extent(present)])

    def round(self, value: Form, scaling: Scaling) -> Form:
        symbol, rounded = len(self.boxes), super().round(value, scaling)
        if value in self._names and scaling.whole and symbol in rounded.weights:
            self._rounded[symbol] = self._names[value], scaling
        return rounded

    def fit(self, word: Form, layout: Format, overflow: Overflow) -> tuple[Form, Maybe]:
        plan = self.datapath.accumulations.get(self.node.name)
        is_store = plan and plan.store.is_exact and layout is not getattr(self.node, "register", None)
        span = meet(word.span, self.reach(word.weights))
        word = Form(word.weights, multiples(span, plan.store.numerator if plan and is_store else 1))
        self.fits.append((self.node.name, word, layout))
        return super().fit(word, layout, overflow)

    def stored(self, value: Form) -> Form:
        node, hypothesis, name = self.node, self.hypothesis, self.node.name
        value = super().stored(Form(value.weights, meet(value.span, self.reach(value.weights))))
        base = self.constant(0)
        if name in hypothesis.wires and hypothesis.wires[name] in node.operands:
            passed = hypothesis.wires[name]
            base = self.sum([self.datapath.types[passed].step / node.type.step], [self._signals[passed]])
        elif isinstance(node, Sum | Literal) and name not in hypothesis.cuts:
            base = value
            if isinstance(node, Sum):
                base = self.sum(
                    self.datapath.accumulations[name].gains, [self._signals[n] for n in node.operands]
                )
            base = Form(base.weights, meet(base.span, self.reach(base.weights)))
            for symbol in value.weights.keys() & self._rounded.keys():
                self.uses.append((*self._rounded[symbol], name, Fraction(value.weights[symbol])))
        rest = self.sum([1, -1], [value, base])
        self.needed[name] = meet(rest.span, self.reach(rest.weights))
        box = hypothesis.added.get(name, NOTHING)
        added = self.symbol(box, (self._tag, name)).weights if box != NOTHING else {}
        self._signals[name] = signal = Form({**base.weights, **added}, value.span)
        self._names[signal] = name
        return signal


def split(weights: Weights) -> tuple[Weights, Weights]:
    """The part in the states, and the rest."""
    parts: tuple[dict[Hashable, Any], dict[Hashable, Any]] = {}, {}
    for symbol, weight in weights.items():
        parts[not (isinstance(symbol, tuple) and symbol[0] in (STATE, GAP))][symbol] = weight
    return parts
