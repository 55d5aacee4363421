"""`bmc tune`: the shortest word that meets the file's limits, in each realization that could be used."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from bmc.controller.check import properties
from bmc.controller.explain.facts import structure
from bmc.controller.model import Controller
from bmc.controller.options import ControllerOptions
from bmc.controller.properties import error, overflow
from bmc.controller.tuning.realizations import alternatives, factored, name_of
from bmc.controller.tuning.report import NAME, REFUTED, Findings, shortest
from bmc.controller.tuning.requirements import STABILITY, Requirements
from bmc.controller.tuning.scaling import in_ample_words
from bmc.controller.tuning.total_bits import Allocation
from bmc.controller.tuning.word_lengths import Layout, Sweep, Words, sweeps
from bmc.engines.budget import Budget, OutOfTime
from bmc.errors import InputError
from bmc.phrases import counted, listed
from bmc.processes.executor import executor
from bmc.processes.workers import Failure
from bmc.result import Result
from bmc.task import Attempt, Plan, Task
from encoders.controller.datapath import Datapath
from encoders.controller.design import Design, Limits, Unrealizable
from encoders.controller.linear import is_stable
from encoders.controller.realize import signals
from encoders.controller.rewrite import cancelling_wraps

_FIRST_GUESS = 16
_FAILURES_IN_A_ROW = 3
_CPU_SECONDS_FOR_SHORTER_WORDS = 1.0
_CPU_SECONDS_FOR_REFUTING = 2.0


def plan(model: Controller, options: ControllerOptions) -> Plan:
    design = factored(_with_fixed_converter(model))
    ample = replace(model, design=in_ample_words(design), missing_format=None)
    datapath = ample.datapath()
    requirements, span = _requirements(model, options, ample, datapath)
    arithmetic = design.arithmetic
    has_sized_accumulator = (arithmetic.accumulator_int_bits, arithmetic.accumulator_frac_bits) != (
        None,
        None,
    )
    # Wraps cancel only between words of one format, and one accumulator cannot suit many binary points.
    is_uniform = has_sized_accumulator or overflow.NAME not in requirements.names
    layouts = [Layout.ONE_FORMAT, Layout.SPREAD] if is_uniform else list(Layout)
    if options.objective == "total-bits" and (is_uniform or arithmetic.floating or arithmetic.routine):
        raise InputError(
            "--objective total-bits gives each signal a format of its own, so it does not go with floats,"
            " a preset, an accumulator of a stated size, or wraps that cancel",
            model.name,
        )
    facts = [*model.facts, structure(model.design, datapath)]
    if not arithmetic.floating:
        facts.append(f"rounding {arithmetic.rounding}, accumulator {arithmetic.accumulator}")
    if arithmetic.formats:
        facts.append(f"the file's formats of {listed([name for name, _ in arithmetic.formats])} are kept")
    facts.append(f"to be proved {span}: {', '.join(requirements.names)}")
    return Plan([Task(NAME, [Attempt(partial(_tune, design, requirements, layouts))])], facts)


def _with_fixed_converter(model: Controller) -> Design:
    """By default an ADC in a loop spans its reading's format, which must not change with the formats."""
    design = model.design
    if not design.adc or design.adc.full_scale or (design.plant is None and design.gain is None):
        return design
    if model.missing_format or design.arithmetic.formats or design.arithmetic.floating:
        raise model.error("tune needs the ADC's full scale: set adc_range, such as [-1 1]", "adc_bits")
    top = -design.arithmetic.signal.least * design.arithmetic.signal.step
    return replace(design, adc=replace(design.adc, full_scale=(-top, top)))


def _requirements(
    model: Controller, options: ControllerOptions, ample: Controller, datapath: Datapath
) -> tuple[Requirements, str]:
    """And for how long they are to be proved."""
    names = list(dict.fromkeys([overflow.NAME, *properties(ample, options)]))
    stable = is_stable(ample.without_limits().datapath(), ideal=True)
    wraps_cancel = not stable and not set(cancelling_wraps(datapath)).isdisjoint(datapath.sources)
    wraps_cancel &= (
        datapath.is_linear and overflow.NAME not in properties(ample, options)[: len(options.properties)]
    )
    # Ranks are no limit that the file sets, and no word length makes an integrator stable.
    unwanted = (
        {"controllability", "observability", *[STABILITY] * (not stable)} if not options.properties else set()
    )
    if wraps_cancel and _settles(Requirements(ample, options, [])):
        unwanted.add(overflow.NAME)
    if model.error_limit is None:
        is_idle = set(names) - unwanted <= {error.NAME, overflow.NAME, STABILITY}
        if error.NAME in names and (options.properties or is_idle):
            raise InputError(
                "tune needs a limit to meet: set error_limit in the file, or give --limit", model.name
            )
        unwanted.add(error.NAME)
    names = [name for name in names if name not in unwanted]
    settles = stable or overflow.NAME in unwanted
    bound = options.bound if not datapath.is_linear else None if settles else options.depth
    span = "for all time" if bound is None else f"for {counted(bound, 'sample')} only"
    span += ", as the ideal system is not stable" * (datapath.is_linear and not settles)
    return Requirements(model, replace(options, bound=bound, engine="auto"), names), span


def _settles(requirements: Requirements) -> bool:
    """Whether the outputs stay bounded, once the wraps that cancel are left out."""
    problem = requirements.problem(requirements.model.design)
    return requirements.bounds(problem)[0].responses.sums.tail is not None


