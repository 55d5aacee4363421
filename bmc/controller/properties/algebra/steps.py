"""Settling time and overshoot of the linear step response from rest, from each input to each output."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice

from bmc.controller.explain.numbers import brief, up
from bmc.controller.properties.algebra.question import Evidence, Property, Question, whole_number
from bmc.engines.budget import Budget, OutOfTime
from bmc.result import Chart, Replay, Result, Scope, Series, Verdict
from encoders.algebra.matrices import characteristic, numerator
from encoders.algebra.step import MAX_SAMPLES, Course, Demand, StepResponse, follow, step_response
from encoders.controller.design import StateSpace

_MOST_DRAWN = 5000


@dataclass(frozen=True)
class Channel:
    """One input, one output, and what the property demands of the response between them."""

    input: int
    output: int
    response: StepResponse | None
    demand: Demand

    def evidence(self, sample: int | None) -> Evidence:
        return {"input": self.input, "output": self.output} | ({} if sample is None else {"sample": sample})

    def __str__(self) -> str:
        return f"the step response from u{self.input} to y{self.output}"


def channels(question: Question, system: StateSpace) -> Iterator[Channel]:
    model = question.model
    if question.name == "overshoot":
        assert model.overshoot_limit is not None
        demand = Demand(0, model.overshoot_limit / 100, both_sides=False)
    else:
        assert model.settling_time is not None and model.sample_time and model.settling_band
        # A sample time such as 1/sqrt(x) is inexact, and must not lose the sample that falls on tsr.
        first = math.ceil(model.settling_time / model.sample_time * (1 - Fraction(1, 10**14)))
        demand = Demand(first, model.settling_band / 100, both_sides=True)
    den = characteristic(system.a)
    for j in range(system.inputs):
        for i in range(system.outputs):
            num = numerator(system.a, [row[j] for row in system.b], system.c[i], system.d[i][j], den)
            response = step_response(num, den)
            # Any percentage of a final value of zero is zero.
            vanishes = response is not None and not response.final
            yield Channel(
                j + 1,
                i + 1,
                response,
                replace(demand, limit=Fraction(0), both_sides=True) if vanishes else demand,
            )


@dataclass(frozen=True)
class _Finding:
    channel: Channel
    course: Course | None
    """None if the response has no final value."""

    @property
    def verdict(self) -> Verdict:
        if self.course is None or self.course.breach is not None:
            return Verdict.VIOLATED
        return Verdict.HOLDS if self.course.complete or self.course.faded else Verdict.UNKNOWN

    def severity(self) -> tuple[bool, bool, bool, Fraction | int]:
        course = self.course
        size = 0 if course is None else course.settled if self.channel.demand.both_sides else course.peak
        is_open = course is not None and not course.complete
        return self.verdict is Verdict.VIOLATED, self.verdict is Verdict.UNKNOWN, is_open, size


def _worst(question: Question, system: StateSpace, budget: Budget) -> _Finding:
    findings = (
        _Finding(
            channel, follow(channel.response, channel.demand, budget.check) if channel.response else None
        )
        for channel in channels(question, system)
    )
    return max(findings, key=_Finding.severity)


def _account(question: Question, finding: _Finding) -> tuple[str, dict[str, str]]:
    model, channel, course = question.model, finding.channel, finding.course
    if course is None or channel.response is None:
        return f"{channel} has no final value, because it is not stable", {}
    final, limit = channel.response.final, brief(channel.demand.limit * 100)
    if finding.verdict is Verdict.UNKNOWN:
        return f"{channel} has not died away after {course.samples:,} samples", {}
    if not final:
        how = "stays there" if course.breach is None else f"is off it at sample {course.breach}"
        return f"{channel} has a final value of 0, and {how}", {}
    if question.name == "overshoot":
        peak = course.peak * 100 if course.peak > 2**-64 else Fraction(0)
        least = "at least " if course.breach is not None and not course.complete else ""
        text = f"{channel} passes its final value {brief(final)} by {least}{brief(peak, 4)}% (limit {limit}%)"
        return text, {"overshoot": up(peak)}
    assert model.sample_time is not None and model.settling_time is not None
    seconds = course.settled * model.sample_time
    when = f"from {brief(seconds)} s on" if course.complete else f"no sooner than {brief(seconds)} s"
    text = f"{channel} stays within {limit}% of its final value {brief(final)} {when}"
    return f"{text} (limit {brief(model.settling_time)} s)", {
        "settling_time": str(seconds)
    } if course.complete else {}


def _decide(question: Question, budget: Budget) -> Result:
    finding = _worst(question, question.quantized, budget)
    summary, values = _account(question, finding)
    verdict, course = finding.verdict, finding.course
    if verdict is Verdict.UNKNOWN:
        return Result(question.name, verdict, Scope.UNBOUNDED, summary)
    try:
        ideal = _worst(question, question.ideal, budget.part(budget.remaining() / 2)).verdict
    except OutOfTime:
        ideal = Verdict.UNKNOWN
    notes: list[str] = []
    if ideal is not Verdict.UNKNOWN:
        blame, notes = question.comparison(
            verdict is Verdict.HOLDS, ideal is Verdict.HOLDS, "within the limit"
        )
        summary, values = f"{summary}; {blame}", values | {"ideal_holds": str(int(ideal is Verdict.HOLDS))}
    bound = course.samples if verdict is Verdict.HOLDS and course and not course.complete else None
    if bound:
        notes.append(
            "after that it is within 1e-18 of its final value; any limit above 0 is proved for all time"
        )
    return Result(
        question.name,
        verdict,
        Scope.BOUNDED if bound else Scope.UNBOUNDED,
        summary,
        bound,
        values,
        notes,
        evidence=finding.channel.evidence(course.breach if course else None)
        if verdict is Verdict.VIOLATED
        else {},
        figures=_charts(question, finding),
    )


def _charts(question: Question, finding: _Finding) -> list[Chart]:
    response, demand, course = finding.channel.response, finding.channel.demand, finding.course
    if response is None or course is None or abs(response.final) > 1e100 or course.peak > 1e100:
        return []
    count = min(
        course.samples, max(20, 2 * course.settled, 2 * demand.first, 100 * (not course.settled)), _MOST_DRAWN
    )
    final, period = float(response.final), float(question.model.sample_time or 1)
    try:
        y = [
            final + (final or 1) * (entry.value / 2**response.bits)
            for entry in islice(response.enclosures(), count)
        ]
    except OverflowError:
        return []
    series = [Series("quantized coefficients", [k * period for k in range(count)], y, "steps")]
    ends = [min(demand.first, count - 1) * period, (count - 1) * period]
    for side in (1, -1) if demand.both_sides else (1,):
        series.append(
            Series("limit", ends, [final * float(1 + side * min(demand.limit, Fraction(10**6)))] * 2, "limit")
        )
    if course.breach is not None and course.breach < count:
        series.append(Series("failure", [course.breach * period], [y[course.breach]], "failure"))
    return [
        Chart(
            str(finding.channel).capitalize(),
            "seconds" if question.model.sample_time else "sample",
            "output",
            series,
        )
    ]


def _recheck(question: Question, evidence: Evidence | None) -> Replay:
    if evidence is None:
        finding = _worst(question, question.quantized, Budget())
        reproduced = None if finding.verdict is Verdict.UNKNOWN else finding.verdict is Verdict.VIOLATED
        return Replay(reproduced, _account(question, finding)[0])
    for channel in channels(question, question.quantized):
        if (channel.input, channel.output) != (evidence.get("input"), evidence.get("output")):
            continue
        if channel.response is None:
            return Replay(True, _account(question, _Finding(channel, None))[0])
        sample = whole_number(evidence, "sample", channel.demand.first, MAX_SAMPLES)
        if sample is not None:
            course = follow(channel.response, replace(channel.demand, first=sample), lambda: None, sample + 1)
            if course.breach == sample:
                return Replay(True, f"{channel} is beyond its limit at sample {sample}")
    return Replay(False, "the step response is not beyond its limit at the recorded sample")


STEP = Property(_decide, _recheck)
