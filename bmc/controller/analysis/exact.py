"""The proof over the reals in exact arithmetic, for `--engine smt` and `bmc export`.

Chained state equations are too slow for a solver, so the states are substituted away: `step` on affine forms
gives the linear system, and its responses are summed in integers. This is slower than `bounds.py`, and does
not link roundings, but no floating-point number enters it.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from bmc.certificates.controller.responses import Checker, Claim, Finding
from bmc.certificates.controller.sample import Hypothesis, Weights
from bmc.controller.analysis.roundings import onsets, roundings
from bmc.engines.budget import Budget
from encoders.controller.certificate import Ranges
from encoders.controller.datapath import Datapath
from encoders.controller.domains.affine import NOTHING
from encoders.controller.domains.intervals import ANY, Interval, Intervals, contains, hull, is_bounded, meet
from encoders.controller.rewrite import clamps_as_wires

_ROUNDS, _MOST_LAGS, _MOST_PRODUCTS = 8, 1024, 2**24
_KEPT_BITS = 128


@dataclass(frozen=True)
class ExactProof:
    finding: Finding
    before_overflow: Ranges | None
    """Valid up to and including the first overflow."""
    ranges: Ranges | None = None
    """Valid for every run."""
    error: Fraction | None = None
    """A bound on every output's, as a real number."""
    certificate: Any = None


def prove(datapath: Datapath, claim: Claim, samples: int | None, budget: Budget) -> ExactProof:
    """For so many samples, or with None for all time. The boxes start from the roundings, and are widened."""
    added: dict[str, Interval] = defaultdict(lambda: NOTHING)
    for name, error, _ in roundings(datapath, onsets(datapath)):
        added[name] = Intervals().sum([1, 1], [added[name], error])
    wires, first = clamps_as_wires(datapath), None
    for attempt in range(_ROUNDS):
        checker = Checker(datapath, Hypothesis(dict(added), wires=wires), claim)
        known, gains = _bounds(checker, samples, budget)
        finding = checker.conclude(known, gains.__getitem__)
        ours = checker.samples[0]
        spans = {name: value.span for name, value in ours.result.values.items()}
        ranges = Ranges(spans, {}, {n: ANY for n, lost in ours.result.lost.items() if lost is not False}, [])
        first = ranges if not attempt and datapath.is_linear else first
        outside = {name: span for name, span in ours.needed.items() if not contains(added[name], span)}
        if not outside:
            boxes = {name: [str(end) for end in box] for name, box in added.items() if box != NOTHING}
            certificate = {"method": "responses", "added": boxes, "wires": wires, "lags": _MOST_LAGS}
            return ExactProof(finding, first or ranges, ranges, _error(checker, datapath), certificate)
        if ranges.excess and claim.faults and not datapath.has_floats:
            break
        for name, span in outside.items():
            added[name] = hull([added[name], span, Intervals().sum([Fraction(9, 8)], [span])])
    return ExactProof(finding, first)


def _error(checker: Checker, datapath: Datapath) -> Fraction | None:
    ideal = checker.samples[-1]
    if not checker.errors() or any(
        not contains(ideal.hypothesis.added.get(n, NOTHING), s) for n, s in ideal.needed.items()
    ):
        return None
    spans = [meet(error.span, checker.reach(error.weights)) for error in checker.errors()]
    if not all(map(is_bounded, spans)):
        return None
    return max(
        Fraction(max(map(abs, s))) * datapath.types[n].step
        for n, s in zip(datapath.outputs, spans, strict=True)
    )


def _bounds(
    checker: Checker, samples: int | None, budget: Budget
) -> tuple[list[Interval], list[list[Fraction]]]:
    """For each form its range, and the part of that range that is due to each symbol.

    For all time, the states are forms too: once A^N has a norm below 1, they are bounded, and so is the tail.
    """
    states, count = list(checker.following), len(checker.forms)
    symbols = [s for s in checker.boxes if any(s in row for row in checker.following.values())]
    rows = [*checker.forms, *({state: 1} for state in (states if samples is None else ()))]
    lags = min(_MOST_LAGS, _MOST_PRODUCTS // max(1, len(rows) * len(states) ** 2))
    nothing: tuple[list[Interval], list[list[Fraction]]] = [ANY] * count, [[]] * count
    if not count or (samples or 2) - 1 > lags or not all(is_bounded(checker.boxes[s]) for s in symbols):
        return nothing
    following = list(checker.following.values())
    (a, step), (r, scale), (b, unit) = (
        _integers(following, states),
        _integers(rows, states),
        _integers(following, symbols),
    )
    ends: list[dict[Hashable, Fraction]] = [
        {s: sign * Fraction(checker.boxes[s][0]) / 2 + Fraction(checker.boxes[s][1]) / 2 for s in symbols}
        for sign in (1, -1)
    ]
    (middle, radius, start), grain = _integers([*ends, checker.start], [*symbols, *states])
    middle, radius, start = middle[: len(symbols)], radius[: len(symbols)], start[len(symbols) :] * unit
    signs, gains = np.array([1, -1], object), np.zeros((len(rows), len(symbols)), object)
    totals, peaks = np.zeros((len(rows), 2), object), np.outer(r @ start, signs)
    for _ in range(lags if samples is None else samples - 1):
        budget.check()
        h = r @ b
        gains, totals = (
            (gains + abs(h)) * step,
            (totals + (abs(h) @ radius)[:, None] + np.outer(h @ middle, signs)) * step,
        )
        r, scale = r @ a, scale * step
        peaks = np.maximum(peaks * step, totals + np.outer(r @ start, signs))
        if samples is None and abs(r[count:]).sum(axis=1).max() << _KEPT_BITS < scale:
            break
    rest = [Fraction(0)] * count
    if samples is None:
        peaks, norms = np.maximum(peaks, totals), abs(r).sum(axis=1)
        if norms[count:].max() >= scale:
            return nothing
        size = _up(peaks[count:].max(), unit * grain * (scale - norms[count:].max()))
        rest = [_up(norm, scale) * size for norm in norms[:count]]
    scale *= unit * grain
    known = [
        (-_up(low, scale) - more, _up(high, scale) + more)
        for (high, low), more in zip(peaks, rest, strict=False)
    ]
    return known, [[_up(gain, scale) for gain in row * radius] for row in gains[:count]]


def _integers(rows: Sequence[Weights], columns: Sequence[Hashable]) -> tuple[Any, int]:
    """A matrix, and its denominator."""
    scale = math.lcm(*(row.get(column, 0).denominator for row in rows for column in columns))
    matrix = [[int(row.get(column, 0) * scale) for column in columns] for row in rows]
    return np.array(matrix, object).reshape(len(rows), len(columns)), scale


def _up(numerator: int, denominator: int) -> Fraction:
    """Rounded up if it is long."""
    if denominator.bit_length() <= 4 * _KEPT_BITS:
        return Fraction(numerator, denominator)
    bits = min(4 * _KEPT_BITS + 1100, max(0, _KEPT_BITS + denominator.bit_length() - numerator.bit_length()))
    return Fraction(-(-(numerator << bits) // denominator), 1 << bits)
