"""Shows that a facet of a polytope is kept, from the multipliers of Farkas' lemma.

A solver takes 0.1 s to find them for one facet in six dimensions, and a polytope has hundreds. So
a certificate may give them: for each piece of `step`, weights on the facets and on the piece's guards. What
they leave of the facet's image is bounded over the polytope's box. The pieces are exact, and all error of
floating point is bounded and added. A facet for which this fails is left to the solver.
"""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from encoders.controller.domains.pieces import Form, Pieces
from encoders.controller.step import Weights

_TINY, _HUGE = 2.0**-200, 2.0**200
"""No product of three numbers between these underflows or overflows."""


def kept_facets(
    domain: Pieces,
    facets: Sequence[tuple[Form, Fraction]],
    multipliers: Mapping[int, Any],
    sizes: Sequence[int | Fraction] | None,
) -> set[int]:
    """Those that are shown to be kept. The box must lie within `sizes`, if the pieces depend on them."""
    box = bounding_box(domain.ranges, facets)
    if len(box) <= domain.one or any(max(-box[i][0], box[i][1]) > size for i, size in enumerate(sizes or ())):
        return set()
    pieces = [piece for piece in domain.pieces() if piece.following is not None]
    low, high = (
        floats([{place: box.get(place, (-1, 1))[end] for place in range(domain.length)}], domain.length)[0]
        for end in (0, 1)
    )
    # A constraint is a form that is not positive.
    constraints = floats([form | {domain.one: -bound} for form, bound in facets], domain.length)
    rows = [row for row, given in multipliers.items() if len(given) == len(pieces)]
    own, holds = constraints[rows], np.ones(len(rows), bool)
    for number, piece in enumerate(pieces):
        usable = np.concatenate([constraints, floats(piece.guards, domain.length)])
        weights = np.zeros((len(rows), len(usable)))
        for row, facet in zip(weights, rows, strict=True):
            for place, weight in multipliers[facet][number]:
                row[place] = weight if _TINY < weight < _HUGE else 0
        image = floats(
            [*(piece.following or ()), *[{}] * (domain.one - domain.states), {domain.one: 1}], domain.length
        )
        rest = own[:, : len(image)] @ image - weights @ usable
        magnitude = np.abs(own[:, : len(image)]) @ np.abs(image) + weights @ np.abs(usable)
        operations = len(image) + np.count_nonzero(weights, axis=1) + domain.length + 8
        error = magnitude @ np.maximum(-low, high) * operations * 2.0**-52
        holds &= np.maximum(rest * low, rest * high).sum(axis=1) + error <= 0
    return {row for row, is_kept in zip(rows, holds, strict=True) if is_kept}


def bounding_box(
    ranges: Mapping[int, Weights], facets: Sequence[tuple[Form, Fraction]]
) -> dict[int, list[int | Fraction]]:
    """`ranges`, narrowed by the facets on single places. A place that is unbounded on a side is left out."""
    box: dict[int, list[Any]] = {place: list(ends) for place, ends in ranges.items()}
    for form, bound in facets:
        if len(form) == 1:
            ((place, weight),) = form.items()
            ends = box.setdefault(place, [-math.inf, math.inf])
            ends[weight > 0] = (min if weight > 0 else max)(ends[weight > 0], bound / weight)
    return {place: ends for place, ends in box.items() if -math.inf < ends[0] and ends[1] < math.inf}


def floats(forms: Sequence[Form], length: int) -> Any:
    """Each to within a relative error of 2^-53."""
    rows = np.zeros((len(forms), length))
    for row, form in zip(rows, forms, strict=True):
        for place, weight in form.items():
            if weight and not _TINY < max(weight, -weight) < _HUGE:
                raise OverflowError
            row[place] = weight
    return rows
