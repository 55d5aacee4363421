"""Robust stability: the quantized controller with every plant whose coefficients lie in their intervals."""

import re
from dataclasses import replace
from fractions import Fraction

from bmc.controller.analysis.algebra.intervals import Choice, IntervalLoop, Plant, unstable_member
from bmc.controller.explain.numbers import brief
from bmc.controller.model import Controller
from bmc.controller.properties.algebra.poles import Roots
from bmc.controller.properties.algebra.question import Evidence, Property, Question
from bmc.engines.budget import Budget, OutOfTime
from bmc.result import Replay, Result, Scope, Table, Verdict
from encoders.algebra.matrices import characteristic_factors
from encoders.controller import convert
from encoders.controller.design import StateSpace
from encoders.controller.linear import linear_system

_IDEAL_SECONDS = 5
_RATIONAL = re.compile(r"-?[0-9]{1,4000}(/[1-9][0-9]{0,3999})?")


def _labels(plant: Plant) -> tuple[str, ...]:
    return ("num", "den") if len(plant) == 2 else ("A", "B", "C", "D")


def _closed(model: Controller, plant: Plant) -> Controller:
    """The model with this plant in place of its own."""
    design, system = model.design, convert.from_parts(plant)
    return replace(
        model, design=replace(design, plant=system) if design.gain is None else replace(design, system=system)
    )


def require(model: Controller) -> None:
    if model.plant_bounds is None:
        needs = "a closed loop, and plant_uncertainty in percent or plant_min and plant_max"
        raise model.error(f"robust-stability needs {needs}", "plant")
    # Refuses intervals that let a signal run round the loop within one sample.
    low, high = map(convert.parts, model.plant_bounds)
    fullest = [
        [[x or y for x, y in zip(*rows, strict=True)] for rows in zip(*grids, strict=True)]
        for grids in zip(low, high, strict=True)
    ]
    _closed(model, fullest).datapath()


def interval_loop(model: Controller, ideal: bool = False) -> IntervalLoop:
    assert model.plant_bounds is not None
    design, (low, high) = model.design, map(convert.parts, model.plant_bounds)
    if design.gain is None:
        ranges = design.input_ranges * (1 + design.reads_separately)
        alone = replace(model, design=replace(design, plant=None, input_ranges=ranges))
        system = linear_system(alone.datapath(), ideal)
        if design.reads_separately:
            # With no reference, the error is minus the reading.
            b, d = (
                tuple(tuple(-x for x in row[len(ranges) // 2 :]) for row in m) for m in (system.b, system.d)
            )
            system = replace(system, b=b, d=d)
        return IntervalLoop(low, high, system)
    # State feedback is a controller with no states, around a plant that shows its whole state. With y = u,
    # the closed loop's C is minus the gain as it is really used.
    n, m = len(design.gain[0]), len(design.gain)
    probe = _closed(model, (low[0], low[1], _diagonal(m, n, 0), _diagonal(m, m, 1)))
    gain = tuple(tuple(-x for x in row) for row in linear_system(probe.datapath(), ideal).c)
    shown = _diagonal(n, n, 1), _diagonal(n, m, 0)
    return IntervalLoop((*low[:2], *shown), (*high[:2], *shown), StateSpace((), (), ((),) * m, gain))


def _diagonal(height: int, width: int, x: int) -> list[list[Fraction]]:
    return [[Fraction(x * (i == j)) for j in range(width)] for i in range(height)]


def _plant(model: Controller, loop: IntervalLoop, choice: Choice) -> Plant:
    assert model.plant_bounds is not None
    plant = loop.plant(choice)
    return plant if model.design.gain is None else (*plant[:2], *convert.parts(model.plant_bounds[0])[2:])


def evidence_of(model: Controller, loop: IntervalLoop, choice: Choice) -> Evidence:
    plant = _plant(model, loop, choice)
    return {
        label: [list(map(str, row)) for row in grid]
        for label, grid in zip(_labels(plant), plant, strict=True)
    }


def _poles(model: Controller, plant: Plant) -> Roots:
    """Through the datapath, as `stability` goes, and not through the polynomial that the search used."""
    return Roots.of("pole", characteristic_factors(linear_system(_closed(model, plant).datapath()).a))


def _table(loop: IntervalLoop, plant: Plant) -> Table:
    rows = []
    for part, i, j in loop.unknowns:
        place = f"{j + 1}" if len(plant) == 2 else f"{i + 1},{j + 1}"
        numbers = (brief(grids[part][i][j], 9) for grids in (plant, loop.low, loop.high))
        rows.append([f"{_labels(plant)[part]}({place})", *numbers])
    return Table("The plant that breaks it", ("coefficient", "value", "least", "most"), rows)


def _decide(question: Question, budget: Budget) -> Result:
    model = question.model
    loop = interval_loop(model)
    choice = unstable_member(loop, budget.check)
    if choice is None:
        count = len(loop.unknowns)
        summary = (
            f"the loop is stable for every plant with its {count} uncertain coefficients in their intervals"
        )
        result = Result(question.name, Verdict.HOLDS, Scope.UNBOUNDED, summary)
    else:
        plant = _plant(model, loop, choice)
        result = Result(
            question.name,
            Verdict.VIOLATED,
            Scope.UNBOUNDED,
            f"a plant within the intervals gives a {_poles(model, plant)}",
            evidence=evidence_of(model, loop, choice),
            tables=[_table(loop, plant)],
        )
    budget.learnt(result)
    try:
        ideal_holds = (
            unstable_member(interval_loop(model, ideal=True), budget.part(_IDEAL_SECONDS).check) is None
        )
    except OutOfTime:
        return replace(result, notes=["whether the ideal system is robustly stable was not settled in time"])
    blame, advice = question.comparison(choice is None, ideal_holds, "robustly stable")
    values = {"ideal_holds": str(int(ideal_holds))}
    return replace(result, summary=f"{result.summary}; {blame}", notes=advice, values=values)


def _recorded(evidence: Evidence, low: Plant, high: Plant) -> Plant | None:
    """None unless it is a plant of this shape, within the intervals."""

    def entry(text: str, least: Fraction, most: Fraction) -> Fraction:
        if not _RATIONAL.fullmatch(text) or not least <= Fraction(text) <= most:
            raise ValueError(text)
        return Fraction(text)

    try:
        return [
            [
                [entry(*cell) for cell in zip(*rows, strict=True)]
                for rows in zip(evidence[label], *grids, strict=True)
            ]
            for label, *grids in zip(_labels(low), low, high, strict=True)
        ]
    except (KeyError, TypeError, ValueError):
        return None


def _recheck(question: Question, evidence: Evidence | None) -> Replay:
    assert question.model.plant_bounds is not None
    plant = _recorded(evidence or {}, *map(convert.parts, question.model.plant_bounds))
    if plant is None:
        return Replay(False, "the recorded plant is not within this model's intervals")
    poles = _poles(question.model, plant)
    return Replay(not poles.inside, f"with the recorded plant: {poles}")


ROBUST = Property(_decide, _recheck, evidence_outlives_edits=True)
