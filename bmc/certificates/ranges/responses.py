"""Bounds for all time on the linear part of a datapath, from its impulse responses.

The delays that form a stable linear system are its state. Everything else enters it as a signal in a range:
an input, a rounding, a node that is not linear, another delay. A row c is followed back through c A, c A^2,
... in floating point. Whatever those rows get wrong, and the part beyond the last of them, multiplies an
earlier state, which the induction has in its range. So no error needs to be propagated.
"""

from collections.abc import Collection, Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from bmc.certificates.ranges.spans import NOTHING, Spans
from encoders.controller.domains.intervals import Interval

_EPSILON = 2.0**-52
_MOST_ENTRIES, _MOST_STATES, _LARGEST = 6_000_000, 160, 10**150


class Responses:
    def __init__(self, spans: Spans, wanted: Collection[str] | None = None) -> None:
        """`wanted` are the sums to bound; by default, all."""
        self.delays: dict[str, Interval] = {}
        self.sums: dict[str, Interval] = {}
        """Before they are rounded."""
        datapath, count = spans.datapath, len(spans.datapath.delays)
        self._linear = spans.linear
        names = [name for name in spans.exact if wanted is None or name in wanted]
        used = self._used(
            [*datapath.sources, *(o for name in names for o in datapath.by_name[name].operands)]
        )
        boxes = {
            name: spans.values[name] for name in (*datapath.state_names, *(e.name for e in datapath.inputs))
        }
        boxes |= {name: rest for name, (_, rest) in self._linear.items() if name in used and rest != NOTHING}
        if (len(used) + len(names)) * len(boxes) > _MOST_ENTRIES or not boxes:
            return
        self._columns = {name: column for column, name in enumerate(boxes)}
        self._rows: dict[str, Any] = {}
        for name in (name for name in spans.values if name in used):
            self._rows[name] = self._combined(self._linear[name][0] if name in self._linear else (), name)
        totals = [
            self._combined(
                zip(datapath.accumulations[name].gains, datapath.by_name[name].operands, strict=True)
            )
            for name in names
        ]
        if not (rows := [*map(self._rows.__getitem__, datapath.sources), *totals]):
            return
        slack = (2 * sum(len(gains) + 1 for gains, _ in self._linear.values()) + 4 * len(boxes)) * _EPSILON
        with np.errstate(all="ignore"):
            low, high = _bounds(np.array(rows), list(boxes.values()), datapath.initial_state, slack)
        for index, name in enumerate((*datapath.state_names, *names)):
            if np.isfinite(low[index] + high[index]):
                (self.delays if index < count else self.sums)[name] = (
                    Fraction(low[index]),
                    Fraction(high[index]),
                )

    def _used(self, names: list[str]) -> set[str]:
        used = set(names)
        for name in reversed(self._linear):
            if name in used:
                used.update(operand for _, operand in self._linear[name][0])
        return used

    def _combined(self, gains: Iterable[tuple[int | Fraction, str]], own: str | None = None) -> Any:
        """A row of weights, above a row that adds their magnitudes and so bounds their error."""
        row = np.zeros((2, len(self._columns)))
        for gain, name in gains:
            factor = float(gain) if -_LARGEST < gain < _LARGEST else np.inf
            row += self._rows[name] * np.array([[factor], [abs(factor)]])
        if own in self._columns:
            row[:, self._columns[own]] += 1
        return row


