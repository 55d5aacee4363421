"""`bmc tune`: the shortest word that meets the file's limits, in each realization that could be used."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial

from bmc.controller.check import properties
from bmc.controller.explain.facts import structure
from bmc.controller.explain.numbers import brief, exact, up
from bmc.controller.model import Controller
from bmc.controller.options import ControllerOptions
from bmc.controller.properties import error, overflow
from bmc.controller.search.word_lengths import Sweep, Trial, shortest
from bmc.engines.budget import Budget
from bmc.errors import InputError
from bmc.processes.executor import executor
from bmc.processes.workers import Failure
from bmc.result import Chart, Result, Scope, Series, Table, Verdict
from bmc.task import Attempt, Plan, Task
from encoders.controller import convert
from encoders.controller.design import Cascade, Design, Realization, StateSpace, Unrealizable
from encoders.controller.formats import MAX_WORD_BITS
from encoders.controller.linear import is_stable
from encoders.controller.realize import sections

NAME = "word-length"
_FORMS = ("DFI", "DFII", "TDFII", "DDFII", "TDDFII")
_HIGHEST_DIRECT_ORDER = 8
_MOST_CONVERTED_STATES = 12


def plan(model: Controller, options: ControllerOptions) -> Plan:
    datapath = replace(model, missing_format=None).datapath()
    required = properties(model, options)
    stable = is_stable(datapath, ideal=True)
    if not options.properties:
        # Ranks are no limit that the file sets, and no word length makes an integrator stable.
        unwanted = {"controllability", "observability", *(() if stable else ("stability",))}
        required = [name for name in required if name not in unwanted]
    if model.error_limit is None:
        if error.NAME in required and (
            options.properties or set(required) <= {error.NAME, overflow.NAME, "stability"}
        ):
            raise InputError(
                "tune needs a limit to meet: set error_limit in the file, or give --limit", model.name
            )
        required = [name for name in required if name != error.NAME]
    sweep = Sweep(model, options, list(dict.fromkeys([overflow.NAME, *required])), stable)
    arithmetic = model.design.arithmetic
    span = (
        "for all time" if stable else f"for {options.depth} samples only, as the ideal system is not stable"
    )
    facts = [
        *model.facts,
        structure(model.design, datapath),
        f"rounding {arithmetic.rounding}, accumulator {arithmetic.accumulator}",
        f"to be proved {span}: {', '.join(sweep.required)}",
    ]
    return Plan([Task(NAME, [Attempt(partial(_tune, sweep))])], facts)


def _tune(own: Sweep, budget: Budget) -> Result:
    designs = dict(_realizations(own.model.design, own.options.realization is None))
    sweeps = {name: replace(own, model=replace(own.model, design=design)) for name, design in designs.items()}
    found: dict[str, Sequence[Trial] | Failure] = {}
    with executor(own.options.jobs, own.options.cluster) as pool:
        for name, trials in zip(sweeps, pool.map(Sweep.trials, sweeps.values()), strict=True):
            found[name] = trials
            budget.progress(f"{len(found)} of {len(sweeps)} realizations")
            if len(found) == 1:
                # The file's own realization is the answer, should the comparison run out of time.
                budget.learnt(_result(sweeps, found, ""))
    return _result(sweeps, found, _one_bit_fewer(sweeps, found, budget))


def _realizations(design: Design, others: bool) -> Iterator[tuple[str, Design]]:
    """The file's own comes first. Sections are found once, and not again at each word length."""
    filters, system = sections(design), design.system
    own = design.realization or Realization.DFI
    if len(filters) > 1:
        design = replace(design, system=Cascade(filters))
        own = Realization("C" + own.removeprefix("C"))
    yield (own if filters else "state space"), design
    if not others or design.gain is not None:
        return
    if isinstance(system, StateSpace) and (
        (system.inputs, system.outputs) != (1, 1) or any(system.x0) or system.states > _MOST_CONVERTED_STATES
    ):
        return
    function = convert.transfer_function(system)
    try:
        cascade = system if isinstance(system, Cascade) else convert.factor(function)
    except Unrealizable:
        cascade = Cascade((function,))
    choices = [("C", cascade)] if len(cascade.sections) > 1 else []
    if not isinstance(system, Cascade) and (len(function.den) <= _HIGHEST_DIRECT_ORDER + 1 or not choices):
        choices.insert(0, ("", Cascade((function,))))
    for prefix, parts in choices or [("", cascade)]:
        for form in (Realization(prefix + name) for name in _FORMS):
            delta = design.delta if own.is_delta else _delta_for(parts)
            if (form != own or not filters) and not (form.is_delta and delta == 1):
                yield form, replace(design, system=parts, realization=form, delta=delta)


def _delta_for(cascade: Cascade) -> Fraction:
    """A power of two near the poles' distance from 1, which brings the delta coefficients near 1 in size."""
    dens = [convert.in_delta(section, Fraction(1))[1] for section in cascade.sections]
    sizes = [
        math.log2(abs(a.numerator)) / i - math.log2(a.denominator) / i
        for den in dens
        for i, a in enumerate(den)
        if i and a
    ]
    return Fraction(2) ** min(0, round(max(sizes, default=0)))


def _chosen(found: dict[str, Sequence[Trial] | Failure]) -> dict[str, Trial]:
    """The shortest passing trial of each realization that has one."""
    bests = {name: shortest(trials) for name, trials in found.items() if not isinstance(trials, Failure)}
    return {name: best for name, best in bests.items() if best}


