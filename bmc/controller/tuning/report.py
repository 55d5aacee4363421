"""What `bmc tune` has found so far, and the result that says it."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from bmc.controller.explain.numbers import brief, exact, up
from bmc.controller.model import Controller
from bmc.controller.tuning.realizations import name_of
from bmc.controller.tuning.requirements import Requirements, Trial
from bmc.controller.tuning.total_bits import Allocation, total_bits
from bmc.controller.tuning.word_lengths import Choices, Layout, Sweep
from bmc.phrases import listed
from bmc.result import Chart, Result, Scope, Series, Table, Verdict
from encoders.controller.design import Design
from encoders.controller.presets import Preset

NAME = "word-length"
REFUTED = "One bit fewer is refuted"


def shortest(sweeps: Iterable[Sweep]) -> tuple[Sweep, Trial] | None:
    """Of two that tie, the first."""
    found = ((sweep, best) for sweep in sweeps if (best := sweep.best))
    return min(found, key=lambda pair: pair[1].bits, default=None)


@dataclass
class Findings:
    requirements: Requirements
    realizations: dict[str, list[Sweep]]
    """The file's own comes first."""
    unfinished: dict[str, str] = field(default_factory=dict)
    """The other realizations that have no answer, each with the reason."""
    allocation: Allocation | None = None
    one_bit_fewer: str = ""
    """What is known of it, in one format."""
    confirmed: dict[Design, bool] = field(default_factory=dict)
    """Those that were decided as `bmc check` does, each with whether it is certified."""

    @property
    def chosen(self) -> tuple[str, Sweep, Trial] | None:
        """In the file's own realization, if any word is enough there."""
        found = {name: pair for name, sweeps in self.realizations.items() if (pair := shortest(sweeps))}
        if not found:
            return None
        own = next(iter(self.realizations))
        name = own if own in found else min(found, key=lambda name: found[name][1].bits)
        return name, found[name][0], self.allocation.best if self.allocation else found[name][1]

    def result(self) -> Result:
        own, bound = next(iter(self.realizations)), self.requirements.options.bound
        if (chosen := self.chosen) is None:
            return self._failure(self.realizations[own])
        name, sweep, best = chosen
        values, limit = self._values(best, self.realizations[name][0]), self.requirements.limit
        summary = f"{_described(sweep, best)}, in {name}"
        if self.allocation:
            summary = f"{self.allocation.total} bits in all, in words of up to {best.bits}, in {name}"
        if best.error is not None:
            values["proved"] = up(best.error)
            summary += f": error at most {up(best.error, 4)}"
            summary += "" if limit is None else f", limit {brief(limit, 17)}"
        notes = [f"No word is proved enough in the file's own realization, {own}."] * (name != own)
        notes += [f"Set {settings(self.requirements.model, best.design)}", *self._remarks(name, sweep, best)]
        return Result(
            NAME,
            Verdict.HOLDS,
            Scope.UNBOUNDED if bound is None else Scope.BOUNDED,
            summary,
            bound,
            values,
            notes,
            tables=self._tables(name, sweep),
            figures=[self._chart()],
            certified=self.confirmed.get(best.design, False),
        )

    def _failure(self, sweeps: Sequence[Sweep]) -> Result:
        trials = [trial for sweep in sweeps for trial in sweep.trials.values()]
        summary, notes = "no word that was tried is proved enough", []
        if longest := max(trials, key=lambda trial: trial.bits, default=None):
            summary += f": with {longest.bits} bits, {longest.failing} is not proved"
            notes = [f"{longest.failing}: {longest.reason}"] * bool(longest.reason)
            summary += f" (error at most {_error(longest)})" if longest.error and not longest.reason else ""
        if sweeps and (untried := sweeps[0].untried):
            notes.append(f"Words of {_lengths(untried)} bits were not tried.")
        tables = self._tables(next(iter(self.realizations)), sweeps[0]) if sweeps else []
        return Result(NAME, Verdict.UNKNOWN, Scope.BOUNDED, summary, notes=notes, tables=tables)

    def _values(self, best: Trial, single: Sweep) -> dict[str, str]:
        """`int_bits` and `frac_bits` are enough by themselves, so they are those of one format throughout."""
        values = {"bits": best.bits}
        if not best.design.arithmetic.floating:
            values["total_bits"] = total_bits(self.requirements.problem(best.design).datapath)
            if single.best:
                signal = single.best.design.arithmetic.signal
                values |= {"int_bits": signal.int_bits, "frac_bits": signal.frac_bits}
                values["one_bit_fewer_refuted"] = int(self.one_bit_fewer.startswith(REFUTED))
        return {name: str(value) for name, value in values.items()}

    def _remarks(self, name: str, sweep: Sweep, best: Trial) -> Iterator[str]:
        model, single = self.requirements.model, self.realizations[name][0]
        if self.allocation:
            assert sweep.best is not None
            before = total_bits(self.requirements.problem(sweep.best.design).datapath)
            yield f"With {sweep.best.bits} bits in every word, there are {before} in all."
            left = self.allocation.untried
            yield (
                f"A shorter word was not tried for {listed(left)}."
                if left
                else "Each word was shortened until it failed; other trades between words were not tried."
            )
        elif isinstance(sweep, Choices):
            what = "presets" if best.design.arithmetic.routine else "floats"
            yield f"Only {what} were tried, of {' or '.join(map(str, sweep.lengths))} bits."
        else:
            yield from _untried(self.realizations[name], best.bits)
        if self.requirements.limit is None:
            yield "No error_limit was asked for, so nothing else keeps the outputs near the design's."
        if single.best and single.best is not best:
            plain = settings(model, single.best.design)
            yield f"With one format and the gain as it is, {single.best.bits} bits: {plain}"
        if self.one_bit_fewer:
            yield self.one_bit_fewer if single.best is best else f"  {self.one_bit_fewer}"
        rivals = {other: pair[1] for other, sweeps in self.realizations.items() if (pair := shortest(sweeps))}
        winner = min(rivals, key=lambda other: rivals[other].bits)
        if rivals[winner].bits < rivals[name].bits:
            yield f"{winner} needs only {rivals[winner].bits} bits: {settings(model, rivals[winner].design)}"

    def _tables(self, name: str, sweep: Sweep) -> list[Table]:
        best = sweep.best
        rows = [
            [str(bits), _format(sweep, t), _error(t), t.failing or "-", "<- shortest" * (t is best)]
            for bits, t in sorted(sweep.trials.items())
            if not best or abs(bits - best.bits) <= 3 or isinstance(sweep, Choices)
        ]
        columns = ["bits", "format", "error at most", "not proved", ""]
        tables = [Table(f"error against bits, {name}", columns, rows)]
        if len(self.realizations) + len(self.unfinished) > 1:
            columns = ["realization", "bits", "format", "error at most", "in one format", "bits not tried"]
            rows = [_row(other, sweeps) for other, sweeps in self.realizations.items()]
            rows += [[other, "-", "-", "-", "-", reason] for other, reason in self.unfinished.items()]
            tables.append(Table("realizations", columns, rows))
        return tables

    def _chart(self) -> Chart:
        series = []
        for name, sweeps in self.realizations.items():
            trials = pair[0].trials if (pair := shortest(sweeps)) else {}
            if points := {bits: float(t.error) for bits, t in sorted(trials.items()) if t.error}:
                series.append(Series(name, list(points), list(points.values())))
        if (limit := self.requirements.limit) and series:
            bits = [x for line in series for x in line.x]
            series.append(Series("limit", [min(bits), max(bits)], [float(limit)] * 2, "limit"))
        return Chart("Proved error against word length", "bits", "error", series, "log")


