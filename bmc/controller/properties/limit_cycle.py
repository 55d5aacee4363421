"""`limit-cycle`: found by simulation, ruled out by subdivision, and otherwise settled by exact formulas."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any

from bmc.controller.explain.charts import cycle_charts, signal_chart
from bmc.controller.explain.numbers import brief, exact
from bmc.controller.explain.runs import coded_inputs, cycle_trace, plant_evidence, trace
from bmc.controller.properties import advice
from bmc.controller.properties.problem import Portfolio, Problem, deepened
from bmc.controller.search.cycles import CycleSearch, PeriodicStates, Sighting, census, exact_state
from bmc.controller.search.deep import DEEPEST
from bmc.controller.semantics.recurrence import period_from
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget
from bmc.phrases import counted
from bmc.result import Result, Scope, Verdict
from encoders.controller.datapath import Clamp
from encoders.controller.formats import Accumulator, Overflow, Rounding
from encoders.controller.linear import is_stable
from encoders.controller.rewrite import before_output_clamps
from encoders.controller.simulate import State, Stimulus, run, same_state, step

NAME = "limit-cycle"
_FIRST_EDGES, _MOST_EDGES = 2**19, 2**23
_LONGEST_LEAD_IN = 20_000
_LONG_PERIOD = 500


def check(problem: Problem, budget: Budget) -> Result:
    datapath, bound = problem.datapath, problem.samples
    if not datapath.delays:
        return _none_at_all()
    if problem.all_time and not problem.may_search:
        return deepened(problem, check, budget)
    longest = _LONG_PERIOD if problem.all_time else bound
    search, known, portfolio = CycleSearch(datapath, longest), PeriodicStates(), None
    notes: list[str] = []
    # A plant must settle to many digits before its cycle shows.
    settling = len(problem.linear.analysis.responses.sums.values) if datapath.has_plant else 0
    for effort in (4**power for power in itertools.count()):
        if problem.may_search:
            budget.progress("searching")
            lanes, samples = min(256 * effort, 2**13), min(max(600, settling) * effort, _LONGEST_LEAD_IN)
            for find in (search.from_rest, search.from_anywhere):
                if found := _confirmed(problem, find(lanes, samples, budget), budget):
                    return found
            if not known.complete and _FIRST_EDGES * effort <= _MOST_EDGES:
                budget.progress("subdividing the states")
                known = census(before_output_clamps(datapath)[0], longest, _FIRST_EDGES * effort, budget)
            if found := _confirmed(problem, search.from_states(known.starts, samples, budget), budget):
                return found
            if known.complete and known.shortest is None:
                return _none_at_all()
            if effort == 1 or (known.complete and problem.all_time):
                longer = search.long_cycles(
                    known.others, DEEPEST if problem.all_time else 4 * _LONG_PERIOD, budget
                )
                if problem.all_time and (found := _confirmed(problem, longer, budget)):
                    return found
                if period := min((sighting.period for sighting in longer), default=0):
                    notes = [f"There is a cycle of period {period}. Without --bound, it is shown."]
            if known.complete and not known.starts:
                return _none_within(longest, notes or ["There is a cycle of a longer period."])
        portfolio = portfolio or _portfolio(problem, known)
        budget.learnt(_unknown(portfolio, "", notes, bound))
        for solved in portfolio.round(effort / 4, budget) if effort == 1 or not problem.all_time else ():
            if solved.values is not None:
                return _violated(problem, solved.query.state(solved.values), solved.key, (), budget)
        is_last = problem.all_time and _FIRST_EDGES * effort >= _MOST_EDGES // (
            16 if datapath.has_plant else 1
        )
        # A cycle of any period also comes back after a multiple of it, one of which is over half the bound.
        if all(period <= bound // 2 for period in portfolio.open) and (is_last or not problem.all_time):
            return _none_within(bound, notes)
        if is_last:
            return _unknown(portfolio, "", notes, bound)
        if not (problem.all_time or portfolio.is_alive()) and (effort >= 16 or not problem.may_search):
            return _unknown(portfolio, f"{portfolio.reason}; ", notes, bound)
    raise AssertionError("unreachable")


def _unknown(portfolio: Portfolio, reason: str, notes: list[str], bound: int) -> Result:
    least = min(portfolio.open, default=bound + 1)
    summary = f"{reason}no cycle was found" + f", and none has a period under {least}" * (least > 1)
    return Result(NAME, Verdict.UNKNOWN, Scope.BOUNDED, summary, bound, notes=notes)


def _none_at_all() -> Result:
    return Result(NAME, Verdict.HOLDS, Scope.UNBOUNDED, "with zero input, no state but zero ever comes back")


def _none_within(bound: int, notes: list[str]) -> Result:
    summary = f"with zero input, no state but zero comes back within {counted(bound, 'sample')}"
    return Result(NAME, Verdict.HOLDS, Scope.BOUNDED, summary, bound, notes=notes)


def _portfolio(problem: Problem, known: PeriodicStates) -> Portfolio:
    from encoders.controller.queries import cycle_query

    periods = range(1, problem.samples + 1)
    return Portfolio(
        problem, periods, lambda theory, p: cycle_query(problem.datapath, theory, [p], known.ranges)
    )


def _confirmed(problem: Problem, sightings: Iterable[Sighting], budget: Budget) -> Result | None:
    for sighting in itertools.islice(sightings, 8):
        budget.check()
        if (state := exact_state(problem.datapath, sighting)) is not None:
            return _violated(problem, state, sighting.period, sighting.burst, budget)
    return None


def _lead_in(problem: Problem, burst: Stimulus, cycle: Run) -> tuple[Run, State]:
    """The run from rest, a burst and then zeros, until it joins the cycle; and the state where it does."""
    datapath, inputs = problem.datapath, list(burst)
    on_cycle = {sample.following for sample in run(datapath, cycle.inputs, cycle.start)}
    state = Run(datapath, burst).final
    while state not in on_cycle:
        inputs.append([0] * len(datapath.inputs))
        state = step(datapath, state, inputs[-1]).following
    return Run(datapath, inputs), state


def _violated(problem: Problem, start: State, longest: int, burst: Stimulus, budget: Budget) -> Result:
    datapath = problem.datapath
    silence = [[0] * len(datapath.inputs)]
    if datapath.has_plant:
        samples = enumerate(run(datapath, silence * longest, start), 1)
        period = next((k for k, sample in samples if same_state(sample.following, start)), longest)
    else:
        period = period_from(datapath, start, silence[0], longest) or longest
    traces, charts, evidence = [], [], {"period": period}
    notes = ["No input that leads to it from rest was found."]
    if burst and datapath.has_plant:
        traces.append(replace(trace(Run(datapath, burst), "approach"), note="from rest"))
        notes = ["With the plant in floating point, the input `approach` and then silence tends to it."]
    elif burst and all(entry.least <= 0 <= entry.most for entry in datapath.inputs):
        lead_in, start = _lead_in(problem, burst, Run(datapath, silence * period, start))
        traces.append(replace(trace(lead_in), note="from rest into the cycle"))
        evidence |= coded_inputs(lead_in) if traces[0].first else {}
        charts.append(signal_chart("From rest", lead_in, datapath.inputs[0].name, datapath.outputs[0]))
        notes = [f"An input of {counted(len(burst), 'sample')} leads to it from rest."]
    cycle = Run(datapath, silence * period, start)
    names = [*datapath.outputs, *datapath.state_names]
    columns = cycle.columns(names)
    sizes = {name: Fraction(max(map(abs, column.values))) / column.scale for name, column in columns.items()}
    name = max([n for n in datapath.outputs if sizes[n]] or names, key=sizes.__getitem__)
    size = brief(sizes[name] * datapath.types[name].step)
    if not datapath.has_floats:
        size = f"{brief(sizes[name])} LSB ({size})"
    if period == 1:
        summary = f"with zero input, {name} sticks {size} off zero: period 1"
    elif min(columns[name].values) > 0 or max(columns[name].values) < 0:
        summary = f"with zero input, {name} oscillates with period {period}, up to {size} off zero"
    else:
        summary = f"with zero input, {name} oscillates with period {period} and amplitude {size}"
    result = Result(
        NAME,
        Verdict.VIOLATED,
        Scope.BOUNDED,
        summary,
        problem.extent(cycle),
        {"period": str(period), "amplitude": exact(sizes[name])},
        notes,
        [cycle_trace(cycle), *traces],
        evidence | plant_evidence(datapath, start),
        figures=[*charts, *cycle_charts(Run(datapath, silence * max(3 * period, 8), start), name)],
    )
    return advice.added(result, _cures(problem, cycle, budget), budget)


def _acting_limits(cycle: Run) -> list[str]:
    clamps = (node for node in cycle.datapath.nodes if isinstance(node, Clamp))
    return [clamp.name for clamp in clamps if cycle.reals(clamp.name) != cycle.reals(clamp.operand)]


def _cures(problem: Problem, cycle: Run, budget: Budget) -> Iterator[str]:
    arithmetic, overflow = problem.datapath.arithmetic, cycle.first_fault
    if not is_stable(problem.linear.datapath):
        yield "The quantized system is not stable (an integrator keeps any state): see --property stability."
        return
    if not overflow and (acting := _acting_limits(cycle)):
        where = (
            "The dead zone" if acting[0].endswith(".ignored") else f"The limit on {acting[0].split('.')[0]}"
        )
        yield f"{where} acts on the cycle, so the design hunts whatever the word length."
        return
    if overflow:
        yield f"Overflow sustains it: {overflow[1]} overflows on the cycle."
    elif arithmetic.floating:
        yield "Rounding sustains it."
    else:
        yield f"Rounding ({arithmetic.rounding}) sustains it. With more frac_bits it has as many LSB."
    if not (problem.datapath.is_integral and problem.may_search):
        return
    cures: dict[str, Any] = {
        "rounding": Rounding.ZERO,
        "accumulator": Accumulator.WIDE,
        "overflow": Overflow.SATURATE,
    }
    untried = [name for name, value in cures.items() if getattr(arithmetic, name) != value]
    for names in (names for size in (1, 2, 3) for names in itertools.combinations(untried, size)):
        other = problem.varied(
            arithmetic=replace(arithmetic, **{name: cures[name] for name in names})
        ).datapath
        if any(CycleSearch(other, 64).from_anywhere(128, 200, budget)):
            continue
        known = census(other, 1, _FIRST_EDGES // 2, budget)
        if known.complete and known.shortest is None:
            settings = ", ".join(f"{name} = '{cures[name]}'" for name in names)
            yield f"With {settings}, there is no limit cycle."
            return
    if overflow and "overflow" in untried:
        yield "Try overflow = 'saturate'."
    elif not overflow:
        yield "No other rounding is proved to cure it: try another --realization, or more frac_bits."
