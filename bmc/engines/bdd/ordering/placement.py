"""Placing items on a line so that the nets which join them are short.

FORCE (Aloul, Markov and Sakallah) finds the rough shape, and moving one item at a time refines it. The
given order is refined too: people declare related things together, and FORCE folds a ring in two.
"""

from collections.abc import Sequence
from itertools import accumulate
from operator import add, sub
from typing import TypeAlias

Net: TypeAlias = tuple[list[int], int]
"""Two items or more, and a weight."""

_NEARLY = 1.15
_FORCE_ROUNDS = 20
_REFINING_ROUNDS = 3
_MAX_REFINED = 1000
"""Refining is quadratic in the number of items."""


def place(items: list[int], nets: list[Net], natural: Sequence[list[int]] = ()) -> list[int]:
    """An order with narrow cuts.

    Where most nets cross one cut even so, small gains are noise, and the author's grouping says more. Then
    the first of the `natural` orders that is nearly as good is taken.
    """

    def cost(order: list[int]) -> int:
        # A diagram's size is exponential in its widest cut, so wide cuts count for more than long ones.
        return sum(cut**3 for cut in _cuts(order, nets))

    orders = [items, _force(items, nets)]
    if len(items) <= _MAX_REFINED:
        orders = [_refine(order, nets) for order in orders]
    best = min(orders, key=cost)
    if 2 * max(_cuts(best, nets)) <= sum(weight for _, weight in nets):
        return best
    return next((order for order in natural if cost(order) <= _NEARLY**3 * cost(best)), best)


def _cuts(order: list[int], nets: list[Net]) -> list[int]:
    """The weight of the nets that cross the gap before each place, and after the last."""
    position = {item: at for at, item in enumerate(order)}
    change = [0] * (len(order) + 1)
    for members, weight in nets:
        places = [position[item] for item in members]
        change[min(places) + 1] += weight
        change[max(places) + 1] -= weight
    return list(accumulate(change))


def _force(order: list[int], nets: list[Net]) -> list[int]:
    best, least = order, sum(_cuts(order, nets))
    for _ in range(_FORCE_ROUNDS):
        position = {item: at for at, item in enumerate(order)}
        pull, total = {item: 1e-6 * position[item] for item in order}, dict.fromkeys(order, 1e-6)
        for members, weight in nets:
            centre = sum(position[item] for item in members) / len(members)
            for item in members:
                pull[item] += centre * weight / len(members)
                total[item] += weight / len(members)
        previous, order = order, sorted(order, key=lambda item: pull[item] / total[item])
        if order == previous:
            break
        if (span := sum(_cuts(order, nets))) < least:
            best, least = order, span
    return best


def _refine(order: list[int], nets: list[Net]) -> list[int]:
    """Move one item at a time to the place where the nets' total span is least."""
    order = list(order)
    touching: dict[int, list[Net]] = {item: [] for item in order}
    for net in nets:
        for item in net[0]:
            touching[item].append(net)
    cuts = _cuts(order, nets)
    position = {item: at for at, item in enumerate(order)}
    for _ in range(_REFINING_ROUNDS):
        moved = False
        for item in list(order):
            start = position[item]
            # With the item taken out, what crosses each gap if it is put above the gap, or below.
            above, below = [0] * (len(order) + 1), [0] * (len(order) + 1)
            for members, weight in touching[item]:
                places = [position[other] - (position[other] > start) for other in members if other != item]
                above[0] += weight
                above[max(places) + 1] -= weight
                below[min(places) + 1] += weight
            above, below = list(accumulate(above))[:-1], list(accumulate(below))[:-1]
            rest = [*map(sub, cuts[:start], below), *map(sub, cuts[start + 1 :], above[start:])]
            before, after = list(map(add, rest, below)), list(map(add, rest, above))
            costs = list(map(add, accumulate(before), reversed(list(accumulate(reversed(after))))))
            if (least := min(costs)) < costs[start]:
                best, moved = costs.index(least), True
                order.insert(best, order.pop(start))
                position.update((order[i], i) for i in range(min(start, best), max(start, best) + 1))
                cuts = before[: best + 1] + after[best:]
        if not moved:
            break
    return order
