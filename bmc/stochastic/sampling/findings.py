"""What the sampling of one property found, and its `Result`: the samples used, and the guarantee in words."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from bmc.engines.budget import Budget
from bmc.phrases import counted
from bmc.result import Chart, Result, Scope, Series, Verdict
from bmc.stochastic.intervals import in_words, noun_of, rounded
from bmc.stochastic.sampling.estimate import Interval, Tally
from bmc.stochastic.sampling.sample_path import with_sample_path
from bmc.stochastic.sampling.sampler import Sampler
from bmc.stochastic.sampling.sprt import Search, Wald, indifference
from bmc.stochastic.semantics.formula import VERDICTS, Path, Threshold, is_nested, operators
from bmc.stochastic.semantics.system import CODES, Batch

_APPROXIMATE = "The interval of splitting rests on a normal approximation, and is widened to allow for that."
_RUSHED = "The event is rare, and splitting ran out of time. With --relative-error it has the whole timeout."


@dataclass
class Run:
    """The sampling of one outer operator: a test of a threshold, or an estimate."""

    operator: int
    tally: Wald | Search | Tally
    threshold: Threshold | None = None
    answer: bool | None = None
    interval: Interval | None = None
    split: tuple[int, int, int] | None = None
    """If the interval is from splitting: its runs, its levels and its stretches of path."""
    splitting_ran_out: bool = False
    examples: dict[bool, int] = field(default_factory=dict)
    """The number of a path with each outcome: the shortest of the first few, or else the first."""

    @property
    def samples(self) -> int:
        return self.tally.samples

    def look_for_examples(self, batch: Batch) -> None:
        for outcome in {False, True} - self.examples.keys():
            if (first := batch.outcomes.find(CODES[outcome])) >= 0:
                measured = [
                    (n, i) for i, n in enumerate(batch.lengths) if batch.outcomes[i] == CODES[outcome]
                ]
                self.examples[outcome] = self.samples + min(measured, default=(0, first))[1]


@dataclass(frozen=True)
class Findings:
    sampler: Sampler[Any]
    runs: list[Run] = field(default_factory=list)
    nested: dict[int, int] = field(default_factory=dict)
    """The samples of each nested test, by its key."""

    def unfinished(self, reason: str = "") -> Result:
        if not self.runs or not (self.runs[-1].samples or self.runs[-1].split):
            return self._result(Verdict.UNKNOWN, f"{reason}the first paths had not ended")
        last = self.runs[-1]
        found = self._estimated(last) if last.interval else self._counted(last)
        option = "--relative-error" if self.sampler.options.relative_error else "--delta"
        return self._result(Verdict.UNKNOWN, f"{reason}{found} so far; a larger {option} needs fewer")

    def verdict(self, answer: bool | None, budget: Budget) -> Result:
        options, verdict = self.sampler.options, VERDICTS[answer]
        if not self.runs:
            summary = f"{str(answer).lower()} in the initial state, with no sampling"
            return Result(self.sampler.property.name, verdict, Scope.UNBOUNDED, summary)
        tests = [(run, run.tally) for run in self.runs if isinstance(run.tally, Wald) and not run.split]
        charts = [self._chart(run, test) for run, test in tests]
        if answer is None:
            summary = self._undecided(next(run for run in reversed(self.runs) if run.answer is None))
            return replace(self._result(verdict, summary), figures=charts)
        answered = [run for run in self.runs if run.answer is not None]
        *earlier, summary = map(self._conclusion, answered)
        notes = [f"Also, {line}." for line in earlier]
        result = replace(
            self._result(verdict, summary),
            evidence={"tests": [{"operator": run.operator, "answer": run.answer} for run in answered]},
            figures=charts,
        )
        if all(isinstance(run.tally, Search) for run in answered) and all(
            n.is_qualitative for n in self.sampler.nested
        ):
            result = replace(result, scope=Scope.UNBOUNDED, notes=notes)
        else:
            notes.append(
                f"A true property is called violated with chance at most {options.alpha:g} (alpha), and a "
                f"false one is said to hold with chance at most {options.beta:g} (beta)."
            )
            if regions := [f"that of {self._text(run)} is {_between(test.region)}" for run, test in tests]:
                notes.append(
                    f"Nothing is promised of a probability in its indifference region: {'; '.join(regions)}."
                )
            values = {**result.values, "alpha": repr(options.alpha), "beta": repr(options.beta)}
            result = replace(result, values=values, notes=[*notes, *self._caveats()])
        return self._illustrated(result, answered[-1], answered[-1].answer, budget)

    def estimate(self, narrow: bool, budget: Budget) -> Result:
        (run,), alpha = self.runs, self.sampler.options.alpha
        if not (narrow and run.interval) or run.interval.low < run.interval.high == math.inf:
            return self._result(Verdict.UNKNOWN, self._undecided(run))
        result = self._result(Verdict.MEASURED, self._estimated(run))
        promise = f"Such an interval misses the true value with chance at most {alpha:g} (alpha)."
        result = replace(
            result, values={**result.values, "alpha": repr(alpha)}, notes=[promise, *self._caveats()]
        )
        return self._illustrated(result, run, run.tally.satisfied > 0, budget)

    def _result(self, verdict: Verdict, summary: str) -> Result:
        values = {"samples": str(sum(run.samples + (run.split[2] if run.split else 0) for run in self.runs))}
        if self.sampler.nested:
            values["nested_tests"] = str(len(self.nested))
        if len(self.runs) == 1 and (found := self.runs[0].interval):
            values = (rounded(*found, 9) or {"infinite": "1"}) | values
        return Result(self.sampler.property.name, verdict, Scope.STATISTICAL, summary, values=values)

    def _illustrated(self, result: Result, run: Run, outcome: bool | None, budget: Budget) -> Result:
        if (
            outcome is None
            or outcome not in run.examples
            or not isinstance(self.sampler.property.quantities[run.operator], Path)
        ):
            return result
        return with_sample_path(result, self.sampler, run.operator, run.examples[outcome], outcome, budget)

    def _text(self, run: Run) -> str:
        return self.sampler.property.path(run.operator).text

    def _counted(self, run: Run) -> str:
        undecided = f" ({run.tally.undecided:,} undecided)" if run.tally.undecided else ""
        return f"{run.tally.satisfied:,} of {run.samples:,} paths{undecided} satisfy {self._text(run)}"

    def _estimated(self, run: Run) -> str:
        assert run.interval
        noun, source = noun_of(self.sampler.property.quantities[run.operator]), f"{run.samples:,} paths"
        if run.split:
            source = f"{run.split[0]:,} runs of splitting over {counted(run.split[1], 'level')}"
        return f"{noun} {in_words(*run.interval)}, from {source}"

    def _conclusion(self, run: Run) -> str:
        assert run.threshold
        bound = run.threshold.bound
        if isinstance(run.tally, Search):
            return f"{self._counted(run)}, so its probability is {'above 0' if run.answer else 'below 1'}"
        side = f"{'at least' if run.answer else 'below'} {bound:.12g}"
        if run.interval:
            return f"{self._text(run)} has {self._estimated(run)}, so it is judged to be {side}"
        return f"{self._counted(run)}, so its probability is judged to be {side}"

    def _undecided(self, run: Run) -> str:
        path, options = self.sampler.property.path(run.operator), self.sampler.options
        if run.interval and run.interval.high == math.inf:
            why = "samples give no upper bound, since a rare path may earn any amount"
            return f"{self._estimated(run)} whose mean is {run.interval.estimate:.4g}; {why}"
        if run.interval:
            return f"{self._estimated(run)}; that is too close to the threshold"
        if not run.tally.undecided:
            claim = "all do" if run.tally.satisfied else "none does"
            return f"{self._counted(run)}, but no number of paths shows that {claim}"
        whose = ", or those of a nested P," if is_nested(path) else ""
        if any(inner.is_qualitative for inner in operators(path)):
            whose = " met a nested probability that may be exactly 0 or 1, which samples cannot show, or"
        return (
            f"{run.tally.undecided:,} of {run.samples:,} paths of {path.text}{whose} had not ended after "
            f"{options.max_steps:,} steps; give a time bound, or raise --max-steps"
        )

    def _caveats(self) -> list[str]:
        return [
            *[_APPROXIMATE] * any(run.split for run in self.runs),
            *[_RUSHED] * any(run.splitting_ran_out for run in self.runs),
            *self._nested_notes(),
        ]

    def _nested_notes(self) -> list[str]:
        if all(each.is_qualitative for each in self.sampler.nested):
            return []
        delta, samples = self.sampler.options.delta, sum(self.nested.values())
        regions = dict.fromkeys(
            f"that of {each.text} is {_between(indifference(each.bound, delta))}"
            for each in self.sampler.nested
            if not each.is_qualitative
        )
        deeper = (
            ", not counting those nested deeper"
            if any(is_nested(self.sampler.property.path(n.number)) for n in self.sampler.nested)
            else ""
        )
        return [
            f"Nested operators took {len(self.nested):,} tests and {samples:,} more paths{deeper}.",
            "The promise assumes that no visited state has a nested probability in its indifference region: "
            f"{'; '.join(regions)}.",
        ]

    def _chart(self, run: Run, test: Wald) -> Chart:
        samples, evidence = zip(*test.points, strict=True)
        assert run.threshold
        ends, bound = (0, test.samples), run.threshold.bound
        series = [
            Series("evidence", samples, evidence),
            Series(f"accept: at least {bound:.12g}", ends, (test.accept,) * 2, "limit"),
            Series(f"reject: below {bound:.12g}", ends, (test.reject,) * 2, "limit"),
        ]
        return Chart(f"Sequential test of {self._text(run)}", "paths sampled", "log-likelihood ratio", series)


def _between(region: tuple[float, float]) -> str:
    return f"between {region[0]:.12g} and {region[1]:.12g}"
