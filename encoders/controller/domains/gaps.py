"""How the gap between the ideal system and the implementation evolves, whichever limits act.

A clamp never widens a difference: the gap after it lies between the gap before it and the errors of its
limits. So the gap follows a linear system, driven by roundings and by coefficient errors times signals, in
which each clamp passes anything from all of its gap to none. That holds while nothing wraps or saturates.
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from encoders.controller.datapath import Clamp, Datapath, Literal, Sum
from encoders.controller.domains.intervals import Interval, Intervals, is_bounded, over
from encoders.controller.domains.pieces import Form, NotPiecewise, Piece, Pieces, Value, combined
from encoders.controller.formats import Format, Overflow
from encoders.controller.step import Flag, step

_MOST_CLAMPS = 6


@dataclass(frozen=True)
class Channel:
    """One clamp. The gap after it has a `place` of its own in the forms."""

    place: int
    before: Form
    """The gap before it, which may depend on earlier channels."""
    errors: Interval
    """Covers each ideal limit less the rounded one."""


class Gaps(Pieces):
    """A form's state is the ideal system's delays less the implementation's.

    `box` holds the implementation's delays. They and the inputs become noises.
    """

    def __init__(self, datapath: Datapath, box: Mapping[str, Interval]) -> None:
        if not all(
            isinstance(node, Sum | Literal | Clamp) and not node.structural for node in datapath.nodes
        ):
            raise NotPiecewise  # After a branch that only one system takes, they may be any distance apart.
        super().__init__(replace(datapath, inputs=()), (), (), ())
        self.ranges = {self.one: (1, 1)}
        self.channels: list[Channel] = []
        self._spans = over(datapath, Intervals(until_fault=True), box).values
        self._clamps: dict[str, tuple[Value, Value | None, Value | None, Value]] = {}
        state = [self._anywhere(delay.name, isinstance(delay.type, Format)) for delay in datapath.delays]
        inputs = [self._anywhere(entry.name, isinstance(entry.type, Format)) for entry in datapath.inputs]
        ours = step(datapath, self, state, inputs)
        moved = [Value(value.form | {place: 1}, False) for place, value in enumerate(state)]
        ideal = step(datapath.ideal, self, moved, inputs)
        self.following = list(map(_gap, ours.following, ideal.following))
        self.outputs = {name: _gap(ours.values[name], ideal.values[name]) for name in datapath.outputs}
        self.start = [
            b - a for a, b in zip(datapath.initial_state, datapath.ideal.initial_state, strict=True)
        ]

    def pieces(self) -> Iterator[Piece]:
        """Each clamp passes all of its gap or none. Every true sample is a convex combination of these."""
        if len(self.channels) > _MOST_CLAMPS:
            raise NotPiecewise
        for passes in itertools.product((True, False), repeat=len(self.channels)):
            forms = [*self.following, *self.outputs.values()]
            for channel, is_passed in reversed(list(zip(self.channels, passes, strict=True))):
                (low, high), place = channel.errors, channel.place
                held: Form = {self.one: Fraction(high + low, 2), place: Fraction(high - low, 2)}
                after = channel.before if is_passed else held
                forms = [combined((1, form.get(place, 0)), (form | {place: 0}, after)) for form in forms]
            outputs = dict(zip(self.outputs, forms[self.states :], strict=True))
            yield Piece(outputs=outputs, following=forms[: self.states])

    def _anywhere(self, name: str, whole: bool) -> Value:
        if not is_bounded(span := self._spans[name]):
            raise NotPiecewise
        return self._noisy({}, span[0], span[1], whole)

    def fit(self, word: Value, layout: Format, overflow: Overflow) -> tuple[Value, Flag]:
        return Value(word.form, True), False

    def clamp(self, value: Value, low: Value | None, high: Value | None) -> Value:
        """It is called first for the implementation, and then for the ideal system."""
        if (name := self.node.name) not in self._clamps:
            limited = self._anywhere(name, isinstance(self.node.type, Format))
            self._clamps[name] = value, low, high, limited
            return limited
        before, *ends, after = self._clamps[name]
        errors = [_gap(a, b) for a, b in zip(ends, (low, high), strict=True) if a and b]
        if any(form.keys() - {self.one} for form in errors):
            raise NotPiecewise
        sizes = [form.get(self.one, 0) for form in errors]
        limited = self._noisy(after.form, -1, 1, False)
        self.channels.append(Channel(self._noise, _gap(before, value), (min(sizes), max(sizes))))
        return limited


def _gap(ours: Value, ideal: Value) -> Form:
    return combined((1, -1), (ideal.form, ours.form))
