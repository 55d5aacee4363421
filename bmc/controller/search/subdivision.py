"""Where limit cycles can be: the subdivision algorithm of Dellnitz and Hohmann, on words.

The states are covered by boxes. Interval arithmetic says which box can lead to which; a box on no cycle of
that graph holds no periodic state and is dropped, and the rest are halved. Once the boxes are single states
the graph is exact, so what remains is every periodic state, of any period.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from bmc.controller.search.batch import Lanes
from encoders.controller.datapath import Datapath
from encoders.controller.domains.intervals import Interval, span_of
from encoders.controller.formats import Format, Overflow, Scaling, Words
from encoders.controller.step import Domain, Weights, step

Boxes: TypeAlias = tuple[Words, Words]
"""The low and the high ends of a signal, an element for each box."""


def feedback_loops(datapath: Datapath) -> Iterator[Datapath]:
    """Each set of delays that feed one another, as a datapath in which all else is zero.

    On a cycle, consider a first such set that is not always zero: all that feeds it is, so it cycles alone.
    """
    sources: dict[str, set[str]] = {entry.name: set() for entry in datapath.inputs}
    sources |= {delay.name: {delay.name} for delay in datapath.delays}
    for node in datapath.sums:
        sources[node.name] = set().union(*(sources[t.operand] for t in node.terms if t.coefficient.value))
    feeds = {delay.name: set(sources[delay.source]) for delay in datapath.delays}
    for middle, before in feeds.items():
        for feeding in feeds.values():
            if middle in feeding:
                feeding |= before
    loops = (
        tuple(other for other in feeds if other in feeds[name] and name in feeds[other]) for name in feeds
    )
    for loop in dict.fromkeys(filter(None, loops)):
        delays = tuple(delay for delay in datapath.delays if delay.name in loop)
        needed, nodes = {delay.source for delay in delays}, []
        for node in reversed(datapath.sums):
            if node.name in needed:
                terms = tuple(
                    t for t in node.terms if t.coefficient.value and sources[t.operand].intersection(loop)
                )
                nodes.append(replace(node, terms=terms))
                needed.update(term.operand for term in terms)
        yield replace(datapath, delays=delays, nodes=tuple(nodes[::-1]), outputs=(delays[0].source,))


def periodic_states(loop: Datapath, box: Sequence[Interval], most: int, tick: Callable[[], None]) -> Any:
    """The periodic states in `box`, a row each; or None if that takes a graph of more than `most` edges."""
    lanes, count = Lanes(loop), len(box)
    level = max(max(-low, high + 1).bit_length() for low, high in box)
    if 2**count > most:
        return None
    halves = lanes.words(np.indices((2,) * count).reshape(count, -1).T)
    lows, highs = lanes.words(box).T
    cells = halves - 1
    while True:
        tick()
        cells = cells[((cells >= lows >> level) & (cells <= highs >> level)).all(axis=1)]
        if (cells := _recurrent(lanes, cells, level, most)) is None or level == 0 or not len(cells):
            return cells
        if len(cells) * len(halves) > most:
            return None
        cells, level = (2 * cells[:, None, :] + halves).reshape(-1, count), level - 1


def _recurrent(lanes: Lanes, cells: Any, level: int, most: int) -> Any:
    """The cells, each 2^level words wide, that lie on a cycle."""
    from scipy.sparse import coo_array, csgraph

    loop = lanes.datapath
    domain, spans = _Boxes(lanes.words(cells[:, 0] * 0)), [span_of(delay.type) for delay in loop.delays]
    boxes = [
        ((c << level).clip(*s), ((c + 1 << level) - 1).clip(*s)) for c, s in zip(cells.T, spans, strict=True)
    ]
    following = step(loop, domain, boxes, [domain.constant(0)] * len(loop.inputs)).following
    owners, images = domain.owners, list(map(domain.current, following))
    # Follow every image one coordinate at a time, keeping only the prefixes that some cell has.
    pieces, prefixes, own = np.arange(len(owners)), np.zeros(len(owners), int), np.zeros(len(cells), int)
    for column, (low, high) in zip(cells.T, images, strict=True):
        coordinates, ranks = np.unique(column, return_inverse=True)
        known, own = np.unique(own * len(coordinates) + ranks, return_inverse=True)
        ends = (
            np.searchsorted(coordinates, low >> level),
            np.searchsorted(coordinates, high >> level, "right"),
        )
        first, last = (np.searchsorted(known, prefixes * len(coordinates) + end[pieces]) for end in ends)
        counts = last - first
        if counts.sum() > most:
            return None
        pieces = np.repeat(pieces, counts)
        prefixes = np.repeat(last - counts.cumsum(), counts) + np.arange(len(pieces))
    sources, targets = owners[pieces], np.argsort(own)[prefixes]
    graph = coo_array((np.ones(len(sources), bool), (sources, targets)), shape=(len(cells),) * 2)
    components = csgraph.connected_components(graph, connection="strong")[1]
    return cells[np.unique(sources[components[sources] == components[targets]])]


class _Boxes(Domain[Boxes]):
    """Interval arithmetic on many boxes. A wrap cuts a box in two, and the second piece goes at the end."""

    def __init__(self, zeros: Words) -> None:
        self._zeros = zeros
        self.owners = np.arange(len(zeros))
        """The first box from which each piece comes."""
        self._cuts: dict[int, Any] = {}
        """By the number of pieces that there were, those that were then cut."""

    def current(self, value: Boxes) -> Boxes:
        """With an element for each piece cut off since the value was computed."""
        low, high = value
        while (cut := self._cuts.get(len(low))) is not None:
            low, high = np.concatenate([low, low[cut]]), np.concatenate([high, high[cut]])
        return low, high

    def constant(self, value: Any) -> Boxes:
        return self._zeros + value, self._zeros + value

    def sum(self, weights: Weights, values: Sequence[Boxes]) -> Boxes:
        low, high = self.current(self.constant(0))
        for weight, ends in zip(weights, map(self.current, values), strict=True):
            low, high = low + weight * ends[weight < 0], high + weight * ends[weight >= 0]
        return low, high

    def round(self, value: Boxes, scaling: Scaling) -> Boxes:
        low, high = value[::-1] if scaling.numerator < 0 else value
        return scaling.of_words(low), scaling.of_words(high)

    def fit(self, word: Boxes, layout: Format, overflow: Overflow) -> tuple[Boxes, None]:
        low, high = self.current(word)
        first, last = layout.fit(low, overflow), layout.fit(high, overflow)
        if overflow is Overflow.SATURATE:
            return (first, last), None
        whole = high - low >= layout.most - layout.least
        cut = np.flatnonzero((first > last) & ~whole)
        upper = last[cut]
        first[whole], last[whole], last[cut] = layout.least, layout.most, layout.most
        if len(cut):
            self._cuts[len(low)] = cut
            self.owners = np.concatenate([self.owners, self.owners[cut]])
        return (np.concatenate([first, upper * 0 + layout.least]), np.concatenate([last, upper])), None

    def either(self, left: Any, right: Any) -> None:
        """Where a box leads does not depend on whether it overflows."""

    def negation(self, condition: Any) -> None:
        """Likewise."""