def _tune(design: Design, requirements: Requirements, layouts: Sequence[Layout], budget: Budget) -> Result:
    own: list[Sweep] = []
    findings, options = Findings(requirements, {name_of(design): own}), requirements.options
    is_linear = design.limits == Limits()
    for _ in _searched(own, design, requirements, dict.fromkeys(layouts), budget):
        budget.learnt(findings.result())
    if is_linear:
        with contextlib.suppress(OutOfTime):
            _try_shorter(own, budget.of_cpu(_CPU_SECONDS_FOR_SHORTER_WORDS))
    if options.objective == "total-bits":
        _allocate(findings, own[-1], budget)
    _confirm(findings, budget)
    single, best = own[0], shortest(own)
    if (
        is_linear
        and isinstance(single, Words)
        and single.best
        and best
        and single.best.bits <= best[1].bits + 2
    ):
        findings.one_bit_fewer = _one_bit_fewer(single, single.best.bits - 1, budget)
    may_compare = is_linear and overflow.NAME in requirements.names and options.objective != "total-bits"
    if may_compare and options.realization is None:
        _compare(findings, design, budget)
        _confirm(findings, budget)
    return findings.result()


def _searched(
    found: list[Sweep],
    design: Design,
    requirements: Requirements,
    guesses: Mapping[Layout, int | None],
    budget: Budget,
) -> Iterator[object]:
    """Adds a sweep for each layout, starting at its guess, and yields whenever there is news."""
    for sweep in sweeps(design, requirements, list(guesses)):
        if (best := shortest(found)) is None and found and design.limits != Limits():
            return  # Moving binary points gains nothing where 64 bits are not enough, and each proof is slow.
        found.append(sweep)
        yield from sweep.search(
            guesses.get(sweep.layout) or (best[1].bits - 1 if best else _FIRST_GUESS), budget
        )
        yield sweep


def _try_shorter(own: Sequence[Sweep], budget: Budget) -> None:
    """A few lengths below each layout's best; then all that would be shorter than the answer."""
    for sweep in (sweep for sweep in reversed(own) if sweep.best):
        list(sweep.try_shorter(_FAILURES_IN_A_ROW, budget))
    while (best := shortest(own)) and (
        left := [(bits, sweep) for sweep in own for bits in sweep.untried if bits < best[1].bits]
    ):
        bits, sweep = max(left, key=lambda pair: pair[0])
        sweep.tried(bits, budget)


def _one_bit_fewer(single: Words, bits: int, budget: Budget) -> str:
    try:
        split = single.unrefuted(bits, budget.of_cpu(_CPU_SECONDS_FOR_REFUTING))
    except OutOfTime:
        return "One bit fewer is only unproved: not every split was searched for a failure."
    if split is None:
        return f"{REFUTED}: every split of {bits} bits fails."
    return f"One bit fewer is only unproved: no failure was found for {split}."


def _allocate(findings: Findings, sweep: Sweep, budget: Budget) -> None:
    if isinstance(sweep, Words) and sweep.layout is Layout.OWN_FORMATS and sweep.best:
        findings.allocation = Allocation(sweep, sweep.best)
        # The rest of the time is for confirming the answer.
        with contextlib.suppress(OutOfTime):
            for _ in findings.allocation.search(budget.part(0.7 * budget.remaining())):
                budget.learnt(findings.result())


def _confirm(findings: Findings, budget: Budget) -> None:
    """What is recommended is decided again as `bmc check` would. One that fails gives way to the next."""
    while (chosen := findings.chosen) and chosen[2].design not in findings.confirmed:
        _, sweep, trial = chosen
        budget.learnt(findings.result())
        budget.progress("confirming")
        if (is_certified := findings.requirements.confirm(trial.design, budget)) is not None:
            findings.confirmed[trial.design] = is_certified
        elif findings.allocation:
            findings.allocation = None
        else:
            sweep.trials[trial.bits] = replace(trial, failing="check")
    budget.learnt(findings.result())


def _compare(findings: Findings, design: Design, budget: Budget) -> None:
    options, own = findings.requirements.options, findings.realizations[name_of(design)]
    others = {name_of(other): other for other in alternatives(design)}
    findings.unfinished = dict.fromkeys(others, "all: the time ran out")
    budget.learnt(findings.result())
    guesses: dict[Layout, int | None] = {
        each.layout: each.best.bits if each.best else None for each in own if each.layout is not Layout.SPREAD
    }
    search = partial(_alternative, findings.requirements, guesses)
    with executor(options.jobs, options.cluster) as pool:
        for name, found in zip(others, pool.map(search, others.values()), strict=True):
            if isinstance(found, Failure):
                findings.unfinished[name] = f"all: {found.reason}"
            else:
                del findings.unfinished[name]
                findings.realizations |= {name: found} if found else {}
            budget.progress(f"{len(findings.realizations)} of {len(others) + 1} realizations")
            budget.learnt(findings.result())


def _alternative(
    requirements: Requirements, guesses: Mapping[Layout, int | None], design: Design, budget: Budget
) -> list[Sweep]:
    """None if the file's settings rule the realization out, as a format for a signal that it lacks does."""
    found: list[Sweep] = []
    try:
        if not dict(design.arithmetic.formats).keys() <= set(signals(in_ample_words(design))):
            return found
    except Unrealizable:
        return found
    list(_searched(found, design, requirements, guesses, budget))
    if best := shortest(found):
        list(best[0].try_shorter(2, budget))
    return found