def _bounds(
    rows: Any, boxes: list[Interval], initial: tuple[int | Fraction, ...], slack: float
) -> tuple[Any, Any]:
    """For the delays, whose next values are the first rows, and then for the other rows; NaN if unbounded."""
    count, weights, magnitudes = len(initial), rows[:, 0], rows[:, 1]
    is_wild = np.array([not -_LARGEST < box[0] <= box[1] < _LARGEST for box in boxes])
    low, high = np.array(
        [(0, 0) if wild else box for box, wild in zip(boxes, is_wild, strict=True)], dtype=float
    ).T
    size = np.maximum(-low, high)
    unbounded = (magnitudes[:, is_wild] != 0).any(axis=1) | ~np.isfinite(magnitudes).all(axis=1)
    weights, errors = (
        np.where(unbounded[:, None], 0, weights),
        np.where(unbounded, 0, slack * (magnitudes @ size)),
    )
    state = _stable(weights[:count, :count], ~unbounded[:count] & ~is_wild[:count])
    others = np.setdiff1d(np.arange(len(boxes)), state)
    middle, radius = (low + high)[others] / 2, (high - low)[others] / 2
    # Each delay of the state is a row by itself, and has no direct part.
    unit = np.zeros((count, len(boxes)))
    unit[state, state] = 1
    asked = np.concatenate([unit, weights[count:]])
    centre = asked[:, others] @ middle
    spread = np.abs(asked[:, others]) @ radius + np.concatenate([np.zeros(count), errors[count:]])
    least, most = centre - spread, centre + spread
    if (driven := asked[:, state].any(axis=1)).any():
        moving = weights[np.ix_(state, others)].any(axis=0)
        entry = np.concatenate([weights[np.ix_(state, others[moving])], np.eye(len(state))], axis=1)
        signals = np.concatenate([middle[moving], 0 * state]), np.concatenate([radius[moving], errors[state]])
        start = np.array([float(initial[index]) for index in state])
        below, above = _reach(
            weights[np.ix_(state, state)], entry, asked[driven][:, state], signals, start, size[state]
        )
        least[driven] += below
        most[driven] += above
    margin = 8 * _EPSILON * np.maximum(-least, most)
    unbounded[:count] = ~unit.any(axis=1)
    return np.where(unbounded, np.nan, least - margin), most + margin


def _stable(transition: Any, allowed: Any) -> Any:
    """The delays that are allowed and on no loop that fails to die out. Any choice would be sound."""
    chosen = np.flatnonzero(allowed)
    while len(chosen) > _MOST_STATES // 2:  # A long delay line is as well described by its ranges.
        if (is_fed := transition[np.ix_(chosen, chosen)].any(axis=1)).all():
            break
        chosen = chosen[is_fed]
    if len(chosen) > _MOST_STATES:
        return chosen[:0]
    matrix = transition[np.ix_(chosen, chosen)]
    reaches = (matrix != 0) | np.eye(len(chosen), dtype=bool)
    for _ in range(len(chosen).bit_length()):
        reaches = reaches.astype(float) @ reaches > 0
    keeps = np.ones(len(chosen), bool)
    for loop in np.unique(reaches & reaches.T, axis=0):
        keeps[loop] = np.abs(np.linalg.eigvals(matrix[np.ix_(loop, loop)])).max() < 1 - 1e-8
    return chosen[keeps]


def _reach(
    transition: Any, entry: Any, rows: Any, signals: tuple[Any, Any], start: Any, size: Any
) -> tuple[Any, Any]:
    """The least and the most of each row times the state, at any sample."""
    (middle, radius), back, power = signals, rows[None], transition
    while (
        np.abs(power).sum(axis=1).max() > 1e-13
        and 2 * back.size // len(start) * entry.shape[1] < _MOST_ENTRIES
    ):
        back, power = np.concatenate([back, _times(back, power)]), power @ power
    following = _times(back, transition)
    later = np.concatenate([back[1:], following[-1:]])
    gains, weight = _times(back, entry), np.abs(back).sum(axis=0)
    centre, spread = (gains @ middle).cumsum(axis=0), (np.abs(gains) @ radius).cumsum(axis=0)
    free, tail = later @ start, np.abs(later[-1]) @ size
    least = np.minimum(
        np.minimum((free + centre - spread).min(axis=0), rows @ start), centre[-1] - spread[-1] - tail
    )
    most = np.maximum(
        np.maximum((free + centre + spread).max(axis=0), rows @ start), centre[-1] + spread[-1] + tail
    )
    wrong = np.abs(following - later).sum(axis=0) @ size
    wrong += (len(start) + 2) * _EPSILON * weight @ ((np.abs(transition) @ size) + size + np.abs(start))
    wrong += (
        (len(back) + entry.shape[1] + 8)
        * _EPSILON
        * (weight @ np.abs(entry) @ (np.abs(middle) + radius) + tail)
    )
    wrong = 2 * wrong + 1e-290 * (size.any() or radius.any())
    return least - wrong, most + wrong


def _times(blocks: Any, matrix: Any) -> Any:
    return (blocks.reshape(-1, blocks.shape[2]) @ matrix).reshape(*blocks.shape[:2], -1)


def rounded_in(span: Interval, is_whole: bool) -> Interval:
    """The integers in a range."""
    return (-(-span[0] // 1), span[1] // 1) if is_whole else span
