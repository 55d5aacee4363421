"""The results of the properties that are about every sample of every run."""

import itertools
from dataclasses import replace
from fractions import Fraction
from typing import Any

from bmc.certificates.ranges.certificate import Certificate
from bmc.certificates.ranges.check import Check
from bmc.controller.explain.numbers import brief, down, exact, up
from bmc.controller.firmware.explain.advice import remedies, safe_range
from bmc.controller.firmware.explain.faults import described, shown
from bmc.controller.firmware.explain.witness import Witness, worst_error
from bmc.controller.firmware.machine.signals import Hazard
from bmc.controller.firmware.options import FirmwareOptions
from bmc.controller.firmware.question import ASSERTION, ERROR, OVERFLOW, Question, before_any_fault
from bmc.controller.semantics.run import Run
from bmc.engines.budget import Budget
from bmc.phrases import counted, listed
from bmc.result import Result, Scope, Verdict
from encoders.controller.domains.intervals import Interval, hull, is_bounded, span_of
from encoders.controller.formats import Float


def violated(question: Question, run: Run, options: FirmwareOptions, budget: Budget) -> Result:
    witness, notes = Witness(question, run), []
    if event := witness.event:
        notes.append(f"{event.site.place}: {event.site.place.line.written.strip()[:200]}")
        if event.variables:
            notes.append(
                "There " + listed([f"{name} = {shown(x)}" for name, x in event.variables.items()], 12) + "."
            )
    if len(run) > 1:
        notes += inputs_of(run)
    if event:
        notes += remedies(question, run, event)
    elif fault := Run(question.model.datapath, run.inputs).first_fault:
        site = question.hazards[fault[1]]
        notes.append(f"Before that, at sample {fault[0]:,}, {site.place}: {described(site)}.")
    elif question.name == ERROR and not question.is_compared:
        notes.append("Keep more fractional bits in the state, or round where it is now truncated.")
    result = Result(
        question.name,
        Verdict.VIOLATED,
        Scope.UNBOUNDED if options.bound is None else Scope.BOUNDED,
        witness.summary,
        options.bound,
        witness.values,
        notes,
        **witness.recorded(),
    )
    budget.learnt(result)
    smaller = safe_range(question.claim(), budget)
    return replace(result, notes=[*notes, smaller]) if smaller else result


def inputs_of(run: Run) -> list[str]:
    """In words, if they change only a few times."""
    names = [entry.name for entry in run.datapath.inputs]
    stretches = [
        (row, len(list(same))) for row, same in itertools.islice(itertools.groupby(map(tuple, run.inputs)), 5)
    ]
    if not names or len(stretches) > 4:
        return [
            f"The inputs change {len(list(itertools.groupby(map(tuple, run.inputs)))) - 1:,} times."
        ] * bool(names)
    parts = (
        ", ".join(f"{name} = {shown(x)}" for name, x in zip(names, row, strict=True))
        + f" for {counted(count, 'sample')}"
        for row, count in stretches
    )
    return [f"Inputs: {'; then '.join(parts)}."]


def _band(check: Check) -> Interval:
    """Of the signals that the claim bounds."""
    pairs = ((check.spans.values[name], band) for name, band in check.claim.bands.items())
    return hull((max(span[0], band[0]), min(span[1], band[1])) for span, band in pairs)


def certificate_of(check: Check, wraps: bool) -> dict[str, Any]:
    return check.certificate.to_json() | {"wraps": wraps}


def proved(question: Question, check: Check, wraps: bool) -> Result:
    notes = _ranges(question, check) + (_intended(question, check) if question.name == OVERFLOW else [])
    reach = _band(check) if check.claim.bands else (0, 0)
    return replace(holds(question, reach, certificate_of(check, wraps)), notes=notes)


def proved_by_periods(question: Question, check: Check, samples: int) -> Result:
    """The ranges hold only at the start of each period, so they are not shown."""
    anywhere = Check(question.claim(), Certificate({}), inductive=False)
    notes = _intended(question, anywhere) if question.name == OVERFLOW else []
    reach = _band(check) if check.claim.bands else (0, 0)
    return replace(holds(question, reach, certificate_of(check, False) | {"samples": samples}), notes=notes)


def holds(question: Question, reach: Interval, certificate: dict[str, Any]) -> Result:
    """`reach` is what is proved of the error, or of the output."""
    values, (low, high) = {}, map(Fraction, reach)
    if question.name == OVERFLOW:
        summary = "no input makes anything overflow"
    elif question.name == ASSERTION:
        summary = "no input makes an assertion fail"
    elif question.name == ERROR:
        assert question.limit is not None
        most = min(Fraction(up(max(-low, high), 4)), question.limit)
        values = {"proved": exact(most), "limit": exact(question.limit)}
        bound = f"at most {brief(most)}, " * (most < question.limit)
        summary = f"the error is {bound}within the limit {brief(question.limit)}"
    else:
        summary = f"the output stays in [{down(low, 5)}, {up(high, 5)}]"
    return Result(
        question.name, Verdict.HOLDS, Scope.UNBOUNDED, summary, None, values, certificate=certificate
    )