def settings(model: Controller, design: Design) -> str:
    """The statements that, at the end of the model's file, give it this design."""
    old, arithmetic = model.design, design.arithmetic
    found: dict[str, object] = {}
    if preset := Preset.of(arithmetic):
        found["preset"] = f"'{preset.name}'"
        found |= {"post_shift": arithmetic.coefficient.int_bits - 1} if preset.has_post_shift else {}
    elif arithmetic.floating:
        found["number_type"] = f"'{arithmetic.floating}'"
    else:
        is_stated = any(f"coefficient_{part}_bits" in model.places for part in ("int", "frac"))
        found |= arithmetic.settings(is_stated or arithmetic.coefficient != arithmetic.signal)
    if name_of(design) != name_of(old) and design.realization:
        found["realization"] = f"'{design.realization}'"
        found |= {"delta": exact(design.delta)} if design.realization.is_delta else {}
    if design.section_scales != old.section_scales:
        found["section_scales"] = f"[{' '.join(brief(scale) for scale in design.section_scales)}]"
    if design.adc and design.adc.full_scale and design.adc != old.adc:
        found["adc_range"] = f"[{' '.join(map(exact, design.adc.full_scale))}]"
    return " ".join(f"{name} = {value};" for name, value in found.items())


def _untried(sweeps: Sequence[Sweep], bits: int) -> Iterator[str]:
    left = {sweep.layout: [each for each in sweep.untried if each < bits] for sweep in sweeps}
    if not any(left.values()):
        yield "Every shorter word was tried, and none is proved enough."
    elif len({tuple(lengths) for lengths in left.values()}) == 1:
        yield f"Words of {_lengths(left[sweeps[0].layout])} bits were not tried."
    else:
        parts = [f"{_lengths(lengths)} bits with {layout}" for layout, lengths in left.items() if lengths]
        yield f"Not tried: {'; '.join(parts)}."


def _lengths(lengths: Sequence[int]) -> str:
    runs = ([n for _, n in run] for _, run in itertools.groupby(enumerate(lengths), lambda p: p[1] - p[0]))
    return ", ".join(str(run[0]) if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)


def _described(sweep: Sweep, best: Trial) -> str:
    if sweep.layout is Layout.OWN_FORMATS:
        return f"{best.bits} bits, each signal with its own binary point"
    arithmetic = best.design.arithmetic
    kind = _number_type(best.design) if isinstance(sweep, Choices) else f"split {arithmetic.signal}"
    return f"{best.bits} bits, {kind}" + ", with the gain spread" * (sweep.layout is Layout.SPREAD)


def _number_type(design: Design) -> str:
    preset = Preset.of(design.arithmetic)
    return preset.name if preset else str(design.arithmetic.floating or design.arithmetic.signal)


def _format(sweep: Sweep, trial: Trial) -> str:
    if sweep.layout is Layout.OWN_FORMATS:
        return sweep.layout
    if trial.design.arithmetic.signal.bits != trial.bits:
        return "-"
    return _number_type(trial.design) + f", {sweep.layout}" * (sweep.layout is Layout.SPREAD)


def _error(trial: Trial) -> str:
    return "-" if trial.error is None else up(trial.error, 4)


def _row(name: str, sweeps: Sequence[Sweep]) -> list[str]:
    if (pair := shortest(sweeps)) is None:
        return [name, "-", "-", "-", "-", _lengths(sweeps[0].untried) or "-"]
    sweep, best = pair
    is_delta = best.design.realization and best.design.realization.is_delta
    single = str(sweeps[0].best.bits) if sweeps[0].best else "-"
    label = f"{name}, delta {exact(best.design.delta)}" if is_delta else name
    return [label, str(best.bits), _format(sweep, best), _error(best), single, _lengths(sweep.untried) or "-"]
