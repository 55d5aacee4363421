"""Checks a proof by impulse responses: that there is never a fault, and outputs and errors keep in range.

The certificate holds only hints, which are all checked:

    added    for each sum, a box for all that rounding and overflow add to it, in its LSB
    cuts     for each node that is taken to be no linear function of anything, a box for its value
    wires    for each clamp or selection that is taken to pass one signal, that signal
    linked   for each word whose products' roundings are taken together, at how many lags
    lags     for how many lags the responses may fail to shrink
    unwrapped  whether the wraps that cancel are left out
    unclamped  whether the clamps that only limit an output are left out
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from bmc.certificates.controller import links
from bmc.certificates.controller.sample import (
    ADDED,
    GAP,
    IDEAL,
    INPUT,
    STATE,
    Hypothesis,
    Sample,
    Weights,
    split,
)
from bmc.certificates.controller.series import EARLY, Series
from bmc.engines.budget import Budget
from encoders.controller import certificate
from encoders.controller.certificate import Obligation
from encoders.controller.datapath import Datapath, Literal, Sum
from encoders.controller.domains.affine import NOTHING, ONE, Affine, Form
from encoders.controller.domains.intervals import ANY, Interval, Intervals, hull, is_bounded, meet, span_of
from encoders.controller.rewrite import before_output_clamps, cancelling_wraps, without_wraps

_sum = Intervals().sum


@dataclass(frozen=True)
class Claim:
    """About every sample of every run. Limits are real values."""

    faults: Collection[str] = ()
    """The nodes that are never at fault."""
    bands: Collection[tuple[str, Fraction | None, Fraction | None]] = ()
    """Signals, each with the least and the most that it is."""
    error: Fraction | None = None


@dataclass(frozen=True)
class Finding:
    obligations: list[Obligation]
    """If they all hold, so does the claim."""
    failure: str | None = None
    """The first that does not hold."""
    refuted: bool = False
    """Whether it fails even with no allowance for the tail and for floating point."""


def hypothesis_of(hints: Mapping[str, Any]) -> Hypothesis:
    def box(ends: list[str]) -> Interval:
        if any(len(end) > 2000 or "e" in end.lower() for end in ends):
            raise ValueError("a number is too long")
        return ANY if any("inf" in end for end in ends) else (Fraction(ends[0]), Fraction(ends[1]))

    boxes = {name: box(ends) for part in ("added", "cuts") for name, ends in hints.get(part, {}).items()}
    return Hypothesis(boxes, frozenset(hints.get("cuts", ())), dict(hints.get("wires", {})))


def examine(datapath: Datapath, hints: Mapping[str, Any], claim: Claim, budget: Budget) -> Finding:
    if (
        hints.get("unwrapped")
        and not claim.faults
        and {band[0] for band in claim.bands} <= set(datapath.outputs)
    ):
        datapath = without_wraps(datapath, cancelling_wraps(datapath))
    if hints.get("unclamped") and claim.error is not None and not (claim.faults or claim.bands):
        inner, shift = before_output_clamps(datapath)
        datapath = inner if shift <= claim.error else datapath
    checker = Checker(datapath, hypothesis_of(hints), claim)
    series = Series(checker.following, checker.start, checker.boxes, checker.forms)

    def concluded(main: Any, rest: Any) -> Finding:
        peaks = np.where(rest[:, None] > 0, np.nextafter(main + rest[:, None], np.inf), main).tolist()
        known = [
            (-Fraction(low), Fraction(high)) if math.isfinite(high + low) else ANY for high, low in peaks
        ]
        return checker.conclude(known, lambda row: (series.gains[row] * series.radius).tolist())

    while series.extend(patience=2 * hints.get("lags", 0)):
        budget.check()
        if (found := concluded(*series.peaks())).failure is None:
            return found
    checker.link(series, hints.get("linked", {}), budget)
    main, rest = series.peaks()
    if (found := concluded(main, rest)).failure is None:
        return found
    lenient = concluded(main - 1e-6 * np.abs(main), 0 * np.nan_to_num(rest))
    return Finding(found.obligations, lenient.failure or found.failure, lenient.failure is not None)


class Checker:
    """A first pass over the sample finds the linear system, and the forms whose bounds will be asked for."""

    def __init__(self, datapath: Datapath, hypothesis: Hypothesis, claim: Claim) -> None:
        self._datapath, self._hypothesis, self._claim = datapath, hypothesis, claim
        self._rows: dict[frozenset[Any], int] = {}
        self._known: list[Interval] | None = None
        self._relief: dict[str, Any] = {}
        self.forms: list[Weights] = []
        self.samples = ours, *ideals = self._passes([{}, {}])
        self.boxes: dict[Hashable, Interval] = {
            s: box
            for each in self.samples
            for s, box in each.boxes.items()
            if s == ONE or isinstance(s, tuple)
        }
        states = [(STATE, name) for name in datapath.state_names]
        plain = self.samples[-1]
        self.following: dict[Hashable, Weights] = {
            s: f.weights for s, f in zip(states, plain.result.following, strict=True)
        }
        self.start: dict[Hashable, Any] = dict(zip(states, plain.datapath.initial_state, strict=True))
        for ideal in ideals:
            for i, name in enumerate(datapath.state_names):
                self.following[GAP, name] = _difference(
                    ours.result.following[i], ideal.result.following[i]
                ).weights
                self.start[GAP, name] = datapath.initial_state[i] - datapath.ideal.initial_state[i]
            for error in self.errors():
                ours.reach(error.weights)

    def _passes(self, spans: list[dict[str, Interval]]) -> list[Sample]:
        has_ideal = self._claim.error is not None
        samples = [Sample(self._datapath, self._hypothesis, self._past, spans[0], ADDED, has_ideal)]
        if has_ideal:
            wires, ideal = self._hypothesis.wires, self._datapath.ideal
            linear = {n.name for n in ideal.nodes if isinstance(n, Sum | Literal) and not n.structural} | {
                *wires
            }
            free = {node.name: ANY for node in ideal.nodes if node.name not in linear}
            samples.append(Sample(ideal, Hypothesis(free, wires=wires), self._past, spans[1], IDEAL))
        return samples

    def errors(self) -> list[Form]:
        ours, *ideals = (sample.result.values for sample in self.samples)
        return [_difference(ours[name], ideal[name]) for ideal in ideals for name in self._datapath.outputs]

    def _row(self, weights: Weights) -> tuple[int | None, Fraction]:
        """Forms that differ by a power of two share a row."""
        if not weights:
            return None, Fraction(1)
        first = next(iter(weights.values()))
        scale = Fraction(2) ** (first.numerator.bit_length() - first.denominator.bit_length())
        up, down = scale.denominator, scale.numerator
        ratios = ((symbol, w.numerator * up, w.denominator * down) for symbol, w in weights.items())
        key = frozenset((symbol, n // (common := math.gcd(n, d)), d // common) for symbol, n, d in ratios)
        if key not in self._rows and self._known is None:
            self._rows[key] = len(self.forms)
            self.forms.append({symbol: Fraction(n, d) for symbol, n, d in key})
        return self._rows.get(key), scale

    def _past(self, weights: Weights) -> Interval:
        row, scale = self._row(weights)
        if row is None or self._known is None:
            return ANY if weights else NOTHING
        return _sum([scale], [self._known[row]])

    def reach(self, weights: Weights) -> Interval:
        (past, present), boxes = split(weights), self.samples[0].boxes
        return _sum(
            [1, *present.values()], [self._past(past), *(boxes.get(s) or self.boxes[s] for s in present)]
        )

    def conclude(self, known: list[Interval], gains: Callable[[int], Any]) -> Finding:
        """From a range for each of `forms`, and how much of it each thing that enters accounts for.

        Each pass is sound by itself, and starts from the delays' ranges of the pass before.
        """
        self._known, self._gains = known, gains
        spans = [self._delays(sample, assumed=True) for sample in self.samples]
        for _ in range(3):
            self.samples = self._passes([*spans, {}])
            obligations = list(self._obligations())
            if (failure := next((each.what for each in obligations if not each.holds()), None)) is None:
                break
            spans = [self._delays(sample, assumed=False) for sample in self.samples]
        return Finding(obligations, failure)

    def _delays(self, sample: Sample, assumed: bool) -> dict[str, Interval]:
        """From the hypothesis alone, or from what a pass found."""
        datapath, values, spans = sample.datapath, sample.result.values, dict[str, Interval]()
        for delay, first in zip(datapath.delays, datapath.initial_state, strict=True):
            source = values[delay.source]
            if delay.source in datapath.ages:
                span = spans.get(delay.source, ANY)
            else:
                span = sample.reach(source.weights) if assumed else source.span
            spans[delay.name] = meet(span_of(delay.type), hull([span, (first, first)]))
        return spans

    def _obligations(self) -> Iterator[Obligation]:
        ours, claim, types = self.samples[0], self._claim, self._datapath.types
        for sample in self.samples:
            for name, span in sample.needed.items():
                box = sample.hypothesis.added.get(name, NOTHING)
                if is_bounded(box) and not span == box == NOTHING:
                    yield from self._within(f"what {name} adds is in its box", Form({}, span), box)
        faults = set(claim.faults)
        for name, word, layout in ours.fits:
            if name in faults and name in ours.result.faults and self._datapath.by_name[name].when is None:
                yield from self._within(f"{name} fits {layout}", word, span_of(layout), whole=True)
        for name, flag in ours.result.faults.items():
            if name in faults and flag is not False:
                yield from self._within(f"{name} is never at fault", Form({}, (0, 1)), NOTHING)
        for name, *band in claim.bands:
            allowed = tuple(end and end / types[name].step for end in band)
            yield from self._within(f"{name} is within its limits", ours.result.values[name], allowed)
        for name, error in zip(self._datapath.outputs, self.errors(), strict=False):
            most, what = (claim.error or 0) / types[name].step, f"the error of {name} is within the limit"
            yield from self._within(what, error, (-most, most), relief=self._relief.get(name, NOTHING))

    def _within(
        self, what: str, value: Form, allowed: tuple[Any, ...], whole: bool = False, relief: Any = NOTHING
    ) -> Iterator[Obligation]:
        """By the responses, unless only the interval shows it. A `whole` value may come within 1 more."""
        (row, scale), reach = self._row(split(value.weights)[0]), self.reach(value.weights)
        for side, sign in enumerate((1, -1)):
            if allowed[1 - side] is None:
                continue
            limit = Fraction(sign * allowed[1 - side])
            most = sign * value.span[1 - side] if is_bounded(value.span) else limit + 1
            plain = certificate.Form(Fraction(most // 1 if whole else most), {})
            found = Obligation(plain, limit, False, what)
            if value.weights and is_bounded(reach):
                gains = enumerate(() if row is None else self._gains(row))
                weights = {column: Fraction(gain) * scale for column, gain in gains if 0 < gain < math.inf}
                peak = sign * reach[1 - side] - Fraction(relief[side])
                linear = Obligation(
                    certificate.Form(peak - sum(weights.values()), weights), limit + whole, whole, what
                )
                found = linear if linear.holds() or not found.holds() else found
            yield found

    def link(self, series: Series, linked: Mapping[str, int], budget: Budget) -> None:
        """Finds what the links between roundings take off each output's error, on each side."""
        ours, uses = self.samples[0], defaultdict(list)
        for name, scaling, node, weight in ours.uses:
            origin, age = self._datapath.ages.get(name, (name, 0))
            if origin in linked and origin not in self._datapath.ages:
                uses[origin].append((scaling, weight, (ADDED, node), age))
        for output, error in zip(self._datapath.outputs, self.errors(), strict=False):
            (row, scale), saved = self._row(split(error.weights)[0]), np.zeros((EARLY, 2))
            responses = {symbol: np.zeros(EARLY) for symbol in self.boxes}
            for symbol, response in responses.items():
                response[0] = error.weights.get(symbol, 0)
                if row is not None and symbol in series.columns:
                    response[1:] = series.early[:-1, row, series.columns[symbol]] * float(scale)
            for name, products in uses.items():
                budget.check()
                lags, zeros = max(1, min(int(linked[name]), EARLY)), np.zeros(EARLY)
                worth = [
                    np.append(np.zeros(age), responses.get(node, zeros))[:lags] for *_, node, age in products
                ]
                own = responses[INPUT, name][:lags] if (INPUT, name) in responses else None
                span = ours.result.values[name].span
                saved[:lags] += links.savings([each[:2] for each in products], np.transpose(worth), span, own)
            saved = saved.cumsum(axis=0) * (1 - 1e-9)
            if row is None:
                self._relief[output] = saved[0]
            else:
                self._relief[output] = series.relief(row, saved / float(scale)) * float(scale)


def _difference(left: Form, right: Form) -> Form:
    return Affine().sum([1, -1], [left, right])