def _ranges(question: Question, check: Check) -> list[str]:
    types, shown_as = question.datapath.types, dict[tuple[str, str], list[str]]()
    for name, span in check.ranges.items():
        layout = types.get(name)
        if name in question.model.graph.slots and layout is not None:
            whole = (layout.least, layout.most) if isinstance(layout, Float) else span_of(layout)
            ends = (
                f"[{span[0]}, {span[1]}]"
                if whole[1] < 2**64
                else f"[{down(Fraction(span[0]), 4)}, {up(Fraction(span[1]), 4)}]"
            )
            # A float may be bounded only as far as finiteness needs, which tells the reader nothing.
            if span != whole and max(map(abs, span)) < 2**64:
                shown_as.setdefault((name.partition("[")[0], ends), []).append(name)
    parts = [
        f"{names[0] if len(names) == 1 else f'{base}[]'} in {ends}"
        for (base, ends), names in shown_as.items()
    ]
    return [f"For all time, {listed(parts)}."] if parts else []


def _intended(question: Question, check: Check) -> list[str]:
    """The marked lines, and the narrowings to unsigned that are not seen to keep their value."""
    sites, datapath, notes = question.model.graph.sites, question.datapath, []
    unchecked = [
        (node.name, sites[node.name]) for node in datapath.nodes if node.name in sites and not node.checked
    ]
    if marked := list(dict.fromkeys(str(site.place) for _, site in unchecked if site.place.is_marked)):
        notes.append(f"Marked as intended, and not checked: {listed(marked, 20)}.")
    narrowings = {
        name: site for name, site in unchecked if site.hazard is Hazard.UNSIGNED and not site.place.is_marked
    }
    if narrowings:
        lost = Check(
            replace(check.claim, datapath=datapath), replace(check.certificate, sums={}), inductive=False
        )
        lossy = (site for name, site in narrowings.items() if lost.spans.result.lost[name] is not False)
        notes += list(
            dict.fromkeys(
                f"{s.place}: {described(s)} may lose bits, which is taken as intended." for s in lossy
            )
        )[:5]
    return notes


def measured(question: Question, run: Run, check: Check | None, wraps: bool) -> Result:
    """The error, where it has no limit."""
    if (part := before_any_fault(run)) is None:
        return Result(ERROR, Verdict.UNKNOWN, Scope.BOUNDED, _stopped(question, run))
    sample, _, reached = worst_error(question, part)
    witness = Witness(question, part.until(sample))
    values, notes = {"reached": down(reached)}, ["--limit turns this into a verdict."]
    if check is None or not is_bounded(band := _band(check)):
        summary = f"the error reaches {down(reached, 4)}, and no bound on it was found"
        return Result(
            ERROR, Verdict.UNKNOWN, Scope.BOUNDED, summary, None, values, notes, **witness.recorded()
        )
    values["proved"] = up(Fraction(max(map(abs, band))), 4)
    summary = f"the error reaches {down(reached, 4)}, and is at most {values['proved']}"
    evidence: dict[str, Any] = {**witness.recorded(), "certificate": certificate_of(check, wraps)}
    return Result(ERROR, Verdict.MEASURED, Scope.UNBOUNDED, summary, None, values, notes, **evidence)


def _stopped(question: Question, run: Run) -> str:
    assert run.first_fault is not None
    site = question.hazards[run.first_fault[1]]
    return (
        f"what follows is not defined once {site.place}: {described(site)}, as at sample "
        f"{run.first_fault[0]:,}"
    )


def undecided(question: Question, check: Check, run: Run, clear: int, options: FirmwareOptions) -> Result:
    if options.bound is not None and clear >= options.bound:
        summary = f"no run violates it within {counted(options.bound, 'sample')}"
        return Result(question.name, Verdict.HOLDS, Scope.BOUNDED, summary, options.bound)
    doubts = [question.hazards[name] for name in check.faults if name in question.hazards]
    notes = list(dict.fromkeys(f"Not excluded: {site.place}: {described(site)}." for site in doubts))[:5]
    if run.first_fault is not None and question.hazards[run.first_fault[1]].hazard is not Hazard.ASSERTION:
        summary, notes = _stopped(question, run), inputs_of(run.until(run.first_fault[0]))
    else:
        summary = "no proof was found, and no input that violates it"
        summary += f"; there is none within {counted(clear, 'sample')}" * bool(clear)
    if "input_range" not in options.settings and question.datapath.inputs:
        notes.append("If the inputs cannot have every value of their types, say so with --set input_range.")
    return Result(question.name, Verdict.UNKNOWN, Scope.BOUNDED, summary, clear or None, notes=notes)