def _one_bit_fewer(
    sweeps: dict[str, Sweep], found: dict[str, Sequence[Trial] | Failure], budget: Budget
) -> str:
    for name, best in _chosen(found).items():
        sweep, bits = sweeps[name], best.signal.bits - 1
        sweep.confirm(best.signal, budget)
        if (signal := sweep.unrefuted(bits, budget)) is None:
            return f"{_REFUTED}: every split of {bits} bits fails."
        return f"One bit fewer is only unproved: no failure was found for {signal}."
    return ""


_REFUTED = "One bit fewer is refuted"


def _result(sweeps: dict[str, Sweep], found: dict[str, Sequence[Trial] | Failure], fewer: str) -> Result:
    chosen, first = _chosen(found), next(iter(sweeps))
    name = next(iter(chosen), first)
    sweep, trials = sweeps[name], found[name]
    limit = sweep.model.error_limit
    tables = [] if isinstance(trials, Failure) else [_by_bits(name, trials, chosen.get(name))]
    tables += [_by_realization(sweeps, found, chosen)] if len(found) > 1 else []
    scope, bound = (Scope.UNBOUNDED, None) if sweep.unbounded else (Scope.BOUNDED, sweep.options.depth)
    if not chosen:
        why = (
            trials.reason
            if isinstance(trials, Failure)
            else f"no word that was tried, of up to {MAX_WORD_BITS} bits, is proved enough"
        )
        return Result(
            NAME, Verdict.UNKNOWN, Scope.BOUNDED, why, tables=tables, figures=[_chart(found, limit)]
        )
    best = chosen[name]
    summary = f"{best.signal.bits} bits, split {best.signal}, in {name}"
    values = {"bits": best.signal.bits, "int_bits": best.signal.int_bits, "frac_bits": best.signal.frac_bits}
    values |= {"one_bit_fewer_refuted": int(fewer.startswith(_REFUTED))}
    numbers = {key: str(value) for key, value in values.items()}
    if best.error is not None:
        numbers["proved"] = up(best.error)
        summary += f": error at most {up(best.error, 4)}" + (
            "" if limit is None else f", limit {brief(limit, 17)}"
        )
    notes = [f"Set {_settings(sweep, best, name != first)}", fewer or "One bit fewer is only unproved."]
    if name != first:
        notes.insert(0, f"No word is proved enough in the file's own realization, {first}.")
    winner = min(chosen, key=lambda other: chosen[other].signal.bits)
    if chosen[winner].signal.bits < best.signal.bits:
        notes.append(
            f"{winner} needs only {chosen[winner].signal.bits} bits:"
            f" {_settings(sweeps[winner], chosen[winner], True)}"
        )
    if not sweep.model.design.arithmetic.wires:
        notes.append(
            "A preset's words are fixed: these are for its rounding and accumulator, without `preset`."
        )
    return Result(
        NAME,
        Verdict.HOLDS,
        scope,
        summary,
        bound,
        numbers,
        notes,
        tables=tables,
        figures=[_chart(found, limit)],
    )


def _settings(sweep: Sweep, trial: Trial, with_realization: bool) -> str:
    design = sweep.problem(trial.signal).model.design
    settings: dict[str, object] = {**design.arithmetic.settings(sweep.keeps_coefficients_apart)}
    if with_realization and design.realization:
        settings["realization"] = f"'{design.realization}'"
        settings["delta"] = exact(design.delta) if design.realization.is_delta else None
    return " ".join(f"{name} = {value};" for name, value in settings.items() if value is not None)


def _error(trial: Trial) -> str:
    return "-" if trial.error is None else up(trial.error, 4)


def _by_bits(name: str, trials: Sequence[Trial], best: Trial | None) -> Table:
    rows = [
        [str(t.signal.bits), str(t.signal), _error(t), t.failing or "-", "<- shortest" * (t == best)]
        for t in trials
    ]
    return Table(f"error against bits, {name}", ["bits", "format", "error at most", "not proved", ""], rows)


def _by_realization(
    sweeps: dict[str, Sweep], found: dict[str, Sequence[Trial] | Failure], chosen: dict[str, Trial]
) -> Table:
    rows = []
    for name, trials in found.items():
        design = sweeps[name].model.design
        label = name + (
            f", delta {exact(design.delta)}" if design.realization and design.realization.is_delta else ""
        )
        if best := chosen.get(name):
            rows.append([label, str(best.signal.bits), str(best.signal), _error(best)])
        else:
            rows.append(
                [
                    label,
                    "-",
                    "-",
                    trials.reason if isinstance(trials, Failure) else "no word is proved enough",
                ]
            )
    return Table("realizations", ["realization", "bits", "format", "error at most"], rows)


def _chart(found: dict[str, Sequence[Trial] | Failure], limit: Fraction | None) -> Chart:
    series = []
    for name, trials in found.items():
        points = (
            {} if isinstance(trials, Failure) else {t.signal.bits: float(t.error) for t in trials if t.error}
        )
        if points:
            series.append(Series(str(name), sorted(points), [points[bits] for bits in sorted(points)]))
    if limit and series:
        bits = [x for line in series for x in line.x]
        series.append(Series("limit", [min(bits), max(bits)], [float(limit)] * 2, "limit"))
    return Chart("Proved error against word length", "bits", "error", series, "log")
