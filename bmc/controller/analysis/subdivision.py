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
from encoders.controller.certificate import Interval
from encoders.controller.datapath import Datapath, Node
from encoders.controller.formats import Format, Overflow, Words
from encoders.controller.simulate import saturating_sum

Spans: TypeAlias = dict[str, tuple[Words, Words]]
_TOTAL = ""
_OWNER = " "
"""Two keys of `Spans` that are no signal's name."""


def feedback_loops(datapath: Datapath) -> Iterator[Datapath]:
    """Each set of delays that feed one another, as a datapath in which all else is zero.

    On a cycle, consider a first such set that is not always zero: all that feeds it is, so it cycles alone.
    """
    sources: dict[str, set[str]] = {entry.name: set() for entry in datapath.inputs}
    sources |= {delay.name: {delay.name} for delay in datapath.delays}
    for node in datapath.nodes:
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
        for node in reversed(datapath.nodes):
            if node.name in needed:
                terms = tuple(
                    t for t in node.terms if t.coefficient.value and sources[t.operand].intersection(loop)
                )
                nodes.append(replace(node, terms=terms))
                needed.update(term.operand for term in terms)
        yield replace(datapath, delays=delays, nodes=tuple(nodes[::-1]), outputs=(nodes[0].name,))


def periodic_states(loop: Datapath, box: Sequence[Interval], most: int, tick: Callable[[], None]) -> Any:
    """All that lie in `box`, a row each; or None if that takes a graph of more than `most` edges."""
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

    signal = lanes.datapath.arithmetic.signal
    corners = [(c << level, (c + 1 << level) - 1) for c in cells.T]
    boxes = [
        (signal.fit(low, Overflow.SATURATE), signal.fit(high, Overflow.SATURATE)) for low, high in corners
    ]
    owners, images = _images(lanes, boxes)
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


def _images(lanes: Lanes, boxes: Sequence[tuple[Words, Words]]) -> tuple[Any, list[tuple[Words, Words]]]:
    """Boxes that cover the next states, and the box from which each comes: a wrap cuts an image in two."""
    loop = lanes.datapath
    arithmetic, index = loop.arithmetic, np.arange(len(boxes[0][0]))
    spans: Spans = {delay.name: box for delay, box in zip(loop.delays, boxes, strict=True)}
    spans[_OWNER] = index, index
    for node in loop.nodes:
        spans = _accumulated(lanes, node, spans)
        low, high = (arithmetic.rounding.shift(end, arithmetic.store_shift) for end in spans.pop(_TOTAL))
        spans = _fitted(spans | {node.name: (low, high)}, node.name, arithmetic.signal, arithmetic.overflow)
    return spans[_OWNER][0], [spans[delay.source] for delay in loop.delays]


def _accumulated(lanes: Lanes, node: Node, spans: Spans) -> Spans:
    """Rounding, adding and saturating are all monotonic, so the ends of a sum come from ends of its terms."""
    arithmetic, zero = lanes.datapath.arithmetic, lanes.words(spans[_OWNER][0] * 0)
    lows, highs = (
        [zero] + [arithmetic.product(t.word, spans[t.operand][end ^ (t.word < 0)]) for t in node.terms]
        for end in (0, 1)
    )
    register = arithmetic.register
    if register is not None and arithmetic.saturates_partial_sums:
        return spans | {_TOTAL: (saturating_sum(register, lows)[0], saturating_sum(register, highs)[0])}
    spans = spans | {_TOTAL: (sum(lows), sum(highs))}
    return spans if register is None else _fitted(spans, _TOTAL, register, Overflow.WRAP)


def _fitted(spans: Spans, name: str, layout: Format, overflow: Overflow) -> Spans:
    low, high = spans[name]
    first, last = layout.fit(low, overflow), layout.fit(high, overflow)
    if overflow is Overflow.SATURATE:
        return spans | {name: (first, last)}
    whole = high - low >= layout.most - layout.least
    cut = np.flatnonzero((first > last) & ~whole)
    upper = last[cut]
    first[whole], last[whole], last[cut] = layout.least, layout.most, layout.most
    fitted = np.concatenate([first, upper * 0 + layout.least]), np.concatenate([last, upper])
    doubled = {
        key: (np.concatenate([a, a[cut]]), np.concatenate([b, b[cut]])) for key, (a, b) in spans.items()
    }
    return doubled | {name: fitted}
